//! The flags of the commands that work on a project.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use crate::{
    cli::{App, signals},
    commands::project::Clusters,
    model::{Code, Error, Release, Result},
    project::{self, Project},
};

const PARALLEL: u8 = 8;

#[derive(Args)]
pub struct EnvFlag {
    /// Do it for this environment of the project
    #[arg(long, value_name = "ENV")]
    pub env: Option<String>,
}

#[derive(Args)]
pub struct RunningFlags {
    /// For a project: how many releases to work on at once [default: 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    parallel: Option<u8>,
    /// For a project: begin the next wave although one before it ended as applied_unverified
    #[arg(long)]
    pub accept_unverified: bool,
    /// For a project: the exported receipts of the earlier environment, in place of its clusters
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub after: Option<PathBuf>,
    /// For a project: the folder of the plans' locks, which --out writes and `apply` reads; they hold Secret values
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub locks: Option<PathBuf>,
}

impl RunningFlags {
    pub fn clusters<'a>(&self, app: &'a App) -> Result<Clusters<'a>> {
        let mut clusters = clusters(app)?;
        clusters.parallel = self.parallel.unwrap_or(PARALLEL).into();
        Ok(clusters)
    }

    /// For a command that works on one release.
    pub fn refuse(&self) -> Result<()> {
        let given = [
            ("--parallel", self.parallel.is_some()),
            ("--accept-unverified", self.accept_unverified),
            ("--after", self.after.is_some()),
            ("--locks", self.locks.is_some()),
        ];
        match given.iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) => Err(
                Error::input(Code::Usage, format!("{flag} is for a project"))
                    .hint("use it with --env, or with a folder of plans"),
            ),
            None => Ok(()),
        }
    }
}

pub fn load(app: &App) -> Result<Project> {
    project::load(app.globals.project.as_deref())
}

pub fn clusters(app: &App) -> Result<Clusters<'_>> {
    if !app.globals.contexts.is_empty() || app.globals.namespace.is_some() {
        return Err(Error::input(
            Code::Usage,
            "a project names its own contexts and namespaces",
        )
        .hint("leave out --context and -n"));
    }
    signals::catch(&app.terminal.stop);
    Ok(Clusters::new(
        app.globals.settings()?,
        &app.terminal,
        &app.terminal.stop,
        PARALLEL.into(),
    ))
}

/// A context to look at, and for a project its releases there. Without a name it is the current context.
pub type Target = (Option<String>, Option<Vec<Release>>);

/// The contexts of `--env`, or else those of `--context`.
pub fn targets(app: &App, env: &EnvFlag, names: &[String]) -> Result<Vec<Target>> {
    let Some(environment) = &env.env else {
        let named: Vec<Target> = (app.globals.contexts.iter())
            .map(|it| (Some(it.clone()), None))
            .collect();
        return Ok(if named.is_empty() {
            vec![(None, None)]
        } else {
            named
        });
    };
    let (project, clusters) = (load(app)?, clusters(app)?);
    let environment = project.environment(environment)?;
    project.check_names(environment, names)?;
    clusters.check(&project, environment)?;
    let mut targets = Vec::new();
    for context in &environment.contexts {
        let releases = context
            .chosen(names)
            .into_iter()
            .map(|spec| clusters.release(&context.name, spec));
        targets.push((
            Some(context.name.clone()),
            Some(releases.collect::<Result<_>>()?),
        ));
    }
    Ok(targets)
}
