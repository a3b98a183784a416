//! QingLong's command files.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Checked, Item, Snapshot,
    canonical::read_file,
    malformed,
    parts::check_targets,
    patterns::{is_name, is_uuid},
    require,
};
use crate::{
    document::{
        Kind,
        command::{ExactPath, Pinned, exactly},
    },
    model::{Digest, Result},
};

const SCHEMA: &str = "qinglong/kubernetes-deployment-command@v2";
const LARGEST: usize = 64 * 1024;

#[derive(Debug)]
pub struct Command {
    /// Of the file.
    pub digest: Digest,
    pub retirement: bool,
    pub action: Action,
}

#[derive(Debug)]
pub enum Action {
    Preflight(Box<Request>),
    Apply {
        request: Box<Request>,
        mutation_id: String,
        preflight: Pinned,
    },
    Audit {
        apply_command: Pinned,
        receipt: Pinned,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transition {
    Install,
    Upgrade,
    Rollback,
    Retire,
}

/// What preflights and applies have in common.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Request {
    pub locked_manifest: Pinned,
    /// Pinned by its self-digest.
    pub lock_report: Pinned,
    pub kubectl: Pinned,
    pub kubeconfig: Pinned,
    pub context: String,
    pub expected_cluster_uid: String,
    pub expected_head: Snapshot,
    pub output: ExactPath,
    #[serde(skip_serializing_if = "Option::is_none")]
    transition_kind: Option<Transition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub curl: Option<Pinned>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Item>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    schema_version: u64,
    schema: String,
    operation: String,
    request: serde_json::Map<String, Value>,
}

impl Command {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::read(bytes).map_err(|why| malformed("command", &why))
    }

    fn read(bytes: &[u8]) -> Checked<Self> {
        require(
            bytes.len() <= LARGEST,
            "it is larger than the limit of 64 KiB",
        )?;
        let (
            Written {
                operation,
                mut request,
                ..
            },
            _,
        ) = read_file(bytes, SCHEMA)?;
        let verb = operation
            .strip_prefix("cluster.deployment.")
            .unwrap_or_default();
        let (retirement, verb) = verb
            .strip_prefix("retirement.")
            .map_or((false, verb), |verb| (true, verb));
        let fields = &mut request;
        let action = match verb {
            "preflight" => {
                take_id(fields, "preflightId")?;
                Action::Preflight(Request::read(fields, retirement)?)
            }
            "apply" => {
                let (mutation_id, preflight) =
                    (take_id(fields, "mutationId")?, take(fields, "preflight")?);
                Action::Apply {
                    request: Request::read(fields, retirement)?,
                    mutation_id,
                    preflight,
                }
            }
            "receipt.audit" => {
                let (apply_command, receipt) =
                    (take(fields, "applyCommand")?, take(fields, "receipt")?);
                fields
                    .keys()
                    .next()
                    .map_or(Ok(()), |key| Err(format!("unknown field `{key}`")))?;
                Action::Audit {
                    apply_command,
                    receipt,
                }
            }
            _ => return Err(format!("{operation:?} is not one of its six operations")),
        };
        Ok(Self {
            digest: Digest::of(bytes),
            retirement,
            action,
        })
    }
}

fn take<T: serde::de::DeserializeOwned + Serialize>(
    fields: &mut serde_json::Map<String, Value>,
    key: &str,
) -> Checked<T> {
    let value = fields
        .remove(key)
        .ok_or_else(|| format!("missing field `{key}`"))?;
    exactly(value.to_string().as_bytes()).map_err(|why| format!("`{key}`: {why}"))
}

fn take_id(fields: &mut serde_json::Map<String, Value>, key: &str) -> Checked<String> {
    let id: String = take(fields, key)?;
    require(is_uuid(&id), format!("`{key}` is not a UUID")).map(|()| id)
}

impl Request {
    fn read(fields: &serde_json::Map<String, Value>, retirement: bool) -> Checked<Box<Self>> {
        let request: Self = exactly(Value::from(fields.clone()).to_string().as_bytes())?;
        require(
            is_name(&request.context),
            "`context` is not a name that QingLong accepts",
        )?;
        require(
            is_uuid(&request.expected_cluster_uid),
            "`expectedClusterUid` is not a UUID",
        )?;
        request.expected_head.check()?;
        if retirement {
            let fits = request.transition_kind.is_none() && request.curl.is_some();
            require(fits, "a retirement has `curl` and no `transitionKind`")?;
            check_targets(&request.targets)?;
        } else {
            let fits = request.transition() != Transition::Retire
                && request.curl.is_none()
                && request.targets.is_empty();
            require(
                fits,
                "a deployment has a `transitionKind` of install, upgrade or rollback, and no `curl` or `targets`",
            )?;
        }
        let fits = (request.transition() == Transition::Install)
            == (request.expected_head.generation == 0);
        require(
            fits,
            "an install expects generation 0, and nothing else does",
        )?;
        Ok(Box::new(request))
    }

    pub fn transition(&self) -> Transition {
        self.transition_kind.unwrap_or(Transition::Retire)
    }
}

impl Transition {
    pub fn kind(self) -> Kind {
        match self {
            Self::Install | Self::Upgrade => Kind::Deploy,
            Self::Rollback => Kind::Rollback,
            Self::Retire => Kind::Retire,
        }
    }
}
