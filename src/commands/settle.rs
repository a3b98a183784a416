//! `settle`: recording that a break-glass has been reviewed.

use std::{collections::BTreeMap, path::Path};

use jiff::Timestamp;
use serde::Serialize;

use super::trail::{entries, signing_key};
use crate::{
    audit::Entry,
    document::{Document, Receipt, Review, Stored, approval::Approval},
    engine::{
        Session,
        state::{self, ReleaseState, keep_receipt},
    },
    model::{Code, Digest, Error, Release, Result, limits},
    policy,
    safe_fs::{self, Authority},
    workspace::carry_in,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Settled {
    pub generation: u64,
    pub receipt: Digest,
    pub reviewers: Vec<String>,
    /// Otherwise it was settled before, and nothing was written.
    pub is_new: bool,
}

/// The approvals may be of several receipts. `exported` are copies of receipts that the cluster has trimmed.
pub fn settle(
    session: &Session<'_>,
    release: &Release,
    approvals: Vec<Approval>,
    exported: &[&Path],
) -> Result<Vec<Settled>> {
    for path in exported {
        let signature = safe_fs::read(
            &safe_fs::signature_path(path),
            Authority::Regular,
            limits::MIB,
        )
        .ok();
        let signature = signature.as_deref().map(String::from_utf8_lossy);
        keep_receipt(
            &session.workspace,
            &carry_in::<Receipt>(path)?,
            signature.as_deref(),
        )?;
    }
    let entries = entries(session, &ReleaseState::known(session, release)?)?;
    let mut by_receipt = BTreeMap::<Digest, Vec<Approval>>::new();
    for approval in approvals {
        by_receipt.entry(approval.plan).or_default().push(approval);
    }
    let (mut settled, mut reviews) = (Vec::new(), Vec::new());
    for (digest, approvals) in by_receipt {
        let entry = entries
            .iter()
            .find(|it| it.summary.receipt == digest && it.summary.break_glass.is_some());
        let entry = entry.ok_or_else(|| {
            Error::refused(
                Code::BadApproval,
                format!(
                    "an approval is of {digest}, which is no receipt of a break-glass of {release}"
                ),
            )
            .hint(format!(
                "`kubectl ceremony status {} -n {}` lists those, with their files",
                release.name, release.namespace
            ))
        })?;
        let (generation, mut reviewers) = (entry.summary.generation, entry.reviewers.clone());
        if entry.is_open() {
            let review = Review {
                schema: Review::SCHEMA.into(),
                release: release.clone(),
                generation,
                receipt: digest,
                approvals,
                settled_by: session.cluster.actor()?,
                settled_at: Timestamp::now(),
            };
            reviewers = weigh(session, entry, &review)
                .map_err(|error| error.about(format!("generation {generation}")))?;
            reviews.push(Stored::new(review)?);
        }
        settled.push(Settled {
            generation,
            receipt: digest,
            reviewers,
            is_new: entry.is_open(),
        });
    }
    reviews
        .iter()
        .try_for_each(|review| session.cluster.store_review(review))?;
    settled.sort_by_key(|it| it.generation);
    Ok(settled)
}

fn weigh(session: &Session<'_>, entry: &Entry, review: &Review) -> Result<Vec<String>> {
    let receipt =
        state::receipt(session, &review.release, entry.summary.receipt)?.ok_or_else(|| {
            Error::refused(
                Code::UnknownGeneration,
                "its receipt, which says who may review it, has been trimmed",
            )
            .hint("pass the file that was approved with --receipt")
        })?;
    let key = signing_key(session, &receipt)?;
    policy::weigh_review(
        review.receipt,
        Some(&receipt),
        key.as_ref(),
        &review.approvals,
        review.settled_at,
    )
}
