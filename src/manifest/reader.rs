//! Collects the objects of any number of files, and everything that is wrong with them.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    documents,
    json::{self, Failure},
    object::{self, Findings, Type},
    problem::{Parsed, Problem},
    tree::{Node, Shape, Tree},
    yaml,
};
use crate::{
    model::{Code, Error, Json, ObjectId, Result, limits},
    text::decode_text,
};

/// The annotation that makes an object a Helm hook.
pub const HOOK_EVENTS: &str = "helm.sh/hook";

/// Nobody reads more, and input that is all problems must not fill memory with them.
const MOST_REPORTED: usize = 100;

#[derive(Debug, Clone)]
pub struct Manifests {
    /// In input order.
    pub objects: Vec<Located>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Located {
    pub object: Value,
    pub file: String,
    pub line: usize,
}

#[derive(Default)]
pub struct Reader {
    objects: Vec<Located>,
    /// A hook may share its name with an ordinary object, or with a hook for other events.
    places: HashMap<(ObjectId, Option<String>), String>,
    is_for_charts: bool,
    problems: Vec<Error>,
    warnings: Vec<String>,
    files: Vec<String>,
    input_bytes: u64,
    alias_bytes: u64,
    /// A limit was passed, so reading on would only cost time.
    stopped: bool,
}

impl Reader {
    /// For what a chart renders, which its user cannot mend. As in Helm, the last of two equal keys counts, and an
    /// object that is rendered twice in the same way is one.
    pub fn for_charts() -> Self {
        Self {
            is_for_charts: true,
            ..Self::default()
        }
    }

    pub fn read(&mut self, name: &str, bytes: &[u8]) {
        if self.stopped {
            return;
        }
        self.files.push(name.into());
        self.input_bytes += bytes.len() as u64;
        if self.input_bytes > limits::MANIFEST_BYTES {
            let cause = format!(
                "the manifests are past the limit of {} MiB",
                limits::MANIFEST_BYTES / limits::MIB
            );
            return self.report(name, Problem::limit(1, cause, "split the release"));
        }
        match decode_text(name, bytes) {
            Ok(text) => self.read_text(name, &text),
            Err(error) => self.record(error),
        }
    }

    /// For a command's output. One that failed often prints nothing, or only comments, and taking that for "no
    /// objects" would drop all of its objects from the release.
    pub fn read_output(&mut self, name: &str, bytes: &[u8]) {
        if self.read_finds_nothing(name, bytes) {
            self.record(no_objects(format!("{name}:1: there are no objects in it")));
        }
    }

    /// For a file that was named by itself. It may be empty on purpose, or because its command failed.
    pub fn read_named(&mut self, name: &str, bytes: &[u8]) {
        if self.read_finds_nothing(name, bytes) {
            self.warn(name, 1, "there are no objects in it; if a command made it, check that the command succeeded");
        }
    }

    fn read_finds_nothing(&mut self, name: &str, bytes: &[u8]) -> bool {
        let (objects, problems) = (self.objects.len(), self.problems.len());
        self.read(name, bytes);
        self.objects.len() == objects && self.problems.len() == problems
    }

    /// How many objects it has read so far.
    pub fn count(&self) -> usize {
        self.objects.len()
    }

    pub fn finish(self) -> Result<Manifests> {
        Error::all(self.problems)?;
        if self.objects.is_empty() {
            let message = match self.files.as_slice() {
                [file] => format!("{file}:1: there are no objects in it"),
                files => format!("there are no objects in the {} files given", files.len()),
            };
            return Err(no_objects(message));
        }
        Ok(Manifests {
            objects: self.objects,
            warnings: self.warnings,
        })
    }

    /// As for kubectl, what starts with `{` is JSON for as long as it parses, and the rest is YAML.
    fn read_text(&mut self, file: &str, text: &str) {
        let (mut rest, mut line, mut not_json) = (text, 1, None);
        while !self.stopped && rest.trim_start().starts_with('{') {
            let mut tree = Tree::new(0);
            match json::parse(rest, line, &mut tree) {
                Ok(after) => (rest, line) = after,
                Err(Failure::Content(problem)) => return self.report(file, problem),
                Err(Failure::Syntax(problem)) => {
                    if rest
                        .trim_start()
                        .trim_start_matches('{')
                        .trim_start()
                        .starts_with('"')
                    {
                        not_json = Some(problem);
                    }
                    break;
                }
            }
            self.take(file, &tree);
        }
        for document in documents::split(rest, line) {
            if self.stopped {
                return;
            }
            let allowed = (self.input_bytes * limits::ALIAS_FACTOR).max(limits::ALIAS_FLOOR_BYTES);
            let mut tree = Tree::new(allowed.saturating_sub(self.alias_bytes));
            tree.allows_duplicate_keys = self.is_for_charts;
            let parsed = yaml::parse(&document, &mut tree);
            self.alias_bytes = allowed - tree.alias_budget;
            match (parsed, not_json.take()) {
                (Ok(()), _) => self.take(file, &tree),
                (Err(as_yaml), Some(as_json)) if as_yaml.is_syntax() => self.report(file, as_json),
                (Err(problem), _) => self.report(file, problem),
            }
        }
    }

    fn take(&mut self, file: &str, tree: &Tree) {
        for line in &tree.overridden {
            self.warn(
                file,
                *line,
                "as in kubectl, the `<<` below replaces this key; put `<<` first to keep it",
            );
        }
        if let Some(root) = tree.root.as_deref().filter(|root| !root.is_null())
            && let Err(problem) = self.take_document(file, root)
        {
            self.report(file, problem);
        }
    }

    fn take_document(&mut self, file: &str, root: &Node) -> Parsed<()> {
        // `helm template oci://…` prints these two lines before the manifests.
        if root
            .entries()
            .is_some_and(|entries| entries.keys().eq(["Digest", "Pulled"]))
        {
            return Ok(());
        }
        let declared = object::type_of(root, None, file)?;
        let (Some(items), Some(kind)) = (root.get("items"), declared.kind.strip_suffix("List"))
        else {
            return self.take_object(file, root, declared);
        };
        let inherited = (!kind.is_empty()).then_some(Type { kind, ..declared });
        let items = match &items.shape {
            Shape::List(items) => items.as_slice(),
            _ if items.is_null() => &[],
            _ => {
                return Err(Problem::object(
                    items.line,
                    "items is not a list",
                    "start each item with `- `",
                ));
            }
        };
        for item in items {
            if self.stopped {
                break;
            }
            let taken = object::type_of(item, inherited, file)
                .and_then(|declared| self.take_object(file, item, declared));
            taken.unwrap_or_else(|problem| self.report(file, problem));
        }
        Ok(())
    }

    fn take_object(&mut self, file: &str, node: &Node, declared: Type) -> Parsed<()> {
        let line = node.line;
        if node.get("items").is_some() {
            return Err(if declared.kind.ends_with("List") {
                Problem::object(
                    line,
                    "a List inside a List",
                    "move its items into the outer List",
                )
            } else {
                let cause = format!(
                    "kubectl would take this {} for a list, since it has `items`",
                    declared.kind
                );
                Problem::object(
                    line,
                    cause,
                    "check the indentation of `items`, or use `kind: List`",
                )
            });
        }
        if self.objects.len() >= limits::OBJECTS {
            return Err(Problem::too_many(line));
        }
        let mut findings = Findings::default();
        let object = object::clean(node, declared, &mut findings)?;
        findings
            .problems
            .into_iter()
            .for_each(|problem| self.report(file, problem));
        findings
            .warnings
            .iter()
            .for_each(|(line, warning)| self.warn(file, *line, warning));
        let id = ObjectId::of(&object);
        let key = (id.clone(), object.annotation(HOOK_EVENTS).map(Into::into));
        if let Some(first) = self.places.get(&key) {
            if self.is_for_charts && self.objects.iter().any(|other| other.object == object) {
                return Ok(());
            }
            let cause = format!("{id} is defined twice: it is also at {first}");
            return Err(Problem::new(
                line,
                Code::DuplicateObject,
                cause,
                "keep one definition of each object",
            ));
        }
        self.places.insert(key, format!("{file}:{line}"));
        self.objects.push(Located {
            object,
            file: file.into(),
            line,
        });
        Ok(())
    }

    fn warn(&mut self, file: &str, line: usize, warning: &str) {
        if self.warnings.len() < MOST_REPORTED {
            self.warnings.push(format!("{file}:{line}: {warning}"));
        }
    }

    fn report(&mut self, file: &str, problem: Problem) {
        let is_limit = problem.is_limit();
        self.record(problem.in_file(file));
        self.stopped |= is_limit;
    }

    fn record(&mut self, error: Error) {
        if self.stopped {
            return;
        }
        self.stopped = self.problems.len() + 1 >= MOST_REPORTED;
        let last = || Error {
            message: format!("{} (reading stopped here)", error.message),
            ..error.clone()
        };
        self.problems
            .push(if self.stopped { last() } else { error });
    }
}

fn no_objects(message: String) -> Error {
    Error::input(Code::EmptyInput, message).hint(
        "if a command made the input, check that it succeeded; `retire --all` removes a release",
    )
}
