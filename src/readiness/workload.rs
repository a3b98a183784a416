//! The rule that every kind with long-lived pods shares, once it has said which pods are the new revision's.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    case::Case,
    feed::Feed,
    outcome::{Outcome, Ruling},
    pods::{self, Activity, Pod},
    seen::Seen,
    trouble,
};
use crate::{
    document::rollout::{BlockerCode, Counters},
    model::Json,
};

/// Without a readiness probe, a container looks ready until it crashes.
const SETTLING: u64 = 3;
/// A container that last died this soon after starting must outlive that run, too.
const SHORT_RUN: i64 = 30;
const DIGEST_GRACE: u64 = 3;
/// How far the pods' feed may lag behind their controller's counters.
const POD_LAG: u64 = 10;

/// The counters that every kind with `spec.replicas` spells alike.
pub fn replica_counters(object: &Value) -> Counters {
    Counters {
        desired: object["spec"]["replicas"].as_i64().unwrap_or(1),
        current: object.int("/status/replicas"),
        updated: object.int("/status/updatedReplicas"),
        ready: object.int("/status/readyReplicas"),
        available: object.int("/status/availableReplicas"),
        ..Counters::default()
    }
}

pub fn has_pods(seen: &Seen) -> bool {
    seen.reading
        .counters
        .is_some_and(|counters| counters.desired > 0 || counters.current > 0)
}

/// The counters, once they are about this generation and there are pods to look at.
pub fn counters(seen: &Seen) -> Result<Counters, Outcome> {
    let generation = seen.reading.generation;
    if seen
        .reading
        .observed_generation
        .is_none_or(|observed| observed < generation)
    {
        return Err(Outcome::pending(
            BlockerCode::NotObserved,
            format!("its controller has not seen generation {generation}"),
        ));
    }
    match seen.reading.counters.unwrap_or_default() {
        counters if counters.desired > 0 => Ok(counters),
        counters if counters.converged() => Err(Outcome::ready("no pods run")),
        counters => Err(Outcome::pending(
            BlockerCode::OldPodsRemain,
            format!("{} still to stop", count(counters.current)),
        )),
    }
}

/// The live pods of one controller.
pub fn pods_of<'a>(case: &Case<'a>, owner: &str) -> Result<Vec<&'a Pod>, Outcome> {
    let all = case.round.store.need(&Feed::pods(case.namespace()))?;
    Ok(all
        .owned_by(owner)
        .filter_map(|seen| seen.pod.as_deref())
        .filter(|pod| pod.is_live())
        .collect())
}

pub fn not_replaced(old: &[&Pod], why: &str) -> Outcome {
    Outcome::unproved(
        BlockerCode::PodsNotReplaced,
        format!(
            "applied, pods not replaced: {} of an older revision ({why})",
            count(old.len())
        ),
    )
}

/// The counters and the new revision's own pods must both say that it is done.
pub fn judge(case: &mut Case, counters: Counters, new: &[&Pod]) -> Ruling {
    let waiting = trouble::examine(case, new)?;
    let ready: Vec<&Pod> = new.iter().copied().filter(|pod| pod.ready).collect();
    let wanted = counters.to_update();
    let enough = i64::try_from(ready.len()).is_ok_and(|ready| ready >= wanted);
    let total = usize::try_from(wanted).unwrap_or_default().max(new.len());
    let progress = format!("{} of {total} updated pods are ready", ready.len());
    if !counters.converged() || !waiting.is_empty() {
        let outcome = if !enough || !waiting.is_empty() {
            Outcome::pending(BlockerCode::PodsNotReady, progress)
        } else if counters.current > counters.desired {
            let surplus = count(counters.current.saturating_sub(counters.desired));
            Outcome::pending(
                BlockerCode::OldPodsRemain,
                format!("{progress}; {surplus} still to stop"),
            )
        } else {
            let available = format!(
                "{} of {} are available",
                counters.available, counters.desired
            );
            Outcome::pending(
                BlockerCode::PodsNotAvailable,
                format!("{progress}; {available}"),
            )
        };
        return Ok(outcome.and(waiting).running(pods::images(&ready)));
    }
    if !enough {
        let summary = format!(
            "its controller counts {} ready, but {} of this revision can be seen",
            counters.ready,
            ready.len()
        );
        return Ok(Outcome::unproved(BlockerCode::PodsUnseen, summary)
            .once(case.lasted("pods unseen", POD_LAG)));
    }
    Ok(prove(case, &ready, progress))
}

/// Ready pods are proof once they have stayed ready and have said what they run.
pub fn prove(case: &mut Case, ready: &[&Pod], summary: String) -> Outcome {
    let settled = has_settled(case, ready);
    let silent = ready
        .iter()
        .find_map(|pod| Some((pod, pod.containers.iter().find(|one| one.digest.is_none())?)));
    let outcome = if let Some((pod, container)) = silent {
        Outcome::unproved(
            BlockerCode::ImageDigestMissing,
            format!("{summary}, but pod {} reports no image digest", pod.name),
        )
        .at(&pod.name, Some(&container.name))
        .once(case.lasted("no digest", DIGEST_GRACE) && settled)
    } else if settled {
        Outcome::ready(summary)
    } else {
        Outcome::pending(
            BlockerCode::Settling,
            format!("{summary}; seeing that it lasts"),
        )
    };
    outcome.running(pods::images(ready))
}

fn has_settled(case: &mut Case, ready: &[&Pod]) -> bool {
    if !case.subject.written && ready.iter().all(|pod| pod.restarts() == 0) {
        return true;
    }
    let mut lives = DefaultHasher::new();
    ready
        .iter()
        .for_each(|pod| (&pod.uid, pod.restarts()).hash(&mut lives));
    let suspect = ready
        .iter()
        .filter_map(|pod| run_to_outlive(pod, case.round.at))
        .max();
    case.lasted(
        format!("ready {}", lives.finish()),
        SETTLING + suspect.unwrap_or_default(),
    )
}

/// The cluster's clock may differ from ours, which can only lengthen or shorten this extra wait.
fn run_to_outlive(pod: &Pod, now: Timestamp) -> Option<u64> {
    let runs = pod.containers.iter().filter_map(|container| {
        let Activity::Running { since } = container.activity else {
            return None;
        };
        let (last, age) = (
            container.last_exit.as_ref()?.ran_seconds,
            now.as_second() - since?.as_second(),
        );
        if last <= SHORT_RUN && age <= last + SETTLING.cast_signed() {
            u64::try_from(last).ok()
        } else {
            None
        }
    });
    runs.max()
}

fn count(pods: impl ToString) -> String {
    match pods.to_string().as_str() {
        "1" => "1 pod is".into(),
        many => format!("{many} pods are"),
    }
}
