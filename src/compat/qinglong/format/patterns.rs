//! The shapes of QingLong's names.

use crate::model::Digest;

pub struct Role {
    pub name: &'static str,
    pub image: &'static str,
}

/// In the order in which every document lists them.
pub const ROLES: [Role; 4] = [
    Role {
        name: "control",
        image: "qinglong3-cluster-control",
    },
    Role {
        name: "control-ai",
        image: "qinglong3-cluster-control-ai",
    },
    Role {
        name: "admin",
        image: "qinglong3-cluster-admin",
    },
    Role {
        name: "worker",
        image: "qinglong3-worker",
    },
];

pub fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub fn is_uuid(text: &str) -> bool {
    let [time, middle, version, variant, node] = text.split('-').collect::<Vec<_>>()[..] else {
        return false;
    };
    [
        (time, 8),
        (middle, 4),
        (version, 4),
        (variant, 4),
        (node, 12),
    ]
    .iter()
    .all(|(part, length)| is_hex(part, *length))
        && version.starts_with(|digit| ('1'..='8').contains(&digit))
        && variant.starts_with(['8', '9', 'a', 'b'])
}

/// A context or a namespace.
pub fn is_name(text: &str) -> bool {
    text.len() <= 253
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn is_lower(text: &str, longest: usize, others: &str) -> bool {
    (1..=longest).contains(&text.len())
        && text
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || others.contains(c))
}

fn is_account(text: &str) -> bool {
    is_lower(text, 39, "-") && !text.starts_with('-') && !text.ends_with('-')
}

pub fn is_repository(text: &str) -> bool {
    text.split_once('/')
        .is_some_and(|(account, name)| is_account(account) && is_lower(name, 100, "._-"))
}

/// The account and digest of a published `image`.
pub fn published<'a>(reference: &'a str, image: &str) -> Option<(&'a str, Digest)> {
    let (account, rest) = reference.strip_prefix("ghcr.io/")?.split_once('/')?;
    let digest = rest.strip_prefix(image)?.strip_prefix('@')?.parse().ok()?;
    is_account(account).then_some((account, digest))
}

/// The account that published the catalog with this digest.
pub fn catalog_account(reference: &str, digest: Digest) -> Option<&str> {
    published(reference, "qinglong3-release-catalog")
        .filter(|(_, found)| *found == digest)
        .map(|(account, _)| account)
}

/// Some roles, each once and in order.
pub fn is_role_list(names: &[String]) -> bool {
    let listed = ROLES
        .iter()
        .map(|role| role.name)
        .filter(|role| names.iter().any(|name| name == role));
    !names.is_empty() && listed.eq(names)
}
