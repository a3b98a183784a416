//! Values and field changes as a reviewer reads them.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{Page, Tone};
use crate::document::FieldChange;

const INDENT: &str = "    ";

pub fn yaml(value: &Value) -> String {
    serde_yaml::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
}

/// A value that fits on the line of its path. Strings are quoted, so that `"1"` and `1` differ.
pub fn inline(value: &Value) -> Option<String> {
    let is_flat = |value: &Value| {
        !value.is_object()
            && !value.is_array()
            && value
                .as_str()
                .is_none_or(|text| !text.trim_end().contains('\n'))
    };
    let fits = match value {
        Value::Array(items) => items.iter().all(is_flat) && value.to_string().len() <= 60,
        Value::Object(fields) => fields.is_empty(),
        scalar => is_flat(scalar),
    };
    fits.then(|| value.to_string())
}

fn lines(value: &Value) -> String {
    value.as_str().map_or_else(|| yaml(value), Into::into)
}

pub fn field(page: &mut Page, change: &FieldChange) {
    let path = &change.path;
    match (&change.before, &change.after) {
        (Some(before), Some(after)) => match inline(before).zip(inline(after)) {
            Some((before, after)) => page.line(
                Tone::Caution,
                format_args!("{INDENT}~ {path}: {before} -> {after}"),
            ),
            None => {
                page.line(Tone::Caution, format_args!("{INDENT}~ {path}:"));
                by_line(page, &lines(before), &lines(after));
            }
        },
        (None, Some(value)) => whole(page, Tone::Good, '+', path, value),
        (Some(value), None) => whole(page, Tone::Bad, '-', path, value),
        (None, None) => {}
    }
}

fn whole(page: &mut Page, tone: Tone, sign: char, path: &str, value: &Value) {
    match inline(value) {
        Some(text) => page.line(tone, format_args!("{INDENT}{sign} {path}: {text}")),
        None => {
            page.line(tone, format_args!("{INDENT}{sign} {path}:"));
            lines(value)
                .split_terminator('\n')
                .for_each(|line| page.line(tone, format_args!("{INDENT}  {sign} {line}")));
        }
    }
}

fn by_line(page: &mut Page, before: &str, after: &str) {
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_lines(before, after);
    for (index, hunk) in diff.grouped_ops(2).iter().enumerate() {
        if index > 0 {
            page.line(Tone::Faint, format_args!("{INDENT}    ..."));
        }
        for change in hunk
            .iter()
            .flat_map(|operation| diff.iter_changes(operation))
        {
            let (tone, sign) = match change.tag() {
                ChangeTag::Equal => (Tone::Faint, ' '),
                ChangeTag::Delete => (Tone::Bad, '-'),
                ChangeTag::Insert => (Tone::Good, '+'),
            };
            let unended =
                if change.missing_newline() && before.ends_with('\n') != after.ends_with('\n') {
                    " (no final newline)"
                } else {
                    ""
                };
            page.line(
                tone,
                format_args!(
                    "{INDENT}  {sign} {}{unended}",
                    change.value().trim_end_matches('\n')
                ),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_text_shows_only_the_lines_around_its_change() {
        let text = |middle: &str| json!(format!("1\n2\n3\n4\n{middle}\n6\n7\n8\n"));
        let mut page = Page::default();
        field(
            &mut page,
            &FieldChange {
                path: ".data.conf".into(),
                before: Some(text("old")),
                after: Some(text("new\u{1b}[0m")),
            },
        );
        insta::assert_snapshot!(anstream::adapter::strip_str(page.as_str()).to_string().replace(INDENT, "|"), @r"
        |~ .data.conf:
        ||3
        ||4
        |  - old
        |  + new\u{1b}[0m
        ||6
        ||7
        ");
    }
}
