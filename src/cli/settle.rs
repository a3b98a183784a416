use std::path::PathBuf;

use serde_json::json;

use super::{App, Report};
use crate::{
    commands,
    document::approval::Approval,
    model::Result,
    render::{Page, Tone},
    workspace::carry_in,
};

/// Record that a break-glass has been reviewed
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl ceremony settle web -n shop --approval review.approval"
)]
pub struct Args {
    /// The release's name
    name: String,
    /// An approval of the break-glass's receipt, from `approve RECEIPT`
    #[arg(long = "approval", value_name = "FILE", required = true)]
    approvals: Vec<PathBuf>,
    /// That receipt, if the cluster has trimmed it
    #[arg(long = "receipt", value_name = "FILE")]
    receipts: Vec<PathBuf>,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let read = |path: &PathBuf| Ok(Approval::clone(&*carry_in::<Approval>(path)?));
        let approvals = self.approvals.iter().map(read).collect::<Result<_>>()?;
        let (session, release) = app.connect_to_write(&self.name)?;
        let receipts: Vec<_> = self.receipts.iter().map(PathBuf::as_path).collect();
        let settled = commands::settle(&session, &release, approvals, &receipts)?;
        let mut page = Page::default();
        for each in &settled {
            let when = if each.is_new {
                "is now settled"
            } else {
                "was settled already"
            };
            page.line(
                Tone::Good,
                format_args!(
                    "The break-glass of {release}, generation {}, {when}.",
                    each.generation
                ),
            );
            each.reviewers
                .iter()
                .for_each(|reviewer| page.field("reviewed", reviewer));
        }
        Ok(Report::of(&json!({"release": release, "settled": settled}), page)?.after_writing())
    }
}
