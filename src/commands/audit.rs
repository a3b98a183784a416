//! Auditing a receipt or a folder of them, and holding a receipt to the command file that made it.

use std::path::Path;

use serde_json::Value;

use crate::{
    audit::{self, ApplyCommand, Audit, AuditOptions},
    compat::{self, AnyCommand},
    document::{Kind, Receipt, Stored, command::Operation},
    model::{Code, Digest, Error, Result, limits},
    safe_fs::{self, Authority},
    unattended::Emitter,
};

pub struct Examined {
    pub audit: Audit,
    /// More fields for the JSON output, which the predecessor's scripts read; or null.
    pub compat_fields: Value,
}

pub fn examine(
    path: &Path,
    options: &AuditOptions,
    apply_command: Option<&[u8]>,
) -> Result<Examined> {
    if apply_command.is_some() && !path.is_file() && path.exists() {
        return Err(
            Error::input(Code::Usage, "an apply command made one receipt")
                .hint("name that receipt's file"),
        );
    }
    let command = apply_command
        .map(AnyCommand::parse)
        .transpose()
        .map_err(|error| error.about("the apply command"))?;
    let mut compat_fields = Value::Null;
    let mut audit;
    if let Some(receipts) = compat::Receipts::at(path) {
        (audit, compat_fields) = receipts.audit(options, command.as_ref())?;
    } else {
        audit = audit::audit(path, options)?;
        match command.zip(apply_command.map(Digest::of)) {
            Some((AnyCommand::Ours(command), digest)) => {
                let plan = match &command.operation {
                    Operation::DeploymentApply(apply) | Operation::RetirementApply(apply) => {
                        Some(apply.plan.expected_digest)
                    }
                    _ => None,
                };
                ApplyCommand {
                    digest,
                    plan,
                    must_have_succeeded: false,
                }
                .check(path, &mut audit);
            }
            Some((AnyCommand::Theirs(command), digest)) => {
                compat_fields = command.check_receipt(digest, path, &mut audit)
            }
            None => {}
        }
    }
    let audit = audit.finished();
    Ok(Examined {
        compat_fields: if audit.ok { compat_fields } else { Value::Null },
        audit,
    })
}

/// Writes a command file that audits the receipt at `path`.
pub fn emit_audit(
    emitter: &Emitter,
    path: &Path,
    options: &AuditOptions,
    apply_command: Option<&[u8]>,
) -> Result<Vec<u8>> {
    let bytes = safe_fs::read(path, Authority::Plain, limits::DOCUMENT_BYTES)?;
    let kind: Result<Kind> = if compat::is_their_document(&bytes) {
        compat::Receipt::parse(&bytes).map(|receipt| receipt.transition().kind())
    } else {
        Stored::<Receipt>::parse(bytes.clone()).map(|receipt| receipt.kind)
    };
    let kind = kind.map_err(|error| error.about(path.display()))?;
    emitter.audit(path, &bytes, kind, options, apply_command)
}

pub fn read_command(path: &Path) -> Result<Vec<u8>> {
    safe_fs::read(path, Authority::Plain, limits::POLICY_BYTES)
}
