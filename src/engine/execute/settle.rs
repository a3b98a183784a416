//! A last look at whatever a ceremony leaves in doubt. After one that ran to its end there is usually nothing.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    cluster::{Fault, Lookup},
    diff,
    document::{Action, Locked, Sighting, WriteOutcome},
    engine::{
        ceremony::Ceremony,
        observation::{Facts, Found, Observation},
        sweep,
    },
    model::{Code, Error, ObjectId, Result},
};

struct InDoubt<'a> {
    api_version: &'a String,
    /// What a write was to make of it.
    locked: Option<&'a Locked>,
}

/// An object that cannot be read stays in doubt. Only a dead server is an error.
pub fn settle(ceremony: &Ceremony<'_>, observations: &[Observation]) -> Result<Vec<Observation>> {
    let (cluster, facts) = (&ceremony.session.cluster, Facts::of(observations));
    let objects: Vec<(&ObjectId, InDoubt<'_>)> = in_doubt(ceremony, &facts).into_iter().collect();
    let mut seen = Vec::new();
    if !objects.is_empty() {
        cluster.rediscover()?;
        let names = objects.iter().map(|(id, doubt)| (*id, doubt.api_version));
        let answers = cluster.read_named(names, |index, lookup| {
            let (id, doubt) = &objects[index];
            let found = match lookup {
                Lookup::Read(_, None) => Found::Absent,
                Lookup::Read(_, Some(live)) => Found::Present {
                    footprint: diff::footprint(&live, &ceremony.manager),
                    entry: Box::new(diff::entry(
                        id,
                        &live,
                        &ceremony.manager,
                        doubt.locked.cloned().unwrap_or_default(),
                    )),
                },
                Lookup::Unserved(error) if error.code == Code::UnknownKind => Found::Unserved,
                Lookup::Failed(fault @ Fault::Unreachable(_)) => return Err(Error::from(fault)),
                Lookup::Unserved(_) | Lookup::Failed(_) => return Ok(None),
            };
            Ok(Some(Observation::LastSeen {
                object: (*id).clone(),
                found,
            }))
        })?;
        for answer in answers {
            seen.extend(answer?);
        }
    }
    let mut remembered = remembered_dependants(ceremony, &facts);
    for left in sweep::still_there(cluster, remembered.iter().cloned().collect())? {
        remembered.remove(&left);
    }
    seen.extend(
        remembered
            .into_iter()
            .map(|gone| Observation::DependantGone(gone.uid)),
    );
    Ok(seen)
}

fn in_doubt<'a>(
    ceremony: &'a Ceremony<'_>,
    facts: &Facts<'_>,
) -> BTreeMap<&'a ObjectId, InDoubt<'a>> {
    let (intent, mut objects) = (&ceremony.intent, BTreeMap::new());
    for tombstone in intent
        .tombstones
        .iter()
        .filter(|it| !facts.proved_absent.contains(&it.object))
    {
        objects.insert(
            &tombstone.object,
            InDoubt {
                api_version: &tombstone.api_version,
                locked: None,
            },
        );
    }
    for removal in intent
        .removals
        .iter()
        .filter(|removal| removal.action == Action::Orphan)
    {
        if !facts.orphaned.contains(&removal.object) {
            objects.insert(
                &removal.object,
                InDoubt {
                    api_version: &removal.api_version,
                    locked: None,
                },
            );
        }
    }
    for write in &intent.writes {
        if facts.writes.get(&write.object) == Some(&WriteOutcome::UnknownAfterDispatch) {
            objects.insert(
                &write.object,
                InDoubt {
                    api_version: &write.api_version,
                    locked: Some(&write.locked),
                },
            );
        }
    }
    objects
}

/// The dependants of every retirement that is not proved, this ceremony's or an earlier one's.
fn remembered_dependants(ceremony: &Ceremony<'_>, facts: &Facts<'_>) -> BTreeSet<Sighting> {
    let mut all: BTreeSet<Sighting> = ceremony.previous.status.lingering.iter().cloned().collect();
    let earlier = ceremony
        .previous
        .inventory
        .iter()
        .filter_map(|entry| entry.tombstone());
    let open = ceremony
        .intent
        .tombstones
        .iter()
        .filter(|it| !facts.proved_absent.contains(&it.object));
    for tombstone in earlier.chain(open.cloned()) {
        let late = facts
            .dependants
            .get(&tombstone.object)
            .into_iter()
            .flatten()
            .copied();
        all.extend(
            late.filter(|seen| !tombstone.contains(&seen.object))
                .cloned(),
        );
        all.extend(tombstone.proof.dependants);
    }
    all
}
