//! The command file: one operation, with everything that it depends on named by path and digest.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Base, Choices, ClusterIdentity, Remarks, access::AccessPin};
use crate::model::{Code, Digest, Error, Release, Result};

/// One operation, with everything that it depends on named by path and digest.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Command {
    #[cfg_attr(test, schemars(extend("const" = Command::SCHEMA)))]
    pub schema: String,
    #[serde(flatten)]
    pub operation: Operation,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "operation", content = "request")]
pub enum Operation {
    #[serde(rename = "deployment.preflight")]
    DeploymentPreflight(Preflight),
    #[serde(rename = "deployment.apply")]
    DeploymentApply(Apply),
    #[serde(rename = "deployment.receipt.audit")]
    DeploymentAudit(Audit),
    #[serde(rename = "retirement.preflight")]
    RetirementPreflight(Preflight),
    #[serde(rename = "retirement.apply")]
    RetirementApply(Apply),
    #[serde(rename = "retirement.receipt.audit")]
    RetirementAudit(Audit),
}

/// An absolute path with no `.`, `..`, doubled or final slash, so that it has one spelling.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "PathBuf")]
pub struct ExactPath(PathBuf);

impl TryFrom<PathBuf> for ExactPath {
    type Error = String;

    fn try_from(path: PathBuf) -> Result<Self, String> {
        let plain: PathBuf = path
            .components()
            .filter(|part| *part != Component::ParentDir)
            .collect();
        if path.is_absolute() && path.file_name().is_some() && plain.as_os_str() == path.as_os_str()
        {
            return Ok(Self(path));
        }
        Err(format!(
            "{} is not an absolute, normalised path",
            path.display()
        ))
    }
}

impl std::ops::Deref for ExactPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl ExactPath {
    pub fn folder(&self) -> &Path {
        self.0.parent().unwrap_or(&self.0)
    }
}

/// A file, and the digest that it must have.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pinned {
    pub path: ExactPath,
    pub expected_digest: Digest,
}

/// What stands in for a workspace's pin.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Connection {
    pub kubectl: Pinned,
    pub kubeconfig: Pinned,
    pub context: String,
    pub cluster: ClusterIdentity,
    pub access: AccessPin,
    pub probes: BTreeMap<String, Pinned>,
    #[cfg_attr(test, schemars(range(min = 1, max = 64)))]
    pub concurrency: u8,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Preflight {
    pub release: Release,
    /// `None` for a retirement.
    pub lock: Option<Pinned>,
    /// The lock that is running, which shows the fields that have left the manifests.
    pub earlier_lock: Option<Pinned>,
    pub choices: Choices,
    pub connection: Connection,
    pub expected_head: Base,
    pub workspace: ExactPath,
    pub output: ExactPath,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Apply {
    pub plan: Pinned,
    pub lock: Option<Pinned>,
    /// What `--rollback-on-failure` restores.
    pub fallback_lock: Option<Pinned>,
    pub approvals: Vec<Pinned>,
    pub wait: bool,
    pub timeout_millis: u64,
    #[cfg_attr(test, schemars(range(min = 3, max = 600)))]
    pub lease_seconds: u32,
    pub break_glass: Option<String>,
    pub remarks: Remarks,
    pub connection: Connection,
    pub expected_head: Base,
    pub workspace: ExactPath,
    pub output: ExactPath,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Audit {
    pub receipt: Pinned,
    pub signers: Option<Pinned>,
    pub apply_command: Option<Pinned>,
}

impl Command {
    pub const SCHEMA: &str = "ceremony/command/v1";

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let parse = || {
            let schema = super::schema_of(bytes).map_err(|error| error.message)?;
            if schema != Self::SCHEMA {
                return Err(format!("its schema is {schema:?}, not {:?}", Self::SCHEMA));
            }
            let command: Self = exactly(bytes)?;
            command.check().map(|()| command)
        };
        parse().map_err(|why: String| {
            Error::input(Code::BadCommand, format!("not a valid command file: {why}"))
                .hint("write one with --emit-command on plan, apply, retire or audit")
        })
    }

    fn check(&self) -> Result<(), String> {
        use Operation::*;
        let (lock, connection) = match &self.operation {
            DeploymentAudit(_) | RetirementAudit(_) => return Ok(()),
            DeploymentPreflight(request) | RetirementPreflight(request) => {
                Release::new(&request.release.name, &request.release.namespace)
                    .map_err(|error| error.message)?;
                (&request.lock, &request.connection)
            }
            DeploymentApply(request) | RetirementApply(request) => {
                if !(3..=600).contains(&request.lease_seconds) {
                    return Err("`leaseSeconds` is not between 3 and 600".into());
                }
                if request
                    .break_glass
                    .as_ref()
                    .is_some_and(|reason| reason.trim().is_empty())
                {
                    return Err("`breakGlass` gives no reason".into());
                }
                (&request.lock, &request.connection)
            }
        };
        if lock.is_none() != self.operation.is_retirement() {
            return Err("a deployment has a `lock`, and a retirement has none".into());
        }
        if !(1..=64).contains(&connection.concurrency) {
            return Err("`concurrency` is not between 1 and 64".into());
        }
        Ok(())
    }
}

impl Operation {
    pub fn is_retirement(&self) -> bool {
        matches!(
            self,
            Self::RetirementPreflight(_) | Self::RetirementApply(_) | Self::RetirementAudit(_)
        )
    }
}

/// Parses JSON that has exactly the keys that `T` would write. serde alone lets a null field be left out.
pub fn exactly<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let value: T = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    let given: Value = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    let written = serde_json::to_value(&value).map_err(|error| error.to_string())?;
    difference(&given, &written, "").map_or(Ok(value), Err)
}

fn difference(given: &Value, written: &Value, at: &str) -> Option<String> {
    match (given, written) {
        _ if given == written => None,
        (Value::Object(given), Value::Object(written)) => given
            .keys()
            .chain(written.keys())
            .find_map(|key| match (given.get(key), written.get(key)) {
                (Some(given), Some(written)) => difference(given, written, &format!("{at}.{key}")),
                (Some(_), None) => Some(format!("unexpected field `{at}.{key}`")),
                (None, _) => Some(format!("missing field `{at}.{key}`")),
            }),
        _ => Some(format!("`{at}` has the wrong shape")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_has_one_spelling() {
        assert!(ExactPath::try_from(PathBuf::from("/a/b.json")).is_ok());
        for wrong in [
            "", "/", "a", "./a", "/a/", "/a//b", "/a/./b", "/a/../b", "//a", "/a/.",
        ] {
            assert!(
                ExactPath::try_from(PathBuf::from(wrong)).is_err(),
                "{wrong}"
            );
        }
    }

    #[test]
    fn keys_are_exact() {
        let receipt = json!({"path": "/a", "expectedDigest": Digest::default()});
        let good = json!({"schema": Command::SCHEMA, "operation": "deployment.receipt.audit",
            "request": {"receipt": receipt, "signers": null, "applyCommand": null}})
        .to_string();
        assert!(Command::parse(good.as_bytes()).is_ok());
        for (old, new, named) in [
            (r#","signers":null"#, "", "missing field `.request.signers`"),
            (r#""signers""#, r#""extra":1,"signers""#, "`extra`"),
            (
                r#""schema""#,
                r#""extra":1,"schema""#,
                "unexpected field `.extra`",
            ),
            (
                r#""signers""#,
                r#""signers":null,"signers""#,
                "duplicate field",
            ),
            ("receipt.audit", "erase", "unknown variant"),
        ] {
            let error = Command::parse(good.replace(old, new).as_bytes()).unwrap_err();
            assert!(error.message.contains(named), "{error}");
        }
    }
}
