//! A receipt.

use super::{Page, Tone};
use crate::{
    document::{
        BreakGlass, Entry, Kind, Outcome, Predecessor, Receipt, State, Storage, Stored,
        WriteOutcome, condensed,
        policy::FindingState,
        rollout::{Evidence, Verdict},
    },
    model::word,
    safe_fs::quoted,
};

/// In brief, what went as planned is listed up to this many lines.
const BRIEF: usize = 10;

pub fn tone(outcome: Outcome) -> Tone {
    match outcome {
        Outcome::Verified => Tone::Good,
        Outcome::AppliedUnverified | Outcome::Aborted => Tone::Caution,
        Outcome::Failed => Tone::Bad,
    }
}

pub fn verdict_tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Ready => Tone::Plain,
        Verdict::Unproved | Verdict::Pending => Tone::Caution,
        Verdict::Violated => Tone::Bad,
    }
}

pub fn break_glass(page: &mut Page, glass: &BreakGlass) {
    page.line(
        Tone::Bad,
        format_args!(
            "  BREAK-GLASS by {} at {:.0}: {}",
            glass.actor, glass.at, glass.reason
        ),
    );
    glass
        .waived
        .iter()
        .for_each(|rule| page.line(Tone::Bad, format_args!("    follow-up owed: {rule}")));
}

pub fn not_stored(page: &mut Page, storage: Option<&Storage>, has_lock: bool) {
    let Some(Storage {
        lock,
        why_not: Some(why),
        ..
    }) = storage
    else {
        return;
    };
    let what = if has_lock && !lock {
        "the lock is not stored in the cluster, so a rollback to it needs the file"
    } else {
        "the plan is not stored in the cluster, so `diff` and `resume` need this workspace"
    };
    page.line(Tone::Caution, format_args!("  ! {what}: {why}"));
}

pub fn title(
    outcome: Outcome,
    kind: Kind,
    release: impl std::fmt::Display,
    generation: u64,
) -> String {
    format!(
        "{}: {} of {release}, generation {generation}",
        word(&outcome),
        word(&kind)
    )
}

/// It names the context: pasted without that, it could meet another cluster.
pub fn undo(receipt: &Receipt) -> Option<String> {
    let [name, namespace, context] = [
        &receipt.release.name,
        &receipt.release.namespace,
        &receipt.target.context,
    ]
    .map(|text| quoted(text.as_ref()));
    let generation = receipt.undo()?.generation;
    Some(format!(
        "kubectl ceremony rollback {name} -n {namespace} --to {generation} --context {context}"
    ))
}

/// `full` adds the target, the failure, every object and every step.
pub fn receipt(receipt: &Stored<Receipt>, full: bool) -> Page {
    let mut page = Page::default();
    page.line(
        tone(receipt.outcome),
        title(
            receipt.outcome,
            receipt.kind,
            &receipt.release,
            receipt.generation,
        ),
    );
    receipt
        .lock
        .iter()
        .for_each(|lock| page.field("lock", lock));
    receipt
        .lock
        .iter()
        .flat_map(|lock| &lock.chart)
        .for_each(|chart| page.field("chart", chart));
    receipt
        .commit
        .iter()
        .for_each(|commit| page.field("commit", commit));
    if let Some(head) = &receipt.predecessor {
        page.field(
            "took over",
            format_args!(
                "{}'s generation {} ({})",
                Predecessor::NAME,
                head.generation,
                head.deployment_digest
            ),
        );
    }
    page.field(
        "by",
        format_args!("{} at {:.0}", receipt.actor, receipt.finished_at),
    );
    let remarks = &receipt.remarks;
    for (label, text) in [
        ("reason", &remarks.reason),
        ("ticket", &remarks.ticket),
        ("trace", &remarks.trace_id),
        ("run", &remarks.run_id),
    ] {
        text.iter().for_each(|text| page.field(label, text));
    }
    if full {
        let target = &receipt.target;
        page.field(
            "cluster",
            format_args!(
                "{} at {}, known by namespace {} (uid {})",
                target.context, target.server, target.cluster.namespace, target.cluster.uid
            ),
        );
        page.field("ceremony", &receipt.ceremony);
        page.field("kubectl", receipt.kubectl);
        receipt
            .plan
            .iter()
            .for_each(|plan| page.field("plan", plan.digest));
        receipt
            .previous
            .iter()
            .for_each(|previous| page.field("previous", previous));
        receipt
            .failure
            .iter()
            .for_each(|failure| page.block(Tone::Bad, "  failure    ", &failure.message));
    }
    receipt
        .authorisation
        .approvers
        .iter()
        .for_each(|approver| page.field("approved", approver));
    receipt
        .authorisation
        .break_glass
        .iter()
        .for_each(|glass| break_glass(&mut page, glass));
    for stop in &receipt.interruptions {
        let text = format!(
            "{} on {}, taken over at {:.0} ({})",
            stop.actor,
            stop.host,
            stop.taken_over_at,
            word(&stop.vacancy).replace('_', " ")
        );
        page.line(Tone::Caution, format_args!("  interrupted: {text}"));
    }
    not_stored(&mut page, receipt.storage.as_ref(), receipt.lock.is_some());
    work(&mut page, receipt, full);
    receipt
        .unproved
        .iter()
        .for_each(|what| page.line(Tone::Caution, format_args!("  not proved: {what}")));
    if full {
        undo(receipt)
            .iter()
            .for_each(|command| page.field("undo", command));
        steps(&mut page, receipt);
    }
    page.field("receipt", receipt.digest());
    page
}

fn steps(page: &mut Page, receipt: &Receipt) {
    for step in &receipt.steps {
        let ending = step.traffic.as_ref().map_or_else(
            || {
                step.exit_status
                    .map_or("stopped".into(), |code| format!("exit {code}"))
            },
            |traffic| format!("{} request(s)", traffic.requests),
        );
        page.field("step", format_args!("{}: {ending}", step.purpose));
    }
}

/// In brief: how many are ready, and which of those run no pod. The others are listed as not proved, or in the error.
fn rollouts(page: &mut Page, receipt: &Receipt, full: bool) {
    let is_ready = |evidence: &&Evidence| evidence.verdict == Verdict::Ready;
    let ready = receipt.rollouts.iter().filter(is_ready).count();
    if receipt.outcome.is_success() && receipt.lock.is_some() {
        // An object without a rollout is ready once it is read back.
        let is_locked = |entry: &&Entry| matches!(entry.state, State::Active | State::Finished);
        let all = receipt.inventory.iter().filter(is_locked).count();
        let ready = all.saturating_sub(receipt.rollouts.len() - ready);
        page.field("ready", format_args!("{ready} of {all} objects"));
    } else if !receipt.rollouts.is_empty() {
        let all = receipt.rollouts.len();
        page.field(
            "ready",
            format_args!("{ready} of the {all} that were watched"),
        );
    }
    let is_listed = |evidence: &&Evidence| full || is_ready(evidence) && evidence.runs_no_pods();
    let listed: Vec<&Evidence> = receipt.rollouts.iter().filter(is_listed).collect();
    let shown = if full { listed.len() } else { BRIEF };
    for evidence in listed.iter().take(shown) {
        page.line(
            verdict_tone(evidence.verdict),
            format_args!(
                "  {:<10} {}: {}",
                word(&evidence.verdict),
                evidence.object,
                evidence.summary
            ),
        );
        for running in &evidence.images {
            for digest in &running.digests {
                page.field("", format_args!("  {} runs {digest}", running.container));
            }
        }
    }
    if listed.len() > shown {
        page.field(
            "",
            format_args!("and {} more run no pods", listed.len() - shown),
        );
    }
}

fn work(page: &mut Page, receipt: &Receipt, full: bool) {
    let count = |outcome| {
        receipt
            .objects
            .iter()
            .filter(|settled| settled.outcome == outcome)
            .count()
    };
    let doubts = [
        (WriteOutcome::ConfirmedNoWrite, "not written"),
        (WriteOutcome::UnknownAfterDispatch, "unknown"),
    ];
    let doubts: String = doubts
        .iter()
        .filter(|(outcome, _)| count(*outcome) > 0)
        .map(|(outcome, what)| format!(", {} {what}", count(*outcome)))
        .collect();
    page.field(
        "objects",
        format_args!(
            "{} changed{doubts}; {} in the inventory",
            count(WriteOutcome::ConfirmedApplied),
            receipt.inventory.len()
        ),
    );
    for settled in receipt
        .objects
        .iter()
        .filter(|settled| full || settled.outcome == WriteOutcome::UnknownAfterDispatch)
    {
        page.field(
            &word(&settled.action),
            format_args!("{}: {}", settled.object, word(&settled.outcome)),
        );
    }
    rollouts(page, receipt, full);
    for check in receipt
        .checks
        .iter()
        .filter(|check| full || check.state == FindingState::Holds)
    {
        page.field(&word(&check.state), &check.assertion);
    }
    if let Some(proof) = &receipt.absence {
        page.field(
            "absence",
            if proof.proved {
                "proved by two clean sweeps in a row"
            } else {
                "not proved"
            },
        );
        proof
            .referrers
            .iter()
            .for_each(|referrer| page.line(Tone::Caution, format_args!("  ! {referrer}")));
        if !proof.unlisted.is_empty() {
            page.line(
                Tone::Caution,
                format_args!("  ! not searched: {}", condensed(&proof.unlisted)),
            );
        }
    }
}
