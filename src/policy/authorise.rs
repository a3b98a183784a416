//! Whether a ceremony may begin, under the rules that govern it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use ssh_key::public::KeyData;

use crate::{
    document::{
        approval::Approval,
        policy::{ApprovalRules, Governance},
    },
    model::{Code, Digest, Error, Result},
    signing::{self, APPROVAL_NAMESPACE, Signer, Signers},
};

/// How far an approver's clock may run ahead of ours.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);
/// The principal of an approver when no rule lists any signers.
const UNLISTED: &str = "unlisted key";
const ASK: &str =
    "have the plan signed with `kubectl ceremony approve`, and pass each file with --approval";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Authorisation {
    pub approvers: Vec<Signer>,
    /// What break-glass stood in for. Empty if it was not needed.
    pub waived: Vec<String>,
    /// The approvals that were lacking, where break-glass stood in for more than gitops.
    pub shortfall: Option<Error>,
}

/// All of `rules` must be met. Break-glass stands in for approvals that are missing, never ones that are wrong.
pub fn authorise(
    rules: &[&Governance],
    plan: &Digest,
    approvals: &[Approval],
    now: Timestamp,
    break_glass: bool,
    no_wait: bool,
) -> Result<Authorisation> {
    let mut quorums: Vec<Quorum> = Vec::new();
    for wanted in rules.iter().filter_map(|rules| rules.approvals.as_ref()) {
        if quorums.iter().all(|quorum| quorum.rules != wanted) {
            quorums.push(Quorum::new(wanted)?);
        }
    }
    let (mut approvers, mut problems) = (Vec::<Signer>::new(), Vec::new());
    for (number, approval) in (1..).zip(approvals) {
        match count(approval, plan, now, &mut quorums) {
            Ok(signer)
                if approvers
                    .iter()
                    .any(|known| known.fingerprint == signer.fingerprint) => {}
            Ok(signer) => approvers.push(signer),
            Err(error) => {
                problems.push(error.about(format!("approval {number} of {}", approvals.len())))
            }
        }
    }

    let production = rules.iter().any(|rules| rules.is_production());
    let mut unmet: Vec<Error> = quorums.iter().filter_map(Quorum::shortfall).collect();
    if production && approvers.is_empty() && unmet.is_empty() {
        unmet.push(
            Error::refused(
                Code::Approvals,
                "tier production needs an approval, and there is none",
            )
            .hint(ASK),
        );
    }
    let shortfall = Error::all(unmet.clone()).err();
    if rules.iter().any(|rules| rules.gitops) {
        unmet.push(
            Error::refused(Code::Gitops, "gitops: a reconciler should make this change")
                .hint("commit the change for the reconciler, or in an emergency pass --break-glass REASON"),
        );
    }
    let waived = unmet.iter().map(|error| error.message.clone()).collect();
    if !break_glass {
        problems.extend(unmet);
    }
    if production && no_wait {
        problems.push(
            Error::refused(Code::Policy, "tier production forbids --no-wait")
                .hint("leave out --no-wait"),
        );
    }
    Error::all(problems)?;
    Ok(Authorisation {
        approvers,
        waived,
        shortfall,
    })
}

/// Who has signed `approvals`, each of which must be valid under some of `rules`. They need not be enough.
pub fn genuine_approvers(
    rules: &[&Governance],
    subject: &Digest,
    approvals: &[Approval],
    now: Timestamp,
) -> Result<Vec<Signer>> {
    let (break_glass, no_wait) = (true, false);
    Ok(authorise(rules, subject, approvals, now, break_glass, no_wait)?.approvers)
}

/// The rules for the next ceremony. One that did not meet the recorded rules can add to them, but change none.
pub fn carried_forward(recorded: &Governance, new: &Governance, waived: bool) -> Governance {
    if !waived {
        return new.clone();
    }
    Governance {
        approvals: recorded.approvals.clone().or_else(|| new.approvals.clone()),
        receipts: recorded.receipts.clone().or_else(|| new.receipts.clone()),
        tier: recorded.tier.max(new.tier),
        gitops: recorded.gitops || new.gitops,
        after: recorded.after.clone().or_else(|| new.after.clone()),
    }
}

/// Adds an approval to every quorum that accepts it. One is enough: while signers change, old and new both sign.
fn count(
    approval: &Approval,
    plan: &Digest,
    now: Timestamp,
    quorums: &mut [Quorum],
) -> Result<Signer> {
    let key = genuine(approval, plan, now)?;
    let verdicts: Vec<Result<Signer>> = quorums
        .iter_mut()
        .map(|quorum| quorum.count(approval, &key, now))
        .collect();
    let telling = verdicts.into_iter().min_by_key(|verdict| match verdict {
        Ok(_) => 0,
        Err(error) if error.code == Code::BadApproval => 1,
        Err(_) => 2,
    });
    telling.unwrap_or_else(|| {
        Ok(Signer {
            principal: UNLISTED.into(),
            fingerprint: signing::fingerprint(&key),
        })
    })
}

/// The key that signed the approval, after the checks that need no rules.
fn genuine(approval: &Approval, plan: &Digest, now: Timestamp) -> Result<KeyData> {
    if approval.schema != Approval::SCHEMA {
        return Err(bad_approval(format!(
            "its schema is {:?}, not {}",
            approval.schema,
            Approval::SCHEMA
        )));
    }
    let key = signing::signing_key(
        APPROVAL_NAMESPACE,
        &approval.statement(),
        &approval.signature,
    )?;
    if approval.plan != *plan {
        return Err(bad_approval(format!(
            "it approves another plan, {}, not {plan}",
            approval.plan
        )));
    }
    if approval.approved_at.duration_since(now) > CLOCK_SKEW {
        return Err(bad_approval(format!(
            "it is dated {}, which is in the future at {now}",
            approval.approved_at
        ))
        .hint("correct the clock that is wrong, then approve again"));
    }
    Ok(key)
}

fn bad_approval(problem: String) -> Error {
    Error::refused(Code::BadApproval, problem)
        .hint("leave that approval out, or have this plan approved again")
}

struct Quorum<'a> {
    rules: &'a ApprovalRules,
    signers: Signers,
    /// The principal of each approval that was accepted, by person.
    people: BTreeMap<usize, Vec<String>>,
}

impl<'a> Quorum<'a> {
    fn new(rules: &'a ApprovalRules) -> Result<Self> {
        let signers = Signers::parse("approvals.signers", rules.signers.as_bytes())?;
        Ok(Self {
            rules,
            signers,
            people: BTreeMap::new(),
        })
    }

    fn count(&mut self, approval: &Approval, key: &KeyData, now: Timestamp) -> Result<Signer> {
        // The signer chooses the date, so an expired key could backdate: it must still be valid now.
        let (signer, person) =
            self.signers
                .holder(key, APPROVAL_NAMESPACE, &[approval.approved_at, now])?;
        let age = now
            .duration_since(approval.approved_at)
            .max(SignedDuration::ZERO)
            .unsigned_abs();
        if let Some(longest) = self
            .rules
            .max_age
            .filter(|longest| age > longest.duration())
        {
            let (who, at) = (&signer.principal, approval.approved_at);
            return Err(bad_approval(format!(
                "it has expired: {who} gave it at {at}, and maxAge is {longest}"
            )));
        }
        self.people
            .entry(person)
            .or_default()
            .push(signer.principal.clone());
        Ok(signer)
    }

    fn shortfall(&self) -> Option<Error> {
        let (given, required) = (self.people.len(), self.rules.required.max(1) as usize);
        if given >= required {
            return None;
        }
        let mut message = format!("approvals: {given} of the {required} required");
        for principals in self.people.values() {
            message.push_str(&match &principals[..] {
                [one] => format!("; {one} approved"),
                several => format!(
                    "; {} are the same person or key, and count once",
                    several.join(" and ")
                ),
            });
        }
        Some(Error::refused(Code::Approvals, message).hint(ASK))
    }
}
