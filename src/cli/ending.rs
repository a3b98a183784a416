//! How a command that plans ends: by saving the plan, or by applying it.

use std::path::PathBuf;

use clap::Args;

use super::{
    App, Report,
    flags::{RunFlags, check_can_ask},
    report::ReceiptCopy,
};
use crate::{
    cluster::Rights,
    document::{Plan, Stored},
    engine::{self, Request, RunOptions, Session},
    model::{Release, Result},
    render,
    safe_fs::{Output, quoted},
    workspace::PinnedContext,
};

/// The flags that mean nothing to a command that only plans.
pub const APPLYING: [&str; 8] = [
    "no_wait",
    "break_glass",
    "receipt",
    "sign_key",
    "reason",
    "ticket",
    "trace_id",
    "run_id",
];

/// For the commands that either save a plan or go on to apply it.
#[derive(Args)]
pub struct OutOrRun {
    /// Only plan, and write the plan here; never replaces a file
    #[arg(long, value_name = "PLAN", conflicts_with_all = APPLYING)]
    out: Option<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
}

pub enum Ending {
    Save(Option<Output>),
    Apply(Box<RunOptions>, Option<ReceiptCopy>),
}

impl OutOrRun {
    pub fn ending(self) -> Result<Ending> {
        match self.out {
            Some(path) => Ok(Ending::Save(Some(Output::reserve(&path)?))),
            None => self
                .run
                .options(false)
                .map(|(options, copy)| Ending::Apply(Box::new(options), copy)),
        }
    }
}

impl Ending {
    pub fn connect<'a>(
        &self,
        app: &'a App,
        pinned_context: PinnedContext,
        release: &Release,
    ) -> Result<Session<'a>> {
        match self {
            Self::Save(_) => app.connect(pinned_context, Rights::Plan),
            Self::Apply(options, _) => check_can_ask(options.ask)
                .and_then(|()| app.connect(pinned_context, Rights::Write(release))),
        }
    }

    pub fn reach(
        self,
        app: &App,
        session: &Session<'_>,
        release: &Release,
        request: Request<'_>,
    ) -> Result<Report> {
        match self {
            Self::Apply(options, copy) => Ok(Report::of_conclusion(
                engine::plan_and_apply(session, release, request, &options)?,
                copy,
                &session.workspace,
            )),
            Self::Save(out) => {
                let plan: Stored<Plan> = engine::plan(session, release, request)?;
                let path = out.map_or_else(
                    || session.workspace.keep(&plan),
                    |out| out.write(plan.bytes()).map(|()| out.path().to_owned()),
                )?;
                let next_step = format!(
                    "to apply it: kubectl ceremony apply {} --confirm {}{}",
                    quoted(&path),
                    plan.digest(),
                    app.globals.aim()
                );
                Ok(
                    Report::new(plan.bytes().to_vec(), move || render::plan(&plan, false))
                        .followed_by(next_step),
                )
            }
        }
    }
}
