//! YAML files in our own formats. They hold rules, so whatever could leave a rule off by accident is an error.

use serde::de::DeserializeOwned;
use serde_json::{Number, Value};
use serde_saphyr::Options;

use super::{
    fault::{Fault, Read},
    node::{Entry, Node, Shape},
    yaml::{Located, bounded, one_document},
};

/// Far below the depth at which a document that embeds the file could not be read back.
const DEEPEST: usize = 33;
const FILL_OR_REMOVE: &str = "give it a value, or remove it if no rule is meant";

/// One document, with no repeated key, empty value, unknown tag or invisible space.
pub struct StrictYaml<'a> {
    text: &'a str,
    pub root: Node,
}

fn options() -> Options {
    let mut options = bounded(DEEPEST);
    options.reject_unsupported_tags = true;
    options
}

impl<'a> StrictYaml<'a> {
    /// The keys in `literals` hold data and not rules, so `""`, `[]` and `{}` are values there.
    pub fn read(text: &'a str, literals: &[&str]) -> Read<Self> {
        let root = one_document::<Node>(text, options(), |root| root.line).map_err(|fault| blame_space(text, fault))?;
        let file = Self { text, root: root.ok_or_else(|| Fault::new(1, "the file is empty"))? };
        file.refuse_false_spaces(&file.root)?;
        refuse_empty(&file.root, "the file", file.root.line, literals)?;
        Ok(file)
    }

    /// A `String` takes any scalar as it was written, so a namespace called `no` or `123` needs no quotes.
    pub fn parse<T: DeserializeOwned>(&self) -> Read<Located<T>> {
        let root = one_document::<Located<T>>(self.text, options(), |root| root.line)?;
        root.ok_or_else(|| Fault::new(1, "the file is empty"))
    }

    /// Booleans and common numbers are typed as in a manifest. Rarer forms are not: `1_000` and `0b1` stay text.
    pub fn json(&self, node: &Node) -> Value {
        match &node.shape {
            Shape::Null => Value::Null,
            Shape::Word => {
                let word = self.spelling(node);
                boolean(word).map(Value::Bool).or(number(word).map(Value::Number)).unwrap_or(word.into())
            }
            Shape::Text(text) => text.as_str().into(),
            Shape::List(items) => items.iter().map(|item| self.json(item)).collect(),
            Shape::Map(entries) => entries.iter().map(|entry| (entry.name.clone(), self.json(&entry.value))).collect(),
        }
    }

    /// The line of the file that holds the given line of a value, counted from 1. Only `|` keeps a value's lines.
    pub fn line_within(&self, value: &Located<String>, line: usize) -> usize {
        let wanted = value.value.lines().nth(line.saturating_sub(1)).map(str::trim);
        let mut lines = (1..).zip(self.text.lines()).skip(value.line - 1);
        lines.find(|(_, text)| Some(text.trim()) == wanted).map_or(value.line, |(number, _)| number)
    }

    fn spelling(&self, node: &Node) -> &str {
        self.text.get(node.bytes.clone()).unwrap_or_default()
    }

    fn refuse_false_spaces(&self, node: &Node) -> Read<()> {
        match &node.shape {
            // In quotes or in a block, it is meant.
            Shape::Text(text) if text == self.spelling(node) && !text.contains('\n') => false_space(node.line, text),
            Shape::List(items) => items.iter().try_for_each(|item| self.refuse_false_spaces(item)),
            Shape::Map(entries) => entries.iter().try_for_each(|entry| {
                self.refuse_false_spaces(&entry.key).and_then(|()| self.refuse_false_spaces(&entry.value))
            }),
            _ => Ok(()),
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
            items.iter().try_for_each(|item| refuse_empty(item, &name, item.line, literals))
        }
        Shape::Map(entries) if !entries.is_empty() => entries.iter().try_for_each(|Entry { name, key, value }| {
            if literals.contains(&name.as_str()) && !matches!(value.shape, Shape::Null) {
                return Ok(());
            }
            refuse_empty(value, &format!("`{name}`"), key.line, literals)
        }),
        _ => Err(Fault::new(line, format!("{name} is empty")).hint(FILL_OR_REMOVE)),
    }
}

/// YAML takes these for letters. Pasted into `[a, b]`, one would make a rule that matches nothing.
fn false_space(line: usize, text: &str) -> Read<()> {
    let is_false = |c: &char| c.is_whitespace() && !c.is_ascii() || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}');
    let Some(space) = text.chars().find(is_false) else { return Ok(()) };
    Err(Fault::new(line, format!("there is a no-break or invisible space (U+{:04X})", u32::from(space)))
        .hint("type an ordinary space there, or put the value in quotes if it is meant"))
}

/// After a colon such a space breaks the syntax, which the parser may notice only on the next line.
fn blame_space(text: &str, fault: Fault) -> Fault {
    if !fault.message.starts_with("not YAML") {
        return fault;
    }
    let mut near = (1..).zip(text.lines()).take(fault.line).skip(fault.line.saturating_sub(2));
    near.find_map(|(line, text)| false_space(line, text.split('#').next()?).err()).unwrap_or(fault)
}

fn boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

fn number(text: &str) -> Option<Number> {
    let octal = text.strip_prefix("0o").or(text.strip_prefix('0'));
    let (digits, radix) =
        text.strip_prefix("0x").map(|hex| (hex, 16)).or(octal.map(|octal| (octal, 8))).unwrap_or((text, 10));
    if radix != 10 && digits.starts_with(['-', '+']) {
        return None;
    }
    let whole = i64::from_str_radix(digits, radix).ok();
    whole.or(text.parse().ok()).map(Number::from).or_else(|| Number::from_f64(text.parse().ok()?))
}
