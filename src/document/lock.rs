//! The lock: a release's exact objects. The only document that may hold Secret values.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Document, Stored, policy::Policy, predecessor::Provenance};
use crate::model::{Digest, Json, ObjectId, check_release_name};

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
    /// Every image that its objects name.
    pub images: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Policy>,
    /// Plain Kubernetes objects.
    #[cfg_attr(test, schemars(length(min = 1), with = "Vec<super::tests::Object>"))]
    pub objects: Vec<Value>,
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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct LockRef {
    pub digest: Digest,
    pub version: Option<String>,
    /// The `lockDigest` by which QingLong knows it.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "qinglong")]
    pub report_digest: Option<Digest>,
}

impl Stored<Lock> {
    pub fn reference(&self) -> LockRef {
        let report_digest = self.provenance.as_ref().map(|report| report.lock_digest);
        LockRef {
            digest: self.digest(),
            version: self.version.clone(),
            report_digest,
        }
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
