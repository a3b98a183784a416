//! One document, built from a parser's events within the limits.
//!
//! Aliases share their node and every node knows its expanded size, so a bomb is refused before it is expanded.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use serde_json::Value;

use super::{
    problem::{Parsed, Problem},
    scalar::Scalar,
};
use crate::model::{Code, limits};

/// A small mapping takes far more memory than its text. Aliases pay this much more for each that they copy.
const MAPPING_SURCHARGE: u64 = 24;

pub struct Node {
    pub line: usize,
    /// Bytes of compact JSON, escapes aside.
    pub size: u64,
    mappings: u64,
    height: usize,
    pub shape: Shape,
}

pub enum Shape {
    Scalar(Scalar),
    List(Vec<Rc<Node>>),
    Mapping(BTreeMap<String, Rc<Node>>),
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries()?.get(key).map(Rc::as_ref)
    }

    pub fn entries(&self) -> Option<&BTreeMap<String, Rc<Self>>> {
        if let Shape::Mapping(entries) = &self.shape {
            Some(entries)
        } else {
            None
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Shape::Scalar(Scalar::Text(text)) = &self.shape {
            Some(text)
        } else {
            None
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.shape, Shape::Scalar(Scalar::Null))
    }

    pub fn to_value(&self) -> Value {
        match &self.shape {
            Shape::Scalar(scalar) => scalar.to_value(),
            Shape::List(items) => items.iter().map(|item| item.to_value()).collect(),
            Shape::Mapping(entries) => entries
                .iter()
                .map(|(key, node)| (key.clone(), node.to_value()))
                .collect(),
        }
    }
}

enum Key {
    Name(String, usize),
    Merge,
}

/// A collection whose end is still to come.
struct Open {
    node: Node,
    anchor: usize,
    key: Option<Key>,
    /// The line of each key that was written out, as opposed to merged in.
    written: HashMap<String, usize>,
}

pub struct Tree {
    open: Vec<Open>,
    anchors: HashMap<usize, Rc<Node>>,
    pub root: Option<Rc<Node>>,
    /// How many more bytes aliases may expand to.
    pub alias_budget: u64,
    /// Lines of keys whose value a later `<<` replaced.
    pub overridden: Vec<usize>,
    /// Of a key that is written twice, the last counts.
    pub allows_duplicate_keys: bool,
}

/// An `anchor` of 0 is none.
impl Tree {
    pub fn new(alias_budget: u64) -> Self {
        Self {
            open: Vec::new(),
            anchors: HashMap::new(),
            root: None,
            alias_budget,
            overridden: Vec::new(),
            allows_duplicate_keys: false,
        }
    }

    pub fn scalar(&mut self, scalar: Scalar, anchor: usize, line: usize) -> Parsed<()> {
        let node = Node {
            line,
            size: scalar.size(),
            mappings: 0,
            height: 0,
            shape: Shape::Scalar(scalar),
        };
        self.finish(node, anchor)
    }

    /// An unquoted `<<`, which is special only as a key.
    pub fn merge_key(&mut self, anchor: usize, line: usize) -> Parsed<()> {
        match self.open.last_mut() {
            Some(open) if open.key.is_none() && open.node.entries().is_some() => {
                open.key = Some(Key::Merge)
            }
            _ => self.scalar(Scalar::Text("<<".into()), anchor, line)?,
        }
        Ok(())
    }

    pub fn open_list(&mut self, anchor: usize, line: usize) -> Parsed<()> {
        self.begin(
            Node {
                line,
                size: 1,
                mappings: 0,
                height: 1,
                shape: Shape::List(Vec::new()),
            },
            anchor,
        )
    }

    pub fn open_mapping(&mut self, anchor: usize, line: usize) -> Parsed<()> {
        self.begin(
            Node {
                line,
                size: 1,
                mappings: 1,
                height: 1,
                shape: Shape::Mapping(BTreeMap::new()),
            },
            anchor,
        )
    }

    pub fn close(&mut self) -> Parsed<()> {
        self.open
            .pop()
            .map_or(Ok(()), |open| self.finish(open.node, open.anchor))
    }

    pub fn alias(&mut self, anchor: usize, line: usize) -> Parsed<()> {
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            return Err(Problem::yaml(
                line,
                "an alias is inside its own anchor",
                "write the value out",
            ));
        };
        if self.open.len() + node.height > limits::DEPTH {
            return Err(Problem::too_deep(line));
        }
        let cost = node.size + node.mappings * MAPPING_SURCHARGE;
        self.alias_budget = self.alias_budget.checked_sub(cost).ok_or_else(|| {
            let (factor, floor) = (
                limits::ALIAS_FACTOR,
                limits::ALIAS_FLOOR_BYTES / limits::MIB,
            );
            let cause = format!(
                "alias expansion is past the limit of {factor} times the input or {floor} MiB"
            );
            Problem::limit(line, cause, "use fewer aliases")
        })?;
        self.attach(node, line)
            .map_err(|problem| problem.through_alias())
    }

    fn begin(&mut self, node: Node, anchor: usize) -> Parsed<()> {
        if self.open.len() >= limits::DEPTH {
            return Err(Problem::too_deep(node.line));
        }
        self.open.push(Open {
            node,
            anchor,
            key: None,
            written: HashMap::new(),
        });
        Ok(())
    }

    fn finish(&mut self, node: Node, anchor: usize) -> Parsed<()> {
        let (line, node) = (node.line, Rc::new(node));
        if anchor != 0 {
            self.anchors.insert(anchor, Rc::clone(&node));
        }
        self.attach(node, line)
    }

    fn attach(&mut self, child: Rc<Node>, line: usize) -> Parsed<()> {
        match self.open.last_mut() {
            Some(parent) => {
                if self.allows_duplicate_keys {
                    parent.written.clear();
                }
                parent.add(child, line, &mut self.overridden)?
            }
            None => self.root = Some(child),
        }
        self.check_size()
    }

    /// Only the top-level `items` may outgrow an object.
    fn check_size(&self) -> Parsed<()> {
        let in_items =
            |root: &Open| matches!(&root.key, Some(Key::Name(name, _)) if name == "items");
        let (line, size) = match self.open.as_slice() {
            [] => return Ok(()),
            [root] => (
                root.node.line,
                root.node
                    .size
                    .saturating_sub(root.node.get("items").map_or(0, |all| all.size)),
            ),
            [
                root,
                Open {
                    node:
                        Node {
                            shape: Shape::List(items),
                            ..
                        },
                    ..
                },
            ] if in_items(root) => match items.last() {
                Some(last) if items.len() > limits::OBJECTS => {
                    return Err(Problem::too_many(last.line));
                }
                Some(last) => (last.line, last.size),
                None => return Ok(()),
            },
            [root, _, object, inner @ ..] if in_items(root) => {
                (object.node.line, inner.last().unwrap_or(object).node.size)
            }
            [root, .., last] => (root.node.line, last.node.size),
        };
        if size > limits::OBJECT_BYTES {
            Err(Problem::too_large(line))
        } else {
            Ok(())
        }
    }
}

impl Open {
    fn add(&mut self, child: Rc<Node>, line: usize, overridden: &mut Vec<usize>) -> Parsed<()> {
        if self.key.is_none() && self.node.entries().is_some() {
            self.key = Some(Key::Name(key_of(&child, line)?, line));
            return Ok(());
        }
        if matches!(&child.shape, Shape::Scalar(scalar) if !scalar.fits_json()) {
            return Err(Problem::yaml(
                line,
                "JSON has no infinite number and no not-a-number",
                "quote the value",
            ));
        }
        match self.key.take() {
            Some(Key::Merge) => return self.merge(&child, line, overridden),
            Some(Key::Name(name, line)) => {
                if let Some(first) = self.written.insert(name.clone(), line) {
                    let cause = format!("a duplicate key: the same key is on line {first}");
                    let hint =
                        "keep one of them; if two objects ran together, put `---` between them";
                    return Err(Problem::new(line, Code::DuplicateKey, cause, hint));
                }
                self.put(name, child);
            }
            None => self.put(String::new(), child),
        }
        Ok(())
    }

    fn put(&mut self, name: String, child: Rc<Node>) {
        let node = &mut self.node;
        node.size += child.size + 1;
        node.mappings += child.mappings;
        node.height = node.height.max(child.height + 1);
        match &mut node.shape {
            Shape::Mapping(entries) => {
                let key_size = name.len() as u64 + 3;
                node.size += key_size;
                if let Some(replaced) = entries.insert(name, child) {
                    node.size -= key_size + replaced.size + 1;
                    node.mappings -= replaced.mappings;
                }
            }
            Shape::List(items) => items.push(child),
            Shape::Scalar(_) => {}
        }
    }

    /// The first of several sources wins. Unlike in the YAML standard, a merge also replaces the keys above it.
    fn merge(
        &mut self,
        sources: &Rc<Node>,
        line: usize,
        overridden: &mut Vec<usize>,
    ) -> Parsed<()> {
        let sources = if let Shape::List(items) = &sources.shape {
            items.as_slice()
        } else {
            std::slice::from_ref(sources)
        };
        for source in sources.iter().rev() {
            let Some(entries) = source.entries() else {
                return Err(Problem::yaml(
                    line,
                    "`<<` needs a mapping or a list of mappings",
                    "quote it if it is a key",
                ));
            };
            for (name, child) in entries {
                overridden.extend(self.written.get(name));
                self.put(name.clone(), Rc::clone(child));
            }
        }
        Ok(())
    }
}

fn key_of(node: &Node, line: usize) -> Parsed<String> {
    let key = if let Shape::Scalar(scalar) = &node.shape {
        scalar.to_key()
    } else {
        None
    };
    key.ok_or_else(|| Problem::yaml(line, "a key is null, a list or a mapping", "quote it"))
}
