//! What a lock records of the Helm chart that it was rendered from.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::is_default;
use crate::model::Digest;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Chart {
    pub name: String,
    pub version: String,
    /// The namespace that it was rendered for.
    pub namespace: String,
    /// The `.Release.Revision` that it was rendered with. Any but 1 is an upgrade.
    pub revision: u64,
    /// Of the chart's files. Like the next two, it is absent where the objects were read from a Helm release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    /// Of the values. An encrypted file counts as it is on disk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<Digest>,
    /// Of the helm that rendered it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm: Option<Digest>,
    /// The version of Kubernetes that it was rendered for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<String>,
    /// The API versions that the cluster served.
    #[serde(default, skip_serializing_if = "is_default")]
    pub apis: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub generated: Vec<Generated>,
    /// The chart's NOTES, with Secret values masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notes: Option<String>,
}

impl Chart {
    pub fn reference(&self) -> ChartRef {
        ChartRef {
            name: self.name.clone(),
            version: self.version.clone(),
            revision: self.revision,
            inputs: self
                .digest
                .zip(self.values)
                .map(|(chart, values)| inputs_digest(chart, values)),
        }
    }
}

pub fn inputs_digest(chart: Digest, values: Digest) -> Digest {
    Digest::of_json(&json!([chart, values]))
}

/// How plans and receipts name a lock's chart.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ChartRef {
    pub name: String,
    pub version: String,
    pub revision: u64,
    /// One digest of the chart and its values, to tell when either changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Digest>,
}

impl std::fmt::Display for ChartRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{}", self.name, self.version)
    }
}

/// A field of one of a lock's objects.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Field {
    /// The object's place in the lock, from 0.
    pub object: usize,
    /// Each step as `managedFields` spells it, such as `f:data`.
    pub path: Vec<String>,
}

/// A field that differs from one render to the next, such as a random password.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Generated {
    pub field: Field,
    /// Where only parts of its text differ, the text before, between and after those.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fixed: Vec<String>,
    /// `fixed` is of the text that the value holds in base64.
    #[serde(default, skip_serializing_if = "is_default")]
    pub encoded: bool,
}
