//! The kinds that readiness tells apart.

use crate::model::ObjectId;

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
