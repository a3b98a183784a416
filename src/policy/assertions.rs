//! What an assertion needs to know, and whether the answer satisfies it.

use std::cmp::Ordering;

use serde_json::{Number, Value};

use super::selector;
use crate::{
    document::policy::{Assertion, Expectation, FieldPath, Finding, FindingState, Test},
    model::{Json, ObjectId, ObjectRef},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Question {
    Object(ObjectRef),
    PodsOf(ObjectRef),
    Collection {
        kind: String,
        namespace: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// None only when the server said that the object is not there.
    Object(Option<Value>),
    /// Every pod in the owner's namespace.
    Pods {
        owner: Option<Value>,
        pods: Vec<Value>,
    },
    Collection(Vec<Value>),
    /// Why the cluster did not answer. That is no proof of anything, absence included.
    Unreadable(String),
}

pub fn question(assertion: &Assertion) -> Question {
    match assertion.test().clone() {
        Test::Exists(object)
        | Test::Absent(object)
        | Test::Field(object, ..)
        | Test::Condition(object, _) => Question::Object(object),
        Test::MaxRestarts(object, _) => Question::PodsOf(object),
        Test::NoneOf { kind, namespace } => Question::Collection { kind, namespace },
    }
}

pub fn evaluate(assertion: &Assertion, answer: &Answer) -> Finding {
    let (state, detail) = match judge(assertion, answer) {
        Ok(detail) => (FindingState::Holds, detail),
        Err(detail) if assertion.eventually() => (FindingState::Pending, detail),
        Err(detail) => (FindingState::Violated, detail),
    };
    Finding {
        assertion: assertion.to_string(),
        state,
        detail,
    }
}

/// What was seen, whether the assertion holds or not.
type Verdict = Result<String, String>;

fn verdict(holds: bool, detail: String) -> Verdict {
    if holds { Ok(detail) } else { Err(detail) }
}

fn judge(assertion: &Assertion, answer: &Answer) -> Verdict {
    match (assertion.test(), answer) {
        (_, Answer::Unreadable(why)) => Err(format!("could not be read: {why}")),
        (Test::Absent(name), Answer::Object(None)) => Ok(format!("{name} does not exist")),
        (Test::Absent(name), Answer::Object(Some(_))) => Err(format!("{name} exists")),
        (Test::Exists(name), Answer::Object(object)) => {
            live(name, object).map(|_| format!("{name} exists"))
        }
        (Test::Field(name, path, expectation), Answer::Object(object)) => {
            let object = live(name, object)?;
            field(
                object,
                path,
                expectation,
                assertion.reads_secret() || ObjectId::of(object).is_secret(),
            )
        }
        (Test::Condition(name, kind), Answer::Object(object)) => {
            condition(live(name, object)?, kind)
        }
        (Test::MaxRestarts(name, most), Answer::Pods { owner, pods }) => {
            restarts(live(name, owner)?, pods, *most)
        }
        (Test::NoneOf { .. }, Answer::Collection(found)) if found.is_empty() => {
            Ok("none found".into())
        }
        (Test::NoneOf { .. }, Answer::Collection(found)) => Err(format!(
            "found {}",
            some_of(
                found
                    .iter()
                    .map(|object| object.name().to_owned())
                    .collect()
            )
        )),
        _ => Err("the answer was to another question".into()),
    }
}

/// An object that is on its way out still reads well, but cannot be relied on.
fn live<'a>(name: &ObjectRef, object: &'a Option<Value>) -> Result<&'a Value, String> {
    match object {
        None => Err(format!("{name} does not exist")),
        Some(object) if object.is_terminating() => Err(format!("{name} is being deleted")),
        Some(object) => Ok(object),
    }
}

fn field(object: &Value, path: &FieldPath, expectation: &Expectation, secret: bool) -> Verdict {
    let found = path
        .find(object)
        .ok_or_else(|| format!("the object has no {path}"))?;
    let holds = meets(expectation, found);
    let detail = match expectation {
        Expectation::Present => format!("{path} is present"),
        _ if secret && holds => format!("{path} is as expected"),
        _ if secret => format!("{path} is not as expected (a Secret's values are not shown)"),
        Expectation::Within { .. } if as_number(found).is_none() => {
            format!("{path} is {}, not a number", brief(found))
        }
        Expectation::Equals(expected)
            if found.is_string() && (expected.is_boolean() || expected.is_number()) =>
        {
            format!(
                "{path} is the text {}; to expect text, put it in quotes",
                brief(found)
            )
        }
        _ => format!("{path} is {}", brief(found)),
    };
    verdict(holds, detail)
}

pub fn meets(expectation: &Expectation, found: &Value) -> bool {
    match expectation {
        Expectation::Present => true,
        Expectation::Equals(expected) => match (found, expected) {
            (Value::Number(found), Value::Number(expected)) => compare(found, expected).is_eq(),
            _ => found == expected,
        },
        Expectation::Within { least, most } => as_number(found).is_some_and(|found| {
            least
                .as_ref()
                .is_none_or(|least| compare(&found, least).is_ge())
                && most
                    .as_ref()
                    .is_none_or(|most| compare(&found, most).is_le())
        }),
    }
}

/// A ConfigMap can hold a number only as text.
fn as_number(value: &Value) -> Option<Number> {
    value
        .as_number()
        .cloned()
        .or_else(|| value.as_str()?.trim().parse().ok())
}

/// Whole numbers are compared exactly, since floats blur those above 2^53.
fn compare(a: &Number, b: &Number) -> Ordering {
    match (a.as_i128(), b.as_i128()) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => a
            .as_f64()
            .partial_cmp(&b.as_f64())
            .unwrap_or(Ordering::Less),
    }
}

/// Lists and maps are not shown: one could hold a container's whole environment.
fn brief(value: &Value) -> String {
    const LONGEST: usize = 120;
    match value {
        Value::Array(items) => format!("a list of {}", items.len()),
        Value::Object(entries) => format!("a map of {}", entries.len()),
        Value::String(text) if text.chars().count() > LONGEST => {
            format!(
                "{}…",
                Value::from(text.chars().take(LONGEST).collect::<String>())
            )
        }
        scalar => scalar.to_string(),
    }
}

fn condition(object: &Value, kind: &str) -> Verdict {
    let condition = object
        .condition(kind)
        .ok_or_else(|| format!("the object has no condition {kind}"))?;
    let generation = object.int("/metadata/generation");
    if let Some(observed) = condition
        .at("/observedGeneration")
        .as_i64()
        .filter(|observed| *observed < generation)
    {
        return Err(format!(
            "{kind} describes generation {observed}, and the object is at {generation}"
        ));
    }
    let (status, reason) = (condition.text("/status"), condition.text("/reason"));
    let reason = if reason.is_empty() {
        String::new()
    } else {
        format!(" ({reason})")
    };
    verdict(status == "True", format!("{kind} is {status}{reason}"))
}

fn restarts(owner: &Value, pods: &[Value], most: u32) -> Verdict {
    let mut own = Vec::new();
    if ObjectId::of(owner).is("", "Pod") {
        own.push(owner);
    } else {
        let selector = owner.at("/spec/selector");
        // Asked before there is any pod, so that a selector that cannot work never passes.
        selector::selects(selector, owner)
            .ok_or("the object has no selector by which to find its pods")?;
        own.extend(
            pods.iter().filter(|pod| {
                !pod.is_terminating() && selector::selects(selector, pod) == Some(true)
            }),
        );
    }
    let failed = own
        .iter()
        .filter(|pod| pod.text("/status/phase") == "Failed");
    let failed: Vec<String> = failed.map(|pod| pod.name().to_owned()).collect();
    if !failed.is_empty() {
        return Err(format!("failed pods: {}", some_of(failed)));
    }
    let (mut total, mut restarted) = (0_i64, Vec::new());
    for pod in &own {
        for status in pod
            .list("/status/initContainerStatuses")
            .iter()
            .chain(pod.list("/status/containerStatuses"))
        {
            let count = status.int("/restartCount");
            if count > 0 {
                total = total.saturating_add(count);
                restarted.push(format!("{}/{} ({count})", pod.name(), status.text("/name")));
            }
        }
    }
    let which = if restarted.is_empty() {
        String::new()
    } else {
        format!(": {}", some_of(restarted))
    };
    verdict(
        total <= i64::from(most),
        format!("live pods {}, restarts {total}{which}", own.len()),
    )
}

/// The first few names, and how many more there are.
pub fn some_of(mut names: Vec<String>) -> String {
    const SHOWN: usize = 5;
    let more = names.len().saturating_sub(SHOWN);
    names.truncate(SHOWN);
    if more == 0 {
        names.join(", ")
    } else {
        format!("{} and {more} more", names.join(", "))
    }
}
