//! What becomes of a failed dry run: a deferred check, a replacement, or a refusal.

use serde_json::Value;

use super::{
    assessor::Assessor,
    holder,
    place::Item,
    supplies::{Cause, Supplies},
    verdict::{Intended, describe},
};
use crate::{
    cluster::{Address, Fault},
    diff::{self, FieldSet},
    document::{Action, Conflict},
    model::{Code, Error, Json, ObjectId, Result},
};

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
        && (status.is_invalid() || status.is_denial())
        && assessor.may_replace(item.id())
    {
        return replacement(assessor, item, live);
    }
    if let Some(cause) = supplies.cause(item, status) {
        return deferred(assessor, item, live, cause);
    }
    if let Some(hint) = holder::hint(assessor, supplies.items, item, status) {
        return Err(error.hint(hint));
    }
    // However a rule words it, a change is immutable if the same object could be created.
    let is_immutable = live.is_some()
        && (status.is_immutable_change()
            || (status.is_invalid() || status.is_denial())
                && create_as_a_trial(assessor, item).is_ok());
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
    } else if is_immutable && live.is_some_and(|live| !assessor.lists(id, live)) {
        Error {
            code: Code::Immutable,
            ..error
        }
        .hint(format!(
            "adopt {id} as it is and then --replace it, or delete it yourself first"
        ))
    } else if is_immutable {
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

/// A dry run of the create, under another name.
fn create_as_a_trial(assessor: &Assessor<'_>, item: &Item<'_>) -> Result<(), Fault> {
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
    let dry_run = (assessor.cluster).dry_apply(&address, &trial, &assessor.manager, true);
    dry_run.map(drop)
}

/// The retirement that comes first is added by the caller.
pub fn replacement(assessor: &Assessor<'_>, item: &Item<'_>, live: &Value) -> Result<Intended> {
    let mut intended = assessor.alteration(item, live)?;
    if intended.change.action == Action::Adopt && !intended.is_from_helm
        || !assessor.lists(item.id(), live)
    {
        return Err(Error::refused(
            Code::ForeignObject,
            format!(
                "{} is not in this release's inventory, so it is not deleted",
                item.id()
            ),
        )
        .hint("adopt it as it is first; then replace it"));
    }
    // Nothing may be deleted for the sake of an object that cannot be created.
    if let Err(fault) = create_as_a_trial(assessor, item)
        && fault
            .status()
            .is_none_or(|status| status.forbids_any_create())
    {
        return Err(item
            .error(&fault)
            .hint("its replacement would be rejected too: correct the manifest"));
    }
    intended.yielded = diff::Yielded::default();
    intended.change.takes_over.clear();
    guess(&mut intended, item, live, &assessor.manager);
    intended.change.action = Action::Replace;
    intended.change.content =
        Some(diff::masked_with(&item.placed_as_locked(), &intended.masked).into());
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
    cause: Cause,
) -> Result<Intended> {
    let mut intended = live.map_or_else(
        || Ok(assessor.creation(item)),
        |live| assessor.alteration(item, live),
    )?;
    if let Some(live) = live {
        guess(&mut intended, item, live, &assessor.manager);
        if assessor.may_force(item.id()) {
            let conflicts = likely_conflicts(
                live,
                &intended.yielded.applied_to(item.placed()),
                &assessor.manager,
            );
            intended.change.forced = assessor.forced(item, &intended.change, conflicts)?;
        }
    }
    intended.change.deferred = Some(cause.reason);
    intended.change.after = cause.after;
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
    let wanted = intended.yielded.applied_to(item.placed());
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
    diff::overlay(&mut predicted, &wanted);
    describe(intended, live, &predicted, &[]);
}
