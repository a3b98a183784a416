//! What the reading commands found.

use super::{
    Page, Tone,
    receipt::{break_glass, tone},
    report::names,
};
use crate::{
    audit::{Audit, Basis},
    commands::{HeadPhase, Listed, Status},
    document::{Phase, State},
    model::word,
    safe_fs::quoted,
};

pub(super) fn or_dash(text: Option<impl ToString>) -> String {
    text.map_or("-".into(), |text| text.to_string())
}

pub fn releases(releases: &[Status]) -> Page {
    let mut page = Page::default();
    let row = |status: &Status| {
        let outcome = or_dash(status.outcome.as_ref().map(word));
        let cells = [
            &status.namespace,
            &status.name,
            &status.generation.to_string(),
            &word(&status.phase),
            &or_dash(status.version.as_ref()),
            &outcome,
        ];
        (
            if status.phase == HeadPhase::Sound(Phase::Committed) {
                Tone::Plain
            } else {
                Tone::Caution
            },
            cells.map(String::clone).to_vec(),
        )
    };
    match releases {
        [] => page.line(Tone::Plain, "No releases."),
        _ => page.table(
            &[
                "NAMESPACE",
                "NAME",
                "GENERATION",
                "PHASE",
                "VERSION",
                "OUTCOME",
            ],
            &releases.iter().map(row).collect::<Vec<_>>(),
        ),
    }
    page
}

pub fn status(status: &Status, objects: bool, flags: &str) -> Page {
    let (mut page, name, namespace) = (Page::default(), &status.name, &status.namespace);
    page.line(
        Tone::Strong,
        format_args!(
            "{namespace}/{name}: {}, generation {}",
            word(&status.phase),
            status.generation
        ),
    );
    status
        .version
        .iter()
        .for_each(|version| page.field("version", version));
    status
        .chart
        .iter()
        .for_each(|chart| page.field("chart", chart));
    status.lock.iter().for_each(|lock| page.field("lock", lock));
    status
        .receipt
        .iter()
        .for_each(|receipt| page.field("receipt", receipt));
    if let Some((detail, outcome)) = status.detail.as_ref().zip(status.outcome) {
        let whose = match status.holder {
            Some(_) => " (before the unfinished ceremony)",
            None => "",
        };
        page.line(
            tone(outcome),
            format_args!(
                "  outcome    {}, by {} at {:.0}{whose}",
                word(&outcome),
                detail.actor,
                detail.finished_at
            ),
        );
        detail
            .commit
            .iter()
            .for_each(|commit| page.field("commit", commit));
        detail
            .failure
            .iter()
            .for_each(|failure| page.block(Tone::Bad, "  failure    ", failure));
        detail
            .unproved
            .iter()
            .for_each(|what| page.line(Tone::Caution, format_args!("  not proved: {what}")));
        let is_listed_below = status
            .open_break_glass
            .iter()
            .flatten()
            .any(|it| it.generation == status.generation);
        if let Some(glass) = detail.break_glass.as_ref().filter(|_| !is_listed_below) {
            page.field(
                "reviewed",
                format_args!("break-glass by {}: {}", glass.actor, glass.reason),
            );
        }
        detail.rollback.iter().for_each(|target| {
            page.field(
                "rollback",
                format_args!("to generation {}: {}", target.generation, target.lock),
            )
        });
        page.field("objects", detail.inventory.len());
        let shown = detail
            .inventory
            .iter()
            .filter(|entry| objects || matches!(entry.state, State::Kept | State::Retiring));
        shown.for_each(|entry| {
            page.field(
                &word(&entry.state),
                format_args!("{} (uid {})", entry.object, entry.uid),
            )
        });
    }
    status
        .guard
        .iter()
        .for_each(|guard| page.field("guard", guard.words()));
    for open in status.open_break_glass.iter().flatten() {
        page.line(
            Tone::Bad,
            format_args!("  generation {} has not been reviewed:", open.generation),
        );
        break_glass(&mut page, &open.break_glass);
        let (file, trimmed) = match &open.file {
            Some(file) => (quoted(file), ""),
            None => (
                format!("EXPORT/{:06}.json", open.generation),
                " --receipt RECEIPT",
            ),
        };
        page.line(
            Tone::Plain,
            format_args!("    to review it: kubectl ceremony approve {file} --key KEY --out FILE"),
        );
        page.line(Tone::Plain, format_args!("            then: kubectl ceremony settle {name} -n {namespace}{flags} --approval FILE{trimmed}"));
    }
    if let Some(holder) = &status.holder {
        let (attempt, state) = (
            &holder.attempt,
            if holder.stepped_down {
                "was stopped"
            } else {
                "is running or has died"
            },
        );
        page.line(
            Tone::Caution,
            format_args!(
                "  ceremony {} {state}: {} on {}, since {:.0}",
                holder.ceremony, attempt.actor, attempt.host, attempt.since
            ),
        );
        page.line(
            Tone::Plain,
            format_args!("  to see it: kubectl ceremony diff {name} -n {namespace}{flags}"),
        );
        page.line(
            Tone::Plain,
            format_args!("  to end it: kubectl ceremony resume {name} -n {namespace}{flags}"),
        );
        page.line(
            Tone::Plain,
            format_args!(
                "         or: kubectl ceremony abort {name} -n {namespace}{flags} --reason TEXT"
            ),
        );
    }
    page
}

pub fn history(listed: &[Listed]) -> Page {
    const HEADER: [&str; 11] = [
        "GENERATION",
        "TIME",
        "ACTOR",
        "KIND",
        "VERSION",
        "OUTCOME",
        "CHART",
        "COMMIT",
        "APPROVERS",
        "TICKET",
        "REASON",
    ];
    const OPTIONAL: std::ops::Range<usize> = 6..10;
    let row = |Listed {
                   summary: each,
                   summary_only,
               }: &Listed| {
        let glass = each
            .break_glass
            .as_ref()
            .map(|glass| format!("BREAK-GLASS: {}", glass.reason));
        let reason: Vec<String> = glass.into_iter().chain(each.reason.clone()).collect();
        // An approver is recorded with the fingerprint of their key, which `-o json` shows.
        let approvers = names(&each.approvers).replace(", ", ",");
        let cells = vec![
            format!(
                "{}{}",
                each.generation,
                if *summary_only { "*" } else { "" }
            ),
            format!("{:.0}", each.finished_at),
            each.actor.clone(),
            word(&each.kind),
            or_dash(each.version.as_ref()),
            word(&each.outcome),
            or_dash(each.lock.as_ref().and_then(|lock| lock.chart.as_ref())),
            or_dash(each.commit.as_ref().map(|commit| format!("{commit:.12}"))),
            if approvers.is_empty() {
                "-".into()
            } else {
                approvers
            },
            or_dash(each.ticket.as_ref()),
            reason.join("; "),
        ];
        (tone(each.outcome), cells)
    };
    let (mut header, mut rows) = (HEADER.to_vec(), listed.iter().map(row).collect::<Vec<_>>());
    for column in OPTIONAL.rev() {
        if rows.iter().all(|(_, cells)| cells[column] == "-") {
            header.remove(column);
            rows.iter_mut()
                .for_each(|(_, cells)| drop(cells.remove(column)));
        }
    }
    let mut page = Page::default();
    page.table(&header, &rows);
    if listed.iter().any(|each| each.summary_only) {
        page.line(
            Tone::Faint,
            "* From an unsigned summary: the receipt was trimmed, so this line is no evidence.",
        );
    }
    page
}

pub fn audit(audit: &Audit) -> Page {
    let mut page = Page::default();
    for each in &audit.receipts {
        let (kind, outcome) = (word(&each.kind), word(&each.outcome));
        page.line(
            Tone::Strong,
            format_args!(
                "{}: {kind} of {}, generation {}, {outcome}, by {}",
                each.file, each.release, each.generation, each.actor
            ),
        );
        page.field("digest", each.digest);
        each.signer
            .iter()
            .for_each(|signer| page.field("signed", signer));
        each.approvers
            .iter()
            .for_each(|approver| page.field("approved", approver));
        each.break_glass
            .iter()
            .for_each(|glass| break_glass(&mut page, glass));
        each.reviewers
            .iter()
            .for_each(|reviewer| page.field("reviewed", reviewer));
        match &each.checked_with[..] {
            [] => page.field("checked", "by itself: its plan and lock are not beside it"),
            found => page.field(
                "checked",
                format_args!("against its {}", found.join(" and ")),
            ),
        }
    }
    audit
        .notes
        .iter()
        .for_each(|note| page.line(Tone::Faint, format_args!("note: {note}")));
    audit
        .findings
        .iter()
        .for_each(|finding| page.block(Tone::Bad, "finding: ", finding));
    match (audit.ok, audit.rests_on) {
        (false, _) => {}
        (true, Basis::Signature) => page.line(
            Tone::Good,
            "Audit passed. It rests on a signature by one of the allowed signers.",
        ),
        (true, Basis::ExpectedDigest) => page.line(
            Tone::Good,
            "Audit passed. It rests on the digest given with --expect.",
        ),
        (true, Basis::InternalConsistency) => {
            page.line(Tone::Caution, "Audit passed. It rests on internal consistency only, which a forger could reproduce: add --signers or --expect.");
        }
    }
    page
}
