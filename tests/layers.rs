//! The shape of `src`: imports point down the list in `src/lib.rs`, they form no circle, and the lower layers do no I/O.
//!
//! An import counts against the file that defines the name, however many `mod.rs` pass it on. Test-only code is exempt.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use proc_macro2::{TokenStream, TokenTree};
use syn::{Attribute, Item, UseTree, Visibility, visit::Visit};

/// Such as `["engine", "plan"]`.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    children: Vec<String>,
    defines: BTreeSet<String>,
    /// What each `use` names, by the name that it has here.
    uses: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path in its code, and every `use` that is not a re-export.
    mentions: BTreeSet<Segments>,
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.path().is_ident("cfg")
            && attribute
                .parse_args::<syn::Ident>()
                .is_ok_and(|word| word == "test")
    })
}

impl Module {
    fn add_use(&mut self, mut path: Segments, tree: &UseTree, is_re_export: bool) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree, is_re_export);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.add_use(path.clone(), tree, is_re_export));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(plain) => (&plain.ident, None),
            UseTree::Rename(renamed) => (&renamed.ident, Some(renamed.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
            if !is_re_export {
                self.mentions.insert(path.clone());
            }
        }
        self.uses
            .insert(alias.unwrap_or_else(|| path.last().unwrap().clone()), path);
    }

    /// The arguments of a macro are not parsed, so paths are picked out of their tokens.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Segments::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => colons += 1,
                TokenTree::Ident(word) => {
                    if colons != 2 {
                        path.clear();
                    }
                    colons = 0;
                    path.push(word.to_string());
                    if path.len() > 1 {
                        self.mentions.insert(path.clone());
                    }
                }
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                _ => path.clear(),
            }
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = match item {
            Item::Const(item) => (&item.attrs, Some(&item.ident)),
            Item::Enum(item) => (&item.attrs, Some(&item.ident)),
            Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
            Item::Impl(item) => (&item.attrs, None),
            Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
            Item::Mod(item) => (&item.attrs, None),
            Item::Static(item) => (&item.attrs, Some(&item.ident)),
            Item::Struct(item) => (&item.attrs, Some(&item.ident)),
            Item::Trait(item) => (&item.attrs, Some(&item.ident)),
            Item::Type(item) => (&item.attrs, Some(&item.ident)),
            Item::Use(item) => (&item.attrs, None),
            _ => return,
        };
        if !is_test_only(attributes) {
            self.defines.extend(name.map(ToString::to_string));
            syn::visit::visit_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.content.is_some() {
            // An inline module counts as part of its file.
            self.defines.insert(item.ident.to_string());
            syn::visit::visit_item_mod(self, item);
        } else {
            self.children.push(item.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(
            Segments::new(),
            &item.tree,
            !matches!(item.vis, Visibility::Inherited),
        );
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_test_only(&method.attrs) {
            syn::visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.insert(
            path.segments
                .iter()
                .map(|segment| segment.ident.to_string())
                .collect(),
        );
        syn::visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }
}

struct Import {
    from: Segments,
    to: Segments,
    path: Segments,
}

struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    fn ours() -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        Self::read(|file| fs::read_to_string(source.join(file)).ok())
    }

    fn read(text_of: impl Fn(&str) -> Option<String>) -> Self {
        let (mut modules, mut unread) = (BTreeMap::new(), vec![Segments::new()]);
        while let Some(path) = unread.pop() {
            let stem = if path.is_empty() {
                "lib".into()
            } else {
                path.join("/")
            };
            let text = text_of(&format!("{stem}.rs"))
                .or_else(|| text_of(&format!("{stem}/mod.rs")))
                .expect(&stem);
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&text).expect(&stem));
            unread.extend(
                module
                    .children
                    .iter()
                    .map(|child| [&path[..], std::slice::from_ref(child)].concat()),
            );
            modules.insert(path, module);
        }
        Self(modules)
    }

    /// The module that defines what `path` names in module `at`. `None` for a module, a variable or another crate's item.
    fn definer(&self, at: &[String], path: &[String]) -> Option<Segments> {
        let (module, (first, rest)) = (&self.0[at], path.split_first()?);
        match first.as_str() {
            "crate" => return self.definer(&[], rest),
            "super" => return self.definer(&at[..at.len() - 1], rest),
            "self" => return self.definer(at, rest),
            _ => {}
        }
        // A function may have the name of a module. Only the module can have a path below it.
        if !rest.is_empty() && module.children.contains(first) {
            return self.definer(&[at, &path[..1]].concat(), rest);
        }
        if rest.is_empty() && module.defines.contains(first) {
            return Some(at.to_vec());
        }
        // `use anstream::anstream` would lead to itself.
        if let Some(used) = module
            .uses
            .get(first)
            .filter(|used| used[0] != *first || module.children.contains(first))
        {
            return self.definer(at, &[used, rest].concat());
        }
        if module.defines.contains(first) {
            return Some(at.to_vec());
        }
        let mut globs = module.globs.iter().filter(|glob| glob[0] != *first);
        globs.find_map(|glob| self.definer(at, &[glob, path].concat()))
    }

    fn imports(&self) -> Vec<Import> {
        let mut imports = Vec::new();
        for (from, module) in &self.0 {
            for path in &module.mentions {
                if let Some(to) = self.definer(from, path).filter(|to| to != from) {
                    imports.push(Import {
                        from: from.clone(),
                        to,
                        path: path.clone(),
                    });
                }
            }
        }
        imports
    }

    /// The circles among the files and subfolders of `folder`, each as a line for every import that forms it.
    fn circles_in(folder: &[String], imports: &[Import]) -> BTreeSet<Vec<String>> {
        let member = |module: &Segments| {
            Some(
                module
                    .strip_prefix(folder)?
                    .first()
                    .cloned()
                    .unwrap_or("mod.rs".into()),
            )
        };
        let mut edges = Edges::new();
        for import in imports {
            if let (Some(from), Some(to)) = (member(&import.from), member(&import.to))
                && from != to
            {
                let (user, name, definer) = (
                    import.from.join("/"),
                    import.path.join("::"),
                    import.to.join("/"),
                );
                edges
                    .entry(from)
                    .or_default()
                    .insert(to, format!("{user} uses {name} of {definer}"));
            }
        }
        edges
            .keys()
            .filter_map(|start| shortest_circle(&edges, start))
            .collect()
    }

    fn circles(&self) -> Vec<String> {
        let imports = self.imports();
        self.0
            .keys()
            .flat_map(|folder| Self::circles_in(folder, &imports))
            .map(|lines| lines.join("\n"))
            .collect()
    }
}

/// From, to, and an example.
type Edges = BTreeMap<String, BTreeMap<String, String>>;

fn shortest_circle(edges: &Edges, start: &str) -> Option<Vec<String>> {
    let mut queue = std::collections::VecDeque::from([(start, Vec::new())]);
    let mut visited = BTreeSet::new();
    while let Some((at, trail)) = queue.pop_front() {
        for (next, example) in edges.get(at).into_iter().flatten() {
            let mut trail = [trail.clone(), vec![example.clone()]].concat();
            if next == start {
                // So that one circle reads the same from each of its files.
                let first = (0..trail.len()).min_by_key(|index| &trail[*index])?;
                trail.rotate_left(first);
                return Some(trail);
            }
            if visited.insert(next) {
                queue.push_back((next, trail));
            }
        }
    }
    None
}

#[test]
fn there_is_no_import_circle() {
    let circles = Crate::ours().circles();
    assert!(
        circles.is_empty(),
        "move something, to break each of these circles:\n\n{}\n",
        circles.join("\n\n")
    );
}

#[test]
fn imports_point_down() {
    let ours = Crate::ours();
    let (layers, imports) = (&ours.0[&Segments::new()].children, ours.imports());
    assert!(
        imports
            .iter()
            .any(|import| import.from == ["cli"] && import.to == ["model", "error"])
    );
    let depth = |module: &Segments| {
        layers
            .iter()
            .position(|layer| Some(layer) == module.first())
    };
    for Import { from, to, path } in &imports {
        assert!(
            depth(from) <= depth(to),
            "{} uses {}, from a layer above it",
            from.join("/"),
            path.join("::")
        );
    }
}

#[test]
fn the_layers_below_safe_fs_do_no_io_and_read_no_clock() {
    let ours = Crate::ours();
    let layers = &ours.0[&Segments::new()].children;
    let pure = &layers[layers.iter().position(|layer| layer == "safe_fs").unwrap() + 1..];
    for (name, module) in ours
        .0
        .iter()
        .filter(|(name, _)| name.first().is_some_and(|layer| pure.contains(layer)))
    {
        for path in module
            .mentions
            .iter()
            .chain(module.uses.values())
            .map(|path| path.join("::"))
        {
            let is_io = ["std::fs", "std::net", "std::process", "std::env"]
                .iter()
                .any(|io| path.starts_with(io));
            assert!(
                !is_io && !path.ends_with("::now"),
                "{} uses {path}",
                name.join("/")
            );
        }
    }
}

/// A crate in which `a/x` uses `a/y`, and `b` uses `a/x`, with more code added to one file.
fn circles_after_adding(file: &str, code: &str) -> Vec<String> {
    let files = BTreeMap::from([
        ("lib.rs", "mod b; mod a;"),
        (
            "a/mod.rs",
            "mod x; mod y; pub use x::X; pub use y::Y as Why;",
        ),
        ("a/x.rs", "use super::Why; pub struct X(Why);"),
        ("a/y.rs", "pub struct Y;"),
        ("b.rs", "pub fn b(_: crate::a::X) {}"),
    ]);
    Crate::read(|name| {
        Some(format!(
            "{} {}",
            files.get(name)?,
            if name == file { code } else { "" }
        ))
    })
    .circles()
}

#[test]
fn a_circle_of_files_is_found_however_the_import_is_written() {
    for (code, path) in [
        ("use super::X;", "super::X"),
        ("use crate::a::{x::X as Z};", "crate::a::x::X"),
        ("use super::*; fn f(_: X) {}", "X"),
        ("use crate::a::{self}; fn f() { a::X::new(); }", "a::X::new"),
        ("fn f() { json!({\"x\": super::X}); }", "super::X"),
    ] {
        let circle = format!("a/x uses super::Why of a/y\na/y uses {path} of a/x");
        assert_eq!(circles_after_adding("a/y.rs", code), [circle], "{code}");
    }
}

#[test]
fn a_circle_of_folders_is_found() {
    assert_eq!(
        circles_after_adding("a/y.rs", "use crate::b::b;"),
        ["a/y uses crate::b::b of b\nb uses crate::a::X of a/x"]
    );
}

#[test]
fn re_exports_and_test_code_make_no_circle() {
    assert_eq!(
        circles_after_adding("a/y.rs", "#[cfg(test)] mod tests { use crate::a::X; }"),
        [""; 0]
    );
    assert_eq!(
        circles_after_adding("a/y.rs", "#[cfg(test)] use crate::a::X;"),
        [""; 0]
    );
    assert_eq!(
        circles_after_adding("a/mod.rs", "pub use crate::b::b;"),
        [""; 0]
    );
}
