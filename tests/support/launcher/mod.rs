//! A small program that starts the real kubectl, for the labs whose tests are not about the pin.
//!
//! Every run of the plugin hashes and copies what is pinned. With kubectl's 60 MB, that is a third of a test's CPU.

use std::{fs, process::Command, sync::LazyLock};

use super::{Running, program};

pub static LAUNCHER: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let mut rustc = Command::new("rustc");
    rustc
        .args([
            "--edition=2024",
            "-Cstrip=symbols",
            "tests/support/launcher/main.rs",
            "--out-dir",
        ])
        .arg(folder.path());
    rustc
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .env("KUBECTL", program("kubectl"));
    Running::start(rustc).wait().exits(0);
    fs::read(folder.path().join("main")).unwrap()
});
