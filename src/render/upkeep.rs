//! What `doctor` and `prune` found.

use super::{Page, Tone};
use crate::{
    commands::{Check, Health, Pruning, Reason, StoredLock},
    model::word,
};

pub fn checks(checks: &[Check]) -> Page {
    let mut page = Page::default();
    for check in checks {
        let lead = format!("{:<8} {:<13}", word(&check.status), word(&check.name));
        match check.status {
            Health::Ok => page.line(
                Tone::Good,
                format_args!("{lead}{}", check.detail.as_deref().unwrap_or_default()),
            ),
            Health::Skipped => page.line(
                Tone::Faint,
                format_args!("{lead}until the problems are mended"),
            ),
            Health::Problem => {}
        }
        for problem in &check.problems {
            page.block(Tone::Bad, &lead, &problem.message);
            page.lines(Tone::Plain, "         fix: ", problem.fix.lines());
            problem
                .command
                .iter()
                .for_each(|command| page.line(Tone::Strong, format_args!("           {command}")));
        }
    }
    page
}

fn why(reason: Reason) -> &'static str {
    match reason {
        Reason::Current => "current",
        Reason::Unfinished => "an unfinished ceremony needs it",
        Reason::RollbackTarget => "the rollback target",
        Reason::Planned => "a saved plan needs it",
        Reason::Recent => "within --keep",
        Reason::LastVerified => "the last that was verified",
        Reason::InUse => "a running command uses it",
        Reason::Unplanned => "never planned here (--unplanned)",
        Reason::Old => "old",
    }
}

pub fn pruning(pruning: &Pruning) -> Page {
    let (
        mut page,
        Pruning {
            dry_run,
            cleared,
            kept,
            fragments,
        },
    ) = (Page::default(), pruning);
    let row = |tone, fate: &str, lock: &StoredLock| {
        let [name, version] =
            [&lock.label.name, &lock.label.version].map(|text| text.as_deref().unwrap_or("-"));
        (
            tone,
            [
                fate,
                name,
                version,
                &format!("{:.19}", lock.digest.to_string()),
                why(lock.reason),
            ]
            .map(String::from)
            .to_vec(),
        )
    };
    let (stays, goes, did) = if *dry_run {
        ("keep", "clear", "Would clear")
    } else {
        ("kept", "cleared", "Cleared")
    };
    let rows = kept.iter().map(|lock| row(Tone::Plain, stays, lock));
    let rows: Vec<_> = rows
        .chain(cleared.iter().map(|lock| row(Tone::Caution, goes, lock)))
        .collect();
    if !rows.is_empty() {
        page.table(&["ACTION", "RELEASE", "VERSION", "LOCK", "WHY"], &rows);
    }
    let also = if *fragments == 0 {
        String::new()
    } else {
        format!(", and {fragments} half-written")
    };
    if pruning.is_idle() {
        page.line(Tone::Strong, "Nothing to clear.");
    } else {
        page.line(
            Tone::Strong,
            format_args!("{did} {} of {} locks{also}.", cleared.len(), rows.len()),
        );
    }
    page
}
