//! Finding out whether a rejected update would pass without the fields that it leaves in place.

use serde_json::Value;

use super::place::Item;
use crate::{
    cluster::{Cluster, DryRun, Status},
    diff::{self, FieldPath, FieldSet},
};

/// Each costs a dry run.
const MOST_CANDIDATES: usize = 40;

pub struct Leftovers {
    pub paths: Vec<FieldPath>,
    /// The object as it will be once they are gone.
    pub predicted: DryRun,
}

pub struct Search<'a> {
    pub cluster: &'a Cluster,
    pub item: &'a Item<'a>,
    pub manager: &'a str,
    /// The managers whose fields become the release's anyway.
    pub takes_over: &'a [String],
    pub live: &'a Value,
    pub wanted: &'a Value,
}

impl Search<'_> {
    /// The fewest fields whose removal makes the server accept the update.
    pub fn run(&self, status: &Status) -> Option<Leftovers> {
        let mut paths = diff::leftover_candidates(self.live, self.wanted, &status.fields());
        if status.code != 422 || paths.is_empty() || paths.len() > MOST_CANDIDATES {
            return None;
        }
        let merged = self.merged(paths.iter().map(FieldPath::parent).collect())?;
        let without = |paths: &[FieldPath]| {
            let object = diff::without_paths(&merged, paths);
            self.cluster.dry_replace(&self.item.address, &object).ok()
        };
        let mut predicted = without(&paths)?;
        for index in (0..paths.len()).rev() {
            let spared = paths.remove(index);
            match without(&paths) {
                Some(passed) => predicted = passed,
                None => paths.insert(index, spared),
            }
        }
        (!paths.is_empty()).then_some(Leftovers { paths, predicted })
    }

    /// What the apply would store if nothing were validated. The server merges all but `parents`, which hold the
    /// contradiction, and so are sent as they are live and merged here.
    fn merged(&self, parents: Vec<FieldPath>) -> Option<Value> {
        let mut harmless = self.wanted.clone();
        for parent in &parents {
            (parent.find_mut(&mut harmless)?).clone_from(parent.find(self.live)?);
        }
        let applied = (self.cluster)
            .dry_apply(&self.item.address, &harmless, self.manager, true)
            .ok()?;
        let mut merged = diff::without_abandoned(&applied.object, self.takes_over);
        let managers = self.takes_over.iter().map(String::as_str);
        for name in managers.chain([self.manager]) {
            for path in FieldSet::managed_by(self.live, name).claims() {
                let is_let_go = path.find(self.wanted).is_none()
                    && parents.iter().any(|parent| path.starts_with(parent))
                    && diff::owners_of(self.live, &path) == [name];
                if is_let_go {
                    path.remove(&mut merged);
                }
            }
        }
        for parent in &parents {
            diff::overlay(parent.find_mut(&mut merged)?, parent.find(self.wanted)?);
        }
        Some(merged)
    }
}
