use serde_json::json;

use super::{App, Report};
use crate::{cluster::Rights, commands, model::Result, render};

/// Show what a generation changed, or how two generations differ; Secret values are masked
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl ceremony diff web -n shop
  kubectl ceremony diff web -n shop --from 4 --to 7")]
pub struct Args {
    /// The release's name
    name: String,
    /// Show this generation's plan [default: the latest, even if it is unfinished]
    #[arg(long, value_name = "N", conflicts_with_all = ["from", "to"])]
    generation: Option<u64>,
    /// Compare locks instead, starting from this generation's
    #[arg(long, value_name = "A")]
    from: Option<u64>,
    /// The generation to compare it with [default: the lock that was tried last]
    #[arg(long, value_name = "B", requires = "from")]
    to: Option<u64>,
    /// Fold nothing
    #[arg(long)]
    full: bool,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let pinned_context = app.pinned_context()?;
        let release = pinned_context.release(&self.name)?;
        let session = app.connect(pinned_context, Rights::Read)?;
        if let Some(from) = self.from {
            let diff = commands::compared(&session, &release, from, self.to)?;
            let end = self
                .to
                .map_or("the latest".into(), |to| format!("generation {to}"));
            let title = format!("The locks of {release}, from generation {from} to {end}");
            let fields = json!({"release": release, "from": from, "to": self.to, "changes": diff.changes, "removed": diff.removed});
            return Report::of(&fields, render::compared(&title, &diff, self.full));
        }
        let changed = commands::changed(&session, &release, self.generation)?;
        let fields = json!({
            "release": release,
            "generation": changed.generation,
            "outcome": changed.ending.as_ref().map(|ending| ending.outcome),
            "plan": changed.plan.digest(),
            "changes": changed.plan.changes,
            "retirements": changed.plan.retirements,
            "unconfirmed": changed.unconfirmed,
        });
        Report::of(&fields, render::changed(&changed, self.full))
    }
}
