//! Giving each locked object its place in one cluster.

use std::{borrow::Cow, collections::HashMap, sync::Arc};

use jiff::Timestamp;
use serde_json::Value;

use super::{idle, nulls::Nulls};
use crate::{
    cluster::{Address, Cluster, Fault, Resource},
    diff::{self, FieldPath, Hook, Rank, Sharing, Yielded, describe_locked, with_a_field},
    document::{
        Entry, Lock, LockRef, Locked, SharedField, Stored, policy::Ignore, rollout::Reading,
    },
    engine::{groundwork::Groundwork, promised},
    manifest::HOOK_EVENTS,
    model::{Code, Error, Json, ObjectId, Result, split_api_version},
    readiness::{self, Rules},
};

pub struct Item<'a> {
    as_locked: &'a Value,
    /// Without the nulls that mean "absent".
    source: Cow<'a, Value>,
    pub address: Address,
    pub rank: Rank,
    pub locked: Locked,
    pub hook: Option<Hook>,
    pub rules: Rules<'a>,
    pub sharing: Sharing,
    /// The objects that are to bring its kind, where that is not served yet and no CRD in the lock defines it.
    pub promised_by: Vec<ObjectId>,
    /// The lock's hooks that have the same name. If an ordinary object has it too, that is the item itself.
    pub twins: Vec<Item<'a>>,
}

impl Item<'_> {
    pub fn id(&self) -> &ObjectId {
        &self.address.id
    }

    pub fn api_version(&self) -> &str {
        self.source.text("/apiVersion")
    }

    pub fn as_locked(&self) -> &Value {
        self.as_locked
    }

    pub fn source(&self) -> &Value {
        &self.source
    }

    /// The locked object with its namespace written in, since kubectl's `-n` would refuse every other.
    pub fn placed(&self) -> Value {
        in_namespace(&self.source, &self.id().namespace)
    }

    /// The same with its nulls, as plans show it and earlier locks have it.
    pub fn placed_as_locked(&self) -> Value {
        in_namespace(self.as_locked, &self.id().namespace)
    }

    pub fn entry(&self, live: &Value, manager: &str) -> Entry {
        let shared = self.sharing.fields(&self.source, live, manager);
        diff::entry_with_shared(self.id(), live, manager, self.locked.clone(), shared)
    }

    /// Whether reading back `object`, which is this item's manifest or its live form, is not proof enough.
    pub fn needs_proof(&self, object: &Value) -> bool {
        readiness::needs_proof_of(self.rules, object, self.address.resource.has_status)
    }

    /// A reading, if the object has a rollout to prove. The ceremony puts its id in when it has one.
    pub fn first_reading(&self, live: &Value) -> Option<Reading> {
        self.needs_proof(live)
            .then(|| readiness::reading(self.rules, "", 1, Timestamp::now(), live))
    }

    /// The fields that a write leaves to others. `last` is how the object was locked when it was last written.
    pub fn yielded(
        &self,
        last: Option<&Locked>,
        live: &Value,
        manager: &str,
        is_unchanged: impl Fn(&FieldPath, &SharedField) -> bool,
    ) -> Yielded {
        let delegated = diff::yielded_paths(&self.source, &self.locked, last, live, manager);
        let mut yielded = Yielded::omitting(delegated);
        (self.sharing).yield_to_others(&mut yielded, &self.source, live, manager, is_unchanged);
        yielded
    }

    pub fn is_covered_by(&self, rule: &Ignore, home: &str) -> bool {
        let resource = &self.address.resource;
        (rule.object.as_ref()).is_none_or(|object| resource.is_named_by(object, self.id(), home))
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
    cluster: &Cluster,
    lock: &'a Stored<Lock>,
    named: &LockRef,
    home: &str,
    groundwork: &[&Groundwork],
) -> Result<(Vec<Item<'a>>, Vec<Unplaced>)> {
    let (discovery, mut nulls) = (cluster.discovery()?, Nulls::new(cluster));
    let crds: HashMap<(&str, &str), &Value> = (lock
        .objects
        .iter()
        .filter(|object| ObjectId::of(object).is_crd()))
    .map(|crd| ((crd.text("/spec/group"), crd.text("/spec/names/kind")), crd))
    .collect();
    let (mut items, mut unplaced, mut seen) = (Vec::<Item<'a>>::new(), Vec::new(), HashMap::new());
    let mut promises = Vec::new();
    for (index, as_locked) in lock.objects.iter().enumerate() {
        let (written, api_version) = (ObjectId::of(as_locked), as_locked.text("/apiVersion"));
        let mut crd = crds.get(&(&written.group, &written.kind)).copied();
        let mut resource = discovery.exact(api_version, &written.kind).cloned();
        if resource.is_none() && !discovery.unavailable.contains(&written.group) {
            if let Some(crd) = crd {
                resource =
                    Resource::defined_by(crd, split_api_version(api_version).1).map(Arc::new);
            } else if let Some(promise) = promised::promise(as_locked, &lock.objects, &discovery) {
                resource = Some(Arc::new(promise.resource));
                promises.push((items.len(), promise.by));
            } else {
                let brought = |it: &&Groundwork| it.resource_for(as_locked, &discovery);
                resource = groundwork.iter().find_map(brought).map(Arc::new);
                crd = groundwork.iter().find_map(|it| it.crd_of(&written));
            }
        }
        let Some(resource) = resource else {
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
        let key = (id.clone(), as_locked.annotation(HOOK_EVENTS));
        if let Some(twin) = seen.insert(key, written.clone()) {
            return Err(Error::input(
                Code::DuplicateObject,
                format!("{twin} and {written} in the lock are both {id} here"),
            )
            .hint("keep one of them in the manifests"));
        }
        items.push(Item {
            as_locked,
            source: nulls.dropped_from(as_locked, &resource, crd)?,
            address: Address { id, resource },
            rank: Rank::of(as_locked)?,
            locked: describe_locked(as_locked, &diff::masked_fields(lock, index), named.origin()),
            hook: Hook::of(as_locked)?,
            rules: Rules::of(lock.policy.as_ref()),
            sharing: Sharing::default(),
            promised_by: Vec::new(),
            twins: Vec::new(),
        });
    }
    for (index, by) in promises {
        let brings_it = |item: &&Item<'_>| by.iter().any(|it| std::ptr::eq(*it, item.as_locked));
        items[index].promised_by = (items.iter().filter(brings_it))
            .map(|item| item.id().clone())
            .collect();
    }
    let placed: Vec<(&str, &Value)> = (items.iter())
        .map(|item| (item.id().namespace.as_str(), item.source()))
        .collect();
    let may_idle = idle::may_idle(cluster, &discovery, &placed);
    let ignored = lock.policy.iter().flat_map(|policy| &policy.ignore);
    for item in &mut items {
        let rules = ignored
            .clone()
            .filter(|rule| item.is_covered_by(rule, home));
        let rules = rules.cloned().collect();
        item.sharing = Sharing::new(item.id(), rules, may_idle.contains(item.id()));
    }
    Ok((with_twins_joined(items), unplaced))
}

fn with_twins_joined(items: Vec<Item<'_>>) -> Vec<Item<'_>> {
    let (mut joined, mut places) = (Vec::<Item<'_>>::new(), HashMap::new());
    for mut item in items {
        let place = *places.entry(item.id().clone()).or_insert(joined.len());
        let Some(first) = joined.get_mut(place) else {
            joined.push(item);
            continue;
        };
        if item.hook.is_none() {
            std::mem::swap(first, &mut item);
            first.twins = std::mem::take(&mut item.twins);
        }
        first.twins.push(item);
    }
    joined
}
