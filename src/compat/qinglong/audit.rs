//! Auditing QingLong's receipts, and those of ours that its command files made.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{
    any_command::AnyCommand,
    format::{self, Action, Command, Position, Transition},
};
use crate::{
    audit::{ApplyCommand, Audit, AuditOptions, Audited, Basis, not_made_by_command},
    document::Outcome,
    model::{Code, Digest, Error, Release, Result},
    safe_fs::{self, Authority},
};

/// Files that claim to be QingLong's receipts, with their bytes.
pub struct Receipts(Vec<(PathBuf, Vec<u8>)>);

impl Receipts {
    /// The file, or those in the folder, that are QingLong's. Where anything of ours is among them, none.
    pub fn at(path: &Path) -> Option<Self> {
        let mut paths: Vec<PathBuf> = match path.read_dir() {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(_) => vec![path.to_owned()],
        };
        paths.retain(|file| {
            file.is_file() && (file == path || file.extension().is_some_and(|end| end == "json"))
        });
        paths.sort();
        let (mut receipts, mut is_theirs) = (Vec::new(), false);
        for file in paths {
            let bytes = safe_fs::read(&file, Authority::Regular, format::REPORT_BYTES).ok()?;
            match serde_json::from_slice::<Value>(&bytes)
                .as_ref()
                .map(|json| json["schema"].as_str().unwrap_or_default())
            {
                Ok(schema) if schema.starts_with("ceremony/") => return None,
                Ok(schema) if format::Receipt::is_its_schema(schema) => is_theirs = true,
                Ok(schema) if !schema.contains("receipt") => continue,
                // It may be a receipt that was damaged.
                _ => {}
            }
            receipts.push((file, bytes));
        }
        is_theirs.then_some(Self(receipts))
    }

    /// Also returns what QingLong's own audit prints.
    pub fn audit(
        &self,
        options: &AuditOptions,
        command: Option<&AnyCommand>,
    ) -> Result<(Audit, Value)> {
        if !options.api_logs.is_empty() {
            return Err(Error::input(
                Code::Usage,
                "QingLong's receipts have no times or users to look for in an API log",
            )
            .hint("leave out --api-log"));
        }
        if options.complete {
            return Err(Error::input(
                Code::Usage,
                "QingLong's receipts are no chain, so none can be complete",
            )
            .hint("leave out --complete"));
        }
        let rests_on = if options.expect.is_some() {
            Basis::ExpectedDigest
        } else {
            Basis::InternalConsistency
        };
        let mut audit = Audit::new(rests_on);
        audit.notes.push(
            "QingLong's receipts name no user and no earlier receipt, and prove no rollout".into(),
        );
        let mut receipts = Vec::new();
        for (path, bytes) in &self.0 {
            let name = path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            match format::Receipt::parse(bytes) {
                Ok(receipt) => receipts.push((name, Digest::of(bytes), receipt)),
                Err(error) => audit.findings.push(format!("{name}: {error}")),
            }
        }
        receipts.sort_by_key(|(.., receipt)| receipt.deployment_head.snapshot.generation);
        for (name, _, receipt) in &receipts {
            audit.findings.extend(
                options
                    .signers
                    .as_ref()
                    .map(|_| format!("{name}: QingLong signs no receipt")),
            );
            audit
                .findings
                .extend(command.and_then(|command| match command {
                    AnyCommand::Theirs(command) => {
                        not_made_by_command(name, &receipt.departures_from(command))
                    }
                    AnyCommand::Ours(_) => not_made_by_command(name, &["schema"]),
                }));
            audit.receipts.push(Audited {
                reviewers: Vec::new(),
                file: name.clone(),
                digest: receipt.receipt_digest,
                release: Release {
                    name: format::RELEASE_NAME.into(),
                    namespace: receipt.deployment_head.namespace.clone(),
                },
                generation: receipt.deployment_head.snapshot.generation,
                kind: receipt.transition().kind(),
                outcome: Outcome::AppliedUnverified,
                actor: "QingLong".into(),
                signer: None,
                approvers: Vec::new(),
                break_glass: None,
                checked_with: command
                    .map(|_| "apply command".into())
                    .into_iter()
                    .collect(),
            });
        }
        let Some((name, file_digest, last)) = receipts.last() else {
            return Ok((audit, Value::Null));
        };
        if let Some(expected) = options
            .expect
            .filter(|expected| ![*file_digest, last.receipt_digest].contains(expected))
        {
            audit.findings.push(format!(
                "{name} is {}, not the expected {expected}",
                last.receipt_digest
            ));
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
        Ok((audit, result.json()))
    }
}

impl Command {
    /// Adds to the `audit` of a receipt of ours whether this command made it. Returns what QingLong's audit prints.
    pub fn check_receipt(&self, digest: Digest, path: &Path, audit: &mut Audit) -> Value {
        let Action::Apply {
            request,
            mutation_id,
            preflight,
        } = &self.action
        else {
            ApplyCommand {
                digest,
                plan: None,
                must_have_succeeded: false,
            }
            .check(path, audit);
            return Value::Null;
        };
        // QingLong writes a receipt only for a success, and its scripts rely on that.
        let command = ApplyCommand {
            digest,
            plan: Some(preflight.expected_digest),
            must_have_succeeded: true,
        };
        let Some(receipt) = command.check(path, audit) else {
            return Value::Null;
        };
        let result = AuditResult {
            mutation_id,
            receipt: receipt.digest(),
            preflight: preflight.expected_digest,
            transition: request.transition(),
            manifest: request.locked_manifest.expected_digest,
            head: Position::of(std::slice::from_ref(&receipt), None).head,
            retired: request.targets.len(),
            objects: receipt.inventory.len(),
            cluster_uid: &receipt.target.cluster.uid,
        };
        result.json()
    }
}

/// What QingLong's audit prints.
struct AuditResult<'a> {
    mutation_id: &'a str,
    receipt: Digest,
    preflight: Digest,
    transition: Transition,
    manifest: Digest,
    head: format::Snapshot,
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
