//! One YAML document into a tree, and what to say when that fails.

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, Tag};

use super::{
    dialect,
    documents::Document,
    problem::{Parsed, Problem},
    scalar::Scalar,
    tree::Tree,
};
use crate::model::Code;

pub fn parse(document: &Document, tree: &mut Tree) -> Parsed<()> {
    if document.after_end {
        let cause =
            "kubectl would silently drop this text, which follows the `...` that ends a document";
        return Err(Problem::yaml(document.line, cause, "put `---` before it"));
    }
    check_characters(document)?;
    let mut respelled = dialect::respell(document.text, document.line)?;
    // kubectl ends every line, and with an explicit end the last block scalar is read like any other.
    respelled.text.push_str(if respelled.text.ends_with('\n') {
        "...\n"
    } else {
        "\n...\n"
    });
    build(&respelled.text, document, tree).map_err(|problem| match respelled.template {
        Some(line) if !problem.is_limit() => Problem::template(line),
        _ => problem,
    })
}

fn build(text: &str, document: &Document, tree: &mut Tree) -> Parsed<()> {
    let mut parser = Parser::new_from_str(text);
    while let Some(next) = parser.next_event() {
        let (event, span) = next.map_err(|error| explain(&error, document))?;
        let line = document.line + span.start.line().saturating_sub(1);
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                let scalar = match (tag.as_deref().map(core_tag), style) {
                    (None, ScalarStyle::Plain) | (Some(Some("merge")), _) if text == "<<" => {
                        tree.merge_key(anchor, line)?;
                        continue;
                    }
                    (None, ScalarStyle::Plain) => Scalar::plain(text.into_owned()),
                    (Some(Some(tag)), _) => {
                        Scalar::tagged(tag, text.into_owned()).ok_or_else(|| {
                            Problem::yaml(
                                line,
                                "a value does not fit its `!!` tag",
                                "remove the tag, or quote it too",
                            )
                        })?
                    }
                    _ => Scalar::Text(text.into_owned()),
                };
                tree.scalar(scalar, anchor, line)?;
            }
            Event::Alias(anchor) => tree.alias(anchor, line)?,
            Event::SequenceStart(anchor, _) => tree.open_list(anchor, line)?,
            Event::MappingStart(anchor, _) => tree.open_mapping(anchor, line)?,
            Event::SequenceEnd | Event::MappingEnd => tree.close()?,
            Event::DocumentStart(_) if tree.root.is_some() => {
                let cause =
                    "kubectl would silently drop this text, which follows a complete document";
                return Err(Problem::yaml(
                    line,
                    cause,
                    "indent it like the lines above, or put `---` before it",
                ));
            }
            Event::StreamEnd => break,
            _ => {}
        }
    }
    Ok(())
}

/// `int` for both `!!int` and `!<tag:yaml.org,2002:int>`.
fn core_tag(tag: &Tag) -> Option<&str> {
    if tag.is_yaml_core_schema() {
        Some(&tag.suffix)
    } else {
        tag.suffix.strip_prefix("tag:yaml.org,2002:")
    }
}

fn check_characters(document: &Document) -> Parsed<()> {
    let mut line = document.line;
    for character in document.text.chars() {
        let cause = match character {
            '\n' => {
                line += 1;
                continue;
            }
            '\u{85}' | '\u{2028}' | '\u{2029}' => {
                "a Unicode line separator, which only some YAML readers take as one"
            }
            '\t' | ' '..='~' | '\u{A0}'..='\u{FFFD}' | '\u{10000}'.. => continue,
            _ => "a control character",
        };
        return Err(Problem::yaml(
            line,
            cause,
            "remove it, or write it as \\uXXXX inside double quotes",
        ));
    }
    Ok(())
}

fn explain(error: &ScanError, document: &Document) -> Problem {
    let last = document.text.lines().count().saturating_sub(1);
    let index = error.marker().line().saturating_sub(1).min(last);
    let tabbed = |text: &str| text.trim_start_matches([' ', '-']).starts_with('\t');
    // The parser marks the start of the token that it could not finish, which may be above the tab.
    let reach = if error.info().contains("tab") {
        usize::MAX
    } else {
        1
    };
    if let Some(below) = document
        .text
        .lines()
        .skip(index)
        .take(reach)
        .position(tabbed)
    {
        return Problem::new(
            document.line + index + below,
            Code::TabIndentation,
            "a tab in the indentation",
            "YAML indents with spaces only",
        );
    }
    let line = document.line + index;
    // The one message of the parser that quotes the input does so after a colon.
    let cause = error
        .info()
        .split_once(": `")
        .map_or(error.info(), |(cause, _)| cause);
    // The parser often gives up a line or two after what misled it.
    let mut near = document
        .text
        .lines()
        .enumerate()
        .take(index + 1)
        .skip(index.saturating_sub(2));
    if let Some(problem) = near.find_map(|(at, text)| pasted(text, document.line + at)) {
        return problem;
    }
    match document.text.lines().nth(index) {
        Some(text) if text.contains("{{") && text.contains("}}") => Problem::template(line),
        Some(text) if text.starts_with("<<<<<<<") => {
            Problem::yaml(line, "a merge conflict marker", "resolve the conflict")
        }
        _ => Problem::yaml(
            line,
            format!("invalid YAML: {cause}"),
            "check the indentation and quotes at and above that line",
        ),
    }
}

/// What copying from a web page or another format leaves behind.
fn pasted(text: &str, line: usize) -> Option<Problem> {
    let (cause, hint) = match text.trim_start_matches(' ') {
        text if text.starts_with("```") => ("a Markdown code fence", "remove that line"),
        text if text.starts_with("//") => (
            "a `//` comment",
            "JSON has no comments, and YAML's start with `#`",
        ),
        text if text.starts_with('\u{A0}') || text.contains(":\u{A0}") => (
            "a no-break space where YAML needs a space",
            "replace it with an ordinary space",
        ),
        _ => return None,
    };
    Some(Problem::yaml(line, cause, hint))
}
