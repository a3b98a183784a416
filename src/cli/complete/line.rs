//! An unfinished command line, read as far as it goes. clap's own parser gives up on one.

use clap::{Arg, ArgAction, Command};

pub struct Line<'a> {
    pub command: &'a Command,
    /// Each argument so far, with its value.
    given: Vec<(&'a Arg, &'a str)>,
    /// The flag that the next word is the value of.
    pub awaiting: Option<&'a Arg>,
    /// After `--`.
    pub past_flags: bool,
    /// After `help`, only commands follow.
    pub wants_help: bool,
}

impl<'a> Line<'a> {
    pub fn read(root: &'a Command, words: &'a [String]) -> Self {
        let mut line = Self {
            command: root,
            given: Vec::new(),
            awaiting: None,
            past_flags: false,
            wants_help: false,
        };
        for word in words {
            if let Some(flag) = line.awaiting.take() {
                line.given.push((flag, word));
            } else if word == "--" && !line.past_flags {
                line.past_flags = true;
            } else if word.starts_with('-') && word != "-" && !line.past_flags {
                line.take_flags(word);
            } else if word == "help" && line.command.has_subcommands() {
                line.wants_help = true;
            } else if let Some(command) = line.command.find_subcommand(word) {
                line.command = command;
            } else if let Some(positional) = line.next_positional() {
                line.given.push((positional, word));
            }
        }
        line
    }

    fn take_flags(&mut self, word: &'a str) {
        if word.starts_with("--") {
            let (name, value) = word
                .split_once('=')
                .map_or((word, None), |(name, value)| (name, Some(value)));
            return self
                .flag(name)
                .into_iter()
                .for_each(|flag| self.take(flag, value));
        }
        for (index, letter) in word.char_indices().skip(1) {
            let Some(flag) = self.flag(&format!("-{letter}")) else {
                return;
            };
            let rest = Some(&word[index + letter.len_utf8()..]).filter(|rest| !rest.is_empty());
            self.take(
                flag,
                rest.map(|rest| rest.strip_prefix('=').unwrap_or(rest)),
            );
            if flag.get_action().takes_values() {
                return;
            }
        }
    }

    fn take(&mut self, flag: &'a Arg, value: Option<&'a str>) {
        match value {
            None if flag.get_action().takes_values() => self.awaiting = Some(flag),
            _ => self.given.push((flag, value.unwrap_or_default())),
        }
    }

    /// By `--long` or `-s`.
    pub fn flag(&self, spelling: &str) -> Option<&'a Arg> {
        self.command
            .get_arguments()
            .find(|arg| spellings(arg).any(|known| known == spelling))
    }

    pub fn next_positional(&self) -> Option<&'a Arg> {
        // Only a project's command takes several names.
        let has_its_name = self.value("names").is_some() && self.value("env").is_none();
        self.command
            .get_positionals()
            .find(|arg| self.has_room_for(arg) && !has_its_name)
    }

    pub fn has_room_for(&self, arg: &Arg) -> bool {
        let conflict = |a: &Arg, b: &Arg| {
            self.command
                .get_arg_conflicts_with(a)
                .iter()
                .any(|other| other.get_id() == b.get_id())
        };
        self.given
            .iter()
            .all(|(given, _)| match given.get_id() == arg.get_id() {
                true => matches!(arg.get_action(), ArgAction::Append),
                false => {
                    given.is_global_set()
                        || arg.is_global_set()
                        || !conflict(arg, given) && !conflict(given, arg)
                }
            })
    }

    pub fn value(&self, id: &str) -> Option<&'a str> {
        self.given
            .iter()
            .rev()
            .find(|(arg, _)| arg.get_id() == id)
            .map(|(_, value)| *value)
    }
}

pub fn spellings(arg: &Arg) -> impl Iterator<Item = String> {
    arg.get_long()
        .map(|long| format!("--{long}"))
        .into_iter()
        .chain(arg.get_short().map(|short| format!("-{short}")))
}
