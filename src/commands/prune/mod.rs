//! Clearing the locks that nothing needs any more from the workspace. No cluster is contacted.

mod needs;

use needs::Needs;
pub use needs::Reason;
use serde::{Deserialize, Serialize};

use crate::{
    document::Lock,
    model::{Digest, Result},
    workspace::{FrozenLocks, Workspace},
};

#[derive(Clone, Copy)]
pub struct PruneOptions {
    /// How many locks to keep before each release's last success.
    pub keep: usize,
    pub unplanned: bool,
}

#[derive(Serialize)]
pub struct StoredLock {
    pub digest: Digest,
    #[serde(flatten)]
    pub label: Label,
    pub reason: Reason,
}

#[derive(Default, Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    pub name: Option<String>,
    pub version: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pruning {
    /// Nothing has been deleted: `cleared` is what would go.
    pub dry_run: bool,
    pub cleared: Vec<StoredLock>,
    pub kept: Vec<StoredLock>,
    /// Half-written locks, of commands that were killed.
    pub fragments: usize,
}

impl Pruning {
    pub fn preview(workspace: &Workspace, options: PruneOptions) -> Result<Self> {
        Self::decide(workspace, &workspace.freeze_locks()?, options)
    }

    fn decide(
        workspace: &Workspace,
        locks: &FrozenLocks<'_>,
        options: PruneOptions,
    ) -> Result<Self> {
        // Asked first: a command that ends later has by then stored the plan or receipt that needs its lock.
        let stored = workspace
            .digests::<Lock>()?
            .into_iter()
            .map(|digest| Ok((digest, locks.is_in_use(digest)?)));
        let stored = stored.collect::<Result<Vec<_>>>()?;
        let needs = Needs::of(workspace, options.keep)?;
        let judge = |(digest, in_use)| {
            let reason = match needs.needed.get(&digest) {
                Some(reason) => *reason,
                None if in_use => Reason::InUse,
                None if needs.named.contains(&digest) => Reason::Old,
                None => Reason::Unplanned,
            };
            let label = workspace
                .peek::<Lock, _>(digest, &["name", "version"])
                .unwrap_or_default();
            StoredLock {
                digest,
                label,
                reason,
            }
        };
        let mut all: Vec<StoredLock> = stored.into_iter().map(judge).collect();
        all.sort_by(|a, b| {
            (&a.label.name, a.reason, &a.label.version).cmp(&(
                &b.label.name,
                b.reason,
                &b.label.version,
            ))
        });
        let goes = |lock: &StoredLock| {
            lock.reason == Reason::Old || lock.reason == Reason::Unplanned && options.unplanned
        };
        let (cleared, kept) = all.into_iter().partition(goes);
        Ok(Self {
            dry_run: true,
            cleared,
            kept,
            fragments: locks.fragments()?,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.cleared.is_empty() && self.fragments == 0
    }

    /// Decides afresh, since a question takes time. With `agreed`, only what that listed may go.
    pub fn carry_out(
        workspace: &Workspace,
        options: PruneOptions,
        agreed: Option<&Self>,
    ) -> Result<Self> {
        let locks = workspace.freeze_locks()?;
        let Self {
            cleared, mut kept, ..
        } = Self::decide(workspace, &locks, options)?;
        let is_agreed = |lock: &StoredLock| {
            agreed.is_none_or(|agreed| {
                agreed
                    .cleared
                    .iter()
                    .any(|shown| shown.digest == lock.digest)
            })
        };
        let (cleared, unseen): (Vec<_>, Vec<_>) = cleared.into_iter().partition(is_agreed);
        kept.extend(unseen);
        for (done, lock) in cleared.iter().enumerate() {
            locks.remove(lock.digest).map_err(|error| {
                error.about(format!("after clearing {done} of {}", cleared.len()))
            })?;
        }
        Ok(Self {
            dry_run: false,
            cleared,
            kept,
            fragments: locks.remove_fragments()?,
        })
    }
}
