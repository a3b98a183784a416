//! What a retirement plans, and how it proves absence.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Action;
use crate::model::{Digest, ObjectId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Retirement {
    pub object: ObjectId,
    pub api_version: String,
    /// `delete` or `orphan`.
    pub action: Action,
    pub uid: String,
    /// The digest of the content that was reviewed. A Secret's values are not in it.
    pub content: Digest,
    /// Stands in for a Secret's values: any write to it is a change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
    /// How the object differs from what the last receipt left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    /// For a CRD, the kind that it serves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defines: Option<String>,
    /// What the cluster will delete with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependants: Vec<Sighting>,
    /// For a Namespace or CRD, everything inside.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contents: Vec<Sighting>,
    /// Claims that its retention policy covers, and that go with it if they come to name it as their owner.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deletes_claims: Vec<Sighting>,
    /// Claims that outlive it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub staying: Vec<ObjectId>,
    /// What will still point at it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub referrers: Vec<ObjectId>,
}

impl Retirement {
    pub fn takes_along(&self) -> impl Iterator<Item = &Sighting> {
        self.dependants
            .iter()
            .chain(&self.contents)
            .chain(&self.deletes_claims)
    }

    /// Pods and their like come and go, but nothing else may go with it that was not reviewed.
    pub fn same_effect(&self, now: &Self) -> bool {
        let reviewed: std::collections::HashSet<&str> =
            self.takes_along().map(|seen| seen.uid.as_str()).collect();
        (&self.object, self.action, &self.uid) == (&now.object, now.action, &now.uid)
            && (self.content, &self.resource_version, &self.defines)
                == (now.content, &now.resource_version, &now.defines)
            && self.drift.is_some() == now.drift.is_some()
            && now
                .takes_along()
                .all(|seen| seen.derived || reviewed.contains(seen.uid.as_str()))
    }

    /// Whether `id` goes when this object does, because it lives inside it.
    pub fn contains(&self, id: &ObjectId) -> bool {
        self.action == Action::Delete && lives_inside(id, &self.object, self.defines.as_deref())
    }
}

/// `defines` is the kind that `container` serves, if it is a CRD.
pub(super) fn lives_inside(id: &ObjectId, container: &ObjectId, defines: Option<&str>) -> bool {
    if container.is_namespace() {
        return id.namespace == container.name;
    }
    let group = container.name.split_once('.').map(|(_, group)| group);
    defines == Some(&id.kind) && group == Some(&id.group)
}

/// An object that was seen in the cluster.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Sighting {
    pub object: ObjectId,
    pub uid: String,
    /// Who wrote it first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    /// A controller makes and replaces it as a matter of course, like a Pod.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub derived: bool,
}

impl Sighting {
    /// The sentence for an object that was seen under a retired name.
    pub fn came_back(&self) -> String {
        let manager = self.manager.as_deref().unwrap_or("an unknown manager");
        format!(
            "{} came back with uid {}, written by {manager}",
            self.object, self.uid
        )
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AbsenceProof {
    pub proved: bool,
    pub interval_millis: u64,
    /// Only the latest are kept.
    pub sweeps: Vec<Sweep>,
    /// What came back under a retired name, in any sweep.
    pub returned: Vec<Sighting>,
    /// Kinds that could not be listed, and so were not searched for dependants.
    pub unlisted: Vec<String>,
    /// What still points at a retired object. Reported, never deleted.
    pub referrers: Vec<String>,
}

impl AbsenceProof {
    pub const SWEEPS_KEPT: usize = 20;

    pub fn record(&mut self, sweep: Sweep) {
        self.sweeps.push(sweep);
        if self.sweeps.len() > Self::SWEEPS_KEPT {
            self.sweeps.remove(0);
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Sweep {
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub at: Timestamp,
    /// How many retired objects it covered.
    pub objects: usize,
    /// How many things were still there or could not be read. Zero is a clean sweep.
    pub obstacles: usize,
    /// The first of them, each as a sentence.
    pub examples: Vec<String>,
}

/// Kinds that were not searched, as one line that gives each place and cause once.
pub fn condensed(unlisted: &[impl AsRef<str>]) -> String {
    let mut by_cause = std::collections::BTreeMap::<&str, Vec<&str>>::new();
    for text in unlisted.iter().map(AsRef::as_ref) {
        let (kind, cause) = text.split_at(text.find(' ').unwrap_or(text.len()));
        by_cause.entry(cause).or_default().push(kind);
    }
    by_cause
        .iter()
        .map(|(cause, kinds)| kinds.join(", ") + cause)
        .collect::<Vec<_>>()
        .join("; ")
}
