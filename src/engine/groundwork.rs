//! What the releases that this one needs will have brought about by the time that it is applied.

use serde_json::Value;

use super::promised;
use crate::{
    cluster::{Discovery, Resource},
    diff::Stage,
    document::{Action, Lock, Plan},
    model::{Json, ObjectId, split_api_version},
};

/// What the plan of one needed release brings.
pub struct Groundwork {
    pub release: String,
    /// The namespaces that it creates.
    pub namespaces: Vec<String>,
    /// The objects that it writes and that could bring a kind.
    objects: Vec<Value>,
}

impl Groundwork {
    pub fn of(plan: &Plan, lock: &Lock) -> Self {
        let created = plan.changes.iter().filter(|it| it.action == Action::Create);
        let namespaces = created
            .filter(|change| change.object.is_namespace())
            .map(|change| change.object.name.clone())
            .chain(
                plan.creates_namespace
                    .then(|| plan.release.namespace.clone()),
            );
        let is_written = |object: &&Value| {
            let id = ObjectId::of(object);
            let is_it = |other: &ObjectId| other.is(&id.group, &id.kind) && other.name == id.name;
            let is_data = id.group.is_empty() && Stage::of(&id) != Stage::Workloads;
            !is_data && plan.changes.iter().any(|change| is_it(&change.object))
        };
        Self {
            release: plan.release.name.clone(),
            namespaces: namespaces.collect(),
            objects: lock.objects.iter().filter(is_written).cloned().collect(),
        }
    }

    /// The CRD of this object's kind, if that is written.
    pub fn crd_of(&self, id: &ObjectId) -> Option<&Value> {
        self.objects.iter().find(|crd| {
            ObjectId::of(crd).is_crd()
                && crd.text("/spec/group") == id.group
                && crd.text("/spec/names/kind") == id.kind
        })
    }

    /// How `object` will be served, if this brings its kind.
    pub fn resource_for(&self, object: &Value, discovery: &Discovery) -> Option<Resource> {
        match self.crd_of(&ObjectId::of(object)) {
            Some(crd) => Resource::defined_by(crd, split_api_version(object.text("/apiVersion")).1),
            None => promised::promise(object, &self.objects, discovery).map(|it| it.resource),
        }
    }
}
