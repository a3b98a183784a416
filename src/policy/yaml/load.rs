//! From parser events to a tree, within bounds.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::{Content, Entry, Fault, Node, Read, Style};
use crate::model::limits;

/// Far below the depth at which a document that embeds the policy could not be read back.
const DEEPEST: usize = 32;
/// What a node counts for beside its text, so that aliases of empty nodes are bounded too.
const NODE_BYTES: u64 = 16;

/// YAML takes these for letters. Pasted into `[a, b]`, one would make a rule that matches nothing.
fn false_space(line: usize, text: &str) -> Option<Fault> {
    let is_false = |c: &char| c.is_whitespace() && !c.is_ascii() || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}');
    let code = u32::from(text.chars().find(is_false)?);
    let fault = Fault::new(line, format!("there is a no-break or invisible space (U+{code:04X})"));
    Some(fault.hint("type an ordinary space there, or put the value in quotes if it is meant"))
}

pub fn document(text: &str) -> Read<Node> {
    load(text).map_err(|fault| {
        // After a colon it breaks the syntax, which the parser may notice only on the next line.
        let near = (1..).zip(text.lines()).take(fault.line).skip(fault.line.saturating_sub(2));
        let mut causes = near.filter_map(|(line, text)| false_space(line, text.split('#').next()?));
        causes.next().filter(|_| fault.message.starts_with("not YAML")).unwrap_or(fault)
    })
}

fn load(text: &str) -> Read<Node> {
    let mut loader = Loader { parser: Parser::new_from_str(text), anchors: HashMap::new(), size: 0, line: 1 };
    let mut root = None;
    loop {
        match loader.next()? {
            Event::StreamEnd => return root.ok_or_else(|| Fault::new(1, "the file is empty")),
            Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd | Event::Nothing => {}
            event => {
                let (node, _) = loader.node(event, 0)?;
                let line = node.line;
                if !node.is_null() && root.replace(node).is_some() {
                    return Err(Fault::new(line, "a second YAML document begins here").hint("join the two into one"));
                }
            }
        }
    }
}

struct Anchor {
    node: Node,
    size: u64,
    height: usize,
}

struct Loader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchor>,
    /// Of everything so far, with aliases expanded.
    size: u64,
    line: usize,
}

impl<'a> Loader<'a> {
    fn next(&mut self) -> Read<Event<'a>> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                Ok(event)
            }
            Some(Err(error)) => Err(Fault::new(error.marker().line(), format!("not YAML: {}", error.info()))),
            None => Ok(Event::StreamEnd),
        }
    }

    /// The node that begins with `event`, and how many levels it has below it.
    fn node(&mut self, event: Event<'a>, depth: usize) -> Read<(Node, usize)> {
        let (line, before) = (self.line, self.size);
        self.grow(NODE_BYTES, depth)?;
        let (content, height, anchor) = match event {
            Event::Alias(id) => return self.alias(id, depth),
            Event::Scalar(text, style, anchor, tag) => {
                self.grow(text.len() as u64, depth)?;
                false_space(line, &text).filter(|_| style == ScalarStyle::Plain).map_or(Ok(()), Err)?;
                (Content::Scalar { text: text.into_owned(), style: self.style(style, tag.as_deref())? }, 0, anchor)
            }
            Event::SequenceStart(anchor, None) => {
                let (items, height) = self.children(depth)?;
                (Content::List(items), height, anchor)
            }
            Event::MappingStart(anchor, None) => {
                let (items, height) = self.children(depth)?;
                (Content::Map(entries(&items)?), height, anchor)
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => return Err(self.unknown_tag()),
            _ => return Err(Fault::new(line, "not YAML: a value is missing")),
        };
        let node = Node { line, content: Rc::new(content) };
        if anchor != 0 {
            self.anchors.insert(anchor, Anchor { node: node.clone(), size: self.size - before, height });
        }
        Ok((node, height))
    }

    fn children(&mut self, depth: usize) -> Read<(Vec<Node>, usize)> {
        let (mut children, mut height) = (Vec::new(), 0);
        loop {
            match self.next()? {
                Event::SequenceEnd | Event::MappingEnd => return Ok((children, height)),
                event => {
                    let (child, below) = self.node(event, depth + 1)?;
                    height = height.max(below + 1);
                    children.push(child);
                }
            }
        }
    }

    fn alias(&mut self, id: usize, depth: usize) -> Read<(Node, usize)> {
        let anchor = self.anchors.get(&id).ok_or_else(|| Fault::new(self.line, "an alias contains itself"))?;
        let (node, size, height) = (Node { line: self.line, ..anchor.node.clone() }, anchor.size, anchor.height);
        self.grow(size, depth + height)?;
        Ok((node, height))
    }

    fn grow(&mut self, bytes: u64, depth: usize) -> Read<()> {
        self.size += bytes;
        if self.size > limits::ALIAS_FLOOR_BYTES {
            let limit = limits::ALIAS_FLOOR_BYTES / limits::MIB;
            return Err(Fault::new(self.line, format!("aliases expand past the limit of {limit} MiB")));
        }
        if depth > DEEPEST {
            return Err(Fault::new(self.line, format!("nested deeper than the limit of {DEEPEST} levels")));
        }
        Ok(())
    }

    fn style(&self, style: ScalarStyle, tag: Option<&Tag>) -> Read<Style> {
        match (style, tag) {
            (_, Some(tag)) if tag.is_yaml_core_schema() && tag.suffix == "str" => Ok(Style::Quoted),
            (_, Some(_)) => Err(self.unknown_tag()),
            (ScalarStyle::Plain, None) => Ok(Style::Plain),
            (ScalarStyle::Literal, None) => Ok(Style::Literal),
            _ => Ok(Style::Quoted),
        }
    }

    fn unknown_tag(&self) -> Fault {
        Fault::new(self.line, "YAML tags are not supported here").hint("put a value that begins with `!` in quotes")
    }
}

/// Pairs keys with values. Keys from a `<<` merge give way to those that are written out.
fn entries(items: &[Node]) -> Read<Vec<Entry>> {
    let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for [key, value] in items.as_chunks::<2>().0 {
        let Content::Scalar { text, style } = &*key.content else {
            return Err(key.fault("a key must be plain text"));
        };
        if !seen.insert(text) {
            return Err(key.fault(format!("duplicate key `{text}`")).hint("keep one: the second would hide the first"));
        }
        if text == "<<" && *style == Style::Plain {
            merged.extend(value.items().unwrap_or(std::slice::from_ref(value)));
        } else {
            entries.push(Entry { key: text.clone(), line: key.line, value: value.clone() });
        }
    }
    for source in merged {
        entries.extend(source.entries()?.iter().filter(|entry| seen.insert(&entry.key)).cloned());
    }
    Ok(entries)
}
