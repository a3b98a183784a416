//! Jobs and hook Pods that are to run again, which no update can make them do.

use serde_json::Value;

use super::{assessor::Assessor, place::Item, rejected::replacement, verdict::Intended};
use crate::{
    diff::{footprint, is_hook_run},
    model::{Code, Error, Json, Result},
};

/// A failed Job is replaced on request. A hook is replaced as Helm does it, but never cut short unasked.
pub fn rerun(assessor: &Assessor<'_>, item: &Item<'_>, live: &Value) -> Result<Option<Intended>> {
    let id = item.id();
    let has = |condition| {
        id.is_job()
            && live
                .condition(condition)
                .is_some_and(|it| it["status"] == "True")
    };
    let chosen = || assessor.may_replace(id);
    // Adopting it would pass its old run off as this one.
    let is_ours = assessor
        .entry(id)
        .is_some_and(|entry| entry.uid == live.uid())
        || footprint(live, &assessor.manager).managed;
    if is_hook_run(item.source()) && !is_ours {
        return Err(Error::refused(
            Code::ForeignObject,
            format!("{id} is a hook that is due to run, and an earlier run that is not this release's is in its place"),
        )
        .hint("delete that run with kubectl, as Helm would; `deploy --from-helm` takes over a Helm release with its hooks"));
    }
    if is_hook_run(item.source())
        && !assessor.repeated
        && assessor
            .entry(id)
            .is_some_and(|entry| entry.uid != live.uid())
    {
        let message = format!(
            "{id} is a hook that is due to run, and its last run has a uid that the inventory does not know"
        );
        return Err(Error::refused(Code::RestoredObject, message)
            .hint("deploy the lock that is running first, to take that run back"));
    }
    let Some(entry) = assessor
        .entry(id)
        .filter(|entry| is_hook_run(item.source()) && entry.uid == live.uid())
    else {
        return (has("Failed") && chosen())
            .then(|| replacement(assessor, item, live))
            .transpose();
    };
    let failed = has("Failed") || live.text("/status/phase") == "Failed";
    if assessor.repeated && entry.locked.digest == item.locked.digest && !failed {
        return Ok(None);
    }
    if !(failed || has("Complete") || live.text("/status/phase") == "Succeeded" || chosen()) {
        return Err(Error::refused(
            Code::HookRunning,
            format!("{id} is due to run again, and its last run has not ended"),
        )
        .hint(format!("wait for it, or add `--replace {id}` to stop it")));
    }
    replacement(assessor, item, live).map(Some)
}
