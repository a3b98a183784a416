//! Images' names: where one comes from, and what it is called in another registry.

use std::str::FromStr;

use crate::{
    manifest::ImageName,
    model::{Code, Digest, Error, Result},
    policy::images::{is_reference, repository},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pinned {
    /// With nothing implied.
    pub repository: String,
    pub tag: Option<String>,
    pub digest: Digest,
}

impl Pinned {
    /// `None` unless it is a valid name with a SHA-256 digest.
    pub fn parse(image: &str) -> Option<Self> {
        let name = ImageName::parse(image);
        let digest = name.digest?.parse().ok()?;
        is_reference(image).then(|| Self {
            repository: repository::full_name(&name.repository),
            tag: name.tag,
            digest,
        })
    }
}

/// `HOST[/PATH]`. Each image keeps its own path below it.
#[derive(Debug, Clone)]
pub struct Destination(String);

impl FromStr for Destination {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().trim_end_matches('/');
        let example = format!("{text}/image");
        if repository::split_host(&example).0.is_some()
            && repository::is_path(&example)
            && is_reference(&example)
        {
            return Ok(Self(text.into()));
        }
        // The text is not quoted, since it may have a password in it.
        Err(Error::input(Code::Usage, "--registry takes HOST[:PORT][/PATH], with no scheme, user or password").hint(
            "a host has a dot or a port, as in registry.internal/mirror; for a password see --registry-config, and for http:// --plain-http",
        ))
    }
}

impl Destination {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn repository(&self, repository: &str) -> String {
        format!(
            "{}/{}",
            self.0,
            repository::split_host(&repository::full_name(repository)).1
        )
    }

    /// The tag and the digest stay.
    pub fn image(&self, image: &str) -> String {
        let name = ImageName::parse(image).repository;
        format!("{}{}", self.repository(&name), &image[name.len()..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_keeps_its_path_tag_and_digest() {
        let inside: Destination = "inside:5000/mirror/".parse().unwrap();
        for (image, moved) in [
            (
                "nginx:1@sha256:ab",
                "inside:5000/mirror/library/nginx:1@sha256:ab",
            ),
            ("team/app", "inside:5000/mirror/team/app"),
            (
                "r.example:443/a/b@sha256:ab",
                "inside:5000/mirror/a/b@sha256:ab",
            ),
        ] {
            assert_eq!(inside.image(image), moved);
        }
    }

    #[test]
    fn a_destination_is_a_host_and_is_never_quoted() {
        for wrong in [
            "",
            "mirror",
            "https://r.example",
            "me:hunter2@r.example",
            "-r.example",
            "r.example/A",
            "r.example/../a",
            "r.example/a:1",
        ] {
            let error = wrong.parse::<Destination>().unwrap_err();
            assert!(!error.message.contains("hunter2"), "{wrong}");
        }
    }
}
