//! Whether one receipt agrees with itself.

use std::collections::{HashMap, HashSet};

use super::promotion;
use crate::document::{
    policy::HealthRule,
    rollout::{Evidence, RuleSource},
};
use crate::{
    document::{
        Action, Kind, Outcome, Receipt, Settled, Stored, WriteOutcome, encode,
        policy::FindingState, rollout::Verdict, step::argv_digest,
    },
    model::Digest,
    policy, readiness,
};

pub fn findings(receipt: &Stored<Receipt>) -> Vec<String> {
    let mut findings = Vec::new();
    let mut expect =
        |holds: bool, otherwise: &str| findings.extend((!holds).then(|| otherwise.to_owned()));
    let (verified, succeeded) = (
        receipt.outcome == Outcome::Verified,
        receipt.outcome.is_success(),
    );
    expect(
        receipt.seal_is_intact(),
        "it was edited or damaged: its seal does not fit its bytes",
    );
    expect(
        receipt.generation >= 1 && (receipt.generation == 1) == receipt.previous.is_none(),
        "its generation and `previous` do not fit together",
    );
    expect(
        receipt.failure.is_some() == (receipt.outcome == Outcome::Failed),
        "its outcome and `failure` do not fit together",
    );
    expect(
        !succeeded || verified == receipt.unproved.is_empty(),
        "its outcome and `unproved` do not fit together",
    );
    expect(
        receipt.outcome != Outcome::Aborted || receipt.remarks.reason.is_some(),
        "it was aborted with no reason",
    );
    expect(
        receipt.plan.is_some() == (receipt.kind != Kind::Rebuild),
        "its kind and its plan do not fit together",
    );
    expect(
        receipt.lock.is_some() == matches!(receipt.kind, Kind::Deploy | Kind::Rollback),
        "its kind and its lock do not fit together",
    );
    expect(
        receipt.lock.is_none()
            || receipt.lock == receipt.status.lock && receipt.status.proved == verified,
        "its `standing` does not follow from it",
    );
    expect(
        receipt.rollback.as_ref() == receipt.status.rollback_target(),
        "its rollback target does not follow from its `standing`",
    );
    expect(!receipt.steps.is_empty(), "it records no step");
    expect(
        !succeeded
            || receipt
                .checks
                .iter()
                .all(|check| check.state == FindingState::Holds),
        "it succeeded although a check does not hold",
    );

    for (index, step) in receipt
        .steps
        .iter()
        .enumerate()
        .filter(|(_, step)| argv_digest(&step.argv) != step.argv_digest)
    {
        findings.push(format!(
            "step {} ({}): its argv does not have its digest",
            index + 1,
            step.purpose
        ));
    }
    for evidence in &receipt.rollouts {
        findings.extend(
            readiness::audit(evidence, &receipt.ceremony)
                .into_iter()
                .map(|finding| format!("{}: {finding}", evidence.object)),
        );
        if succeeded && !follows_the_policy(receipt, evidence) {
            findings.push(format!(
                "{}: it was not judged by the rule that the policy has for it",
                evidence.object
            ));
        }
        if verified && evidence.verdict != Verdict::Ready
            || succeeded && matches!(evidence.verdict, Verdict::Pending | Verdict::Violated)
        {
            findings.push(format!(
                "{}: its rollout was not proved, which the outcome hides",
                evidence.object
            ));
        }
    }
    if succeeded && receipt.kind != Kind::Rebuild {
        findings.extend(unsupported_success(receipt));
    }
    if receipt.kind != Kind::Rebuild {
        findings.extend(unauthorised(receipt));
        findings.extend(promotion::unmet(receipt));
        let granted = &receipt.authorisation;
        let keep = granted.keeps_recorded_rules(receipt.outcome);
        let due = match receipt.lock {
            Some(_) => {
                policy::carried_forward(&granted.recorded_rules, &granted.proposed_rules, keep)
            }
            None => granted.recorded_rules.clone(),
        };
        if receipt.status.rules != due {
            findings.push("the rules that it leaves do not follow from those that it met".into());
        }
    }
    findings
}

fn follows_the_policy(receipt: &Receipt, evidence: &Evidence) -> bool {
    let rules = readiness::Rules::of(receipt.status.policy.as_ref());
    let due = HealthRule::for_object(rules.policy, &evidence.object);
    let basis = evidence.health.as_ref();
    let used = basis.filter(|basis| basis.source == RuleSource::Policy);
    evidence.verdict != Verdict::Ready || used.and_then(|basis| basis.rule.as_ref()) == due
}

fn unsupported_success(receipt: &Receipt) -> Vec<String> {
    let uids: HashMap<_, _> = receipt
        .inventory
        .iter()
        .map(|entry| (&entry.object, &entry.uid))
        .collect();
    let proofs: HashMap<_, _> = receipt
        .rollouts
        .iter()
        .map(|evidence| (&evidence.object, &evidence.uid))
        .collect();
    let verified = receipt.outcome == Outcome::Verified;
    let deletes = receipt
        .objects
        .iter()
        .filter(|it| it.action == Action::Delete);
    let deleted_uids: HashSet<_> = deletes.map(|it| &it.uid).collect();
    let (mut findings, mut deleted) = (Vec::new(), Vec::new());
    for settled in &receipt.objects {
        let (id, applied) = (
            &settled.object,
            settled.outcome == WriteOutcome::ConfirmedApplied,
        );
        let removes = matches!(settled.action, Action::Delete | Action::Orphan);
        let is_listed = settled.uid.is_some() && uids.get(id).copied() == settled.uid.as_ref();
        let is_workload =
            ["apps", "batch"].contains(&id.group.as_str()) && readiness::is_proved_by_pods(id);
        // Someone else may have deleted it first, or the answer may have been lost. The sweeps are what counts.
        let is_gone = settled.action == Action::Delete && !is_listed;
        if is_gone && settled.uid.is_some() {
            deleted.push(id);
        }
        let is_deleted_hook = !removes && !is_listed && deleted_uids.contains(&&settled.uid);
        if verified && !applied && !is_gone {
            findings.push(format!("{id}: it was not written, which the outcome hides"));
        } else if applied && is_listed == removes && !is_deleted_hook {
            findings.push(format!(
                "{id}: the inventory does not agree with what was done to it"
            ));
        } else if verified
            && !removes
            && is_workload
            && proofs.get(id).copied() != settled.uid.as_ref()
        {
            findings.push(format!("{id}: there is no evidence of its rollout"));
        }
    }
    let is_replacement = |settled: &&Settled| {
        settled.action == Action::Replace && settled.outcome == WriteOutcome::ConfirmedApplied
    };
    let replaced: Vec<_> = receipt
        .objects
        .iter()
        .filter(is_replacement)
        .map(|settled| &settled.object)
        .collect();
    // An earlier attempt creates a replacement only after its proof, whose sweeps are in that attempt's journal.
    let was_proved_earlier = |id| !receipt.interruptions.is_empty() && replaced.contains(id);
    if deleted.iter().any(|id| !was_proved_earlier(id)) {
        let is_stable = receipt.absence.as_ref().is_some_and(|proof| {
            proof.proved
                && matches!(&proof.sweeps[..], [.., first, second] if first.obstacles == 0 && second.obstacles == 0)
        });
        findings.extend(
            (!is_stable)
                .then(|| "it deleted objects, and its sweeps do not prove them absent".into()),
        );
    }
    findings
}

fn unauthorised(receipt: &Receipt) -> Option<String> {
    let granted = &receipt.authorisation;
    let plan = granted
        .declared_by
        .or(receipt.plan.map(|plan| plan.digest))?;
    if granted.declared_by.is_some() && receipt.kind != Kind::Rollback {
        return Some("it borrows another plan's approvals, and is no rollback".into());
    }
    let rules = [&granted.recorded_rules, &granted.proposed_rules];
    let at = granted.at.unwrap_or(receipt.started_at);
    let approved = match &granted.index {
        Some(index) if index.lists(plan) => Digest::of(&encode(index).ok()?),
        Some(_) => return Some("its approvals are of an index that does not list its plan".into()),
        None => plan,
    };
    match policy::authorise(
        &rules,
        &approved,
        &granted.approvals,
        at,
        granted.break_glass.is_some(),
        false,
    ) {
        Err(error) => Some(format!("its approvals do not meet its rules: {error}")),
        Ok(again) if granted.changes_rules && again.shortfall.is_some() => {
            Some("it changes the rules without the approvals that they require".into())
        }
        Ok(again) => {
            let approvers: Vec<String> = again.approvers.iter().map(ToString::to_string).collect();
            (approvers != granted.approvers)
                .then(|| "its approvers are not those who signed its approvals".into())
        }
    }
}
