//! Reading an environment's files, each once, before any cluster is contacted.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
    sync::{Arc, Mutex, OnceLock},
};

use serde_json::{Value, json};

use super::clusters::Clusters;
use crate::{
    cluster::side_by_side,
    commands::lock::{
        ChartInputs, ChartOptions, LockOptions, Pinning, lock_manifests, masked_objects,
    },
    document::{Candidate, Commit, Lock, Stored, step::Step},
    engine::Warn,
    model::{Code, Digest, Error, ObjectId, Result, limits, locked},
    policy::some_of,
    process::StepLog,
    project::{Environment, Project, Source, Spec},
    safe_fs::{self, Authority},
    source::{
        git,
        helm::{ChartSource, RegistryAccess, ValueSources, Values},
    },
    workspace::Settings,
};

/// What one release is made from. Every context with the same overrides has the same.
pub struct Input {
    spec: Spec,
    pub options: LockOptions,
    pub content: Content,
    /// The digest of all of it.
    pub digest: Digest,
    pub candidate: Candidate,
    /// The programs that ran to read it.
    pub steps: Vec<Step>,
    pub warnings: Warnings,
    commit: OnceLock<Option<Commit>>,
}

pub enum Content {
    Locked(Arc<Stored<Lock>>),
    /// It is rendered for each cluster.
    Chart(Box<ChartInputs>),
}

pub struct Inputs(Vec<Input>);

impl Inputs {
    /// For the releases that are named, or all.
    pub fn read(
        clusters: &Clusters<'_>,
        project: &Project,
        environment: &Environment,
        names: &[String],
        pinning: Option<&Pinning>,
    ) -> Result<Self> {
        let mut specs: Vec<(&str, &Spec)> = Vec::new();
        for context in &environment.contexts {
            for spec in context.chosen(names) {
                if specs.iter().all(|(_, other)| !spec.has_the_input_of(other)) {
                    specs.push((&context.name, spec));
                }
            }
        }
        if specs
            .iter()
            .any(|(_, spec)| matches!(spec.source, Source::Chart(_)))
        {
            let helm = clusters
                .settings
                .workspace()?
                .tool("helm", Arc::new(StepLog::default()))?;
            clusters.hold(helm.program());
        }
        let read = side_by_side(&specs, clusters.parallel, |_, (context, spec)| {
            clusters.stop.check()?;
            let place = format!(
                "{}:{}: release {}",
                project.file.display(),
                spec.line,
                spec.name
            );
            Input::read(clusters, context, spec, pinning).map_err(|error| error.about(place))
        });
        let (mut inputs, mut problems) = (Vec::new(), Vec::new());
        for input in read {
            match input {
                Ok(input) => inputs.push(input),
                Err(problem) if problems.contains(&problem) => {}
                Err(problem) => problems.push(problem),
            }
        }
        Error::all(problems).map(|()| Self(inputs))
    }

    /// `spec` is one of those that were read.
    pub fn of(&self, spec: &Spec) -> Result<&Input> {
        let found = self
            .0
            .iter()
            .find(|input| spec.has_the_input_of(&input.spec));
        found.ok_or_else(|| {
            Error::refused(
                Code::Incomplete,
                format!("the files of {} were not read", spec.name),
            )
        })
    }

    /// Each warning once, with the releases that it is about.
    pub fn warnings(&self) -> Vec<String> {
        let mut all = BTreeMap::<String, Vec<String>>::new();
        for input in &self.0 {
            for text in locked(&input.warnings.0).iter() {
                let releases = all.entry(text.clone()).or_default();
                if !releases.contains(&input.spec.name) {
                    releases.push(input.spec.name.clone());
                }
            }
        }
        let line = |(text, releases)| format!("{}: {text}", some_of(releases));
        all.into_iter().map(line).collect()
    }
}

impl Input {
    fn read(
        clusters: &Clusters<'_>,
        context: &str,
        spec: &Spec,
        pinning: Option<&Pinning>,
    ) -> Result<Self> {
        let options_for = |source| lock_options(spec, source, clusters.settings_for(context));
        let (mut options, shared, warnings) = (
            options_for(&spec.source),
            options_for(&spec.shared),
            Warnings::default(),
        );
        options.pinning = pinning.cloned();
        let (content, digest, parts) = match (&options.chart, &shared.chart) {
            (Some(chart), Some(shared)) => {
                let inputs = ChartInputs::read(&spec.name, &options, chart, &warnings)?;
                let settings =
                    [&spec.policy, &spec.images].map(|path| path.as_deref().map(digest_of));
                let settings = settings
                    .into_iter()
                    .map(Option::transpose)
                    .collect::<Result<Vec<_>>>()?;
                let digest = Digest::of_json(&json!([
                    inputs.digest(),
                    chart.skip_crds,
                    spec.version,
                    settings
                ]));
                // The chart that is really used counts, since an environment may name another.
                // The values are one part, since a digest of each would let a reader guess at a password by itself.
                let values = Digest::of_json(&Values::without_secrets(&shared.values.files)?);
                let parts = vec![
                    ("the chart".into(), inputs.chart_digest()),
                    ("the values".into(), values),
                ];
                (Content::Chart(Box::new(inputs)), digest, parts)
            }
            _ => {
                let lock = lock_manifests(&spec.name, &options, &warnings)?;
                let digest = Digest::of_json(&json!([lock.content_digest(), spec.version]));
                let is_as_shared =
                    spec.source == spec.shared && spec.images.is_none() && pinning.is_none();
                let objects = masked_objects(&shared, is_as_shared.then_some(&*lock))?;
                let part =
                    |object: &Value| (ObjectId::of(object).to_string(), Digest::of_json(object));
                (
                    Content::Locked(Arc::new(lock)),
                    digest,
                    objects.iter().map(part).collect(),
                )
            }
        };
        Ok(Self {
            spec: spec.clone(),
            steps: options.steps.take(),
            candidate: candidate(parts),
            options,
            content,
            digest,
            warnings,
            commit: OnceLock::new(),
        })
    }

    /// Every lock that is made of this input has the same sources.
    pub fn commit(&self, project: &Project, lock: &Lock) -> Option<Commit> {
        let find = || git::commit(safe_fs::folder_of(&project.file), lock);
        self.commit.get_or_init(find).clone()
    }
}

fn digest_of(path: &Path) -> Result<Digest> {
    Ok(Digest::of(&safe_fs::read(
        path,
        Authority::Plain,
        limits::POLICY_BYTES,
    )?))
}

/// The plan fills in the version and the images from the lock.
fn candidate(mut parts: Vec<(String, Digest)>) -> Candidate {
    parts.sort();
    Candidate {
        version: None,
        images: Vec::new(),
        shared: Digest::of_json(&json!(parts)),
        parts: parts
            .into_iter()
            .map(|(name, digest)| (name, digest.hex()[..12].into()))
            .collect(),
    }
}

pub fn lock_options(spec: &Spec, source: &Source, settings: Settings) -> LockOptions {
    let mut options = LockOptions {
        version: spec.version.clone(),
        policy: spec.policy.clone(),
        images: spec.images.clone(),
        shares_images: true,
        settings: Some(settings),
        ..LockOptions::default()
    };
    match source.clone() {
        Source::Files { paths, recursive } => {
            (options.files, options.recursive) = (paths, recursive)
        }
        Source::Kustomization(folder) => options.kustomization = Some(folder),
        Source::Chart(chart) => {
            let registry = RegistryAccess {
                plain_http: chart.plain_http,
                ca_file: chart.ca_file,
                config: None,
            };
            options.chart = Some(ChartOptions {
                source: ChartSource {
                    reference: chart.reference,
                    repo: chart.repo,
                    version: chart.version,
                    registry,
                },
                values: ValueSources {
                    files: chart.values,
                    ..ValueSources::default()
                },
                skip_crds: chart.skip_crds,
                ..ChartOptions::default()
            });
        }
    }
    options
}

/// Collects what locking warns of, which would otherwise be said once for each context.
#[derive(Default)]
pub struct Warnings(Mutex<HashSet<String>>);

impl Warn for Warnings {
    fn warn(&self, text: &str) {
        locked(&self.0).insert(text.into());
    }
}
