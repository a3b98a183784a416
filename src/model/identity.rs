//! What names a release and an object.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Code, Digest, Error, Json, Result};

/// A release is a name in a home namespace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Release {
    pub name: String,
    pub namespace: String,
}

impl Release {
    pub const MANAGER_PREFIX: &str = "ceremony:";
    /// Begins the `type` of the Secrets that hold stored locks and plans.
    pub const SECRET_TYPE_PREFIX: &str = "kubectl-ceremony/";
    const HEAD_PREFIX: &str = "ceremony-";

    pub fn new(name: &str, namespace: &str) -> Result<Self> {
        check_release_name(name)?;
        check_namespace(namespace)?;
        Ok(Self {
            name: name.into(),
            namespace: namespace.into(),
        })
    }

    /// At most 126 bytes, under the server's limit of 128.
    pub fn field_manager(&self) -> String {
        format!("{}{self}", Self::MANAGER_PREFIX)
    }

    pub fn head_name(&self) -> String {
        format!("{}{}", Self::HEAD_PREFIX, self.name)
    }

    /// One chunk of a record. Release names have no dot, so this is never another release's head.
    pub fn record_name(&self, digest: Digest, chunk: usize) -> String {
        format!("{}.{:.40}.{chunk}", self.head_name(), digest.hex())
    }

    pub fn summaries_name(&self, index: usize) -> String {
        format!("{}.summaries.{index}", self.head_name())
    }

    /// The name of the release whose head or record a ConfigMap or Secret of this name would be.
    pub fn name_in(configmap: &str) -> Option<&str> {
        configmap.strip_prefix(Self::HEAD_PREFIX)?.split('.').next()
    }

    pub fn of_head(configmap: &str, namespace: &str) -> Option<Self> {
        Self::new(configmap.strip_prefix(Self::HEAD_PREFIX)?, namespace).ok()
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub fn check_release_name(name: &str) -> Result<()> {
    check_label("release name", name, 53)
}

pub fn check_namespace(name: &str) -> Result<()> {
    check_label("namespace", name, 63)
}

fn check_label(what: &str, text: &str, longest: usize) -> Result<()> {
    let allowed = text
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    if allowed
        && (1..=longest).contains(&text.len())
        && !text.starts_with('-')
        && !text.ends_with('-')
    {
        return Ok(());
    }
    Err(
        Error::input(Code::BadName, format!("{text:?} is not a valid {what}")).hint(format!(
            "use up to {longest} lower-case letters, digits and inner hyphens"
        )),
    )
}

/// Splits `apps/v1` into group and version. The core group is the empty string.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// An object's identity, never its API version. Written `[NAMESPACE/]Kind[.group]/NAME`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ObjectId {
    /// Empty for a cluster-scoped object, and for a locked object that names no namespace.
    pub namespace: String,
    pub group: String,
    pub kind: String,
    pub name: String,
}

impl ObjectId {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            group: group.into(),
            kind: kind.into(),
            name: name.into(),
        }
    }

    /// The identity as the object spells it. Only discovery knows whether its namespace counts.
    pub fn of(object: &Value) -> Self {
        let (group, _) = split_api_version(object.text("/apiVersion"));
        Self::new(
            group,
            object.text("/kind"),
            object.text("/metadata/namespace"),
            object.name(),
        )
    }

    pub fn of_namespace(name: &str) -> Self {
        Self::new("", "Namespace", "", name)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    pub fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Other objects live in it, and go when it goes.
    pub fn is_container(&self) -> bool {
        self.is_namespace() || self.is_crd()
    }

    /// Whether the control plane keeps one in every namespace, and makes it again when it is deleted.
    pub fn is_in_every_namespace(&self) -> bool {
        self.is("", "ServiceAccount") && self.name == "default"
            || self.is("", "ConfigMap") && self.name == "kube-root-ca.crt"
    }

    /// Whether it is named like the Secrets in which Helm keeps its releases.
    pub fn is_helm_record(&self) -> bool {
        self.is_secret() && self.name.starts_with("sh.helm.release.v1.")
    }

    pub fn is_claim(&self) -> bool {
        self.is("", "PersistentVolumeClaim")
    }

    pub fn is_job(&self) -> bool {
        self.is("batch", "Job")
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(
            f,
            "{}{slash}{}{dot}{}/{}",
            self.namespace, self.kind, self.group, self.name
        )
    }
}

impl TryFrom<String> for ObjectId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let reference: ObjectRef = text.parse()?;
        let (kind, group) = reference
            .kind
            .split_once('.')
            .unwrap_or((&reference.kind, ""));
        Ok(Self::new(
            group,
            kind,
            reference.namespace.as_deref().unwrap_or_default(),
            &reference.name,
        ))
    }
}

impl From<ObjectId> for String {
    fn from(id: ObjectId) -> Self {
        id.to_string()
    }
}

/// An object as a person names it: `cm/x`, `shop/deployments.apps/web`. Discovery resolves the kind.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ObjectRef {
    pub namespace: Option<String>,
    /// Any of kubectl's spellings, with an optional `.group`.
    pub kind: String,
    pub name: String,
}

impl FromStr for ObjectRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<&str> = text.split('/').collect();
        let sound = parts.iter().all(|part| !matches!(*part, "" | "." | ".."));
        let (namespace, kind, name) = match parts[..] {
            [kind, name] if sound => (None, kind, name),
            [namespace, kind, name] if sound => (Some(namespace.to_owned()), kind, name),
            _ => return Err(format!("{text:?} is not KIND/NAME or NAMESPACE/KIND/NAME")),
        };
        Ok(Self {
            namespace,
            kind: kind.into(),
            name: name.into(),
        })
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(namespace) = &self.namespace {
            write!(f, "{namespace}/")?;
        }
        write!(f, "{}/{}", self.kind, self.name)
    }
}

impl TryFrom<String> for ObjectRef {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ObjectRef> for String {
    fn from(reference: ObjectRef) -> Self {
        reference.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identities_survive_their_written_form() {
        for text in [
            "shop/Deployment.apps/web.v2",
            "Namespace/shop",
            "ClusterRole.rbac.authorization.k8s.io/a:b",
        ] {
            assert_eq!(
                ObjectId::try_from(text.to_owned()).unwrap().to_string(),
                text
            );
        }
        for wrong in ["web", "a/b/c/d", "cm/", "cm/..", "/cm/x"] {
            assert!(wrong.parse::<ObjectRef>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn the_longest_release_has_a_field_manager_that_the_server_accepts() {
        let release = Release::new(&"n".repeat(53), &"s".repeat(63)).unwrap();
        assert!(release.field_manager().len() <= 128);
        assert!(Release::new(&"n".repeat(54), "s").is_err());
        assert!(Release::new("a.b", "s").is_err());
    }
}
