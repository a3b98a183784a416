//! The locks of one context. A chart is rendered for its cluster, with the kinds that the releases it needs will bring.

use std::{collections::HashMap, sync::Arc};

use serde_json::{Value, json};

use super::{
    clusters::{Clusters, Problem},
    inputs::{Content, Input, Inputs},
};
use crate::{
    cluster::{Resource, side_by_side},
    commands::lock::Prepared,
    document::{Capabilities, Choices, Lock, Stored, step::Step},
    engine::{Session, fetch::find_lock, plan::has_objects, state::ReleaseState},
    model::{Code, Digest, Error, Json, ObjectId, Release, Result},
    project::{Project, Removed, Spec, levels},
    source::helm::HelmRelease,
    text::Fault,
};

/// One release in one context, ready to be planned.
pub struct Locked<'a> {
    pub spec: &'a Spec,
    pub input: &'a Input,
    pub release: Release,
    pub lock: Arc<Stored<Lock>>,
    pub choices: Choices,
    pub made_from: Option<Digest>,
    pub steps: Vec<Step>,
}

pub struct Locker<'a> {
    pub clusters: &'a Clusters<'a>,
    pub inputs: &'a Inputs,
    /// Those of the command line, for every release.
    pub choices: &'a Choices,
}

impl<'a> Locker<'a> {
    /// In the order of `specs`.
    pub fn lock_all(
        &self,
        session: &Session<'_>,
        specs: &[&'a Spec],
        workers: usize,
    ) -> Result<Vec<Locked<'a>>, Vec<Problem>> {
        let context = &session.pin.context;
        let capabilities = (session.cluster.capabilities())
            .map_err(|error| vec![Problem::new(context, None, error)])?;
        let mut done: Vec<Option<Locked<'a>>> = specs.iter().map(|_| None).collect();
        for level in levels(specs) {
            let made = side_by_side(&level, workers, |_, place| {
                let (spec, mut capabilities) = (specs[*place], capabilities.clone());
                let needed = done
                    .iter()
                    .flatten()
                    .filter(|it| spec.needs.contains(&it.spec.name));
                for crd in needed.flat_map(|it| crds(&it.lock)) {
                    Resource::add_to(&mut capabilities, crd);
                }
                self.lock(session, spec, capabilities)
            });
            let mut problems = Vec::new();
            for (place, made) in level.into_iter().zip(made) {
                match made {
                    Ok(locked) => done[place] = Some(locked),
                    Err(error) => {
                        problems.push(Problem::new(context, Some(&specs[place].name), error))
                    }
                }
            }
            if !problems.is_empty() {
                return Err(problems);
            }
        }
        Ok(done.into_iter().flatten().collect())
    }

    fn lock(
        &self,
        session: &Session<'_>,
        spec: &'a Spec,
        capabilities: Capabilities,
    ) -> Result<Locked<'a>> {
        session.cluster.check_stop()?;
        let (input, release) = (
            self.inputs.of(spec)?,
            self.clusters.release(&session.pin.context, spec)?,
        );
        let mut choices = choices_for(spec, self.choices);
        // Some releases of a project may be Helm's, and others new.
        choices.from_helm =
            choices.from_helm && HelmRelease::read(&session.cluster, &release)?.is_some();
        let (mut steps, mut made_from) = (input.steps.clone(), None);
        let lock = match (&input.content, &input.options.chart) {
            (Content::Chart(inputs), Some(chart)) => {
                // A tag may have moved since the last lock was made.
                made_from = (inputs.setting(&capabilities))
                    .filter(|_| input.options.pinning.is_none())
                    .map(|setting| Digest::of_json(&json!([input.digest, release, setting])));
                match last_lock(session, &release, made_from, &choices)? {
                    Some(lock) => Arc::new(lock),
                    None => {
                        let prepared = Prepared::new(
                            &spec.name,
                            &input.options,
                            chart,
                            inputs,
                            &input.warnings,
                        )?
                        .one_render_at_a_time();
                        let lock = prepared.lock_with(session, &release, &choices, capabilities)?;
                        steps.extend(prepared.steps());
                        Arc::new(lock)
                    }
                }
            }
            (Content::Locked(lock), _) => lock.clone(),
            (Content::Chart(_), None) => {
                return Err(Error::refused(Code::Incomplete, "it has no chart"));
            }
        };
        Ok(Locked {
            spec,
            input,
            release,
            lock,
            choices,
            made_from,
            steps,
        })
    }
}

/// A flag wins over the file, since it is for this once.
pub fn choices_for(spec: &Spec, given: &Choices) -> Choices {
    let is_given = given.retire_removed || given.keep_removed;
    let removed = spec.removed.filter(|_| !is_given);
    Choices {
        create_namespace: true,
        retire_removed: given.retire_removed || removed == Some(Removed::Retire),
        keep_removed: given.keep_removed || removed == Some(Removed::Keep),
        keep_generated: given.keep_generated || spec.keeps_generated && !given.regenerate,
        ..given.clone()
    }
}

/// The lock that the release runs, if rendering its chart again could only give the same.
fn last_lock(
    session: &Session<'_>,
    release: &Release,
    made_from: Option<Digest>,
    choices: &Choices,
) -> Result<Option<Stored<Lock>>> {
    if made_from.is_none() || choices.regenerate || choices.from_helm {
        return Ok(None);
    }
    let state = ReleaseState::read(session, release)?;
    let status = state.status();
    let last = status.project.and_then(|it| it.deploy?.made_from);
    let is_current = last == made_from && status.proved && has_objects(state.inventory());
    let lock = status.lock.filter(|_| is_current);
    Ok(lock.and_then(|lock| find_lock(session, release, &lock, None).ok()))
}

fn crds(lock: &Lock) -> impl Iterator<Item = &Value> {
    lock.objects
        .iter()
        .filter(|object| ObjectId::of(object).is_crd())
}

/// Refuses two releases that hold one object, and a release that could begin before the one that holds its namespace.
pub fn check_apart(project: &Project, session: &Session<'_>, all: &[Locked<'_>]) -> Result<()> {
    let discovery = session.cluster.discovery()?;
    let is_cluster_wide = |id: &ObjectId| match discovery.versions(&id.group, &id.kind).first() {
        Some(resource) => !resource.namespaced,
        None => all.iter().flat_map(|it| crds(&it.lock)).any(|crd| {
            id.is(crd.text("/spec/group"), crd.text("/spec/names/kind"))
                && crd.text("/spec/scope") == "Cluster"
        }),
    };
    let (mut holders, mut faults) = (HashMap::<ObjectId, &Spec>::new(), Vec::new());
    for Locked {
        spec,
        release,
        lock,
        ..
    } in all
    {
        for mut id in lock.objects.iter().map(ObjectId::of) {
            if is_cluster_wide(&id) {
                id.namespace.clear();
            } else if id.namespace.is_empty() {
                id.namespace.clone_from(&release.namespace);
            }
            let first = holders.entry(id.clone()).or_insert(spec);
            if first.name != spec.name {
                let message = format!("releases {} and {} both hold {id}", first.name, spec.name);
                faults
                    .push(Fault::new(spec.line, message).hint(
                        "keep it in one of them, and let the other name that one in `needs`",
                    ));
            }
        }
    }
    for Locked { spec, release, .. } in all {
        if let Some(holder) = holders.get(&ObjectId::of_namespace(&release.namespace))
            && holder.name != spec.name
            && !spec.needs.contains(&holder.name)
            && session.cluster.lacks_namespace(&release.namespace)
        {
            let message = format!(
                "{} lives in namespace {}, which release {} creates",
                spec.name, release.namespace, holder.name
            );
            faults.push(
                Fault::new(spec.line, message)
                    .hint(format!("give {} `needs: [{}]`", spec.name, holder.name)),
            );
        }
    }
    Error::all(
        faults
            .into_iter()
            .map(|fault| project.error(fault))
            .collect(),
    )
}
