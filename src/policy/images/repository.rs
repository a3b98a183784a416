//! Image repositories, compared as a container runtime resolves them.

const HUB: &str = "docker.io";

fn is_host(segment: &str) -> bool {
    segment.contains(['.', ':']) || segment == "localhost"
}

/// The registry, if the name has one, and the rest.
pub fn split_host(name: &str) -> (Option<&str>, &str) {
    match name.split_once('/') {
        Some((host, path)) if is_host(host) => (Some(host), path),
        _ => (None, name),
    }
}

/// A registry or a path in one, with Docker Hub spelt out: `team` is `docker.io/team`.
pub fn full_prefix(path: &str) -> String {
    let (first, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    match first.to_lowercase().as_str() {
        "index.docker.io" => format!("{HUB}{rest}"),
        host if is_host(host) => format!("{host}{rest}"),
        _ => format!("{HUB}/{path}"),
    }
}

/// A repository with nothing implied: `nginx` is `docker.io/library/nginx`.
pub fn full_name(repository: &str) -> String {
    let full = if repository.contains('/') {
        full_prefix(repository)
    } else {
        format!("{HUB}/{repository}")
    };
    match full.split_once('/') {
        Some((HUB, name)) if !name.contains('/') => format!("{HUB}/library/{name}"),
        _ => full,
    }
}

/// What follows `prefix` in a full name, if whole segments match: nothing, or a slash and more.
pub fn below<'a>(prefix: &str, name: &'a str) -> Option<&'a str> {
    name.strip_prefix(prefix)
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether this is a registry, with or without a port, or a path in one, and has no tag or digest.
pub fn is_path(text: &str) -> bool {
    let is_segment = |segment: &str| {
        segment.starts_with(|c: char| c.is_ascii_alphanumeric())
            && segment
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let mut segments = text.split('/');
    let first = segments.next().unwrap_or_default();
    let sound = match first.split_once(':') {
        // `redis:7` is an image and its tag, and `registry:5000/redis` is a registry and its port.
        Some((host, port)) => {
            is_segment(host) && port.parse::<u16>().is_ok() && (is_host(host) || text.contains('/'))
        }
        None => is_segment(first),
    };
    sound && segments.all(is_segment)
}

pub fn is_digest(text: &str) -> bool {
    let is_hex = |hex: &str| {
        hex.bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    text.split_once(':').is_some_and(|(hash, hex)| {
        matches!((hash, hex.len()), ("sha256", 64) | ("sha512", 128)) && is_hex(hex)
    })
}

pub fn is_tag(text: &str) -> bool {
    let allowed = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    allowed && (1..=128).contains(&text.len()) && !text.starts_with(['-', '.'])
}
