//! The steps of a ceremony, in order. Execution follows them and chooses nothing.

use super::{
    plan::{Assessor, Intended, Item, Steady},
    sweep::Depth,
};
use crate::{
    cluster::Resource,
    document::{Change, Plan, Retirement, Tombstone, Write, policy::Assertion},
    model::ObjectId,
    readiness::Rules,
};

/// An abort and a rebuild have an empty one.
#[derive(Default)]
pub struct ChangeSet<'a> {
    /// The release's objects that need no write, as they were read.
    pub unchanged: Vec<Steady>,
    /// Earlier releases' tombstones, which the steps may name as well as the intent's.
    pub earlier_tombstones: Vec<Tombstone>,
    pub rules: Rules<'a>,
    pub steps: Vec<Step<'a>>,
    /// The plan, if it has hooks that are deleted when they fail.
    pub deletes_failed_hooks: Option<&'a Plan>,
}

pub enum Step<'a> {
    /// Writes one stage. Each object must still be as it was reviewed.
    Write {
        assessor: &'a Assessor<'a>,
        tasks: Vec<Task<'a>>,
    },
    /// Waits until the kinds of the CRDs just written are served.
    AwaitServed(Vec<Resource>),
    /// Reads again all that was written since the last such step, and compares it with what the write returned.
    ReadBack,
    /// Waits for a wave that later ones depend on: its Jobs have to complete, and its pods to be there.
    AwaitWave(Vec<ObjectId>),
    /// Begins to follow these rollouts, which no wave waits for.
    Follow(Vec<ObjectId>),
    /// Deletes the plan's temporary hooks, and proves them gone.
    DeleteHooks(&'a Plan),
    /// Waits for the last wave, and then for the policy's checks.
    AwaitRollout {
        objects: Vec<ObjectId>,
        checks: &'a [Assertion],
    },
    /// Records the rollout as not awaited.
    SkipRollout(Vec<ObjectId>),
    /// Goes on only if every rollout was proved, since the old pods may still need what the plan retires.
    RequireProvedRollout(&'a Plan),
    /// Takes the release's field manager off these objects.
    Orphan(Vec<&'a Retirement>),
    /// Opens a proxy that can delete these objects and no others, until the next write or the end.
    AllowDeletes(Vec<&'a Retirement>),
    /// Goes on only if nothing would go with these that the plan does not show and allow.
    CheckSurroundings {
        plan: &'a Plan,
        removals: Vec<&'a Retirement>,
    },
    /// Deletes each object that still has its reviewed uid and content.
    Delete(Vec<&'a Retirement>),
    /// Waits until one sweep finds none of these objects.
    AwaitGone(Vec<ObjectId>),
    /// Waits for two clean sweeps in a row. Only a proof of full depth clears tombstones.
    ProveAbsent {
        objects: Vec<ObjectId>,
        depth: Depth,
    },
    /// Clears these tombstones if the next two sweeps are clean, and otherwise leaves them.
    TryToProveAbsent(Vec<ObjectId>),
}

/// One planned write.
pub struct Task<'a> {
    pub item: &'a Item<'a>,
    pub write: &'a Write,
    pub reviewed: Change,
    /// `None` until the object has been read and dry-run, which a deferred or doubtful write needs first.
    pub ready: Option<Box<Intended>>,
    /// A self-deleting Job that may already have run is not run again.
    pub may_have_run: bool,
}
