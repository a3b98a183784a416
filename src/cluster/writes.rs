//! Creating and updating the release's objects.

use std::{borrow::Cow, time::Duration};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Cluster, Permit,
    fault::{shorten, without_echo},
};
use crate::{
    change::{Redactor, mask_json},
    kubectl::{Invocation, Mask},
    model::{Json, Packed, Result, parse_json},
};

/// What the server must find, or it refuses the write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Precondition {
    Absent,
    /// The uid is needed too: a version alone would let a deleted object be created again.
    Exactly {
        uid: String,
        resource_version: String,
    },
}

impl Precondition {
    pub fn of(live: Option<&Value>) -> Self {
        live.map_or(Self::Absent, |live| Self::Exactly {
            uid: live.uid().into(),
            resource_version: live.resource_version().into(),
        })
    }

    pub(super) fn stamp(&self, mut object: Value) -> Value {
        match self {
            // No stored object has version 1, and a create ignores it.
            Self::Absent => object["metadata"]["resourceVersion"] = "1".into(),
            Self::Exactly { uid, resource_version } => {
                object["metadata"]["uid"] = uid.as_str().into();
                object["metadata"]["resourceVersion"] = resource_version.as_str().into();
            }
        }
        object
    }
}

pub enum Dispatched {
    /// The objects as the server returned them.
    Accepted(Vec<Packed>),
    /// Any of the batch may have been written. `refused` says that the server itself turned something down for good.
    Doubtful { complaint: String, answered: bool, refused: bool },
}

struct SecretMask<'a>(&'a Redactor);

impl Mask for SecretMask<'_> {
    fn mask<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        match bytes.first() {
            None | Some(b'{') => mask_json(bytes),
            Some(_) => Cow::Owned(self.0.redact(&without_echo(&String::from_utf8_lossy(bytes))).into_bytes()),
        }
    }
}

/// A line of kubectl's own log, which starts like `E1225 10:00:00`.
fn is_logged(line: &str) -> bool {
    matches!(line.as_bytes(), [b'I' | b'W' | b'E' | b'F', b'0' | b'1', _, _, _, b' ', ..])
}

/// kubectl prints one object by itself, and more as a `List`.
fn returned(stdout: &[u8]) -> serde_json::Result<Vec<Packed>> {
    #[derive(Deserialize)]
    struct List {
        kind: String,
        items: Vec<Packed>,
    }
    match parse_json::<List>(stdout) {
        Ok(List { kind, items }) if kind == "List" => Ok(items),
        _ => parse_json(stdout).map(|object| vec![object]),
    }
}

impl Cluster {
    /// One `kubectl apply --server-side`. An error means that nothing was sent.
    pub fn apply(
        &self,
        permit: Permit,
        objects: impl IntoIterator<Item = (Value, Precondition)>,
        manager: &str,
        force: bool,
        redactor: &Redactor,
    ) -> Result<Dispatched> {
        let items: Vec<String> = objects.into_iter().map(|(object, guard)| guard.stamp(object).to_string()).collect();
        // One List, because a cut stream is partly applied and a cut List is not.
        let list = format!(r#"{{"apiVersion":"v1","kind":"List","items":[{}]}}"#, items.join(","));
        let mut args =
            ["apply", "--server-side", "--validate=false", "--show-managed-fields", "--output=json", "--filename=-"]
                .map(String::from)
                .to_vec();
        args.push(format!("--field-manager={manager}"));
        args.extend(force.then(|| "--force-conflicts".into()));
        self.kubectl.log_in()?;
        if let Err(lapsed) = permit.check() {
            return Ok(Dispatched::Doubtful { complaint: lapsed.to_string(), answered: true, refused: false });
        }
        let mask = SecretMask(redactor);
        let finished = self.kubectl.run(Invocation {
            purpose: &format!("apply {} object{}", items.len(), if items.len() == 1 { "" } else { "s" }),
            args,
            stdin: list.as_bytes(),
            deadline: Duration::from_secs(90 + 2 * items.len() as u64),
            mask: &mask,
            cancel: Some(self.stop.forced()),
        })?;
        if finished.status == Some(0)
            && let Ok(objects) = returned(&finished.stdout)
        {
            return Ok(Dispatched::Accepted(objects));
        }
        let stderr = String::from_utf8_lossy(&mask.mask(&finished.stderr)).into_owned();
        let errors: Vec<&str> =
            stderr.lines().filter(|line| !line.starts_with("Warning:") && !is_logged(line)).collect();
        let complaint = if finished.status.is_none() {
            "kubectl was stopped before it answered".into()
        } else {
            shorten(&errors.join(" "))
        };
        let refused = ["(Forbidden)", "(Invalid)", "(BadRequest)", " is invalid", "denied the request"]
            .iter()
            .any(|sign| stderr.contains(sign));
        Ok(Dispatched::Doubtful { answered: refused || stderr.contains("Error from server"), refused, complaint })
    }
}
