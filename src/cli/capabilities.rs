use std::path::PathBuf;

use super::{App, Report};
use crate::{
    cluster::Rights,
    document::Stored,
    model::Result,
    render::{Page, Tone},
    safe_fs::Output,
};

/// Save this cluster's version and APIs, so that a chart can be locked for it offline
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony capabilities --out prod.capabilities")]
pub struct Args {
    /// Write them here; never replaces a file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let out = Output::reserve(&self.out)?;
        let session = app.connect(app.pinned_context()?, Rights::Read)?;
        let capabilities = Stored::new(session.cluster.capabilities()?)?;
        out.write(capabilities.bytes())?;
        let (mut page, count) = (Page::default(), capabilities.apis.len());
        page.line(
            Tone::Strong,
            format_args!(
                "Kubernetes {}, with {count} API versions",
                capabilities.version
            ),
        );
        page.field("saved", self.out.display());
        Ok(Report::new(capabilities.bytes(), move || page))
    }
}
