//! What the assessment of one object finds.

use serde_json::Value;

use crate::{
    cluster::{Fault, Precondition},
    diff::{self, ClaimChange, FieldPath, Yielded},
    document::{Action, Change, Entry, Footprint, Retained, rollout::Reading},
    model::{Digest, Json},
};

pub struct Assessment {
    pub verdict: Verdict,
    pub retained: Vec<Retained>,
    pub warnings: Vec<String>,
}

pub enum Verdict {
    Steady(Box<Steady>),
    Changing(Box<Intended>),
    /// The dry run failed. The rest of the plan may yet explain that.
    Rejected(Fault, Option<Value>),
}

pub struct Steady {
    pub entry: Entry,
    /// For an object whose rollout is proved.
    pub reading: Option<Reading>,
    /// The last receipt takes a controller's edit for drift, and only a new one can say that it is allowed.
    pub is_outdated: bool,
}

#[derive(Clone)]
pub struct Intended {
    pub change: Change,
    pub precondition: Precondition,
    pub yielded: Yielded,
    /// The fields whose values the change must not show.
    pub masked: Vec<FieldPath>,
    /// Fields that the release has to own first, so that its apply removes them.
    pub leftovers: Vec<FieldPath>,
    pub before: Option<Footprint>,
    pub expected: Option<Digest>,
    pub reading: Option<Reading>,
    /// For a StatefulSet whose retention policy comes into play.
    pub claims: Option<ClaimChange>,
    /// It is adopted along with its whole Helm release.
    pub is_from_helm: bool,
}

impl From<Verdict> for Assessment {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            retained: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

/// Fills in the diff and what a reviewer should notice in it.
pub fn describe(intended: &mut Intended, live: &Value, predicted: &Value, stamps: &[FieldPath]) {
    intended.claims = ClaimChange::between(live, predicted);
    let change = &mut intended.change;
    let (before, after) = diff::unstamped(live, predicted, stamps);
    change.diff = diff::masked_diff_with(&before, &after, &intended.masked);
    change.notes = diff::callouts(&change.object, live, predicted);
    change.notes.extend(
        stamps
            .iter()
            .map(|path| format!("the server or a webhook also sets {path}")),
    );
    change.notes.extend(
        intended
            .yielded
            .paths()
            .filter(|path| change.forced.iter().all(|it| it.path != path.to_string()))
            .map(|path| format!("{path} stays with the controller that manages it")),
    );
    if change.action == Action::Adopt
        && !intended.is_from_helm
        && let Some(helm) = live.annotation("meta.helm.sh/release-name")
    {
        change.notes.push(format!(
            "`helm uninstall {helm}` would still delete it: remove Helm's release Secrets instead"
        ));
    }
}
