//! What we need of an image's manifest or index: which other manifests and which blobs it names.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use crate::model::{Digest, Json, limits};

pub const INDEX_TYPE: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    pub platform: Option<WrittenPlatform>,
}

impl Descriptor {
    /// Windows' base layers come from their maker's servers, and no registry has them.
    pub fn is_foreign(&self) -> bool {
        self.media_type.contains(".foreign.") || self.media_type.contains(".nondistributable.")
    }
}

/// As an index's entries and an image's configuration both give it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct WrittenPlatform {
    pub os: String,
    pub architecture: String,
    pub variant: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    schema_version: u32,
    media_type: Option<String>,
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
    subject: Option<Descriptor>,
}

#[derive(Debug, Clone)]
pub struct Manifest {
    pub bytes: Vec<u8>,
    pub digest: Digest,
    pub media_type: String,
    /// An index's manifests.
    pub children: Vec<Descriptor>,
    pub config: Option<Descriptor>,
    pub layers: Vec<Descriptor>,
    /// What a signature or an attestation is about.
    pub subject: Option<Digest>,
}

impl Manifest {
    pub fn parse(bytes: Vec<u8>) -> Result<Self, String> {
        let fields: Fields = serde_json::from_slice(&bytes).map_err(|cause| {
            format!("it is not an image manifest with SHA-256 digests: {cause}")
        })?;
        if fields.schema_version != 2 {
            return Err("its manifest has Docker's old schema 1".into());
        }
        let usual = if fields.manifests.is_some() {
            INDEX_TYPE
        } else {
            MANIFEST_TYPE
        };
        let manifest = Self {
            digest: Digest::of(&bytes),
            bytes,
            media_type: fields.media_type.unwrap_or(usual.into()),
            children: fields.manifests.unwrap_or_default(),
            config: fields.config,
            layers: fields.layers.unwrap_or_default(),
            subject: fields.subject.map(|subject| subject.digest),
        };
        if manifest.blobs().any(|blob| blob.size > limits::BLOB_BYTES) {
            return Err(format!(
                "it has a layer past the limit of {} GiB",
                limits::BLOB_BYTES >> 30
            ));
        }
        Ok(manifest)
    }

    /// This one, with the layers of `other` that it lacks.
    pub fn with_layers_of(&self, other: &Self) -> Result<Self, String> {
        let parse = |it: &Self| {
            serde_json::from_slice::<Value>(&it.bytes).map_err(|cause| cause.to_string())
        };
        let (mut joined, other) = (parse(self)?, parse(other)?);
        let layers = joined
            .get_mut("layers")
            .and_then(Value::as_array_mut)
            .ok_or("it has no layers")?;
        let new: Vec<Value> = other
            .list("/layers")
            .iter()
            .filter(|it| !layers.contains(it))
            .cloned()
            .collect();
        if new.is_empty() {
            return Ok(self.clone());
        }
        layers.extend(new);
        Self::parse(joined.to_string().into())
    }

    pub fn blobs(&self) -> impl Iterator<Item = &Descriptor> {
        self.config
            .iter()
            .chain(&self.layers)
            .filter(|blob| !blob.is_foreign())
    }
}

pub type Manifests = BTreeMap<Digest, Manifest>;

/// `roots` and all that they lead to, each after its children, as a registry wants them. An error is a missing one.
pub fn in_order(
    manifests: &Manifests,
    roots: impl DoubleEndedIterator<Item = Digest>,
) -> Result<Vec<&Manifest>, Digest> {
    let (mut ordered, mut seen) = (Vec::new(), BTreeSet::new());
    let mut waiting: Vec<(Digest, bool)> = roots.rev().map(|root| (root, false)).collect();
    while let Some((digest, are_children_done)) = waiting.pop() {
        let manifest = manifests.get(&digest).ok_or(digest)?;
        if are_children_done {
            ordered.push(manifest);
        } else if seen.insert(digest) {
            waiting.push((digest, true));
            waiting.extend(
                manifest
                    .children
                    .iter()
                    .rev()
                    .map(|child| (child.digest, false)),
            );
        }
    }
    Ok(ordered)
}
