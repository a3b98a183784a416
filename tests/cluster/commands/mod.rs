//! The commands around a ceremony, and manners at a terminal.

mod completion;
mod doctor;
mod messages;
mod pasting;
mod prune;
mod signals;
mod terminal;

use std::{
    fs,
    io::Write,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::*;

/// The real kubectl and the plugin, in a folder that `shell` has on PATH.
pub fn install(lab: &Lab) {
    fs::create_dir(lab.path("bin")).unwrap();
    symlink(program("kubectl"), lab.path("bin/kubectl")).unwrap();
    symlink(
        lab.command("").get_program(),
        lab.path("bin/kubectl-ceremony"),
    )
    .unwrap();
}

fn in_lab(lab: &Lab, program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(
        lab.command("")
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    command.env(
        "PATH",
        format!("{}:{}", lab.path("bin").display(), system_path()),
    );
    command
        .current_dir(lab.path(""))
        .stdin(std::process::Stdio::null());
    command
}

fn shell(lab: &Lab, line: &str) -> Run {
    let mut command = in_lab(lab, "/bin/bash");
    command.args(["-o", "pipefail", "-c", line]);
    Running::start(command).wait()
}

fn on_terminal(lab: &Lab, columns: usize, line: &str) -> Command {
    let mut command = in_lab(lab, "script");
    command.args([
        "-qfec",
        &format!("stty cols {columns} rows 40; {line}"),
        "screen",
    ]);
    command.env("TERM", "xterm").env("SHELL", "/bin/sh");
    command
}

/// On a pseudo-terminal of this width. All that it showed is in `stdout`.
fn at_terminal(lab: &Lab, columns: usize, line: &str) -> Run {
    Running::start(on_terminal(lab, columns, line)).wait()
}

/// Types `early` at once, and `answer` when the question is on the screen.
pub fn answering(lab: &Lab, line: &str, early: &str, answer: &str) -> Run {
    lab.write("screen", "");
    let (keys, mut keyboard) = std::io::pipe().unwrap();
    // The command starts only when the terminal has taken what was typed early.
    write!(keyboard, "\n{early}").unwrap();
    let mut command = on_terminal(lab, 80, &format!("read start; {line}"));
    command.stdin(keys);
    let mut running = Running::start(command);
    wait_until("it asks", || {
        lab.read("screen").contains("[y/N]") || running.has_ended()
    });
    keyboard.write_all(answer.as_bytes()).ok();
    running.wait()
}

/// Every file and folder below `folder`.
fn tree(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    let mut found: Vec<PathBuf> = entries
        .flat_map(|path| tree(&path).into_iter().chain([path]))
        .collect();
    found.sort();
    found
}

fn edit_pin(lab: &Lab, edit: impl FnOnce(&mut serde_json::Value)) {
    let file = lab.files("workspace/pins").remove(0).display().to_string();
    let mut pin = lab.read_json(&file);
    edit(&mut pin);
    lab.write(&file, pin.to_string());
}
