use std::path::PathBuf;

use serde_json::{Value, json};

use super::{
    App, Report,
    project::{self, EnvFlag},
    signals,
};
use crate::{
    cluster::{Rights, side_by_side},
    commands::{self, Verification, VerifyOptions},
    compat::find_inheritance,
    document::policy::Span,
    engine::Session,
    model::{Code, Error, ErrorKind, Release, Result},
    policy::some_of,
    render::{self, Verified},
    workspace::PinnedContext,
};

/// Check a release now: drift, rollouts and the policy's checks; writes nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl ceremony verify web -n shop --context eu --context us
  kubectl ceremony verify -A --strict
  kubectl ceremony verify --env production")]
#[command(mut_arg("env", |flag| flag.conflicts_with_all(["all", "all_namespaces", "lock"])))]
pub struct Args {
    /// The release's name
    #[arg(required_unless_present_any = ["all", "all_namespaces", "env"], conflicts_with_all = ["all", "all_namespaces"])]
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
    #[command(flatten)]
    env: EnvFlag,
}

/// How many contexts are checked at once.
const AT_ONCE: usize = 8;

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let contexts = project::targets(app, &self.env, self.name.as_slice())?;
        signals::catch(&app.terminal.stop);
        let in_context = |_, (context, releases): &project::Target| {
            let pinned_context = PinnedContext::open(&app.globals.settings_for(context.as_ref()));
            let name = pinned_context
                .as_ref()
                .map(|pinned| pinned.context_name().to_owned())
                .ok();
            let context = name.or(context.clone()).unwrap_or_default();
            pinned_context
                .and_then(|pinned| self.verify(app, pinned, releases.clone(), contexts.len() > 1))
                .unwrap_or_else(|error| {
                    vec![Verified {
                        context,
                        release: None,
                        result: Err(error),
                    }]
                })
        };
        let results: Vec<Verified> = side_by_side(&contexts, AT_ONCE, in_context)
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
        of_project: Option<Vec<Release>>,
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
        let releases = match of_project.or(named.map(|release| vec![release])) {
            Some(releases) => releases,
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
            let mut result = commands::verify(&session, &release, &options);
            // The project says that it should be there.
            if let Ok(found) = &mut result
                && found.objects == 0
                && self.env.env.is_some()
            {
                found.problems.push("the project file has it, and it has no objects: deploy it, or take it out of the file".into());
            }
            let result = result.map_err(|error| match error.code {
                Code::UnknownRelease if self.env.env.is_some() => error
                    .with_kind(ErrorKind::Finding)
                    .hint("deploy the environment"),
                _ => error,
            });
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
        Err(error) => json!({"error": super::output::error_json(error)}),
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
