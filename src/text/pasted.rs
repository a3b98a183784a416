//! What copying from a web page, or a wrong encoding on the way, leaves in a YAML file.

use std::fmt::Write;

use super::fault::{Fault, Read};

/// YAML takes these for letters. Pasted into `[a, b]`, one would make a rule that matches nothing.
pub fn false_space(line: usize, text: &str) -> Read<()> {
    let is_false = |c: &char| {
        c.is_whitespace() && !c.is_ascii() || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
    };
    let Some(space) = text.chars().find(is_false) else {
        return Ok(());
    };
    Err(Fault::new(
        line,
        format!(
            "there is a no-break or invisible space (U+{:04X})",
            u32::from(space)
        ),
    )
    .hint("type an ordinary space there, or put the value in quotes if it is meant"))
}

/// A better cause for a syntax error, which the parser may notice only on the line after what misled it.
pub fn likely_cause(text: &str, fault: Fault) -> Fault {
    if !fault.message.starts_with("not YAML") {
        return fault;
    }
    for (line, text) in (1..)
        .zip(text.lines())
        .take(fault.line)
        .skip(fault.line.saturating_sub(2))
    {
        if text.starts_with("```") {
            return Fault::new(line, "a Markdown code fence").hint("remove that line");
        }
        if let Err(space) = false_space(line, text.split('#').next().unwrap_or_default()) {
            return space;
        }
    }
    if fault.message.contains(" tab") {
        return fault.hint("YAML indents with spaces only");
    }
    fault
}

/// A text whose control characters, which YAML forbids, are spelled `\uXXXX`. In a comment or in double quotes, that
/// means the same.
pub struct Escaped {
    pub text: String,
    /// Where each escape begins, in order.
    pub offsets: Vec<usize>,
}

pub fn escape_controls(original: &str) -> Escaped {
    let mut escaped = Escaped {
        text: String::with_capacity(original.len()),
        offsets: Vec::new(),
    };
    for character in original.chars() {
        if matches!(character, '\t' | '\n' | ' '..='~' | '\u{85}' | '\u{a0}'..='\u{fffd}' | '\u{10000}'..)
        {
            escaped.text.push(character);
        } else {
            escaped.offsets.push(escaped.text.len());
            write!(escaped.text, "\\u{:04x}", u32::from(character)).ok();
        }
    }
    escaped
}
