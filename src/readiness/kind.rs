//! The kinds that readiness tells apart.

use super::health::Rules;
use crate::{document::policy::HealthRule, model::ObjectId};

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
    Budget,
    Autoscaler,
    /// Judged by a health rule.
    Custom,
    StorageClass,
    ControllerRevision,
    Plain,
}

impl Kind {
    pub fn of(id: &ObjectId) -> Self {
        Self::named(&id.group, &id.kind)
    }

    /// The policy's health rules may be for built-in kinds too, unless their pods prove them.
    pub fn under(rules: Rules, id: &ObjectId) -> Self {
        match Self::of(id) {
            kind if kind.has_pods() => kind,
            _ if HealthRule::for_object(rules.policy, id).is_some() => Self::Custom,
            kind => kind,
        }
    }

    pub fn has_pods(self) -> bool {
        matches!(
            self,
            Self::Deployment
                | Self::StatefulSet
                | Self::DaemonSet
                | Self::ReplicaSet
                | Self::Job
                | Self::Pod
        )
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
            ("policy", "PodDisruptionBudget") => Self::Budget,
            ("autoscaling", "HorizontalPodAutoscaler") => Self::Autoscaler,
            _ if !group.contains('.') => Self::Plain,
            _ if group
                .strip_suffix(".k8s.io")
                .is_some_and(|group| BUILT_IN.contains(&group)) =>
            {
                Self::Plain
            }
            _ => Self::Custom,
        }
    }
}
