//! What `kubectl_complete-ceremony WORD... PARTIAL` prints: a candidate a line, then a directive for the shell.

mod line;

use std::{
    env,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Arg, CommandFactory, ValueHint, builder::StyledStr};
use line::{Line, spellings};

use super::Cli;
use crate::{
    commands::{COMPLETER, suggestions},
    render::escape,
    safe_fs::home_folder,
    workspace::Settings,
};

enum Offer {
    /// Each with its description.
    Words(Vec<(String, String)>),
    Files,
    Folders,
}

pub fn complete_if_asked() -> Option<ExitCode> {
    let mut words = env::args_os().map(|word| word.to_string_lossy().into_owned());
    Path::new(&words.next()?)
        .ends_with(COMPLETER)
        .then_some(())?;
    let mut words: Vec<String> = words.collect();
    let partial = words.pop().unwrap_or_default();
    let mut root = Cli::command();
    root.build();
    let (offer, typed) = offer(&Line::read(&root, &words), &partial);
    // The numbers are cobra's directives.
    let answer = match offer {
        Offer::Files => ":0\n".into(),
        Offer::Folders => ":16\n".into(),
        Offer::Words(words) => {
            let fitting = words
                .into_iter()
                .filter(|(word, _)| word.starts_with(typed) && escape(word) == *word);
            let lines = fitting.map(|(word, about)| {
                format!("{}\n", format!("{word}\t{about}").trim_end_matches('\t'))
            });
            lines.collect::<String>() + ":4\n"
        }
    };
    std::io::stdout().write_all(answer.as_bytes()).ok();
    Some(ExitCode::SUCCESS)
}

/// What may stand here, and the part of it that has been typed.
fn offer<'a>(line: &Line<'_>, partial: &'a str) -> (Offer, &'a str) {
    let described = |word: String, about: Option<&StyledStr>| {
        (word, about.map(ToString::to_string).unwrap_or_default())
    };
    let flags = || {
        let open = line
            .command
            .get_arguments()
            .filter(|arg| !arg.is_hide_set() && line.has_room_for(arg));
        let spelt =
            open.flat_map(|arg| spellings(arg).map(|spelling| described(spelling, arg.get_help())));
        Offer::Words(
            spelt
                .filter(|(spelling, _)| spelling.starts_with("--") || !partial.is_empty())
                .collect(),
        )
    };
    let offer = if let Some(flag) = line.awaiting {
        values(line, flag)
    } else if partial.starts_with('-') && !line.past_flags {
        // The shell puts `--flag=` back in front.
        let Some((flag, value)) = partial.split_once('=') else {
            return (flags(), partial);
        };
        return (
            line.flag(flag)
                .map_or(Offer::Words(Vec::new()), |flag| values(line, flag)),
            value,
        );
    } else if line.command.has_subcommands() || line.wants_help {
        let commands = line.command.get_subcommands();
        Offer::Words(
            commands
                .map(|command| described(command.get_name().into(), command.get_about()))
                .collect(),
        )
    } else {
        line.next_positional()
            .map_or_else(flags, |positional| values(line, positional))
    };
    (offer, partial)
}

fn values(line: &Line<'_>, arg: &Arg) -> Offer {
    let names = match (arg.get_id().as_str(), arg.get_value_hint()) {
        (_, ValueHint::DirPath) => return Offer::Folders,
        (_, ValueHint::AnyPath | ValueHint::FilePath) => return Offer::Files,
        ("contexts", _) => suggestions::contexts(&settings(line)),
        ("namespace", _) => suggestions::namespaces(&settings(line)),
        ("name" | "names", _) => {
            suggestions::release_names(&settings(line), line.value("all_namespaces").is_some())
        }
        _ => arg
            .get_possible_values()
            .iter()
            .map(|value| value.get_name().to_owned())
            .collect(),
    };
    Offer::Words(
        names
            .into_iter()
            .map(|name| (name, String::new()))
            .collect(),
    )
}

fn settings(line: &Line<'_>) -> Settings {
    let path = |id| {
        // The shell has not expanded the line.
        let given = Path::new(line.value(id)?);
        let in_home = given
            .strip_prefix("~")
            .ok()
            .and_then(|rest| Some(home_folder()?.join(rest)));
        Some(in_home.unwrap_or_else(|| given.to_owned()))
    };
    let dir = path("dir").or_else(|| env::var_os("CEREMONY_DIR").map(PathBuf::from));
    Settings {
        kubeconfig: path("kubeconfig"),
        context: line.value("contexts").map(String::from),
        namespace: line.value("namespace").map(String::from),
        dir: dir.filter(|dir| !dir.as_os_str().is_empty()),
        ..Settings::default()
    }
}
