//! How a command that plans ends: by saving the plan, or by applying it.

use std::path::PathBuf;

use clap::Args;

use super::{
    App, Report,
    flags::{RunFlags, check_can_ask},
    output::{Format, ReceiptCopy},
};
use crate::{
    cluster::Rights,
    document::{Plan, Stored},
    engine::{self, Request, RunOptions, Session},
    model::{Code, Error, Release, Result},
    render,
    safe_fs::{Output, quoted},
    workspace::PinnedContext,
};

/// The flags that mean nothing to a command that only plans.
pub const APPLYING: [&str; 7] = [
    "no_wait", "receipt", "sign_key", "reason", "ticket", "trace_id", "run_id",
];

/// For the commands that either save a plan or go on to apply it.
#[derive(Args)]
pub struct OutOrRun {
    /// Only plan, and write the plan here, or a project's into this folder; never replaces a file
    #[arg(long, value_name = "PLAN", conflicts_with_all = APPLYING)]
    pub out: Option<PathBuf>,
    /// With --out, exit 1 if the plan has changes
    #[arg(long, requires = "out")]
    pub exit_code: bool,
    /// First abort an unfinished ceremony whose holder has stopped
    #[arg(long, conflicts_with = "out")]
    pub take_over: bool,
    #[command(flatten)]
    pub run: RunFlags,
}

pub enum Ending {
    Save {
        out: Option<Output>,
        full: bool,
        exit_code: bool,
    },
    Apply {
        options: Box<RunOptions>,
        copy: Option<ReceiptCopy>,
        take_over: bool,
    },
}

impl OutOrRun {
    pub fn only_plans(&self) -> bool {
        self.out.is_some()
    }

    pub fn skips_waiting(&self) -> bool {
        self.run.no_wait
    }

    pub fn ending(self) -> Result<Ending> {
        if let Some(path) = self.out {
            // A project's plans meet the promotion gate, and so may need it.
            if self.run.break_glass.is_some() {
                return Err(
                    Error::input(Code::Usage, "--break-glass cannot be used with --out")
                        .hint("pass it to `apply`"),
                );
            }
            return Ok(Ending::Save {
                out: Some(Output::reserve(&path)?),
                full: self.run.full,
                exit_code: self.exit_code,
            });
        }
        let (options, copy) = self.run.options(false)?;
        Ok(Ending::Apply {
            options: Box::new(options),
            copy,
            take_over: self.take_over,
        })
    }
}

impl Ending {
    /// With `--take-over`, the head is free afterwards.
    pub fn connect<'a>(
        &self,
        app: &'a App,
        pinned_context: PinnedContext,
        release: &Release,
    ) -> Result<Session<'a>> {
        let Self::Apply {
            options, take_over, ..
        } = self
        else {
            return app.connect(pinned_context, Rights::Plan);
        };
        check_can_ask(options.ask)?;
        let session = app.connect(pinned_context, Rights::Write(release))?;
        if *take_over {
            engine::abort_if_stopped(&session, release, options)?;
        }
        Ok(session)
    }

    pub fn reach(
        self,
        app: &App,
        session: &Session<'_>,
        release: &Release,
        request: Request<'_>,
    ) -> Result<Report> {
        match self {
            Self::Apply { options, copy, .. } => Ok(Report::of_conclusion(
                engine::plan_and_apply(session, release, request, &options)?,
                copy,
                &session.workspace,
            )),
            Self::Save {
                out,
                full,
                exit_code,
            } => {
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
                let differs = exit_code && plan.has_changes();
                let render = if app.globals.output == Format::Markdown {
                    render::plan_comment
                } else {
                    render::plan
                };
                let report = Report::new(plan.bytes().to_vec(), move || render(&plan, full));
                Ok(report.followed_by(next_step).differing(differs))
            }
        }
    }
}
