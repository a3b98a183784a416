//! A report's rows: one for each ceremony of a period and for each gap, with what needs attention first.

use jiff::Timestamp;
use serde::Serialize;

use super::trail::{Entry, Evidence, Trail};
use crate::{
    document::{BreakGlass, Commit, Counts, Kind, Outcome},
    model::{Digest, Release},
};

/// From `since` up to, and without, `until`.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Period {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Period {
    /// Whether any time from `first` to `last` is in it. A missing end is open.
    fn touches(&self, first: Option<Timestamp>, last: Option<Timestamp>) -> bool {
        self.since
            .zip(last)
            .is_none_or(|(since, last)| last >= since)
            && self
                .until
                .zip(first)
                .is_none_or(|(until, first)| first < until)
    }
}

/// In the order in which they are shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Attention {
    OpenBreakGlass,
    AuditFinding,
    Failure,
    Gap,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub attention: Option<Attention>,
    /// What is missing, or what an audit has found.
    pub problem: Option<String>,
    pub time: Option<Timestamp>,
    pub context: String,
    /// Its uid.
    pub cluster: Option<String>,
    pub release: Option<Release>,
    /// A gap has none.
    #[serde(flatten)]
    pub ceremony: Option<Ceremony>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ceremony {
    pub generation: u64,
    pub kind: Kind,
    pub version: Option<String>,
    pub commit: Option<Commit>,
    pub actor: String,
    pub signer: Option<String>,
    pub approvers: Vec<String>,
    pub approved_by_another: Option<bool>,
    pub ticket: Option<String>,
    pub reason: Option<String>,
    pub outcome: Outcome,
    pub counts: Counts,
    pub break_glass: Option<BreakGlass>,
    pub reviewers: Vec<String>,
    pub rests_on: Evidence,
    pub receipt: Digest,
}

impl Row {
    /// For a cluster or a release of which nothing could be read.
    pub fn unread(context: &str, release: Option<Release>, problem: String) -> Self {
        Self {
            attention: Some(Attention::Gap),
            problem: Some(problem),
            time: None,
            context: context.into(),
            cluster: None,
            release,
            ceremony: None,
        }
    }
}

/// `rows` has those that come from no trail.
pub fn rows(trails: Vec<Trail>, mut rows: Vec<Row>, period: Period) -> Vec<Row> {
    for trail in trails {
        let gap = |problem: String, time| Row {
            time,
            cluster: Some(trail.cluster.clone()),
            ..Row::unread(&trail.context, Some(trail.release.clone()), problem)
        };
        rows.extend(
            trail
                .problems
                .iter()
                .map(|problem| gap(problem.clone(), None)),
        );
        let (mut expected, mut last_time) = (1, None);
        for entry in trail.entries {
            let (generation, time) = (entry.summary.generation, Some(entry.summary.finished_at));
            if generation > expected && period.touches(last_time, time) {
                rows.push(gap(missing(expected, generation - 1), time));
            }
            if period.touches(time, time) {
                rows.push(Row {
                    attention: attention(&entry),
                    problem: (!entry.findings.is_empty()).then(|| entry.findings.join("; ")),
                    ceremony: Some(ceremony(entry)),
                    ..gap(String::new(), time)
                });
            }
            (expected, last_time) = (generation.saturating_add(1), time);
        }
    }
    rows.sort_by_key(|row| (row.attention.is_none(), row.attention, row.time));
    rows
}

fn missing(first: u64, last: u64) -> String {
    match first == last {
        true => format!("nothing is left of generation {first}"),
        false => format!("nothing is left of generations {first} to {last}"),
    }
}

fn attention(entry: &Entry) -> Option<Attention> {
    let all = [
        (entry.is_open(), Attention::OpenBreakGlass),
        (!entry.findings.is_empty(), Attention::AuditFinding),
        (!entry.summary.outcome.is_success(), Attention::Failure),
    ];
    all.into_iter()
        .find_map(|(applies, attention)| applies.then_some(attention))
}

fn ceremony(entry: Entry) -> Ceremony {
    let summary = entry.summary;
    Ceremony {
        generation: summary.generation,
        kind: summary.kind,
        version: summary.version,
        commit: summary.commit,
        actor: summary.actor,
        signer: entry.operator.or(summary.signer),
        approvers: summary.approvers,
        approved_by_another: entry.is_approved_by_another,
        ticket: summary.ticket,
        reason: summary.reason,
        outcome: summary.outcome,
        counts: summary.counts,
        break_glass: summary.break_glass,
        reviewers: entry.reviewers,
        rests_on: entry.evidence,
        receipt: summary.receipt,
    }
}
