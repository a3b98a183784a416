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
    let (mut found, of_the_whole) = (Vec::new(), Hint::of(label));
    if !text.contains([':', '/']) {
        let is_a_bare_name =
            of_the_whole == Hint::Named && is_reference(text) && !is_a_setting(text);
        return Vec::from_iter(is_a_bare_name.then_some((0..text.len(), Likeness::Partial)));
    }
    let mut previous = "";
    for mut range in words(text) {
        let is_cut_short = text[range.end..].starts_with(['$', '{', '%']);
        let word = text[range.clone()].trim_end_matches([':', '.']);
        if word.is_empty() {
            continue;
        }
        range.end = range.start + word.len();
        let word = word.strip_prefix("docker://").unwrap_or(word);
        range.start = range.end - word.len();
        // A label holds for a whole list of images, and a flag or a key within the text for the next word.
        let hint = of_the_whole.max(Hint::of(previous));
        // In a script, a name that no flag explains may as well be a chart's.
        let is_a_value = range.start == 0 || text[..range.start].ends_with(['=', ',']);
        let likeness = likeness(word, hint, registries).map(|likeness| match likeness {
            _ if is_cut_short => Likeness::Partial,
            Likeness::Sure if hint == Hint::None && !is_a_value => Likeness::Possible,
            likeness => likeness,
        });
        found.extend(likeness.map(|likeness| (range, likeness)));
        previous = if word.contains('/') { "" } else { word };
    }
    found
}

/// What a variable such as `SHOW_IMAGE` or `DEFAULT_IMAGE` holds when it is about pictures.
fn is_a_setting(word: &str) -> bool {
    let endings = [".gif", ".ico", ".jpeg", ".jpg", ".png", ".svg", ".webp"];
    [
        "true", "false", "yes", "no", "on", "off", "none", "auto", "default",
    ]
    .contains(&word)
        || word.parse::<f64>().is_ok()
        || word.starts_with("image/")
        || endings.iter().any(|ending| word.ends_with(ending))
}

/// Whether it is an image whatever it is called, and so no password that only looks like one.
pub fn is_unmistakable(image: &str, registries: &HashSet<String>) -> bool {
    likeness(image, Hint::None, registries) == Some(Likeness::Sure)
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
        let label = label.to_ascii_lowercase().replace(['-', '_', '.'], "");
        let endings = [
            "image",
            "images",
            "img",
            "imagename",
            "imageref",
            "imagerepo",
            "imagerepository",
        ];
        if endings.iter().any(|ending| label.ends_with(ending)) || label.starts_with("relatedimage")
        {
            Self::Named
        } else if label.contains("image") {
            Self::Mentioned
        } else {
            Self::None
        }
    }
}

fn likeness(word: &str, hint: Hint, registries: &HashSet<String>) -> Option<Likeness> {
    if !word.contains([':', '/']) || !is_reference(word) || is_a_setting(word) {
        return None;
    }
    let name = ImageName::parse(word);
    if name.digest.is_some() {
        return Some(Likeness::Sure);
    }
    let (host, _) = repository::split_host(&name.repository);
    let has_a_path = name.repository.contains('/');
    let Some(tag) = name.tag else {
        return (hint == Hint::Named && has_a_path).then_some(Likeness::Partial);
    };
    let is_a_port = !has_a_path && tag.parse::<u16>().is_ok();
    let is_a_version = ["latest", "stable"].contains(&tag.as_str())
        || tag
            .trim_start_matches('v')
            .starts_with(|c: char| c.is_ascii_digit());
    match (hint, host) {
        (_, Some(host)) if is_public(host) || registries.contains(host) => Some(Likeness::Sure),
        (Hint::Named | Hint::Mentioned, Some(_)) => Some(Likeness::Sure),
        (Hint::Named, None) if is_a_version && !is_a_port => Some(Likeness::Sure),
        (Hint::Named, None) => Some(Likeness::Possible),
        (_, Some(_)) if is_a_version => Some(Likeness::Possible),
        // `team/app:1.2`, but not `data/volume:1`.
        (_, None) if has_a_path && is_a_version && tag.parse::<u32>().is_err() => {
            Some(Likeness::Possible)
        }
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
