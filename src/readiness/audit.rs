//! Checks, offline, that stored evidence supports its verdict.

use super::{
    health::{Health, judge_again},
    kind::Kind,
};
use crate::document::rollout::{Evidence, Reading, State, Verdict};

/// Whether this is a Job that was seen to complete.
pub fn job_finished(evidence: &Evidence) -> bool {
    evidence.object.is_job()
        && evidence
            .after
            .as_ref()
            .is_some_and(|after| after.uid == evidence.uid && after.state == Some(State::Complete))
}

/// Every way in which the evidence falls short.
pub fn audit(evidence: &Evidence, ceremony: &str) -> Vec<String> {
    let mut findings = Findings::default();
    let (before, after) = (evidence.before.as_ref(), evidence.after.as_ref());
    for (which, reading) in [("before", before), ("after", after)] {
        let ours = reading.is_none_or(|reading| reading.ceremony == ceremony);
        findings.unless(
            ours,
            &format!("the read-back {which} the write is another ceremony's"),
        );
    }
    let ordered = before
        .zip(after)
        .is_none_or(|(before, after)| before.sequence < after.sequence);
    findings.unless(ordered, "the read-backs are out of order");
    if evidence.verdict == Verdict::Ready {
        findings.0.extend(gaps(evidence));
    } else {
        findings.unless(
            !evidence.blockers.is_empty(),
            "it is not ready, yet no blocker is named",
        );
    }
    findings.0
}

/// What the evidence lacks to support `Ready`.
pub(super) fn gaps(evidence: &Evidence) -> Vec<String> {
    let Some(after) = &evidence.after else {
        return vec!["there is no read-back after the write".into()];
    };
    let before = evidence.before.as_ref();
    let mut findings = Findings::default();
    findings.unless(
        evidence.blockers.is_empty(),
        "it is called ready despite a blocker",
    );
    let same = after.uid == evidence.uid && before.is_none_or(|before| before.uid == evidence.uid);
    findings.unless(
        same && !evidence.uid.is_empty(),
        "the read-backs are not of the same uid",
    );
    if evidence.spec_changed && evidence.generation != 0 {
        let advanced = before.is_none_or(|before| before.generation < evidence.generation);
        findings.unless(
            advanced,
            "the spec changed, but the generation did not advance",
        );
    }
    findings.unless(
        after.generation >= evidence.generation,
        "the read-back is of an older generation",
    );
    findings.unless(
        after.template_digest == evidence.template_digest,
        "the pod template is not this ceremony's",
    );
    findings.of_kind(evidence, after);
    findings.0
}

#[derive(Default)]
struct Findings(Vec<String>);

impl Findings {
    fn unless(&mut self, holds: bool, finding: &str) {
        if !holds {
            self.0.push(finding.into());
        }
    }

    fn of_kind(&mut self, evidence: &Evidence, after: &Reading) {
        let observed = after
            .observed_generation
            .map(|observed| observed >= after.generation);
        let digests = !evidence.images.is_empty()
            && evidence
                .images
                .iter()
                .all(|image| !image.digests.is_empty());
        let mut kind = Kind::of(&evidence.object);
        if let Some(basis) = &evidence.health
            && !kind.has_pods()
        {
            kind = Kind::Custom;
            self.unless(
                judge_again(basis).health == Health::Ready,
                "what its health rule read does not show it ready",
            );
        }
        let accepted: &[State] = match kind {
            Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet | Kind::ReplicaSet => {
                self.unless(observed == Some(true), "the generation was not observed");
                let sound = after.counters.is_some_and(|counters| {
                    let partitioned =
                        kind == Kind::StatefulSet && counters.partition > 0 && counters.updated > 0;
                    counters.converged()
                        && counters.desired >= 0
                        && (counters.partition == 0 || partitioned)
                });
                self.unless(sound, "the counters fall short of the desired pods");
                let idle = after.counters.is_some_and(|counters| counters.desired == 0);
                return self.unless(idle || digests, "the image digests are missing");
            }
            Kind::Pod => {
                self.unless(digests, "the image digests are missing");
                &[State::Ready, State::Complete]
            }
            Kind::Custom => {
                let repeats =
                    |before: &Reading| (before.state, before.since) == (after.state, after.since);
                let leftover =
                    evidence.spec_changed && evidence.before.as_ref().is_some_and(repeats);
                self.unless(
                    observed.unwrap_or(!leftover),
                    "the generation was not observed",
                );
                &[State::Ready]
            }
            Kind::Budget => {
                return self.unless(observed == Some(true), "the generation was not observed");
            }
            Kind::Job => &[State::Complete],
            Kind::Claim => &[State::Ready, State::AwaitingConsumer],
            Kind::Service | Kind::Crd | Kind::ApiService | Kind::Namespace => &[State::Ready],
            Kind::Autoscaler | Kind::StorageClass | Kind::ControllerRevision | Kind::Plain => {
                return;
            }
        };
        self.unless(
            after.state.is_some_and(|state| accepted.contains(&state)),
            "the read-back does not show it ready",
        );
    }
}
