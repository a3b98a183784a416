//! A small program that starts a real one, for the labs whose tests are not about the pin.
//!
//! Every run of the plugin hashes and copies what is pinned. With kubectl's or Helm's 60 MB, that is a third of a
//! test's CPU.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
};

use super::Running;

/// Writes the launcher of `program` to `file`.
pub fn write_launcher(program: &Path, file: &Path) {
    static COMPILED: Mutex<BTreeMap<PathBuf, Vec<u8>>> = Mutex::new(BTreeMap::new());
    let mut compiled = COMPILED.lock().unwrap();
    let launcher = compiled
        .entry(program.to_owned())
        .or_insert_with(|| compile(program));
    fs::write(file, launcher).unwrap();
    fs::set_permissions(file, fs::Permissions::from_mode(0o700)).unwrap();
}

fn compile(program: &Path) -> Vec<u8> {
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
        .env("PROGRAM", program);
    Running::start(rustc).wait().exits(0);
    fs::read(folder.path().join("main")).unwrap()
}
