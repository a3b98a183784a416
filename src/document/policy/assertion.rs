//! One statement about the cluster, and what came of looking.

use std::{fmt, ops::Not};

use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use super::FieldPath;
use crate::model::{ObjectRef, check_namespace};

/// An assertion's keys, before anyone has asked whether they make sense together.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct WrittenAssertion {
    /// The object to test.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectRef>,
    /// A kind of which there must be no object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub none: Option<String>,
    /// Where to look, if not in the release's home namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// A field, dotted (`spec.ports[0].port`) or as a JSON pointer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The field has this value and type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub equals: Option<Value>,
    /// The field is this number or more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_least: Option<Number>,
    /// The field is this number or less.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_most: Option<Number>,
    /// The condition of this type is `True`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// The object's pods have at most this many restarts in all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_restarts: Option<u32>,
    /// The object exists or, with a `path`, that field does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exists: Option<bool>,
    /// The object does not exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absent: Option<bool>,
    /// A failure is watched until the deadline, and does not count at once.
    #[serde(skip_serializing_if = "Not::not")]
    pub eventually: bool,
}

/// Has exactly one subject and one test, whether it came from a policy file or from a stored document.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "WrittenAssertion", into = "WrittenAssertion")]
pub struct Assertion {
    written: WrittenAssertion,
    test: Test,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Test {
    Exists(ObjectRef),
    Absent(ObjectRef),
    Field(ObjectRef, FieldPath, Expectation),
    Condition(ObjectRef, String),
    MaxRestarts(ObjectRef, u32),
    NoneOf {
        kind: String,
        namespace: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expectation {
    Present,
    Equals(Value),
    Within {
        least: Option<Number>,
        most: Option<Number>,
    },
}

impl Assertion {
    pub fn test(&self) -> &Test {
        &self.test
    }

    /// Whether waiting may mend a failure.
    pub fn eventually(&self) -> bool {
        self.written.eventually
    }

    /// Where it compares a Secret's field with a value, if that is not left to the home namespace.
    pub fn expected_secret_namespace(&self) -> Option<&str> {
        match &self.test {
            Test::Field(object, _, Expectation::Equals(_)) if self.reads_secret() => {
                object.namespace.as_deref()
            }
            _ => None,
        }
    }

    /// True for every spelling of the kind. Such an assertion may itself hold a Secret's value.
    pub fn reads_secret(&self) -> bool {
        let kind = self
            .written
            .object
            .as_ref()
            .map(|object| &object.kind)
            .or(self.written.none.as_ref());
        let name = kind
            .and_then(|kind| kind.split('.').next())
            .unwrap_or_default();
        matches!(name.to_lowercase().as_str(), "secret" | "secrets")
    }
}

impl TryFrom<WrittenAssertion> for Assertion {
    type Error = String;

    fn try_from(written: WrittenAssertion) -> Result<Self, String> {
        let named = written
            .object
            .as_ref()
            .and_then(|object| object.namespace.as_ref());
        if named.is_some() && written.namespace.is_some() {
            return Err("the namespace is given twice, in `object` and in `namespace`".into());
        }
        let namespace = named.or(written.namespace.as_ref()).cloned();
        namespace
            .as_deref()
            .map(check_namespace)
            .transpose()
            .map_err(|error| error.message)?;
        let test = match (&written.object, &written.none) {
            (Some(object), None) => written.test_of(ObjectRef {
                namespace,
                ..object.clone()
            })?,
            (None, Some(kind)) => match written
                .tests()
                .first()
                .or(written.path.as_ref().map(|_| &"path"))
            {
                Some(key) => {
                    return Err(format!(
                        "`none` is a test in itself, and cannot have `{key}`"
                    ));
                }
                None => Test::NoneOf {
                    kind: kind.clone(),
                    namespace,
                },
            },
            _ => return Err("an assertion needs either `object` or `none`".into()),
        };
        Ok(Self { written, test })
    }
}

impl WrittenAssertion {
    /// The tests that are asked for. The two bounds of a range are one test.
    fn tests(&self) -> Vec<&'static str> {
        let asked = [
            ("equals", self.equals.is_some()),
            ("atLeast", self.at_least.is_some()),
            ("atMost", self.at_most.is_some() && self.at_least.is_none()),
            ("condition", self.condition.is_some()),
            ("maxRestarts", self.max_restarts.is_some()),
            ("exists", self.exists.is_some()),
            ("absent", self.absent.is_some()),
        ];
        asked
            .into_iter()
            .filter_map(|(key, asked)| asked.then_some(key))
            .collect()
    }

    fn test_of(&self, object: ObjectRef) -> Result<Test, String> {
        let key = match self.tests()[..] {
            [key] => key,
            [] => {
                let tests = "equals, atLeast, atMost, condition, maxRestarts, exists or absent";
                return Err(format!(
                    "the assertion on {object} tests nothing: it needs {tests}"
                ));
            }
            [first, second, ..] => {
                return Err(format!(
                    "`{first}` and `{second}` cannot be in one assertion"
                ));
            }
        };
        if self.exists == Some(false) || self.absent == Some(false) {
            return Err(format!(
                "`{key}: false` is not a test: write `exists: true` or `absent: true`"
            ));
        }
        if let Some(path) = &self.path {
            let expectation = self
                .expectation()?
                .ok_or_else(|| format!("`{key}` cannot have a `path`"))?;
            return Ok(Test::Field(object, path.parse()?, expectation));
        }
        match (&self.condition, self.max_restarts, self.exists, self.absent) {
            (Some(condition), ..) => Ok(Test::Condition(object, condition.clone())),
            (_, Some(most), ..) => Ok(Test::MaxRestarts(object, most)),
            (_, _, Some(_), _) => Ok(Test::Exists(object)),
            (.., Some(_)) => Ok(Test::Absent(object)),
            _ => Err(format!("`{key}` needs a `path`")),
        }
    }

    fn expectation(&self) -> Result<Option<Expectation>, String> {
        Ok(match (&self.equals, &self.at_least, &self.at_most) {
            (Some(value), ..) => Some(Expectation::Equals(value.clone())),
            (_, Some(least), Some(most)) if least.as_f64() > most.as_f64() => {
                return Err("`atLeast` is above `atMost`, so the assertion can never hold".into());
            }
            (_, None, None) => self.exists.map(|_| Expectation::Present),
            (_, least, most) => Some(Expectation::Within {
                least: least.clone(),
                most: most.clone(),
            }),
        })
    }
}

impl From<Assertion> for WrittenAssertion {
    fn from(assertion: Assertion) -> Self {
        assertion.written
    }
}

/// A short sentence, which never holds what is expected of a Secret.
impl fmt::Display for Assertion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.test {
            Test::Exists(object) => write!(f, "{object} exists"),
            Test::Absent(object) => write!(f, "{object} is absent"),
            Test::Field(object, path, Expectation::Present) => write!(f, "{object} has {path}"),
            Test::Field(object, path, _) if self.reads_secret() => {
                write!(f, "{object} has the expected {path}")
            }
            Test::Field(object, path, Expectation::Equals(value)) => {
                write!(f, "{object} has {path} equal to {value}")
            }
            Test::Field(object, path, Expectation::Within { least, most }) => {
                let bounds = [("at least", least), ("at most", most)];
                let bounds = bounds
                    .iter()
                    .filter_map(|(words, bound)| Some(format!("{words} {}", bound.as_ref()?)));
                write!(
                    f,
                    "{object} has {path} of {}",
                    bounds.collect::<Vec<_>>().join(" and ")
                )
            }
            Test::Condition(object, condition) => write!(f, "{object} has condition {condition}"),
            Test::MaxRestarts(object, most) => write!(
                f,
                "the pods of {object} have a restart count of at most {most}"
            ),
            Test::NoneOf {
                kind,
                namespace: Some(namespace),
            } => write!(f, "there are no {kind} in {namespace}"),
            Test::NoneOf {
                kind,
                namespace: None,
            } => write!(f, "there are no {kind}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Finding {
    /// The assertion, as a short sentence.
    pub assertion: String,
    pub state: FindingState,
    /// What was seen.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum FindingState {
    Holds,
    /// It does not hold, and is marked `eventually`.
    Pending,
    Violated,
}
