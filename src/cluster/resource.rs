//! A kind as the server serves it, and the paths of its collections.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::{
    document::{Capabilities, ServedKind},
    model::{Json, ObjectId, ObjectRef},
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// One path segment or query value. Names from manifests and the cluster reach a URL only through here.
pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

#[derive(Debug, Clone, Default)]
pub struct Resource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    /// The singular and the short names.
    pub aliases: Vec<String>,
    pub namespaced: bool,
    pub has_status: bool,
    pub has_scale: bool,
    /// It can be listed and deleted, so it is stored and can be a dependant.
    pub collectable: bool,
    /// It is not served yet, and nothing defines its plural and its scope.
    pub is_guessed: bool,
}

impl Resource {
    /// A kind of the core group, which needs no discovery.
    pub fn core(kind: &str, plural: &str, namespaced: bool) -> Arc<Self> {
        Arc::new(Self {
            version: "v1".into(),
            kind: kind.into(),
            plural: plural.into(),
            namespaced,
            ..Self::default()
        })
    }

    pub fn configmaps() -> Arc<Self> {
        Self::core("ConfigMap", "configmaps", true)
    }

    pub fn secrets() -> Arc<Self> {
        Self::core("Secret", "secrets", true)
    }

    pub fn served_kind(&self) -> ServedKind {
        ServedKind {
            kind: self.kind.clone(),
            plural: self.plural.clone(),
            namespaced: self.namespaced,
        }
    }

    /// A kind as a CRD will serve it.
    pub fn defined_by(crd: &Value, version: &str) -> Option<Self> {
        let served = crd
            .list("/spec/versions")
            .iter()
            .find(|entry| entry["name"] == version && entry["served"] == true)?;
        Some(Self {
            group: crd.text("/spec/group").into(),
            version: version.into(),
            kind: crd.text("/spec/names/kind").into(),
            plural: crd.text("/spec/names/plural").into(),
            aliases: (crd.list("/spec/names/shortNames").iter())
                .filter_map(|name| Some(name.as_str()?.into()))
                .collect(),
            namespaced: crd.text("/spec/scope") == "Namespaced",
            has_scale: served.at("/subresources/scale").is_object(),
            has_status: served.at("/subresources/status").is_object(),
            collectable: true,
            is_guessed: false,
        })
    }

    /// Adds the kinds of a CRD that is yet to be written.
    pub fn add_to(capabilities: &mut Capabilities, crd: &Value) {
        let versions = crd.list("/spec/versions").iter();
        for resource in versions.filter_map(|it| Self::defined_by(crd, it.text("/name"))) {
            let kinds = capabilities.apis.entry(resource.api_version()).or_default();
            if kinds.iter().all(|it| it.kind != resource.kind) {
                kinds.push(resource.served_kind());
            }
        }
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() {
            self.version.clone()
        } else {
            format!("{}/{}", self.group, self.version)
        }
    }

    /// As `kubectl api-resources` prints it: `deployments.apps`.
    pub fn full_name(&self) -> String {
        if self.group.is_empty() {
            self.plural.clone()
        } else {
            format!("{}.{}", self.plural, self.group)
        }
    }

    /// The collection in `namespace`, or across the cluster when that is empty.
    pub(super) fn path(&self, namespace: &str) -> String {
        let root = if self.group.is_empty() {
            "/api".into()
        } else {
            format!("/apis/{}", escape(&self.group))
        };
        let scope = if self.namespaced && !namespace.is_empty() {
            format!("/namespaces/{}", escape(namespace))
        } else {
            String::new()
        };
        format!(
            "{root}/{}{scope}/{}",
            escape(&self.version),
            escape(&self.plural)
        )
    }

    pub(super) fn openapi_path(&self) -> String {
        let (group, version) = (escape(&self.group), escape(&self.version));
        format!("/openapi/v3/apis/{group}/{version}")
    }

    /// Whether `reference` names `id`, which is of this kind. Without a namespace it means `home`; with the name `*`, the
    /// whole kind.
    pub fn is_named_by(&self, reference: &ObjectRef, id: &ObjectId, home: &str) -> bool {
        let place = match &reference.namespace {
            Some(namespace) => *namespace == id.namespace,
            None => id.namespace.is_empty() || id.namespace == home || reference.name == "*",
        };
        place
            && (reference.name == id.name || reference.name == "*")
            && self.answers_to(&reference.kind)
    }

    pub(super) fn answers_to(&self, spelling: &str) -> bool {
        let spelling = spelling.to_ascii_lowercase();
        let (name, group) = spelling
            .split_once('.')
            .map_or((&*spelling, None), |(name, group)| (name, Some(group)));
        let in_group = group.is_none_or(|group| {
            group == self.group || group == format!("{}.{}", self.version, self.group)
        });
        in_group
            && (self.kind.eq_ignore_ascii_case(name)
                || self.plural == name
                || self.aliases.iter().any(|alias| alias == name))
    }
}
