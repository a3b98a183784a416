//! Fields that left the manifests but will stay on the object. A diff cannot show them, since nothing changes.

use std::collections::HashMap;

use serde_json::Value;

use super::place::{Item, in_namespace};
use crate::{
    diff::{self, FieldPath, FieldSet},
    document::{Lock, Retained},
    engine::{fetch, session::Session, state::ReleaseState},
    model::ObjectId,
};

/// `earlier` is the item as the last lock had it, `applied` the dry run's answer, and `predicted` the object as it will be.
pub fn fields(
    manager: &str,
    item: &Item<'_>,
    earlier: Option<&Value>,
    live: &Value,
    applied: &Value,
    predicted: &Value,
) -> Vec<Retained> {
    let still_ours = FieldSet::managed_by(applied, manager);
    // Another manager may have taken a field while it was still in the manifests: only the last lock shows those.
    let mut left = earlier
        .map(|earlier| diff::removed_paths(earlier, &item.placed_as_locked()))
        .unwrap_or_default();
    left.extend(
        FieldSet::managed_by(live, manager)
            .claims()
            .into_iter()
            .filter(|path| !still_ours.reaches(path)),
    );
    let mut staying: Vec<FieldPath> = Vec::new();
    for path in left {
        let stays = path.find(item.source()).is_none()
            && path
                .find(predicted)
                .is_some_and(|value| path.find(live) == Some(value));
        if stays && !staying.iter().any(|outer| path.starts_with(outer)) {
            staying.push(path);
        }
    }
    let retained = |path: FieldPath| {
        let mut owners = diff::owners_of(applied, &path);
        owners.retain(|owner| *owner != manager);
        let reason = match owners.is_empty() {
            true => "the server sets it again, as a default or from a twin field".into(),
            false => format!("{} manages it", owners.join(" and ")),
        };
        Retained {
            object: item.id().clone(),
            path: path.to_string(),
            reason,
        }
    };
    staying.into_iter().map(retained).collect()
}

/// The earlier form of each item that has changed since the last lock, if that lock can be found.
pub fn earlier_forms<'a>(
    session: &Session<'_>,
    state: &ReleaseState,
    items: impl Iterator<Item = &'a Item<'a>>,
) -> HashMap<ObjectId, Value> {
    let written: HashMap<&ObjectId, _> = state
        .inventory()
        .iter()
        .map(|entry| (&entry.object, entry.locked.digest))
        .collect();
    let changed = |item: &&Item<'_>| {
        written
            .get(item.id())
            .is_some_and(|digest| *digest != item.locked.digest)
    };
    let wanted: std::collections::HashSet<&ObjectId> =
        items.filter(changed).map(Item::id).collect();
    let lock = match state.status().lock {
        Some(last) if !wanted.is_empty() => {
            fetch::document::<Lock>(session, &state.slot.release, last.digest)
                .ok()
                .flatten()
        }
        _ => None,
    };
    let earlier = |object: &Value| {
        let written = ObjectId::of(object);
        let own = if written.namespace.is_empty() {
            &state.slot.release.namespace
        } else {
            &written.namespace
        };
        let mut places = [own.as_str(), ""].into_iter().map(|namespace| ObjectId {
            namespace: namespace.into(),
            ..written.clone()
        });
        let id = places.find(|id| wanted.contains(id))?;
        let placed = in_namespace(object, &id.namespace);
        Some((id, placed))
    };
    lock.iter()
        .flat_map(|lock| &lock.objects)
        .filter_map(earlier)
        .collect()
}
