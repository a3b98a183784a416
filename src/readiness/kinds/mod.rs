//! A file per kind. Each has `read`, which fills in a reading; `judge`, its rule; and where the rule needs
//! more than the reading, `facts`.

mod api_service;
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

use serde_json::Value;

use super::{
    case::Case,
    feed::Feed,
    outcome::{Outcome, Ruling},
    seen::Seen,
    workload::has_pods,
};
use crate::{document::rollout::Reading, model::ObjectId};

/// The groups, before `.k8s.io`, that the API server itself serves. Others, such as `gateway.networking`, are custom.
const BUILT_IN: &[&str] = &[
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
];

/// Whether reading the object back is not proof enough.
pub fn needs_proof(id: &ObjectId, has_status_subresource: bool) -> bool {
    match Kind::of(id) {
        Kind::Custom => has_status_subresource,
        Kind::StorageClass | Kind::ControllerRevision | Kind::Plain => false,
        _ => true,
    }
}

/// As [`needs_proof`], but of Services only those with a load balancer.
pub fn needs_proof_of(object: &Value, has_status_subresource: bool) -> bool {
    let id = ObjectId::of(object);
    needs_proof(&id, has_status_subresource) && (Kind::of(&id) != Kind::Service || service::is_balanced(object))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicaSet,
    Job,
    Pod,
    Claim,
    Service,
    Crd,
    ApiService,
    Namespace,
    Custom,
    StorageClass,
    ControllerRevision,
    Plain,
}

impl Kind {
    pub fn of(id: &ObjectId) -> Self {
        Self::named(&id.group, &id.kind)
    }

    pub fn named(group: &str, kind: &str) -> Self {
        match (group, kind) {
            ("apps", "Deployment") => Self::Deployment,
            ("apps", "StatefulSet") => Self::StatefulSet,
            ("apps", "DaemonSet") => Self::DaemonSet,
            ("apps", "ReplicaSet") => Self::ReplicaSet,
            ("apps", "ControllerRevision") => Self::ControllerRevision,
            ("batch", "Job") => Self::Job,
            ("", "Pod") => Self::Pod,
            ("", "PersistentVolumeClaim") => Self::Claim,
            ("", "Service") => Self::Service,
            ("", "Namespace") => Self::Namespace,
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Self::Crd,
            ("apiregistration.k8s.io", "APIService") => Self::ApiService,
            ("storage.k8s.io", "StorageClass") => Self::StorageClass,
            _ if !group.contains('.') => Self::Plain,
            _ if group.strip_suffix(".k8s.io").is_some_and(|group| BUILT_IN.contains(&group)) => Self::Plain,
            _ => Self::Custom,
        }
    }

    pub fn read(self, object: &Value, reading: &mut Reading) {
        match self {
            Self::Deployment => deployment::read(object, reading),
            Self::StatefulSet => stateful_set::read(object, reading),
            Self::DaemonSet => daemon_set::read(object, reading),
            Self::ControllerRevision => daemon_set::read_revision(object, reading),
            Self::ReplicaSet => replica_set::read(object, reading),
            Self::Job => job::read(object, reading),
            Self::Pod => pod::read(object, reading),
            Self::Claim => claim::read(object, reading),
            Self::Service => service::read(object, reading),
            Self::Crd => crd::read(object, reading),
            Self::ApiService => api_service::read(object, reading),
            Self::Namespace => namespace::read(object, reading),
            Self::Custom => custom::read(object, reading),
            Self::StorageClass | Self::Plain => {}
        }
    }

    pub fn facts(self, object: &Value) -> Value {
        match self {
            Self::Deployment => deployment::facts(object),
            Self::StatefulSet => stateful_set::facts(object),
            Self::DaemonSet => daemon_set::facts(object),
            Self::ControllerRevision => daemon_set::revision_facts(object),
            Self::ReplicaSet => replica_set::facts(object),
            Self::Job => job::facts(object),
            Self::Pod => pod::facts(object),
            Self::Claim => claim::facts(object),
            Self::StorageClass => claim::class_facts(object),
            Self::Crd => crd::facts(object),
            Self::ApiService => api_service::facts(object),
            Self::Custom => custom::facts(object),
            Self::Service | Self::Namespace | Self::Plain => Value::Null,
        }
    }

    /// The feeds, beyond its own, that the rule will ask for.
    pub fn needs(self, seen: &Seen, namespace: &str) -> Vec<Feed> {
        let pods = Feed::pods(namespace);
        match self {
            Self::Deployment if has_pods(seen) && !seen.is("paused") => vec![pods, deployment::replica_sets(namespace)],
            Self::DaemonSet if has_pods(seen) => vec![pods, daemon_set::revisions(namespace)],
            Self::StatefulSet | Self::ReplicaSet if has_pods(seen) => vec![pods],
            Self::Job if !seen.is("suspended") => vec![pods],
            Self::Claim if claim::may_await_consumer(seen) => vec![claim::classes()],
            _ => Vec::new(),
        }
    }

    pub fn judge(self, case: &mut Case, seen: &Seen) -> Ruling {
        match self {
            Self::Deployment => deployment::judge(case, seen),
            Self::StatefulSet => stateful_set::judge(case, seen),
            Self::DaemonSet => daemon_set::judge(case, seen),
            Self::ReplicaSet => replica_set::judge(case, seen),
            Self::Job => job::judge(case, seen),
            Self::Pod => pod::judge(case, seen),
            Self::Claim => Ok(claim::judge(case, seen)),
            Self::Service => Ok(service::judge(seen)),
            Self::Crd => Ok(crd::judge(case, seen)),
            Self::ApiService => Ok(api_service::judge(seen)),
            Self::Namespace => Ok(namespace::judge(seen)),
            Self::Custom => Ok(custom::judge(case, seen)),
            Self::StorageClass | Self::ControllerRevision | Self::Plain => Ok(Outcome::ready("read back")),
        }
    }
}
