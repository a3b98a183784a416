//! What `verify` found.

use super::{Page, Tone, diff, receipt::verdict_tone, reports::or_dash};
use crate::{
    commands::Verification,
    document::{FieldChange, rollout::Verdict},
    model::{Release, Result, word},
};

/// What `verify` found of one release in one context.
pub struct Verified {
    pub context: String,
    /// `None` where the context could not be reached.
    pub release: Option<Release>,
    pub result: Result<Verification>,
}

/// The details of each, and then one table of them all. With `by_release`, there may be several releases in a context.
pub fn verifications(results: &[Verified], by_release: bool) -> Page {
    let (mut page, mut rows) = (Page::default(), Vec::new());
    if results.is_empty() {
        page.line(Tone::Plain, "No releases.");
        return page;
    }
    let by_context = results
        .iter()
        .any(|each| each.context != results[0].context);
    for Verified {
        context,
        release,
        result,
    } in results
    {
        let mut label = if by_context {
            format!("{context}: ")
        } else {
            String::new()
        };
        if by_release && let Some(release) = release {
            label += &format!("{release}: ");
        }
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
    let mut header = vec![
        "CONTEXT",
        "GENERATION",
        "VERSION",
        "DRIFT",
        "READY",
        "CHECKS",
        "RESULT",
    ];
    if by_release {
        header.insert(1, "RELEASE");
        for ((_, cells), each) in rows.iter_mut().zip(results) {
            cells.insert(1, or_dash(each.release.as_ref()));
        }
    }
    page.table(&header, &rows);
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
