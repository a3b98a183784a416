//! The objects, and the rules by which they come and go.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use serde_json::{Value, json};

use super::kinds::Kind;
use crate::model::{Json, ObjectId};

/// One version of an object. It never changes, so the log can share it.
#[derive(Debug)]
pub struct Object {
    pub id: ObjectId,
    pub uid: String,
    pub body: Value,
    /// The uids in its owner references.
    pub owners: Vec<String>,
    pub terminating: bool,
    text: OnceLock<String>,
    metadata_text: OnceLock<String>,
}

impl Object {
    pub fn text(&self) -> &str {
        self.text.get_or_init(|| self.body.to_string())
    }

    pub fn metadata_text(&self) -> &str {
        self.metadata_text
            .get_or_init(|| format!(r#"{{"metadata":{}}}"#, self.body["metadata"]))
    }

    pub fn is_managed_by(&self, manager: &str) -> bool {
        self.body
            .list("/metadata/managedFields")
            .iter()
            .any(|entry| entry["manager"] == manager)
    }

    /// Whether `other` lives in this Namespace, or is a resource of this CRD.
    pub fn contains(&self, other: &Self) -> bool {
        self.id.is_namespace() && other.id.namespace == self.id.name
            || self.id.is_crd() && Kind::WIDGET.includes(&other.id)
    }

    /// A selector has terms like `key`, `key=value` and `key in (one,other)`.
    pub fn matches(&self, selector: &str) -> bool {
        let mut in_brackets = false;
        let ends_a_term = |character| {
            in_brackets = character == '(' || in_brackets && character != ')';
            character == ',' && !in_brackets
        };
        let labels = &self.body["metadata"]["labels"];
        selector.split(ends_a_term).all(|term| {
            if let Some((key, values)) = term.split_once(" in (") {
                values
                    .trim_end_matches(')')
                    .split(',')
                    .any(|value| labels[key] == value)
            } else if let Some((key, value)) = term.split_once('=') {
                labels[key] == value
            } else {
                !labels[term].is_null()
            }
        })
    }
}

#[derive(Clone, Default)]
pub struct Store {
    objects: BTreeMap<ObjectId, Arc<Object>>,
    /// Rises with every change. Uids and resource versions are made from it.
    pub version: u64,
}

impl Store {
    pub fn get(&self, id: &ObjectId) -> Option<&Arc<Object>> {
        self.objects.get(id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.values()
    }

    pub fn of_kind(&self, kind: &Kind) -> Vec<Arc<Object>> {
        self.all()
            .filter(|object| kind.includes(&object.id))
            .cloned()
            .collect()
    }

    pub fn has_uid(&self, uid: &str) -> bool {
        self.all().any(|object| object.uid == uid)
    }

    pub fn serves(&self, kind: &Kind) -> bool {
        *kind != Kind::WIDGET
            || self
                .get(&Kind::widget_crd())
                .is_some_and(|crd| !crd.body["status"].is_null())
    }

    /// Fills in what the server sets on a write, but for the resource version. A body without a uid is a new object.
    pub fn admit(&self, mut body: Value) -> Value {
        let id = ObjectId::of(&body);
        if body.uid().is_empty() {
            body["metadata"]["uid"] = format!("uid-{}", self.version + 1).into();
        }
        if id.is_namespace() && body["status"].is_null() {
            body["status"] = json!({"phase": "Active"});
        }
        if !body["spec"].is_null()
            && self
                .get(&id)
                .is_none_or(|old| old.body["spec"] != body["spec"])
        {
            body["metadata"]["generation"] = (body.int("/metadata/generation") + 1).into();
        }
        body
    }

    /// As on a real server, a write that changes nothing leaves the resource version alone.
    pub fn put(&mut self, body: Value) -> Arc<Object> {
        let mut body = self.admit(body);
        let id = ObjectId::of(&body);
        if let Some(same) = self.get(&id).filter(|old| old.body == body) {
            return same.clone();
        }
        self.version += 1;
        // No stored object has version 1.
        body["metadata"]["resourceVersion"] = (self.version + 1).to_string().into();
        let object = Arc::new(Object {
            id: id.clone(),
            uid: body.uid().into(),
            owners: body
                .list("/metadata/ownerReferences")
                .iter()
                .map(|owner| owner.text("/uid").into())
                .collect(),
            terminating: body.is_terminating(),
            body,
            text: OnceLock::new(),
            metadata_text: OnceLock::new(),
        });
        self.objects.insert(id, object.clone());
        object
    }

    /// Does nothing if the object is not there.
    pub fn update(&mut self, id: &ObjectId, change: impl FnOnce(&mut Value)) {
        if let Some(object) = self.get(id) {
            let mut body = object.body.clone();
            change(&mut body);
            self.put(body);
        }
    }

    /// An object that a finalizer or its contents hold is only marked.
    pub fn delete(&mut self, id: &ObjectId) {
        let Some(object) = self.get(id) else { return };
        let has_contents = id.is_container() && self.all().any(|other| object.contains(other));
        if !has_contents && object.body.list("/metadata/finalizers").is_empty() {
            self.remove(id);
        } else if !object.terminating {
            self.update(id, |body| {
                body["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into()
            });
        }
    }

    pub fn remove(&mut self, id: &ObjectId) {
        self.version += 1;
        self.objects.remove(id);
    }

    /// What the cluster takes along with the object of this uid, at any depth. That object may be gone already.
    pub fn dependants(&self, uid: &str) -> Vec<Arc<Object>> {
        let root = self.all().find(|object| object.uid == uid);
        let is_direct = |other: &&Arc<Object>| {
            other.owners.iter().any(|owner| owner == uid)
                || root.is_some_and(|root| root.contains(other))
        };
        let mut found = Vec::new();
        for direct in self.all().filter(is_direct) {
            found.push(direct.clone());
            found.extend(self.dependants(&direct.uid));
        }
        found
    }
}
