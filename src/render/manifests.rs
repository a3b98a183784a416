//! Objects as YAML that kubectl reads back unchanged, and that is safe to print.
//!
//! A general YAML writer leaves `on` and `0644` unquoted, and kubectl takes those for a boolean and a number.

use std::fmt::Write;

use serde_json::Value;

use super::{Page, page::is_hidden};
use crate::manifest::is_plain_text;

/// YAML allows an implicit key 1024 characters.
const LONGEST_KEY: usize = 1000;

pub fn manifests(objects: &[Value]) -> Page {
    let mut text = String::new();
    for object in objects {
        text += "---\n";
        node(&mut text, object, 0);
    }
    Page::verbatim(text)
}

/// Writes `value` and a line break. Its first line is begun already, and the others are indented by `indent`.
fn node(text: &mut String, value: &Value, indent: usize) {
    let pad = " ".repeat(indent);
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (index, (key, value)) in fields.iter().enumerate() {
                *text += if index == 0 { "" } else { &pad };
                *text += &match string(key) {
                    key if key.len() > LONGEST_KEY => format!("? {key}\n{pad}:"),
                    key => format!("{key}:"),
                };
                let has_lines = value.as_object().is_some_and(|it| !it.is_empty())
                    || value.as_array().is_some_and(|it| !it.is_empty());
                *text += &if has_lines {
                    format!("\n{pad}  ")
                } else {
                    " ".into()
                };
                node(text, value, indent + 2);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                *text += if index == 0 { "" } else { &pad };
                *text += "- ";
                node(text, item, indent + 2);
            }
        }
        Value::String(lines) if fits_a_block(lines) => {
            *text += if lines.ends_with('\n') { "|\n" } else { "|-\n" };
            for line in lines.lines() {
                *text += &if line.is_empty() {
                    "\n".into()
                } else {
                    format!("{pad}{line}\n")
                };
            }
        }
        Value::String(line) => *text += &format!("{}\n", string(line)),
        other => *text += &format!("{other}\n"),
    }
}

fn needs_escape(c: char) -> bool {
    is_hidden(c) || matches!(c, '\u{fffe}' | '\u{ffff}')
}

fn fits_a_block(text: &str) -> bool {
    let is_safe = |line: &str| {
        !line.ends_with(' ') && !line.contains(needs_escape) && !line.trim_start().starts_with("::")
    };
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && text.split('\n').all(is_safe)
}

fn string(text: &str) -> String {
    let is_simple = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./:@=".contains(c))
        && !text.ends_with(':');
    if is_simple && is_plain_text(text) {
        return text.into();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted += "\\n",
            '\t' => quoted += "\\t",
            _ if needs_escape(c) => drop(write!(quoted, "\\u{:04x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::Reader;

    const PIECES: [&str; 30] = [
        "on", "y", "No", "0644", "1e3", "null", "~", "<<", "a", "a:", ": ", " #", "- ", "---",
        "\n", "\n", "\n", " ", "\t", "\r", "\"", "'", "\\", "\u{85}", "\u{1b}", "\u{202e}",
        "\u{feff}", "日本", "🙂", "12:30",
    ];

    fn text(random: &mut fastrand::Rng) -> String {
        (0..random.usize(0..5))
            .map(|_| PIECES[random.usize(..PIECES.len())])
            .collect()
    }

    fn value(random: &mut fastrand::Rng, depth: usize) -> Value {
        match random.usize(..if depth == 0 { 4 } else { 7 }) {
            0 => [
                json!(true),
                json!(-7),
                json!(0.25),
                json!(9_007_199_254_740_993_i64),
            ][random.usize(..4)]
            .clone(),
            1..=3 => text(random).into(),
            4 => (0..random.usize(0..3))
                .map(|_| value(random, depth - 1))
                .collect(),
            _ => Value::Object(
                (0..random.usize(0..4))
                    .map(|_| (text(random), value(random, depth - 1)))
                    .collect(),
            ),
        }
    }

    #[test]
    fn any_object_is_read_back_as_it_was() {
        for seed in 0..1500 {
            let spec =
                json!({"a": value(&mut fastrand::Rng::with_seed(seed), 4), "k".repeat(1100): [1]});
            let object = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec});
            let page = manifests(std::slice::from_ref(&object));
            assert!(!page.as_str().replace('\n', "").contains(is_hidden));
            let mut reader = Reader::default();
            reader.read("w.yaml", page.as_str().as_bytes());
            let read = reader
                .finish()
                .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{}", page.as_str()));
            assert_eq!(
                read.objects[0].object,
                object,
                "seed {seed}:\n{}",
                page.as_str()
            );
        }
    }
}
