//! `bundle.json`, which says what a bundle carries, and the list of a split bundle's parts.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Document, is_default};
use crate::model::{Digest, check_release_name, limits};

/// What a bundle carries.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Bundle {
    #[cfg_attr(test, schemars(extend("const" = Bundle::SCHEMA)))]
    pub schema: String,
    /// For a delta, the digest of this document in the bundle that it adds to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Digest>,
    pub locks: Vec<CarriedLock>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<CarriedEnvironment>,
    pub images: Vec<CarriedImage>,
    /// Each blob that the images need, with a repository that has it once the bundle is pushed.
    pub blobs: BTreeMap<Digest, CarriedBlob>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CarriedLock {
    pub name: String,
    pub version: Option<String>,
    /// Of the lock itself.
    pub digest: Digest,
    /// Of its file in the bundle, if that is encrypted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encrypted: Option<Digest>,
    pub images: BTreeSet<String>,
}

impl CarriedLock {
    pub fn path(&self) -> String {
        let ending = if self.encrypted.is_some() { ".age" } else { "" };
        format!("locks/{}.lock{ending}", self.name)
    }
}

/// A project's environment. Its locks are made where it is deployed, so only its images travel.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CarriedEnvironment {
    pub name: String,
    /// Each image as the project's files write it, and the pinned image that it stands for.
    pub images: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CarriedImage {
    /// Where it came from, with its registry.
    pub repository: String,
    /// Of its manifest or index.
    pub digest: Digest,
    pub tags: BTreeSet<String>,
    /// Its signatures and attestations, and those of its platforms.
    pub attached: Vec<Attachment>,
}

impl CarriedImage {
    /// The manifests from which all of it can be reached.
    pub fn roots(&self) -> impl DoubleEndedIterator<Item = Digest> {
        [self.digest]
            .into_iter()
            .chain(self.attached.iter().map(|it| it.digest))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    pub digest: Digest,
    /// The tag by which cosign finds it. One without names its subject itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CarriedBlob {
    pub size: u64,
    pub repository: String,
    /// An earlier bundle carried it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub left_out: bool,
}

impl Document for Bundle {
    const SCHEMA: &'static str = "ceremony/bundle/v1";
    const NOUN: &'static str = "bundle";

    fn check(&self) -> Result<(), String> {
        let mut names = BTreeSet::new();
        for lock in &self.locks {
            // The name becomes a file's.
            check_release_name(&lock.name).map_err(|error| error.message)?;
            if !names.insert(&lock.name) {
                return Err(format!("it has two locks of release {}", lock.name));
            }
        }
        if self.images.len() > limits::BUNDLE_IMAGES {
            return Err(format!(
                "it has more than the limit of {} images",
                limits::BUNDLE_IMAGES
            ));
        }
        Ok(())
    }
}

/// The parts of a split bundle, in order. Their names are this file's, with `.001`, `.002` and so on.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parts {
    pub schema: String,
    pub parts: Vec<Part>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub size: u64,
    pub digest: Digest,
}

impl Document for Parts {
    const SCHEMA: &'static str = "ceremony/parts/v1";
    const NOUN: &'static str = "list of parts";

    fn check(&self) -> Result<(), String> {
        let is_sized = |part: &Part| (1..=limits::BUNDLE_BYTES).contains(&part.size);
        if (1..=limits::BUNDLE_PARTS).contains(&self.parts.len()) && self.parts.iter().all(is_sized)
        {
            return Ok(());
        }
        Err(format!(
            "it must have 1 to {} parts, of a possible size",
            limits::BUNDLE_PARTS
        ))
    }
}
