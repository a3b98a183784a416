//! YAML files in our own formats. They hold rules, so whatever could leave a rule off by accident is an error.

use serde::de::DeserializeOwned;
use serde_json::{Number, Value};
use serde_saphyr::Options;

use super::{
    fault::{Fault, Read},
    node::{Entry, Node, Shape},
    pasted::{Escaped, escape_controls, false_space, likely_cause},
    yaml::{Located, bounded, one_document},
};

const FILL_OR_REMOVE: &str = "give it a value, or remove it if no rule is meant";

/// One document, with no repeated key, empty value, unknown tag or invisible space.
pub struct StrictYaml {
    text: String,
    pub root: Node,
}

fn options() -> Options {
    let mut options = bounded();
    options.reject_unsupported_tags = true;
    options
}

impl StrictYaml {
    /// The keys in `literals` hold data and not rules, so `""`, `[]` and `{}` are values there.
    pub fn read(text: &str, literals: &[&str]) -> Read<Self> {
        let Escaped { text, offsets } = escape_controls(text);
        let root = one_document::<Node>(&text, options(), |root| root.line)
            .map_err(|fault| likely_cause(&text, fault))?;
        let file = Self {
            text,
            root: root.ok_or_else(|| Fault::new(1, "the file is empty"))?,
        };
        file.refuse_hidden(&file.root, &offsets)?;
        refuse_empty(&file.root, "the file", file.root.line, literals)?;
        Ok(file)
    }

    /// A `String` takes any scalar as it was written, so a namespace called `no` or `123` needs no quotes.
    pub fn parse<T: DeserializeOwned>(&self) -> Read<Located<T>> {
        let root = one_document::<Located<T>>(&self.text, options(), |root| root.line)?;
        root.ok_or_else(|| Fault::new(1, "the file is empty"))
    }

    /// A scalar as it was written.
    pub fn text(&self, node: &Node) -> Read<Located<String>> {
        let value = match &node.shape {
            Shape::Word => self.spelling(node).into(),
            Shape::Text(text) => text.clone(),
            _ => return Err(Fault::new(node.line, "expected text, not a list or a map")),
        };
        Ok(Located {
            value,
            line: node.line,
        })
    }

    /// Booleans and common numbers are typed as in a manifest. Rarer forms are not: `1_000` and `0b1` stay text.
    pub fn json(&self, node: &Node) -> Value {
        match &node.shape {
            Shape::Null => Value::Null,
            Shape::Word => {
                let word = self.spelling(node);
                boolean(word)
                    .map(Value::Bool)
                    .or(number(word).map(Value::Number))
                    .unwrap_or(word.into())
            }
            Shape::Text(text) => text.as_str().into(),
            Shape::List(items) => items.iter().map(|item| self.json(item)).collect(),
            Shape::Map(entries) => entries
                .iter()
                .map(|entry| (entry.name.clone(), self.json(&entry.value)))
                .collect(),
        }
    }

    /// The line of the file that holds the given line of a value, counted from 1. Only `|` keeps a value's lines.
    pub fn line_within(&self, value: &Located<String>, line: usize) -> usize {
        let wanted = value
            .value
            .lines()
            .nth(line.saturating_sub(1))
            .map(str::trim);
        let mut lines = (1..).zip(self.text.lines()).skip(value.line - 1);
        lines
            .find(|(_, text)| Some(text.trim()) == wanted)
            .map_or(value.line, |(number, _)| number)
    }

    fn spelling(&self, node: &Node) -> &str {
        self.text.get(node.bytes.clone()).unwrap_or_default()
    }

    /// `escapes` are the places where a control character was written.
    fn refuse_hidden(&self, node: &Node, escapes: &[usize]) -> Read<()> {
        match &node.shape {
            Shape::Text(text) => {
                let spelling = self.spelling(node);
                let next_escape =
                    escapes.get(escapes.partition_point(|offset| *offset < node.bytes.start));
                let is_double_quoted =
                    spelling.starts_with('"') && spelling.ends_with('"') && spelling != text;
                if next_escape.is_some_and(|offset| node.bytes.contains(offset))
                    && !is_double_quoted
                {
                    return Err(Fault::new(node.line, "this value has a control character")
                        .hint("remove it, or write it as \\uXXXX inside double quotes"));
                }
                // In quotes or in a block, an odd space is meant.
                if spelling == text && !text.contains('\n') {
                    false_space(node.line, text)
                } else {
                    Ok(())
                }
            }
            Shape::List(items) => items
                .iter()
                .try_for_each(|item| self.refuse_hidden(item, escapes)),
            Shape::Map(entries) => entries.iter().try_for_each(|entry| {
                self.refuse_hidden(&entry.key, escapes)
                    .and_then(|()| self.refuse_hidden(&entry.value, escapes))
            }),
            Shape::Null | Shape::Word => Ok(()),
        }
    }
}

/// An empty rule looks like a rule and is none.
fn refuse_empty(node: &Node, name: &str, line: usize, literals: &[&str]) -> Read<()> {
    match &node.shape {
        Shape::Word => Ok(()),
        Shape::Text(text) if !text.trim().is_empty() => Ok(()),
        Shape::List(items) if !items.is_empty() => {
            let name = format!("an item of {name}");
            items
                .iter()
                .try_for_each(|item| refuse_empty(item, &name, item.line, literals))
        }
        Shape::Map(entries) if !entries.is_empty() => {
            entries.iter().try_for_each(|Entry { name, key, value }| {
                if literals.contains(&name.as_str()) && !matches!(value.shape, Shape::Null) {
                    return Ok(());
                }
                refuse_empty(value, &format!("`{name}`"), key.line, literals)
            })
        }
        _ => Err(Fault::new(line, format!("{name} is empty")).hint(FILL_OR_REMOVE)),
    }
}

fn boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Some(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(false)
        }
        _ => None,
    }
}

fn number(text: &str) -> Option<Number> {
    let octal = text.strip_prefix("0o").or(text.strip_prefix('0'));
    let (digits, radix) = text
        .strip_prefix("0x")
        .map(|hex| (hex, 16))
        .or(octal.map(|octal| (octal, 8)))
        .unwrap_or((text, 10));
    if radix != 10 && digits.starts_with(['-', '+']) {
        return None;
    }
    let whole = i64::from_str_radix(digits, radix).ok();
    whole
        .or(text.parse().ok())
        .map(Number::from)
        .or_else(|| Number::from_f64(text.parse().ok()?))
}
