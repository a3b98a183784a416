//! Which lock may follow which, and what a ceremony does to a release's status.

use semver::Version;

use crate::{
    document::{Intent, Kind, LockRef, Membership, Outcome, ReleaseStatus},
    model::{Code, Error, Release, Result},
    policy,
};

fn semantic(lock: &LockRef) -> Option<Version> {
    let text = lock.version.as_deref()?;
    Version::parse(text.strip_prefix('v').unwrap_or(text)).ok()
}

/// Versions that are not semantic are labels, and may be reused in any order.
pub fn check_version(
    status: &ReleaseStatus,
    release: &Release,
    lock: &LockRef,
    kind: Kind,
) -> Result<()> {
    if kind == Kind::Rollback {
        let known = status.succeeded.iter().any(|success| success.lock == *lock)
            || status
                .predecessor
                .as_ref()
                .is_some_and(|head| head.ran(lock.report_digest));
        let never = || {
            Error::refused(
                Code::NoRollbackTarget,
                format!("lock {lock} never succeeded for {release}"),
            )
        };
        return if known {
            Ok(())
        } else {
            Err(never().hint("deploy it instead"))
        };
    }
    let Some(version) = semantic(lock) else {
        return Ok(());
    };
    let mut versions = status
        .succeeded
        .iter()
        .filter_map(|success| Some((success, semantic(&success.lock)?)));
    if let Some((_, current)) = versions.clone().next_back()
        && version.cmp_precedence(&current).is_lt()
    {
        return Err(Error::refused(
            Code::VersionDown,
            format!("version {version} is lower than {current}, which is deployed"),
        )
        .hint(format!(
            "to go back, run `kubectl ceremony rollback {} -n {}`; otherwise lock with a higher --version",
            release.name, release.namespace
        )));
    }
    match versions.find(|(success, used)| *used == version && success.lock != *lock) {
        Some((success, _)) => Err(Error::refused(
            Code::VersionReused,
            format!(
                "version {version} already names lock {}, from generation {}",
                success.lock.digest, success.generation
            ),
        )
        .hint("lock the changed manifests with a new --version")),
        None => Ok(()),
    }
}

pub fn next_status(mut status: ReleaseStatus, intent: &Intent, outcome: Outcome) -> ReleaseStatus {
    status.predecessor = status.predecessor.or(intent.predecessor.clone());
    if intent.kind == Kind::Rebuild {
        status.proved = false;
        status.lock = intent.interrupted_lock.clone().or(status.lock);
    }
    // A retirement says nothing of the lock's rollout.
    let Some(lock) = &intent.lock else {
        return status;
    };
    // A release stays in its project when it gets a lock from elsewhere, but the project no longer vouches for it.
    let without_deploy = |project| Membership {
        deploy: None,
        ..project
    };
    status.project = intent
        .project
        .clone()
        .or(status.project.map(without_deploy));
    status.lock = Some(lock.clone());
    status.proved = outcome == Outcome::Verified;
    if outcome.is_success() {
        status.record_success(intent.base.generation.saturating_add(1), lock);
    }
    if outcome.is_success() || status.succeeded.is_empty() {
        status.policy = intent.policy.clone();
    }
    let authorisation = &intent.authorisation;
    let keep = authorisation.keeps_recorded_rules(outcome);
    status.rules = policy::carried_forward(&status.rules, &authorisation.proposed_rules, keep);
    status
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Digest;

    fn lock(content: &str, version: &str) -> LockRef {
        LockRef {
            digest: Digest::of(content.as_bytes()),
            version: Some(version.into()),
            content: Some(Digest::of(content.as_bytes())),
            first: None,
            report_digest: None,
            chart: None,
            has_delete_hooks: false,
        }
    }

    #[test]
    fn versions_go_up_and_name_one_lock() {
        let mut status = ReleaseStatus::default();
        status.record_success(1, &lock("a", "1.9.0"));
        status.record_success(2, &lock("b", "v1.10.0"));
        let release = Release::new("web", "shop").unwrap();
        let code = |lock: LockRef, kind| {
            check_version(&status, &release, &lock, kind)
                .err()
                .map(|error| error.code)
        };
        assert_eq!(
            code(lock("a", "1.9.0"), Kind::Deploy),
            Some(Code::VersionDown)
        );
        assert_eq!(
            code(lock("c", "1.10.0"), Kind::Deploy),
            Some(Code::VersionReused)
        );
        assert_eq!(
            code(lock("c", "1.0.0"), Kind::Rollback),
            Some(Code::NoRollbackTarget)
        );
        assert_eq!(code(lock("a", "1.9.0"), Kind::Rollback), None);
        assert_eq!(code(lock("b", "v1.10.0"), Kind::Deploy), None);
        assert_eq!(code(lock("c", "nightly"), Kind::Deploy), None);
    }
}
