//! A release's history as an auditor reads it: for each ceremony, who stands behind it and what that rests on.

use serde::Serialize;
use ssh_key::public::KeyData;

use crate::{
    document::{Generation, Receipt, Review, Stored},
    model::Release,
    policy::{self, People},
};

pub struct Trail {
    pub context: String,
    /// Its uid.
    pub cluster: String,
    pub release: Release,
    /// In order of generation. Some may be missing.
    pub entries: Vec<Entry>,
    /// What is wrong, and belongs to no entry.
    pub problems: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    SignedReceipt,
    UnsignedReceipt,
    Summary,
}

pub struct Entry {
    pub summary: Generation,
    pub evidence: Evidence,
    /// Whom the receipt's own rules list for the key that signed it.
    pub operator: Option<String>,
    /// Whether somebody other than that person approved. `None` if the keys do not tell.
    pub is_approved_by_another: Option<bool>,
    /// Who has settled its break-glass.
    pub reviewers: Vec<String>,
    /// What an audit has found.
    pub findings: Vec<String>,
}

impl Entry {
    /// `key` has signed the receipt.
    pub fn new(
        summary: Generation,
        receipt: Option<&Receipt>,
        key: Option<&KeyData>,
        reviews: &[Stored<Review>],
    ) -> Self {
        let mut own_reviews = reviews
            .iter()
            .filter(|it| it.receipt == summary.receipt && summary.break_glass.is_some());
        let weigh = |it: &Stored<Review>| {
            policy::weigh_review(it.receipt, receipt, key, &it.approvals, it.settled_at).ok()
        };
        let listed = receipt
            .zip(key)
            .and_then(|(receipt, key)| listed_operator(receipt, key));
        let is_the_signer = |approver: &String| {
            summary
                .signer
                .as_ref()
                .is_some_and(|it| approver.contains(it))
        };
        Self {
            evidence: match (receipt, key) {
                (Some(_), Some(_)) => Evidence::SignedReceipt,
                (Some(_), None) => Evidence::UnsignedReceipt,
                (None, _) => Evidence::Summary,
            },
            is_approved_by_another: match &listed {
                _ if summary.approvers.iter().all(is_the_signer) => Some(false),
                Some((_, by_another)) => Some(*by_another),
                None => None,
            },
            operator: listed.map(|(name, _)| name),
            reviewers: own_reviews.find_map(weigh).unwrap_or_default(),
            findings: Vec::new(),
            summary,
        }
    }

    /// It broke the glass, and nobody has reviewed that.
    pub fn is_open(&self) -> bool {
        self.summary.break_glass.is_some() && self.reviewers.is_empty()
    }
}

/// The name that the rules have for `key`, and whether another of their people approved.
fn listed_operator(receipt: &Receipt, key: &KeyData) -> Option<(String, bool)> {
    let granted = &receipt.authorisation;
    let first = granted
        .applier
        .as_deref()
        .and_then(crate::signing::parse_key);
    [&granted.recorded_rules, &granted.proposed_rules]
        .iter()
        .find_map(|rules| {
            let rules = rules.approvals.as_ref()?;
            let people = People::of(rules).ok()?;
            let operator = people.operator(key, receipt.finished_at).ok()?;
            let approvers = policy::approving_keys(
                rules,
                &granted.approvals,
                granted.at.unwrap_or(receipt.started_at),
            )
            .ok()?;
            let operators: Vec<&KeyData> = first.iter().chain([key]).collect();
            Some((
                operator.to_string(),
                people.count_others(&approvers, &operators) > 0,
            ))
        })
}
