//! Reaching the contexts of a project, a few at a time.

use std::{collections::HashMap, sync::Mutex};

use crate::{
    cluster::{Rights, Stop, side_by_side},
    compat::find_inheritance,
    engine::{Observer, Session},
    kubeconfig,
    model::{Code, Error, ErrorKind, Release, Result, locked},
    policy::some_of,
    process::PinnedProgram,
    project::{Environment, Project, Spec},
    safe_fs::quoted,
    workspace::{PinnedContext, Settings},
};

/// Each context that is being read has its proxies, and they take memory.
const CONTEXTS_AT_ONCE: usize = 3;

pub struct Clusters<'a> {
    pub settings: Settings,
    pub observer: &'a dyn Observer,
    pub stop: &'a Stop,
    /// The most releases to work on at once.
    pub parallel: usize,
    opened: Mutex<HashMap<String, Result<PinnedContext>>>,
    /// While these are held, every session shares one verified copy of each.
    programs: Mutex<Vec<PinnedProgram>>,
}

impl<'a> Clusters<'a> {
    pub fn new(
        settings: Settings,
        observer: &'a dyn Observer,
        stop: &'a Stop,
        parallel: usize,
    ) -> Self {
        Self {
            settings,
            observer,
            stop,
            parallel,
            opened: Mutex::default(),
            programs: Mutex::default(),
        }
    }

    pub fn settings_for(&self, context: &str) -> Settings {
        Settings {
            context: Some(context.into()),
            ..self.settings.clone()
        }
    }

    pub fn open(&self, context: &str) -> Result<PinnedContext> {
        let mut opened = locked(&self.opened);
        let open = || PinnedContext::open(&self.settings_for(context));
        opened.entry(context.into()).or_insert_with(open).clone()
    }

    /// Refuses an environment that has a context which is not in the kubeconfig, or is not pinned.
    pub fn check(&self, project: &Project, environment: &Environment) -> Result<()> {
        self.check_contexts(project, environment)?;
        let names = environment.contexts.iter().map(|it| it.name.as_str());
        self.check_pins(&environment.name, names)
    }

    pub fn check_contexts(&self, project: &Project, environment: &Environment) -> Result<()> {
        let known = kubeconfig::Context::names(self.settings.kubeconfig.as_deref())?;
        project.check_contexts(environment, &known)
    }

    pub fn check_pins<'n>(
        &self,
        environment: &str,
        contexts: impl Iterator<Item = &'n str>,
    ) -> Result<()> {
        let problems = contexts.filter_map(|context| self.open(context).err());
        Error::all(
            problems
                .map(|error| self.with_init_hint(error, environment))
                .collect(),
        )
    }

    pub fn with_init_hint(&self, error: Error, environment: &str) -> Error {
        match error.code {
            Code::Unpinned => error.hint(format!(
                "run `kubectl ceremony init --env {environment}{}`",
                self.settings.aim()
            )),
            _ => error,
        }
    }

    pub fn release(&self, context: &str, spec: &Spec) -> Result<Release> {
        match &spec.namespace {
            Some(namespace) => Release::new(&spec.name, namespace),
            None => self.open(context)?.release(&spec.name),
        }
    }

    pub fn connect<'s>(
        &self,
        context: &str,
        rights: Rights<'_>,
        observer: &'s dyn Observer,
    ) -> Result<Session<'s>> {
        self.stop.check()?;
        let connect = |pinned: PinnedContext| {
            self.hold(pinned.executable()?);
            Session::connect(pinned, rights, observer, self.stop, find_inheritance)
        };
        let session = self.open(context).and_then(connect);
        session.map_err(|error| aimed_at(error, context))
    }

    pub fn hold(&self, program: PinnedProgram) {
        let mut programs = locked(&self.programs);
        if programs.iter().all(|it| it.digest() != program.digest()) {
            programs.push(program);
        }
    }

    /// Does `work` for each of `contexts`, and tells it how many releases it may work on at once.
    pub fn each<T: Sync, R: Send>(
        &self,
        contexts: &[T],
        work: impl Fn(&T, usize) -> R + Sync,
    ) -> Vec<R> {
        let at_once = contexts.len().min(self.parallel).clamp(1, CONTEXTS_AT_ONCE);
        side_by_side(contexts, at_once, |_, context| {
            work(context, (self.parallel / at_once).max(1))
        })
    }
}

/// What went wrong in one context, with one release or with all.
pub struct Problem {
    pub context: String,
    pub release: Option<String>,
    pub error: Error,
}

impl Problem {
    pub fn new(context: &str, release: Option<&str>, error: Error) -> Self {
        Self {
            context: context.into(),
            release: release.map(Into::into),
            error,
        }
    }

    /// Reports them all, and one that several contexts or releases have only once. Wrong input decides the exit code.
    pub fn report(problems: Vec<Self>) -> Result<()> {
        let mut groups: Vec<(Self, Vec<String>)> = Vec::new();
        for mut problem in problems {
            problem.error = aimed_at(problem.error, &problem.context);
            let context = problem.context.clone();
            let is_the_same =
                |other: &Self| (&other.release, &other.error) == (&problem.release, &problem.error);
            match groups.iter_mut().find(|(other, _)| is_the_same(other)) {
                Some((_, contexts)) => contexts.push(context),
                None => groups.push((problem, vec![context])),
            }
        }
        let mut merged: Vec<(Error, Vec<String>, Vec<String>)> = Vec::new();
        for (Self { release, error, .. }, contexts) in groups {
            match merged
                .iter_mut()
                .find(|it| (&it.0, &it.2) == (&error, &contexts))
            {
                Some((_, releases, _)) => releases.extend(release),
                None => merged.push((error, Vec::from_iter(release), contexts)),
            }
        }
        merged.sort_by_key(|(error, ..)| error.kind != ErrorKind::Input);
        let error = |(error, releases, contexts): (Error, Vec<String>, Vec<String>)| match releases
            .is_empty()
        {
            false => error.about(format!("{} in {}", some_of(releases), some_of(contexts))),
            true => error.about(some_of(contexts)),
        };
        Error::all(merged.into_iter().map(error).collect())
    }
}

/// A hint about one release or one pin names no context, and pasted without one it could meet another cluster.
pub fn aimed_at(error: Error, context: &str) -> Error {
    let flag = format!(" --context {}", quoted(context.as_ref()));
    error.aimed(&[flag], |command| {
        let pins_a_context = command.starts_with("init")
            && !command.contains(" --env ")
            && !command.contains(" --tool ");
        command.contains(" -n ") || pins_a_context
    })
}
