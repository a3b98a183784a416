//! What other people do to the cluster.

use serde_json::{Value, json};

use super::{
    apply::merge,
    controllers::owner_references,
    kinds::Kind,
    store::{Object, Store},
};
use crate::model::{Json, ObjectId, Release};

/// A Pod is named by the start of its name. An edit of what is not there does nothing.
#[derive(Debug, Clone)]
pub enum Edit {
    Create {
        manifest: Value,
        owner: Option<ObjectId>,
    },
    /// Takes over the `revision` label, which every manifest sets.
    Patch(ObjectId),
    Delete(ObjectId),
    /// `kubectl delete --cascade=orphan`.
    DeleteLeavingDependants(ObjectId),
    /// The same content, with a new uid and another manager.
    Recreate(ObjectId),
    /// From a backup: a new uid, and the same managers.
    Restore(ObjectId),
    AddFinalizer(ObjectId),
    RemoveFinalizer(ObjectId),
    /// Overwrites the data of a ConfigMap.
    Damage(ObjectId),
    /// Removes every finalizer, and deletes whatever has an `app` label and belongs to no release.
    CleanUp,
}

const PERSON: &str = "kubectl";

impl Edit {
    pub fn make(&self, store: &mut Store) {
        match self {
            Self::Create { manifest, owner } => create(store, manifest, owner.as_ref()),
            Self::Patch(id) => each(store, id, patch),
            Self::Delete(id) => each(store, id, |store, object| store.delete(&object.id)),
            Self::DeleteLeavingDependants(id) => each(store, id, delete_leaving_dependants),
            Self::Recreate(id) => each(store, id, |store, object| {
                make_anew(store, object, Some(PERSON))
            }),
            Self::Restore(id) => each(store, id, |store, object| make_anew(store, object, None)),
            Self::AddFinalizer(id) => each(store, id, |store, object| {
                if !object.terminating {
                    store.update(&object.id, |body| {
                        body["metadata"]["finalizers"] = json!(["example.test/hold"])
                    });
                }
            }),
            Self::RemoveFinalizer(id) => each(store, id, remove_finalizers),
            Self::Damage(id) => store.update(id, |body| body["data"] = json!({"key": "garbage"})),
            Self::CleanUp => clean_up(store),
        }
    }
}

fn each(store: &mut Store, wanted: &ObjectId, edit: impl Fn(&mut Store, &Object)) {
    for object in store.of_kind(Kind::of(wanted)) {
        let is_its_pod = Kind::POD.includes(wanted) && object.id.name.starts_with(&wanted.name);
        if object.id.namespace == wanted.namespace && (object.id.name == wanted.name || is_its_pod)
        {
            edit(store, &object);
        }
    }
}

fn create(store: &mut Store, manifest: &Value, owner: Option<&ObjectId>) {
    let id = ObjectId::of(manifest);
    let has_a_place =
        id.namespace.is_empty() || store.get(&ObjectId::of_namespace(&id.namespace)).is_some();
    if store.get(&id).is_some() || !has_a_place || !store.serves(Kind::of(&id)) {
        return;
    }
    let Ok(mut body) = merge(None, manifest, PERSON, true) else {
        return;
    };
    if let Some(owner) = owner {
        let Some(owner) = store.get(owner) else {
            return;
        };
        body["metadata"]["ownerReferences"] = owner_references(owner);
    }
    store.put(body);
}

fn patch(store: &mut Store, object: &Object) {
    let patch = json!({"metadata": {"labels": {"revision": "patched"}}});
    if let Ok(patched) = merge(Some(&object.body), &patch, "kubectl-patch", true) {
        store.put(patched);
    }
}

fn delete_leaving_dependants(store: &mut Store, owner: &Object) {
    let owned: Vec<_> = store
        .all()
        .filter(|object| object.owners.contains(&owner.uid))
        .cloned()
        .collect();
    for object in owned {
        store.update(&object.id, |body| remove_metadata(body, "ownerReferences"));
    }
    store.delete(&owner.id);
}

fn make_anew(store: &mut Store, object: &Object, new_manager: Option<&str>) {
    if object.terminating {
        return;
    }
    let mut body = object.body.clone();
    for field in ["uid", "generation"] {
        remove_metadata(&mut body, field);
    }
    if let Some(manager) = new_manager {
        for entry in body["metadata"]["managedFields"]
            .as_array_mut()
            .into_iter()
            .flatten()
        {
            entry["manager"] = manager.into();
        }
    }
    if Kind::DEPLOYMENT.includes(&object.id) || Kind::WIDGET.includes(&object.id) {
        body["status"] = json!({});
    }
    store.remove(&object.id);
    store.put(body);
}

fn remove_finalizers(store: &mut Store, object: &Object) {
    if !object.body.list("/metadata/finalizers").is_empty() {
        store.update(&object.id, |body| remove_metadata(body, "finalizers"));
        if object.terminating {
            store.delete(&object.id);
        }
    }
}

fn clean_up(store: &mut Store) {
    let all: Vec<_> = store.all().cloned().collect();
    for object in all {
        remove_finalizers(store, &object);
        let mut managers = object.body.list("/metadata/managedFields").iter();
        let is_released =
            managers.any(|entry| entry.text("/manager").starts_with(Release::MANAGER_PREFIX));
        if !is_released && object.owners.is_empty() && object.matches("app") {
            store.delete(&object.id);
        }
    }
}

fn remove_metadata(body: &mut Value, field: &str) {
    if let Some(metadata) = body["metadata"].as_object_mut() {
        metadata.remove(field);
    }
}
