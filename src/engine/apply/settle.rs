//! Settling a ceremony that did not run to its end, by reading back whatever it may have touched.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::Ceremony;
use crate::{
    cluster::{Fault, Lookup},
    diff,
    document::{Action, Locked, Outcome, Retirement, Sighting, State, Write, WriteOutcome},
    engine::retire,
    model::{Code, Error, ObjectId, Result},
    release,
};

impl Ceremony<'_> {
    pub(super) fn settle(&self) -> Result<()> {
        self.session.cluster.rediscover()?;
        let progress = self.progress();
        let touched =
            |removal: &&Retirement| progress.removal_outcome(&removal.object).is_some() && progress.lists(removal);
        let mut removals: Vec<&Retirement> = self.intent.removals.iter().filter(touched).collect();
        let in_doubt = |write: &&Write| progress.write_outcome(&write.object) == WriteOutcome::UnknownAfterDispatch;
        let writes: Vec<&Write> = self.intent.writes.iter().filter(in_doubt).collect();
        drop(progress);

        let gone = self.gone_with_their_crd(&self.intent.removals.iter().collect::<Vec<_>>())?;
        removals
            .iter()
            .filter(|removal| gone.contains(&removal.object))
            .for_each(|removal| self.progress().removed(removal));
        removals.retain(|removal| !gone.contains(&removal.object));
        self.read_back(
            &removals,
            |removal| (&removal.object, &removal.api_version),
            |removal, live| {
                if let Ok(live) = live {
                    self.settle_removal(removal, live);
                }
            },
        )?;
        self.read_back(
            &writes,
            |write| (&write.object, &write.api_version),
            |write, live| match live {
                Ok(live) => self.settle_write(write, live),
                // Nothing can have been created of a kind that never came to be served.
                Err(error) if error.code == Code::UnknownKind && write.action == Action::Create => {
                    self.progress().writing(&write.object, WriteOutcome::ConfirmedNoWrite)
                }
                Err(_) => {}
            },
        )
    }

    /// What earlier retirements, or this one if it did not succeed, should have taken along and have not.
    pub(super) fn lingering(&self, earlier: &[Sighting], outcome: Outcome) -> Result<Vec<Sighting>> {
        let progress = self.progress();
        let was_deleted = |removal: &&Retirement| {
            let is_retiring =
                progress.inventory.get(&removal.object).is_some_and(|entry| entry.state == State::Retiring);
            removal.action != Action::Orphan
                && (is_retiring || progress.removal_outcome(&removal.object) == Some(WriteOutcome::ConfirmedApplied))
        };
        let failed = self.intent.removals.iter().filter(|_| !outcome.is_success());
        let new = failed.filter(was_deleted).flat_map(|removal| progress.dependants_of(removal));
        let all: BTreeSet<Sighting> = earlier.iter().cloned().chain(new).collect();
        drop(progress);
        retire::lingering(&self.session.cluster, all.into_iter().collect())
    }

    /// An object that cannot be read stays in doubt. Only a dead server stops the settling.
    fn read_back<T: Sync>(
        &self,
        subjects: &[&T],
        name: impl Fn(&T) -> (&ObjectId, &String),
        settle: impl Fn(&T, Result<Option<&Value>>) + Sync,
    ) -> Result<()> {
        let names = subjects.iter().map(|subject| name(subject));
        let read = self.session.cluster.read_named(names, |index, lookup| {
            match lookup {
                Lookup::Read(_, live) => settle(subjects[index], Ok(live.as_ref())),
                Lookup::Unserved(error) => settle(subjects[index], Err(error)),
                Lookup::Failed(fault @ Fault::Unreachable(_)) => return Err(Error::from(fault)),
                Lookup::Failed(fault) => settle(subjects[index], Err(fault.into())),
            }
            Ok(())
        })?;
        read.into_iter().collect()
    }

    fn settle_removal(&self, removal: &Retirement, live: Option<&Value>) {
        let now = live.map(|live| diff::footprint(live, &self.manager));
        let outcome = release::settle_removal(removal, now.as_ref());
        let mut progress = self.progress();
        if progress.removal_outcome(&removal.object) == Some(WriteOutcome::UnknownAfterDispatch) {
            progress.removing(removal, outcome);
        }
        let dependants = progress.dependants_of(removal);
        let Some(entry) = progress.inventory.get_mut(&removal.object) else { return };
        let wider = retire::absence_of(self.intent.policy.as_ref(), [&*entry]);
        // One look does not settle what came back, or what dependants, selectors and probes have a say in.
        let needs_more =
            now.is_some() || !dependants.is_empty() || !wider.selectors.is_empty() || !wider.probes.is_empty();
        let is_replaced = self.intent.writes.iter().any(|write| write.object == removal.object);
        let owes_proof = needs_more && removal.action == Action::Delete && !is_replaced;
        match now.filter(|now| now.uid == removal.uid) {
            Some(now) if now.terminating => retire::owe(entry, &self.intent, dependants),
            Some(_) if outcome == WriteOutcome::ConfirmedNoWrite => {}
            _ if owes_proof => retire::owe(entry, &self.intent, dependants),
            _ => progress.forget(removal),
        }
    }

    fn settle_write(&self, write: &Write, live: Option<&Value>) {
        let now = live.map(|live| diff::footprint(live, &self.manager));
        let outcome = release::settle_write(write, now.as_ref());
        let mut progress = self.progress();
        progress.writing(&write.object, outcome);
        let listed = progress.inventory.get(&write.object).map(|entry| entry.uid.clone());
        let is_ours = |now: &crate::document::Footprint| now.managed || listed.as_ref() == Some(&now.uid);
        match live.zip(now.filter(is_ours)) {
            None => drop(progress.inventory.remove(&write.object)),
            // Its old entry stays, so that drift which was not repaired still shows.
            Some((_, now)) if outcome == WriteOutcome::ConfirmedNoWrite && listed.as_ref() == Some(&now.uid) => {}
            Some((live, now)) => {
                let as_locked = !write.object.is_secret() && write.expected == Some(now.owned);
                let locked = Locked { digest: write.locked.digest.filter(|_| as_locked), ..write.locked.clone() };
                progress.observed(diff::entry(&write.object, live, &self.manager, locked));
            }
        }
    }

    /// Resources whose kind is no longer served because this ceremony deleted their CRD. It does that only after
    /// proving them absent, so this is the one case in which an unknown kind needs no answer.
    pub fn gone_with_their_crd<'r>(&self, removals: &[&'r Retirement]) -> Result<HashSet<&'r ObjectId>> {
        let (cluster, mut gone) = (&self.session.cluster, HashSet::new());
        let discovery = cluster.discovery()?;
        let dispatched =
            |crd: &&&Retirement| crd.defines.is_some() && self.progress().removal_outcome(&crd.object).is_some();
        for crd in removals.iter().filter(dispatched) {
            let live = cluster.read(&discovery.address(&crd.object, &crd.api_version)?)?;
            let now = live.map(|live| diff::footprint(&live, &self.manager));
            if now.is_none_or(|now| now.uid == crd.uid && now.terminating) {
                gone.extend(removals.iter().map(|removal| &removal.object).filter(|id| crd.contains(id)));
            }
        }
        Ok(gone)
    }
}
