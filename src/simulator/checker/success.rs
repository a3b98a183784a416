//! A receipt of success means that all of the plan was done, and was seen to be done.

use std::collections::{BTreeSet, HashSet};

use super::evidence::{Evidence, Memory, Violation, has_content, inventory_before, require};
use crate::{
    document::{Action, Entry, Kind as Ceremony, Lock, Outcome, Plan, Receipt, State},
    model::ObjectId,
    simulator::{
        cluster::{Event, Kind, Read, is_ready},
        documents::Documents,
    },
};

const WRITTEN: &str =
    "a success means that every planned write is in the cluster and was read back";
const DELETED: &str = "a success means that every planned delete was proved";
const SWEPT: &str = "a proof of absence takes two sweeps";
const FOUND_GONE: &str = "a success means that what was found gone was proved gone";

pub fn check(
    receipt: &Receipt,
    evidence: &Evidence<'_>,
    memory: &Memory,
    documents: &Documents,
) -> Result<(), Violation> {
    let Some(plan) = receipt.plan.filter(|_| receipt.outcome.is_success()) else {
        return Ok(());
    };
    let plan = &documents.plans[&plan.digest];
    let was_awaited = memory.awaited[&plan.digest()];
    if let Some(lock) = &plan.lock {
        let lock = &documents.locks[&lock.digest];
        check_writes(plan, lock, evidence)?;
        check_rollouts(receipt, lock, was_awaited)?;
    }

    let proof = Proof {
        receipt,
        plan,
        evidence,
        memory,
    };
    for removal in plan
        .removals()
        .filter(|removal| removal.action == Action::Delete)
    {
        proof.check_gone(&removal.object, &removal.uid, DELETED)?;
    }
    for removal in &plan.retirements {
        if removal.action == Action::Delete {
            proof.check_nothing_is_left(&removal.object, &removal.uid, DELETED)?;
        } else {
            let live = evidence
                .store
                .get(&removal.object)
                .filter(|live| live.uid == removal.uid);
            let is_ours = live.is_some_and(|live| live.is_managed_by(evidence.manager));
            require(
                !is_ours,
                "a success means that every orphan was let go",
                || removal.object.to_string(),
            )?;
        }
    }
    for entry in inventory_before(plan, documents)
        .iter()
        .filter(|entry| plan.forgotten.contains(&entry.object))
    {
        if retires(plan, entry) && (was_awaited || plan.lock.is_none()) && !evidence.was_raced {
            proof.check_nothing_is_left(&entry.object, &entry.uid, FOUND_GONE)?;
            proof.check_gone(&entry.object, &entry.uid, FOUND_GONE)?;
        }
    }
    Ok(())
}

/// Whether the plan would have deleted this entry's object, had it been there.
fn retires(plan: &Plan, entry: &Entry) -> bool {
    let Some(lock) = &plan.lock else {
        return plan.kind == Ceremony::Retire && !plan.choices.orphan;
    };
    plan.choices.retire_removed
        && match entry.state {
            State::Kept => false,
            // Only a retry repeats a retirement. A later release leaves it behind.
            State::Retiring => entry
                .proof
                .as_ref()
                .is_some_and(|proof| proof.lock == Some(lock.digest)),
            State::Active | State::Finished => true,
        }
}

fn check_writes(plan: &Plan, lock: &Lock, evidence: &Evidence<'_>) -> Result<(), Violation> {
    for wanted in &lock.objects {
        let id = ObjectId::of(wanted);
        let is_there = evidence
            .store
            .get(&id)
            .is_some_and(|live| !live.terminating && has_content(&live.body, wanted));
        require(is_there || evidence.was_raced, WRITTEN, || {
            format!("{id} is not as locked")
        })?;
        if plan.changes.iter().all(|change| change.object != id) {
            continue;
        }
        let writes_it =
            |event: &Event| matches!(event, Event::Write(write) if write.object.id == id);
        let shows_it = |read: &Read| {
            !read.metadata_only
                && read
                    .found
                    .iter()
                    .any(|found| found.id == id && has_content(&found.body, wanted))
        };
        let mut since_its_write = evidence
            .events
            .iter()
            .rev()
            .take_while(|event| !writes_it(event));
        let was_read_back =
            since_its_write.any(|event| matches!(event, Event::Read(read) if shows_it(read)));
        require(was_read_back, WRITTEN, || format!("{id} was not read back"))?;
    }
    Ok(())
}

fn check_rollouts(receipt: &Receipt, lock: &Lock, was_awaited: bool) -> Result<(), Violation> {
    const PROVED: &str = "verified means that every rollout was proved";
    const NAMED: &str = "applied_unverified names what was not proved";
    let is_verified = receipt.outcome == Outcome::Verified;
    require(!is_verified || was_awaited, PROVED, || {
        "nothing was awaited".into()
    })?;
    require(is_verified || !receipt.unproved.is_empty(), NAMED, || {
        "it names nothing".into()
    })?;
    for id in lock
        .objects
        .iter()
        .filter(|object| was_awaited && !is_ready(object))
        .map(ObjectId::of)
    {
        require(!is_verified, PROVED, || format!("{id} is not ready"))?;

        require(
            receipt
                .unproved
                .iter()
                .any(|line| line.contains(&id.to_string())),
            NAMED,
            || id.to_string(),
        )?;
    }
    Ok(())
}

struct Proof<'a> {
    receipt: &'a Receipt,
    plan: &'a Plan,
    evidence: &'a Evidence<'a>,
    memory: &'a Memory,
}

impl Proof<'_> {
    /// The object and its dependants are gone, and the engine saw it missing at two different times.
    fn check_gone(&self, id: &ObjectId, uid: &str, promise: &'static str) -> Result<(), Violation> {
        let store = self.evidence.store;
        require(!store.has_uid(uid), promise, || {
            format!("{id} is still there")
        })?;
        let mut dependants = if self.evidence.was_raced {
            Vec::new()
        } else {
            store.dependants(uid)
        };
        dependants.extend(
            self.memory
                .deletes
                .get(uid)
                .iter()
                .flat_map(|delete| delete.dependants.iter().cloned()),
        );
        for dependant in dependants {
            require(!store.has_uid(&dependant.uid), promise, || {
                format!("{} of {id} is still there", dependant.id)
            })?;
        }

        let mut times_missed = BTreeSet::new();
        for event in self.evidence.log.iter().rev() {
            match event {
                Event::Read(read)
                    if read.covers(id) && read.found.iter().any(|found| found.uid == uid) =>
                {
                    break;
                }
                Event::Read(read) if read.covers(id) => drop(times_missed.insert(read.at)),
                _ => {}
            }
        }
        // A resource cannot be asked about once its CRD has gone.
        let can_be_read = store.serves(Kind::of(id));
        require(times_missed.len() >= 2 || !can_be_read, SWEPT, || {
            format!("{id} was not seen missing twice")
        })
    }

    /// Nothing has come back under the name, and nothing matches the selectors but what stays in the release.
    fn check_nothing_is_left(
        &self,
        id: &ObjectId,
        uid: &str,
        promise: &'static str,
    ) -> Result<(), Violation> {
        let store = self.evidence.store;
        if self.evidence.was_raced {
            return Ok(());
        }
        // A name that someone else took before the release deleted anything is left to them.
        let has_come_back = store.get(id).is_some() && self.memory.deletes.contains_key(uid);
        require(!has_come_back, promise, || format!("{id} has come back"))?;

        let mut staying = HashSet::new();
        for entry in &self.receipt.inventory {
            staying.insert(entry.uid.clone());
            if !entry.object.is_container() {
                staying.extend(
                    store
                        .dependants(&entry.uid)
                        .iter()
                        .map(|dependant| dependant.uid.clone()),
                );
            }
        }
        // The policy under which it was deleted still counts.
        let plans = self
            .memory
            .deletes
            .get(uid)
            .map(|delete| &**delete.plan)
            .into_iter()
            .chain([self.plan]);
        let selectors = plans
            .filter_map(|plan| plan.policy.as_ref()?.absence.as_ref())
            .flat_map(|it| &it.selectors);
        for selector in selectors {
            for live in store
                .all()
                .filter(|live| id.namespace.is_empty() || live.id.namespace == id.namespace)
            {
                let is_left = live.matches(selector) && !staying.contains(&live.uid);
                require(!is_left, promise, || {
                    format!("{id} was retired, and {} matches {selector}", live.id)
                })?;
            }
        }
        Ok(())
    }
}
