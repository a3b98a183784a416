//! Asking once, running an environment's plans, and reporting how that ended.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::flags::RunningFlags;
use crate::{
    cli::{
        App, Report,
        flags::check_can_ask,
        output::{ReceiptCopy, error_json},
    },
    commands::project::{Applying, Earlier, Start},
    document::{Index, Indexed, Kind, Receipt},
    engine::{Observer, RunOptions},
    model::{Code, Error, ErrorKind, Result, word},
    project::{self, Ended, Plans},
    render::{self, RunDisplay},
    safe_fs::{make_folder, quoted},
    workspace::Workspace,
};

pub struct Saved<'a> {
    pub folder: &'a Path,
    pub plans: Plans,
    pub options: RunOptions,
    pub receipts: Option<PathBuf>,
}

/// `apply DIR`.
pub fn apply_saved(app: &App, saved: Saved<'_>, flags: &RunningFlags) -> Result<Report> {
    let Saved {
        folder,
        plans,
        options,
        receipts,
    } = saved;
    let clusters = flags.clusters(app)?;
    check_can_ask(options.ask)?;
    let applying = Applying {
        clusters: &clusters,
        earlier: &Earlier::new(&clusters, flags.after.as_deref())?,
        plans: &plans,
        options: &options,
        needs_proof: !flags.accept_unverified,
    };
    let starts = applying.survey(flags.locks.as_deref(), app.globals.project.as_deref())?;
    applying.authorise(&starts)?;
    let again = format!("kubectl ceremony apply {}", quoted(folder));
    Run {
        again,
        is_saved: true,
        receipts,
        has_written: false,
    }
    .carry_out(app, &applying, &starts)
}

pub struct Run {
    /// The command, without its flags.
    pub again: String,
    pub is_saved: bool,
    /// The folder of `--receipt`.
    pub receipts: Option<PathBuf>,
    /// Unfinished ceremonies were ended first.
    pub has_written: bool,
}

impl Run {
    pub fn carry_out(
        &self,
        app: &App,
        applying: &Applying<'_, '_>,
        starts: &[Start],
    ) -> Result<Report> {
        let Applying {
            plans,
            options,
            clusters,
            ..
        } = applying;
        let (index, workspace) = (&plans.index, clusters.settings.workspace()?);
        self.receipts.as_deref().map(make_folder).transpose()?;
        app.terminal.print(&render::combined(plans, options.full)?);
        let is_open = |(plan, start): (&Indexed, &Start)| {
            !plan.nothing_to_do && !start.ended.progress.has_succeeded()
        };
        let question = format!(
            "Apply this to {}, in {}?",
            index.environment,
            index.contexts().join(", ")
        );
        if options.ask
            && index.plans.iter().zip(starts).any(is_open)
            && !app.terminal.confirm(&question)?
        {
            return Err(Error::refused(
                Code::Declined,
                "not confirmed; nothing was written for these plans",
            ));
        }
        let ends = applying.run(starts, &RunDisplay::new(&app.terminal));
        let verdict = project::verdict(
            &index.plans,
            &ends,
            app.terminal.stop.check().err(),
            self.has_written,
        );
        let error = verdict
            .err()
            .map(|error| self.with_next_command(error, index, &ends));
        let lost = self.copy_receipts(&workspace, index, &ends).err();
        let ceremonies: Vec<Value> = index.plans.iter().zip(&ends).map(as_json).collect();
        let document = json!({
            "environment": index.environment,
            "index": index.digest(),
            "ceremonies": ceremonies,
            "warnings": index.warnings,
        });
        let report = Report::of(&document, render::run(index, &ends))?;
        Ok(report.after_writing().failing(error.or(lost)))
    }

    fn with_next_command(&self, error: Error, index: &Index, ends: &[Ended]) -> Error {
        let (again, environment) = (&self.again, &index.environment);
        let is_spent = |ended: &Ended| {
            (ended.error.as_ref())
                .is_some_and(|it| it.kind == ErrorKind::Failed || it.code == Code::StalePlan)
        };
        let mut next = if self.is_saved && ends.iter().any(is_spent) {
            let verb = word(&index.kind);
            format!(
                "to go on, make new plans with `kubectl ceremony {verb} --env {environment} --out NEW_DIR`, which need their own approvals"
            )
        } else {
            format!(
                "to go on, run `{again}` again with the same flags; it repeats nothing that is done"
            )
        };
        if error.kind == ErrorKind::Failed
            && index.kind == Kind::Deploy
            && ends.iter().any(|it| it.is_new)
        {
            next += &format!("\nto go back, run `kubectl ceremony rollback --env {environment}`");
        }
        let own = error
            .hint
            .iter()
            .map(|hint| format!("{hint}\n"))
            .collect::<String>();
        error.hint(own + &next)
    }

    /// A file's name has its receipt's digest, so a later run can add to the same folder.
    fn copy_receipts(&self, workspace: &Workspace, index: &Index, ends: &[Ended]) -> Result<()> {
        let Some(folder) = &self.receipts else {
            return Ok(());
        };
        let copy = |(plan, ended): (&Indexed, &Ended)| {
            let Some(brief) = &ended.receipt else {
                return Ok(());
            };
            let path = folder.join(format!(
                "{}-{}.json",
                plan.release.name,
                &brief.digest.hex()[..16]
            ));
            match workspace.find::<Receipt>(brief.digest)? {
                Some(receipt) if !path.exists() => {
                    ReceiptCopy::reserve(&path, false)?.write(&receipt, workspace)
                }
                _ => Ok(()),
            }
        };
        index
            .plans
            .iter()
            .zip(ends)
            .try_for_each(copy)
            .map_err(|error: Error| {
                let hint = format!(
                    "`kubectl ceremony history --env {} --export DIR` copies them",
                    index.environment
                );
                error
                    .about("the ceremonies have ended, but their receipts were not copied")
                    .with_kind(ErrorKind::Unfinished)
                    .hint(hint)
            })
    }
}

fn as_json((plan, ended): (&Indexed, &Ended)) -> Value {
    json!({
        "wave": plan.wave,
        "context": plan.context,
        "release": plan.release,
        "plan": plan.plan,
        "state": render::state_of(ended).1,
        "receipt": ended.receipt,
        "error": ended.error.as_ref().map(error_json),
    })
}
