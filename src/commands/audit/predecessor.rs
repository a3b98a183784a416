//! Auditing QingLong's receipts.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{
    Audit, AuditOptions, Audited, Basis,
    evidence::{AnyCommand, Examined, unbound},
};
use crate::{
    document::{Kind, Outcome},
    model::{Code, Digest, Error, Release, Result},
    qinglong::{self, Transition},
    safe_fs::{self, Authority},
};

/// The file, or those in the folder, that claim to be QingLong's receipts. Beside anything of ours, none.
pub(super) fn qinglong_receipts(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut paths: Vec<PathBuf> = match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![path.to_owned()],
    };
    paths.retain(|file| file.is_file() && (file == path || file.extension().is_some_and(|end| end == "json")));
    paths.sort();
    let (mut receipts, mut is_theirs) = (Vec::new(), false);
    for file in paths {
        let Ok(bytes) = safe_fs::read(&file, Authority::Plain, qinglong::REPORT_BYTES) else { return Vec::new() };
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

pub(super) fn audit_theirs(
    files: &[(PathBuf, Vec<u8>)],
    options: &AuditOptions,
    command: Option<&AnyCommand>,
) -> Result<Examined> {
    if !options.api_logs.is_empty() {
        return Err(Error::input(Code::Usage, "QingLong's receipts have no times or users to look for in an API log")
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

pub fn kind_of(transition: Transition) -> Kind {
    match transition {
        Transition::Install | Transition::Upgrade => Kind::Deploy,
        Transition::Rollback => Kind::Rollback,
        Transition::Retire => Kind::Retire,
    }
}

/// What QingLong's audit prints.
pub(super) struct AuditResult<'a> {
    pub mutation_id: &'a str,
    pub receipt: Digest,
    pub preflight: Digest,
    pub transition: Transition,
    pub manifest: Digest,
    pub head: qinglong::Snapshot,
    pub retired: usize,
    pub objects: usize,
    pub cluster_uid: &'a str,
}

impl AuditResult<'_> {
    pub fn json(&self) -> Value {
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
