//! The lines that show one change or one delete.

use crate::{
    diff::FieldPath,
    document::{Action, Change, Plan, Retirement, Sighting},
    render::{Page, Tone, diff},
};

/// How many of the objects that controllers made are listed, unless all is asked for.
const FOLD: usize = 12;

#[derive(Default)]
pub struct Entry {
    /// Names what is done, and to which objects.
    pub title: Page,
    pub details: Page,
}

impl Entry {
    pub fn titled(tone: Tone, title: impl std::fmt::Display) -> Self {
        let mut entry = Self::default();
        entry.title.line(tone, title);
        entry
    }
}

pub fn sign(action: Action) -> (Tone, &'static str) {
    match action {
        Action::Create => (Tone::Good, "+ create"),
        Action::Update => (Tone::Caution, "~ update"),
        Action::Adopt => (Tone::Caution, "~ adopt"),
        Action::Replace => (Tone::Bad, "-+ REPLACE"),
        Action::Delete => (Tone::Bad, "- DELETE"),
        Action::Orphan => (Tone::Bad, "- orphan"),
    }
}

pub fn of_home(plan: &Plan) -> Entry {
    Entry::titled(
        Tone::Good,
        format_args!(
            "+ create Namespace/{}, the release's home",
            plan.release.namespace
        ),
    )
}

pub fn of_change(change: &Change, details: Page) -> Entry {
    let (tone, sign) = sign(change.action);
    let how = if change.action == Action::Replace {
        ": it is deleted, then created"
    } else {
        ""
    };
    Entry {
        details,
        ..Entry::titled(tone, format_args!("{sign} {}{how}", change.object))
    }
}

pub fn of_retirement(removal: &Retirement, full: bool) -> Entry {
    let (tone, sign) = sign(removal.action);
    let mut entry = Entry::titled(tone, format_args!("{sign} {}", removal.object));
    retirement(&mut entry.details, removal, full);
    entry
}

/// What a create writes, without what its title says.
pub fn body(change: &Change) -> Page {
    let mut page = Page::default();
    let Some(content) = &change.content else {
        return page;
    };
    let mut body = content.unpack();
    for identity in [
        &["kind"][..],
        &["metadata", "name"],
        &["metadata", "namespace"],
    ] {
        FieldPath::of(identity).remove(&mut body);
    }
    if body["metadata"]
        .as_object()
        .is_some_and(|metadata| metadata.is_empty())
    {
        FieldPath::of(&["metadata"]).remove(&mut body);
    }
    diff::yaml(&body)
        .split_terminator('\n')
        .for_each(|line| page.line(Tone::Good, format_args!("    + {line}")));
    page
}

/// What a change does beyond its values. `notes` are those of its notes that are still to be shown.
pub fn consequences<'a>(page: &mut Page, change: &Change, notes: impl Iterator<Item = &'a String>) {
    if let Some(fields) = change.admitted.as_ref().filter(|it| !it.is_empty()) {
        page.line(Tone::Caution, "    ! admission changes it:");
        fields.iter().for_each(|field| diff::field(page, field));
    }
    for conflict in &change.forced {
        page.line(
            Tone::Bad,
            format_args!("    ! takes {} from {}", conflict.path, conflict.manager),
        );
    }
    if !change.takes_over.is_empty() {
        page.line(
            Tone::Caution,
            format_args!(
                "    ! takes over the fields of {}",
                change.takes_over.join(", ")
            ),
        );
    }
    for claim in &change.deletes_claims {
        page.line(
            Tone::Bad,
            format_args!("    - scaling down DELETES {claim} and its data"),
        );
    }
    notes.for_each(|note| page.line(Tone::Caution, format_args!("    ! {note}")));
}

pub fn deferral(page: &mut Page, change: &Change) {
    change
        .deferred
        .iter()
        .for_each(|why| page.line(Tone::Faint, format_args!("    ? dry run deferred: {why}")));
}

fn more(page: &mut Page, count: usize, shown: usize) {
    if count > shown {
        page.line(
            Tone::Faint,
            format_args!("    ... and {} more; --full prints them", count - shown),
        );
    }
}

pub fn retirement(page: &mut Page, removal: &Retirement, full: bool) {
    let passed = if removal.action == Action::Orphan {
        "it leaves the release and stays in the cluster"
    } else {
        "the dry-run delete passed"
    };
    page.line(
        Tone::Faint,
        format_args!("    uid {}; {passed}", removal.uid),
    );
    removal
        .drift
        .iter()
        .for_each(|drift| page.line(Tone::Caution, format_args!("    ! drift: {drift}")));
    removal.finalizers.iter().for_each(|name| {
        page.line(
            Tone::Caution,
            format_args!("    ! finalizer {name} has to let it go"),
        )
    });
    let shown = if full { usize::MAX } else { FOLD };
    let going = |page: &mut Page, how: &str, seen: &Sighting| {
        let by = match &seen.manager {
            Some(manager) if !seen.derived => format!(" (written by {manager})"),
            _ => String::new(),
        };
        page.line(Tone::Bad, format_args!("    - {how}: {}{by}", seen.object));
    };
    // What somebody put there, and what holds data, is never folded away.
    for (how, all) in [
        ("goes with it", &removal.dependants),
        ("inside it", &removal.contents),
    ] {
        let (derived, placed): (Vec<&Sighting>, Vec<&Sighting>) =
            all.iter().partition(|seen| seen.derived);
        placed
            .iter()
            .chain(derived.iter().take(shown))
            .for_each(|seen| going(page, how, seen));
        more(page, derived.len(), shown);
    }
    removal
        .deletes_claims
        .iter()
        .for_each(|seen| going(page, "may go with it, by its retention policy", seen));
    removal
        .staying
        .iter()
        .for_each(|id| page.line(Tone::Plain, format_args!("    = stays: {id}")));
    removal.referrers.iter().for_each(|id| {
        page.line(
            Tone::Caution,
            format_args!("    ! still points at it: {id}"),
        )
    });
}
