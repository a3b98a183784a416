//! Judging a custom resource from a saved copy alone.

use serde_json::Value;

use super::{
    health::{Health, Rules},
    kind::Kind,
};
use crate::{
    document::rollout::{RuleSource, Verdict},
    model::{Json, ObjectId},
};

/// The verdict that `verify` would give. `None` for a kind that no health rule judges.
pub fn judge_saved(rules: Rules, object: &Value) -> Option<(RuleSource, Verdict, String)> {
    if Kind::under(rules, &ObjectId::of(object)) != Kind::Custom {
        return None;
    }
    let assessment = rules.assess(object);
    let (source, report) = (assessment.basis.source, &assessment.report);
    let generation = object.int("/metadata/generation");
    if assessment.is_behind(generation) {
        let summary = format!("its controller has not seen generation {generation}");
        return Some((source, Verdict::Pending, summary));
    }
    let verdict = match report.health {
        Health::Ready => Verdict::Ready,
        Health::Progressing => Verdict::Pending,
        Health::Failed => Verdict::Violated,
        Health::Paused | Health::Unknown => Verdict::Unproved,
    };
    let summary = match report.detail.as_str() {
        "" => report.summary.clone(),
        detail => format!("{}: {detail}", report.summary),
    };
    Some((source, verdict, summary))
}

/// Some operators report on a kind that has no status subresource. Nothing waits for that, but bad news counts.
pub fn reports_trouble(rules: Rules, object: &Value) -> bool {
    Kind::under(rules, &ObjectId::of(object)) == Kind::Custom
        && matches!(
            rules.assess(object).report.health,
            Health::Progressing | Health::Failed
        )
}
