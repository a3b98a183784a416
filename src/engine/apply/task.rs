//! One planned write, from its review to its read-back.

use serde_json::Value;

use crate::{
    diff,
    document::{Change, Entry, Write, rollout::Reading},
    engine::plan::{Intended, Item, first_reading},
    model::{Code, Digest, Error, Result},
};

pub struct Task<'a> {
    pub item: &'a Item<'a>,
    pub write: &'a Write,
    pub reviewed: Change,
    /// `None` until the object has been read and dry-run, which a deferred or doubtful write needs first.
    pub ready: Option<Intended>,
    /// A self-deleting Job that may already have run is not run again.
    pub may_have_run: bool,
    pub landed: Option<Landed>,
}

/// An object as its write returned it.
pub struct Landed {
    pub entry: Entry,
    /// For a Secret, the digest with its values. It never leaves this process.
    exact: Option<Digest>,
    /// Only where a rollout is to be proved.
    pub reading: Option<Reading>,
}

impl Landed {
    pub fn of(item: &Item<'_>, live: &Value, manager: &str) -> Self {
        Self {
            entry: diff::entry(item.id(), live, manager, item.locked.clone()),
            exact: exact(item, live, manager),
            reading: first_reading(item, live),
        }
    }

    /// Same uid, same content, our field manager, and not terminating.
    pub fn check(&self, item: &Item<'_>, live: Option<&Value>, manager: &str) -> Result<()> {
        let altered = live.filter(|live| exact(item, live, manager) != self.exact).map(|_| diff::Drift::Changed);
        let what = match diff::drift(&self.entry, live, manager).or(altered) {
            None => return Ok(()),
            Some(diff::Drift::Missing | diff::Drift::Terminating) if item.is_ephemeral() => return Ok(()),
            Some(diff::Drift::Missing) => "was deleted".into(),
            Some(diff::Drift::Terminating) => "is being deleted".into(),
            Some(diff::Drift::Recreated) => "was deleted and made again".into(),
            Some(diff::Drift::Changed) => {
                let others = live.map(|live| diff::other_managers(live, manager)).unwrap_or_default();
                format!("was changed (other managers: {})", others.join(", "))
            }
        };
        Err(Error::failed(Code::ReadBackDiffers, format!("{} {what} right after it was written", item.id()))
            .hint("something else manages it: stop that, or leave its fields out of the manifests"))
    }
}

fn exact(item: &Item<'_>, live: &Value, manager: &str) -> Option<Digest> {
    item.id().is_secret().then(|| Digest::of_json(&diff::owned_content(live, manager).into()))
}
