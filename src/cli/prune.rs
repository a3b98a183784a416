use super::{App, Report, flags::check_can_ask};
use crate::{
    commands::{PruneOptions, Pruning},
    engine::Observer,
    model::{Code, Error, Result},
    render,
};

/// Clear old locks, which hold Secret values, from the whole workspace (offline)
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl ceremony prune --dry-run
  kubectl ceremony prune --keep 3 --yes")]
pub struct Args {
    /// How many locks to keep before each release's last success; the rollback target always stays
    #[arg(long, value_name = "N", default_value_t = 1)]
    keep: usize,
    /// Also clear locks that were made here and never planned here
    #[arg(long)]
    unplanned: bool,
    /// Only say what would go
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        // Ignoring them would delete more than was meant.
        if app.globals.namespace.is_some() || !app.globals.contexts.is_empty() {
            return Err(Error::input(
                Code::Usage,
                "prune works on the whole workspace, since one lock may serve many clusters",
            )
            .hint("leave out -n and --context; --dry-run shows what would go"));
        }
        let workspace = app.globals.settings()?.workspace()?;
        let options = PruneOptions {
            keep: self.keep,
            unplanned: self.unplanned,
        };
        let report = |pruning: Pruning| Report::of(&pruning, render::pruning(&pruning));
        if self.yes && !self.dry_run {
            return report(Pruning::carry_out(&workspace, options, None)?);
        }
        let previewn = Pruning::preview(&workspace, options)?;
        if self.dry_run || previewn.is_idle() {
            return report(Pruning {
                dry_run: self.dry_run,
                ..previewn
            });
        }
        check_can_ask(true)
            .map_err(|error| error.hint("pass --yes; --dry-run shows what would go"))?;
        app.terminal.print(&render::pruning(&previewn));
        if !app.terminal.confirm("Clear them? This cannot be undone.")? {
            return Err(Error::refused(
                Code::Declined,
                "not confirmed; nothing was cleared",
            ));
        }
        report(Pruning::carry_out(&workspace, options, Some(&previewn))?)
    }
}
