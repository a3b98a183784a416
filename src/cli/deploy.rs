use super::{
    App, Report,
    ending::OutOrRun,
    flags::{ChoiceFlags, CommitFlag, only_name},
    project::{self, Change, EnvFlag, RunningFlags},
    source::SourceFlags,
};
use crate::{
    commands::{self, ChartInputs, Prepared},
    document::{Choices, Kind, Lock, Stored},
    engine::{Request, Session},
    model::{Release, Result},
    process::StepSink,
    render::Terminal,
    source::git,
};

/// Lock, plan, ask and apply in one go
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl ceremony deploy web -f manifests/ -n shop --version 1.4.0
  kubectl ceremony deploy db --chart oci://registry.example/charts/db --values db.yaml -n shop
  kubectl ceremony deploy db --from-helm -n shop
  kubectl ceremony deploy --env staging
  kubectl ceremony deploy --env production shop --out plans/")]
#[command(mut_arg("files", |flag| flag.required_unless_present_any(["from_helm", "env"])))]
#[command(mut_arg("env", |flag| flag.conflicts_with_all(SourceFlags::IDS)))]
pub struct Args {
    /// The release's name; with --env, the releases to deploy [default: all]
    #[arg(value_name = "NAME", required_unless_present = "env")]
    names: Vec<String>,
    #[command(flatten)]
    env: EnvFlag,
    #[command(flatten)]
    source: SourceFlags,
    /// Take over the Helm release of this name; with --chart, upgrade it too
    #[arg(long, conflicts_with_all = ["files", "kustomize", "qinglong_report"])]
    from_helm: bool,
    #[command(flatten)]
    choices: ChoiceFlags,
    #[command(flatten)]
    commit: CommitFlag,
    #[command(flatten)]
    pub then: OutOrRun,
    #[command(flatten)]
    running: RunningFlags,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let (piped, checkout) = (self.source.reads_stdin(), self.source.checkout());
        let choices = Choices {
            from_helm: self.from_helm,
            keep_helm_records: self.from_helm && self.then.skips_waiting(),
            ..self.choices.choices()
        };
        let claimed = self.commit.claimed();
        if let Some(environment) = &self.env.env {
            let change = Change {
                kind: Kind::Deploy,
                environment,
                names: &self.names,
                choices,
                commit: claimed,
                pinning: self.source.pinning(),
            };
            return project::change(app, change, &self.running, self.then);
        }
        self.running.refuse()?;
        let name = only_name(&self.names)?;
        let (ending, options) = (
            self.then.ending()?,
            self.source.options(app.globals.settings()?),
        );
        // A chart is rendered, and Helm's release is read, once the cluster is there to ask.
        let deploy = |lock_for: MakeLock<'_>| {
            Terminal::reclaim_stdin_if(piped);
            let pinned_context = app.pinned_context()?;
            let release = pinned_context.release(name)?;
            let session = ending.connect(app, pinned_context, &release)?;
            let lock = lock_for(&session, &release)?;
            options
                .steps
                .take()
                .into_iter()
                .for_each(|step| session.steps.record(step));
            let from_git = || git::commit(&checkout, &lock).filter(|_| !lock.sources.is_empty());
            let commit = claimed.or_else(from_git);
            let request = Request {
                commit: commit.as_ref(),
                ..Request::new(Kind::Deploy, Some(&lock), &choices)
            };
            ending.reach(app, &session, &release, request)
        };
        if let Some(chart) = &options.chart {
            let inputs = ChartInputs::read(name, &options, chart, &app.terminal)?;
            let chart = Prepared::new(name, &options, chart, &inputs, &app.terminal)?;
            deploy(Box::new(|session, release| {
                let lock =
                    chart.lock_with(session, release, &choices, session.cluster.capabilities()?);
                chart
                    .steps()
                    .into_iter()
                    .for_each(|step| options.steps.record(step));
                lock
            }))
        } else if self.from_helm {
            deploy(Box::new(|session, release| {
                commands::lock_helm_release(session, release, &options)
            }))
        } else {
            let lock = commands::lock_manifests(name, &options, &app.terminal)?;
            deploy(Box::new(|_, _| Ok(lock)))
        }
    }
}

type MakeLock<'a> = Box<dyn FnOnce(&Session<'_>, &Release) -> Result<Stored<Lock>> + 'a>;
