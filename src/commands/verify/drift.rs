//! How one object differs from what the last receipt left.

use serde::Serialize;
use serde_json::Value;

use crate::{
    diff::{self, Drift},
    document::{Entry, State},
    engine::plan::{Assessor, Item, Verdict as Assessed},
    model::ObjectId,
};

#[derive(Serialize)]
pub struct Drifted {
    pub object: ObjectId,
    pub drift: Drift,
    /// Everyone else who manages a field of it.
    pub managers: Vec<String>,
    /// Those that the release sets are known only with the lock.
    pub fields: Vec<DriftedField>,
}

#[derive(Serialize)]
pub struct DriftedField {
    pub path: String,
    pub live: Option<Value>,
    pub locked: Option<Value>,
    pub manager: Option<String>,
}

/// The drift, and a note on what is left in doubt.
pub fn drifted(
    entry: &Entry,
    live: Option<Value>,
    manager: &str,
    locked: Option<(&Assessor<'_>, &Item<'_>)>,
    strict: bool,
) -> (Option<Drifted>, Option<String>) {
    let mut drift = match (diff::drift(entry, live.as_ref(), manager), entry.state) {
        (Some(Drift::Missing | Drift::Terminating), State::Finished) => return (None, None),
        (Some(Drift::Missing | Drift::Recreated), State::Retiring) => {
            return (
                None,
                Some(format!(
                    "{} was retired, but its absence is not proved; `retire` repeats the proof",
                    entry.object
                )),
            );
        }
        (drift, _) => drift,
    };
    let others = live
        .iter()
        .flat_map(|live| diff::other_managers(live, manager));
    let managers: std::collections::BTreeSet<String> = others.map(Into::into).collect();
    let added = match (&live, drift) {
        (Some(live), None | Some(Drift::Changed)) if strict => {
            added_fields(live, locked.map(|(_, item)| item))
        }
        _ => Vec::new(),
    };
    let (mut fields, mut doubt) = (Vec::new(), None);
    // With the lock the server has the last word, and sees a Secret's values too.
    if let (None | Some(Drift::Changed), Some((assessor, item))) = (drift, locked) {
        match assessor
            .assess(item, live)
            .map(|assessment| assessment.verdict)
        {
            Ok(Assessed::Steady(_)) => drift = None,
            Ok(Assessed::Changing(intended)) => {
                let change = intended.change;
                let overlaps = |a: &str, b: &str| a.starts_with(b) || b.starts_with(a);
                fields.extend(change.diff.into_iter().map(diff::reversed).map(|field| {
                    DriftedField {
                        manager: change
                            .forced
                            .iter()
                            .find(|conflict| overlaps(&conflict.path, &field.path))
                            .map(|conflict| conflict.manager.clone()),
                        path: field.path,
                        live: field.after,
                        locked: field.before,
                    }
                }));
                drift = (!fields.is_empty()).then_some(Drift::Changed);
            }
            Ok(Assessed::Rejected(fault, _)) => doubt = Some(item.error(&fault)),
            Err(error) => doubt = Some(error),
        }
    }
    if !added.is_empty() {
        drift.get_or_insert(Drift::Added);
        fields.retain(|field| added.iter().all(|other| other.path != field.path));
        fields.extend(added);
    }
    let managers = managers.into_iter().collect();
    (
        drift.map(|drift| Drifted {
            object: entry.object.clone(),
            drift,
            managers,
            fields,
        }),
        doubt.map(|error| format!("not compared by field: {}", error.message)),
    )
}

fn added_fields(live: &Value, item: Option<&Item<'_>>) -> Vec<DriftedField> {
    let mut fields = Vec::new();
    let all = match item {
        Some(item) => diff::added(live, item.source(), &item.sharing),
        None => diff::added(live, &Value::Null, &diff::Sharing::default()),
    };
    for added in all {
        fields.extend(added.fields(live).into_iter().map(|field| DriftedField {
            path: field.path,
            live: field.after,
            locked: field.before,
            manager: Some(added.manager.clone()),
        }));
    }
    fields
}
