//! How a project's run ended: what is done, what failed, and what never began.

use crate::{
    document::{Index, Indexed},
    model::{ErrorKind, word},
    project::{Ended, Progress},
    render::{Page, Tone},
};

/// One word, which the JSON output has too.
pub fn state_of(ended: &Ended) -> (Tone, String) {
    let outcome = ended.receipt.as_ref().map(|receipt| word(&receipt.outcome));
    let kind = ended.error.as_ref().map(|error| error.kind);
    let (tone, state) = match (ended.progress, kind) {
        (Progress::NotBegun, _) => (Tone::Faint, "not_begun"),
        (Progress::Running, _) => (Tone::Faint, "begun"),
        (Progress::Succeeded { .. }, _) if !ended.is_new => (Tone::Plain, "unchanged"),
        (Progress::Succeeded { proved }, _) => {
            return (
                if proved { Tone::Good } else { Tone::Caution },
                outcome.unwrap_or_default(),
            );
        }
        (Progress::Interrupted, _) | (_, Some(ErrorKind::Unfinished)) => (Tone::Bad, "unfinished"),
        (_, Some(ErrorKind::Failed)) => (Tone::Bad, "failed"),
        _ => (Tone::Bad, "refused"),
    };
    (tone, state.into())
}

pub fn run(index: &Index, ends: &[Ended]) -> Page {
    let mut page = Page::default();
    let all = || index.plans.iter().zip(ends);
    let mut shown: Vec<&String> = Vec::new();
    for (plan, ended) in all() {
        if let Some(notes) = ended.notes.as_ref().filter(|notes| !shown.contains(notes)) {
            page.line(Tone::Strong, format_args!("NOTES of {plan}:"));
            page.lines(Tone::Plain, "", notes.trim().lines());
            page.gap();
            shown.push(notes);
        }
        for cause in ended
            .receipt
            .iter()
            .filter(|_| ended.is_new)
            .flat_map(|it| &it.unproved)
        {
            page.line(Tone::Caution, format_args!("{plan} is not proved: {cause}"));
        }
    }
    let what = format!("{} of {}", word(&index.kind), index.environment);
    if !ends.iter().all(|it| it.progress.has_succeeded()) {
        page.line(Tone::Bad, format_args!("The {what} has stopped:"));
    } else if ends.iter().any(|it| it.is_new) {
        page.line(Tone::Strong, format_args!("The {what} is done:"));
    } else {
        page.line(
            Tone::Strong,
            format_args!(
                "Nothing to do in {}. The last receipts stand:",
                index.environment
            ),
        );
    }
    let states = [
        "unchanged",
        "verified",
        "applied_unverified",
        "failed",
        "refused",
        "unfinished",
        "not_begun",
    ];
    for state in states {
        let own: Vec<(&Indexed, &Ended)> = all()
            .filter(|(_, ended)| state_of(ended).1 == state)
            .collect();
        if let Some((_, first)) = own.first() {
            let label = format!("  {:<11} ", state.replace("not_begun", "never began"));
            page.lines(state_of(first).0, &label, by_context(&own));
        }
    }
    page
}

/// A line for the contexts that have the same releases.
fn by_context(plans: &[(&Indexed, &Ended)]) -> Vec<String> {
    let mut lines: Vec<(String, Vec<&str>)> = Vec::new();
    for own in plans.chunk_by(|(a, _), (b, _)| a.context == b.context) {
        let names: Vec<&str> = own
            .iter()
            .map(|(plan, _)| plan.release.name.as_str())
            .collect();
        let (names, context) = (names.join(", "), own[0].0.context.as_str());
        match lines.iter_mut().find(|(other, _)| *other == names) {
            Some((_, contexts)) => contexts.push(context),
            None => lines.push((names, vec![context])),
        }
    }
    lines
        .iter()
        .map(|(names, contexts)| format!("{names} in {}", contexts.join(", ")))
        .collect()
}
