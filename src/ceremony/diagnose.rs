//! Explaining a failed rollout with events and log lines. They go to the terminal and never into a receipt.

use super::{Diagnosis, Session};
use crate::{
    change::Redactor,
    cluster::{Listing, Resource, side_by_side},
    document::rollout::Evidence,
    model::Json,
};

const WORKLOADS_EXPLAINED: usize = 5;
const EVENTS_SHOWN: usize = 6;

pub(super) fn explain(session: &Session<'_>, failed: &[&Evidence], redactor: &Redactor) {
    let failed = &failed[..failed.len().min(WORKLOADS_EXPLAINED)];
    for diagnosis in side_by_side(failed, WORKLOADS_EXPLAINED, |_, evidence| diagnose(session, evidence, redactor)) {
        session.observer.diagnosis(&diagnosis);
    }
}

fn diagnose(session: &Session<'_>, evidence: &Evidence, redactor: &Redactor) -> Diagnosis {
    let (cluster, id) = (&session.cluster, &evidence.object);
    let blocker = evidence.blockers.iter().find(|blocker| blocker.pod.is_some()).or(evidence.blockers.first());
    let (pod, container) = blocker.map(|blocker| (blocker.pod.clone(), blocker.container.clone())).unwrap_or_default();

    // With no pod to blame, the warning is usually on a ReplicaSet, whose name begins with the workload's.
    let fields = pod.as_ref().map_or("type=Warning".into(), |pod| format!("type=Warning,involvedObject.name={pod}"));
    let listing = Listing { fields: Some(&fields), once: true, ..Listing::default() };
    let namespace = if id.namespace.is_empty() { "default" } else { &id.namespace };
    let mut events = cluster.list(&Resource::core("Event", "events", true), namespace, listing).unwrap_or_default();
    events.retain(|event| {
        let name = event.text("/involvedObject/name");
        pod.is_some() || name == id.name || name.rsplit_once('-').is_some_and(|(owner, _)| owner == id.name)
    });
    events.sort_by(|a, b| a.text("/lastTimestamp").cmp(b.text("/lastTimestamp")));
    let shown = events.iter().skip(events.len().saturating_sub(EVENTS_SHOWN));
    let events = shown
        .map(|event| redactor.redact(&format!("{}: {}", event.text("/reason"), event.text("/message").trim())))
        .collect();

    // A crashed container's words are in its previous run, unless it has not been restarted yet.
    let tail = |previous| {
        let text = cluster
            .log_tail(&id.namespace, pod.as_deref()?, container.as_deref().unwrap_or_default(), previous)
            .ok()?;
        (!text.trim().is_empty() && !text.starts_with("unable to retrieve container logs")).then_some(text)
    };
    let logs = tail(false).or_else(|| tail(true)).map(|text| redactor.redact(&text).lines().map(Into::into).collect());
    let reason = blocker.map_or(&evidence.summary, |blocker| &blocker.message).clone();
    Diagnosis { object: id.clone(), pod, container, reason, events, logs: logs.unwrap_or_default() }
}
