use std::path::PathBuf;

use super::{App, Report};
use crate::{
    authority::{self, Authority},
    document::{Document, Pin, Plan, Receipt, Stored, approval::Approval, schema_of},
    model::{Result, limits},
    render,
};

/// Print a lock, plan, approval or receipt (offline)
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony show web.plan")]
pub struct Args {
    /// The document
    file: PathBuf,
    /// Fold nothing in a plan
    #[arg(long)]
    full: bool,
}

impl Args {
    pub fn run(self, _: &App) -> Result<Report> {
        let bytes = authority::read(&self.file, Authority::Plain, limits::DOCUMENT_BYTES)?;
        let page = self.page(bytes.clone()).map_err(|error| error.about(self.file.display()))?;
        Ok(Report::new(bytes, move || page))
    }

    fn page(&self, bytes: Vec<u8>) -> Result<render::Page> {
        let schema = schema_of(&bytes)?;
        Ok(match schema.split('/').nth(1).unwrap_or_default() {
            Plan::NOUN => render::plan(&Stored::parse(bytes)?, self.full),
            Receipt::NOUN => render::receipt(&Stored::parse(bytes)?, true),
            Approval::NOUN => render::approval(&Stored::parse(bytes)?),
            Pin::NOUN => render::pin(&*Stored::<Pin>::parse(bytes)?),
            _ => render::lock(&Stored::parse(bytes)?, true),
        })
    }
}
