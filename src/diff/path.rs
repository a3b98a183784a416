//! A place inside an object, spelled as the API server spells it in a conflict.

use std::fmt;

use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq)]
pub enum Segment {
    Field(String),
    /// The list item with these key fields.
    Key(Map<String, Value>),
    /// The item of a set.
    Member(Value),
}

impl Segment {
    /// Reads one key of `fieldsV1`.
    pub fn parse(key: &str) -> Option<Self> {
        match key.split_once(':')? {
            ("f", name) => Some(Self::Field(name.into())),
            ("k", key) => serde_json::from_str(key).ok().map(Self::Key),
            ("v", value) => serde_json::from_str(value).ok().map(Self::Member),
            _ => None,
        }
    }

    /// As a key of `fieldsV1`.
    pub fn key(&self) -> String {
        match self {
            Self::Field(name) => format!("f:{name}"),
            Self::Key(key) => format!("k:{}", Value::Object(key.clone())),
            Self::Member(value) => format!("v:{value}"),
        }
    }

    fn matches(&self, item: &Value) -> bool {
        match self {
            Self::Field(_) => false,
            // A manifest may leave out the protocol, which the server then defaults.
            Self::Key(key) => key.iter().all(|(name, value)| match item.get(name) {
                Some(actual) => actual == value,
                None => name == "protocol" && value == "TCP" || value == "",
            }),
            Self::Member(value) => item == value,
        }
    }

    pub fn find<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Field(name) => parent.get(name),
            _ => parent.as_array()?.iter().find(|item| self.matches(item)),
        }
    }

    pub fn find_mut<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Field(name) => parent.get_mut(name),
            _ => parent
                .as_array_mut()?
                .iter_mut()
                .find(|item| self.matches(item)),
        }
    }

    pub fn remove(&self, parent: &mut Value) {
        match (self, parent) {
            (Self::Field(name), Value::Object(fields)) => drop(fields.remove(name)),
            (_, Value::Array(items)) => items.retain(|item| !self.matches(item)),
            _ => {}
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FieldPath(pub(super) Vec<Segment>);

impl FieldPath {
    pub fn of(fields: &[&str]) -> Self {
        Self(
            fields
                .iter()
                .map(|name| Segment::Field((*name).into()))
                .collect(),
        )
    }

    /// As documents store it: each step as a key of `fieldsV1`.
    pub fn keys(&self) -> Vec<String> {
        self.0.iter().map(Segment::key).collect()
    }

    pub fn from_keys(keys: &[String]) -> Self {
        Self(keys.iter().filter_map(|key| Segment::parse(key)).collect())
    }

    pub fn find<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0
            .iter()
            .try_fold(object, |parent, segment| segment.find(parent))
    }

    pub fn find_mut<'a>(&self, object: &'a mut Value) -> Option<&'a mut Value> {
        self.0
            .iter()
            .try_fold(object, |parent, segment| segment.find_mut(parent))
    }

    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    /// Without the keys of list items.
    pub(super) fn field_names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for segment in &self.0 {
            if let Segment::Field(name) = segment {
                names.push(name.as_str());
            }
        }
        names
    }

    pub fn remove(&self, object: &mut Value) {
        if let Some((last, parents)) = self.0.split_last()
            && let Some(parent) = parents
                .iter()
                .try_fold(object, |parent, segment| segment.find_mut(parent))
        {
            last.remove(parent);
        }
    }

    pub fn ends_with(&self, field: &str) -> bool {
        matches!(self.0.last(), Some(Segment::Field(name)) if name == field)
    }

    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.0.starts_with(&prefix.0)
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|segment| match segment {
            Segment::Field(name) => write!(f, ".{name}"),
            Segment::Member(value) => write!(f, "[={value}]"),
            Segment::Key(key) => {
                let pairs: Vec<String> = key
                    .iter()
                    .map(|(name, value)| format!("{name}={value}"))
                    .collect();
                write!(f, "[{}]", pairs.join(","))
            }
        })
    }
}
