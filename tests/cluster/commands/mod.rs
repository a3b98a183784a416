//! The commands around a ceremony, and manners at a terminal.

mod completion;
mod doctor;
mod pasting;
mod prune;
mod signals;
mod terminal;

use std::{
    fs,
    io::{Seek, Write},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::*;

/// The real kubectl and the plugin, in a folder that `shell` has on PATH.
fn install(lab: &Lab) {
    fs::create_dir(lab.path("bin")).unwrap();
    symlink(program("kubectl"), lab.path("bin/kubectl")).unwrap();
    symlink(lab.command("").get_program(), lab.path("bin/kubectl-ceremony")).unwrap();
}

fn in_lab(lab: &Lab, program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(lab.command("").get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env("PATH", format!("{}:{}", lab.path("bin").display(), system_path()));
    command.current_dir(lab.path("")).stdin(std::process::Stdio::null());
    command
}

fn shell(lab: &Lab, line: &str) -> Run {
    let mut command = in_lab(lab, "/bin/bash");
    command.args(["-o", "pipefail", "-c", line]);
    Running::start(command).wait()
}

/// On a pseudo-terminal of this width. All that it showed is in `stdout`.
fn at_terminal(lab: &Lab, columns: usize, line: &str, typed: &str) -> Run {
    let (mut command, mut keys) = (in_lab(lab, "script"), tempfile::tempfile().unwrap());
    keys.write_all(typed.as_bytes()).and_then(|()| keys.rewind()).unwrap();
    command.args(["-qec", &format!("stty cols {columns} rows 40; {line}"), "/dev/null"]);
    command.env("TERM", "xterm").env("SHELL", "/bin/sh").stdin(keys);
    Running::start(command).wait()
}

/// Every file and folder below `folder`.
fn tree(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut found: Vec<PathBuf> = entries.flat_map(|path| tree(&path).into_iter().chain([path])).collect();
    found.sort();
    found
}

fn edit_pin(lab: &Lab, edit: impl FnOnce(&mut serde_json::Value)) {
    let file = lab.files("workspace/pins").remove(0).display().to_string();
    let mut pin = lab.read_json(&file);
    edit(&mut pin);
    lab.write(&file, pin.to_string());
}
