//! The promotion gate: whether an earlier environment has proved what is about to be deployed.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use ssh_key::PublicKey;

use super::assertions::some_of;
use crate::{
    document::{
        Candidate, EarlierHistory, EarlierReceipt, Gate, Kind, LockRef, Outcome, Receipt,
        ReleaseStatus, State, Stored, policy::Governance,
    },
    manifest::ImageName,
    model::{Code, Error, Result, word},
    signing::{self, RECEIPT_NAMESPACE, Signers},
};

const TO_CHANGE: &str = "if the gate is to change, as after that cluster was rebuilt, add --change-rules --break-glass REASON";

/// Whether a deploy of `lock` has to pass the gate. One that changes the recorded gate has to, whatever its lock.
pub fn is_gated(status: &ReleaseStatus, lock: &LockRef, proposed: Option<&Gate>) -> bool {
    let recorded = status.rules.after.as_ref();
    let has_succeeded = status.succeeded.iter().any(|it| it.lock == *lock);
    let changes_it = recorded.is_some() && recorded != proposed;
    recorded.or(proposed).is_some() && (!has_succeeded || changes_it)
}

/// What keeps `candidate` from passing the gates among `rules`. Only a project's deploy has a candidate.
pub fn unmet_gates(
    rules: &[&Governance],
    candidate: Option<&Candidate>,
    earlier: &[EarlierHistory],
    now: Timestamp,
) -> Vec<Error> {
    let mut problems: Vec<Error> = Vec::new();
    for gate in rules.iter().filter_map(|rules| rules.after.as_ref()) {
        let environment = &gate.environment;
        let Some(candidate) = candidate else {
            let message =
                format!("a new lock of this release has to be promoted from {environment}");
            return vec![refusal(message).hint(format!(
                "deploy it from its project with `deploy --env`, first to {environment}; in an emergency, pass --break-glass REASON"
            ))];
        };
        for (context, cluster) in &gate.clusters {
            let is_its = |it: &&EarlierHistory| {
                it.cluster == cluster.uid && it.release.namespace == cluster.namespace
            };
            let place = match gate.clusters.len() {
                1 => environment.clone(),
                _ => format!("{environment} ({context})"),
            };
            let verdict = match earlier.iter().find(is_its) {
                Some(history) => judge(gate, history, candidate, now),
                None => Err(refusal(format!(
                    "the gate needs receipts from namespace {} of the cluster with uid {}, and has been shown none",
                    cluster.namespace, cluster.uid
                ))
                .hint(format!(
                    "`deploy --env` and `apply DIR` show it what the project file's `after` names, or what --after DIR has; {TO_CHANGE}"
                ))),
            };
            if let Err(problem) = verdict.map_err(|it| it.about(&place))
                && !problems.contains(&problem)
            {
                problems.push(problem);
            }
        }
    }
    problems
}

fn refusal(message: String) -> Error {
    Error::refused(Code::Promotion, message)
}

/// The latest unbroken stretch in which a cluster ran the candidate.
struct Stretch<'a> {
    since: Timestamp,
    /// When something else took its place.
    until: Option<Timestamp>,
    latest: &'a EarlierReceipt,
}

pub fn judge(
    gate: &Gate,
    history: &EarlierHistory,
    candidate: &Candidate,
    now: Timestamp,
) -> Result<()> {
    let deploy = format!("kubectl ceremony deploy --env {}", gate.environment);
    if history.unfinished {
        return Err(refusal("a ceremony is unfinished there".into())
            .hint(format!("wait for it, or finish it with `{deploy}`")));
    }
    let Some(stretch) = stretch(gate, history, candidate) else {
        let hint = match (history.exported, &gate.signers) {
            (false, _) if has_only_other_images(history, candidate) => {
                format!(
                    "give {} the same images, pinned where these are, and run `{deploy}`",
                    gate.environment
                )
            }
            (false, _) => format!("run `{deploy}` first"),
            (true, None) => {
                format!(
                    "name who signs those receipts in the project file's `after.signers`; if the gate was recorded without them, promote once from where {} can be reached, or pass --change-rules --break-glass REASON",
                    gate.environment
                )
            }
            (true, Some(_)) => format!(
                "run `{deploy} --prove-again --sign-key KEY`, and export its receipts with `kubectl ceremony history --env {} --export DIR`",
                gate.environment
            ),
        };
        return Err(refusal(why_not(gate, history, candidate)).hint(hint));
    };
    if let Some(soak) = gate.soak
        && between(stretch.since, stretch.until.unwrap_or(now)) < soak.duration()
    {
        let since = stretch.since;
        return Err(match stretch.until {
            None => refusal(format!(
                "it has run there only since {since:.0}, and the soak is {soak}"
            ))
            .hint(format!(
                "run this again after {:.0}",
                since
                    .saturating_add(soak.duration() + Duration::from_secs(1))
                    .unwrap_or(since)
            )),
            Some(until) => refusal(format!(
                "it ran there only from {since:.0} to {until:.0}, and the soak is {soak}"
            ))
            .hint(format!("run `{deploy}`, and wait for the soak")),
        });
    }
    let proved = stretch.latest.finished_at;
    match gate.max_age {
        Some(age) if between(proved, now) > age.duration() => Err(refusal(format!(
            "its receipt is from {proved:.0}, and maxAge is {age}"
        ))
        .hint(format!("`{deploy} --prove-again` makes a new one"))),
        _ => Ok(()),
    }
}

/// Then the earlier environment has the same files already, and deploying it again would change nothing.
fn has_only_other_images(history: &EarlierHistory, candidate: &Candidate) -> bool {
    let last = history.receipts.first().filter(|it| !it.is_a_setback());
    last.and_then(|it| it.candidate.as_ref())
        .is_some_and(|ran| {
            (&ran.version, ran.shared) == (&candidate.version, candidate.shared)
                && !differences(candidate, ran).is_empty()
        })
}

fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    Duration::try_from(later.duration_since(earlier)).unwrap_or_default()
}

/// Goes back in time: past whatever has replaced the candidate, and then through its receipts to the oldest that proves it.
fn stretch<'a>(
    gate: &Gate,
    history: &'a EarlierHistory,
    candidate: &Candidate,
) -> Option<Stretch<'a>> {
    let (mut found, mut until) = (None::<Stretch<'a>>, None);
    for receipt in history.receipts.iter().take_while(|it| !it.is_a_setback()) {
        let is_the_same =
            (receipt.candidate.as_ref()).is_some_and(|ran| differences(candidate, ran).is_empty());
        let proves_it = is_the_same
            && receipt.kind == Kind::Deploy
            && receipt.outcome == Outcome::Verified
            && check_signer(gate, history, receipt).is_ok();
        if proves_it {
            let since = receipt.finished_at;
            let first = Stretch {
                since,
                until,
                latest: receipt,
            };
            found.get_or_insert(first).since = since;
        } else if !is_the_same && found.is_some() {
            break;
        } else if !is_the_same {
            until = Some(receipt.finished_at);
        }
    }
    found
}

/// Anyone can write a file, so a receipt in one counts only with a signature.
fn check_signer(
    gate: &Gate,
    history: &EarlierHistory,
    receipt: &EarlierReceipt,
) -> Result<(), String> {
    if !history.exported {
        return Ok(());
    }
    let signers = (gate.signers.as_ref())
        .ok_or("the gate has no signers, and so takes no exported receipt")?;
    let key = receipt
        .key
        .as_deref()
        .and_then(|key| PublicKey::from_openssh(key).ok());
    let key = key.ok_or("its receipt has no valid signature")?;
    let signers = Signers::read(signers).map_err(|fault| fault.message)?;
    let signer = signers.holder(key.key_data(), RECEIPT_NAMESPACE, &[receipt.finished_at]);
    signer.map(drop).map_err(|error| error.message)
}

fn why_not(gate: &Gate, history: &EarlierHistory, candidate: &Candidate) -> String {
    // A retirement of what had left the manifests says nothing that the deploy before it does not.
    let is_telling = |it: &&EarlierReceipt| {
        it.kind != Kind::Retire || it.is_a_setback() || it.candidate.is_none()
    };
    let Some(last) = history.receipts.iter().find(is_telling) else {
        return "there is no receipt of it there".into();
    };
    let (generation, outcome) = (last.generation, word(&last.outcome));
    let ran = match (last.kind, &last.candidate) {
        (Kind::Rollback, _) => return format!("it was rolled back in generation {generation}"),
        (kind, _) if last.is_a_setback() => {
            return format!(
                "generation {generation} is a {} that ended as {outcome}",
                word(&kind)
            );
        }
        (Kind::Retire, _) => return format!("it was retired in generation {generation}"),
        (_, None) => return format!("generation {generation} was not deployed from a project"),
        (_, Some(ran)) => ran,
    };
    let differences = differences(candidate, ran);
    if !differences.is_empty() {
        return format!(
            "it runs something else:\n  - {}",
            differences.join("\n  - ")
        );
    }
    match check_signer(gate, history, last) {
        Err(problem) => format!("generation {generation}: {problem}"),
        Ok(()) => {
            format!("generation {generation} ended as {outcome}, and the gate needs a verified one")
        }
    }
}

/// How `wanted` goes beyond what `ran` elsewhere. That may have had more images, such as a tool for testing.
pub fn differences(wanted: &Candidate, ran: &Candidate) -> Vec<String> {
    let mut found = Vec::new();
    if wanted.version != ran.version {
        let [here, there] = [wanted, ran].map(|it| it.version.as_deref().unwrap_or("none"));
        found.push(format!("the version is {here} here, and {there} there"));
    }
    let images: Vec<ImageName> = ran.images.iter().map(|it| ImageName::parse(it)).collect();
    for image in &wanted.images {
        let name = ImageName::parse(image);
        if images.iter().any(|other| is_same_image(&name, other)) {
            continue;
        }
        let namesakes = ran.images.iter().zip(&images);
        let namesakes = namesakes.filter(|(_, other)| last_segment(other) == last_segment(&name));
        let namesakes: Vec<String> = namesakes.map(|(text, _)| text.clone()).collect();
        found.push(match namesakes.is_empty() {
            true => format!("the image {image} does not run there"),
            false => format!(
                "the image is {image} here, and {} there",
                some_of(namesakes)
            ),
        });
    }
    if wanted.shared != ran.shared {
        let names: BTreeSet<&String> = wanted.parts.keys().chain(ran.parts.keys()).collect();
        let differing = names
            .into_iter()
            .filter(|it| wanted.parts.get(*it) != ran.parts.get(*it));
        found.push(format!(
            "the shared inputs differ in {}",
            some_of(differing.cloned().collect())
        ));
    }
    found
}

/// A mirror may put an image below any path, so only the last segment of its name counts.
fn is_same_image(wanted: &ImageName, ran: &ImageName) -> bool {
    match &wanted.digest {
        Some(_) => wanted.digest == ran.digest,
        None => last_segment(wanted) == last_segment(ran) && wanted.tag == ran.tag,
    }
}

fn last_segment(image: &ImageName) -> &str {
    image.repository.rsplit('/').next().unwrap_or_default()
}

/// What the gate needs to know of a receipt. A signature that does not fit counts as none.
pub fn earlier_receipt(receipt: &Stored<Receipt>, signature: Option<&str>) -> EarlierReceipt {
    let key = signature
        .and_then(|signature| {
            signing::signing_key(RECEIPT_NAMESPACE, receipt.bytes(), signature).ok()
        })
        .and_then(|key| PublicKey::from(key).to_openssh().ok());
    // Retiring what has left the manifests leaves the release as it was deployed. Retiring more does not.
    let has_objects = receipt
        .inventory
        .iter()
        .any(|it| it.state != State::Retiring);
    let membership = receipt.status.project.as_ref().filter(|_| has_objects);
    EarlierReceipt {
        digest: receipt.digest(),
        generation: receipt.generation,
        kind: receipt.kind,
        outcome: receipt.outcome,
        finished_at: receipt.finished_at,
        candidate: membership.and_then(|it| it.candidate()).cloned(),
        key,
    }
}
