//! A plan for a terminal or a log.

use super::{
    entry::{self, Entry},
    fold::Review,
    frame,
};
use crate::{
    document::{Plan, Stored},
    model::word,
    render::{Page, Tone},
};

/// With more entries than this, no blank lines come between them.
const AIRY: usize = 12;
pub(super) const IS_FOLDED: &str = "Some of this is folded; --full prints it all.";

/// With `full`, nothing is folded.
pub fn plan(plan: &Stored<Plan>, full: bool) -> Page {
    let mut page = Page::default();
    page.line(
        Tone::Strong,
        format_args!("Plan to {} {}", word(&plan.kind), plan.release),
    );
    frame::target(&mut page, plan);
    frame::rules(&mut page, plan);
    entries(&mut page, Review::of_plan(plan, full), full);
    page.append(brief(plan));
    page
}

/// Ends with a blank line.
pub(super) fn entries(page: &mut Page, review: Review, full: bool) {
    let Review {
        risky,
        others,
        is_folded,
    } = review;
    let is_airy = full || risky.len() + others.len() <= AIRY;
    let has_headings = !risky.is_empty() && risky.len() + others.len() > 1;
    for (heading, entries) in [("Review these first:", risky), ("Other changes:", others)] {
        for (index, Entry { title, details }) in entries.into_iter().enumerate() {
            if is_airy || index == 0 {
                page.gap();
            }
            if has_headings && index == 0 {
                page.line(Tone::Strong, heading);
            }
            page.append(title);
            page.append(details);
        }
    }
    page.gap();
    if is_folded {
        page.line(Tone::Faint, IS_FOLDED);
    }
}

/// The warnings and the counts.
pub fn brief(plan: &Plan) -> Page {
    let mut page = Page::default();
    frame::attention(&mut page, plan);
    frame::totals(&mut page, plan);
    page
}

/// A line an object, in the order of the whole plan.
pub fn plan_summary(plan: &Plan) -> Page {
    let mut page = Page::default();
    for removal in &plan.retirements {
        page.append(entry::of_retirement(removal, false).title);
    }
    if plan.creates_namespace {
        page.append(entry::of_home(plan).title);
    }
    let mut changes: Vec<_> = plan
        .changes
        .iter()
        .map(|change| (super::risk::of(change), change))
        .collect();
    changes.sort_by_key(|(risk, _)| (risk.is_none(), *risk));
    for (risk, change) in changes {
        let (tone, sign) = entry::sign(change.action);
        let remark = risk
            .and_then(|risk| risk.remark())
            .map(|remark| format!(" ({remark})"))
            .unwrap_or_default();
        page.line(tone, format_args!("{sign} {}{remark}", change.object));
    }
    frame::rules(&mut page, plan);
    page.append(brief(plan));
    page
}
