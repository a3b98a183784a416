//! A YAML value of any shape, for the places where no type says what to expect.

use std::{fmt, ops::Range};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::Spanned;

use super::yaml::line_of;

#[derive(Debug, Deserialize)]
#[serde(from = "Spanned<Shape>")]
pub struct Node {
    pub shape: Shape,
    pub line: usize,
    /// Where a scalar is written in the file. For an alias, that is at its anchor.
    pub(super) bytes: Range<usize>,
}

#[derive(Debug)]
pub enum Shape {
    Null,
    /// An unquoted word that looks like a number or a boolean. Only its spelling counts: `1.10` is not `1.1`.
    Word,
    Text(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Debug)]
pub struct Entry {
    /// The key, as it was written.
    pub name: String,
    pub key: Node,
    pub value: Node,
}

impl Node {
    /// The line of the key that `keys` lead to, or of the last of them that is there.
    pub fn line_of(&self, keys: &[&str]) -> usize {
        let (mut node, mut line) = (self, self.line);
        for key in keys {
            let Shape::Map(entries) = &node.shape else {
                break;
            };
            let Some(entry) = entries.iter().find(|entry| entry.name == *key) else {
                break;
            };
            (node, line) = (&entry.value, entry.key.line);
        }
        line
    }
}

impl From<Spanned<Shape>> for Node {
    fn from(spanned: Spanned<Shape>) -> Self {
        let span = spanned.defined.span();
        let [start, length] =
            [span.byte_offset(), span.byte_len()].map(|bytes| bytes.unwrap_or_default() as usize);
        Self {
            shape: spanned.value,
            line: line_of(spanned.referenced),
            bytes: start..start + length,
        }
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyShape)
    }
}

struct AnyShape;

macro_rules! words {
    ($($visit:ident: $kind:ty),*) => {
        $(fn $visit<E>(self, _: $kind) -> Result<Shape, E> {
            Ok(Shape::Word)
        })*
    };
}

impl<'de> Visitor<'de> for AnyShape {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    words!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Shape, E> {
        Ok(Shape::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Shape, E> {
        Ok(Shape::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Shape, A::Error> {
        let mut map = Vec::new();
        while let Some((key, value)) = entries.next_entry::<Spanned<String>, Node>()? {
            let Spanned {
                value: name,
                referenced,
                defined,
            } = key;
            let key = Spanned::new(Shape::Text(name.clone()), referenced, defined).into();
            map.push(Entry { name, key, value });
        }
        Ok(Shape::Map(map))
    }
}
