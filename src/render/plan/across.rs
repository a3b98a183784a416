//! One release's plans for several contexts, split into what they all have and what only some have.

use serde_json::{Value, json};

use super::{
    entry::{self, Entry},
    fold::Review,
    frame,
};
use crate::{
    diff,
    document::{Action, Change, Plan, Retirement, Stored},
    render::{self, Page, Tone},
};

/// What some contexts have in common.
#[derive(Default)]
pub struct Shared {
    /// The places of their plans.
    pub contexts: Vec<usize>,
    changes: Vec<Change>,
    retirements: Vec<Retirement>,
    /// The lines above the changes and below them.
    pub frame: Page,
    pub attention: Page,
    /// Homes that are created, and how new objects differ from those of another context.
    others: Vec<Entry>,
}

#[derive(Clone)]
enum Item {
    Frame(Page),
    Home(String),
    Change(Box<Change>),
    Retirement(Box<Retirement>),
    Attention(Page),
}

impl Item {
    /// Two are the same if a reviewer would read the same of them.
    fn key(&self) -> String {
        match self {
            Self::Frame(page) | Self::Attention(page) => page.as_str().into(),
            Self::Home(namespace) => namespace.clone(),
            Self::Change(change) => {
                let replaced = change.replaces.as_deref().map(as_read);
                let change = Change {
                    uid: None,
                    replaces: None,
                    ..Change::clone(change)
                };
                json!([change, replaced]).to_string()
            }
            Self::Retirement(removal) => as_read(removal),
        }
    }
}

fn as_read(removal: &Retirement) -> String {
    let Entry { title, details } = entry::of_retirement(&without_uid(removal), true);
    title.plain() + &details.plain()
}

/// Each cluster has its own.
fn without_uid(removal: &Retirement) -> Retirement {
    Retirement {
        uid: "as in each cluster's plan".into(),
        ..removal.clone()
    }
}

/// What all have comes first.
pub fn split(plans: &[Stored<Plan>]) -> Vec<Shared> {
    let mut items: Vec<(Item, Vec<usize>)> = Vec::new();
    let mut places = std::collections::HashMap::new();
    for (context, plan) in plans.iter().enumerate() {
        for item in items_of(plan, plans) {
            let place = *places.entry(item.key()).or_insert(items.len());
            match items.get_mut(place) {
                Some((_, contexts)) if contexts.last() == Some(&context) => {}
                Some((_, contexts)) => contexts.push(context),
                None => items.push((item, vec![context])),
            }
        }
    }
    let mut groups: Vec<Shared> = Vec::new();
    for (item, contexts) in items {
        let place = groups
            .iter()
            .position(|it| it.contexts == contexts)
            .unwrap_or_else(|| {
                groups.push(Shared {
                    contexts,
                    ..Shared::default()
                });
                groups.len() - 1
            });
        groups[place].add(item, plans);
    }
    groups.sort_by_key(|group| (group.contexts.len() < plans.len(), group.contexts.clone()));
    groups
}

fn items_of(plan: &Stored<Plan>, all: &[Stored<Plan>]) -> Vec<Item> {
    let (mut above, mut rules, mut below) = (Page::default(), Page::default(), Page::default());
    if !plan.nothing_to_do {
        frame::source(&mut above, plan);
        frame::rules(&mut rules, plan);
    }
    frame::attention(&mut below, plan);
    if !plan.nothing_to_do && plan.changes.is_empty() && plan.retirements.is_empty() {
        below.line(Tone::Plain, "= no object changes; it gets a new receipt");
    }
    let mut items: Vec<Item> = above.each_line().map(Item::Frame).collect();
    items.extend((!rules.is_empty()).then_some(Item::Frame(rules)));
    items.extend(
        plan.creates_namespace
            .then(|| Item::Home(plan.release.namespace.clone())),
    );
    let changes = plan.changes.iter().flat_map(|change| in_parts(change, all));
    items.extend(changes.map(|change| Item::Change(Box::new(change))));
    items.extend(
        plan.retirements
            .iter()
            .map(|it| Item::Retirement(Box::new(it.clone()))),
    );
    items.extend(below.each_line().map(Item::Attention));
    items
}

/// An update that every context has, but not alike, becomes the part that they share and the rest.
fn in_parts(change: &Change, plans: &[Stored<Plan>]) -> Vec<Change> {
    let is_plain = |it: &Change| {
        it.action == Action::Update && it.forced.is_empty() && it.takes_over.is_empty()
    };
    let others: Option<Vec<&Change>> = (plans.iter())
        .map(|plan| {
            plan.changes
                .iter()
                .find(|it| it.object == change.object && is_plain(it))
        })
        .collect();
    let Some(others) = others else {
        return vec![change.clone()];
    };
    let (mut shared, mut own) = (
        Change::new(
            change.object.clone(),
            &change.api_version,
            change.action,
            None,
        ),
        change.clone(),
    );
    (shared.diff, own.diff) = (change.diff.iter().cloned())
        .partition(|field| others.iter().all(|it| it.diff.contains(field)));
    (shared.notes, own.notes) = (change.notes.iter().cloned())
        .partition(|note| others.iter().all(|it| it.notes.contains(note)));
    if shared.diff.is_empty() {
        return vec![change.clone()];
    }
    let has_more = !own.diff.is_empty()
        || !own.notes.is_empty()
        || !own.deletes_claims.is_empty()
        || own.deferred.is_some();
    [shared]
        .into_iter()
        .chain(has_more.then_some(own))
        .collect()
}

impl Shared {
    fn add(&mut self, item: Item, plans: &[Stored<Plan>]) {
        let is_several = self.contexts.len() > 1;
        match item {
            Item::Frame(page) => self.frame.append(page),
            Item::Attention(page) => self.attention.append(page),
            Item::Home(_) => self.others.push(entry::of_home(&plans[self.contexts[0]])),
            Item::Retirement(removal) if is_several => self.retirements.push(without_uid(&removal)),
            Item::Retirement(removal) => self.retirements.push(*removal),
            Item::Change(mut change) => {
                self.others
                    .extend(unlike_earlier(&change, &plans[..self.contexts[0]]));
                if let Some(removal) = change.replaces.as_mut().filter(|_| is_several) {
                    **removal = without_uid(removal);
                }
                self.changes.push(*change);
            }
        }
    }

    pub fn review(&mut self, full: bool) -> Review {
        let mut review = Review::of(&self.changes, &self.retirements, full);
        review.others.splice(0..0, self.others.drain(..));
        review
    }
}

/// New objects are folded, which would hide that one context gets other values than another.
fn unlike_earlier(change: &Change, earlier: &[Stored<Plan>]) -> Option<Entry> {
    let content = |change: &Change| -> Option<Value> { Some(change.content.as_ref()?.unpack()) };
    let (context, other) = earlier.iter().find_map(|plan| {
        let other = plan.changes.iter().find(|it| it.object == change.object)?;
        Some((&plan.target.context, content(other)?))
    })?;
    let mut entry = Entry::titled(
        Tone::Caution,
        format_args!(
            "! the new {} differs from that in {context}:",
            change.object
        ),
    );
    let fields = diff::diff(&other, &content(change)?);
    fields
        .iter()
        .for_each(|field| render::diff::field(&mut entry.details, field));
    (!fields.is_empty()).then_some(entry)
}
