//! Whether deploying an unproved lock once more could prove anything new.

use std::collections::HashSet;

use super::survey::Outlook;
use crate::{
    document::{
        Outcome, Plan,
        rollout::{BlockerCode, Evidence, Verdict},
    },
    engine::{inspect::Inspection, session::Session, state::ReleaseState},
    model::{ObjectId, Result},
    readiness::{Rules, Subject},
};

fn not_ready(rollouts: &[Evidence]) -> HashSet<(&ObjectId, bool)> {
    let unready = rollouts.iter().filter(|it| it.verdict != Verdict::Ready);
    unready
        .map(|it| (&it.object, it.verdict == Verdict::Unproved))
        .collect()
}

/// For a plan with no changes: whether the objects that the last ceremony could not prove are just those that cannot be
/// proved now, with nothing else pending or broken.
pub fn proves_nothing_new(
    session: &Session<'_>,
    state: &ReleaseState,
    plan: &Plan,
    outlooks: &[Outlook],
) -> Result<bool> {
    let Some(last) = &state.last else {
        return Ok(false);
    };
    let mut blockers = last.rollouts.iter().flat_map(|it| &it.blockers);
    let unproved = not_ready(&last.rollouts);
    // After `--no-wait` the policy's checks have yet to run.
    if last.outcome != Outcome::AppliedUnverified
        || last.lock != plan.lock
        || unproved.is_empty()
        || blockers.any(|blocker| blocker.code == BlockerCode::NotAwaited)
    {
        return Ok(false);
    }
    let subject = |outlook: &Outlook| match outlook {
        Outlook::Steady(steady) => {
            let reading = steady.reading.as_ref()?;
            Some(Subject::as_it_is(&steady.entry, reading.generation))
        }
        Outlook::Changing(_) => None,
    };
    let (rules, subjects) = (
        Rules::of(plan.policy.as_ref()),
        outlooks.iter().filter_map(subject),
    );
    let mut inspection =
        Inspection::new(&session.cluster, &plan.release, rules, subjects.collect());
    Ok(not_ready(&inspection.judge()?) == unproved)
}
