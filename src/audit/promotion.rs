//! Whether a receipt passed the promotion gate that bound it.

use super::exports::Exports;
use crate::{
    document::{EarlierHistory, Kind, Receipt, ReleaseStatus},
    policy,
};

/// A declared rollback repeats the authorisation of the deploy that failed, and needs no gate itself.
fn shown_to_the_gate(receipt: &Receipt) -> Option<&[EarlierHistory]> {
    match receipt.kind {
        Kind::Deploy => receipt.authorisation.promotion.as_deref(),
        _ => None,
    }
}

/// Judges the gate again, on what the receipt says that it was shown.
pub fn unmet(receipt: &Receipt) -> Vec<String> {
    if receipt.generation == 1 && is_skipped(&ReleaseStatus::default(), receipt) {
        return vec!["it did not go through the promotion gate".into()];
    }
    let granted = &receipt.authorisation;
    let (Some(earlier), None) = (shown_to_the_gate(receipt), &granted.break_glass) else {
        return Vec::new();
    };
    let candidate = receipt
        .status
        .project
        .as_ref()
        .and_then(|it| it.candidate());
    let version = receipt.lock.as_ref().map(|lock| &lock.version);
    if candidate.is_some_and(|candidate| Some(&candidate.version) != version) {
        return vec!["what it showed the promotion gate is not of its lock".into()];
    }
    let rules = [&granted.recorded_rules, &granted.proposed_rules];
    let at = granted.at.unwrap_or(receipt.started_at);
    let unmet = policy::unmet_gates(&rules, candidate, earlier, at).into_iter();
    unmet
        .map(|it| format!("it does not pass its promotion gate: {it}"))
        .collect()
}

/// `before` is the status that the previous receipt left.
pub fn is_skipped(before: &ReleaseStatus, receipt: &Receipt) -> bool {
    let granted = &receipt.authorisation;
    let is_gated = |lock| policy::is_gated(before, lock, granted.proposed_rules.after.as_ref());
    receipt.kind == Kind::Deploy
        && granted.promotion.is_none()
        && receipt.lock.as_ref().is_some_and(is_gated)
}

pub fn note(receipt: &Receipt) -> Option<String> {
    let earlier = shown_to_the_gate(receipt)?;
    (!earlier.is_empty()).then(|| {
        format!(
            "generation {} was promoted, and its gate was judged again on what it quotes of the earlier receipts; \
             --after DIR compares that with the receipts themselves",
            receipt.generation
        )
    })
}

/// Whether the earlier receipts say what it quotes, and whether the gate was shown the latest of them.
pub fn against_exports(receipt: &Receipt, exports: &Exports) -> Vec<String> {
    let at = receipt.authorisation.at.unwrap_or(receipt.started_at);
    let mut findings = Vec::new();
    for history in shown_to_the_gate(receipt).unwrap_or_default() {
        let exported = exports.all_of(&history.cluster, &history.release);
        for quoted in &history.receipts {
            let problem = match exported.iter().find(|it| it.digest == quoted.digest) {
                Some(real) if (*real).clone().without_parts() == *quoted => continue,
                Some(_) => "which is not as it quotes it",
                None => "which --after does not have",
            };
            findings.push(format!(
                "its promotion rests on receipt {} of the earlier environment, {problem}",
                quoted.digest
            ));
        }
        let Some(newest) = history.receipts.first() else {
            continue;
        };
        let unseen = exported
            .iter()
            .filter(|it| it.generation > newest.generation);
        for setback in unseen.filter(|it| it.is_a_setback() && it.finished_at < at) {
            findings.push(format!(
                "its gate was not shown generation {} of the earlier environment, which failed or was a rollback",
                setback.generation
            ));
        }
    }
    findings
}
