//! A file per kind. Each has `read`, which fills in a reading; `judge`, its rule; and where the rule needs
//! more than the reading, `facts`. A new one also gets a variant of [`Kind`], and a line in each `match` here.

mod api_service;
mod autoscaler;
mod budget;
mod claim;
mod crd;
mod custom;
mod daemon_set;
mod deployment;
pub mod job;
mod namespace;
mod pod;
mod replica_set;
mod service;
mod stateful_set;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    case::Case,
    feed::Feed,
    health::{Assessment, Rules},
    kind::Kind,
    outcome::{Outcome, Ruling},
    pods::Pod,
    seen::Seen,
    workload::has_pods,
};
use crate::{
    document::rollout::{Reading, Verdict},
    model::{Json, ObjectId},
};

/// Whether reading the object back is not proof enough.
pub fn needs_proof(rules: Rules, id: &ObjectId, has_status_subresource: bool) -> bool {
    match Kind::under(rules, id) {
        Kind::Custom => match rules.find(id) {
            Some((_, rule)) => !rule.is_always_ready(),
            None => has_status_subresource,
        },
        Kind::StorageClass | Kind::ControllerRevision | Kind::Plain => false,
        _ => true,
    }
}

/// As [`needs_proof`], but of Services only those with a load balancer.
pub fn needs_proof_of(rules: Rules, object: &Value, has_status_subresource: bool) -> bool {
    let id = ObjectId::of(object);
    needs_proof(rules, &id, has_status_subresource)
        && (Kind::under(rules, &id) != Kind::Service || service::is_balanced(object))
}

pub fn is_proved_by_pods(id: &ObjectId) -> bool {
    Kind::of(id).has_pods()
}

pub fn reading(
    rules: Rules,
    ceremony: &str,
    sequence: u64,
    at: Timestamp,
    object: &Value,
) -> Reading {
    let (kind, health) = assessed(rules, object);
    Reading {
        ceremony: ceremony.into(),
        sequence,
        at,
        ..unstamped(kind, object, health.as_deref())
    }
}

fn assessed(rules: Rules, object: &Value) -> (Kind, Option<Box<Assessment>>) {
    let kind = Kind::under(rules, &ObjectId::of(object));
    let health = (kind == Kind::Custom).then(|| Box::new(rules.assess(object)));
    (kind, health)
}

fn unstamped(kind: Kind, object: &Value, health: Option<&Assessment>) -> Reading {
    let mut reading = Reading {
        ceremony: String::new(),
        sequence: 0,
        at: Timestamp::UNIX_EPOCH,
        uid: object.uid().into(),
        generation: object.int("/metadata/generation"),
        observed_generation: object["status"]["observedGeneration"].as_i64(),
        template_digest: None,
        counters: None,
        state: None,
        since: None,
    };
    match health {
        Some(assessment) => custom::read(assessment, &mut reading),
        None => read(kind, object, &mut reading),
    }
    reading
}

/// Keeps of an object only what a verdict can depend on.
pub fn reduce(rules: Rules, object: &Value) -> Seen {
    let (kind, health) = assessed(rules, object);
    let controller = object
        .list("/metadata/ownerReferences")
        .iter()
        .find(|owner| owner["controller"] == true);
    Seen {
        owner: controller.map(|owner| owner.text("/uid").into()),
        terminating: object.is_terminating(),
        reading: unstamped(kind, object, health.as_deref()),
        facts: facts(kind, object),
        pod: (kind == Kind::Pod).then(|| Box::new(Pod::of(object))),
        health,
    }
}

fn read(kind: Kind, object: &Value, reading: &mut Reading) {
    match kind {
        Kind::Deployment => deployment::read(object, reading),
        Kind::StatefulSet => stateful_set::read(object, reading),
        Kind::DaemonSet => daemon_set::read(object, reading),
        Kind::ControllerRevision => daemon_set::read_revision(object, reading),
        Kind::ReplicaSet => replica_set::read(object, reading),
        Kind::Job => job::read(object, reading),
        Kind::Pod => pod::read(object, reading),
        Kind::Claim => claim::read(object, reading),
        Kind::Service => service::read(object, reading),
        Kind::Crd => crd::read(object, reading),
        Kind::ApiService => api_service::read(object, reading),
        Kind::Namespace => namespace::read(object, reading),
        Kind::Budget | Kind::Autoscaler | Kind::Custom | Kind::StorageClass | Kind::Plain => {}
    }
}

fn facts(kind: Kind, object: &Value) -> Value {
    match kind {
        Kind::Deployment => deployment::facts(object),
        Kind::StatefulSet => stateful_set::facts(object),
        Kind::DaemonSet => daemon_set::facts(object),
        Kind::ControllerRevision => daemon_set::revision_facts(object),
        Kind::ReplicaSet => replica_set::facts(object),
        Kind::Job => job::facts(object),
        Kind::Pod => pod::facts(object),
        Kind::Claim => claim::facts(object),
        Kind::StorageClass => claim::class_facts(object),
        Kind::Crd => crd::facts(object),
        Kind::ApiService => api_service::facts(object),
        Kind::Budget => budget::facts(object),
        // A custom resource may be an autoscaler, or the target of one.
        Kind::Autoscaler | Kind::Custom => {
            json!({"bounds": autoscaler::bounds(object), "replicas": object["spec"]["replicas"]})
        }
        Kind::Service | Kind::Namespace | Kind::Plain => Value::Null,
    }
}

/// The feeds, beyond its own, that the rule will ask for.
pub fn needs(kind: Kind, seen: &Seen, namespace: &str) -> Vec<Feed> {
    let pods = Feed::pods(namespace);
    match kind {
        Kind::Deployment if has_pods(seen) && !seen.is("paused") => {
            vec![pods, deployment::replica_sets(namespace)]
        }
        Kind::DaemonSet if has_pods(seen) => vec![pods, daemon_set::revisions(namespace)],
        Kind::StatefulSet | Kind::ReplicaSet if has_pods(seen) => vec![pods],
        Kind::Job if !seen.is("suspended") => vec![pods],
        Kind::Claim if claim::may_await_consumer(seen) => vec![claim::classes()],
        Kind::Autoscaler | Kind::Custom => Vec::from_iter(autoscaler::target_feed(seen, namespace)),
        _ => Vec::new(),
    }
}

pub fn judge(kind: Kind, case: &mut Case, seen: &Seen) -> Ruling {
    match kind {
        Kind::Deployment => deployment::judge(case, seen),
        Kind::StatefulSet => stateful_set::judge(case, seen),
        Kind::DaemonSet => daemon_set::judge(case, seen),
        Kind::ReplicaSet => replica_set::judge(case, seen),
        Kind::Job => job::judge(case, seen),
        Kind::Pod => pod::judge(case, seen),
        Kind::Claim => Ok(claim::judge(case, seen)),
        Kind::Service => Ok(service::judge(seen)),
        Kind::Crd => Ok(crd::judge(case, seen)),
        Kind::ApiService => Ok(api_service::judge(seen)),
        Kind::Namespace => Ok(namespace::judge(seen)),
        Kind::Budget => Ok(budget::judge(seen)),
        Kind::Autoscaler => autoscaler::judge(
            case,
            seen,
            Outcome::ready("its target is within its bounds"),
        ),
        Kind::Custom => match custom::judge(case, seen) {
            ready if ready.verdict == Verdict::Ready => autoscaler::judge(case, seen, ready),
            outcome => Ok(outcome),
        },
        Kind::StorageClass | Kind::ControllerRevision | Kind::Plain => {
            Ok(Outcome::ready("read back"))
        }
    }
}
