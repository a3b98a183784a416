//! An autoscaler is not done while its target is outside its bounds: the pods that it is about to add may never start.

use serde_json::{Value, json};

use crate::{
    document::rollout::BlockerCode,
    model::{Json, ObjectId, split_api_version},
    readiness::{
        case::Case,
        feed::Feed,
        outcome::{Outcome, Ruling},
        seen::Seen,
    },
};

/// Null unless `object` is a HorizontalPodAutoscaler, or a KEDA ScaledObject that keeps to its bounds.
pub fn bounds(object: &Value) -> Value {
    let (id, spec) = (ObjectId::of(object), &object["spec"]);
    let annotations = object.at("/metadata/annotations").as_object();
    let is_paused = (annotations.into_iter().flatten())
        .any(|(key, value)| key.starts_with("autoscaling.keda.sh/paused") && value != "false");
    let (least, most) = if id.is("autoscaling", "HorizontalPodAutoscaler") {
        (
            spec["minReplicas"].as_i64().unwrap_or(1),
            &spec["maxReplicas"],
        )
    } else if id.is("keda.sh", "ScaledObject") && !is_paused {
        let least = (spec["idleReplicaCount"].as_i64()).or(spec["minReplicaCount"].as_i64());
        (least.unwrap_or(0), &spec["maxReplicaCount"])
    } else {
        return Value::Null;
    };
    let target = &spec["scaleTargetRef"];
    let api_version = target["apiVersion"].as_str().unwrap_or("apps/v1");
    json!({
        "least": least,
        "most": most,
        "group": split_api_version(api_version).0,
        "kind": target["kind"].as_str().unwrap_or("Deployment"),
        "name": target["name"],
    })
}

pub fn target_feed(seen: &Seen, namespace: &str) -> Option<Feed> {
    let bounds = seen.facts.get("bounds").filter(|it| it.is_object())?;
    Some(Feed::new(
        bounds.text("/group"),
        bounds.text("/kind"),
        namespace,
    ))
}

/// `within_bounds` is the outcome once nothing is left to wait for.
pub fn judge(case: &Case, seen: &Seen, within_bounds: Outcome) -> Ruling {
    let (Some(feed), bounds) = (target_feed(seen, case.namespace()), &seen.facts["bounds"]) else {
        return Ok(within_bounds);
    };
    let Some(target) = case.round.store.need(&feed)?.named(bounds.text("/name")) else {
        return Ok(Outcome::unproved(
            BlockerCode::Missing,
            "applied, but what it scales does not exist",
        ));
    };
    let counters = target.reading.counters;
    let desired = counters.map(|it| it.desired);
    let Some(desired) = desired.or(target.facts["replicas"].as_i64()) else {
        return Ok(within_bounds);
    };
    // A HorizontalPodAutoscaler leaves alone what was scaled to zero.
    if desired == 0 && case.subject.id.group == "autoscaling" {
        return Ok(within_bounds);
    }
    let (least, most) = (bounds.int("/least"), bounds["most"].as_i64());
    let bound = desired.max(least).min(most.unwrap_or(i64::MAX));
    if desired != bound {
        let summary = format!("it has yet to scale its target from {desired} to {bound}");
        return Ok(Outcome::pending(BlockerCode::NotScaled, summary));
    }
    // The target may belong to another release, and then nothing else waits for its new pods.
    match counters.filter(|it| case.subject.written && it.available < least) {
        Some(counters) => Ok(Outcome::pending(
            BlockerCode::PodsNotAvailable,
            format!(
                "{} of the {least} pods that it asks for are available",
                counters.available
            ),
        )),
        None => Ok(within_bounds),
    }
}
