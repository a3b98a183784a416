//! Keeps `prune` from deleting a lock that a running command has stored or read.
//!
//! Such a command holds a shared `flock` on that lock's file until it ends. It takes it behind a gate, which `prune`
//! shuts while it decides and deletes, so no lock comes into use between the decision and the delete.

use std::fs::File;

use super::{
    Workspace,
    store::{GATE, file_name},
};
use crate::{
    document::{Document, Lock},
    model::{Code, Digest, Error, Result, locked},
};

impl Workspace {
    fn gate(&self) -> Result<File> {
        self.root
            .create_log(GATE)
            .or_else(|error| self.root.open_log(GATE)?.ok_or(error))
    }

    /// Where files cannot be made or locked, `prune` cannot shut the gate either, so the access goes ahead.
    pub(super) fn using<T: Document, R>(
        &self,
        digest: Digest,
        access: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        if T::NOUN != Lock::NOUN {
            return access();
        }
        let _passing = self.gate().ok().filter(|gate| gate.lock_shared().is_ok());
        let result = access()?;
        let held = self
            .subfolder(Lock::NOUN)?
            .open(&file_name(digest))?
            .filter(|file| file.lock_shared().is_ok());
        locked(&self.in_use).extend(held);
        Ok(result)
    }

    /// Until this is dropped, other commands wait before they store or read a lock.
    pub fn freeze_locks(&self) -> Result<FrozenLocks<'_>> {
        let gate = self.gate()?;
        gate.lock().map_err(|cause| {
            Error::refused(
                Code::WorkspaceUnlockable,
                format!("cannot lock {GATE} in the workspace: {cause}"),
            )
            .hint("keep the workspace on a filesystem that has file locks")
        })?;
        Ok(FrozenLocks {
            workspace: self,
            _gate: gate,
        })
    }
}

pub struct FrozenLocks<'a> {
    workspace: &'a Workspace,
    _gate: File,
}

impl FrozenLocks<'_> {
    pub fn is_in_use(&self, lock: Digest) -> Result<bool> {
        let file = self
            .workspace
            .subfolder(Lock::NOUN)?
            .open_log(&file_name(lock))?;
        Ok(file.is_some_and(|file| file.try_lock().is_err()))
    }

    pub fn remove(&self, lock: Digest) -> Result<()> {
        self.workspace
            .subfolder(Lock::NOUN)?
            .remove(&file_name(lock))
    }

    /// What commands left that were killed while they stored a lock.
    pub fn fragments(&self) -> Result<usize> {
        Ok(self.workspace.subfolder(Lock::NOUN)?.unpublished()?.len())
    }

    pub fn remove_fragments(&self) -> Result<usize> {
        self.workspace.subfolder(Lock::NOUN)?.remove_unpublished()
    }
}
