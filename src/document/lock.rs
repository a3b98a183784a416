//! The lock: a release's exact objects. The only document that may hold Secret values.

use std::{collections::BTreeSet, fmt, sync::OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Chart, ChartRef, Document, Field, Stored, is_default, policy::Policy, predecessor::Provenance,
};
use crate::{
    manifest::{self, HOOK_EVENTS},
    model::{Digest, Json, ObjectId, check_release_name},
};

/// A release's exact objects. The only document that may hold Secret values.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Lock {
    #[cfg_attr(test, schemars(extend("const" = Lock::SCHEMA)))]
    pub schema: String,
    /// The release's name.
    #[cfg_attr(
        test,
        schemars(regex(pattern = "^[a-z0-9]([a-z0-9-]{0,51}[a-z0-9])?$"))
    )]
    pub name: String,
    pub version: Option<String>,
    /// The files that it was made from.
    pub sources: Vec<Source>,
    /// The Git commit of the sources.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The QingLong release that it was made from.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "qinglong")]
    pub provenance: Option<Provenance>,
    /// The lock from which `bundle push` made this one, by changing the names of registries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart: Option<Chart>,
    /// The fields outside Secrets that depend on decrypted values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub masked: Vec<Field>,
    /// Every image that its objects or its policy name.
    pub images: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Policy>,
    /// Plain Kubernetes objects.
    #[cfg_attr(test, schemars(length(min = 1), with = "Vec<super::tests::Object>"))]
    pub objects: Vec<Value>,
    /// Remembers `content_digest()`, which reads every object.
    #[serde(skip)]
    pub content: OnceLock<Digest>,
}

impl Lock {
    /// The digest of the objects, in any order, of the policy, and of any chart and its values. Which files they came
    /// from has no part in it.
    pub fn content_digest(&self) -> Digest {
        *self.content.get_or_init(|| {
            let mut objects: Vec<Digest> = self.objects.iter().map(Digest::of_json).collect();
            objects.sort();
            let mut content = json!({"objects": objects, "policy": self.policy});
            if let Some(chart) = self.chart.as_ref().map(Chart::reference) {
                content["chart"] = json!([chart.name, chart.version, chart.inputs]);
            }
            Digest::of_json(&content)
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// Relative to what `-f` named, so that the lock does not depend on where the files were.
    pub name: String,
    pub digest: Digest,
}

impl Document for Lock {
    const SCHEMA: &'static str = "ceremony/lock/v1";
    const NOUN: &'static str = "lock";

    fn check(&self) -> Result<(), String> {
        check_release_name(&self.name).map_err(|error| error.message)?;
        if self.objects.is_empty() {
            return Err("it has no objects".into());
        }
        let generated = self.chart.iter().flat_map(|chart| &chart.generated);
        let mut fields = generated.map(|it| &it.field).chain(&self.masked);
        if fields.any(|field| field.object >= self.objects.len()) {
            return Err("it names a field of an object that it does not have".into());
        }
        for (index, object) in self.objects.iter().enumerate() {
            let id = ObjectId::of(object);
            let is_typed = !object.text("/apiVersion").is_empty() && !id.kind.is_empty();
            let whole = is_typed && ObjectId::try_from(id.to_string()).as_ref() == Ok(&id);
            if !whole {
                return Err(format!(
                    "object {index} has no valid apiVersion, kind or name"
                ));
            }
            if id.is_secret() && object.get("stringData").is_some() {
                return Err(format!(
                    "{id} has stringData, which locking folds into data"
                ));
            }
        }
        Ok(())
    }
}

/// How other documents name a lock.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct LockRef {
    /// Of the lock's file.
    pub digest: Digest,
    pub version: Option<String>,
    /// Of its objects and its policy. Documents from before locks were stored in the cluster have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Digest>,
    /// Of the file in which the release first got the same lock, where that was another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first: Option<Digest>,
    /// The `lockDigest` by which QingLong knows it.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "qinglong")]
    pub report_digest: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart: Option<ChartRef>,
    /// It has Helm hooks for `retire --all`, which therefore needs it.
    #[serde(default, skip_serializing_if = "is_default", rename = "deleteHooks")]
    pub has_delete_hooks: bool,
}

impl LockRef {
    /// What an inventory marks Secrets, hook runs and tombstones with. It stays the same from file to file.
    pub fn origin(&self) -> Digest {
        self.first.unwrap_or(self.digest)
    }
}

/// Two locks of a release are the same if their version and content are, whichever files they are in.
impl PartialEq for LockRef {
    fn eq(&self, other: &Self) -> bool {
        let same_content = match (self.content, other.content) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.digest == other.digest || self.origin() == other.origin(),
        };
        same_content && self.version == other.version && self.report_digest == other.report_digest
    }
}

impl Stored<Lock> {
    pub fn reference(&self) -> LockRef {
        let report_digest = self.provenance.as_ref().map(|report| report.lock_digest);
        LockRef {
            digest: self.digest(),
            version: self.version.clone(),
            content: Some(self.content_digest()),
            first: None,
            report_digest,
            chart: self.chart.as_ref().map(Chart::reference),
            has_delete_hooks: self.objects.iter().any(|object| {
                let events = object.annotation(HOOK_EVENTS).unwrap_or_default();
                events.to_lowercase().contains("-delete")
            }),
        }
    }

    /// The file that an earlier version made of the same input, if that differs: it listed only the images of pod specs.
    /// Its documents name a lock by the file's digest alone.
    pub fn in_earlier_form(&self) -> Option<Self> {
        let in_pods = self.objects.iter().flat_map(manifest::images);
        let images = Vec::from_iter(BTreeSet::from_iter(in_pods.map(|used| used.image)));
        if images == self.images {
            return None;
        }
        Self::new(Lock {
            images,
            ..Lock::clone(self)
        })
        .ok()
    }

    /// The policy as plans and receipts may carry it: without what could give a Secret away.
    pub fn public_policy(&self) -> Option<Policy> {
        let mut policy = self.policy.clone()?;
        policy.source = None;
        policy
            .requires
            .retain(|assertion| !assertion.reads_secret());
        policy.checks.retain(|assertion| !assertion.reads_secret());
        Some(policy)
    }
}

impl fmt::Display for LockRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{version} ({})", self.digest),
            None => self.digest.fmt(f),
        }
    }
}
