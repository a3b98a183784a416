//! Auditing a receipt of either ceremony, ours or QingLong's, and binding it to the command file that made it.

use std::path::Path;

use serde_json::Value;

use super::{
    Audit, AuditOptions, audit,
    predecessor::{AuditResult, audit_theirs, qinglong_receipts},
};
use crate::{
    document::{
        Receipt, Stored,
        command::{Command, Operation},
        schema_of,
    },
    model::{Code, Digest, Error, Result, limits},
    qinglong::{self, Action},
    safe_fs::{self, Authority},
    workspace::carry_in,
};

pub struct Examined {
    pub audit: Audit,
    /// What QingLong's audit prints, or null.
    pub old_names: Value,
}

/// A command file of either kind.
pub enum AnyCommand {
    Ours(Box<Command>),
    QingLong(qinglong::Command),
}

impl AnyCommand {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        match schema_of(bytes).is_ok_and(|schema| qinglong::is_its_schema(&schema)) {
            true => qinglong::Command::parse(bytes).map(Self::QingLong),
            false => Command::parse(bytes).map(|command| Self::Ours(Box::new(command))),
        }
    }
}

pub fn examine(path: &Path, options: &AuditOptions, apply_command: Option<&[u8]>) -> Result<Examined> {
    if apply_command.is_some() && !path.is_file() && path.exists() {
        return Err(Error::input(Code::Usage, "an apply command made one receipt").hint("name that receipt's file"));
    }
    let command = apply_command.map(AnyCommand::parse).transpose().map_err(|error| error.about("the apply command"))?;
    let theirs = qinglong_receipts(path);
    let mut examined = match (theirs.is_empty(), command.as_ref().zip(apply_command)) {
        (false, _) => audit_theirs(&theirs, options, command.as_ref())?,
        (true, None) => Examined { audit: audit(path, options)?, old_names: Value::Null },
        (true, Some((command, bytes))) => bind_ours(path, audit(path, options)?, command, Digest::of(bytes)),
    };
    examined.audit.ok = examined.audit.findings.is_empty();
    if !examined.audit.ok {
        examined.old_names = Value::Null;
    }
    Ok(examined)
}

pub(super) fn unbound(name: &str, fields: &[&str]) -> Option<String> {
    (!fields.is_empty())
        .then(|| format!("{name}: that apply command did not make it: they differ in {}", fields.join(", ")))
}

fn bind_ours(path: &Path, mut audit: Audit, command: &AnyCommand, digest: Digest) -> Examined {
    let audited = |receipt: &Stored<Receipt>| audit.receipts.iter().any(|each| each.digest == receipt.digest());
    let Some(receipt) = carry_in::<Receipt>(path).ok().filter(audited) else {
        audit.findings.push(format!("{} could not be compared with the apply command", path.display()));
        return Examined { audit, old_names: Value::Null };
    };
    let (mut agreements, mut old_names) =
        (vec![("commandDigest", receipt.remarks.command == Some(digest))], Value::Null);
    let plan = match command {
        AnyCommand::Ours(command) => match &command.operation {
            Operation::DeploymentApply(request) | Operation::RetirementApply(request) => Some(&request.plan),
            _ => None,
        },
        AnyCommand::QingLong(qinglong::Command {
            action: Action::Apply { request, mutation_id, preflight }, ..
        }) => {
            // QingLong writes a receipt only for a success, and its scripts rely on that.
            agreements.push(("outcome", receipt.outcome.is_success()));
            let result = AuditResult {
                mutation_id,
                receipt: receipt.digest(),
                preflight: preflight.expected_digest,
                transition: request.transition(),
                manifest: request.locked_manifest.expected_digest,
                head: qinglong::Position::of(std::slice::from_ref(&receipt), None).head,
                retired: request.targets.len(),
                objects: receipt.inventory.len(),
                cluster_uid: &receipt.target.cluster.uid,
            };
            old_names = result.json();
            Some(preflight)
        }
        AnyCommand::QingLong(_) => None,
    };
    agreements
        .push(("plan", plan.is_some_and(|plan| Some(plan.expected_digest) == receipt.plan.map(|done| done.digest))));
    let differing: Vec<&str> = agreements.into_iter().filter(|(_, agrees)| !agrees).map(|(field, _)| field).collect();
    audit.findings.extend(unbound(&path.file_name().unwrap_or_default().to_string_lossy(), &differing));
    audit.receipts.iter_mut().for_each(|audited| audited.checked_with.push("apply command".into()));
    Examined { audit, old_names }
}

pub fn read_command(path: &Path) -> Result<Vec<u8>> {
    safe_fs::read(path, Authority::Plain, limits::POLICY_BYTES)
}
