//! A release's head and the receipts that it reaches.

use std::path::PathBuf;

use super::{request::Inheritance, session::Session};
use crate::{
    cluster::{HeadSlot, Record, RecordKind},
    document::{
        Base, Entry, Generation, Head, Intent, Predecessor, Receipt, ReleaseStatus, Stored,
    },
    model::{Code, Digest, Error, Release, Result},
    signing,
    workspace::Workspace,
};

pub struct ReleaseState {
    pub slot: HeadSlot,
    pub last: Option<Stored<Receipt>>,
    /// What a plan with `--adopt` inherits from the predecessor.
    pub inherited: Option<Inheritance>,
}

impl ReleaseState {
    /// A release that has never begun has an empty one.
    pub fn read(session: &Session<'_>, release: &Release) -> Result<Self> {
        let cluster = &session.cluster;
        let (slot, records) = cluster.both(|| cluster.head(release), || cluster.records(release));
        let mut slot = slot?;
        // Going on from a head that was deleted, or put back to older content, would fork the chain.
        let records = match records {
            Err(error) if error.code == Code::Forbidden && slot.sound().is_some() => Vec::new(),
            records => records?,
        };
        let receipts = records
            .iter()
            .filter(|record| record.kind == RecordKind::Receipt);
        let newest = receipts
            .map(|record| record.generation)
            .max()
            .unwrap_or_default();
        let reach = |head: &Head| head.generation.saturating_add(head.holder.is_some().into());
        let is_behind =
            |slot: &HeadSlot| slot.head().is_ok_and(|head| head.map_or(0, reach) < newest);
        if is_behind(&slot) {
            // A ceremony may also just have ended.
            slot = cluster.head(release)?;
            if is_behind(&slot) {
                return Err(slot.needs_rebuild(&format!(
                    "is gone, or older than its receipt of generation {newest}"
                )));
            }
        }
        Self::at(session, slot)
    }

    pub fn at(session: &Session<'_>, slot: HeadSlot) -> Result<Self> {
        let Some(head) = slot.head()?.filter(|head| head.generation > 0) else {
            return Ok(Self {
                slot,
                last: None,
                inherited: None,
            });
        };
        let last = head
            .receipt
            .map(|digest| receipt(session, &slot.release, digest))
            .transpose()?
            .flatten();
        match last.filter(|last| last.generation == head.generation && last.release == head.release)
        {
            Some(last) => Ok(Self {
                slot,
                last: Some(last),
                inherited: None,
            }),
            None => Err(slot.needs_rebuild(&format!(
                "names a receipt of generation {} that is not there",
                head.generation
            ))),
        }
    }

    pub fn known(session: &Session<'_>, release: &Release) -> Result<Self> {
        let state = Self::read(session, release)?;
        if state.head().is_some() {
            Ok(state)
        } else {
            Err(unknown_release(release))
        }
    }

    pub fn head(&self) -> Option<&Head> {
        self.slot.sound()
    }

    pub fn base(&self) -> Base {
        self.last
            .as_ref()
            .map(|last| Base {
                generation: last.generation,
                receipt: Some(last.digest()),
            })
            .unwrap_or_default()
    }

    pub fn inventory(&self) -> &[Entry] {
        let inherited = self.inherited.as_ref().map(|takeover| &takeover.inventory);
        inherited
            .or(self.last.as_ref().map(|last| &last.inventory))
            .map_or(&[], Vec::as_slice)
    }

    pub fn status(&self) -> ReleaseStatus {
        let status = self
            .last
            .as_ref()
            .map(|last| last.status.clone())
            .unwrap_or_default();
        ReleaseStatus {
            predecessor: self.taking_over().or(status.predecessor),
            ..status
        }
    }

    pub fn taking_over(&self) -> Option<Predecessor> {
        self.inherited
            .as_ref()
            .and_then(|takeover| takeover.predecessor.clone())
    }

    /// The intent of the ceremony that holds the head, if one does.
    pub fn unfinished(
        &self,
        session: &Session<'_>,
        wanted: Option<&str>,
    ) -> Result<Option<Stored<Intent>>> {
        let Some(holder) = self.head().and_then(|head| head.holder.as_ref()) else {
            return Ok(None);
        };
        named(wanted, &holder.ceremony)?;
        let intent = session
            .cluster
            .record::<Intent>(&self.slot.release, holder.intent)?
            .map(|record| record.document);
        let intent = intent
            .filter(|intent| intent.base == self.base() && intent.release == self.slot.release);
        intent
            .map(Some)
            .ok_or_else(|| self.slot.needs_rebuild("names an intent that is not there"))
    }

    /// Walks from the newest receipt to the oldest that the cluster or this workspace still has.
    pub fn walk(
        &self,
        session: &Session<'_>,
        mut visit: impl FnMut(&Stored<Receipt>) -> Result<bool>,
    ) -> Result<()> {
        let mut next = self.last.clone();
        while let Some(current) = next {
            let previous = if visit(&current)? {
                current.previous
            } else {
                None
            };
            next = previous
                .map(|digest| receipt(session, &self.slot.release, digest))
                .transpose()?
                .flatten();
        }
        Ok(())
    }
}

pub fn named(wanted: Option<&str>, actual: &str) -> Result<()> {
    match wanted.filter(|wanted| *wanted != actual) {
        Some(wanted) => Err(Error::refused(
            Code::OtherCeremony,
            format!("the release's latest ceremony is {actual}, not {wanted}"),
        )
        .hint("look at `kubectl ceremony status` and `history` first")),
        None => Ok(()),
    }
}

pub fn unknown_release(release: &Release) -> Error {
    Error::refused(
        Code::UnknownRelease,
        format!("there is no release {} in namespace {}", release.name, release.namespace),
    )
    .hint("`kubectl ceremony status -A` lists the releases; check -n and --context. If its head was deleted, `rebuild` restores it")
}

/// From the workspace, or else from the cluster, byte for byte. The digest vouches for either.
pub fn receipt(
    session: &Session<'_>,
    release: &Release,
    digest: Digest,
) -> Result<Option<Stored<Receipt>>> {
    if let Some(kept) = session.workspace.find(digest)? {
        return Ok(Some(kept));
    }
    let Some(Record {
        document,
        signature,
    }) = session.cluster.record(release, digest)?
    else {
        return Ok(None);
    };
    keep_receipt(&session.workspace, &document, signature.as_deref())?;
    Ok(Some(document))
}

/// The summary of a receipt that `receipt` has found.
pub fn summary(workspace: &Workspace, receipt: &Stored<Receipt>) -> Result<Generation> {
    let signer = workspace
        .signature(receipt.digest())?
        .and_then(|signature| {
            signing::verify_unlisted(signing::RECEIPT_NAMESPACE, receipt.bytes(), &signature).ok()
        });
    Ok(Generation::of(receipt, signer))
}

/// The signature goes first, so that a receipt which is there has its own.
pub fn keep_receipt(
    workspace: &Workspace,
    receipt: &Stored<Receipt>,
    signature: Option<&str>,
) -> Result<PathBuf> {
    signature
        .map(|signature| workspace.keep_signature(receipt.digest(), signature))
        .transpose()?;
    workspace.keep(receipt)
}
