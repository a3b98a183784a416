//! Strict reads of a tree. Nothing empty is accepted, since an empty rule looks like a rule and is none.

use std::{fmt::Display, str::FromStr};

use serde_json::{Number, Value};

use super::{Content, Entry, Fault, Node, Read, Style};

impl Node {
    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.line, message)
    }

    fn plain(&self) -> Option<&str> {
        match &*self.content {
            Content::Scalar { text, style: Style::Plain } => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.plain(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    /// The line of the file that holds the given line of this text, counted from 1.
    pub fn line_of(&self, line_in_text: usize) -> usize {
        match &*self.content {
            Content::Scalar { style: Style::Literal, .. } => self.line + line_in_text,
            _ => self.line,
        }
    }

    /// Any scalar as it was written, so a namespace called `no` or `123` needs no quotes.
    pub fn text(&self) -> Read<&str> {
        match &*self.content {
            Content::Scalar { text, .. } if self.is_null() || text.trim().is_empty() => Err(self.empty()),
            Content::Scalar { text, .. } => Ok(text),
            _ => Err(self.fault("expected text, not a list or a map")),
        }
    }

    pub fn string(&self) -> Read<String> {
        self.text().map(Into::into)
    }

    pub fn parsed<T: FromStr<Err = String>>(&self) -> Read<T> {
        self.text()?.parse().map_err(|message: String| self.fault(message))
    }

    pub fn one_of<T: Display + Copy>(&self, choices: &[T]) -> Read<T> {
        let text = self.text()?;
        choices.iter().copied().find(|choice| choice.to_string().eq_ignore_ascii_case(text)).ok_or_else(|| {
            let choices: Vec<String> = choices.iter().map(T::to_string).collect();
            self.fault(format!("{text:?} is not one of {}", choices.join(", ")))
        })
    }

    pub fn flag(&self) -> Read<bool> {
        self.plain().and_then(boolean).ok_or_else(|| self.fault("expected true or false, without quotes"))
    }

    pub fn number(&self) -> Read<Number> {
        self.plain().and_then(number).ok_or_else(|| self.fault("expected a number, without quotes"))
    }

    pub fn count_from(&self, least: u32) -> Read<u32> {
        let count = self.text().ok().and_then(|text| text.parse().ok()).filter(|count| *count >= least);
        count.ok_or_else(|| self.fault(format!("expected a whole number, {least} or more")))
    }

    /// Booleans and common numbers are typed as in a manifest. Rarer forms are not: `1_000` and `0b1` stay text.
    pub fn json(&self) -> Value {
        match &*self.content {
            _ if self.is_null() => Value::Null,
            Content::Scalar { text, style: Style::Plain } => {
                boolean(text).map(Value::Bool).or(number(text).map(Value::Number)).unwrap_or(text.as_str().into())
            }
            Content::Scalar { text, .. } => text.as_str().into(),
            Content::List(items) => items.iter().map(Self::json).collect(),
            Content::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), entry.value.json())).collect(),
        }
    }

    pub fn items(&self) -> Option<&[Self]> {
        match &*self.content {
            Content::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn list<T>(&self, read: impl FnMut(&Self) -> Read<T>) -> Read<Vec<T>> {
        match self.items() {
            Some([]) => Err(self.empty()),
            Some(items) => items.iter().map(read).collect(),
            None => Err(self.fault("expected a list, such as [a, b]")),
        }
    }

    pub fn entries(&self) -> Read<&[Entry]> {
        match &*self.content {
            Content::Map(entries) if entries.is_empty() => Err(self.empty()),
            Content::Map(entries) => Ok(entries),
            _ => Err(self.fault("expected a map of `key: value` pairs")),
        }
    }

    /// A map that may have only the `known` keys.
    pub fn fields(&self, known: &[&str]) -> Read<Fields<'_>> {
        let entries = self.entries()?;
        match entries.iter().find(|entry| !known.contains(&entry.key.as_str())) {
            Some(entry) => Err(unknown_key(entry, known)),
            None => Ok(Fields { line: self.line, entries }),
        }
    }

    fn empty(&self) -> Fault {
        self.fault("the value is empty").hint(FILL_OR_REMOVE)
    }
}

const FILL_OR_REMOVE: &str = "give it a value, or remove it if no rule is meant";

fn unknown_key(entry: &Entry, known: &[&str]) -> Fault {
    let key: String = entry.key.chars().take(64).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&key.to_lowercase(), &name.to_lowercase());
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or(&"");
    Fault::new(entry.line, format!("unknown key `{key}`; the nearest known key is `{nearest}`"))
        .hint(format!("the keys at this level are {}", known.join(", ")))
}

pub struct Fields<'a> {
    line: usize,
    entries: &'a [Entry],
}

impl<'a> Fields<'a> {
    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&'a Node) -> Read<T>) -> Read<Option<T>> {
        let Some(entry) = self.entries.iter().find(|entry| entry.key == key) else { return Ok(None) };
        if entry.value.is_null() {
            return Err(Fault::new(entry.line, format!("`{key}` is empty")).hint(FILL_OR_REMOVE));
        }
        read(&entry.value).map(Some).map_err(|fault| Fault { message: format!("{key}: {}", fault.message), ..fault })
    }

    pub fn required<T>(&self, key: &str, read: impl FnOnce(&'a Node) -> Read<T>) -> Read<T> {
        self.optional(key, read)?.ok_or_else(|| Fault::new(self.line, format!("`{key}` is missing")))
    }

    pub fn or_default<T: Default>(&self, key: &str, read: impl FnOnce(&'a Node) -> Read<T>) -> Read<T> {
        Ok(self.optional(key, read)?.unwrap_or_default())
    }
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
    let whole = i64::from_str_radix(digits, radix).ok().filter(|_| radix == 10 || !digits.starts_with(['-', '+']));
    whole.or(text.parse().ok()).map(Number::from).or_else(|| Number::from_f64(text.parse().ok()?))
}
