//! Fields that the release sets at creation and then leaves to whoever changes them.

use serde::{Deserialize, Serialize};

use crate::model::ObjectRef;

/// A field is ignored if it meets every key that is given.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(extend("anyOf" = [{"required": ["paths"]}, {"required": ["managers"]}])))]
#[serde(default, deny_unknown_fields)]
pub struct Ignore {
    /// The name `*` stands for the whole kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectRef>,
    /// JSON pointers, in which `*` stands for any key or item.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// The field managers that may change it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub managers: Vec<String>,
}
