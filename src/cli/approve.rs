use std::path::PathBuf;

use super::{App, Report, flags::check_can_ask};
use crate::{
    commands,
    document::Plan,
    engine::Observer,
    model::{Code, Error, Result},
    project::Plans,
    render,
    safe_fs::Output,
    workspace::carry_in,
};

/// Read a plan and sign your approval of it (offline)
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl ceremony approve web.plan --key ~/.ssh/id_ed25519 --out mine.approval"
)]
pub struct Args {
    /// The plan, or a project's folder of plans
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
        let (digest, page, question) = if self.plan.is_dir() {
            let plans = Plans::read(&self.plan)?;
            let index = &plans.index;
            let question = format!(
                "Approve these {} plans for {}?",
                index.plans.len(),
                index.environment
            );
            (index.digest(), render::combined(&plans, true)?, question)
        } else {
            let plan = carry_in::<Plan>(&self.plan)?;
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
