//! Command files: our own, QingLong's, and taking over from QingLong.

mod native;
mod prototype;
mod qinglong;
mod takeover;

use std::{fs, path::Path, process::Command};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::*;

fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

/// As under `env -i`, and from another folder.
fn bare(lab: &Lab, file: &str) -> Command {
    let mut command = lab.command(&format!("run --command-file {}", lab.path(file).display()));
    command.env_clear().current_dir("/");
    command
}

fn run(lab: &Lab, file: &str) -> Run {
    Running::start(bare(lab, file)).wait()
}

#[track_caller]
fn refused(run: Run, code: &str) -> Run {
    assert_eq!(run.json()["error"]["code"], code, "{run}");
    run.exits(3)
}

/// Runs `work` while the file has one more byte.
fn while_changed<T>(path: &Path, work: impl FnOnce() -> T) -> T {
    let (file, length) = (
        fs::OpenOptions::new().append(true).open(path).unwrap(),
        path.metadata().unwrap().len(),
    );
    std::io::Write::write_all(&mut &file, b"\n").unwrap();
    let result = work();
    file.set_len(length).unwrap();
    result
}

fn path_of(pinned: &Value) -> &Path {
    Path::new(pinned["path"].as_str().unwrap())
}
