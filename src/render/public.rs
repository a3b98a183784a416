//! What of a receipt may be shown to anybody.

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Page,
    markdown::{self, Tally},
    receipt::{title, tone},
};
use crate::{
    document::{
        Kind, Outcome, Receipt, Stored, WriteOutcome, policy::FindingState, rollout::Verdict,
    },
    model::Digest,
};

/// Fields are let in one by one. Free text and the names of objects stay out, because either can name a person
/// or a host, and so does the lock's digest, which covers Secrets.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PublicSummary {
    schema: &'static str,
    release: String,
    version: Option<String>,
    generation: u64,
    kind: Kind,
    outcome: Outcome,
    failure_code: Option<String>,
    started_at: Timestamp,
    finished_at: Timestamp,
    approvals: usize,
    break_glass: bool,
    interruptions: usize,
    writes: Tally,
    rollouts: Tally,
    checks: Tally,
    not_proved: usize,
    seal_intact: bool,
    receipt: Digest,
}

impl PublicSummary {
    pub fn of(receipt: &Stored<Receipt>) -> Self {
        Self {
            schema: "ceremony/summary/v1",
            release: receipt.release.name.clone(),
            version: receipt.lock.as_ref().and_then(|lock| lock.version.clone()),
            generation: receipt.generation,
            kind: receipt.kind,
            outcome: receipt.outcome,
            failure_code: receipt.failure.as_ref().map(|failure| failure.code.clone()),
            started_at: receipt.started_at,
            finished_at: receipt.finished_at,
            approvals: receipt.authorisation.approvers.len(),
            break_glass: receipt.authorisation.break_glass.is_some(),
            interruptions: receipt.interruptions.len(),
            writes: Tally::of(&receipt.objects, |settled| {
                settled.outcome == WriteOutcome::ConfirmedApplied
            }),
            rollouts: Tally::of(&receipt.rollouts, |evidence| {
                evidence.verdict == Verdict::Ready
            }),
            checks: Tally::of(&receipt.checks, |check| check.state == FindingState::Holds),
            not_proved: receipt.unproved.len(),
            seal_intact: receipt.seal_is_intact(),
            receipt: receipt.digest(),
        }
    }

    fn title(&self) -> String {
        title(self.outcome, self.kind, &self.release, self.generation)
    }

    fn rows(&self) -> Vec<(&'static str, String)> {
        let tally = |tally: &Tally| (tally.total > 0).then(|| tally.to_string());
        let count = |count: usize| (count > 0).then(|| count.to_string());
        let rows = [
            (
                "WARNING",
                (!self.seal_intact).then(|| markdown::BROKEN_SEAL.into()),
            ),
            ("version", self.version.clone()),
            ("failure", self.failure_code.clone()),
            ("started", Some(format!("{:.0}", self.started_at))),
            ("finished", Some(format!("{:.0}", self.finished_at))),
            ("approvals", Some(self.approvals.to_string())),
            ("exception", self.break_glass.then(|| "BREAK-GLASS".into())),
            ("takeovers", count(self.interruptions)),
            ("writes", Some(self.writes.to_string())),
            ("rollouts", tally(&self.rollouts)),
            ("checks", tally(&self.checks)),
            ("not proved", count(self.not_proved)),
            ("receipt", Some(self.receipt.to_string())),
        ];
        rows.into_iter()
            .filter_map(|(label, value)| Some((label, value?)))
            .collect()
    }

    pub fn text(&self) -> Page {
        let mut page = Page::default();
        page.line(tone(self.outcome), self.title());
        self.rows()
            .iter()
            .for_each(|(label, value)| page.field(label, value));
        page
    }

    pub fn markdown(&self) -> Page {
        markdown::heading_and_facts(&self.title(), &self.rows())
    }
}
