//! Somebody who follows a page at a terminal. docs/development.md has the conventions that this reads.

use std::{
    fs,
    io::{Read, Write},
    os::unix::fs::symlink,
    path::PathBuf,
    process::{Command, Stdio},
};

use crate::{
    markdown::{Block, Page, in_checkout},
    support::{Lab, Plane, program, system_path, variable},
    transcript::Digests,
};

const QUESTION: &str = "[y/N] ";
/// Where a page starts. It and `bastion` have a kubeconfig.
const DESK: &str = "desk";

pub struct Reader {
    pub lab: Lab,
    pub kubeconfig: PathBuf,
    /// What a page leaves to the reader, such as a registry's address.
    pub variables: Vec<(&'static str, String)>,
    machine: String,
    digests: Digests,
    /// Everything that the terminals showed.
    pub seen: String,
}

impl Reader {
    /// With a cluster of their own, since the pages choose the namespaces.
    pub fn new() -> Self {
        let lab = Lab::unpinned(&Plane::private());
        let helm = PathBuf::from(
            std::env::var_os("HELM_BIN").expect("run the tests through scripts/test"),
        )
        .join("helm");
        fs::create_dir(lab.path("bin")).unwrap();
        for tool in [
            program("kubectl"),
            helm,
            variable("SOPS_BIN").join("sops"),
            variable("ORAS_BIN").join("oras"),
            assert_cmd::cargo::cargo_bin!("kubectl-ceremony").into(),
        ] {
            symlink(&tool, lab.path("bin").join(tool.file_name().unwrap())).unwrap();
        }
        for machine in [DESK, "build"] {
            fs::create_dir(lab.path(machine)).unwrap();
            // A copy, so that what is printed does not depend on the state of this repository.
            let copied = std::process::Command::new("cp")
                .arg("-R")
                .args([in_checkout("examples"), lab.path(machine)])
                .status();
            assert!(copied.unwrap().success());
        }
        Self {
            kubeconfig: lab.plane.kubeconfig(),
            lab,
            variables: Vec::new(),
            machine: DESK.into(),
            digests: Digests::default(),
            seen: String::new(),
        }
    }

    pub fn follow(&mut self, path: &str) {
        let page = Page::read(path);
        let blocks: Vec<&Block> = page
            .blocks
            .iter()
            .filter(|block| !block.is_excused)
            .collect();
        assert!(!blocks.is_empty(), "{path} has nothing to run");
        for Block {
            language,
            text,
            place,
            ..
        } in blocks
        {
            let text = self.change_machine(text);
            match language.as_str() {
                "sh" => self.script(text, place),
                "console" => self.session(text, place),
                _ => panic!(
                    "{place}: make this block `sh` or `console`, or put <!-- not run: REASON --> before it"
                ),
            }
        }
    }

    /// Every command has to succeed.
    pub fn script(&mut self, text: &str, place: &str) {
        let questions = text
            .lines()
            .filter(|line| line.contains(" # ") && line.ends_with(" asks"))
            .count();
        let (code, printed) = self.type_in(text, &vec!["y"; questions]);
        assert_eq!(
            (code, printed.matches(QUESTION).count()),
            (0, questions),
            "{place}: exit, questions\n{text}\n{printed}"
        );
    }

    /// Every command has to print what is shown, and to succeed unless the page goes on to show its exit code.
    fn session(&mut self, text: &str, place: &str) {
        let text = text
            .strip_prefix("$ ")
            .unwrap_or_else(|| panic!("{place}: it does not start with a command"));
        let mut steps = text
            .split("\n$ ")
            .map(|step| step.split_once('\n').unwrap_or((step, "")))
            .peekable();
        while let Some((command, shown)) = steps.next() {
            let answers: Vec<&str> = shown
                .lines()
                .filter_map(|line| Some(line.split_once(QUESTION)?.1))
                .collect();
            let (code, printed) = self.type_in(command, &answers);
            let expected = steps
                .next_if(|(next, _)| *next == "echo $?")
                .map_or("0", |(_, code)| code.trim());
            assert_eq!(
                code.to_string(),
                expected,
                "{place}: the exit code of `{command}`\n{printed}"
            );
            let agree = self.digests.agree(shown.trim_end(), &printed);
            assert!(
                agree,
                "{place}: `{command}`\n--- the page shows\n{shown}\n--- it printed\n{printed}"
            );
        }
    }

    /// Obeys a first line of `# on MACHINE` or `# on MACHINE, with FILE and FILE from MACHINE`, and returns the rest.
    fn change_machine<'a>(&mut self, text: &'a str) -> &'a str {
        let Some((heading, rest)) = text
            .strip_prefix("# on ")
            .and_then(|text| text.split_once('\n'))
        else {
            return text;
        };
        let (machine, carried) = heading.split_once(", with ").unwrap_or((heading, ""));
        self.machine = machine.into();
        fs::create_dir_all(self.lab.path(machine)).unwrap();
        if let Some((files, source)) = carried.split_once(" from ") {
            let files = files
                .split(" and ")
                .map(|file| self.lab.path(source).join(file));
            assert!(
                Command::new("cp")
                    .arg("-R")
                    .args(files)
                    .arg(self.lab.path(machine))
                    .status()
                    .unwrap()
                    .success()
            );
        }
        rest
    }

    /// Runs shell commands on a pseudo-terminal. A question beyond `answers` is declined.
    fn type_in(&mut self, commands: &str, answers: &[&str]) -> (i32, String) {
        let home = self.lab.path(&self.machine);
        let commands = format!(
            "set -eo pipefail; umask 022; stty cols 200\n{}",
            self.digests.translate(commands)
        );
        let mut terminal = Command::new("script");
        terminal
            .args(["-qec", &commands, "/dev/null"])
            .current_dir(&home)
            .env_clear();
        terminal
            .env(
                "PATH",
                format!("{}:{}", self.lab.path("bin").display(), system_path()),
            )
            .env("HOME", &home);
        terminal.envs([("SHELL", "/bin/bash"), ("TERM", "dumb"), ("NO_COLOR", "1")]);
        terminal.envs(self.variables.clone());
        if [DESK, "bastion"].contains(&&*self.machine) {
            terminal.env("KUBECONFIG", &self.kubeconfig);
        }
        let mut child = terminal
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut keyboard, screen) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let (mut printed, mut answers) = (Vec::new(), answers.iter());
        for byte in std::io::BufReader::new(screen).bytes() {
            printed.push(byte.unwrap());
            if printed.ends_with(QUESTION.as_bytes()) {
                writeln!(keyboard, "{}", answers.next().unwrap_or(&"n")).unwrap();
            }
        }
        let printed = String::from_utf8(printed).unwrap().replace('\r', "");
        self.seen += &printed;
        (child.wait().unwrap().code().unwrap(), printed)
    }
}
