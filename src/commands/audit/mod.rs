//! Checking receipts offline: each by itself, against what lies beside it, and as a chain.

mod api_log;
mod beside;
mod chain;
mod evidence;
mod predecessor;
mod receipt;

use std::path::{Path, PathBuf};

use serde::Serialize;

pub(super) use self::{evidence::AnyCommand, predecessor::kind_of};
pub use evidence::{Examined, examine, read_command};

use crate::{
    document::{BreakGlass, Document, Kind, Outcome, Receipt, Stored, schema_of},
    model::{Code, Digest, Error, Release, Result, limits},
    policy::{self, RECEIPT_NAMESPACE, Signers},
    safe_fs::{self, Authority},
};

#[derive(Default)]
pub struct AuditOptions {
    pub expect: Option<Digest>,
    pub signers: Option<PathBuf>,
    pub api_logs: Vec<PathBuf>,
    /// Users in those logs who are controllers, beyond the ones that their names give away.
    pub controllers: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    pub ok: bool,
    pub rests_on: Basis,
    pub receipts: Vec<Audited>,
    pub findings: Vec<String>,
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_log: Option<api_log::Coverage>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Signature,
    ExpectedDigest,
    InternalConsistency,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audited {
    pub file: String,
    pub digest: Digest,
    pub release: Release,
    pub generation: u64,
    pub kind: Kind,
    pub outcome: Outcome,
    pub actor: String,
    pub signer: Option<String>,
    pub approvers: Vec<String>,
    pub break_glass: Option<BreakGlass>,
    /// Which of its plan and lock were beside it, and were checked.
    pub checked_with: Vec<String>,
}

struct File {
    path: PathBuf,
    receipt: Stored<Receipt>,
}

impl File {
    fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

fn audit(path: &Path, options: &AuditOptions) -> Result<Audit> {
    let read_signers = |path: &PathBuf| {
        Signers::parse(&path.display().to_string(), &safe_fs::read(path, Authority::Trusted, limits::POLICY_BYTES)?)
    };
    let signers = options.signers.as_ref().map(read_signers).transpose()?;
    let rests_on = match (&signers, options.expect) {
        (Some(_), _) => Basis::Signature,
        (None, Some(_)) => Basis::ExpectedDigest,
        (None, None) => Basis::InternalConsistency,
    };
    let mut audit =
        Audit { ok: false, rests_on, receipts: Vec::new(), findings: Vec::new(), notes: Vec::new(), api_log: None };
    let files = read_receipts(path, &mut audit.findings)?;
    let folder = if path.is_dir() { path } else { safe_fs::folder_of(path) };
    let beside = beside::Beside::scan(folder);
    for file in &files {
        let (receipt, mut findings) = (&file.receipt, receipt::findings(&file.receipt));
        let signer = signer(file, signers.as_ref()).unwrap_or_else(|error| {
            findings.push(error.message);
            None
        });
        let checked_with = beside.check(receipt, &mut findings);
        audit.findings.extend(findings.iter().map(|finding| format!("{}: {finding}", file.name())));
        audit.receipts.push(Audited {
            file: file.name(),
            digest: receipt.digest(),
            release: receipt.release.clone(),
            generation: receipt.generation,
            kind: receipt.kind,
            outcome: receipt.outcome,
            actor: receipt.actor.clone(),
            signer,
            approvers: receipt.authorisation.approvers.clone(),
            break_glass: receipt.authorisation.break_glass.clone(),
            checked_with,
        });
    }
    if path.is_dir() {
        chain::check(path, &files, options.expect.is_some(), &mut audit);
    }
    if let Some((expected, last)) =
        options.expect.zip(files.last()).filter(|(expected, last)| last.receipt.digest() != *expected)
    {
        audit.findings.push(format!("{} is {}, not the expected {expected}", last.name(), last.receipt.digest()));
    }
    if !options.api_logs.is_empty() {
        api_log::check(&files.iter().map(|file| &file.receipt).collect::<Vec<_>>(), options, &mut audit)?;
    }
    audit.ok = audit.findings.is_empty();
    Ok(audit)
}

fn files_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| path.is_file());
    paths.sort();
    Ok(paths)
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// In order of generation. A file that is no valid document is a finding: it may be a receipt that was damaged.
fn read_receipts(path: &Path, findings: &mut Vec<String>) -> Result<Vec<File>> {
    let in_folder = path.is_dir();
    let paths = if in_folder {
        files_in(path)
            .map_err(|cause| safe_fs::unreadable(path, cause))?
            .into_iter()
            .filter(|path| is_json(path))
            .collect()
    } else {
        vec![path.to_owned()]
    };
    let mut files = Vec::new();
    for path in paths {
        let bytes = safe_fs::read(&path, Authority::Plain, limits::DOCUMENT_BYTES)?;
        let is_other = |schema: String| {
            ["lock", "plan", "approval"].iter().any(|noun| schema.starts_with(&format!("ceremony/{noun}/")))
        };
        if in_folder && schema_of(&bytes).is_ok_and(is_other) {
            continue;
        }
        match Stored::parse(bytes) {
            Ok(receipt) => files.push(File { path, receipt }),
            Err(error) => findings.push(format!("{}: {error}", path.display())),
        }
    }
    if files.is_empty() && findings.is_empty() {
        findings.push(format!("{} holds no {}", path.display(), Receipt::NOUN));
    }
    files.sort_by_key(|file| file.receipt.generation);
    Ok(files)
}

/// With `signers`, a signature by one of them is required. Without, one that is there must fit its own key.
fn signer(file: &File, signers: Option<&Signers>) -> Result<Option<String>> {
    let (path, receipt) = (safe_fs::signature_path(&file.path), &file.receipt);
    if path.symlink_metadata().is_err() {
        return signers.map_or(Ok(None), |_| {
            Err(Error::finding(Code::Unsigned, format!("it is not signed: there is no {}.sig", file.name())))
        });
    }
    let signature = String::from_utf8_lossy(&safe_fs::read(&path, Authority::Plain, limits::MIB)?).into_owned();
    Ok(Some(match signers {
        Some(signers) => {
            signers.verify(RECEIPT_NAMESPACE, receipt.bytes(), &signature, receipt.finished_at)?.to_string()
        }
        None => {
            format!("an unchecked key ({})", policy::verify_unlisted(RECEIPT_NAMESPACE, receipt.bytes(), &signature)?)
        }
    }))
}
