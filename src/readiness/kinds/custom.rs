//! A custom resource is judged by its health rule, once its report is known to be about this ceremony's spec.

use crate::{
    document::rollout::{BlockerCode, Reading, State},
    readiness::{
        case::Case,
        health::{Assessment, Health},
        outcome::Outcome,
        seen::Seen,
    },
};

/// How long a controller has to say something, once the release's own workloads are up.
const SILENCE: u64 = 3;

pub fn read(assessment: &Assessment, reading: &mut Reading) {
    reading.observed_generation = assessment.observed_generation;
    reading.since = assessment.since;
    reading.state = match assessment.report.health {
        Health::Ready => Some(State::Ready),
        Health::Failed => Some(State::Stalled),
        Health::Progressing | Health::Paused | Health::Unknown => None,
    };
}

pub fn judge(case: &mut Case, seen: &Seen) -> Outcome {
    let Some(assessment) = &seen.health else {
        return Outcome::unproved(BlockerCode::NoStatus, "applied, but no rule has judged it");
    };
    let Reading {
        generation,
        observed_generation,
        ..
    } = seen.reading;
    let (summary, detail) = (&assessment.report.summary, &assessment.report.detail);
    let leftover = observed_generation.is_none()
        && case.subject.spec_changed
        && case.is_leftover(&seen.reading);
    match assessment.report.health {
        _ if assessment.is_behind(generation) => Outcome::pending(
            BlockerCode::NotObserved,
            format!("its controller has not seen generation {generation}"),
        ),
        Health::Paused => Outcome::unproved(BlockerCode::Paused, summary),
        Health::Unknown => Outcome::unproved(BlockerCode::NoStatus, summary)
            .because(detail)
            .once(case.lasted_alone("silent", SILENCE)),
        Health::Ready if leftover => Outcome::unproved(
            BlockerCode::NotObserved,
            "applied, but what it reports is from before the change",
        )
        .once(case.lasted_alone("leftover", SILENCE)),
        Health::Ready => Outcome::ready(summary),
        Health::Failed => Outcome::violated(BlockerCode::Stalled, summary)
            .because(detail)
            .once(!leftover || case.lasted_alone("stalled", SILENCE)),
        Health::Progressing => Outcome::pending(BlockerCode::NotReady, summary).because(detail),
    }
}
