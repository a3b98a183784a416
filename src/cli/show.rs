use std::path::PathBuf;

use serde_json::json;

use super::{App, Report, output::Format};
use crate::{
    compat,
    document::{Document, Index, Lock, Pin, Plan, Receipt, Stored, approval::Approval, schema_of},
    model::{Code, Error, Result, limits},
    policy,
    project::Plans,
    render::{self, Page, PublicSummary, Tone},
    safe_fs::{self, Authority},
    workspace::encryption,
};

/// Print a lock, plan, approval or receipt (offline)
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl ceremony show web.plan
  kubectl ceremony show web.plan -o markdown
  kubectl ceremony show web.lock --images
  kubectl ceremony show web.receipt.json -o markdown --public")]
pub struct Args {
    /// The document, or a project's folder of plans
    file: PathBuf,
    /// Fold nothing in a plan
    #[arg(long)]
    full: bool,
    /// Print a plan as one line for each object
    #[arg(long, conflicts_with_all = ["full", "images", "public"])]
    summary: bool,
    /// Print only a lock's images, one a line
    #[arg(long, conflicts_with_all = ["full", "public"])]
    images: bool,
    /// Print a summary of a receipt with no uids, addresses, user names or free text
    #[arg(long, conflicts_with = "full")]
    public: bool,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        if self.file.is_dir() && !self.images && !self.public {
            return self.report_plans(app.globals.output == Format::Markdown);
        }
        let bytes = safe_fs::read(&self.file, Authority::Plain, limits::DOCUMENT_BYTES)?;
        encryption::plain(bytes, &app.globals.identities)
            .and_then(|bytes| self.report(bytes, app.globals.output == Format::Markdown))
            .map_err(|error| error.about(self.file.display()))
    }

    fn report_plans(&self, markdown: bool) -> Result<Report> {
        let plans = Plans::read(&self.file)?;
        let page = match (markdown, self.summary) {
            (true, _) => render::combined_comment(&plans, self.full)?,
            (false, true) => render::combined_summary(&plans)?,
            (false, false) => render::combined(&plans, self.full)?,
        };
        Ok(Report::new(plans.index.bytes(), move || page))
    }

    fn report(&self, bytes: Vec<u8>, markdown: bool) -> Result<Report> {
        let schema = schema_of(&bytes)?;
        if compat::Receipt::is_its_schema(&schema)
            && !(self.images || self.public || self.summary || markdown)
        {
            let receipt = compat::Receipt::parse(&bytes)?;
            let mut page = Page::default();
            page.line(Tone::Strong, receipt.title());
            receipt.describe(|label, value| page.field(label, value));
            return Ok(Report::new(bytes, move || page));
        }
        let noun = schema.split('/').nth(1).unwrap_or_default();
        if noun == Index::NOUN {
            return Err(
                Error::input(Code::Usage, "an index is shown with its plans")
                    .hint("name its folder"),
            );
        }
        for (given, flag, wanted) in [
            (self.images, "--images", Lock::NOUN),
            (self.public, "--public", Receipt::NOUN),
            (self.summary, "--summary", Plan::NOUN),
        ] {
            if given && noun != wanted {
                return Err(Error::input(
                    Code::Usage,
                    format!("{flag} is for a {wanted}, and this is {schema:?}"),
                )
                .hint(format!("name a {wanted}, or leave out {flag}")));
            }
        }
        if markdown && (self.summary || ![Plan::NOUN, Receipt::NOUN].contains(&noun)) {
            return Err(Error::input(
                Code::Usage,
                "-o markdown is for a receipt, or for a plan without --summary",
            )
            .hint("leave out -o markdown"));
        }
        if self.images {
            return images(&*Stored::<Lock>::parse(bytes)?);
        }
        if self.public {
            let summary = PublicSummary::of(&Stored::parse(bytes)?);
            return Report::of(
                &summary,
                if markdown {
                    summary.markdown()
                } else {
                    summary.text()
                },
            );
        }
        let document = bytes.clone();
        let page = match noun {
            Plan::NOUN if markdown => render::plan_comment(&Stored::parse(bytes)?, self.full),
            Plan::NOUN if self.summary => render::plan_summary(&*Stored::<Plan>::parse(bytes)?),
            Plan::NOUN => render::plan(&Stored::parse(bytes)?, self.full),
            Receipt::NOUN if markdown => render::change_record(&Stored::parse(bytes)?),
            Receipt::NOUN => render::receipt(&Stored::parse(bytes)?, true),
            Approval::NOUN => render::approval(&Stored::parse(bytes)?),
            Pin::NOUN => render::pin(&*Stored::<Pin>::parse(bytes)?),
            _ => render::lock(&Stored::parse(bytes)?, true),
        };
        Ok(Report::new(document, move || page))
    }
}

fn images(lock: &Lock) -> Result<Report> {
    let mut page = Page::default();
    let images = policy::images::of_lock(lock);
    images
        .iter()
        .for_each(|image| page.line(Tone::Plain, image));
    Report::of(&json!({"images": images}), page)
}
