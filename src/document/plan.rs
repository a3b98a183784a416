//! The plan: what a lock would change in one cluster at one head.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{
    Action, Candidate, Commit, Document, LockRef, Membership, Retirement, Storage, Target,
    is_default,
    policy::{Governance, Policy},
    predecessor::Predecessor,
};
use crate::model::{Digest, ObjectId, ObjectRef, Packed, Release};

/// What a lock would change in one cluster at one head, with Secret values masked.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Plan {
    #[cfg_attr(test, schemars(extend("const" = Plan::SCHEMA)))]
    pub schema: String,
    pub release: Release,
    pub kind: Kind,
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub created_at: Timestamp,
    pub target: Target,
    /// The digest of the kubectl that made it.
    pub kubectl: Digest,
    pub base: Base,
    /// The predecessor's head that this takes over from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<Predecessor>,
    /// `None` for a retirement.
    pub lock: Option<LockRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// What would be stored if the one who made the plan applied it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,
    pub choices: Choices,
    pub summary: Summary,
    /// The release already is what the lock says, and was proved so: applying makes no receipt.
    pub nothing_to_do: bool,
    /// The home namespace is created first, without becoming one of the release's objects.
    pub creates_namespace: bool,
    pub changes: Vec<Change>,
    pub retirements: Vec<Retirement>,
    /// Objects that left the manifests and stay in the inventory.
    pub kept: Vec<ObjectId>,
    /// Objects that leave the inventory because they are already gone or no longer ours.
    pub forgotten: Vec<ObjectId>,
    pub retained: Vec<Retained>,
    pub warnings: Vec<String>,
    /// The lock that `--rollback-on-failure` would restore.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<LockRef>,
    /// Only for a lock that has Helm hooks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hooks: Option<Hooks>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Policy>,
    /// The rules recorded in the cluster, which govern this plan as well as the policy's.
    #[serde(default, skip_serializing_if = "Governance::is_empty")]
    pub recorded_rules: Governance,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<Membership>,
    /// It has to pass the promotion gate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gated: bool,
}

impl Document for Plan {
    const SCHEMA: &'static str = "ceremony/plan/v1";
    const NOUN: &'static str = "plan";

    fn check(&self) -> Result<(), String> {
        Release::new(&self.release.name, &self.release.namespace).map_err(|error| error.message)?;
        if self.kind == Kind::Rebuild || self.lock.is_none() != (self.kind == Kind::Retire) {
            return Err("its kind and its lock do not fit together".into());
        }
        if self.summary != Summary::of(&self.changes, self.summary.unchanged, &self.retirements) {
            return Err("its summary does not count its changes".into());
        }
        Ok(())
    }
}

impl Plan {
    /// The rules that the new lock brings. A retirement brings none, so the recorded ones stand. So does the recorded
    /// gate, unless this is a project's deploy.
    pub fn proposed_rules(&self) -> Governance {
        if matches!(self.kind, Kind::Retire | Kind::Rebuild) {
            return self.recorded_rules.clone();
        }
        let of_policy = self.policy.as_ref().map(Policy::governance);
        let after = match self.project.as_ref().and_then(|it| it.deploy.as_ref()) {
            Some(deploy) => deploy.after.clone(),
            None => self.recorded_rules.after.clone(),
        };
        Governance {
            after,
            ..of_policy.unwrap_or_default()
        }
    }

    pub fn candidate(&self) -> Option<&Candidate> {
        self.project.as_ref()?.candidate()
    }

    /// Whether it changes an object, the inventory or the rules. Recording a version or proving a rollout is no change.
    pub fn has_changes(&self) -> bool {
        let is_empty = self.changes.is_empty()
            && self.retirements.is_empty()
            && self.kept.is_empty()
            && self.forgotten.is_empty();
        !self.nothing_to_do && (!is_empty || self.proposed_rules() != self.recorded_rules)
    }

    /// The lock whose objects it writes: its own or, for a retirement, the one that has the hooks.
    pub fn lock_to_write(&self) -> Option<&LockRef> {
        self.lock
            .as_ref()
            .or(self.hooks.as_ref().and_then(|hooks| hooks.lock.as_ref()))
    }

    /// The hooks that it deletes when it succeeds.
    pub fn temporary_hooks(&self) -> &[ObjectId] {
        self.hooks.as_ref().map_or(&[], |hooks| &hooks.temporary)
    }

    /// Every object that this plan takes out of the release, replaced ones included.
    pub fn removals(&self) -> impl Iterator<Item = &Retirement> {
        self.changes
            .iter()
            .filter_map(|change| change.replaces.as_deref())
            .chain(&self.retirements)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Deploy,
    Rollback,
    Retire,
    Rebuild,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Hooks {
    pub occasion: Occasion,
    /// The hooks that do not fire on this occasion. They are neither written nor retired.
    pub skipped: Vec<ObjectId>,
    /// The hooks that are deleted once the ceremony has otherwise succeeded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub temporary: Vec<ObjectId>,
    /// The hook Jobs and Pods that are deleted if they fail.
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        rename = "deletedOnFailure"
    )]
    pub deleted_on_failure: Vec<ObjectId>,
    /// For a retirement, the lock that has the hooks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lock: Option<LockRef>,
}

/// What a ceremony is to a chart's hooks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    Install,
    Upgrade,
    /// The lock that succeeded last, again: its hooks have had their turn.
    Repeat,
    Rollback,
    /// `retire --all`.
    Delete,
}

/// The head that a plan was made against.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Base {
    pub generation: u64,
    pub receipt: Option<Digest>,
}

/// What the operator allowed. Applying a saved plan plans again with the same choices.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Choices {
    #[serde(skip_serializing_if = "is_default")]
    pub create_namespace: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub adopt: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub force_conflicts: bool,
    /// The objects for which conflicts are forced, where they are not for all.
    #[serde(skip_serializing_if = "is_default")]
    pub force_conflicts_of: Vec<ObjectRef>,
    #[serde(skip_serializing_if = "is_default")]
    pub remove_added: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub replace: Vec<ObjectRef>,
    #[serde(skip_serializing_if = "is_default")]
    pub retire_removed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub keep_removed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub allow_protected: Vec<ObjectRef>,
    #[serde(skip_serializing_if = "is_default")]
    pub rollback_on_failure: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub change_rules: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub retire: Vec<ObjectRef>,
    #[serde(skip_serializing_if = "is_default")]
    pub retire_all: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub orphan: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub keep_generated: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub regenerate: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub no_hooks: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub from_helm: bool,
    /// A take-over from Helm leaves Helm's release Secrets.
    #[serde(skip_serializing_if = "is_default")]
    pub keep_helm_records: bool,
    /// There is a new receipt even if nothing changes.
    #[serde(skip_serializing_if = "is_default")]
    pub prove_again: bool,
}

impl Choices {
    /// The choices for assessing objects during a ceremony: whatever is replaced is gone by then.
    pub fn once_replaced(&self) -> Self {
        Self {
            replace: Vec::new(),
            ..self.clone()
        }
    }
}

/// Counts of objects. An adoption or a replacement is an update.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Summary {
    pub create: usize,
    pub update: usize,
    pub unchanged: usize,
    pub retire: usize,
}

impl Summary {
    pub fn of(changes: &[Change], unchanged: usize, retirements: &[Retirement]) -> Self {
        let create = changes
            .iter()
            .filter(|change| change.action == Action::Create)
            .count();
        Self {
            create,
            update: changes.len() - create,
            unchanged,
            retire: retirements.len(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Change {
    pub object: ObjectId,
    pub api_version: String,
    pub action: Action,
    /// Of the live object; `None` for a create.
    pub uid: Option<String>,
    /// Why the server's dry run has to wait until just before the write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deferred: Option<String>,
    /// What a deferred write waits for, beyond the usual order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<ObjectId>,
    /// For a create that was dry-run, what admission changes in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub admitted: Option<Vec<FieldChange>>,
    /// For a create or a replacement, the locked object with Secret values masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<Value>"))]
    pub content: Option<Packed>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<FieldChange>,
    /// Fields taken from other managers by `--force-conflicts`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forced: Vec<Conflict>,
    /// Managers whose fields all become this release's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub takes_over: Vec<String>,
    /// The retirement that comes before the create, for a replacement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Box<Retirement>>,
    /// The claims that a StatefulSet's controller deletes when this scales it down.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deletes_claims: Vec<ObjectId>,
    /// What a reviewer should not miss.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Change {
    pub fn new(object: ObjectId, api_version: &str, action: Action, uid: Option<&str>) -> Self {
        Self {
            object,
            api_version: api_version.into(),
            action,
            uid: uid.map(Into::into),
            deferred: None,
            after: Vec::new(),
            admitted: None,
            content: None,
            diff: Vec::new(),
            forced: Vec::new(),
            takes_over: Vec::new(),
            replaces: None,
            deletes_claims: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Whether both would do the same to the same object, however each was worded.
    pub fn same_effect(&self, other: &Self) -> bool {
        let replaces = match (&self.replaces, &other.replaces) {
            (Some(ours), Some(theirs)) => ours.same_effect(theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        replaces
            && (&self.object, &self.api_version, self.action)
                == (&other.object, &other.api_version, other.action)
            && (&self.uid, &self.content, &self.diff) == (&other.uid, &other.content, &other.diff)
            && (&self.forced, &self.takes_over) == (&other.forced, &other.takes_over)
            && self.deletes_claims == other.deletes_claims
            && self.is_admitted_alike(other)
    }

    /// A plan that shows nothing of admission promises nothing of it. Labels and annotations often hold a time.
    pub fn is_admitted_alike(&self, other: &Self) -> bool {
        let Some((ours, theirs)) = self.admitted.as_ref().zip(other.admitted.as_ref()) else {
            return true;
        };
        let is_alike = |(a, b): (&FieldChange, &FieldChange)| {
            let is_stamp =
                a.path.contains("metadata.labels.") || a.path.contains("metadata.annotations.");
            a == b || is_stamp && a.path == b.path
        };
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_alike)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct FieldChange {
    pub path: String,
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "present"
    )]
    pub before: Option<Value>,
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "present"
    )]
    pub after: Option<Value>,
}

/// A null value is not an absent one.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Conflict {
    pub path: String,
    pub manager: String,
}

impl Conflict {
    pub fn new(path: String, manager: &str, through_scale: bool) -> Self {
        let through = if through_scale {
            " (through scale)"
        } else {
            ""
        };
        Self {
            path,
            manager: format!("{manager}{through}"),
        }
    }
}

/// A field that left the manifests but will stay on the object.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Retained {
    pub object: ObjectId,
    pub path: String,
    pub reason: String,
}
