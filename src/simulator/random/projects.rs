//! Projects in the property test. Each release of each context has a cluster of its own, whose checker judges its
//! ceremonies. The project's order of work drives them, through crashes and repeated runs, and is judged here.

use fastrand::Rng;

use crate::{
    document::{Indexed, Summary},
    model::{Digest, ErrorKind, Release},
    project::{Ended, Progress, next, verdict},
    simulator::{checker::Violation, operator::Ending, simulation::Simulation},
};

const RUNS_WITH_FAULTS: usize = 3;

struct Unit {
    simulation: Simulation,
    /// What its plan writes.
    manifests: String,
}

fn require(holds: bool, promise: &'static str, detail: impl ToString) -> Result<(), Violation> {
    holds.then_some(()).ok_or_else(|| Violation {
        promise,
        detail: detail.to_string(),
    })
}

fn made_up_plans(rng: &mut Rng) -> Vec<Indexed> {
    let names = &["a", "b", "c"][..rng.usize(1..=3)];
    let needs = |count: usize| {
        names[..count]
            .iter()
            .filter(|_| rng.bool())
            .map(ToString::to_string)
            .collect()
    };
    let needs: Vec<Vec<String>> = (0..names.len()).map(needs).collect();
    let (mut plans, mut wave) = (Vec::new(), 1);
    for context in 0..rng.usize(2..=3) {
        plans.extend(names.iter().zip(&needs).map(|(name, needs)| Indexed {
            wave,
            context: format!("context-{context}"),
            release: Release {
                name: name.to_string(),
                namespace: "shop".into(),
            },
            needs: needs.clone(),
            plan: Digest::default(),
            summary: Summary::of(&[], 0, &[]),
            nothing_to_do: false,
        }));
        wave += usize::from(rng.bool());
    }
    plans
}

fn planned_unit(rng: &mut Rng, installed: &Simulation) -> Result<Unit, Violation> {
    let revision = match rng.u8(..16) {
        0 => "deployment/web=broken",
        1 => "crd/widgets widget/one=silent",
        _ => "deployment/web=2",
    };
    let (mut simulation, manifests) = (installed.fork(), format!("cm/a=2 {revision}"));
    simulation.play(&format!("deploy {manifests} --retire-removed --out"))?;
    Ok(Unit {
        simulation,
        manifests,
    })
}

pub fn installed() -> Result<Simulation, Violation> {
    let mut simulation = Simulation::new();
    simulation.play("deploy cm/a cm/old")?;
    Ok(simulation)
}

/// Applies a project's plans again and again, as someone would whose runs keep being cut short.
pub fn scenario(seed: u64, installed: &Simulation) -> Result<(), Violation> {
    let rng = &mut Rng::with_seed(seed);
    let plans = made_up_plans(rng);
    let mut units = plans
        .iter()
        .map(|_| planned_unit(rng, installed))
        .collect::<Result<Vec<_>, _>>()?;
    let mut is_done = false;
    for run in 0..=RUNS_WITH_FAULTS {
        is_done = apply(&plans, &mut units, rng, run < RUNS_WITH_FAULTS)?;
    }
    let is_sound = |unit: &Unit| unit.manifests.ends_with("web=2");
    require(
        is_done || !units.iter().all(is_sound),
        "a run without faults finishes the rest",
        seed,
    )?;
    for unit in &mut units {
        require(
            unit.simulation.generation() <= 2,
            "no run repeats what is done",
            &unit.manifests,
        )?;
        unit.simulation.audit()?;
    }
    Ok(())
}

/// One run of `apply DIR`. Returns whether it exited with 0.
fn apply(
    plans: &[Indexed],
    units: &mut [Unit],
    rng: &mut Rng,
    has_faults: bool,
) -> Result<bool, Violation> {
    let found = units
        .iter_mut()
        .map(|unit| unit.simulation.progress_of_the_last_plan());
    let Ok(found) = found.collect::<Result<Vec<_>, _>>() else {
        return Ok(false);
    };
    let mut ends: Vec<Ended> = found
        .iter()
        .map(|progress| Ended::found(*progress, None))
        .collect();
    let writes_before: Vec<u64> = units
        .iter_mut()
        .map(|unit| unit.simulation.generation())
        .collect();
    let (mut running, mut is_killed, parallel) = (Vec::new(), false, rng.usize(1..=4));
    loop {
        let progress: Vec<Progress> = ends.iter().map(|it| it.progress).collect();
        if let Some(place) =
            next(plans, &progress, true).filter(|_| running.len() < parallel && !is_killed)
        {
            check_turn(plans, units, place)?;
            ends[place].progress = Progress::Running;
            running.push(place);
            continue;
        }
        if running.is_empty() {
            break;
        }
        let place = running.swap_remove(rng.usize(..running.len()));
        let simulation = &mut units[place].simulation;
        // A kill strikes everything that is running, each at its own point.
        if is_killed || has_faults && rng.u8(..4) == 0 {
            let effect = if is_killed {
                "crash"
            } else {
                ["crash", "crash", "outage", "disconnect"][rng.usize(..4)]
            };
            let side = ["before", "after"][rng.usize(..2)];
            simulation.play(&format!("{side} write {}: {effect}", rng.usize(1..=9)))?;
        }
        let command = if found[place] == Progress::Interrupted {
            "resume"
        } else {
            "apply"
        };
        let Some(run) = simulation.play(&format!("{command} => any"))? else {
            continue;
        };
        simulation.disarm();
        is_killed |= run.ending == Ending::Crash;
        ends[place] = match (run.receipt, run.error) {
            (Some(receipt), error) => Ended::with_receipt(&receipt, true, error),
            (None, Some(error)) => Ended::stopped(error),
            (None, None) => Ended::found(Progress::Interrupted, None),
        };
    }
    if is_killed {
        return Ok(false);
    }
    let kind = verdict(plans, &ends, None, false)
        .err()
        .map(|error| error.kind);
    for (unit, before) in units.iter_mut().zip(writes_before) {
        if kind.is_none() {
            unit.simulation
                .play(&format!("present {}", unit.manifests))?;
            unit.simulation.play("absent cm/old")?;
        }
        let is_untouched = unit.simulation.generation() == before;
        require(
            kind != Some(ErrorKind::Refused) || is_untouched,
            "a project's exit 3 wrote nothing",
            &unit.manifests,
        )?;
    }
    Ok(kind.is_none())
}

/// By the clusters themselves: what it needs has succeeded, and every earlier wave is proved.
fn check_turn(plans: &[Indexed], units: &mut [Unit], place: usize) -> Result<(), Violation> {
    let own = &plans[place];
    for (other, unit) in plans.iter().zip(units) {
        let is_needed = other.context == own.context && own.needs.contains(&other.release.name);
        if is_needed || other.wave < own.wave {
            unit.simulation
                .play(&format!("present {}", unit.manifests))?;
            unit.simulation.play("absent cm/old")?;
        }
        if other.wave < own.wave {
            unit.simulation.play("history verified verified")?;
        }
    }
    Ok(())
}
