//! Jobs and hook Pods that are to run again, which no update can make them do.

use serde_json::Value;

use super::{
    assess::{Assessor, Intended},
    excuse::{is_chosen_for_replacement, replacement},
    place::Item,
};
use crate::{
    change::is_hook_run,
    model::{Error, Json, Result},
};

/// A failed Job is replaced on request. A hook is replaced as Helm does it, but never cut short unasked.
pub fn rerun(assessor: &Assessor<'_>, item: &Item<'_>, live: &Value) -> Result<Option<Intended>> {
    let id = item.id();
    let has = |condition| id.is_job() && live.condition(condition).is_some_and(|it| it["status"] == "True");
    let chosen = || is_chosen_for_replacement(assessor, item);
    let Some(entry) = assessor.entry(id).filter(|entry| is_hook_run(item.source()) && entry.uid == live.uid()) else {
        return (has("Failed") && chosen()).then(|| replacement(assessor, item, live)).transpose();
    };
    let failed = has("Failed") || live.text("/status/phase") == "Failed";
    if entry.locked.digest == item.locked.digest && !failed {
        return Ok(None);
    }
    if !(failed || has("Complete") || live.text("/status/phase") == "Succeeded" || chosen()) {
        return Err(Error::refused(
            "hook_running",
            format!("{id} is due to run again, and its last run has not ended"),
        )
        .hint(format!("wait for it, or add `--replace {id}` to stop it")));
    }
    replacement(assessor, item, live).map(Some)
}
