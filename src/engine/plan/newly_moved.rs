//! Why a version that an earlier kubectl ceremony deployed can name another lock now, although no file has changed.

use std::collections::BTreeSet;

use super::place::Item;
use crate::{
    document::Lock,
    engine::state::ReleaseState,
    model::{Code, Error},
    policy::images,
};

/// That version applied `--images` to pod specs alone. Adds the other images of the objects that differ to the refusal.
pub fn explain(mut error: Error, state: &ReleaseState, items: &[Item<'_>], lock: &Lock) -> Error {
    let by_an_earlier_version = (state.status().succeeded.iter())
        .any(|success| success.lock.version == lock.version && success.lock.content.is_none());
    if error.code != Code::VersionReused || !by_an_earlier_version {
        return error;
    }
    let differs = |item: &&Item<'_>| {
        let entry = state
            .inventory()
            .iter()
            .find(|entry| entry.object == *item.id());
        entry.is_some_and(|entry| entry.locked.digest != item.locked.digest)
    };
    let changed: Vec<_> = items.iter().filter(differs).map(Item::as_locked).collect();
    let found = images::in_lock(lock).uses.into_iter();
    let names: BTreeSet<String> = found
        .filter(|it| {
            it.is_newly_found()
                && it
                    .object
                    .is_some_and(|index| changed.contains(&&lock.objects[index]))
        })
        .map(|it| it.image)
        .collect();
    if !names.is_empty() {
        error.message += &format!(
            "; the kubectl ceremony that made that lock did not apply --images outside pod specs, and so missed {}",
            Vec::from_iter(names).join(", ")
        );
    }
    error
}
