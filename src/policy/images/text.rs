//! Telling an image from other text, such as a taint (`example.com/role:NoSchedule`) or an address (`cache:6379`).

use std::{collections::HashSet, ops::Range};

use super::repository;
use crate::manifest::ImageName;

/// A name at one of these hosts, or below one, is an image whatever stands beside it.
const PUBLIC_REGISTRIES: [&str; 14] = [
    "azurecr.io",
    "cgr.dev",
    "docker.elastic.co",
    "docker.io",
    "gcr.io",
    "ghcr.io",
    "mcr.microsoft.com",
    "nvcr.io",
    "pkg.dev",
    "public.ecr.aws",
    "quay.io",
    "registry.gitlab.com",
    "registry.k8s.io",
    "registry.redhat.io",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    Sure,
    Possible,
    /// It can be an image, but not the whole of one: its tag comes from elsewhere.
    Partial,
}

/// Whether a container runtime would take this as an image's name.
pub fn is_reference(text: &str) -> bool {
    let name = ImageName::parse(text);
    let (_, path) = repository::split_host(&name.repository);
    repository::is_path(&name.repository)
        && !path.contains(|c: char| c.is_ascii_uppercase() || c == ':')
        && name.tag.as_deref().is_none_or(repository::is_tag)
        && name.digest.as_deref().is_none_or(repository::is_digest)
}

/// The words of `text` that look like images. `label` is what it is called: its key, variable or flag.
/// `registries` are those from which the release's pods pull.
pub fn scan(
    text: &str,
    label: &str,
    registries: &HashSet<String>,
) -> Vec<(Range<usize>, Likeness)> {
    let mut found = Vec::new();
    if !text.contains([':', '/']) {
        return found;
    }
    let mut previous = "";
    for range in words(text) {
        let word = text[range.clone()].trim_end_matches([':', '.']);
        let is_cut_short = text[range.end..].starts_with(['$', '{', '%']);
        // A label holds for a whole list of images, and a flag within the text for the next word.
        let hint = Hint::of(label).max(Hint::of(previous));
        if let Some(likeness) = likeness(word, hint, registries) {
            let likeness = if is_cut_short {
                Likeness::Partial
            } else {
                likeness
            };
            found.push((range.start..range.start + word.len(), likeness));
        }
        previous = word;
    }
    found
}

fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_between = |c: char| !c.is_ascii_alphanumeric() && !"._-/:@".contains(c);
    let words = text.split(is_between).filter(|word| !word.is_empty());
    words.map(move |word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        start..start + word.len()
    })
}

/// How much a label says that an image follows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hint {
    None,
    /// As in `IMAGE_FOR_BACKUPS`, but also in `IMAGE_CACHE`.
    Mentioned,
    /// As in `--sidecar-image`.
    Named,
}

impl Hint {
    fn of(label: &str) -> Self {
        let label = label.to_ascii_lowercase();
        let is_named = ["image", "images", "_img", "imagename"]
            .iter()
            .any(|ending| label.ends_with(ending));
        if label.contains('/') {
            Self::None
        } else if is_named || label.starts_with("related_image") {
            Self::Named
        } else if label.contains("image") {
            Self::Mentioned
        } else {
            Self::None
        }
    }
}

fn likeness(word: &str, hint: Hint, registries: &HashSet<String>) -> Option<Likeness> {
    if !word.contains([':', '/']) || !is_reference(word) {
        return None;
    }
    let name = ImageName::parse(word);
    if name.digest.is_some() {
        return Some(Likeness::Sure);
    }
    let (host, _) = repository::split_host(&name.repository);
    let is_at_a_registry = host.is_some_and(|host| is_public(host) || registries.contains(host));
    let has_a_path = name.repository.contains('/');
    let Some(tag) = name.tag else {
        return (hint == Hint::Named && has_a_path).then_some(Likeness::Partial);
    };
    let is_a_port = !has_a_path && tag.parse::<u16>().is_ok();
    let is_a_version = tag == "latest" || tag.contains(|c: char| c.is_ascii_digit());
    match hint {
        _ if is_at_a_registry => Some(Likeness::Sure),
        Hint::Named if is_a_port => Some(Likeness::Possible),
        Hint::Named => Some(Likeness::Sure),
        Hint::Mentioned if has_a_path => Some(Likeness::Sure),
        _ if host.is_some() && is_a_version => Some(Likeness::Possible),
        _ => None,
    }
}

fn is_public(host: &str) -> bool {
    let is_at = |registry: &&str| {
        let before = host.strip_suffix(*registry);
        before.is_some_and(|before| before.is_empty() || before.ends_with('.'))
    };
    PUBLIC_REGISTRIES.iter().any(is_at) || host.contains(".dkr.ecr.")
}
