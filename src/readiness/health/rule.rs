//! Choosing the rule for an object, and applying it.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    expression::{Failure, evaluate},
    generic,
    reads::read_by,
    report::{Health, Report},
    table,
};
use crate::{
    document::{
        policy::{HealthRule, Policy},
        rollout::{HealthBasis, RuleSource},
    },
    model::{Json, ObjectId},
    readiness::conditions::{explanation, time},
};

/// Of what one rule reads of one object. It all goes into the receipt.
const MOST_READ_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, Copy, Default)]
pub struct Rules<'a> {
    pub policy: &'a [HealthRule],
    /// Leaves the built-in kinds to the generic rule, in order to measure that.
    pub without_table: bool,
}

#[derive(Debug)]
pub struct Assessment {
    pub report: Report,
    pub basis: HealthBasis,
    pub observed_generation: Option<i64>,
    /// When it last reported. That tells a new report from a leftover.
    pub since: Option<Timestamp>,
}

impl Assessment {
    /// Whether its controller has yet to see this generation, and can be expected to.
    pub fn is_behind(&self, generation: i64) -> bool {
        self.report.health != Health::Paused
            && self
                .observed_generation
                .is_some_and(|seen| seen < generation)
    }
}

impl<'a> Rules<'a> {
    pub fn new(policy: &'a [HealthRule]) -> Self {
        Self {
            policy,
            without_table: false,
        }
    }

    pub fn of(policy: Option<&'a Policy>) -> Self {
        Self::new(policy.map_or(&[], |policy| &policy.health_check_exprs))
    }

    /// `None` leaves it to the generic rule.
    pub fn find(self, id: &ObjectId) -> Option<(RuleSource, &'a HealthRule)> {
        if let Some(rule) = HealthRule::for_object(self.policy, id) {
            return Some((RuleSource::Policy, rule));
        }
        if self.without_table {
            return None;
        }
        table::built_in(id).map(|rule| (RuleSource::BuiltIn, rule))
    }

    pub fn assess(self, object: &Value) -> Assessment {
        let found = self.find(&ObjectId::of(object));
        let source = found.map_or(RuleSource::Generic, |(source, _)| source);
        let mut basis = HealthBasis {
            source,
            rule: found.map(|(_, rule)| rule.clone()),
            read: match found {
                Some((source, rule)) => read_for(source, rule, object),
                None => generic::read(object),
            },
        };
        let mut report = judge_again(&basis);
        if report.health != Health::Ready {
            report = explained(report, source, object);
        }
        if basis.read.to_string().len() > MOST_READ_BYTES {
            basis.read = Value::Null;
            if report.health == Health::Ready {
                let limit = MOST_READ_BYTES / 1024;
                let summary =
                    format!("its rule reads more than the {limit} KiB that a receipt keeps");
                report = Report::new(Health::Unknown, summary);
            }
        }
        let summary = generic::summary_condition(object);
        let since = match (source, summary) {
            (RuleSource::Generic, Some(condition)) => time(&condition["lastTransitionTime"]),
            _ => status_written_at(object),
        };
        // A condition about an earlier spec proves nothing, unless the policy's rule does not go by conditions.
        let mut conditions = generic::essential_conditions(object);
        if source == RuleSource::Policy && basis.read["status"].get("conditions").is_none() {
            conditions.clear();
        }
        let observed = conditions.into_iter().chain([&object["status"]]);
        let mut observed = observed.filter_map(observed_generation).min();
        if found.is_some_and(|(_, rule)| rule.is_always_ready()) {
            observed = None;
        }
        // A paused object that was ready will not get to a later spec.
        let is_behind = observed.is_some_and(|seen| seen < object.int("/metadata/generation"));
        if is_behind && source != RuleSource::Policy && generic::is_paused(object) {
            report = generic::paused();
        }
        Assessment {
            report,
            basis,
            observed_generation: observed,
            since,
        }
    }
}

/// Some controllers write it as a string.
fn observed_generation(report: &Value) -> Option<i64> {
    let value = &report["observedGeneration"];
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

fn status_written_at(object: &Value) -> Option<Timestamp> {
    let writers = (object.list("/metadata/managedFields").iter())
        .filter(|entry| entry["fieldsV1"].get("f:status").is_some());
    writers.filter_map(|entry| time(&entry["time"])).max()
}

/// In a policy's rule a missing `status` is an error, as in Flux, and so the object is pending. The built-in rules are
/// written for an empty one, since some kinds have none until something goes wrong.
fn read_for(source: RuleSource, rule: &HealthRule, object: &Value) -> Value {
    let mut read = read_by(rule.expressions(), object);
    if source == RuleSource::BuiltIn && !read["status"].is_object() {
        read["status"] = json!({});
    }
    read
}

/// Adds what a rule cannot say of an object that is not ready: why, and whether anyone is working on it.
fn explained(report: Report, source: RuleSource, object: &Value) -> Report {
    if source == RuleSource::BuiltIn && generic::is_paused(object) {
        return generic::paused();
    }
    if source != RuleSource::Generic && !report.detail.is_empty() {
        return report;
    }
    let in_conditions = || generic::summary_condition(object).map(explanation);
    let detail = match generic::judge(object).detail {
        detail if detail.is_empty() => in_conditions().unwrap_or_default(),
        detail => detail,
    };
    report.because(detail)
}

/// The health that follows from what a receipt keeps.
pub fn judge_again(basis: &HealthBasis) -> Report {
    let Some(rule) = &basis.rule else {
        return generic::judge(&basis.read);
    };
    let whose = match basis.source {
        RuleSource::Policy => "the policy's rule",
        _ => "the built-in rule",
    };
    let holds = |expression: Option<&String>| match expression {
        Some(text) => evaluate(text, &basis.read),
        None => Ok(false),
    };
    let health = || {
        if holds(rule.in_progress.as_ref())? {
            return Ok(Health::Progressing);
        }
        let failed = holds(rule.failed.as_ref())?;
        Ok(match holds(Some(&rule.current)) {
            // `filter(…).all(…)` is true while the condition is absent, so both can hold.
            Ok(true) if failed => Health::Progressing,
            Ok(true) => Health::Ready,
            _ if failed => Health::Failed,
            Ok(false) => Health::Progressing,
            Err(failure) => return Err(failure),
        })
    };
    match health() {
        Ok(Health::Ready) => Report::new(Health::Ready, format!("it is ready by {whose}")),
        Ok(Health::Failed) => Report::new(Health::Failed, format!("it has failed by {whose}")),
        Ok(health) => Report::new(health, format!("it is not ready by {whose}")),
        Err(Failure::Error(why)) => {
            Report::new(Health::Progressing, format!("it is not ready by {whose}")).because(why)
        }
        Err(Failure::TooCostly) => Report::new(
            Health::Failed,
            format!("{whose} is past the limit on cost for this object"),
        )
        .because("loop over fewer items, or nest fewer loops"),
    }
}
