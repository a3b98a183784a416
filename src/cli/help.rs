//! The top-level help, which lists the commands by task.

use clap::{Command, builder::StyledStr};

/// Each command belongs to exactly one task.
pub const TASKS: [(&str, &[&str]); 7] = [
    ("Set up", &["init", "doctor", "completion", "prune"]),
    ("Change a release", &["deploy", "rollback", "retire"]),
    (
        "Review first, and apply later",
        &["lock", "plan", "show", "approve", "apply", "run"],
    ),
    (
        "Look at a release",
        &["status", "verify", "history", "diff", "manifests", "health"],
    ),
    (
        "Recover from an interruption",
        &["resume", "abort", "rebuild"],
    ),
    ("Cross an air gap", &["capabilities", "bundle"]),
    ("Audit and control", &["report", "audit", "settle", "guard"]),
];

/// clap has no headings for commands, so it lays out each task's as if they were those of a program of their own.
pub fn with_tasks(program: Command) -> Command {
    let heading = *program.get_styles().get_header();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (task, names) in TASKS {
        let commands = names
            .iter()
            .filter_map(|name| Some((name, program.find_subcommand(name)?)))
            .map(|(name, command)| {
                Command::new(*name).about(command.get_about().cloned().unwrap_or_default())
            });
        let list = Command::new("")
            .subcommands(commands)
            .disable_help_subcommand(true)
            .max_term_width(110)
            .help_template("{subcommands}")
            .render_help();
        template += &format!("\n{heading}{task}:{heading:#}\n{}", list.ansi());
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    program.help_template(StyledStr::from(template))
}
