use std::path::PathBuf;

use serde_json::{Value, json};

use super::{App, Report, signals};
use crate::{
    cluster::{Rights, side_by_side},
    commands::{self, Verification},
    compat::find_inheritance,
    document::policy::Span,
    engine::Session,
    model::{Code, Error, Result},
    render,
    workspace::PinnedContext,
};

/// Check a release now: drift, rollouts and the policy's checks; writes nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony verify web -n shop --context eu --context us")]
pub struct Args {
    /// The release's name
    name: String,
    /// The release's lock, if it is not in this workspace; it shows drift by field
    #[arg(long)]
    lock: Option<PathBuf>,
    /// How long to watch what is still pending
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    timeout: Span,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let named: Vec<Option<&String>> = app.globals.contexts.iter().map(Some).collect();
        let contexts = if named.is_empty() { vec![None] } else { named };
        signals::catch(&app.terminal.stop);
        let results = side_by_side(&contexts, contexts.len(), |_, context| {
            let pinned_context = PinnedContext::open(&app.globals.settings_for(*context));
            let name = pinned_context
                .as_ref()
                .map(|pinned_context| pinned_context.context_name().to_owned())
                .ok()
                .or(context.cloned());
            (
                name.unwrap_or_default(),
                pinned_context.and_then(|pinned_context| {
                    self.verify(app, pinned_context, contexts.len() > 1)
                }),
            )
        });
        if let [(_, Err(error))] = &results[..] {
            return Err(error.clone());
        }
        let unsound: Vec<&str> = results
            .iter()
            .filter(|(_, found)| found.as_ref().is_ok_and(|found| !found.is_sound()))
            .map(|(name, _)| &**name)
            .collect();
        let drifted = results
            .iter()
            .any(|(_, found)| found.as_ref().is_ok_and(Verification::has_repairable_drift));
        let finding = (!unsound.is_empty()).then(|| {
            let message = format!("release {} does not verify in context {}", self.name, unsound.join(", "));
            Error::finding(Code::VerifyFailed, message).hint(if drifted {
                "deploying the same lock again repairs drift; a field that another manager took needs --force-conflicts"
            } else {
                "mend what is listed above; --timeout waits for what is only pending"
            })
        });
        let unreached = results
            .iter()
            .find_map(|(name, found)| Some(found.as_ref().err()?.clone().about(name)));
        let each: Vec<Value> = results
            .iter()
            .map(|(context, found)| as_json(context, found))
            .collect();
        let error = finding.or(unreached);
        Ok(Report::of(
            &json!({"ok": error.is_none(), "contexts": each}),
            render::verifications(&results),
        )?
        .failing(error))
    }

    fn verify(
        &self,
        app: &App,
        pinned_context: PinnedContext,
        among_others: bool,
    ) -> Result<Verification> {
        let release = pinned_context.release(&self.name)?;
        let labelled =
            among_others.then(|| app.terminal.for_context(pinned_context.context_name()));
        let session = Session::connect(
            pinned_context,
            Rights::DryRun,
            labelled.as_ref().unwrap_or(&app.terminal),
            &app.terminal.stop,
            find_inheritance,
        )?;
        commands::verify(
            &session,
            &release,
            self.lock.as_deref(),
            self.timeout.duration(),
        )
    }
}

fn as_json(context: &str, found: &Result<Verification>) -> Value {
    let mut fields = match found {
        Ok(found) => json!(found),
        Err(error) => json!({"error": super::report::error_json(error)}),
    };
    fields["context"] = context.into();
    fields["ok"] = found.as_ref().is_ok_and(Verification::is_sound).into();
    fields
}
