use super::{
    App, Report,
    ending::OutOrRun,
    flags::{ChoiceFlags, CommitFlag},
    source::SourceFlags,
};
use crate::{
    commands,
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
  kubectl ceremony deploy db --from-helm -n shop")]
#[command(mut_arg("files", |flag| flag.required_unless_present("from_helm")))]
pub struct Args {
    /// The release's name
    name: String,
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
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let (piped, checkout) = (self.source.reads_stdin(), self.source.checkout());
        let choices = Choices {
            from_helm: self.from_helm,
            keep_helm_records: self.from_helm && self.then.skips_waiting(),
            ..self.choices.choices()
        };
        let (ending, options) = (
            self.then.ending()?,
            self.source.options(app.globals.settings()?),
        );
        let claimed = self.commit.claimed();
        // A chart is rendered, and Helm's release is read, once the cluster is there to ask.
        let deploy = |lock_for: MakeLock<'_>| {
            Terminal::reclaim_stdin_if(piped);
            let pinned_context = app.pinned_context()?;
            let release = pinned_context.release(&self.name)?;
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
                kind: Kind::Deploy,
                lock: Some(&lock),
                choices: &choices,
                commit: commit.as_ref(),
            };
            ending.reach(app, &session, &release, request)
        };
        if let Some(chart) = &options.chart {
            commands::with_chart(&self.name, &options, chart, &app.terminal, |chart| {
                deploy(Box::new(|session, release| {
                    chart.lock_for(session, release, &choices)
                }))
            })
        } else if self.from_helm {
            deploy(Box::new(|session, release| {
                commands::lock_helm_release(session, release, &options)
            }))
        } else {
            let lock = commands::lock_manifests(&self.name, &options, &app.terminal)?;
            deploy(Box::new(|_, _| Ok(lock)))
        }
    }
}

type MakeLock<'a> = Box<dyn FnOnce(&Session<'_>, &Release) -> Result<Stored<Lock>> + 'a>;
