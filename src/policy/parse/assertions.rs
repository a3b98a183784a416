//! Reads `requires` and `checks`.

use std::collections::HashMap;

use serde_json::{Number, Value};

use super::{values, written};
use crate::{
    document::policy::{Assertion, Expectation, Test, WrittenAssertion},
    policy::{assertions::meets, kinds},
    text::{Fault, Located, Node, Read, StrictYaml},
};

pub fn list(written: Vec<Located<written::Assertion>>, file: &StrictYaml) -> Read<Vec<Assertion>> {
    let mut claims = Claims::default();
    values::each(written, |Located { value, line }| {
        let assertion =
            Assertion::try_from(keys(value, file)?).map_err(|message| Fault::new(line, message))?;
        match claims.add(assertion.test(), line) {
            Some(earlier) => Err(Fault::new(
                line,
                format!("this assertion and the one on line {earlier} cannot both hold"),
            )),
            None => Ok(assertion),
        }
    })
}

fn keys(written: written::Assertion, file: &StrictYaml) -> Read<WrittenAssertion> {
    Ok(WrittenAssertion {
        object: written.object.as_ref().map(values::object).transpose()?,
        none: written.none.as_ref().map(values::kind).transpose()?,
        namespace: written.namespace.map(values::namespace).transpose()?,
        path: written.path,
        equals: written.equals.map(|node| file.json(&node)),
        at_least: written
            .at_least
            .map(|node| bound(&node, file))
            .transpose()?,
        at_most: written.at_most.map(|node| bound(&node, file)).transpose()?,
        condition: written.condition.map(values::word).transpose()?,
        max_restarts: written
            .max_restarts
            .map(|count| values::count_from(0, count))
            .transpose()?,
        exists: written.exists,
        absent: written.absent,
        eventually: written.eventually,
    })
}

fn bound(node: &Node, file: &StrictYaml) -> Read<Number> {
    match file.json(node) {
        Value::Number(number) => Ok(number),
        _ => Err(Fault::new(
            node.line,
            "`atLeast` and `atMost` take a number, without quotes",
        )),
    }
}

/// The first thing that the list said of each object and of each field, and on which line.
#[derive(Default)]
struct Claims {
    absent: HashMap<String, (bool, usize)>,
    fields: HashMap<(String, String), (Expectation, usize)>,
}

impl Claims {
    /// The line of an earlier assertion that this one contradicts.
    fn add(&mut self, test: &Test, line: usize) -> Option<usize> {
        let (object, absent) = match test {
            Test::NoneOf { .. } => return None,
            Test::Absent(object) => (object, true),
            Test::Exists(object)
            | Test::Field(object, ..)
            | Test::Condition(object, _)
            | Test::MaxRestarts(object, _) => (object, false),
        };
        let object = kinds::identity(object);
        let (was_absent, earlier) = *self.absent.entry(object.clone()).or_insert((absent, line));
        if was_absent != absent {
            return Some(earlier);
        }
        let Test::Field(
            _,
            path,
            expectation @ (Expectation::Equals(_) | Expectation::Within { .. }),
        ) = test
        else {
            return None;
        };
        let (first, earlier) = self
            .fields
            .entry((object, path.pointer().into()))
            .or_insert((expectation.clone(), line));
        (excludes(first, expectation) || excludes(expectation, first)).then_some(*earlier)
    }
}

fn excludes(one: &Expectation, other: &Expectation) -> bool {
    match (one, other) {
        (Expectation::Equals(value), _) => !meets(other, value),
        (
            Expectation::Within {
                least: Some(least), ..
            },
            Expectation::Within {
                most: Some(most), ..
            },
        ) => least.as_f64() > most.as_f64(),
        _ => false,
    }
}
