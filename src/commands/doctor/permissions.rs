//! The permissions that a ceremony needs, and the role that grants each one that is missing.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::Path,
    sync::Arc,
};

use super::checkup::{Checkup, Problem, Topic};
use crate::{
    cluster::{Address, Cluster, Resource, side_by_side},
    document::{Entry, Lock, Stored},
    engine::plan::{kinds_watched_for, place},
    model::{Code, Digest, Error, ObjectId, Release, Result},
    readiness,
    safe_fs::quoted,
};

pub(super) struct Wanted<'a> {
    pub server: &'a str,
    pub namespace: &'a str,
    pub release: Option<&'a Release>,
    pub inventory: &'a [Entry],
    pub lock: Option<&'a Stored<Lock>>,
}

/// What is needed of one resource in one namespace.
struct Need {
    resource: Arc<Resource>,
    /// The names that each verb is needed on. An empty one stands for any.
    verbs: BTreeMap<&'static str, BTreeSet<String>>,
    purposes: BTreeSet<&'static str>,
}

#[derive(Default)]
struct Needs(BTreeMap<(String, String), Need>);

impl Needs {
    fn add(
        &mut self,
        verbs: &[&'static str],
        resource: &Arc<Resource>,
        namespace: &str,
        name: &str,
        purpose: &'static str,
    ) {
        let new = || Need {
            resource: resource.clone(),
            verbs: BTreeMap::new(),
            purposes: BTreeSet::new(),
        };
        let need = self
            .0
            .entry((namespace.into(), resource.full_name()))
            .or_insert_with(new);
        for verb in verbs {
            need.verbs.entry(verb).or_default().insert(name.into());
        }
        need.purposes.insert(purpose);
    }

    /// Objects of a kind that the cluster does not serve come back as problems.
    fn of(cluster: &Cluster, wanted: &Wanted<'_>) -> Result<(Self, Vec<Error>)> {
        let (mut needs, home, configmaps) =
            (Self::default(), wanted.namespace, Resource::configmaps());
        let (head, keeping) = (
            wanted.release.map(Release::head_name).unwrap_or_default(),
            "keep the head and records",
        );
        needs.add(
            &["get", "list", "create", "delete"],
            &configmaps,
            home,
            "",
            keeping,
        );
        needs.add(&["update"], &configmaps, home, &head, keeping);
        if cluster.lacks_namespace(home) {
            let namespaces = Resource::core("Namespace", "namespaces", false);
            needs.add(
                &["create", "patch"],
                &namespaces,
                "",
                home,
                "create the home namespace",
            );
        }
        let discovery = cluster.discovery()?;
        let (mut objects, mut unknown) = (Vec::<(Address, bool)>::new(), Vec::new());
        if let Some(lock) = wanted.lock {
            let (items, unplaced) = place(cluster, lock, &lock.reference(), home, &[])?;
            unknown.extend(unplaced.into_iter().map(|(_, problem)| problem));
            objects.extend(
                items
                    .iter()
                    .map(|item| (item.address.clone(), item.needs_proof(item.source()))),
            );
        } else {
            for entry in wanted.inventory {
                match discovery.address(&entry.object, &entry.api_version) {
                    Ok(address) => {
                        let is_watched = !entry.object.is("", "Service")
                            && readiness::needs_proof(
                                readiness::Rules::default(),
                                &entry.object,
                                address.resource.has_status,
                            );
                        objects.push((address, is_watched));
                    }
                    Err(problem) => unknown.push(problem),
                }
            }
        }
        let existing: HashSet<&ObjectId> =
            wanted.inventory.iter().map(|entry| &entry.object).collect();
        for (Address { id, resource }, is_watched) in &objects {
            let verbs: &[_] = if existing.contains(id) {
                &["get", "patch"]
            } else {
                &["get", "patch", "create"]
            };
            needs.add(
                verbs,
                resource,
                &id.namespace,
                &id.name,
                "write the release's objects",
            );
            if !is_watched || id.is_namespace() {
                continue;
            }
            for feed in kinds_watched_for(id)
                .filter_map(|(group, kind)| discovery.versions(group, kind).first())
            {
                needs.add(&["list"], feed, &id.namespace, "", "prove the rollout");
            }
        }
        Ok((needs, unknown))
    }
}

pub(super) fn examine(checkup: &mut Checkup, cluster: &Cluster, wanted: &Wanted<'_>) {
    let scope = match (wanted.lock, wanted.inventory) {
        (Some(_), _) => ", and write and watch the lock's objects",
        (None, []) => "; --lock checks the objects too",
        (None, _) => ", and write and watch the release's objects",
    };
    match cluster
        .actor()
        .and_then(|actor| Ok((missing(cluster, wanted, &actor)?, actor)))
    {
        Ok((problems, actor)) => {
            let new = if cluster.lacks_namespace(wanted.namespace) {
                " (not there yet: --create-namespace makes it)"
            } else {
                ""
            };
            let detail = format!(
                "{actor} may keep a release in namespace {}{new}{scope}",
                wanted.namespace
            );
            checkup.report(Topic::Permissions, detail, problems);
        }
        Err(error) => checkup.fail(Topic::Permissions, error),
    }
}

fn missing(cluster: &Cluster, wanted: &Wanted<'_>, actor: &str) -> Result<Vec<Problem>> {
    let (Needs(needs), unknown) = Needs::of(cluster, wanted)?;
    let review = |_, ((namespace, _), need): &((String, String), Need)| {
        let verbs = denied(cluster, namespace, need)?;
        Ok((!verbs.is_empty())
            .then(|| refusal(cluster, wanted.server, actor, namespace, need, &verbs)))
    };
    let reviews: Vec<Result<Option<Problem>>> =
        side_by_side(&Vec::from_iter(needs), cluster.concurrency, review);
    reviews
        .into_iter()
        .filter_map(Result::transpose)
        .chain(unknown.into_iter().map(|error| Ok(error.into())))
        .collect()
}

/// One review answers for all of a resource's objects, unless the role lists names.
fn denied(cluster: &Cluster, namespace: &str, need: &Need) -> Result<Vec<&'static str>> {
    let may = |verb, name: &str| match cluster.require(verb, &need.resource, namespace, name, "") {
        Err(error) if error.code == Code::Forbidden => Ok(false),
        answer => answer.map(|()| true),
    };
    let mut verbs = Vec::new();
    for (verb, names) in &need.verbs {
        if !may(verb, "")? {
            let first_refusal = names
                .iter()
                .map(|name| may(verb, name))
                .find(|answer| *answer != Ok(true));
            verbs.extend(first_refusal.transpose()?.map(|_| *verb));
        }
    }
    Ok(verbs)
}

fn refusal(
    cluster: &Cluster,
    server: &str,
    actor: &str,
    namespace: &str,
    need: &Need,
    verbs: &[&str],
) -> Problem {
    let (resource, verbs) = (need.resource.full_name(), verbs.join(","));
    let (place, role, scope) = match namespace {
        "" => ("at the cluster scope".into(), "clusterrole", String::new()),
        _ => (
            format!("in namespace {namespace}"),
            "role",
            format!(" -n {}", quoted(Path::new(namespace))),
        ),
    };
    let purposes = Vec::from_iter(need.purposes.iter().copied()).join(" and to ");
    let message = format!(
        "you may not {} {resource} {place}; a ceremony uses them to {purposes}",
        verbs.replace(',', ", ")
    );
    let error = Error::refused(Code::Forbidden, message);
    // `kubectl create role` knows only the kinds that are served.
    let is_served = cluster.discovery().is_ok_and(|served| {
        !served
            .versions(&need.resource.group, &need.resource.kind)
            .is_empty()
    });
    let is_homeless = !namespace.is_empty() && cluster.lacks_namespace(namespace);
    if !is_served || is_homeless || actor.starts_with('(') {
        return Problem::mended_by(
            error,
            "ask an administrator of the cluster for that permission",
            None,
        );
    }
    let name = format!(
        "ceremony-{:.10}",
        Digest::of(format!("{actor} {verbs} {resource}").as_bytes()).hex()
    );
    let [resource, actor] = [&resource, actor].map(|text| quoted(Path::new(text)));
    let command = format!(
        "kubectl create {role} {name}{scope} --verb={verbs} --resource={resource} && \
         kubectl create {role}binding {name}{scope} --{role}={name} --user={actor}"
    );
    // Their context has another name than ours, so the command cannot carry it.
    let fix =
        format!("have an administrator run this, with a context for {server} as the current one");
    Problem::mended_by(error, &fix, Some(command))
}
