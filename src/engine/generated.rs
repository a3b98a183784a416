//! A generated value that exists is never changed without `--regenerate`. Keeping one makes another lock, which has
//! it, so that a lock still holds exactly what was applied.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{fetch::find_lock, plan::has_objects, session::Session, state::ReleaseState};
use crate::{
    diff::{self, Existing, Hook, is_hook_run},
    document::{Chart, Choices, Kind, Lock, Occasion, Stored},
    model::{Code, Digest, Error, Json, ObjectId, Result},
};

/// The lock to plan in place of `lock`, if that is another.
pub fn settle(
    session: &Session<'_>,
    state: &ReleaseState,
    kind: Kind,
    lock: &Stored<Lock>,
    choices: &Choices,
) -> Result<Option<Stored<Lock>>> {
    if choices.regenerate || kind == Kind::Retire || generated_objects(lock).is_empty() {
        return Ok(None);
    }
    if kind == Kind::Rollback {
        let live = read_live(session, state, lock, &lock.objects)?;
        return refuse_changes(lock, &live, Occasion::Rollback, "that lock has other generated values than the cluster")
            .map(|()| None)
            .map_err(|error| error.hint("add --regenerate to restore its values, or deploy its chart and values with --keep-generated"));
    }
    if !(choices.keep_generated || choices.from_helm || has_same_inputs(state, lock)) {
        let live = read_live(session, state, lock, &lock.objects)?;
        let why = match last_inputs(state) {
            Some(_) => {
                "the chart or its values have changed, and the chart has made up new values for these"
            }
            None => "the chart has made up new values for these",
        };
        refuse_changes(lock, &live, Occasion::Upgrade, why)
            .map_err(|error| error.hint("add --keep-generated to keep the values that exist, or --regenerate to replace them"))?;
    }
    kept(session, state, lock)
}

/// `lock` with the generated values that exist, if it has others.
pub fn kept(
    session: &Session<'_>,
    state: &ReleaseState,
    lock: &Stored<Lock>,
) -> Result<Option<Stored<Lock>>> {
    if generated_objects(lock).is_empty() {
        return Ok(None);
    }
    let earlier = match state.status().lock {
        Some(last) if has_objects(state.inventory()) => {
            find_lock(session, &state.slot.release, &last, None).ok()
        }
        _ => None,
    };
    let named = diff::with_earlier_names(lock, earlier.as_deref());
    let existing = Existing {
        live: &read_live(session, state, lock, &named)?,
        earlier: earlier.as_deref(),
        has_same_inputs: has_same_inputs(state, lock),
    };
    let objects = diff::keep_generated(lock, named, &existing)?;
    if objects == lock.objects {
        return Ok(None);
    }
    Stored::new(Lock {
        objects,
        content: Default::default(),
        ..Lock::clone(lock)
    })
    .map(Some)
}

fn generated_objects(lock: &Lock) -> BTreeSet<usize> {
    let all = lock.chart.iter().flat_map(|chart| &chart.generated);
    all.map(|generated| generated.field.object).collect()
}

fn last_inputs(state: &ReleaseState) -> Option<Digest> {
    state.status().lock?.chart?.inputs
}

fn has_same_inputs(state: &ReleaseState, lock: &Lock) -> bool {
    let last = last_inputs(state);
    last.is_some()
        && last
            == lock
                .chart
                .as_ref()
                .map(Chart::reference)
                .and_then(|chart| chart.inputs)
}

/// By their places in `objects`, the live forms of those that have a generated field.
fn read_live(
    session: &Session<'_>,
    state: &ReleaseState,
    lock: &Lock,
    objects: &[Value],
) -> Result<Vec<Option<Value>>> {
    let (discovery, mut live) = (session.cluster.discovery()?, vec![None; objects.len()]);
    for index in generated_objects(lock) {
        let object = &objects[index];
        // Nothing exists of a kind that is not served. If its API is only down, the plan is refused for that.
        let Ok(mut address) = discovery.address(&ObjectId::of(object), object.text("/apiVersion"))
        else {
            continue;
        };
        address.settle_namespace(&state.slot.release.namespace);
        live[index] = session
            .cluster
            .read(&address)
            .map_err(|fault| fault.error().about(&address.id))?;
    }
    Ok(live)
}

fn refuse_changes(
    lock: &Lock,
    live: &[Option<Value>],
    occasion: Occasion,
    why: &str,
) -> Result<()> {
    // A hook that runs again is a new one, and a hook that does not fire is not written.
    let is_overwritten = |object: &Value| match Hook::of(object) {
        Ok(Some(hook)) => !is_hook_run(object) && hook.timing(occasion).is_some(),
        _ => true,
    };
    let mut fields = String::new();
    for (index, path) in diff::would_change(lock, live) {
        let object = &lock.objects[index];
        if is_overwritten(object) {
            fields += &format!("\n  - {} {path}", ObjectId::of(object));
        }
    }
    if fields.is_empty() {
        return Ok(());
    }
    Err(Error::refused(
        Code::GeneratedValues,
        format!("{why}:{fields}"),
    ))
}
