//! A checked project: what each context of each environment is to run.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use crate::{
    document::policy::Span,
    model::{Code, Error, Result},
    text::Fault,
};

pub struct Project {
    pub file: PathBuf,
    /// Each comes after those that it needs.
    pub releases: Vec<String>,
    /// Each comes after the one that it is promoted from.
    pub environments: Vec<Environment>,
}

pub struct Environment {
    pub name: String,
    /// In the order of their waves.
    pub contexts: Vec<Context>,
    pub after: Option<After>,
}

pub struct Context {
    pub name: String,
    /// Where the file names it.
    pub line: usize,
    /// From 1.
    pub wave: usize,
    /// Those that are not skipped. Each comes after those that it needs.
    pub releases: Vec<Spec>,
}

pub struct After {
    pub environment: String,
    pub soak: Option<Span>,
    pub max_age: Option<Span>,
    pub signers: Option<String>,
}

/// A release in one context, with every override applied.
#[derive(Clone)]
pub struct Spec {
    pub name: String,
    pub line: usize,
    pub namespace: Option<String>,
    pub source: Source,
    /// What every environment has of it.
    pub shared: Source,
    pub version: Option<String>,
    pub policy: Option<PathBuf>,
    pub images: Option<PathBuf>,
    /// Those that it needs directly, and those that they need.
    pub needs: BTreeSet<String>,
    pub removed: Option<Removed>,
    pub keeps_generated: bool,
}

impl Spec {
    /// Whether the two are made from the same files.
    pub fn has_the_input_of(&self, other: &Self) -> bool {
        (
            &self.name,
            &self.source,
            &self.version,
            &self.policy,
            &self.images,
        ) == (
            &other.name,
            &other.source,
            &other.version,
            &other.policy,
            &other.images,
        )
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Files {
        paths: Vec<PathBuf>,
        recursive: bool,
    },
    Kustomization(PathBuf),
    Chart(Chart),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Chart {
    pub reference: String,
    pub repo: Option<String>,
    pub version: Option<String>,
    pub values: Vec<PathBuf>,
    pub skip_crds: bool,
    pub plain_http: bool,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removed {
    Retire,
    Keep,
}

impl Project {
    pub fn environment(&self, name: &str) -> Result<&Environment> {
        let found = self.environments.iter().find(|it| it.name == name);
        found.ok_or_else(|| {
            let names: Vec<&str> = self.environments.iter().map(|it| &*it.name).collect();
            Error::input(
                Code::Usage,
                format!("{} has no environment {name}", self.file.display()),
            )
            .hint(format!("it has {}", names.join(", ")))
        })
    }

    /// Refuses a name that is none of the environment's releases.
    pub fn check_names(&self, environment: &Environment, names: &[String]) -> Result<()> {
        let has = |name: &&String| {
            environment
                .contexts
                .iter()
                .any(|it| it.release(name).is_some())
        };
        let Some(unknown) = names.iter().find(|name| !has(name)) else {
            return Ok(());
        };
        let known: Vec<&str> = self
            .releases
            .iter()
            .filter(has)
            .map(String::as_str)
            .collect();
        Err(Error::input(
            Code::Usage,
            format!("environment {} has no release {unknown}", environment.name),
        )
        .hint(format!("it has {}", known.join(", "))))
    }

    /// `known` are the kubeconfig's.
    pub fn check_contexts(
        &self,
        environment: &Environment,
        known: &BTreeSet<String>,
    ) -> Result<()> {
        let unknown = environment
            .contexts
            .iter()
            .filter(|it| !known.contains(&it.name));
        let error = |context: &Context| {
            let fault = Fault::new(context.line, format!("the kubeconfig has no context {}", context.name))
                .hint("`kubectl config get-contexts` lists its contexts; correct the name, or pass --kubeconfig");
            Error {
                code: Code::ContextUnknown,
                ..self.error(fault)
            }
        };
        Error::all(unknown.map(error).collect())
    }

    pub fn error(&self, fault: Fault) -> Error {
        fault.in_file(Code::BadProject, &self.file.display().to_string())
    }
}

impl Context {
    pub fn release(&self, name: &str) -> Option<&Spec> {
        self.releases.iter().find(|spec| spec.name == name)
    }

    /// The releases that are named, or all if none is.
    pub fn chosen(&self, names: &[String]) -> Vec<&Spec> {
        let is_chosen = |spec: &&Spec| names.is_empty() || names.contains(&spec.name);
        self.releases.iter().filter(is_chosen).collect()
    }
}

/// The places of `specs` in groups, each of which needs only earlier groups.
pub fn levels(specs: &[&Spec]) -> Vec<Vec<usize>> {
    let (mut levels, mut level_of) = (Vec::<Vec<usize>>::new(), BTreeMap::new());
    for (place, spec) in specs.iter().enumerate() {
        let needed = spec.needs.iter().filter_map(|name| level_of.get(name));
        let level: usize = needed.max().map_or(0, |level| level + 1);
        level_of.insert(&spec.name, level);
        levels.resize(levels.len().max(level + 1), Vec::new());
        levels[level].push(place);
    }
    levels
}
