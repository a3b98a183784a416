use std::path::PathBuf;

use super::{App, Report, flags::check_can_ask};
use crate::{
    commands,
    document::{Document, Plan, Receipt, Stored, schema_of},
    engine::Observer,
    model::{Code, Error, Result, limits},
    project::Plans,
    render,
    safe_fs::{self, Authority, Output},
};

/// Read a plan, or the receipt of a break-glass, and sign your approval of it (offline)
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl ceremony approve web.plan --key ~/.ssh/id_ed25519 --out mine.approval"
)]
pub struct Args {
    /// The plan, a project's folder of plans, or the receipt of a break-glass
    plan: PathBuf,
    /// An SSH private key, or the public key of one that an agent holds
    #[arg(long)]
    key: PathBuf,
    /// Where to write the approval; never replaces a file
    #[arg(long, value_name = "APPROVAL")]
    out: PathBuf,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Why, signed with the approval
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let (out, workspace) = (
            Output::reserve(&self.out)?,
            app.globals.settings()?.workspace()?,
        );
        let bytes = match self.plan.is_dir() {
            true => Vec::new(),
            false => safe_fs::read(&self.plan, Authority::Plain, limits::DOCUMENT_BYTES)?,
        };
        let (digest, page, question) = if self.plan.is_dir() {
            let plans = Plans::read(&self.plan)?;
            let index = &plans.index;
            let question = format!(
                "Approve these {} plans for {}?",
                index.plans.len(),
                index.environment
            );
            (index.digest(), render::combined(&plans, true)?, question)
        } else if schema_of(&bytes).is_ok_and(|schema| schema == Receipt::SCHEMA) {
            let receipt = Stored::<Receipt>::parse(bytes)
                .map_err(|error| error.about(self.plan.display()))?;
            check_is_reviewable(&receipt)?;
            let question = format!(
                "Accept this break-glass of {}, generation {}?",
                receipt.release, receipt.generation
            );
            (receipt.digest(), render::receipt(&receipt, true), question)
        } else {
            let plan =
                Stored::<Plan>::parse(bytes).map_err(|error| error.about(self.plan.display()))?;
            let question = format!(
                "Approve this plan for {} in context {}?",
                plan.release, plan.target.context
            );
            (plan.digest(), render::plan(&plan, true), question)
        };
        check_can_ask(!self.yes)?;
        app.terminal.print(&page);
        if !self.yes && !app.terminal.confirm(&question)? {
            return Err(Error::refused(
                Code::Declined,
                "not approved; nothing was signed",
            ));
        }
        let approval = commands::approve(digest, &self.key, self.reason)?;
        workspace.keep(&approval)?;
        out.write(approval.bytes())?;
        Report::of(&*approval, render::approval(&approval))
    }
}

fn check_is_reviewable(receipt: &Stored<Receipt>) -> Result<()> {
    if !receipt.seal_is_intact() {
        return Err(Error::input(
            Code::BadDocument,
            "this receipt was edited or damaged: its seal does not fit",
        )
        .hint("take a fresh copy from `kubectl ceremony history NAME --export DIR`"));
    }
    if receipt.authorisation.break_glass.is_none() {
        return Err(Error::input(
            Code::Usage,
            "this is the receipt of a ceremony that broke no glass, so there is nothing to review",
        )
        .hint("name a plan, or a receipt that `kubectl ceremony status NAME` lists as open"));
    }
    Ok(())
}
