//! What becomes of a failed dry run: a deferred check, a replacement, or a refusal.

use serde_json::Value;

use super::{
    assess::{Assessor, Intended, describe},
    place::Item,
};
use crate::{
    cluster::{Address, Fault, Status},
    diff::{self, FieldSet},
    document::{Action, Conflict},
    model::{Code, Error, Json, ObjectId, Result},
};

/// What the ceremony itself will supply, which is the only reason to put off a dry run that failed.
pub struct Supplies<'a> {
    pub new_namespaces: Vec<&'a str>,
    /// The CRDs, roles, accounts and classes that the plan writes.
    pub written: Vec<&'a Item<'a>>,
}

impl Supplies<'_> {
    pub fn may_supply(id: &ObjectId) -> bool {
        id.is_crd()
            || [
                "Role",
                "ClusterRole",
                "ServiceAccount",
                "PriorityClass",
                "RuntimeClass",
            ]
            .contains(&id.kind.as_str())
    }

    pub fn crd_of(&self, id: &ObjectId) -> Option<&ObjectId> {
        let defines = |crd: &Value| {
            crd.text("/spec/group") == id.group && crd.text("/spec/names/kind") == id.kind
        };
        self.written
            .iter()
            .find(|item| item.id().is_crd() && defines(item.source()))
            .map(|item| item.id())
    }

    fn reason(&self, item: &Item<'_>, status: &Status) -> Option<String> {
        let id = item.id();
        if self.new_namespaces.contains(&&*id.namespace)
            && status.is_absence_of("namespaces", &id.namespace)
        {
            return Some(format!("namespace {} does not exist yet", id.namespace));
        }
        if status.is_invalid()
            && let Some(crd) = self.crd_of(id)
        {
            return Some(format!("{crd} changes first"));
        }
        let needed = |supplier: &&&Item<'_>| {
            let (kind, name) = (supplier.id().kind.as_str(), supplier.id().name.as_str());
            let in_reach =
                supplier.id().namespace.is_empty() || supplier.id().namespace == id.namespace;
            let bound = item.source().text("/roleRef/kind") == kind
                && item.source().text("/roleRef/name") == name;
            let missed = match kind {
                "ServiceAccount" => {
                    status.mentions(&format!("serviceaccount \"{name}\" not found"))
                }
                "PriorityClass" => {
                    status.mentions(&format!("no PriorityClass with name {name} was found"))
                }
                "RuntimeClass" => status.mentions(&format!("RuntimeClass \"{name}\" not found")),
                _ => {
                    bound
                        && (status.code == 404 && status.mentions(&format!("\"{name}\" not found"))
                            || status.mentions("not currently held"))
                }
            };
            in_reach && missed && supplier.rank < item.rank
        };
        self.written
            .iter()
            .find(needed)
            .map(|supplier| format!("{} is written first", supplier.id()))
    }
}

pub fn after_rejection(
    assessor: &Assessor<'_>,
    supplies: &Supplies<'_>,
    item: &Item<'_>,
    fault: &Fault,
    live: Option<&Value>,
) -> Result<Intended> {
    let error = item.error(fault);
    let Some(status) = fault.status() else {
        return Err(error);
    };
    if let Some(live) = live
        && status.is_invalid()
        && is_chosen_for_replacement(assessor, item)
    {
        return replacement(assessor, item, live);
    }
    if let Some(reason) = supplies.reason(item, status) {
        return deferred(assessor, item, live, reason);
    }
    let (id, namespace) = (item.id(), &item.id().namespace);
    Err(if status.is_absence_of("namespaces", namespace) {
        let hint = match *namespace == assessor.release.namespace {
            true => "add --create-namespace".into(),
            false => format!("add Namespace {namespace} to the manifests, or create it first"),
        };
        Error::refused(
            Code::NoNamespace,
            format!("namespace {namespace} does not exist"),
        )
        .hint(hint)
    } else if live.is_some() && status.mentions("may not be specified when strategy") {
        error.hint(
            "this takes two deploys: first with strategy {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, \
             maxUnavailable: 25%}}, so that the release owns those defaults, and then with the new strategy",
        )
    } else if status.is_immutable_change() && live.is_some_and(|live| !assessor.lists(id, live)) {
        Error {
            code: Code::Immutable,
            ..error
        }
        .hint(format!(
            "adopt {id} as it is and then --replace it, or delete it yourself first"
        ))
    } else if live.is_some() && status.is_immutable_change() {
        Error {
            code: Code::Immutable,
            ..error
        }
        .hint(format!(
            "add `--replace {id}` to delete it and create it anew, or undo that change"
        ))
    } else if error.hint.is_none() {
        error.hint("correct the manifest, then lock and plan again")
    } else {
        error
    })
}

pub fn is_chosen_for_replacement(assessor: &Assessor<'_>, item: &Item<'_>) -> bool {
    let chosen = &assessor.choices.replace;
    let names = |discovery: &crate::cluster::Discovery| {
        chosen
            .iter()
            .any(|reference| discovery.names(reference, item.id(), &assessor.release.namespace))
    };
    !chosen.is_empty()
        && assessor
            .cluster
            .discovery()
            .is_ok_and(|discovery| names(&discovery))
}

/// The retirement that comes first is added by the caller.
pub fn replacement(assessor: &Assessor<'_>, item: &Item<'_>, live: &Value) -> Result<Intended> {
    let mut intended = assessor.alteration(item, live)?;
    if intended.change.action == Action::Adopt || !assessor.lists(item.id(), live) {
        return Err(Error::refused(
            Code::ForeignObject,
            format!(
                "{} is not in this release's inventory, so it is not deleted",
                item.id()
            ),
        )
        .hint("adopt it as it is first; then replace it"));
    }
    // Nothing may be deleted for the sake of an object that cannot be created, so try it under another name.
    let mut trial = item.to_send();
    let name = format!("{}x0", item.id().name.chars().take(40).collect::<String>());
    trial["metadata"]["name"] = name.as_str().into();
    let address = Address {
        id: ObjectId {
            name,
            ..item.id().clone()
        },
        ..item.address.clone()
    };
    if let Err(fault) = assessor
        .cluster
        .dry_apply(&address, &trial, &assessor.manager, true)
        && fault
            .status()
            .is_none_or(|status| status.forbids_any_create())
    {
        return Err(item
            .error(&fault)
            .hint("its replacement would be rejected too: correct the manifest"));
    }
    intended.yielded.clear();
    intended.change.takes_over.clear();
    guess(&mut intended, item, live, &assessor.manager);
    intended.change.action = Action::Replace;
    intended.change.content = Some(diff::masked(&item.placed()).into());
    intended.change.deferred = Some("the old object is deleted first".into());
    intended.reading = None;
    // Its delete answers for the claims.
    intended.claims = None;
    Ok(intended)
}

pub fn deferred(
    assessor: &Assessor<'_>,
    item: &Item<'_>,
    live: Option<&Value>,
    reason: String,
) -> Result<Intended> {
    let mut intended = live.map_or_else(
        || Ok(assessor.creation(item)),
        |live| assessor.alteration(item, live),
    )?;
    if let Some(live) = live {
        guess(&mut intended, item, live, &assessor.manager);
        if assessor.choices.force_conflicts {
            let conflicts = likely_conflicts(
                live,
                &diff::without_paths(&item.placed(), &intended.yielded),
                &assessor.manager,
            );
            intended.change.forced = assessor.forced(item, &intended.change, conflicts)?;
        }
    }
    intended.change.deferred = Some(reason);
    Ok(intended)
}

/// The conflicts without the server's help: each field of another manager that `wanted` gives a new value.
/// The write may force these and no others.
fn likely_conflicts(live: &Value, wanted: &Value, manager: &str) -> Vec<Conflict> {
    let mut conflicts = Vec::new();
    for other in diff::managers(live).filter(|entry| entry["manager"] != manager) {
        for path in FieldSet::of([other]).claims() {
            if path
                .find(wanted)
                .is_some_and(|value| path.find(live) != Some(value))
            {
                conflicts.push(Conflict::new(
                    path.to_string(),
                    other.text("/manager"),
                    other["subresource"] == "scale",
                ));
            }
        }
    }
    conflicts.sort();
    conflicts
}

/// The diff without the server's help: the lock's fields over the live object, less those that it lets go.
fn guess(intended: &mut Intended, item: &Item<'_>, live: &Value, manager: &str) {
    let wanted = diff::without_paths(&item.placed(), &intended.yielded);
    let mut predicted = live.clone();
    let held = intended
        .change
        .takes_over
        .iter()
        .map(String::as_str)
        .chain([manager])
        .flat_map(|name| FieldSet::managed_by(live, name).claims());
    held.filter(|path| path.find(&wanted).is_none())
        .for_each(|path| path.remove(&mut predicted));
    overlay(&mut predicted, &wanted);
    describe(intended, live, &predicted, &[]);
}

fn overlay(base: &mut Value, top: &Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.iter()
                .filter(|(_, value)| !value.is_null())
                .for_each(|(name, value)| overlay(base.entry(name).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(top)) => {
            // An item that keeps its name keeps the server's defaults.
            let merged = |item: &Value| {
                let twin = base
                    .iter()
                    .find(|old| item["name"].is_string() && old["name"] == item["name"]);
                let mut merged = twin.cloned().unwrap_or_default();
                overlay(&mut merged, item);
                merged
            };
            *base = top.iter().map(merged).collect();
        }
        (base, top) => *base = top.clone(),
    }
}
