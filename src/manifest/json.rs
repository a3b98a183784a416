//! One value of a JSON stream into a tree.

use std::{cell::Cell, fmt, io};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::{
    problem::{Parsed, Problem},
    scalar::Scalar,
    tree::Tree,
};
use crate::model::Code;

pub enum Failure {
    /// Not JSON, though it may be YAML.
    Syntax(Problem),
    Content(Problem),
}

/// Reads the object at the start of `text`, which is on `first_line`, and returns the text after it and its line.
pub fn parse<'a>(
    text: &'a str,
    first_line: usize,
    tree: &mut Tree,
) -> Result<(&'a str, usize), Failure> {
    let line = Cell::new(first_line);
    let mut source = CountingLines {
        rest: text.as_bytes(),
        line: &line,
    };
    let mut sink = Sink {
        tree,
        line: &line,
        problem: None,
    };
    let outcome = (&mut sink).deserialize(&mut serde_json::Deserializer::from_reader(&mut source));
    match (outcome, sink.problem) {
        (_, Some(problem)) => Err(Failure::Content(problem)),
        (Ok(()), None) => Ok((
            text.get(text.len() - source.rest.len()..)
                .unwrap_or_default(),
            line.get(),
        )),
        (Err(error), None) => {
            let (message, line) = (
                error.to_string(),
                first_line + error.line().saturating_sub(1),
            );
            let cause = message
                .split_once(" at line ")
                .map_or(message.as_str(), |(cause, _)| cause);
            Err(Failure::Syntax(Problem::new(
                line,
                Code::BadJson,
                format!("invalid JSON: {cause}"),
                "check the commas, quotes and brackets at and above that line",
            )))
        }
    }
}

/// serde tells a visitor no positions, but it reads byte by byte, so the source knows them.
struct CountingLines<'a> {
    rest: &'a [u8],
    line: &'a Cell<usize>,
}

impl io::Read for CountingLines<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Some(slot), Some((byte, rest))) = (buffer.first_mut(), self.rest.split_first()) else {
            return Ok(0);
        };
        (*slot, self.rest) = (*byte, rest);
        self.line.set(self.line.get() + usize::from(*byte == b'\n'));
        Ok(1)
    }
}

struct Sink<'a> {
    tree: &'a mut Tree,
    line: &'a Cell<usize>,
    problem: Option<Problem>,
}

impl Sink<'_> {
    fn feed<E: de::Error>(
        &mut self,
        event: impl FnOnce(&mut Tree, usize) -> Parsed<()>,
    ) -> Result<(), E> {
        event(self.tree, self.line.get()).map_err(|problem| {
            self.problem = Some(problem);
            E::custom("refused")
        })
    }

    fn scalar<E: de::Error>(&mut self, scalar: Scalar) -> Result<(), E> {
        self.feed(|tree, line| tree.scalar(scalar, 0, line))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Sink<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Sink<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.scalar(Scalar::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<(), E> {
        self.scalar(Scalar::Bool(flag))
    }

    fn visit_i64<E: de::Error>(self, int: i64) -> Result<(), E> {
        self.scalar(Scalar::Int(int))
    }

    fn visit_u64<E: de::Error>(self, int: u64) -> Result<(), E> {
        self.scalar(i64::try_from(int).map_or(Scalar::Float(int as f64), Scalar::Int))
    }

    fn visit_f64<E: de::Error>(self, float: f64) -> Result<(), E> {
        self.scalar(Scalar::Float(float))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.scalar(Scalar::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.feed(|tree, line| tree.open_list(0, line))?;
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.feed(|tree, _| tree.close())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.feed(|tree, line| tree.open_mapping(0, line))?;
        while entries.next_key_seed(&mut *self)?.is_some() {
            entries.next_value_seed(&mut *self)?;
        }
        self.feed(|tree, _| tree.close())
    }
}
