//! The manual names only commands and flags that the program's own help has.

use std::{collections::HashMap, process::Command};

use regex_lite::Regex;

use crate::{markdown::Page, support::Running};

/// One command's help.
struct Help {
    flags: Vec<String>,
    has_commands: bool,
}

/// By the words that name the command. `None` where there is no such command.
#[derive(Default)]
struct Program(HashMap<Vec<String>, Option<Help>>);

impl Program {
    fn help(&mut self, command: &[String]) -> Option<&Help> {
        let ask = || {
            let mut program = Command::new(assert_cmd::cargo::cargo_bin!("kubectl-ceremony"));
            program.args(command).arg("--help").env_clear();
            let run = Running::start(program).wait();
            let option = Regex::new(r"(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)").unwrap();
            let names = option
                .captures_iter(&run.stdout)
                .flat_map(|found| [found.get(1), found.get(2)])
                .flatten();
            let flags = names.map(|name| name.as_str().into()).collect();
            (run.code == Some(0)).then(|| Help {
                flags,
                has_commands: run.stdout.contains(" <COMMAND>"),
            })
        };
        self.0.entry(command.to_vec()).or_insert_with(ask).as_ref()
    }

    /// The first word of these arguments that the program does not know.
    fn unknown(&mut self, arguments: &str) -> Option<String> {
        // Quoted text is a value, and the command ends where the shell takes over.
        let bare = Regex::new(r#""[^"]*"|'[^']*'|[<$]\([^)]*\)"#)
            .unwrap()
            .replace_all(arguments, "VALUE");
        let bare = Regex::new(r" [|>#]| &&|[;)]|\S*<TAB>")
            .unwrap()
            .split(&bare)
            .next()
            .unwrap()
            .to_owned();
        let (mut command, mut flags, mut may_be_value) = (Vec::new(), Vec::new(), false);
        for word in bare
            .split_whitespace()
            .map(|word| word.trim_matches(['[', ']', '(', ',', '.']))
        {
            let is_flag = word.starts_with('-') && !word.trim_matches('-').is_empty();
            if is_flag {
                flags.push(word.split('=').next().unwrap());
            } else if word.starts_with(char::is_lowercase)
                && word != "help"
                && self.help(&command)?.has_commands
            {
                let longer = [&command[..], &[word.to_owned()]].concat();
                match self.help(&longer) {
                    Some(_) => command = longer,
                    None if may_be_value => {}
                    None => return Some(word.into()),
                }
            }
            may_be_value = is_flag;
        }
        let known = &self.help(&command).unwrap().flags;
        flags
            .into_iter()
            .find(|flag| !known.iter().any(|name| name == flag))
            .map(Into::into)
    }

    /// Each `kubectl ceremony ...` in code, and each span such as `init --repin`, with the word that is wrong in it.
    fn mistakes(&mut self, page: &Page) -> Vec<String> {
        let blocks: Vec<String> = page
            .blocks
            .iter()
            .map(|block| block.text.replace("\\\n", " "))
            .collect();
        let lines = blocks
            .iter()
            .chain(&page.spans)
            .flat_map(|code| code.lines());
        let mut uses: Vec<&str> = lines
            .flat_map(|line| line.split("kubectl ceremony ").skip(1))
            .collect();
        for span in &page.spans {
            let first = span
                .split_once(' ')
                .map(|(first, _)| first)
                .filter(|first| first.starts_with(char::is_lowercase));
            uses.extend(
                first
                    .and_then(|first| self.help(&[first.into()]))
                    .map(|_| span.as_str()),
            );
        }
        uses.into_iter()
            .filter_map(|line| {
                Some(format!(
                    "{}: {} in `{line}`",
                    page.path,
                    self.unknown(line)?
                ))
            })
            .collect()
    }
}

#[test]
fn every_command_and_flag_in_the_manual_exists() {
    let mut program = Program::default();
    let mistakes: Vec<String> = Page::all()
        .iter()
        .flat_map(|page| program.mistakes(page))
        .collect();
    assert!(mistakes.is_empty(), "{mistakes:#?}");
}

#[test]
fn a_wrong_command_or_flag_is_found() {
    for (source, wrong) in [
        ("`kubectl ceremony install web`", "install"),
        ("`kubectl ceremony -n shop status --yes`", "--yes"),
        ("`init --repin --adopt`", "--adopt"),
        (
            "```sh\nx | kubectl ceremony deploy web -f <(sops -d x) --reason 'a --b' \\\n  -z | jq -r .\n```",
            "-z",
        ),
    ] {
        let mistakes = Program::default().mistakes(&Page::parse("page", source));
        assert!(
            mistakes.len() == 1 && mistakes[0].starts_with(&format!("page: {wrong} in")),
            "{source}: {mistakes:?}"
        );
    }
}
