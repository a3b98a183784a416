//! What `diff` prints: the changes of an earlier generation, or between two.

use super::{entry::Entry, fold::Review, text::entries};
use crate::{
    commands::Changed,
    diff::LockDiff,
    document::WriteOutcome,
    model::word,
    render::{Page, Tone, receipt},
};

pub fn changed(changed: &Changed, full: bool) -> Page {
    let Changed {
        generation,
        plan,
        ending,
        unconfirmed,
    } = changed;
    let mut page = Page::default();
    match ending {
        Some(ending) => {
            page.line(receipt::tone(ending.outcome), receipt::title(ending.outcome, ending.kind, &plan.release, *generation));
            page.field("by", format_args!("{} at {:.0}", ending.actor, ending.finished_at));
            ending.reason.iter().for_each(|reason| page.field("reason", reason));
            ending.ticket.iter().for_each(|ticket| page.field("ticket", ticket));
        }
        None => page.line(
            Tone::Caution,
            format_args!(
                "unfinished: {} of {}, generation {generation}. Any of its changes may have been made.",
                word(&plan.kind),
                plan.release
            ),
        ),
    }
    plan.lock.iter().for_each(|lock| page.field("lock", lock));
    let commit = ending
        .as_ref()
        .map_or(&plan.commit, |ending| &ending.commit);
    commit
        .iter()
        .for_each(|commit| page.field("commit", commit));
    entries(&mut page, Review::of_plan(plan, full), full);
    for settled in unconfirmed {
        let what = match settled.outcome {
            WriteOutcome::UnknownAfterDispatch => "may not have been done",
            _ => "was not done",
        };
        page.line(
            Tone::Bad,
            format_args!(
                "! the {} of {} {what}",
                word(&settled.action),
                settled.object
            ),
        );
    }
    let counts = plan.summary;
    page.line(
        Tone::Strong,
        format_args!(
            "It planned {} to create, {} to update, {} to retire, {} unchanged.",
            counts.create, counts.update, counts.retire, counts.unchanged
        ),
    );
    page
}

pub fn compared(title: &str, diff: &LockDiff, full: bool) -> Page {
    let mut page = Page::default();
    page.line(Tone::Strong, title);
    let mut review = Review::of(&diff.changes, &[], full);
    let removed = diff
        .removed
        .iter()
        .map(|id| Entry::titled(Tone::Bad, format_args!("- remove {id}")));
    review.risky.splice(0..0, removed);
    entries(&mut page, review, full);
    let added = diff
        .changes
        .iter()
        .filter(|change| change.action.creates())
        .count();
    let (changed, removed) = (diff.changes.len() - added, diff.removed.len());
    page.line(
        Tone::Strong,
        format_args!("{added} added, {changed} changed, {removed} removed."),
    );
    page
}
