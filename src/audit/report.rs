//! What an audit is asked, and what it answers.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::trail::Entry;
use crate::{
    document::{BreakGlass, Kind, Outcome},
    model::{Digest, Release},
};

#[derive(Default)]
pub struct AuditOptions {
    pub expect: Option<Digest>,
    pub signers: Option<PathBuf>,
    pub revoked: Option<PathBuf>,
    /// The chain has to begin at generation 1.
    pub complete: bool,
    /// A folder with the receipts of the environment that these were promoted from.
    pub after: Option<PathBuf>,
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
    pub api_log: Option<Coverage>,
    /// It is of one release among many, which the API log need not cover.
    #[serde(skip)]
    pub(super) is_a_part: bool,
    /// The findings in folders without a single receipt that can be read.
    #[serde(skip)]
    pub(super) of_empty_folders: Vec<String>,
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
    /// Who has settled its break-glass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reviewers: Vec<String>,
    /// Which of its plan and lock were in its folder, and were checked.
    pub checked_with: Vec<String>,
}

/// What the checks of one receipt have come to.
pub(super) struct Examined {
    pub audited: Audited,
    pub entry: Entry,
    pub notes: Vec<String>,
}

/// How much of the chain the log could speak for.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    pub events: u64,
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    /// The generations whose ceremonies lie wholly inside the log.
    pub covered: Vec<u64>,
    pub not_covered: Vec<u64>,
    pub confirmed_writes: usize,
}

impl Audit {
    /// It has not passed until [`Self::finished`] says so.
    pub fn new(rests_on: Basis) -> Self {
        Self {
            ok: false,
            rests_on,
            receipts: Vec::new(),
            findings: Vec::new(),
            notes: Vec::new(),
            api_log: None,
            is_a_part: false,
            of_empty_folders: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, examined: Examined) -> Entry {
        let Examined {
            audited,
            entry,
            notes,
        } = examined;
        self.findings.extend(
            entry
                .findings
                .iter()
                .map(|it| format!("{}: {it}", audited.file)),
        );
        self.notes.extend(notes);
        self.receipts.push(audited);
        entry
    }

    /// Takes in the audit of one release's `folder`.
    pub(super) fn absorb(&mut self, folder: &str, part: Self) {
        self.findings
            .extend(part.findings.iter().map(|it| format!("{folder}: {it}")));
        self.notes
            .extend(part.notes.iter().map(|it| format!("{folder}: {it}")));
        let in_folder = |it: Audited| Audited {
            file: format!("{folder}/{}", it.file),
            ..it
        };
        self.receipts
            .extend(part.receipts.into_iter().map(in_folder));
        if let Some(own) = part.api_log {
            let all = self.api_log.get_or_insert_default();
            (all.events, all.from, all.to) = (own.events, own.from, own.to);
            all.confirmed_writes += own.confirmed_writes;
            all.covered.extend(own.covered);
            all.not_covered.extend(own.not_covered);
        }
    }

    pub fn finished(self) -> Self {
        Self {
            ok: self.findings.is_empty(),
            ..self
        }
    }
}
