//! One sweep: a search for whatever says that retired objects are not gone.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::Duration,
};

use super::snapshot::{Neighbour, Snapshot};
use crate::{
    cluster::{Cluster, Fault, Lookup, Probe, side_by_side},
    document::{Entry, Sighting, Tombstone, policy::Absence},
    engine::session::Session,
    model::{Code, Error, Json, ObjectId, Result},
};

const USUAL_INTERVAL: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

/// How much a sweep looks at. Each includes the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Objects,
    Dependants,
    SelectorsAndProbes,
}

pub struct Sweeper<'a> {
    pub session: &'a Session<'a>,
    pub manager: &'a str,
    pub tombstones: Vec<&'a Tombstone>,
    /// The release's objects. What stays among them, and what hangs from that, may match a selector.
    pub inventory: Vec<&'a Entry>,
}

/// What one sweep saw.
#[derive(Default)]
pub struct Swept {
    /// A sentence for each thing that is still there or could not be read. A clean sweep has none.
    pub obstacles: Vec<String>,
    /// Dependants that no tombstone knew of, each with the retired object that it hangs from.
    pub new_dependants: Vec<(ObjectId, Sighting)>,
    /// What has come back under a retired name.
    pub returned: Vec<Sighting>,
    /// The kinds that could not be listed.
    pub unlisted: Vec<String>,
}

impl Sweeper<'_> {
    /// The time between two clean sweeps.
    pub fn interval(&self) -> Duration {
        let asked = |tombstone: &&Tombstone| {
            tombstone
                .proof
                .absence
                .interval
                .map_or(USUAL_INTERVAL, |span| span.duration())
        };
        self.tombstones
            .iter()
            .map(asked)
            .max()
            .unwrap_or(USUAL_INTERVAL)
    }

    pub fn sweep(&self, depth: Depth) -> Result<Swept> {
        let mut swept = Swept::default();
        self.look_for_objects(&mut swept)?;
        if depth == Depth::Objects {
            return Ok(swept);
        }
        let snapshot = Snapshot::around(&self.session.cluster, self.manager, &self.tombstones)?;
        self.look_for_dependants(&snapshot, &mut swept);
        if depth == Depth::SelectorsAndProbes {
            let mut absence = Absence::default();
            self.tombstones
                .iter()
                .for_each(|tombstone| absence.widen(&tombstone.proof.absence));
            self.try_selectors(&absence.selectors, &snapshot, &mut swept)?;
            self.run_probes(&absence.probes, &mut swept)?;
        }
        Ok(swept)
    }

    /// The uids of the retired objects and of every dependant seen so far, each with the object that takes it along.
    /// An owner that has gone cannot be looked up any more, so its dependants are remembered.
    fn doomed(&self) -> HashMap<&str, &ObjectId> {
        let mut doomed = HashMap::new();
        for tombstone in &self.tombstones {
            doomed.extend(
                tombstone
                    .proof
                    .dependants
                    .iter()
                    .map(|seen| (seen.uid.as_str(), &tombstone.object)),
            );
        }
        doomed.extend(
            self.tombstones
                .iter()
                .map(|tombstone| (tombstone.uid.as_str(), &tombstone.object)),
        );
        doomed
    }

    pub fn new_dependants(&self, snapshot: &Snapshot) -> Vec<(ObjectId, Sighting)> {
        let doomed = self.doomed();
        let found = snapshot.dependants(&doomed.keys().copied().collect());
        found
            .iter()
            .filter_map(|(root, found)| {
                Some(((*doomed.get(root)?).clone(), found.sighting.clone()))
            })
            .collect()
    }

    /// An error, a 403 or an unknown kind is never absence.
    fn look_for_objects(&self, swept: &mut Swept) -> Result<()> {
        // A Namespace or CRD answers for its contents, which cannot be asked about once it has gone.
        let containers: Vec<&&Tombstone> = self
            .tombstones
            .iter()
            .filter(|it| it.object.is_container())
            .collect();
        let asked: Vec<&Tombstone> = (self.tombstones.iter().copied())
            .filter(|tombstone| {
                !containers
                    .iter()
                    .any(|container| container.contains(&tombstone.object))
            })
            .collect();
        let names = asked
            .iter()
            .map(|tombstone| (&tombstone.object, &tombstone.api_version));
        let answers = self
            .session
            .cluster
            .read_named(names, |index, lookup| match lookup {
                Lookup::Read(_, live) => {
                    Ok(Ok(live.map(|live| Neighbour::of(&live, self.manager))))
                }
                Lookup::Unserved(error) => Ok(Err(error.message)),
                Lookup::Failed(fault @ Fault::Unreachable(_)) => Err(fault),
                Lookup::Failed(fault) => Ok(Err(format!(
                    "{} cannot be read: {fault}",
                    asked[index].object
                ))),
            })?;
        for (tombstone, answer) in asked.iter().zip(answers) {
            match answer? {
                Ok(Some(found)) if found.sighting.uid == tombstone.uid => {
                    swept.obstacles.push(is_still_there(&found))
                }
                Ok(Some(found)) if tombstone.is_return(&found.sighting.uid) => {
                    swept.obstacles.push(found.sighting.came_back());
                    swept.returned.push(found.sighting);
                }
                Ok(_) => {}
                Err(doubt) => swept.obstacles.push(doubt),
            }
        }
        Ok(())
    }

    fn look_for_dependants(&self, snapshot: &Snapshot, swept: &mut Swept) {
        let new = self.new_dependants(snapshot);
        let mut dependants: HashSet<&str> = self.doomed().into_keys().collect();
        dependants.extend(new.iter().map(|(_, seen)| seen.uid.as_str()));
        for tombstone in &self.tombstones {
            dependants.remove(tombstone.uid.as_str());
        }
        let left = snapshot
            .neighbours
            .iter()
            .filter(|found| dependants.contains(found.sighting.uid.as_str()));
        swept
            .obstacles
            .extend(left.map(is_still_there).collect::<BTreeSet<String>>());
        let gaps = snapshot.gaps_hiding_dependants(&self.tombstones);
        swept
            .obstacles
            .extend(gaps.iter().map(|gap| format!("cannot list {}", gap.text)));
        swept.unlisted = snapshot.gaps.iter().map(|gap| gap.text.clone()).collect();
        swept.new_dependants = new;
    }

    fn try_selectors(
        &self,
        selectors: &[String],
        around: &Snapshot,
        swept: &mut Swept,
    ) -> Result<()> {
        if selectors.is_empty() {
            return Ok(());
        }
        let doomed = self.doomed();
        let staying: Vec<&Entry> = self
            .inventory
            .iter()
            .copied()
            .filter(|entry| !doomed.contains_key(&*entry.uid))
            .collect();
        // A Namespace that stays does not vouch for everything inside it.
        let owners = staying
            .iter()
            .filter(|entry| !entry.object.is_container())
            .map(|entry| &*entry.uid)
            .collect();
        let mut expected: HashSet<&str> = staying.iter().map(|entry| &*entry.uid).collect();
        expected.extend(
            around
                .dependants(&owners)
                .iter()
                .map(|(_, found)| found.sighting.uid.as_str()),
        );
        for selector in selectors {
            let matching = Snapshot::matching(
                &self.session.cluster,
                self.manager,
                &self.tombstones,
                selector,
            )?;
            for seen in matching.neighbours.iter().map(|found| &found.sighting) {
                if !expected.contains(&*seen.uid) {
                    swept
                        .obstacles
                        .push(format!("{} matches selector {selector}", seen.object));
                }
            }
            for gap in matching
                .gaps
                .iter()
                .filter(|gap| !swept.unlisted.contains(&gap.text))
            {
                swept.obstacles.push(format!(
                    "selector {selector} could not be tried on {}",
                    gap.text
                ));
            }
        }
        Ok(())
    }

    fn run_probes(&self, names: &[String], swept: &mut Swept) -> Result<()> {
        let session = self.session;
        let input: String = self
            .tombstones
            .iter()
            .map(|tombstone| format!("{}\n", tombstone.object))
            .collect();
        for name in names {
            let digest = *session
                .pin
                .probes
                .get(name)
                .ok_or_else(|| unpinned_probe(name))?;
            let program = session.workspace.program(digest)?;
            let probe = Probe {
                name,
                program: &program,
                digest,
                input: &input,
                timeout: PROBE_TIMEOUT,
            };
            match session.cluster.probe(&probe)? {
                Some(0) => {}
                Some(1) => swept.obstacles.push(format!("probe {name} says present")),
                Some(code) => swept
                    .obstacles
                    .push(format!("probe {name} does not know (exit {code})")),
                None => swept
                    .obstacles
                    .push(format!("probe {name} does not know (it was stopped)")),
            }
        }
        Ok(())
    }
}

pub fn unpinned_probe(name: &str) -> Error {
    Error::refused(
        Code::Unpinned,
        format!("the policy names absence probe {name}, which this workspace has not pinned"),
    )
    .hint(format!("run `kubectl ceremony init --probe {name}=PATH`"))
}

/// Those of `seen` that the server does not say are gone.
pub fn still_there(cluster: &Cluster, seen: Vec<Sighting>) -> Result<Vec<Sighting>> {
    if seen.is_empty() {
        return Ok(seen);
    }
    let discovery = cluster.discovery()?;
    let is_there = |_, seen: &Sighting| match discovery.address(&seen.object, "") {
        Ok(address) => cluster
            .read_once(&address)
            .map_or(true, |live| live.is_some_and(|live| live.uid() == seen.uid)),
        Err(error) => error.code != Code::UnknownKind,
    };
    let there = side_by_side(&seen, cluster.concurrency, is_there);
    Ok(seen
        .into_iter()
        .zip(there)
        .filter_map(|(seen, there)| there.then_some(seen))
        .collect())
}

fn is_still_there(found: &Neighbour) -> String {
    match &found.finalizers[..] {
        [] => format!("{} is still there", found.sighting.object),
        finalizers => format!(
            "{} is held by finalizer {}",
            found.sighting.object,
            finalizers.join(", ")
        ),
    }
}
