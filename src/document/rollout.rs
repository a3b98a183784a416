//! Rollout evidence, as a receipt stores it. It holds no logs, and no termination messages, which can be logs.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::policy::HealthRule;
use crate::model::{Digest, ObjectId};

/// One independent read-back of an object.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reading {
    pub ceremony: String,
    /// Rises through a ceremony. It, and not the clock, puts readings in order.
    pub sequence: u64,
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub at: Timestamp,
    pub uid: String,
    /// Zero for a kind that has no generations.
    pub generation: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Of a workload's pod template, or of a Pod's images: the part of the spec that scaling leaves alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template_digest: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counters: Option<Counters>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// When, by the cluster's clock, the object reached `state`. It tells a new report from a leftover.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<super::tests::Time>"))]
    pub since: Option<Timestamp>,
}

/// A workload's pods, as its controller counts them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Counters {
    pub desired: i64,
    /// Of every revision.
    pub current: i64,
    pub updated: i64,
    pub ready: i64,
    pub available: i64,
    pub unavailable: i64,
    /// How many of the desired pods a StatefulSet's partition keeps from being replaced.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub partition: i64,
}

impl Counters {
    pub fn to_update(self) -> i64 {
        self.desired.saturating_sub(self.partition)
    }

    pub fn converged(self) -> bool {
        self.current == self.desired
            && self.updated >= self.to_update()
            && self.ready >= self.desired
            && self.available >= self.desired
            && self.unavailable == 0
    }
}

/// What an object's phase or conditions say, where counters do not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Ready, available, established, active, bound or given an address, as the kind has it.
    Ready,
    Complete,
    AwaitingConsumer,
    Stalled,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ready,
    /// Applied, but not proved, and waiting would not prove it.
    Unproved,
    /// Not there yet. At the deadline it fails the ceremony.
    Pending,
    /// Waiting cannot heal it.
    Violated,
}

/// What stands between an object and being ready.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Blocker {
    /// A stable `snake_case` word for scripts.
    #[cfg_attr(test, schemars(with = "String"))]
    pub code: BlockerCode,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BlockerCode {
    CannotStart,
    ClaimLost,
    ClaimUnbound,
    ConfigMissing,
    ContainerConfig,
    ContainerExited,
    ContainerWaiting,
    CrashLoop,
    EvidenceIncomplete,
    GenerationUnseen,
    ImageDigestMissing,
    ImageInvalid,
    ImageMissing,
    ImagePullFailed,
    JobFailed,
    JobRunning,
    JobVanished,
    Missing,
    NamesRefused,
    NoAddress,
    NoStatus,
    NotActive,
    NotAvailable,
    NotAwaited,
    NotEstablished,
    NotObserved,
    NotReadYet,
    NotReady,
    NotScaled,
    OldPodsRemain,
    Paused,
    PodFailed,
    PodNotReady,
    PodsNotAvailable,
    PodsNotReady,
    PodsNotReplaced,
    PodsRefused,
    PodsUnseen,
    ProgressDeadlineExceeded,
    Settling,
    Stalled,
    StuckBehindOldPod,
    Superseded,
    Suspended,
    Terminating,
    UidChanged,
    Unreadable,
    Unschedulable,
    /// A word that another build wrote. Its receipt must still read.
    #[serde(untagged)]
    Other(String),
}

/// What one container of the new revision really runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RunningImage {
    pub container: String,
    pub image: String,
    /// More than one where a tag moved between pulls, or nodes differ in architecture.
    pub digests: Vec<Digest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum RuleSource {
    Policy,
    BuiltIn,
    Generic,
}

/// The health rule that judged an object, and what it read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct HealthBasis {
    pub source: RuleSource,
    /// `None` for the generic rule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<HealthRule>,
    /// The object, cut down to the fields that the rule can read.
    pub read: Value,
}

/// The verdict on one object, and what it rests on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Evidence {
    pub object: ObjectId,
    pub verdict: Verdict,
    /// One line for people.
    pub summary: String,
    /// Empty exactly when the verdict is `ready`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
    /// With the generation and the template digest, the object as this ceremony left it: what is to be proved.
    pub uid: String,
    pub generation: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template_digest: Option<Digest>,
    pub spec_changed: bool,
    /// `None` when the ceremony created the object.
    pub before: Option<Reading>,
    /// `None` when the object was not seen again.
    pub after: Option<Reading>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<RunningImage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<Box<HealthBasis>>,
}

impl Evidence {
    pub fn runs_no_pods(&self) -> bool {
        let counters = self.after.as_ref().and_then(|after| after.counters);
        counters.is_some_and(|pods| pods.desired == 0)
    }

    /// Whatever the verdict, its controller counts fewer available pods than it wants.
    pub fn lacks_pods(&self) -> bool {
        self.after
            .as_ref()
            .and_then(|after| after.counters)
            .is_some_and(|pods| pods.available < pods.desired)
    }

    /// All free text, for redaction. The cluster's words are in it whole, so that a value can be found.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let messages = self.blockers.iter_mut().map(|blocker| &mut blocker.message);
        let images = self.images.iter_mut().map(|running| &mut running.image);
        std::iter::once(&mut self.summary)
            .chain(messages)
            .chain(images)
    }
}

#[cfg(test)]
mod tests {
    use super::BlockerCode;

    #[test]
    fn a_blocker_code_is_stored_as_a_word_whether_or_not_this_build_knows_it() {
        for (text, code) in [
            ("job_failed", BlockerCode::JobFailed),
            ("new_word", BlockerCode::Other("new_word".into())),
        ] {
            assert_eq!(serde_json::to_value(&code).unwrap(), text);
            assert_eq!(
                serde_json::from_value::<BlockerCode>(text.into()).unwrap(),
                code
            );
        }
    }
}
