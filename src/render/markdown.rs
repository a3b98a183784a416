//! A receipt as a one-page change record, for a ticket.

use super::{
    Page, Tone,
    receipt::{title, undo},
};
use crate::{
    document::{Receipt, Stored, WriteOutcome, policy::FindingState, rollout::Verdict},
    model::word,
};

pub(super) const BROKEN_SEAL: &str = "this receipt was edited or damaged: its seal does not fit";
/// The most lines in a section.
const FOLD: usize = 20;

/// As a code span, in which no link, image, mention or HTML takes effect.
pub(super) fn literal(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let pad = if fence.len() > 1 || text.is_empty() {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A list and not a table, where a `|` would end even a code span.
pub(super) fn heading_and_facts(title: &str, facts: &[(&str, String)]) -> Page {
    let mut page = Page::default();
    page.line(
        Tone::Plain,
        format_args!("# Change record: {}", literal(title)),
    );
    page.gap();
    facts.iter().for_each(|(label, value)| {
        page.line(
            Tone::Plain,
            format_args!("- **{label}**: {}", literal(value)),
        )
    });
    page
}

#[derive(serde::Serialize)]
pub(super) struct Tally {
    confirmed: usize,
    pub total: usize,
}

impl Tally {
    pub(super) fn of<T>(all: &[T], is_confirmed: impl Fn(&T) -> bool) -> Self {
        Self {
            confirmed: all.iter().filter(|each| is_confirmed(each)).count(),
            total: all.len(),
        }
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {} confirmed", self.confirmed, self.total)
    }
}

fn section(page: &mut Page, title: &str, lines: impl IntoIterator<Item = String>) {
    let lines: Vec<String> = lines.into_iter().collect();
    if lines.is_empty() {
        return;
    }
    page.gap();
    page.line(Tone::Plain, format_args!("## {title}"));
    page.gap();
    lines
        .iter()
        .take(FOLD)
        .for_each(|line| page.line(Tone::Plain, format_args!("- {line}")));
    if lines.len() > FOLD {
        page.line(
            Tone::Plain,
            format_args!("- and {} more, in the receipt", lines.len() - FOLD),
        );
    }
}

/// A section whose doubtful lines come first, so that folding hides what went well.
fn tallied<T>(
    page: &mut Page,
    title: &str,
    all: &[T],
    is_good: impl Fn(&T) -> bool,
    line: impl Fn(&T) -> String,
) {
    let (good, doubtful): (Vec<&T>, Vec<&T>) = all.iter().partition(|each| is_good(each));
    section(
        page,
        &format!("{title} ({})", Tally::of(all, &is_good)),
        doubtful.into_iter().chain(good).map(line),
    );
}

fn facts(receipt: &Stored<Receipt>) -> Vec<(&'static str, String)> {
    let (remarks, target) = (&receipt.remarks, &receipt.target);
    let facts = [
        (
            "WARNING",
            (!receipt.seal_is_intact()).then(|| BROKEN_SEAL.into()),
        ),
        (
            "version",
            receipt.lock.as_ref().and_then(|lock| lock.version.clone()),
        ),
        (
            "cluster",
            Some(format!(
                "{} at {} (uid {})",
                target.context, target.server, target.cluster.uid
            )),
        ),
        ("commit", receipt.commit.as_ref().map(ToString::to_string)),
        ("by", Some(receipt.actor.clone())),
        ("started", Some(format!("{:.0}", receipt.started_at))),
        ("finished", Some(format!("{:.0}", receipt.finished_at))),
        ("reason", remarks.reason.clone()),
        ("ticket", remarks.ticket.clone()),
        ("trace", remarks.trace_id.clone()),
        ("run", remarks.run_id.clone()),
        ("undo", undo(receipt)),
        (
            "lock",
            receipt.lock.as_ref().map(|lock| lock.digest.to_string()),
        ),
        ("plan", receipt.plan.map(|plan| plan.digest.to_string())),
        ("receipt", Some(receipt.digest().to_string())),
    ];
    facts
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?)))
        .collect()
}

pub fn change_record(receipt: &Stored<Receipt>) -> Page {
    let granted = &receipt.authorisation;
    let title = title(
        receipt.outcome,
        receipt.kind,
        &receipt.release,
        receipt.generation,
    );
    let mut page = heading_and_facts(&title, &facts(receipt));
    if let Some(glass) = &granted.break_glass {
        let used = format!(
            "by {} at {:.0}: {}",
            literal(&glass.actor),
            glass.at,
            literal(&glass.reason)
        );
        let waived = glass
            .waived
            .iter()
            .map(|rule| format!("follow-up owed: {}", literal(rule)));
        section(
            &mut page,
            "BREAK-GLASS",
            std::iter::once(used).chain(waived),
        );
    }
    section(
        &mut page,
        "Failure",
        receipt
            .failure
            .iter()
            .flat_map(|failure| failure.message.lines())
            .map(literal),
    );
    section(
        &mut page,
        "Not proved",
        receipt.unproved.iter().map(|what| literal(what)),
    );
    section(
        &mut page,
        "Approved by",
        granted.approvers.iter().map(|approver| literal(approver)),
    );
    let stops = receipt.interruptions.iter();
    section(
        &mut page,
        "Interruptions",
        stops.map(|stop| {
            format!(
                "{} was taken over at {:.0}",
                literal(&stop.actor),
                stop.taken_over_at
            )
        }),
    );
    tallied(
        &mut page,
        "Writes",
        &receipt.objects,
        |settled| settled.outcome == WriteOutcome::ConfirmedApplied,
        |settled| {
            let outcome = word(&settled.outcome).replace('_', " ");
            format!(
                "{} {}: {outcome}",
                word(&settled.action),
                literal(&settled.object.to_string())
            )
        },
    );
    tallied(
        &mut page,
        "Rollouts",
        &receipt.rollouts,
        |evidence| evidence.verdict == Verdict::Ready,
        |evidence| {
            format!(
                "{}: {}",
                word(&evidence.verdict),
                literal(&format!("{}: {}", evidence.object, evidence.summary))
            )
        },
    );
    tallied(
        &mut page,
        "Checks",
        &receipt.checks,
        |check| check.state == FindingState::Holds,
        |check| format!("{}: {}", word(&check.state), literal(&check.assertion)),
    );
    let absence = |proved| {
        if proved {
            "proved by two clean sweeps in a row"
        } else {
            "not proved"
        }
    };
    section(
        &mut page,
        "Absence",
        receipt
            .absence
            .iter()
            .map(|proof| absence(proof.proved).to_owned()),
    );
    page.gap();
    page.line(
        Tone::Plain,
        "This page is not evidence. `kubectl ceremony audit` checks the receipt that it was made from.",
    );
    page
}

#[cfg(test)]
mod tests {
    use super::literal;

    #[test]
    fn text_cannot_close_its_code_span() {
        assert_eq!(literal("<b>@all</b>"), "`<b>@all</b>`");
        assert_eq!(literal("`` [x](y) `"), "``` `` [x](y) ` ```");
    }
}
