//! What must hold of every command, taken from the definition itself.

mod reference;

use clap::{Command, CommandFactory, Parser};

use super::Cli;

/// As they were written: without clap's `help`, and with global flags at the top only.
fn with_descendants(command: &Command, path: &str) -> Vec<(String, Command)> {
    let below = command
        .get_subcommands()
        .flat_map(|sub| with_descendants(sub, &format!("{path} {}", sub.get_name())));
    std::iter::once((path.to_owned(), command.clone()))
        .chain(below)
        .collect()
}

fn every_command() -> Vec<(String, Command)> {
    with_descendants(&Cli::command(), "kubectl ceremony")
}

fn examples(command: &Command) -> Vec<String> {
    let text = command
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    text.lines()
        .take_while(|line| *line != "Exit codes:")
        .filter_map(|line| line.strip_prefix("  "))
        .map(String::from)
        .collect()
}

/// Splits at spaces, except inside single quotes.
fn words(line: &str) -> Vec<&str> {
    let pieces = line.split('\'').enumerate();
    pieces
        .flat_map(|(index, piece)| {
            if index % 2 == 1 {
                vec![piece]
            } else {
                piece.split_whitespace().collect()
            }
        })
        .collect()
}

#[test]
fn the_definition_is_consistent() {
    Cli::command().debug_assert();
}

#[test]
fn every_command_has_an_example_of_itself_and_each_example_parses() {
    for (path, command) in every_command() {
        let examples = examples(&command);
        assert!(
            examples.iter().any(|example| example.starts_with(&path)),
            "`{path}` has no example"
        );
        for example in examples {
            let words = words(example.strip_prefix("kubectl ").unwrap());
            assert_eq!(
                Cli::try_parse_from(words)
                    .err()
                    .map(|error| error.to_string()),
                None,
                "{example}"
            );
        }
    }
}

#[test]
fn every_help_names_the_command_as_it_is_typed_and_explains_each_argument() {
    for (path, command) in every_command() {
        let help = Cli::try_parse_from(path.split(' ').skip(1).chain(["--help"]))
            .err()
            .unwrap()
            .to_string();
        assert!(help.contains(&format!("\nUsage: {path} ")), "{help}");
        assert!(command.get_about().is_some(), "{path}");
        command
            .get_arguments()
            .for_each(|arg| assert!(arg.get_help().is_some(), "{path}: {}", arg.get_id()));
    }
}

#[test]
fn the_help_lists_each_command_once_under_its_task() {
    let help = super::help::with_tasks(Cli::command())
        .render_help()
        .to_string();
    for command in Cli::command().get_subcommands() {
        let line = format!("\n  {} ", command.get_name());
        assert_eq!(help.matches(&line).count(), 1, "{line} in {help}");
    }
    assert!(help.contains("\nChange a release:\n  deploy "), "{help}");
    assert!(help.contains("--kubeconfig") && help.contains("Exit codes"));
}
