//! The rule for kinds that have no other. It goes by what controllers usually write, and is cautious: any sign of
//! failure or of work in progress outweighs `Ready`, and where it cannot tell, it says so.
//!
//! `audit` applies it again to what old receipts keep. So what it has once called ready, it has to go on calling ready.

use serde_json::{Map, Value, json};

use super::{
    report::{Health, Report},
    words::Words,
};
use crate::{
    model::Json,
    readiness::conditions::{explanation, time},
};

/// The conditions that sum an object up.
const SUMMARIES: &str = "ready available healthy succeeded";
/// While one of these is not true, the object does not work as it was written, whatever else it says.
const ESSENTIALS: &str = "accepted admitted available established healthy programmed ready reconciled succeeded synced valid";
/// These are kept current by their controllers. Others may be entries of a log.
const NEVER_HISTORY: &str = "degraded progressing reconciling stalled";
const PHASES: [&str; 7] = [
    "phase",
    "state",
    "status",
    "health",
    "healthStatus",
    "currentState",
    "currentStatus",
];
const ERRORS: [&str; 6] = [
    "error",
    "lastError",
    "errors",
    "errorMessage",
    "failureMessage",
    "failureReason",
];
const FLAGS: [&str; 5] = ["ready", "readyToUse", "available", "healthy", "synced"];
const COUNTS: [&str; 5] = [
    "replicas",
    "unavailableReplicas",
    "readyReplicas",
    "availableReplicas",
    "updatedReplicas",
];
const DEEPEST: usize = 4;

/// All that [`judge`] goes by, without messages.
pub fn read(object: &Value) -> Value {
    let mut read = json!({});
    for field in ["paused", "suspend", "replicas"] {
        let value = &object["spec"][field];
        if value.is_boolean() || value.is_number() {
            read["spec"][field] = value.clone();
        }
    }
    if let Some(status) = telling("status", &object["status"], 0) {
        read["status"] = status;
    }
    read
}

fn telling(key: &str, value: &Value, depth: usize) -> Option<Value> {
    const OF_A_CONDITION: [&str; 6] = [
        "observedGeneration",
        "type",
        "status",
        "reason",
        "severity",
        "lastTransitionTime",
    ];
    let top = depth == 1;
    match value {
        _ if depth > DEEPEST => None,
        _ if top && ERRORS.contains(&key) => is_set(value).then_some(true.into()),
        Value::Array(conditions) if key == "conditions" => {
            let kept = |condition: &Value| -> Value {
                let field = |name: &&str| Some((name.to_string(), condition.get(name)?.clone()));
                OF_A_CONDITION.iter().filter_map(field).collect()
            };
            Some(conditions.iter().map(kept).collect())
        }
        Value::Array(items) => {
            let is_notable = |item: &Value| !signs_within(item, "", Weight::Doubt).is_empty();
            let items = items.iter().filter_map(|item| telling("", item, depth + 1));
            let kept: Vec<Value> = items
                .filter(|it| is_notable(it) || generation_of(it).is_some())
                .collect();
            (!kept.is_empty()).then_some(kept.into())
        }
        Value::Object(fields) => {
            let kept: Map<String, Value> = (fields.iter())
                .filter_map(|(key, value)| Some((key.clone(), telling(key, value, depth + 1)?)))
                .collect();
            (!kept.is_empty()).then_some(kept.into())
        }
        Value::String(text) if is_state(key) || top && is_bare_failure(text) => Some(value.clone()),
        Value::Bool(_) if top && FLAGS.contains(&key) => Some(value.clone()),
        _ if top && key == "observedGeneration" => Some(value.clone()),
        Value::Number(_) if top && COUNTS.contains(&key) => Some(value.clone()),
        _ => None,
    }
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        other => *other == true,
    }
}

fn is_state(key: &str) -> bool {
    Words::of(key).ends_with("phase state status health")
}

/// A word such as `Failed` or `NonCompliant`, which tells under any key. A name like `error-pages` does not.
fn is_bare_failure(text: &str) -> bool {
    text.len() < 32
        && text.starts_with(char::is_uppercase)
        && text.chars().all(char::is_alphabetic)
        && Words::of(text).mean_failure()
}

/// A few controllers write a boolean.
fn truth(condition: &Value) -> Option<bool> {
    let status = &condition["status"];
    status
        .as_bool()
        .or_else(|| status.as_str()?.to_lowercase().parse().ok())
}

/// Where a type comes twice the list is a log, and the latest entry counts: by its time, or else by its place.
fn latest(conditions: &[Value]) -> impl Iterator<Item = &Value> {
    let is_last = |(index, condition): &(usize, &Value)| {
        let place = |index: usize| (time(&conditions[index]["lastTransitionTime"]), index);
        !(0..conditions.len()).any(|other| {
            conditions[other]["type"] == condition["type"] && place(other) > place(*index)
        })
    };
    conditions
        .iter()
        .enumerate()
        .filter(is_last)
        .map(|(_, condition)| condition)
}

/// The condition that speaks for the whole object, bad news first.
pub fn summary_condition(object: &Value) -> Option<&Value> {
    let conditions: Vec<&Value> = latest(object.list("/status/conditions")).collect();
    let named = |name: &str| {
        let is_named = |condition: &&Value| Words::of(condition.text("/type")).is(name);
        conditions.iter().copied().find(is_named)
    };
    let is_true = |condition: &&Value| truth(condition) == Some(true);
    let summaries = || SUMMARIES.split(' ').filter_map(named);
    (named("stalled").filter(is_true))
        .or_else(|| summaries().find(|condition| !is_true(condition)))
        .or_else(|| summaries().next())
}

/// The conditions that have to be about the current spec: the summary, `Synced` and `Reconciled`.
pub fn essential_conditions(object: &Value) -> Vec<&Value> {
    let is_kept_current = |it: &&Value| Words::of(it.text("/type")).is("reconciled synced");
    let others = latest(object.list("/status/conditions")).filter(is_kept_current);
    others.chain(summary_condition(object)).collect()
}

pub fn is_paused(object: &Value) -> bool {
    object["spec"]["paused"] == true || object["spec"]["suspend"] == true
}

pub fn paused() -> Report {
    Report::new(
        Health::Paused,
        "applied, but paused: nothing happens until it is resumed",
    )
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// It keeps the object from being called ready, but healthy objects show it too, so it is not waited out.
    Doubt,
    Wait,
    Pause,
    Stalled,
}

struct Sign {
    weight: Weight,
    summary: String,
    detail: String,
}

impl Sign {
    /// `name` is the cluster's, so it is cut down to what cannot break a line.
    fn new(weight: Weight, name: &str, what: &str, detail: impl Into<String>) -> Self {
        let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || "./_-".contains(*letter);
        let name: String = name.chars().filter(is_plain).take(80).collect();
        Self {
            weight,
            summary: what.replace("{}", &name),
            detail: detail.into(),
        }
    }
}

/// `object` is a whole one, or what [`read`] kept of it. Only the detail differs.
pub fn judge(object: &Value) -> Report {
    let status = &object["status"];
    let good = good_report(object);
    let has_phase = PHASES.iter().any(|key| status[key].is_string());
    // What is said of a part counts for less where the whole is spoken for.
    let of_a_part = if good.is_some() || has_phase {
        Weight::Doubt
    } else {
        Weight::Wait
    };
    let mut signs = signs_of_conditions(object.list("/status/conditions"), of_a_part);
    if good.is_some() && phase_that_says_ready(status).is_some() {
        // Against both a condition and the phase, `Progressing` is more likely one that is never taken back.
        let progressing = signs
            .iter_mut()
            .filter(|it| it.summary == "it reports Progressing");
        progressing.for_each(|sign| sign.weight = Weight::Doubt);
    }
    for (key, value) in status.as_object().into_iter().flatten() {
        signs.extend(signs_of_field(key, value, of_a_part, good.is_some()));
    }
    signs.extend(missing_replicas(object, good.is_some()));
    // The first of the gravest, since controllers list their summary first.
    let worst = signs.into_iter().rev().max_by_key(|sign| sign.weight);
    match (worst, good) {
        (None, Some(summary)) => Report::new(Health::Ready, summary),
        _ if is_paused(object) => paused(),
        (None, None) => Report::new(
            Health::Unknown,
            "applied, but it reports no Ready or Available condition",
        ),
        (Some(sign), _) => match sign.weight {
            Weight::Doubt => Report::new(Health::Unknown, format!("applied, but {}", sign.summary)),
            Weight::Wait => Report::new(Health::Progressing, sign.summary),
            Weight::Pause => paused(),
            Weight::Stalled => Report::new(Health::Failed, sign.summary),
        }
        .because(sign.detail),
    }
}

/// What says that the object works. `Running` and `Completed` do not: a task runs and completes on its way to failing.
fn good_report(object: &Value) -> Option<String> {
    if let Some(condition) = summary_condition(object) {
        let name = condition.text("/type");
        let is_good = truth(condition) == Some(true) && Words::of(name).is(SUMMARIES);
        return is_good.then(|| Sign::new(Weight::Doubt, name, "it reports {}", "").summary);
    }
    // A phase alone is trusted only from a controller that also says which spec it has seen.
    let status = &object["status"];
    status.get("observedGeneration")?;
    let key = phase_that_says_ready(status).or((status["ready"] == true).then_some("ready"))?;
    Some(format!("its status.{key} says that it is ready"))
}

fn phase_that_says_ready(status: &Value) -> Option<&'static str> {
    let says_ready =
        |key: &&str| Words::of(status[*key].as_str().unwrap_or_default()).is("ready healthy");
    PHASES.into_iter().find(says_ready)
}

fn signs_of_conditions(conditions: &[Value], of_a_part: Weight) -> Vec<Sign> {
    let is_good = |condition: &&Value| {
        let name = Words::of(condition.text("/type"));
        truth(condition) == Some(true) && (name.is(SUMMARIES) || name.is("running"))
    };
    let changed_at = |condition: &Value| time(&condition["lastTransitionTime"]);
    let good_since = latest(conditions)
        .filter(is_good)
        .filter_map(changed_at)
        .max();
    let sign = |condition: &Value| {
        let mut sign = sign_of_condition(condition, of_a_part)?;
        // Some controllers never take back `Error` or `Initializing`, and only add `Ready` later.
        let is_history = truth(condition) == Some(true)
            && !Words::of(condition.text("/type")).is(NEVER_HISTORY)
            && changed_at(condition).is_some_and(|at| Some(at) < good_since);
        if is_history && sign.weight == Weight::Wait {
            sign.weight = Weight::Doubt;
        }
        Some(sign)
    };
    latest(conditions).filter_map(sign).collect()
}

fn sign_of_condition(condition: &Value, of_a_part: Weight) -> Option<Sign> {
    let name = condition.text("/type");
    let (kind, reason) = (Words::of(name), Words::of(condition.text("/reason")));
    let sign = |weight, what| Some(Sign::new(weight, name, what, explanation(condition)));
    let has_failed = reason.mean_failure() || condition["severity"] == "Error";
    let is_bad = kind.mean_failure();
    match truth(condition) {
        Some(true) if kind.is("stalled") => sign(Weight::Stalled, "it reports {}"),
        Some(true) if is_bad => sign(Weight::Wait, "it reports {}"),
        Some(true) if kind.mean_pause() => sign(Weight::Pause, ""),
        // As on a Deployment, `Progressing` may stay true with a reason like `NewReplicaSetAvailable`.
        Some(true) if kind.mean_work() && !reason.name_a_goal() => {
            let weight = if kind.len() == 1 {
                Weight::Wait
            } else {
                of_a_part
            };
            sign(weight, "it reports {}")
        }
        Some(true) if kind.starts_with("partially") => sign(of_a_part, "it reports {}"),
        Some(true) => None,
        _ if is_bad || kind.mean_pause() => None,
        _ if kind.is(ESSENTIALS) && reason.mean_pause() => sign(Weight::Pause, ""),
        _ if kind.is(ESSENTIALS) => sign(Weight::Wait, "it is not {}"),
        // Knative and Cluster API mark the conditions that do not bear on readiness.
        _ if condition["severity"] == "Info" => None,
        // `NotFound` is also said of what is optional.
        Some(false) if has_failed && reason.has("not") => sign(of_a_part, "{} is false"),
        Some(false) if has_failed => sign(Weight::Wait, "{} has failed"),
        Some(false) if kind.name_a_goal() => sign(of_a_part, "{} is false"),
        None if kind.name_a_goal() || kind.is("progressing") => {
            sign(Weight::Doubt, "{} is unknown")
        }
        _ => None,
    }
}

/// For a field directly in `status`.
fn signs_of_field(key: &str, value: &Value, of_a_part: Weight, is_good: bool) -> Vec<Sign> {
    let name = format!("status.{key}");
    let sign = |weight, what, detail: &str| vec![Sign::new(weight, &name, what, detail)];
    if key == "conditions" {
        return Vec::new();
    }
    if ERRORS.contains(&key) && is_set(value) {
        // Not every controller clears it once things are well again.
        let weight = if is_good { Weight::Doubt } else { Weight::Wait };
        let message = value.as_str().unwrap_or(value.text("/message"));
        return sign(weight, "{} is set", message);
    }
    match value {
        Value::Bool(false) if FLAGS.contains(&key) => sign(Weight::Wait, "{} is false", ""),
        Value::String(text) if PHASES.contains(&key) => match Words::of_phase(text) {
            // One that is on offer may wait for an approval for ever.
            words if words.has("update upgrade") && words.ends_with("pending") => {
                sign(Weight::Doubt, "{} leaves a doubt", text)
            }
            words if words.mean_failure() => sign(Weight::Wait, "{} tells of a failure", text),
            words if words.mean_work() => sign(Weight::Wait, "{} tells of work in progress", text),
            words if words.mean_pause() => sign(Weight::Pause, "", text),
            words if words.has("partial partially unknown warn warning yellow") => {
                sign(Weight::Doubt, "{} leaves a doubt", text)
            }
            _ => Vec::new(),
        },
        Value::String(text) if !is_state(key) && is_bare_failure(text) => {
            sign(of_a_part, "{} tells of a failure", text)
        }
        _ => signs_within(&json!({key: value}), "status", of_a_part),
    }
}

/// The states and conditions of an object's parts, such as `status.ceph.health`.
fn signs_within(part: &Value, place: &str, weight: Weight) -> Vec<Sign> {
    let mut signs = Vec::new();
    if place.matches('.').count() >= DEEPEST {
        return signs;
    }
    for (key, value) in part.as_object().into_iter().flatten() {
        let name = format!("{place}.{key}");
        let is_past = Words::of(key).starts_with("history last previous");
        let weight = if is_past { Weight::Doubt } else { weight };
        match value {
            Value::String(text) if is_state(key) => {
                let words = Words::of_phase(text);
                if words.mean_failure() {
                    signs.push(Sign::new(weight, &name, "{} tells of a failure", text));
                } else if words.mean_work() {
                    signs.push(Sign::new(
                        weight,
                        &name,
                        "{} tells of work in progress",
                        text,
                    ));
                }
            }
            Value::Array(conditions) if key == "conditions" => {
                let found = signs_of_conditions(conditions, weight).into_iter();
                signs.extend(found.map(|sign| Sign {
                    weight: sign.weight.min(weight),
                    ..sign
                }));
            }
            Value::Array(items) => {
                // Nobody may be left to update the entry of a part that is gone.
                let newest = items.iter().map(generation_of).max().flatten();
                let weight = |item| {
                    if generation_of(item) < newest {
                        Weight::Doubt
                    } else {
                        weight
                    }
                };
                signs.extend(
                    items
                        .iter()
                        .flat_map(|item| signs_within(item, &name, weight(item))),
                );
            }
            _ => signs.extend(signs_within(value, &name, weight)),
        }
    }
    signs
}

/// The latest generation that the conditions of a part speak of.
fn generation_of(part: &Value) -> Option<i64> {
    let conditions = part.list("/conditions").iter();
    conditions
        .filter_map(|it| it["observedGeneration"].as_i64())
        .max()
}

fn missing_replicas(object: &Value, is_good: bool) -> Option<Sign> {
    let status = &object["status"];
    let wanted = (object["spec"]["replicas"].as_i64()).or(status["replicas"].as_i64())?;
    let counts = ["readyReplicas", "availableReplicas"].map(|key| status[key].as_i64());
    // Some are held back on purpose. That is only taken for work where the object would otherwise pass.
    let updated = status["updatedReplicas"].as_i64().filter(|_| is_good);
    let available = status["unavailableReplicas"]
        .as_i64()
        .map(|missing| wanted.saturating_sub(missing));
    let ready = counts
        .into_iter()
        .chain([updated, available])
        .flatten()
        .min()?;
    let summary = format!("{ready} of its {wanted} replicas are updated and ready");
    (ready < wanted).then(|| Sign::new(Weight::Wait, "", &summary, ""))
}
