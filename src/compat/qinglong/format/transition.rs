//! Where a release stands in QingLong's terms, and which transition may follow.

use std::{cmp::Ordering, collections::HashSet};

use semver::Version;

use super::{Bundle, Checked, Item, Request, Snapshot, Transition, patterns::ROLES, require};
use crate::{
    document::{Deployed, Predecessor, Receipt, State, Stored},
    model::{Code, Error, ObjectId, Result, word},
};

/// QingLong's head moves only when a transition succeeds, so a failed ceremony does not count here.
#[derive(Debug, Default)]
pub struct Position {
    pub head: Snapshot,
    active: Option<Deployed>,
    previous: Option<Deployed>,
}

impl Position {
    /// `successes` are the release's last two successful receipts, newest first.
    pub fn of(successes: &[Stored<Receipt>], predecessor: Option<&Predecessor>) -> Self {
        let theirs = predecessor
            .into_iter()
            .flat_map(|head| [&head.active].into_iter().chain(&head.previous))
            .cloned();
        let mut deployments = successes
            .iter()
            .filter_map(|receipt| deployed(receipt))
            .chain(theirs);
        let (active, previous) = (deployments.next(), deployments.next());
        let ours = successes
            .first()
            .map(|last| (last.generation, last.digest(), last.digest()));
        let head = ours
            .or(predecessor
                .map(|head| (head.generation, head.deployment_digest, head.state_digest)));
        let head = head.map(|(generation, deployment, state)| Snapshot {
            generation,
            deployment_digest: Some(deployment),
            lock_digest: active.as_ref().map(|active| active.lock_digest),
            state_digest: Some(state),
        });
        Self {
            head: head.unwrap_or_default(),
            active,
            previous,
        }
    }

    /// `inventory` is what the release has now.
    pub fn allows(
        &self,
        request: &Request,
        bundle: &Bundle,
        inventory: &HashSet<ObjectId>,
    ) -> Result<()> {
        if self.head != request.expected_head {
            let now = serde_json::to_string(&self.head).unwrap_or_default();
            return Err(Error::refused(
                Code::UnexpectedHead,
                format!("the head is not the `expectedHead`: it is {now}"),
            )
            .hint("find out what moved it; then run a new preflight against that head"));
        }
        self.check(request, bundle, inventory).map_err(|why| {
            Error::refused(
                Code::QinglongTransition,
                format!("this is no valid {}: {why}", word(&request.transition())),
            )
            .hint("check the command's transition, lock report and targets")
        })
    }

    fn check(&self, request: &Request, bundle: &Bundle, inventory: &HashSet<ObjectId>) -> Checked {
        // The expected head has already told an install from the rest.
        let Some(active) = &self.active else {
            return Ok(());
        };
        let (lock, version) = (
            bundle.provenance.lock_digest,
            &bundle.provenance.release.version,
        );
        let versions = Version::parse(version)
            .ok()
            .zip(Version::parse(&active.version).ok());
        let direction = versions.map(|(planned, active)| planned.cmp_precedence(&active));
        match request.transition() {
            Transition::Install => Err("something is installed".into()),
            Transition::Upgrade => require(
                direction == Some(Ordering::Greater),
                format!("{version} is not above {}", active.version),
            ),
            Transition::Rollback => {
                let whole = Deployed {
                    lock_digest: lock,
                    version: version.clone(),
                    objects: bundle.objects.len(),
                };
                require(
                    self.previous.as_ref() == Some(&whole),
                    "the lock is not exactly the previous deployment",
                )?;
                let undoes_retirement =
                    active.lock_digest == lock && active.objects < whole.objects;
                let goes_back = direction == Some(Ordering::Less) || undoes_retirement;
                require(
                    goes_back,
                    format!("{version} is not below {}", active.version),
                )
            }
            Transition::Retire => {
                require(
                    active.lock_digest == lock,
                    format!("the active lock is {}", active.lock_digest),
                )?;
                check_survivors(&request.targets, bundle, inventory)
            }
        }
    }
}

fn check_survivors(targets: &[Item], bundle: &Bundle, inventory: &HashSet<ObjectId>) -> Checked {
    let active: Vec<_> = bundle
        .objects
        .iter()
        .filter(|(item, _)| inventory.contains(&item.id()))
        .collect();
    for target in targets {
        let is_active = active.iter().any(|(item, _)| item == target);
        require(
            is_active,
            format!(
                "{} at {} is not an active object of the lock",
                target.id(),
                target.api_version
            ),
        )?;
    }
    ROLES.iter().try_for_each(|role| {
        let survives = active
            .iter()
            .any(|(item, roles)| roles.contains(&role.name) && !targets.contains(item));
        require(
            survives,
            format!("nothing would be left of the {} role", role.name),
        )
    })
}

fn deployed(receipt: &Receipt) -> Option<Deployed> {
    let objects = receipt
        .inventory
        .iter()
        .filter(|entry| entry.state != State::Kept)
        .count();
    let Some(success) = receipt.status.succeeded.last() else {
        return Some(Deployed {
            objects,
            ..receipt.status.predecessor.as_ref()?.active.clone()
        });
    };
    let (lock, version) = (
        &success.lock,
        success.lock.version.clone().unwrap_or_default(),
    );
    Some(Deployed {
        lock_digest: lock.report_digest.unwrap_or(lock.digest),
        version,
        objects,
    })
}
