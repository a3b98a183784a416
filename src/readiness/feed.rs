//! The collections that the caller lists and watches, and what they have shown so far.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::{kind::Kind, outcome::Outcome, seen::Seen};
use crate::{
    document::rollout::BlockerCode,
    model::{Digest, Json, ObjectId, Packed},
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Feed {
    pub group: String,
    pub kind: String,
    /// Empty when the kind is cluster-scoped.
    pub namespace: String,
}

impl Feed {
    pub fn new(group: &str, kind: &str, namespace: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.into(),
        }
    }

    /// The feed that carries this object.
    pub fn of(id: &ObjectId) -> Self {
        Self::new(&id.group, &id.kind, &id.namespace)
    }

    pub(super) fn pods(namespace: &str) -> Self {
        Self::new("", "Pod", namespace)
    }
}

#[derive(Debug, Clone)]
pub enum Event {
    /// The whole collection, also after a relist.
    Listed(Vec<Packed>),
    Changed(Value),
    Deleted(Value),
    /// Why it cannot be read. This holds until the next `Listed`.
    Unavailable(String),
}

/// What to keep of each object. The rules decide that.
type Reduce<'a> = &'a dyn Fn(&Value) -> Seen;

#[derive(Debug, Default)]
pub struct Collection {
    listed: bool,
    unavailable: Option<String>,
    by_name: HashMap<String, Seen>,
    names_by_owner: HashMap<String, BTreeSet<String>>,
    /// By uid. Only a Job's last state is kept, since only a Job may be judged by it.
    gone: HashMap<String, Option<Seen>>,
    /// By uid and generation.
    templates: HashMap<(String, i64), Digest>,
}

impl Collection {
    pub fn named(&self, name: &str) -> Option<&Seen> {
        self.by_name.get(name)
    }

    pub fn owned_by<'a>(&'a self, uid: &str) -> impl Iterator<Item = &'a Seen> + use<'a> {
        self.names_by_owner
            .get(uid)
            .into_iter()
            .flatten()
            .filter_map(|name| self.by_name.get(name))
    }

    pub fn is_gone(&self, uid: &str) -> bool {
        self.gone.contains_key(uid)
    }

    pub fn last_state(&self, uid: &str) -> Option<&Seen> {
        self.gone.get(uid)?.as_ref()
    }

    pub fn template_at(&self, uid: &str, generation: i64) -> Option<Digest> {
        self.templates.get(&(uid.to_owned(), generation)).copied()
    }

    fn put(&mut self, kind: Kind, object: &Value, reduce: Reduce) {
        let (name, seen) = (object.name(), reduce(object));
        self.remove(kind, name);
        self.gone.remove(object.uid());
        if let Some(owner) = &seen.owner {
            self.names_by_owner
                .entry(owner.clone())
                .or_default()
                .insert(name.into());
        }
        if let Some(digest) = seen.reading.template_digest {
            self.templates
                .insert((object.uid().into(), seen.reading.generation), digest);
        }
        self.by_name.insert(name.into(), seen);
    }

    fn remove(&mut self, kind: Kind, name: &str) {
        let Some(seen) = self.by_name.remove(name) else {
            return;
        };
        if let Some(names) = seen
            .owner
            .as_ref()
            .and_then(|owner| self.names_by_owner.get_mut(owner))
        {
            names.remove(name);
        }
        self.gone.insert(
            seen.reading.uid.clone(),
            (kind == Kind::Job).then_some(seen),
        );
    }

    fn observe(&mut self, kind: Kind, event: Event, reduce: Reduce) {
        match event {
            Event::Listed(objects) => {
                for name in self.by_name.keys().cloned().collect::<Vec<_>>() {
                    self.remove(kind, &name);
                }
                objects
                    .iter()
                    .for_each(|object| self.put(kind, &object.unpack(), reduce));
                (self.listed, self.unavailable) = (true, None);
            }
            Event::Changed(object) => self.put(kind, &object, reduce),
            Event::Deleted(object) => {
                if self
                    .named(object.name())
                    .is_some_and(|seen| seen.reading.uid == object.uid())
                {
                    self.remove(kind, object.name());
                }
                self.gone.insert(
                    object.uid().into(),
                    (kind == Kind::Job).then(|| reduce(&object)),
                );
            }
            Event::Unavailable(reason) => self.unavailable = Some(reason),
        }
    }
}

#[derive(Debug, Default)]
pub struct Store(HashMap<Feed, Collection>);

impl Store {
    pub fn observe(&mut self, feed: &Feed, event: Event, reduce: Reduce) {
        self.0.entry(feed.clone()).or_default().observe(
            Kind::named(&feed.group, &feed.kind),
            event,
            reduce,
        );
    }

    /// Whatever was heard, however partial or old.
    pub fn heard(&self, feed: &Feed) -> Option<&Collection> {
        self.0.get(feed)
    }

    /// The collection if it is whole and current, or else the outcome for whatever needs it.
    pub fn need(&self, feed: &Feed) -> Result<&Collection, Outcome> {
        match self.0.get(feed) {
            Some(Collection {
                unavailable: Some(reason),
                ..
            }) => Err(Outcome::unproved(
                BlockerCode::Unreadable,
                format!("{} objects cannot be read", feed.kind),
            )
            .because(reason)),
            Some(collection) if collection.listed => Ok(collection),
            _ => Err(Outcome::pending(
                BlockerCode::NotReadYet,
                format!("reading {} objects", feed.kind),
            )),
        }
    }
}
