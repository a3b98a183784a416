//! Whether a reviewed plan is still what would happen.

use std::collections::{BTreeSet, HashMap};

use crate::{
    document::{Action, Change, Entry, Hooks, Plan, Predecessor, Retirement},
    model::{Error, ObjectId, Result},
    release::{stale, tombstones::is_left_behind},
};

/// `now` was made with the reviewed plan's lock and choices. Comparing everything that has an effect also means
/// that a plan which was edited to look harmless is refused.
pub fn compare(reviewed: &Plan, now: &Plan, inventory: &[Entry]) -> Result<()> {
    // A first ceremony that stopped after creating its home namespace has left only that.
    let home = ObjectId::of_namespace(&reviewed.release.namespace);
    let is_done = |change: &Change| {
        reviewed.base.generation == 0 && change.object == home && change.action == Action::Create
    };
    let mut problems = differences(
        &reviewed.changes,
        &now.changes,
        |change| &change.object,
        is_done,
        |old, new| {
            (!old.same_effect(new)).then(|| {
                match old
                    .diff
                    .iter()
                    .chain(&new.diff)
                    .find(|field| !old.diff.contains(field) || !new.diff.contains(field))
                {
                    _ if old.uid != new.uid => "was created, deleted or replaced since".into(),
                    Some(field) => format!("would now change differently at {}", field.path),
                    None if old.deletes_claims != new.deletes_claims => {
                        "would now delete other claims".into()
                    }
                    None if !old.is_admitted_alike(new) => {
                        "would now be changed differently by admission".into()
                    }
                    None => "would now be written differently".into(),
                }
            })
        },
    );
    problems.extend(differences(
        &reviewed.retirements,
        &now.retirements,
        |removal| &removal.object,
        |_| false,
        |old: &Retirement, new| {
            (!old.same_effect(new)).then(|| "has changed since, or holds something new".into())
        },
    ));
    if reviewed.predecessor != now.predecessor {
        problems.push(stale(format!(
            "{}'s head has moved since",
            Predecessor::NAME
        )));
    }
    // Whether an earlier release's tombstone can be cleared just now is no part of the review: it writes nothing.
    let left_behind: BTreeSet<&ObjectId> = inventory
        .iter()
        .filter(|entry| is_left_behind(now, entry))
        .map(|entry| &entry.object)
        .collect();
    let forgotten = |plan: &'_ Plan| -> BTreeSet<ObjectId> {
        plan.forgotten
            .iter()
            .filter(|id| !left_behind.contains(id))
            .cloned()
            .collect()
    };
    let same_rest = (&reviewed.kept, forgotten(reviewed), &reviewed.fallback)
        == (&now.kept, forgotten(now), &now.fallback)
        && (&reviewed.policy, &reviewed.recorded_rules) == (&now.policy, &now.recorded_rules)
        && (&reviewed.project, reviewed.gated) == (&now.project, now.gated)
        && hooks(reviewed) == hooks(now)
        && reviewed.lock == now.lock
        && (!reviewed.nothing_to_do || now.nothing_to_do || reviewed.forgotten != now.forgotten)
        && (reviewed.creates_namespace || !now.creates_namespace);
    if problems.is_empty() && !same_rest {
        problems.push(stale(
            "the version, the inventory, the home namespace or the rules are not as it shows them",
        ));
    }
    Error::all(problems)
}

/// The same lock may list its objects in another order.
fn hooks(plan: &Plan) -> Option<Hooks> {
    let mut hooks = plan.hooks.clone()?;
    hooks.skipped.sort();
    hooks.temporary.sort();
    hooks.deleted_on_failure.sort();
    Some(hooks)
}

fn differences<T>(
    reviewed: &[T],
    now: &[T],
    id: impl Fn(&T) -> &ObjectId,
    is_done: impl Fn(&T) -> bool,
    differs: impl Fn(&T, &T) -> Option<String>,
) -> Vec<Error> {
    let mut unseen: HashMap<&ObjectId, &T> = now.iter().map(|entry| (id(entry), entry)).collect();
    let mut found: Vec<(&ObjectId, String)> = Vec::new();
    for old in reviewed {
        found.extend(match unseen.remove(id(old)) {
            Some(new) => differs(old, new).map(|how| (id(old), how)),
            None => {
                (!is_done(old)).then(|| (id(old), "is no longer as it was planned against".into()))
            }
        });
    }
    found.extend(
        now.iter()
            .map(&id)
            .filter(|id| unseen.contains_key(id))
            .map(|id| (id, "would now change too".into())),
    );
    found
        .into_iter()
        .map(|(id, how)| stale(format!("{id} {how}")))
        .collect()
}
