//! What the rules ask of whoever runs a ceremony: a signature, remarks, and being another person than its approvers.

use std::collections::BTreeSet;

use jiff::Timestamp;
use ssh_key::public::KeyData;

use crate::{
    document::{
        Authorisation, Remarks,
        approval::Approval,
        policy::{ApprovalRules, Governance, Requirement},
    },
    model::{Code, Error, Result},
    signing::{self, APPROVAL_NAMESPACE, RECEIPT_NAMESPACE, Signer, Signers},
};

/// `receipts.require`. The reason for breaking the glass is a reason too.
pub fn unmet_requirements(
    rules: &[&Governance],
    remarks: &Remarks,
    is_signed: bool,
    broke_glass: bool,
) -> Vec<Error> {
    let is_given = |text: &Option<String>| text.as_ref().is_some_and(|it| !it.trim().is_empty());
    let receipts = rules.iter().filter_map(|rules| rules.receipts.as_ref());
    let required: BTreeSet<Requirement> =
        receipts.flat_map(|it| it.require.iter().copied()).collect();
    let problem = |requirement| {
        let (is_met, flag) = match requirement {
            Requirement::Signature => (is_signed, "--sign-key KEY"),
            Requirement::Reason => (is_given(&remarks.reason) || broke_glass, "--reason TEXT"),
            Requirement::Ticket => (is_given(&remarks.ticket), "--ticket ID"),
        };
        let message =
            format!("the receipt needs a {requirement}, and has none (policy receipts.require)");
        (!is_met).then(|| Error::refused(Code::Policy, message).hint(format!("pass {flag}")))
    };
    required.into_iter().filter_map(problem).collect()
}

fn separating<'a>(rules: &[&'a Governance]) -> Vec<&'a ApprovalRules> {
    let mut all: Vec<_> = rules
        .iter()
        .filter_map(|it| it.approvals.as_ref())
        .filter(|it| it.separate)
        .collect();
    all.dedup();
    all
}

pub fn is_separate(rules: &[&Governance]) -> bool {
    !separating(rules).is_empty()
}

/// Signers and operators are read as one list, so that a person with a key in each is one person.
pub struct People(Signers);

impl People {
    pub fn of(rules: &ApprovalRules) -> Result<Self> {
        let lines = format!(
            "{}\n{}",
            rules.signers,
            rules.operators.as_deref().unwrap_or_default()
        );
        Signers::parse("approvals", lines.as_bytes()).map(Self)
    }

    /// Who may sign a receipt with this key at that time.
    pub fn operator(&self, key: &KeyData, at: Timestamp) -> Result<Signer> {
        self.0
            .holder(key, RECEIPT_NAMESPACE, &[at])
            .map(|(signer, _)| signer)
    }

    pub fn knows(&self, key: &KeyData) -> bool {
        self.0.person(key).is_some()
    }

    /// How many different people among `approvers` hold none of the keys in `operators`.
    pub fn count_others(&self, approvers: &[KeyData], operators: &[&KeyData]) -> usize {
        let excluded: Vec<usize> = operators
            .iter()
            .filter_map(|key| self.0.person(key))
            .collect();
        let people = approvers.iter().filter_map(|key| self.0.person(key));
        people
            .filter(|it| !excluded.contains(it))
            .collect::<BTreeSet<_>>()
            .len()
    }
}

/// The keys of the approvals that `rules` accept at that time.
pub fn approving_keys(
    rules: &ApprovalRules,
    approvals: &[Approval],
    at: Timestamp,
) -> Result<Vec<KeyData>> {
    let signers = Signers::parse("approvals.signers", rules.signers.as_bytes())?;
    let key = |approval: &Approval| {
        let key = signing::signing_key(
            APPROVAL_NAMESPACE,
            &approval.statement(),
            &approval.signature,
        )
        .ok()?;
        let age = at.duration_since(approval.approved_at);
        let has_expired = rules
            .max_age
            .is_some_and(|longest| age.is_positive() && age.unsigned_abs() > longest.duration());
        let is_listed = signers
            .holder(&key, APPROVAL_NAMESPACE, &[approval.approved_at, at])
            .is_ok();
        (is_listed && !has_expired).then_some(key)
    };
    Ok(approvals.iter().filter_map(key).collect())
}

/// Under `approvals.separate`, a key that nobody is listed for would hide who ran the ceremony.
pub fn check_known(rules: &[&Governance], key: Option<&KeyData>, at: Timestamp) -> Result<()> {
    const HINT: &str = "pass --sign-key with a key that the policy lists in approvals.signers or approvals.operators";
    for rules in separating(rules) {
        let problem = match key.map(|key| People::of(rules)?.operator(key, at)) {
            Some(Ok(_)) => continue,
            Some(Err(error)) => error.message,
            None => "it is not signed".into(),
        };
        let message = format!(
            "the receipt has to say who ran the ceremony, and {problem} (policy approvals.separate)"
        );
        return Err(Error::refused(Code::Approvals, message).hint(HINT));
    }
    Ok(())
}

/// Under `approvals.separate`, the quorum has to hold without the holders of `operators`. `at` is when the approvals count.
pub fn check_separate(
    rules: &[&Governance],
    approvals: &[Approval],
    operators: &[&KeyData],
    at: Timestamp,
) -> Result<()> {
    for rules in separating(rules) {
        let (people, approvers) = (People::of(rules)?, approving_keys(rules, approvals, at)?);
        let (others, required) = (
            people.count_others(&approvers, operators),
            rules.required.max(1) as usize,
        );
        // A quorum that is short anyway is reported as that.
        if others < required && people.count_others(&approvers, &[]) >= required {
            let message = format!(
                "approvals: {others} of the {required} required, since whoever applies a plan does not count as its approver (policy approvals.separate)"
            );
            return Err(Error::refused(Code::Approvals, message).hint(
                "have somebody who did not approve run this; before it begins, one more approval will do too",
            ));
        }
    }
    Ok(())
}

/// What keeps `signer` from ending a ceremony that began under `granted`. One that only aborts may have approved.
pub fn check_ending(
    granted: &Authorisation,
    remarks: &Remarks,
    signer: Option<&KeyData>,
    goes_on: bool,
    now: Timestamp,
) -> Result<()> {
    let (rules, broke_glass) = (
        [&granted.recorded_rules, &granted.proposed_rules],
        granted.break_glass.is_some(),
    );
    let mut problems = unmet_requirements(&rules, remarks, signer.is_some(), broke_glass);
    if !broke_glass || granted.changes_rules {
        problems.extend(check_known(&rules, signer, now).err());
        let first = granted.applier.as_deref().and_then(signing::parse_key);
        let operators: Vec<&KeyData> = first.iter().chain(signer.filter(|_| goes_on)).collect();
        problems.extend(
            check_separate(
                &rules,
                &granted.approvals,
                &operators,
                granted.at.unwrap_or(now),
            )
            .err(),
        );
    }
    Error::all(problems)
}
