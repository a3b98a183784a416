//! Giving each locked object its place in one cluster.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;

use crate::{
    cluster::{Address, Discovery, Fault, Resource},
    diff::{Hook, Rank, describe_locked, with_a_field},
    document::{Lock, LockRef, Locked, Stored},
    model::{Code, Error, Json, ObjectId, Result, split_api_version},
};

pub struct Item<'a> {
    source: &'a Value,
    pub address: Address,
    pub rank: Rank,
    pub locked: Locked,
    pub hook: Option<Hook>,
}

impl Item<'_> {
    pub fn id(&self) -> &ObjectId {
        &self.address.id
    }

    pub fn api_version(&self) -> &str {
        self.source.text("/apiVersion")
    }

    pub fn source(&self) -> &Value {
        self.source
    }

    /// The locked object with its namespace written in, since kubectl's `-n` would refuse every other.
    pub fn placed(&self) -> Value {
        in_namespace(self.source, &self.id().namespace)
    }

    pub fn to_send(&self) -> Value {
        with_a_field(self.placed())
    }

    pub fn error(&self, fault: &Fault) -> Error {
        // One dead server is one problem, not one for each object.
        if fault.status().is_some() {
            fault.error().about(self.id())
        } else {
            fault.error()
        }
    }

    pub fn is_ephemeral(&self) -> bool {
        self.id().is_job() && !self.source.at("/spec/ttlSecondsAfterFinished").is_null()
    }
}

pub fn in_namespace(object: &Value, namespace: &str) -> Value {
    let mut placed = object.clone();
    if let Some(metadata) = placed.get_mut("metadata").and_then(Value::as_object_mut) {
        match namespace {
            "" => metadata.remove("namespace"),
            _ => metadata.insert("namespace".into(), namespace.into()),
        };
    }
    placed
}

/// An object of an unknown kind, as it was written. The rest can still be planned.
pub type Unplaced = (ObjectId, Error);

pub fn place<'a>(
    lock: &'a Stored<Lock>,
    named: &LockRef,
    home: &str,
    discovery: &Discovery,
) -> Result<(Vec<Item<'a>>, Vec<Unplaced>)> {
    let crds: HashMap<(&str, &str), &Value> = (lock
        .objects
        .iter()
        .filter(|object| ObjectId::of(object).is_crd()))
    .map(|crd| ((crd.text("/spec/group"), crd.text("/spec/names/kind")), crd))
    .collect();
    let (mut items, mut unplaced, mut seen) = (Vec::new(), Vec::new(), HashMap::new());
    for source in &lock.objects {
        let (written, api_version) = (ObjectId::of(source), source.text("/apiVersion"));
        let defined = || {
            if discovery.unavailable.contains(&written.group) {
                return None;
            }
            let crd = crds.get(&(&written.group, &written.kind))?;
            Resource::defined_by(crd, split_api_version(api_version).1).map(Arc::new)
        };
        let Some(resource) = discovery
            .exact(api_version, &written.kind)
            .cloned()
            .or_else(defined)
        else {
            let problem = discovery
                .unknown(&written.group, &written.kind)
                .about(&written);
            unplaced.push((written, problem));
            continue;
        };
        let namespace = match (resource.namespaced, written.namespace.as_str()) {
            (false, _) => "",
            (true, "") => home,
            (true, own) => own,
        };
        let id = ObjectId {
            namespace: namespace.into(),
            ..written.clone()
        };
        if let Some(twin) = seen.insert(id.clone(), written.clone()) {
            return Err(Error::input(
                Code::DuplicateObject,
                format!("{twin} and {written} in the lock are both {id} here"),
            )
            .hint("keep one of them in the manifests"));
        }
        let (rank, locked) = (Rank::of(source)?, describe_locked(source, named.origin()));
        items.push(Item {
            source,
            address: Address { id, resource },
            rank,
            locked,
            hook: Hook::of(source)?,
        });
    }
    Ok((items, unplaced))
}
