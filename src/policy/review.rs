//! Whether approvals that were given afterwards settle a break-glass.

use jiff::Timestamp;
use ssh_key::public::KeyData;

use super::{
    authorise::genuine_approvers,
    operator::{People, approving_keys},
};
use crate::{
    document::{
        Receipt,
        approval::Approval,
        policy::{ApprovalRules, Governance},
    },
    model::{Code, Digest, Error, Result},
    signing::{self, APPROVAL_NAMESPACE, Signers},
};

/// Returns the reviewers: people who could have approved the ceremony beforehand, and did not run it.
/// If only a summary is left of the receipt, its rules are unknown, and any key will do.
pub fn weigh_review(
    digest: Digest,
    receipt: Option<&Receipt>,
    signer: Option<&KeyData>,
    approvals: &[Approval],
    at: Timestamp,
) -> Result<Vec<String>> {
    let granted = receipt.map(|it| &it.authorisation);
    let rules: Vec<&Governance> = granted
        .iter()
        .flat_map(|it| [&it.recorded_rules, &it.proposed_rules])
        .collect();
    let applier = granted.and_then(|it| signing::parse_key(it.applier.as_ref()?));
    let operators: Vec<&KeyData> = applier.iter().chain(signer).collect();

    let mut reviewers = genuine_approvers(&rules, &digest, approvals, at)?;
    reviewers.retain(|it| {
        operators
            .iter()
            .all(|key| signing::fingerprint(key) != it.fingerprint)
    });
    let mut counts = vec![(reviewers.len(), 1)];
    for rules in rules.iter().filter_map(|it| it.approvals.as_ref()) {
        let people = People::of(rules)?;
        let given = people.count_others(&approving_keys(rules, approvals, at)?, &operators);
        // Where no listed key says who began it, any one reviewer may be that person.
        let first = applier.as_ref().or(signer);
        let is_anonymous = rules.separate && first.is_none_or(|key| !people.knows(key));
        let everybody = people.count_others(&listed_approvers(rules)?, &operators);
        counts.push((
            given,
            (rules.required as usize + usize::from(is_anonymous))
                .min(everybody)
                .max(1),
        ));
    }
    if let Some((given, needed)) = counts
        .into_iter()
        .filter(|(given, needed)| given < needed)
        .max_by_key(|(_, needed)| *needed)
    {
        let message = format!(
            "reviews: {given} of the {needed} required; whoever broke the glass does not count"
        );
        return Err(Error::refused(Code::Approvals, message)
            .hint("have others sign the receipt with `kubectl ceremony approve RECEIPT`, and pass each file with --approval"));
    }
    Ok(reviewers.iter().map(ToString::to_string).collect())
}

fn listed_approvers(rules: &ApprovalRules) -> Result<Vec<KeyData>> {
    Ok(
        Signers::parse("approvals.signers", rules.signers.as_bytes())?
            .keys_allowed(APPROVAL_NAMESPACE),
    )
}
