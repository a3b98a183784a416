//! Auditing a receipt of either ceremony, ours or QingLong's, and binding it to the command file that made it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Audit, AuditOptions, Basis, audit, audit::Audited};
use crate::{
    authority::{self, Authority},
    document::{
        Kind, Outcome, Receipt, Stored,
        command::{Command, Operation},
        schema_of,
    },
    model::{Digest, Error, Release, Result, limits},
    qinglong::{self, Action, Transition},
    workspace::carry_in,
};

pub struct Examined {
    pub audit: Audit,
    /// What QingLong's audit prints, or null.
    pub old_names: Value,
}

/// A command file of either kind.
pub(super) enum AnyCommand {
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
        return Err(Error::input("usage", "an apply command made one receipt").hint("name that receipt's file"));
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

/// The file, or those in the folder, that claim to be QingLong's receipts. Beside anything of ours, none.
fn qinglong_receipts(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut paths: Vec<PathBuf> = match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![path.to_owned()],
    };
    paths.retain(|file| file.is_file() && (file == path || file.extension().is_some_and(|end| end == "json")));
    paths.sort();
    let (mut receipts, mut is_theirs) = (Vec::new(), false);
    for file in paths {
        let Ok(bytes) = authority::read(&file, Authority::Plain, qinglong::REPORT_BYTES) else { return Vec::new() };
        match serde_json::from_slice::<Value>(&bytes).as_ref().map(|json| json["schema"].as_str().unwrap_or_default()) {
            Ok(schema) if schema.starts_with("ceremony/") => return Vec::new(),
            Ok(schema) if qinglong::Receipt::is_its_schema(schema) => is_theirs = true,
            Ok(schema) if !schema.contains("receipt") => continue,
            // It may be a receipt that was damaged.
            _ => {}
        }
        receipts.push((file, bytes));
    }
    if is_theirs { receipts } else { Vec::new() }
}

fn audit_theirs(
    files: &[(PathBuf, Vec<u8>)],
    options: &AuditOptions,
    command: Option<&AnyCommand>,
) -> Result<Examined> {
    if !options.api_logs.is_empty() {
        return Err(Error::input("usage", "QingLong's receipts have no times or users to look for in an API log")
            .hint("leave out --api-log"));
    }
    let rests_on = if options.expect.is_some() { Basis::ExpectedDigest } else { Basis::InternalConsistency };
    let notes = vec!["QingLong's receipts name no user and no earlier receipt, and prove no rollout".into()];
    let mut audit = Audit { ok: false, rests_on, receipts: Vec::new(), findings: Vec::new(), notes, api_log: None };
    let mut receipts = Vec::new();
    for (path, bytes) in files {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match qinglong::Receipt::parse(bytes) {
            Ok(receipt) => receipts.push((name, Digest::of(bytes), receipt)),
            Err(error) => audit.findings.push(format!("{name}: {error}")),
        }
    }
    receipts.sort_by_key(|(.., receipt)| receipt.deployment_head.snapshot.generation);
    for (name, _, receipt) in &receipts {
        audit.findings.extend(options.signers.as_ref().map(|_| format!("{name}: QingLong signs no receipt")));
        audit.findings.extend(command.and_then(|command| match command {
            AnyCommand::QingLong(command) => unbound(name, &receipt.departures_from(command)),
            AnyCommand::Ours(_) => unbound(name, &["schema"]),
        }));
        audit.receipts.push(Audited {
            file: name.clone(),
            digest: receipt.receipt_digest,
            release: Release {
                name: qinglong::RELEASE_NAME.into(),
                namespace: receipt.deployment_head.namespace.clone(),
            },
            generation: receipt.deployment_head.snapshot.generation,
            kind: kind_of(receipt.transition()),
            outcome: Outcome::AppliedUnverified,
            actor: "QingLong".into(),
            signer: None,
            approvers: Vec::new(),
            break_glass: None,
            checked_with: command.map(|_| "apply command".into()).into_iter().collect(),
        });
    }
    let Some((name, file_digest, last)) = receipts.last() else {
        return Ok(Examined { audit, old_names: Value::Null });
    };
    if let Some(expected) = options.expect.filter(|expected| ![*file_digest, last.receipt_digest].contains(expected)) {
        audit.findings.push(format!("{name} is {}, not the expected {expected}", last.receipt_digest));
    }
    let result = AuditResult {
        mutation_id: &last.mutation_id,
        receipt: last.receipt_digest,
        preflight: last.preflight_digest,
        transition: last.transition(),
        manifest: last.lock.manifest_digest,
        head: last.deployment_head.snapshot,
        retired: last.retired_resources.len(),
        objects: last.resource_inventory.len(),
        cluster_uid: &last.target.cluster_uid,
    };
    Ok(Examined { audit, old_names: result.json() })
}

pub(super) fn kind_of(transition: Transition) -> Kind {
    match transition {
        Transition::Install | Transition::Upgrade => Kind::Deploy,
        Transition::Rollback => Kind::Rollback,
        Transition::Retire => Kind::Retire,
    }
}

fn unbound(name: &str, fields: &[&str]) -> Option<String> {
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
    authority::read(path, Authority::Plain, limits::POLICY_BYTES)
}

struct AuditResult<'a> {
    mutation_id: &'a str,
    receipt: Digest,
    preflight: Digest,
    transition: Transition,
    manifest: Digest,
    head: qinglong::Snapshot,
    retired: usize,
    objects: usize,
    cluster_uid: &'a str,
}

impl AuditResult<'_> {
    fn json(&self) -> Value {
        let mut result = json!({
            "compatible": true, "deploymentFamily": "cluster", "mutationId": self.mutation_id,
            "receiptDigest": self.receipt, "preflightDigest": self.preflight, "transitionKind": self.transition,
            "lockDigest": self.head.lock_digest, "manifestDigest": self.manifest,
            "deploymentGeneration": self.head.generation, "deploymentDigest": self.head.deployment_digest,
            "deploymentHeadStateDigest": self.head.state_digest, "resourceCount": self.objects,
            "clusterUid": self.cluster_uid, "externalResultsReplayed": false, "kubernetesMutation": false,
        });
        if self.transition == Transition::Retire {
            result["retiredResourceCount"] = self.retired.into();
        }
        result
    }
}
