//! What the assessment of every object shares: whose each one is, and what the operator has allowed.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::place::Item;
use crate::{
    cluster::{Cluster, Discovery, RELEASE_LABEL},
    diff::{self, FieldPath},
    document::{Action, Change, Choices, Conflict, Entry, Lock, LockRef, Predecessor, Stored},
    engine::state::ReleaseState,
    model::{Code, Digest, Error, Json, ObjectId, ObjectRef, Release, Result},
    safe_fs::quoted,
};

pub struct Assessor<'a> {
    pub cluster: &'a Cluster,
    pub release: &'a Release,
    pub manager: String,
    pub choices: &'a Choices,
    pub inventory: &'a [Entry],
    entries: HashMap<&'a ObjectId, &'a Entry>,
    /// This lock is the one that was tried last.
    pub repeated: bool,
    pub(super) last_lock: Option<Digest>,
    pub(super) last_lock_succeeded: bool,
    /// The namespaces that the lock has, or that the ceremony may create.
    pub(super) own_namespaces: HashSet<String>,
    /// The changed objects and the Secrets as the last lock had them, where that lock was found.
    pub earlier: HashMap<ObjectId, Value>,
}

impl<'a> Assessor<'a> {
    pub fn new(
        cluster: &'a Cluster,
        state: &'a ReleaseState,
        lock: &Stored<Lock>,
        named: &LockRef,
        choices: &'a Choices,
    ) -> Self {
        let status = state.status();
        let last_success = status.succeeded.last().map(|success| &success.lock);
        let (release, last_lock) = (&state.slot.release, status.lock.as_ref());
        let namespaces = lock.objects.iter().filter(|it| it["kind"] == "Namespace");
        let home = choices
            .create_namespace
            .then_some(release.namespace.as_str());
        cluster.secrets.learn_lock(lock);
        Self {
            cluster,
            release,
            manager: release.field_manager(),
            choices,
            inventory: state.inventory(),
            entries: state
                .inventory()
                .iter()
                .map(|entry| (&entry.object, entry))
                .collect(),
            // A delete hook is due whether or not it has run for this lock before.
            repeated: last_lock == Some(named) && !choices.retire_all,
            last_lock: last_lock.map(|last| last.origin()),
            last_lock_succeeded: last_success == last_lock,
            own_namespaces: namespaces
                .map(Json::name)
                .chain(home)
                .map(Into::into)
                .collect(),
            earlier: HashMap::new(),
        }
    }

    pub fn entry(&self, id: &ObjectId) -> Option<&'a Entry> {
        self.entries.get(id).copied()
    }

    /// Whether the inventory has this very object.
    pub fn lists(&self, id: &ObjectId, live: &Value) -> bool {
        self.entry(id).is_some_and(|entry| entry.uid == live.uid())
    }

    /// The fields that depend on decrypted values, now or when the object was last written.
    pub fn masked_fields(&self, item: &Item<'_>) -> Vec<FieldPath> {
        let earlier = self
            .entry(item.id())
            .into_iter()
            .flat_map(|entry| &entry.locked.masked);
        let all = item.locked.masked.iter().chain(earlier);
        all.map(|keys| FieldPath::from_keys(keys)).collect()
    }

    fn is_among(&self, chosen: &[ObjectRef], id: &ObjectId) -> bool {
        let names = |discovery: std::sync::Arc<Discovery>| {
            (chosen.iter()).any(|reference| discovery.names(reference, id, &self.release.namespace))
        };
        !chosen.is_empty() && self.cluster.discovery().is_ok_and(names)
    }

    /// The server's warnings, as they are shown.
    pub fn warnings_about(&self, item: &Item<'_>, warnings: &[String]) -> Vec<String> {
        let shown = |text: &String| format!("{}: {}", item.id(), self.cluster.secrets.redact(text));
        warnings.iter().map(shown).collect()
    }

    pub fn may_replace(&self, id: &ObjectId) -> bool {
        self.is_among(&self.choices.replace, id)
    }

    pub fn may_force(&self, id: &ObjectId) -> bool {
        self.choices.force_conflicts || self.is_among(&self.choices.force_conflicts_of, id)
    }

    /// Whether the control plane makes this object in every namespace, and the namespace is the release's.
    pub fn comes_with_its_namespace(&self, id: &ObjectId) -> bool {
        id.is_in_every_namespace() && self.own_namespaces.contains(&id.namespace)
    }

    /// Whether it is such an object, and nobody else has written to it. That is taken over without `--adopt`.
    pub fn is_untouched_default(&self, id: &ObjectId, live: &Value) -> bool {
        self.comes_with_its_namespace(id) && diff::managers(live).all(diff::is_control_plane)
    }

    /// `false` means that it is to be adopted.
    pub(super) fn is_ours(&self, id: &ObjectId, live: &Value) -> Result<bool> {
        if id.is("", "ConfigMap")
            && live.label(RELEASE_LABEL).is_some()
            && Release::name_in(&id.name).is_some()
        {
            return Err(Error::refused(
                Code::ForeignObject,
                format!("{id} is a release's head or record"),
            )
            .hint("rename your ConfigMap"));
        }
        match diff::owning_release(live, &self.manager).map(|owner| (owner, owner.split_once('/').unwrap_or_default()))
        {
            Some((owner, _)) if owner == self.release.to_string() => Ok(true),
            Some((owner, (namespace, name))) => {
                Err(Error::refused(Code::ForeignObject, format!("{id} belongs to release {owner}")).hint(format!(
                    "that release must let it go first: `kubectl ceremony retire {name} -n {namespace} --orphan {id}`"
                )))
            }
            // What was inherited from Helm or the predecessor is in the inventory before its fields are taken over.
            None if self.lists(id, live) && self.entry(id).is_some_and(|it| it.locked.from_helm) => Ok(false),
            None if self.lists(id, live) => {
                Ok(!diff::managers(live).any(|entry| entry["manager"] == Predecessor::FIELD_MANAGER))
            }
            None if self.choices.adopt || self.is_untouched_default(id, live) => Ok(false),
            None => {
                let maker =
                    diff::managers(live).next().map(|entry| format!(" (written by {})", entry.text("/manager")));
                Err(Error::refused(
                    Code::ForeignObject,
                    format!("{id} exists and is not this release's{}", maker.unwrap_or_default()),
                )
                .hint("add --adopt to take it over, or leave it out of the manifests"))
            }
        }
    }

    /// The conflicts that adoption does not already cover.
    pub(super) fn forced(
        &self,
        item: &Item<'_>,
        change: &Change,
        mut conflicts: Vec<Conflict>,
    ) -> Result<Vec<Conflict>> {
        conflicts.retain(|conflict| {
            change.action != Action::Adopt || !change.takes_over.contains(&conflict.manager)
        });
        if conflicts.is_empty() || self.may_force(item.id()) {
            return Ok(conflicts);
        }
        let owned: Vec<String> = conflicts
            .iter()
            .map(|conflict| format!("{} is managed by {}", conflict.path, conflict.manager))
            .collect();
        let or_ignore = if item.sharing.is_empty() {
            ", or list them under `ignore` in the policy"
        } else {
            ""
        };
        Err(Error::refused(
            Code::FieldConflict,
            format!("{}: {}", item.id(), owned.join("; ")),
        )
        .hint(format!(
            "add --force-conflicts={} to take those fields back, or leave them out of the manifests{or_ignore}",
            quoted(item.id().to_string().as_ref())
        )))
    }
}
