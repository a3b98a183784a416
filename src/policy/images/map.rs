//! The `--images` file: pins references to digests and moves them to a mirror, offline.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Deserialize;

use super::repository;
use crate::{
    manifest::ImageName,
    model::{Code, Error, Result},
    text::{Fault, Located, Read, Shape, StrictYaml, small_text},
};

const CODE: Code = Code::BadImages;

#[derive(Debug, Clone)]
pub struct ImageMap {
    file: String,
    entries: Vec<Entry>,
    is_shared: bool,
}

#[derive(Debug, Clone)]
struct Entry {
    line: usize,
    written: String,
    /// Its name is a full one.
    from: Reference,
    to: Reference,
}

/// The parts of an image reference, any of which may be left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
struct Reference {
    name: Option<String>,
    tag: Option<String>,
    digest: Option<String>,
}

impl Reference {
    fn of_image(image: &str) -> Self {
        let ImageName {
            repository,
            tag,
            digest,
        } = ImageName::parse(image);
        Self {
            name: Some(repository),
            tag,
            digest,
        }
    }

    fn read(text: &str, line: usize) -> Read<Self> {
        let (path, digest) = (
            text.trim_end_matches("/*").trim_end_matches('/'),
            text.trim_start_matches('@'),
        );
        let reference = if digest.starts_with("sha256:") || digest.starts_with("sha512:") {
            Self {
                digest: Some(digest.into()),
                ..Self::default()
            }
        } else if repository::is_path(path) {
            Self {
                name: Some(path.into()),
                ..Self::default()
            }
        } else {
            Self::of_image(text)
        };
        reference.checked(line)
    }

    fn checked(self, line: usize) -> Read<Self> {
        let sound = self.name.as_deref().is_none_or(repository::is_path)
            && self.tag.as_deref().is_none_or(repository::is_tag)
            && self.digest.as_deref().is_none_or(repository::is_digest);
        if sound && self != Self::default() {
            return Ok(self);
        }
        Err(Fault::new(line, format!("{:?} is not an image reference, a repository or a digest", self.text()))
            .hint("a reference is NAME[:TAG][@DIGEST], and a digest is `sha256:` and 64 lower-case hex digits"))
    }

    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    fn is_bare(&self) -> bool {
        self.tag.is_none() && self.digest.is_none()
    }

    /// The tag that would be pulled.
    fn effective_tag(&self) -> Option<&str> {
        self.tag
            .as_deref()
            .or(self.digest.is_none().then_some("latest"))
    }

    fn text(&self) -> String {
        let part = |mark, part: &Option<String>| {
            part.as_ref()
                .map(|part| format!("{mark}{part}"))
                .unwrap_or_default()
        };
        format!(
            "{}{}{}",
            self.name(),
            part(':', &self.tag),
            part('@', &self.digest)
        )
    }
}

impl Entry {
    fn new(line: usize, written: &str, to: Reference) -> Read<Self> {
        let mut from = Reference::read(written, line)?;
        let Some(name) = &from.name else {
            return Err(Fault::new(line, "the left side needs an image's name"));
        };
        let is_registry = !name.contains('/') && (name.contains(['.', ':']) || name == "localhost");
        let is_prefix = written.ends_with(['/', '*']) || (is_registry && from.is_bare());
        if is_prefix && !to.is_bare() {
            return Err(Fault::new(
                line,
                format!("{written} covers many images, so it cannot get a tag or a digest"),
            ));
        }
        from.name = Some(if is_prefix {
            repository::full_prefix(name)
        } else {
            repository::full_name(name)
        });
        Ok(Self {
            line,
            written: written.into(),
            from,
            to,
        })
    }

    /// A move changes only where images come from, and covers everything below its path.
    fn is_move(&self) -> bool {
        self.from.is_bare() && self.to.is_bare()
    }

    fn matches(&self, full_name: &str, image: &Reference) -> bool {
        if self.is_move() {
            return repository::below(self.from.name(), full_name).is_some();
        }
        self.from.name() == full_name
            && (self.from.tag.is_none() || self.from.tag.as_deref() == image.effective_tag())
            && (self.from.digest.is_none() || self.from.digest == image.digest)
    }

    fn apply(&self, image: &Reference) -> Read<Reference> {
        let retagged = self.to.tag.is_some() && self.to.tag != image.tag;
        let kept = if retagged { None } else { image.digest.clone() };
        let digest = self.to.digest.clone().or(kept);
        if image.digest.is_some() && digest != image.digest && self.from.digest.is_none() {
            return Err(Fault::new(
                self.line,
                format!("{} would undo the pin of {}", self.written, image.text()),
            )
            .hint("to replace a pinned image, name its digest on the left side"));
        }
        let is_whole = self.to.name.is_some() && !self.to.is_bare();
        let tag = if is_whole {
            self.to.tag.clone()
        } else {
            self.to.tag.clone().or(image.tag.clone())
        };
        Ok(Reference {
            name: self.to.name.clone().or(image.name.clone()),
            tag,
            digest,
        })
    }
}

impl ImageMap {
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let entries =
            entries(&small_text(CODE, name, bytes)?).map_err(|fault| fault.in_file(CODE, name))?;
        Ok(Self {
            file: name.into(),
            entries,
            is_shared: false,
        })
    }

    /// For a file that serves all the releases of a project, so that any entry may be meant for another.
    pub fn shared(self) -> Self {
        Self {
            is_shared: true,
            ..self
        }
    }

    /// Only the entries that choose an image. A move to a mirror is left out.
    pub fn without_moves(mut self) -> Self {
        self.entries.retain(|entry| !entry.is_move());
        self
    }

    /// What each of `images` becomes, if an entry matches it.
    pub fn replacements(&self, images: &BTreeSet<String>) -> Result<HashMap<String, String>> {
        let mut progress = Progress::default();
        let (mut replacements, mut faults) = (HashMap::new(), Vec::new());
        for image in images {
            match self.replacement(image, &mut progress) {
                Ok(replacement) => {
                    replacements.extend(replacement.map(|replacement| (image.clone(), replacement)))
                }
                Err(fault) => faults.push(fault),
            }
        }
        // A move may be meant for another release. A pin that matches nothing is more likely a mistake.
        let unmatched = self
            .entries
            .iter()
            .filter(|entry| !self.is_shared && !entry.is_move())
            .filter(|entry| !progress.matched.contains(entry.written.as_str()));
        faults.extend(unmatched.map(|entry| {
            Fault::new(
                entry.line,
                format!("{} matches no image of the release", entry.written),
            )
            .hint("correct the entry or remove it")
        }));
        Error::all(
            faults
                .into_iter()
                .map(|fault| fault.in_file(CODE, &self.file))
                .collect(),
        )?;
        Ok(replacements)
    }

    /// The most specific entry for the image applies. Unless that one renames it, so does the longest move.
    fn replacement<'a>(&'a self, text: &str, progress: &mut Progress<'a>) -> Read<Option<String>> {
        let mut image = Reference::of_image(text);
        let full_name = repository::full_name(image.name());
        let matching: Vec<&Entry> = self
            .entries
            .iter()
            .filter(|entry| entry.matches(&full_name, &image))
            .collect();
        if matching.is_empty() {
            return Ok(None);
        }
        progress
            .matched
            .extend(matching.iter().map(|entry| entry.written.as_str()));
        let (moves, exact): (Vec<&Entry>, Vec<&Entry>) =
            matching.into_iter().partition(|entry| entry.is_move());
        let exact = exact
            .into_iter()
            .max_by_key(|entry| (entry.from.digest.is_some(), entry.from.tag.is_some()));
        if let Some(entry) = exact {
            progress.check_one_version(entry, &image)?;
            image = entry.apply(&image)?;
        }
        let longest = moves
            .into_iter()
            .max_by_key(|entry| entry.from.name().len());
        if let Some(entry) = longest
            && exact.is_none_or(|exact| exact.to.name.is_none())
        {
            let rest = repository::below(entry.from.name(), &full_name).unwrap_or_default();
            image.name = Some(format!("{}{rest}", entry.to.name()));
        }
        Ok(Some(image.text()))
    }
}

/// What the entries have met so far, each by its left side.
#[derive(Default)]
struct Progress<'a> {
    matched: HashSet<&'a str>,
    first_image: HashMap<&'a str, Reference>,
}

impl<'a> Progress<'a> {
    /// An entry without a tag must not quietly turn two versions of an image into one.
    fn check_one_version(&mut self, entry: &'a Entry, image: &Reference) -> Read<()> {
        let first = self
            .first_image
            .entry(&entry.written)
            .or_insert_with(|| image.clone());
        if !entry.from.is_bare() || first.effective_tag() == image.effective_tag() {
            return Ok(());
        }
        Err(Fault::new(
            entry.line,
            format!(
                "{} matches both {} and {}",
                entry.written,
                first.text(),
                image.text()
            ),
        )
        .hint("give each tag an entry of its own"))
    }
}

/// An entry of the `images` list of a kustomization.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct KustomizeEntry {
    name: Option<String>,
    new_name: Option<String>,
    new_tag: Option<String>,
    digest: Option<String>,
}

#[derive(Deserialize)]
struct UnderImages<T> {
    images: T,
}

/// The file is a map or a list, either bare or under `images:`.
fn entries(text: &str) -> Read<Vec<Entry>> {
    let file = StrictYaml::read(text, &[])?;
    let nested = match &file.root.shape {
        Shape::Map(keys) if keys.len() == 1 => keys
            .iter()
            .find(|only| only.name == "images")
            .map(|only| &only.value),
        _ => None,
    };
    let entries = match (nested.map(|node| &node.shape), &file.root.shape) {
        (Some(Shape::List(_)), _) => from_list(file.parse::<UnderImages<_>>()?.value.images)?,
        (Some(Shape::Map(_)), _) => from_map(file.parse::<UnderImages<_>>()?.value.images)?,
        (_, Shape::List(_)) => from_list(file.parse()?.value)?,
        _ => from_map(file.parse()?.value)?,
    };
    let (mut meanings, mut spellings) = (HashSet::new(), HashSet::new());
    for entry in &entries {
        if !meanings.insert((&entry.from, entry.is_move())) || !spellings.insert(&entry.written) {
            return Err(Fault::new(
                entry.line,
                format!("{} has an entry already", entry.written),
            ));
        }
    }
    Ok(entries)
}

fn from_map(written: HashMap<String, Located<String>>) -> Read<Vec<Entry>> {
    let mut written = Vec::from_iter(written);
    written.sort_by_key(|(from, to)| (to.line, from.clone()));
    written
        .iter()
        .map(|(from, to)| Entry::new(to.line, from, Reference::read(&to.value, to.line)?))
        .collect()
}

fn from_list(written: Vec<Located<KustomizeEntry>>) -> Read<Vec<Entry>> {
    let entry = |Located { value, line }: Located<KustomizeEntry>| {
        let to = Reference {
            name: value.new_name,
            tag: value.new_tag,
            digest: value.digest,
        };
        if to == Reference::default() {
            return Err(Fault::new(
                line,
                "the entry needs newName, newTag or digest",
            ));
        }
        let name = value
            .name
            .ok_or_else(|| Fault::new(line, "`name` is missing"))?;
        Entry::new(line, &name, to.checked(line)?)
    };
    written.into_iter().map(entry).collect()
}
