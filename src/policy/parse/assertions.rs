//! Reads `requires` and `checks`.

use std::collections::HashMap;

use super::{kind, namespace, object, word};
use crate::{
    document::policy::{Assertion, Expectation, Test, WrittenAssertion},
    policy::{
        assertions::meets,
        kinds,
        yaml::{Node, Read},
    },
};

const KEYS: [&str; 12] = [
    "object",
    "none",
    "namespace",
    "path",
    "equals",
    "atLeast",
    "atMost",
    "condition",
    "maxRestarts",
    "exists",
    "absent",
    "eventually",
];

pub fn list(node: &Node) -> Read<Vec<Assertion>> {
    let mut claims = Claims::default();
    node.list(|node| {
        let assertion = assertion(node)?;
        match claims.add(assertion.test(), node.line) {
            Some(line) => Err(node.fault(format!("this assertion and the one on line {line} cannot both hold"))),
            None => Ok(assertion),
        }
    })
}

fn assertion(node: &Node) -> Read<Assertion> {
    let fields = node.fields(&KEYS)?;
    let written = WrittenAssertion {
        object: fields.optional("object", object)?,
        none: fields.optional("none", kind)?,
        namespace: fields.optional("namespace", namespace)?,
        path: fields.optional("path", Node::string)?,
        equals: fields.optional("equals", |node| Ok(node.json()))?,
        at_least: fields.optional("atLeast", Node::number)?,
        at_most: fields.optional("atMost", Node::number)?,
        condition: fields.optional("condition", word)?,
        max_restarts: fields.optional("maxRestarts", |node| node.count_from(0))?,
        exists: fields.optional("exists", Node::flag)?,
        absent: fields.optional("absent", Node::flag)?,
        eventually: fields.or_default("eventually", Node::flag)?,
    };
    written.try_into().map_err(|message: String| node.fault(message))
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
        let Test::Field(_, path, expectation @ (Expectation::Equals(_) | Expectation::Within { .. })) = test else {
            return None;
        };
        let (first, earlier) =
            self.fields.entry((object, path.pointer().into())).or_insert((expectation.clone(), line));
        (excludes(first, expectation) || excludes(expectation, first)).then_some(*earlier)
    }
}

fn excludes(one: &Expectation, other: &Expectation) -> bool {
    match (one, other) {
        (Expectation::Equals(value), _) => !meets(other, value),
        (Expectation::Within { least: Some(least), .. }, Expectation::Within { most: Some(most), .. }) => {
            least.as_f64() > most.as_f64()
        }
        _ => false,
    }
}
