//! The kinds that the cluster can serve.

use serde_json::{Value, json};

use crate::model::ObjectId;

#[derive(Debug, PartialEq, Eq)]
pub struct Kind {
    pub group: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    /// What scripts call it.
    pub short: &'static str,
    pub namespaced: bool,
    pub has_status: bool,
}

impl Kind {
    pub const NAMESPACE: Self = Self {
        namespaced: false,
        ..Self::new("", "Namespace", "namespaces", "ns")
    };
    pub const CONFIG_MAP: Self = Self {
        has_status: false,
        ..Self::new("", "ConfigMap", "configmaps", "cm")
    };
    pub const SECRET: Self = Self {
        has_status: false,
        ..Self::new("", "Secret", "secrets", "secret")
    };
    pub const POD: Self = Self::new("", "Pod", "pods", "pod");
    pub const DEPLOYMENT: Self = Self::new("apps", "Deployment", "deployments", "deployment");
    pub const REPLICA_SET: Self = Self::new("apps", "ReplicaSet", "replicasets", "rs");
    pub const CRD: Self = Self {
        namespaced: false,
        ..Self::new(
            "apiextensions.k8s.io",
            "CustomResourceDefinition",
            "customresourcedefinitions",
            "crd",
        )
    };
    /// The one custom resource. It is served while its CRD is established.
    pub const WIDGET: Self = Self::new("example.test", "Widget", "widgets", "widget");

    /// The kinds of a group stand together.
    pub const ALL: &[Self] = &[
        Self::NAMESPACE,
        Self::CONFIG_MAP,
        Self::SECRET,
        Self::POD,
        Self::DEPLOYMENT,
        Self::REPLICA_SET,
        Self::CRD,
        Self::WIDGET,
    ];

    const fn new(
        group: &'static str,
        name: &'static str,
        plural: &'static str,
        short: &'static str,
    ) -> Self {
        Self {
            group,
            name,
            plural,
            short,
            namespaced: true,
            has_status: true,
        }
    }

    pub fn of(id: &ObjectId) -> &'static Self {
        Self::ALL
            .iter()
            .find(|kind| kind.includes(id))
            .expect("a kind that the simulator has")
    }

    pub fn includes(&self, id: &ObjectId) -> bool {
        id.kind == self.name
    }

    pub fn id(&self, namespace: &str, name: &str) -> ObjectId {
        ObjectId::new(
            self.group,
            self.name,
            if self.namespaced { namespace } else { "" },
            name,
        )
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() {
            "v1".into()
        } else {
            format!("{}/v1", self.group)
        }
    }

    pub fn widget_crd() -> ObjectId {
        Self::CRD.id("", "widgets.example.test")
    }

    /// The aggregated discovery document of these kinds.
    pub fn discovery(kinds: &[&Self]) -> String {
        let group = |kinds: &[&Self]| {
            let resources: Vec<Value> = kinds.iter().map(|kind| kind.resource()).collect();
            json!({"metadata": {"name": kinds[0].group}, "versions": [{"version": "v1", "resources": resources}]})
        };
        let groups: Vec<Value> = kinds
            .chunk_by(|one, next| one.group == next.group)
            .map(group)
            .collect();
        json!({"kind": "APIGroupDiscoveryList", "items": groups}).to_string()
    }

    fn resource(&self) -> Value {
        let mut resource = json!({
            "resource": self.plural,
            "responseKind": {"kind": self.name},
            "scope": if self.namespaced { "Namespaced" } else { "Cluster" },
            "verbs": ["list", "delete"],
        });
        if self.has_status {
            resource["subresources"] = json!([{"subresource": "status"}]);
        }
        resource
    }
}
