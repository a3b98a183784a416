//! Stable absence: the objects and their dependants missing in two sweeps in a row, an interval apart.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{
    census::{Census, Resident},
    owed, referrers,
};
use crate::{
    cluster::{Cluster, Fault, Lookup, Probe, side_by_side},
    document::{Retirement, Sighting, Sweep, policy::Absence},
    engine::apply::Ceremony,
    model::{Code, Error, Json, ObjectId, Result},
    workspace::Event,
};

const INTERVAL: Duration = Duration::from_secs(2);
const EXAMPLES: usize = 20;

pub fn unpinned_probe(name: &str) -> Error {
    Error::refused(
        Code::Unpinned,
        format!("the policy names absence probe {name}, which this workspace has not pinned"),
    )
    .hint(format!("run `kubectl ceremony init --probe {name}=PATH`"))
}

pub struct Prover<'a> {
    ceremony: &'a Ceremony<'a>,
    interval: Duration,
    deadline: Instant,
    /// The retired objects and every dependant seen so far, by uid, each with the removal that takes it: an owner
    /// that has gone cannot be looked up any more.
    doomed: HashMap<String, &'a Retirement>,
}

impl<'a> Prover<'a> {
    pub fn new(ceremony: &'a Ceremony<'a>, removals: &[&'a Retirement]) -> Self {
        let configured = ceremony.intent.policy.as_ref().and_then(|policy| policy.absence.as_ref()?.interval);
        let owed = owed::wider_proof(ceremony, removals).interval.map(|span| span.duration());
        let along = |removal: &&'a Retirement| {
            let removal = *removal;
            removal.takes_along().map(move |seen| (seen.uid.clone(), removal))
        };
        let retired = removals.iter().map(|removal| (removal.uid.clone(), *removal));
        Self {
            ceremony,
            interval: configured.map_or(INTERVAL, |span| span.duration()).max(owed.unwrap_or_default()),
            deadline: ceremony.session.cluster.clock.now() + ceremony.options.timeout,
            doomed: removals.iter().flat_map(along).chain(retired).collect(),
        }
    }

    /// Takes a census and remembers the dependants in it.
    pub fn census(&mut self, removals: &[&Retirement]) -> Result<Census> {
        let census = Census::take(&self.ceremony.session.cluster, &self.ceremony.manager, removals, None)?;
        let found = census.dependants(&self.doomed.keys().map(String::as_str).collect());
        let found: Vec<(Sighting, &Retirement)> =
            found.iter().filter_map(|(root, found)| Some((found.sighting.clone(), *self.doomed.get(*root)?))).collect();
        for (seen, removal) in found {
            self.doomed.insert(seen.uid.clone(), removal);
            if !removal.contains(&seen.object) {
                self.ceremony.progress().found_dependant(&removal.object, seen);
            }
        }
        Ok(census)
    }

    /// Waits until the objects themselves are gone, so that the next stage takes nothing that they still need.
    pub fn await_gone(&self, removals: &[&Retirement]) -> Result<()> {
        let mut backoff = self
            .ceremony
            .session
            .cluster
            .clock
            .backoff(self.deadline.saturating_duration_since(self.ceremony.session.cluster.clock.now()));
        loop {
            let obstacles = self.objects(removals)?;
            if obstacles.is_empty() {
                return Ok(());
            }
            let Some(pause) = backoff.next_pause() else {
                self.record(removals.len(), &obstacles)?;
                return Err(unproved(&obstacles));
            };
            self.ceremony.pause(pause)?;
        }
    }

    /// `settled` were proved gone before their CRD went, and can no longer be asked about.
    pub fn prove(
        &mut self,
        removals: &[&Retirement],
        settled: &HashSet<&ObjectId>,
        wider: Option<&Absence>,
    ) -> Result<()> {
        let open: Vec<&Retirement> =
            removals.iter().copied().filter(|removal| !settled.contains(&removal.object)).collect();
        self.ceremony.progress().absence.get_or_insert_default().proved = false;
        self.ceremony.session.observer.note("proving absence");
        let (mut clean, mut backoff) = (0, self.ceremony.session.cluster.clock.backoff(Duration::MAX));
        loop {
            let mut obstacles = self.objects(&open)?;
            let census = self.census(removals)?;
            obstacles.extend(self.dependants(removals, &census));
            let wider = wider.map(|absence| self.wider(removals, &census, absence));
            obstacles.extend(wider.transpose()?.unwrap_or_default());
            self.record(open.len(), &obstacles)?;
            clean = if obstacles.is_empty() { clean + 1 } else { 0 };
            let left = self.deadline.saturating_duration_since(self.ceremony.session.cluster.clock.now());
            let pause = match clean {
                2 => break,
                1 if left >= self.interval => self.interval,
                1 => return Err(unproved(&["the deadline came before a second clean sweep".into()])),
                _ if left.is_zero() => return Err(unproved(&obstacles)),
                _ => (backoff.next_pause().unwrap_or_default() * 4).min(self.interval).min(left),
            };
            self.ceremony.pause(pause)?;
        }
        let gone: HashSet<&ObjectId> = removals.iter().map(|removal| &removal.object).collect();
        let referrers =
            wider.map(|_| referrers::find(&self.ceremony.session.cluster, &gone)).transpose()?.unwrap_or_default();
        let mut progress = self.ceremony.progress();
        let proof = progress.absence.get_or_insert_default();
        if let Some(returned) = proof.returned.iter().find(|seen| gone.contains(&seen.object)) {
            self.ceremony.session.observer.warn(&format!("{} came back once and then went again", returned.object));
        }
        proof
            .referrers
            .extend(referrers.iter().map(|(referrer, target)| format!("{referrer} still points at {target}")));
        proof.proved = true;
        Ok(())
    }

    fn record(&self, objects: usize, obstacles: &[String]) -> Result<()> {
        let examples = obstacles.iter().take(EXAMPLES).cloned().collect();
        let sweep = Sweep { at: Timestamp::now(), objects, obstacles: obstacles.len(), examples };
        let mut progress = self.ceremony.progress();
        let proof = progress.absence.get_or_insert_default();
        let is_news = proof.sweeps.last().is_none_or(|last| last.examples.first() != sweep.examples.first());
        if let Some(obstacle) = obstacles.first().filter(|_| is_news) {
            self.ceremony.session.observer.note(&format!("waiting: {obstacle}"));
        }
        proof.interval_millis = self.interval.as_millis().try_into().unwrap_or(u64::MAX);
        proof.record(sweep.clone());
        drop(progress);
        self.ceremony.log([Event::Sweep { sweep }])
    }

    /// The retired objects that are not proved gone. An error, a 403 or an unknown kind is never absence.
    fn objects(&self, removals: &[&Retirement]) -> Result<Vec<String>> {
        let names = removals.iter().map(|removal| (&removal.object, &removal.api_version));
        let found = self.ceremony.session.cluster.read_named(names, |index, lookup| match lookup {
            Lookup::Read(_, live) => Ok(Ok(live.map(|live| Resident::of(&live, &self.ceremony.manager)))),
            Lookup::Unserved(error) => Ok(Err(error.message)),
            Lookup::Failed(fault @ Fault::Unreachable(_)) => Err(fault),
            Lookup::Failed(fault) => Ok(Err(format!("{} cannot be read: {fault}", removals[index].object))),
        })?;
        let mut obstacles = Vec::new();
        for (removal, found) in removals.iter().zip(found) {
            match found? {
                Ok(None) => {}
                Ok(Some(resident)) if resident.sighting.uid == removal.uid => obstacles.push(lingers(&resident)),
                Ok(Some(resident)) => obstacles.push(self.came_back(resident.sighting)),
                Err(doubt) => obstacles.push(doubt),
            }
        }
        Ok(obstacles)
    }

    pub fn came_back(&self, seen: Sighting) -> String {
        let text = format!(
            "{} came back with uid {}, written by {}",
            seen.object,
            seen.uid,
            seen.manager.as_deref().unwrap_or("an unknown manager")
        );
        let mut progress = self.ceremony.progress();
        let returned = &mut progress.absence.get_or_insert_default().returned;
        if !returned.contains(&seen) && returned.len() < 100 {
            returned.push(seen);
        }
        text
    }

    fn dependants(&self, removals: &[&Retirement], census: &Census) -> Vec<String> {
        let retired: HashSet<&str> = removals.iter().map(|removal| removal.uid.as_str()).collect();
        // What a later stage will delete, and what hangs from that, is not yet expected to be gone.
        let roots = removals.iter().flat_map(|removal| removal.takes_along().map(|seen| seen.uid.as_str()));
        let roots: HashSet<&str> = roots
            .chain(retired.iter().copied())
            .chain(self.doomed.keys().map(String::as_str).filter(|uid| !census.has(uid)))
            .collect();
        let hanging: HashSet<&str> =
            census.dependants(&roots).iter().map(|(_, resident)| resident.sighting.uid.as_str()).collect();
        let is_left = |resident: &&Resident| {
            let uid = resident.sighting.uid.as_str();
            !retired.contains(uid) && (roots.contains(uid) || hanging.contains(uid))
        };
        let left: BTreeSet<String> = census.residents.iter().filter(is_left).map(lingers).collect();
        let mut progress = self.ceremony.progress();
        progress.absence.get_or_insert_default().unlisted = census.gaps.iter().map(|gap| gap.text.clone()).collect();
        // The server removes a Namespace or CRD only once it is empty, and then nothing can be listed in it.
        let is_container = |removal: &&Retirement| removal.object.is_container();
        let open: Vec<&Retirement> = removals.iter().copied().filter(|removal| !is_container(removal)).collect();
        left.into_iter()
            .chain(census.blinding_gaps(&open).iter().map(|gap| format!("cannot list {}", gap.text)))
            .collect()
    }

    /// The policy's selectors and probes.
    fn wider(&self, removals: &[&Retirement], around: &Census, absence: &Absence) -> Result<Vec<String>> {
        let (session, mut obstacles) = (self.ceremony.session, Vec::new());
        if !absence.selectors.is_empty() {
            // What stays in the release, and what hangs from it, is meant to be there.
            let staying: Vec<(bool, String)> = self
                .ceremony
                .progress()
                .inventory
                .values()
                .map(|entry| (entry.object.is_container(), entry.uid.clone()))
                .filter(|(_, uid)| !self.doomed.contains_key(uid))
                .collect();
            let mut meant: HashSet<&str> =
                staying.iter().filter(|(hosts, _)| !hosts).map(|(_, uid)| uid.as_str()).collect();
            let hanging: Vec<&str> =
                around.dependants(&meant).iter().map(|(_, resident)| resident.sighting.uid.as_str()).collect();
            meant.extend(hanging.into_iter().chain(staying.iter().map(|(_, uid)| uid.as_str())));
            for selector in &absence.selectors {
                let matching = Census::take(&session.cluster, &self.ceremony.manager, removals, Some(selector))?;
                let strays = matching
                    .residents
                    .iter()
                    .map(|resident| &resident.sighting)
                    .filter(|seen| !meant.contains(&*seen.uid));
                obstacles.extend(strays.map(|seen| format!("{} matches selector {selector}", seen.object)));
                let new_gaps =
                    matching.gaps.iter().filter(|gap| around.gaps.iter().all(|known| known.text != gap.text));
                obstacles.extend(new_gaps.map(|gap| format!("selector {selector} could not be tried on {}", gap.text)));
            }
        }
        let retired: String = removals.iter().map(|removal| format!("{}\n", removal.object)).collect();
        for name in &absence.probes {
            let digest = session.pin.probes.get(name).ok_or_else(|| unpinned_probe(name))?;
            let probe = Probe {
                name,
                program: &session.workspace.program(*digest)?,
                digest: *digest,
                input: &retired,
                timeout: Duration::from_secs(30).min(self.ceremony.options.timeout),
            };
            match session.cluster.probe(&probe)? {
                Some(0) => {}
                Some(1) => obstacles.push(format!("probe {name} says present")),
                status => obstacles.push(format!(
                    "probe {name} does not know ({})",
                    status.map_or("it was stopped".into(), |code| format!("exit {code}"))
                )),
            }
        }
        Ok(obstacles)
    }
}

/// Those of `seen` that are not proved gone.
pub fn lingering(cluster: &Cluster, seen: Vec<Sighting>) -> Result<Vec<Sighting>> {
    if seen.is_empty() {
        return Ok(seen);
    }
    let discovery = cluster.discovery()?;
    let is_there = |_, seen: &Sighting| match discovery.address(&seen.object, "") {
        Ok(address) => cluster.read_once(&address).map_or(true, |live| live.is_some_and(|live| live.uid() == seen.uid)),
        Err(error) => error.code != Code::UnknownKind,
    };
    let there = side_by_side(&seen, cluster.concurrency, is_there);
    Ok(seen.into_iter().zip(there).filter_map(|(seen, there)| there.then_some(seen)).collect())
}

fn lingers(resident: &Resident) -> String {
    match &resident.finalizers[..] {
        [] => format!("{} is still there", resident.sighting.object),
        finalizers => format!("{} is held by finalizer {}", resident.sighting.object, finalizers.join(", ")),
    }
}

fn unproved(obstacles: &[String]) -> Error {
    let more = obstacles.len().checked_sub(EXAMPLES).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    let lines: Vec<String> = obstacles.iter().take(EXAMPLES).cloned().chain(more).collect();
    Error::failed(Code::AbsenceUnproved, format!("absence was not proved in time:\n  - {}", lines.join("\n  - ")))
        .hint("see to whatever holds or recreates these; finalizers are never removed here, and the next release is not blocked")
}
