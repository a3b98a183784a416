//! What a plan has to do with a project: the promotion gate, and the receipt that a later environment will need.

use crate::{
    document::{Kind, Lock, Plan, ReleaseStatus, Stored},
    policy,
};

/// The version and the images come from the lock itself, so that no plan can claim others.
pub fn fill_in(plan: &mut Plan, status: &ReleaseStatus, lock: Option<&Stored<Lock>>) {
    let deploy = plan.project.as_mut().and_then(|it| it.deploy.as_mut());
    if let Some((deploy, lock)) = deploy.zip(lock) {
        deploy.candidate.version.clone_from(&lock.version);
        deploy.candidate.images.clone_from(&lock.images);
    }
    if let (Kind::Deploy, Some(lock)) = (plan.kind, &plan.lock) {
        plan.gated = policy::is_gated(status, lock, plan.proposed_rules().after.as_ref());
    }
}

/// Whether the last receipt says something else of the release's environment, its shared inputs or its gate.
pub fn is_news(plan: &Plan, status: &ReleaseStatus) -> bool {
    let Some(wanted) = plan.project.as_ref().filter(|it| it.deploy.is_some()) else {
        return false;
    };
    let is_the_same = status.project.as_ref().is_some_and(|last| {
        last.environment == wanted.environment && last.candidate() == wanted.candidate()
    });
    !is_the_same || plan.proposed_rules().after != status.rules.after
}
