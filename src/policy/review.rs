//! Whether approvals that were given afterwards settle a break-glass.

use jiff::Timestamp;
use ssh_key::public::KeyData;

use super::{
    authorise::authorise,
    operator::{People, approving_keys},
};
use crate::{
    document::{Receipt, approval::Approval, policy::Governance},
    model::{Code, Digest, Error, Result},
    signing,
};

/// Returns the reviewers. They are as many, and the same people, as could have approved the ceremony beforehand, but never
/// whoever signed its receipt. If only a summary is left of that, its rules are unknown, and any other key will do.
pub fn weigh_review(
    digest: Digest,
    receipt: Option<&Receipt>,
    signer: Option<&KeyData>,
    approvals: &[Approval],
    at: Timestamp,
) -> Result<Vec<String>> {
    let granted = receipt.map(|it| &it.authorisation);
    let rules: Vec<Governance> = (granted.iter())
        .flat_map(|it| [&it.recorded_rules, &it.proposed_rules])
        .map(|it| Governance {
            approvals: it.approvals.clone(),
            ..Governance::default()
        })
        .collect();
    let mut reviewers = authorise(&Vec::from_iter(&rules), &digest, approvals, at, false, false)
        .map_err(|error| error.hint("have the receipt signed with `kubectl ceremony approve RECEIPT`, and pass each file with --approval"))?
        .approvers;
    reviewers.retain(|it| signer.is_none_or(|key| signing::fingerprint(key) != it.fingerprint));
    let mut is_enough = !reviewers.is_empty();
    for rules in rules.iter().filter_map(|it| it.approvals.as_ref()) {
        let others = People::of(rules)?.count_others(
            &approving_keys(rules, approvals, at)?,
            &Vec::from_iter(signer),
        );
        is_enough &= others >= rules.required as usize;
    }
    if !is_enough {
        return Err(Error::refused(
            Code::Approvals,
            "too few have reviewed it: whoever broke the glass does not count",
        )
        .hint("have somebody else sign the receipt with `kubectl ceremony approve RECEIPT`"));
    }
    Ok(reviewers.iter().map(ToString::to_string).collect())
}
