use std::path::PathBuf;

use serde_json::{Value, json};

use super::{App, Report, signals};
use crate::{
    cluster::{Rights, side_by_side},
    commands::{self, Verification, VerifyOptions},
    compat::find_inheritance,
    document::policy::Span,
    engine::Session,
    model::{Code, Error, Release, Result},
    policy::some_of,
    render::{self, Verified},
    workspace::PinnedContext,
};

/// Check a release now: drift, rollouts and the policy's checks; writes nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl ceremony verify web -n shop --context eu --context us
  kubectl ceremony verify -A --strict")]
pub struct Args {
    /// The release's name
    #[arg(required_unless_present_any = ["all", "all_namespaces"], conflicts_with_all = ["all", "all_namespaces"])]
    name: Option<String>,
    /// Check every release in the namespace
    #[arg(long)]
    all: bool,
    /// Check every release in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Count fields that people added with kubectl as drift
    #[arg(long)]
    strict: bool,
    /// The release's lock, if neither this workspace nor the cluster has it; it shows drift by field
    #[arg(long, conflicts_with_all = ["all", "all_namespaces"])]
    lock: Option<PathBuf>,
    /// How long to watch what is still pending, for each release
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    timeout: Span,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let named: Vec<Option<&String>> = app.globals.contexts.iter().map(Some).collect();
        let contexts = if named.is_empty() { vec![None] } else { named };
        signals::catch(&app.terminal.stop);
        let in_context = |_, context: &Option<&String>| {
            let pinned_context = PinnedContext::open(&app.globals.settings_for(*context));
            let name = pinned_context
                .as_ref()
                .map(|pinned| pinned.context_name().to_owned())
                .ok();
            let context = name.or(context.cloned()).unwrap_or_default();
            pinned_context
                .and_then(|pinned| self.verify(app, pinned, contexts.len() > 1))
                .unwrap_or_else(|error| {
                    vec![Verified {
                        context,
                        release: None,
                        result: Err(error),
                    }]
                })
        };
        let results: Vec<Verified> = side_by_side(&contexts, contexts.len(), in_context)
            .into_iter()
            .flatten()
            .collect();
        if let [
            Verified {
                release,
                result: Err(error),
                ..
            },
        ] = &results[..]
            && (self.name.is_some() || release.is_none())
        {
            return Err(error.clone());
        }
        let unreached = results
            .iter()
            .find_map(|each| Some(each.result.as_ref().err()?.clone().about(self.label(each))));
        let error = self.finding(&results).or(unreached);
        let each: Vec<Value> = results.iter().map(as_json).collect();
        let page = render::verifications(&results, self.name.is_none());
        Ok(Report::of(&json!({"ok": error.is_none(), "contexts": each}), page)?.failing(error))
    }

    fn verify(
        &self,
        app: &App,
        pinned_context: PinnedContext,
        among_others: bool,
    ) -> Result<Vec<Verified>> {
        let named = self
            .name
            .as_ref()
            .map(|name| pinned_context.release(name))
            .transpose()?;
        let context = pinned_context.context_name().to_owned();
        let namespace = if self.all_namespaces {
            String::new()
        } else {
            pinned_context.namespace.clone()
        };
        let labelled = among_others.then(|| app.terminal.for_context(&context));
        let terminal = labelled.as_ref().unwrap_or(&app.terminal);
        let session = Session::connect(
            pinned_context,
            Rights::DryRun,
            terminal,
            &app.terminal.stop,
            find_inheritance,
        )?;
        let releases = match named {
            Some(release) => vec![release],
            None => releases_in(&session, &namespace)?,
        };
        let options = VerifyOptions {
            lock: self.lock.as_deref(),
            timeout: self.timeout.duration(),
            strict: self.strict,
        };
        let mut results = Vec::new();
        for release in releases {
            session.cluster.check_stop()?;
            let result = commands::verify(&session, &release, &options);
            results.push(Verified {
                context: context.clone(),
                release: Some(release),
                result,
            });
        }
        Ok(results)
    }

    fn label(&self, each: &Verified) -> String {
        match &each.release {
            Some(release) if self.name.is_none() => {
                format!("{release} in context {}", each.context)
            }
            _ => each.context.clone(),
        }
    }

    fn finding(&self, results: &[Verified]) -> Option<Error> {
        let is_unsound =
            |each: &&Verified| each.result.as_ref().is_ok_and(|found| !found.is_sound());
        let unsound: Vec<String> = results
            .iter()
            .filter(is_unsound)
            .map(|each| self.label(each))
            .collect();
        if unsound.is_empty() {
            return None;
        }
        let message = match &self.name {
            Some(name) => format!(
                "release {name} does not verify in context {}",
                unsound.join(", ")
            ),
            None => format!("these releases do not verify: {}", some_of(unsound)),
        };
        let drifted = results.iter().any(|each| {
            each.result
                .as_ref()
                .is_ok_and(Verification::has_repairable_drift)
        });
        let repair = "deploying the same lock again repairs drift; a field that another manager took needs --force-conflicts";
        Some(
            Error::finding(Code::VerifyFailed, message).hint(match (drifted, self.strict) {
                (true, true) => format!("{repair}, and one that was added needs --remove-added"),
                (true, false) => repair.into(),
                (false, _) => {
                    "mend what is listed above; --timeout waits for what is only pending".into()
                }
            }),
        )
    }
}

fn releases_in(session: &Session<'_>, namespace: &str) -> Result<Vec<Release>> {
    let heads = session
        .cluster
        .heads(namespace)
        .map_err(|error| match error.code {
            Code::Forbidden if namespace.is_empty() => error.hint(
                "ask for that permission, or check one namespace with `verify --all -n NAMESPACE`",
            ),
            _ => error,
        })?;
    Ok(heads.into_iter().map(|slot| slot.release).collect())
}

fn as_json(each: &Verified) -> Value {
    let mut fields = match &each.result {
        Ok(found) => json!(found),
        Err(error) => json!({"error": super::report::error_json(error)}),
    };
    fields["context"] = each.context.as_str().into();
    fields["release"] = json!(each.release);
    fields["ok"] = each
        .result
        .as_ref()
        .is_ok_and(Verification::is_sound)
        .into();
    fields
}
