//! An object as its write returned it, and the read-back that has to agree with that.

use serde_json::Value;

use super::run::Run;
use crate::{
    cluster::Address,
    diff::{self, Drift},
    document::{Entry, rollout::Reading},
    engine::{change_set::Task, observation::Observation, plan::Item},
    model::{Code, Digest, Error, Result},
};

/// A task that is over.
pub struct Written<'a> {
    pub task: Task<'a>,
    /// `None` for a self-deleting Job that vanished unseen.
    pub landed: Option<Box<Landed>>,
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
        let entry = item.entry(live, manager);
        Self {
            exact: exact(&entry, live, manager),
            entry,
            reading: item.first_reading(live),
        }
    }

    /// Same uid, same content, our field manager, and not terminating.
    fn check(&self, item: &Item<'_>, live: Option<&Value>, manager: &str) -> Result<()> {
        let altered = live
            .filter(|live| exact(&self.entry, live, manager) != self.exact)
            .map(|_| Drift::Changed);
        let what = match diff::drift(&self.entry, live, manager).or(altered) {
            None => return Ok(()),
            Some(Drift::Missing | Drift::Terminating) if item.is_ephemeral() => return Ok(()),
            Some(Drift::Missing) => "was deleted".into(),
            Some(Drift::Terminating) => "is being deleted".into(),
            Some(Drift::Recreated) => "was deleted and made again".into(),
            Some(Drift::Changed | Drift::Added) => {
                let others = live
                    .map(|live| diff::other_managers(live, manager))
                    .unwrap_or_default();
                format!("was changed (other managers: {})", others.join(", "))
            }
        };
        Err(Error::failed(
            Code::ReadBackDiffers,
            format!("{} {what} right after it was written", item.id()),
        )
        .hint("something else manages it: stop that, or leave its fields out of the manifests"))
    }
}

fn exact(entry: &Entry, live: &Value, manager: &str) -> Option<Digest> {
    entry.object.is_secret().then(|| {
        let mut content = diff::owned_content(live, manager);
        content.retain(|path, _| entry.shared.iter().all(|field| field.path != *path));
        Digest::of_json(&content.into())
    })
}

pub fn read_back(run: &mut Run<'_>, written: &[Written<'_>]) -> Result<()> {
    let ceremony = run.ceremony;
    let landed: Vec<(&Item<'_>, &Landed)> = written
        .iter()
        .filter_map(|it| Some((it.task.item, it.landed.as_deref()?)))
        .collect();
    let addresses: Vec<&Address> = landed.iter().map(|(item, _)| &item.address).collect();
    let results = ceremony
        .session
        .cluster
        .read_each(&addresses, |index, live| {
            let (item, landed) = landed[index];
            landed.check(
                item,
                live.map_err(|fault| item.error(&fault))?.as_ref(),
                &ceremony.manager,
            )
        });
    let mut problems = Vec::new();
    for (address, result) in addresses.iter().zip(results) {
        match result {
            Ok(()) => run.observe(Observation::ReadBack(address.id.clone())),
            Err(problem) => problems.push(problem),
        }
    }
    // A lost server comes first, since it leaves the ceremony unfinished.
    problems.sort_by_key(|problem| (problem.code != Code::Unreachable, problem.message.clone()));
    problems.dedup_by(|a, b| a.message == b.message);
    Error::all(problems)
}
