//! Turning many changes into few entries.
//!
//! New objects are listed by kind, a change that many objects share is shown once, and a long diff is cut. A risky
//! change is always named, with everything that makes it risky.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::json;

use super::{
    entry::{self, Entry},
    risk::{self, Risk},
    roles,
};
use crate::{
    diff::WIDENS_ACCESS,
    document::{Action, Change, Plan, Retirement},
    model::{Digest, Json, ObjectId},
    render::{Page, Tone, diff},
};

/// This many objects with the same change share an entry.
const MANY: usize = 3;
/// New objects are shown whole if together they take no more lines than this.
const FEW_LINES: usize = 60;
/// A harmless diff is cut after this many lines.
const LONG_DIFF: usize = 30;
/// Lists of names are cut or wrapped at about this width.
const WIDTH: usize = 110;

#[derive(Default)]
pub struct Review {
    pub risky: Vec<Entry>,
    pub others: Vec<Entry>,
    pub is_folded: bool,
}

/// Objects whose entries would differ only in their titles.
struct Alike<'a> {
    risk: Option<Risk>,
    changes: Vec<&'a Change>,
    details: Page,
}

impl Review {
    pub fn of_plan(plan: &Plan, full: bool) -> Self {
        let mut review = Self::of(&plan.changes, &plan.retirements, full);
        if plan.creates_namespace {
            review.others.insert(0, entry::of_home(plan));
        }
        review
    }

    pub fn of(changes: &[Change], retirements: &[Retirement], full: bool) -> Self {
        let mut review = Self::default();
        review.risky.extend(
            retirements
                .iter()
                .map(|removal| entry::of_retirement(removal, full)),
        );
        let risks: Vec<Option<Risk>> = changes.iter().map(risk::of).collect();
        let shared = if full {
            Shared::default()
        } else {
            Shared::among(changes, &risks)
        };
        let shows_bodies = full || creates_are_short(changes);

        let (mut groups, mut plain_creates) = (Vec::<Alike<'_>>::new(), Vec::new());
        let mut places: HashMap<(Option<Risk>, Action, String, Digest), usize> = HashMap::new();
        for (index, (change, risk)) in changes.iter().zip(risks).enumerate() {
            // A webhook's notes say what it intercepts. An admission policy or an APIService has none.
            let needs_body = risk == Some(Risk::Admission) && change.notes.is_empty();
            let is_shared = |field| shared.fields.contains(&(index, field));
            let details = if change.action == Action::Create && !shows_bodies && !needs_body {
                review.is_folded = true;
                folded_create(change)
            } else {
                review.details(change, risk, is_shared, full)
            };
            if risk.is_none() && details.is_empty() {
                if change.action == Action::Create {
                    plain_creates.push(&change.object);
                    continue;
                } else if !change.diff.is_empty() {
                    // All that it has is in the shared entries.
                    continue;
                }
            }
            // The details may be cut short, so the fields are compared too.
            let own = (change.diff.iter().enumerate()).filter(|(field, _)| !is_shared(*field));
            let fields = Digest::of_json(&own.map(|(_, field)| json!(field)).collect());
            let key = (risk, change.action, details.as_str().to_owned(), fields);
            match places.get(&key) {
                Some(place) if !full => groups[*place].changes.push(change),
                _ => {
                    places.insert(key, groups.len());
                    groups.push(Alike {
                        risk,
                        changes: vec![change],
                        details,
                    });
                }
            }
        }
        groups.sort_by_key(|group| group.risk);
        review.is_folded |= !shared.entries.is_empty();
        review.others.extend(shared.entries);
        for group in groups {
            let section = if group.risk.is_some() {
                &mut review.risky
            } else {
                &mut review.others
            };
            section.extend(group.entries());
        }
        review.others.extend(by_kind(&plain_creates));
        review
    }

    fn details(
        &mut self,
        change: &Change,
        risk: Option<Risk>,
        is_shared: impl Fn(usize) -> bool,
        full: bool,
    ) -> Page {
        let mut page = if change.action == Action::Create {
            entry::body(change)
        } else {
            Page::default()
        };
        let mut own: Vec<_> = change
            .diff
            .iter()
            .enumerate()
            .filter(|(place, _)| !is_shared(*place))
            .collect();
        own.sort_by_key(|(_, field)| !risk::ends_a_version(field));
        own.iter()
            .for_each(|(_, field)| diff::field(&mut page, field));
        // A CRD's schema is long whatever else changes, and its notes say what is risky.
        let may_cut =
            !full && change.action != Action::Create && (risk.is_none() || change.object.is_crd());
        if may_cut && page.line_count() > LONG_DIFF {
            let left_out = page.line_count() - LONG_DIFF;
            page.truncate(LONG_DIFF);
            page.line(
                Tone::Faint,
                format_args!("    ... and {left_out} more line(s)"),
            );
            self.is_folded = true;
        }
        entry::consequences(&mut page, change, change.notes.iter());
        entry::deferral(&mut page, change);
        change
            .replaces
            .iter()
            .for_each(|removal| entry::retirement(&mut page, removal, full));
        page
    }
}

fn creates_are_short(changes: &[Change]) -> bool {
    let mut lines = 0;
    changes
        .iter()
        .filter(|change| change.action == Action::Create)
        .all(|change| {
            lines += entry::body(change).line_count();
            lines <= FEW_LINES
        })
}

/// No body, but every rule of a role: a binding in the same plan may grant them.
fn folded_create(change: &Change) -> Page {
    let mut page = Page::default();
    let is_role =
        change.object.group == "rbac.authorization.k8s.io" && change.object.kind.ends_with("Role");
    let role = change
        .content
        .as_ref()
        .filter(|_| is_role)
        .map(|content| content.unpack());
    if let Some(role) = &role {
        roles::rules(role)
            .iter()
            .for_each(|rule| page.line(Tone::Caution, format_args!("    ! allows {rule}")));
        let labels = role
            .at("/metadata/labels")
            .as_object()
            .into_iter()
            .flatten();
        for (label, _) in labels.filter(|(label, _)| label.contains("aggregate")) {
            page.line(
                Tone::Caution,
                format_args!("    ! is added to other roles by the label {label}"),
            );
        }
    }
    let repeats_a_rule =
        |note: &&String| role.is_some() && note.starts_with(WIDENS_ACCESS) && note.contains(" on ");
    entry::consequences(
        &mut page,
        change,
        change.notes.iter().filter(|note| !repeats_a_rule(note)),
    );
    page
}

impl Alike<'_> {
    fn entries(self) -> Vec<Entry> {
        let Self {
            risk,
            changes,
            details,
        } = self;
        if changes.len() < MANY {
            return changes
                .iter()
                .map(|change| entry::of_change(change, details.clone()))
                .collect();
        }
        let (tone, sign) = entry::sign(changes[0].action);
        let ids: Vec<&ObjectId> = changes.iter().map(|change| &change.object).collect();
        let mut entry = Entry::titled(
            tone,
            format_args!("{sign} {} objects in the same way:", ids.len()),
        );
        names(&mut entry.title, &ids, risk.is_some());
        vec![Entry { details, ..entry }]
    }
}

/// The field changes that many objects have in common.
#[derive(Default)]
struct Shared {
    entries: Vec<Entry>,
    /// Each is the place of a change, and of a field in its diff.
    fields: HashSet<(usize, usize)>,
}

impl Shared {
    fn among(changes: &[Change], risks: &[Option<Risk>]) -> Self {
        let mut places: BTreeMap<String, Vec<(usize, usize)>> = BTreeMap::new();
        for (index, change) in changes.iter().enumerate() {
            for (place, field) in change.diff.iter().enumerate() {
                if risks[index].is_none() || risk::is_cosmetic(field) {
                    let key = serde_json::json!([field.path, field]).to_string();
                    places.entry(key).or_default().push((index, place));
                }
            }
        }
        let (mut shared, mut by_objects) = (Self::default(), BTreeMap::<Vec<usize>, Page>::new());
        for places in places.into_values().filter(|places| places.len() >= MANY) {
            let (index, place) = places[0];
            let objects = places.iter().map(|(index, _)| *index).collect();
            diff::field(
                by_objects.entry(objects).or_default(),
                &changes[index].diff[place],
            );
            shared.fields.extend(places);
        }
        for (objects, details) in by_objects {
            let ids: Vec<&ObjectId> = objects
                .iter()
                .map(|index| &changes[*index].object)
                .collect();
            let mut entry = Entry::titled(
                Tone::Caution,
                format_args!("~ update {} objects in the same way:", ids.len()),
            );
            names(&mut entry.title, &ids, false);
            shared.entries.push(Entry { details, ..entry });
        }
        shared
    }
}

/// Every name if `all`, and else as many as fit on a line.
fn names(page: &mut Page, ids: &[&ObjectId], all: bool) {
    let names: Vec<String> = ids.iter().map(ToString::to_string).collect();
    let mut rest = &names[..];
    if !all {
        return page.line(Tone::Plain, format_args!("    {}", some_of(rest, WIDTH)));
    }
    while !rest.is_empty() {
        let (line, later) = rest.split_at(fitting(rest, WIDTH));
        page.line(
            Tone::Plain,
            format_args!(
                "    {}{}",
                line.join(", "),
                if later.is_empty() { "" } else { "," }
            ),
        );
        rest = later;
    }
}

/// How many of the names fit, and at least one.
fn fitting(names: &[String], width: usize) -> usize {
    let mut used = 0;
    let fits = |name: &&String| {
        used += name.len() + 2;
        used <= width
    };
    names.iter().take_while(fits).count().max(1)
}

fn some_of(names: &[String], width: usize) -> String {
    match fitting(names, width.saturating_sub(" and 100 more".len())) {
        count if count + 1 >= names.len() => names.join(", "),
        count => format!(
            "{} and {} more",
            names[..count].join(", "),
            names.len() - count
        ),
    }
}

fn by_kind(creates: &[&ObjectId]) -> Vec<Entry> {
    let mut kinds: BTreeMap<(&str, &str, &str), Vec<&ObjectId>> = BTreeMap::new();
    for id in creates {
        kinds
            .entry((&id.namespace, &id.group, &id.kind))
            .or_default()
            .push(id);
    }
    let entry = |((namespace, _, kind), ids): ((&str, &str, &str), Vec<&ObjectId>)| {
        if let [only] = ids[..] {
            return Entry::titled(Tone::Good, format_args!("+ create {only}"));
        }
        let place = if namespace.is_empty() {
            String::new()
        } else {
            format!(" in {namespace}")
        };
        let lead = format!("+ create {} {kind}{place}: ", ids.len());
        let names: Vec<String> = ids.iter().map(|id| id.name.clone()).collect();
        Entry::titled(
            Tone::Good,
            format_args!(
                "{lead}{}",
                some_of(&names, WIDTH.saturating_sub(lead.len()))
            ),
        )
    };
    kinds.into_iter().map(entry).collect()
}
