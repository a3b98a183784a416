//! What the reading commands found.

use super::{
    Page, Tone, diff,
    receipt::{break_glass, tone, verdict_tone},
};
use crate::{
    audit::{Audit, Basis},
    commands::{Generation, HeadPhase, Status, Verification},
    document::{FieldChange, Phase, State, rollout::Verdict},
    model::{Result, word},
};

fn or_dash(text: Option<impl ToString>) -> String {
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
    status.lock.iter().for_each(|lock| page.field("lock", lock));
    status
        .receipt
        .iter()
        .for_each(|receipt| page.field("receipt", receipt));
    if let Some((detail, outcome)) = status.detail.as_ref().zip(status.outcome) {
        page.line(
            tone(outcome),
            format_args!(
                "  outcome    {}, by {} at {:.0}",
                word(&outcome),
                detail.actor,
                detail.finished_at
            ),
        );
        detail
            .failure
            .iter()
            .for_each(|failure| page.block(Tone::Bad, "  failure    ", failure));
        detail
            .unproved
            .iter()
            .for_each(|what| page.line(Tone::Caution, format_args!("  not proved: {what}")));
        detail
            .break_glass
            .iter()
            .for_each(|glass| break_glass(&mut page, glass));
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

pub fn history(generations: &[Generation]) -> Page {
    let row = |each: &Generation| {
        let glass = each
            .break_glass
            .as_ref()
            .map(|glass| format!("BREAK-GLASS: {}", glass.reason));
        let reason: Vec<String> = glass.into_iter().chain(each.reason.clone()).collect();
        let (time, version) = (
            format!("{:.0}", each.finished_at),
            or_dash(each.version.as_ref()),
        );
        (
            tone(each.outcome),
            vec![
                each.generation.to_string(),
                time,
                each.actor.clone(),
                word(&each.kind),
                version,
                word(&each.outcome),
                reason.join("; "),
            ],
        )
    };
    let mut page = Page::default();
    page.table(
        &[
            "GENERATION",
            "TIME",
            "ACTOR",
            "KIND",
            "VERSION",
            "OUTCOME",
            "REASON",
        ],
        &generations.iter().map(row).collect::<Vec<_>>(),
    );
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

/// The details of each context, and then one table of them all.
pub fn verifications(results: &[(String, Result<Verification>)]) -> Page {
    let (mut page, mut rows) = (Page::default(), Vec::new());
    for (context, result) in results {
        let label = if results.len() > 1 {
            format!("{context}: ")
        } else {
            String::new()
        };
        let found = match result {
            Ok(found) => found,
            Err(error) => {
                page.block(Tone::Bad, &label, &error.message);
                rows.push((
                    Tone::Bad,
                    [context, "-", "-", "-", "-", "-", &error.code.to_string()]
                        .map(String::from)
                        .to_vec(),
                ));
                continue;
            }
        };
        details(&mut page, &label, found);
        let ready = found
            .rollouts
            .iter()
            .filter(|evidence| evidence.verdict == Verdict::Ready)
            .count();
        let verdicts = [
            (!found.drift.is_empty(), "drifted"),
            (found.unready().next().is_some(), "not ready"),
            (found.broken_checks().next().is_some(), "check failed"),
            (!found.problems.is_empty(), "incomplete"),
        ];
        let verdict: Vec<&str> = verdicts
            .iter()
            .filter(|(is_so, _)| *is_so)
            .map(|(_, word)| *word)
            .collect();
        let cells = vec![
            context.clone(),
            found.generation.to_string(),
            or_dash(found.version.as_ref()),
            format!("{}/{}", found.drift.len(), found.objects),
            format!("{ready}/{}", found.rollouts.len()),
            format!(
                "{}/{}",
                found.checks.len() - found.broken_checks().count(),
                found.checks.len()
            ),
            match (verdict.is_empty(), found.rollouts.len() - ready) {
                (true, 0) => "ok".into(),
                (true, unproved) => format!("ok, {unproved} unproved"),
                (false, _) => verdict.join(", "),
            },
        ];
        rows.push((
            if found.is_sound() {
                Tone::Good
            } else {
                Tone::Bad
            },
            cells,
        ));
    }
    page.table(
        &[
            "CONTEXT",
            "GENERATION",
            "VERSION",
            "DRIFT",
            "READY",
            "CHECKS",
            "RESULT",
        ],
        &rows,
    );
    page
}

fn details(page: &mut Page, label: &str, found: &Verification) {
    for drifted in &found.drift {
        let others = if drifted.managers.is_empty() {
            String::new()
        } else {
            format!(" (other managers: {})", drifted.managers.join(", "))
        };
        page.line(
            Tone::Bad,
            format_args!(
                "{label}{}: {}{others}",
                drifted.object,
                word(&drifted.drift)
            ),
        );
        for field in &drifted.fields {
            let path = field
                .manager
                .as_ref()
                .map_or(field.path.clone(), |manager| {
                    format!("{} (by {manager})", field.path)
                });
            diff::field(
                page,
                &FieldChange {
                    path,
                    before: field.locked.clone(),
                    after: field.live.clone(),
                },
            );
        }
    }
    for evidence in found
        .rollouts
        .iter()
        .filter(|evidence| evidence.verdict != Verdict::Ready)
    {
        page.line(
            verdict_tone(evidence.verdict),
            format_args!(
                "{label}{}: {}: {}",
                evidence.object,
                word(&evidence.verdict),
                evidence.summary
            ),
        );
    }
    found.broken_checks().for_each(|check| {
        page.line(
            Tone::Bad,
            format_args!("{label}check that {}: {}", check.assertion, check.detail),
        )
    });
    found
        .problems
        .iter()
        .for_each(|problem| page.line(Tone::Bad, format_args!("{label}{problem}")));
    found
        .notes
        .iter()
        .for_each(|note| page.line(Tone::Faint, format_args!("{label}note: {note}")));
}
