//! The order of work, as a function of the index and of where each of its ceremonies stands.

use crate::{
    document::{Head, Indexed, Plan, Receipt, Stored},
    model::{Code, Digest, Error, Result},
    release,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    NotBegun,
    /// An earlier run began it, and it still holds the head.
    Interrupted,
    Running,
    Succeeded {
        proved: bool,
    },
    /// It failed, was refused, or is left unfinished.
    Stopped,
}

impl Progress {
    pub fn has_succeeded(self) -> bool {
        matches!(self, Self::Succeeded { .. })
    }
}

/// The place of the plan to begin next, if any may begin now. `progress` has one for each of `plans`.
pub fn next(plans: &[Indexed], progress: &[Progress], needs_proof: bool) -> Option<usize> {
    if progress.contains(&Progress::Stopped) {
        return None;
    }
    let all = || plans.iter().zip(progress.iter().copied());
    let (first_open, _) = all().find(|(_, progress)| !progress.has_succeeded())?;
    let wave = first_open.wave;
    let is_unproved = |progress| progress == Progress::Succeeded { proved: false };
    if needs_proof && all().any(|(plan, progress)| plan.wave < wave && is_unproved(progress)) {
        return None;
    }
    let mut candidates = Vec::new();
    let mut start = 0;
    for context in plans.chunk_by(|a, b| a.context == b.context) {
        let own = &progress[start..start + context.len()];
        let is_ready = |(plan, progress): (&Indexed, &Progress)| {
            let mut open = context
                .iter()
                .zip(own)
                .filter(|(_, it)| !it.has_succeeded());
            plan.wave == wave
                && matches!(progress, Progress::NotBegun | Progress::Interrupted)
                && !open.any(|(other, _)| plan.needs.contains(&other.release.name))
        };
        let running = own.iter().filter(|it| **it == Progress::Running).count();
        let ready = context.iter().zip(own).position(is_ready);
        candidates.extend(ready.map(|place| (running, start + place)));
        start += context.len();
    }
    // The context with the least under way goes next, so that those of one wave move side by side.
    candidates.into_iter().min().map(|(_, place)| place)
}

/// Where a plan stands, by its release's head, last receipt and `unfinished` plan. An error if it cannot go on.
pub fn progress_of(
    plan: &Stored<Plan>,
    head: Option<&Head>,
    last: Option<&Receipt>,
    unfinished: Option<Digest>,
) -> Result<Progress> {
    if unfinished == Some(plan.digest()) {
        return Ok(Progress::Interrupted);
    }
    release::when_free(head)?;
    match last.filter(|last| last.plan.is_some_and(|it| it.digest == plan.digest())) {
        Some(last) if last.outcome.is_success() => Ok(Progress::Succeeded {
            proved: last.status.proved,
        }),
        Some(last) => Err(Error::refused(
            Code::StalePlan,
            format!(
                "this plan did not succeed in generation {}, and a plan is applied once",
                last.generation
            ),
        )
        .hint("mend the cause, and make a new plan")),
        None => release::check_base(head, &plan.release, plan.base).map(|()| Progress::NotBegun),
    }
}
