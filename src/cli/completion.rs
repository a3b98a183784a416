use std::path::PathBuf;

use serde_json::json;

use super::{App, Report};
use crate::{
    commands,
    engine::Warn,
    model::Result,
    render::{Page, Tone},
};

const EXAMPLES: &str = "\
Examples:
  kubectl ceremony completion install
  kubectl ceremony completion install ~/.local/bin";

/// Set up completion of `kubectl ceremony` in the shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, subcommand_value_name = "install")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make the link `kubectl_complete-ceremony`, through which kubectl completes this plugin
    #[command(after_help = EXAMPLES)]
    Install {
        /// A folder on PATH [default: the one that holds kubectl-ceremony]
        #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
        folder: Option<PathBuf>,
    },
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let Action::Install { folder } = self.action;
        let installed = commands::link_completer(folder.as_deref())?;
        installed
            .obstacle
            .iter()
            .for_each(|obstacle| app.terminal.warn(obstacle));
        let (link, target) = (
            installed.link.display().to_string(),
            installed.target.display().to_string(),
        );
        let mut page = Page::default();
        page.line(Tone::Strong, format_args!("{link} links to {target}"));
        page.line(
            Tone::Plain,
            "It works wherever kubectl's own completion does: see `kubectl completion --help`.",
        );
        Report::of(
            &json!({"link": link, "target": target, "active": installed.obstacle.is_none()}),
            page,
        )
    }
}
