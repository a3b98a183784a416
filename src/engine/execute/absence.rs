//! Stable absence: the objects and their dependants missing in two sweeps in a row, an interval apart.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::run::Run;
use crate::{
    document::Sweep,
    engine::{
        conclude,
        observation::Observation,
        sweep::{Depth, Swept, referrers},
    },
    model::{Code, Error, ObjectId, Result},
    workspace::Event,
};

const EXAMPLES: usize = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(50);

/// Waiting for obstacles to go. The timeout counts from the first that is seen, so it never cuts sweeps short.
#[derive(Default)]
struct Wait {
    deadline: Option<Instant>,
    pause: Duration,
    announced: Option<String>,
}

impl Wait {
    /// Pauses after a sweep that was not clean. `false` means that the sweep began with the time already up.
    fn goes_on(
        &mut self,
        run: &Run<'_>,
        swept: &Swept,
        began: Instant,
        longest_pause: Duration,
    ) -> Result<bool> {
        let (ceremony, clock) = (run.ceremony, &run.ceremony.session.cluster.clock);
        let deadline = *self
            .deadline
            .get_or_insert(clock.now() + ceremony.options.timeout);
        if began >= deadline {
            return Ok(false);
        }
        self.pause = (self.pause * 2).max(FIRST_PAUSE).min(longest_pause);
        if swept.obstacles.first() != self.announced.as_ref() {
            self.announced = swept.obstacles.first().cloned();
            self.announced.iter().for_each(|obstacle| {
                ceremony
                    .session
                    .observer
                    .note(&format!("waiting: {obstacle}"))
            });
        }
        ceremony.pause(self.pause.min(clock.until(deadline)))?;
        Ok(true)
    }
}

/// Waits until the objects themselves are gone.
pub fn await_gone(run: &mut Run<'_>, objects: &[ObjectId]) -> Result<()> {
    let (mut wait, interval) = (Wait::default(), run.sweeper(objects).interval());
    loop {
        let began = run.ceremony.session.cluster.clock.now();
        let swept = sweep(run, objects, Depth::Objects)?;
        if swept.obstacles.is_empty() {
            return Ok(());
        }
        if !wait.goes_on(run, &swept, began, Duration::from_secs(2))? {
            record(run, summary(objects, &swept), interval, &swept)?;
            return Err(unproved(&swept));
        }
    }
}

/// A clean sweep always gets its second, however short the timeout.
pub fn prove(run: &mut Run<'_>, objects: &[ObjectId], depth: Depth) -> Result<()> {
    let (ceremony, interval) = (run.ceremony, run.sweeper(objects).interval());
    ceremony.session.observer.note("proving absence");
    let (mut wait, mut last_was_clean) = (
        Wait {
            pause: FIRST_PAUSE * 2,
            ..Wait::default()
        },
        false,
    );
    loop {
        let began = ceremony.session.cluster.clock.now();
        let swept = sweep(run, objects, depth)?;
        record(run, summary(objects, &swept), interval, &swept)?;
        let is_clean = swept.obstacles.is_empty();
        if is_clean && last_was_clean {
            break;
        } else if is_clean {
            ceremony.pause(interval)?;
        } else if !wait.goes_on(run, &swept, began, interval)? {
            return Err(unproved(&swept));
        }
        last_was_clean = is_clean;
    }
    if depth == Depth::SelectorsAndProbes {
        proved(run, objects)?;
    }
    Ok(())
}

/// The sweeps are recorded only if both are clean, so that the receipt's proof stays that of its own deletes.
pub fn try_to_prove(run: &mut Run<'_>, objects: &[ObjectId]) -> Result<()> {
    let (ceremony, interval) = (run.ceremony, run.sweeper(objects).interval());
    let mut clean = Vec::new();
    for pause in [Duration::ZERO, interval] {
        ceremony.pause(pause)?;
        let obstacle = match run.sweeper(objects).sweep(Depth::SelectorsAndProbes) {
            Ok(swept) if swept.obstacles.is_empty() => {
                clean.push((summary(objects, &swept), swept));
                continue;
            }
            Ok(swept) => swept.obstacles[0].clone(),
            Err(error) if conclude::allows_no_receipt(&error) => return Err(error),
            Err(error) => error.message,
        };
        ceremony
            .session
            .observer
            .warn(&format!("an earlier retirement stays unproved: {obstacle}"));
        return Ok(());
    }
    for (sweep, swept) in clean {
        record(run, sweep, interval, &swept)?;
    }
    proved(run, objects)
}

fn sweep(run: &mut Run<'_>, objects: &[ObjectId], depth: Depth) -> Result<Swept> {
    let mut swept = run.sweeper(objects).sweep(depth)?;
    run.found_dependants(std::mem::take(&mut swept.new_dependants));
    run.observations
        .extend(swept.returned.drain(..).map(Observation::CameBack));
    Ok(swept)
}

fn summary(objects: &[ObjectId], swept: &Swept) -> Sweep {
    let examples = swept.obstacles.iter().take(EXAMPLES).cloned().collect();
    Sweep {
        at: Timestamp::now(),
        objects: objects.len(),
        obstacles: swept.obstacles.len(),
        examples,
    }
}

fn record(run: &mut Run<'_>, sweep: Sweep, interval: Duration, swept: &Swept) -> Result<()> {
    run.observe(Observation::Swept {
        sweep: sweep.clone(),
        interval,
        unlisted: swept.unlisted.clone(),
    });
    run.ceremony.log([Event::Sweep { sweep }])
}

fn proved(run: &mut Run<'_>, objects: &[ObjectId]) -> Result<()> {
    let (session, intent) = (run.ceremony.session, &run.ceremony.intent);
    let mut gone: HashSet<&ObjectId> = objects.iter().collect();
    let returned = run
        .observations
        .iter()
        .find_map(|observation| match observation {
            Observation::CameBack(seen) if gone.contains(&seen.object) => Some(&seen.object),
            _ => None,
        });
    if let Some(id) = returned {
        session
            .observer
            .warn(&format!("{id} came back once and then went again"));
    }
    // What points at a replaced object will find the new one.
    for write in &intent.writes {
        gone.remove(&write.object);
    }
    let pointing = referrers::find(&session.cluster, &gone)?;
    let referrers = pointing
        .iter()
        .map(|(referrer, target)| format!("{referrer} still points at {target}"))
        .collect();
    run.observe(Observation::ProvedAbsent {
        objects: objects.to_vec(),
        referrers,
    });
    Ok(())
}

fn unproved(swept: &Swept) -> Error {
    let mut lines: Vec<String> = swept.obstacles.iter().take(EXAMPLES).cloned().collect();
    if swept.obstacles.len() > EXAMPLES {
        lines.push(format!("and {} more", swept.obstacles.len() - EXAMPLES));
    }
    Error::failed(Code::AbsenceUnproved, format!("absence was not proved in time:\n  - {}", lines.join("\n  - "))).hint(
        "see to whatever holds or recreates these, and run the same command again; finalizers are never removed here, \
         the next release is not blocked, and `retire --orphan` lets an object go unproved",
    )
}
