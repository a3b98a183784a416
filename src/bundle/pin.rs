//! `--pin-images`: asking the registries which digest each tag has now.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    str::FromStr,
};

use super::{
    oci::{Manifest, WrittenPlatform},
    registry::{Registry, WORKERS, absent},
};
use crate::{
    cluster::side_by_side,
    manifest::ImageName,
    model::{Code, Digest, Error, Result},
    policy::images::{is_reference, repository},
};

/// `OS/ARCH[/VARIANT]`
#[derive(Debug, Clone)]
pub struct Platform(WrittenPlatform);

impl FromStr for Platform {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<&str> = text.split('/').collect();
        let is_a_word = |part: &&str| {
            !part.is_empty()
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._".contains(c))
        };
        if !(2..=3).contains(&parts.len()) || !parts.iter().all(is_a_word) {
            return Err("write one platform, like linux/amd64 or linux/arm/v7".into());
        }
        Ok(Self(WrittenPlatform {
            os: parts[0].into(),
            architecture: parts[1].into(),
            variant: parts.get(2).map(ToString::to_string),
        }))
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.0.os, self.0.architecture)?;
        self.0
            .variant
            .iter()
            .try_for_each(|variant| write!(f, "/{variant}"))
    }
}

impl Platform {
    fn fits(&self, other: &WrittenPlatform) -> bool {
        let usual = if other.architecture == "arm64" {
            "v8"
        } else {
            "v1"
        };
        (&self.0.os, &self.0.architecture) == (&other.os, &other.architecture)
            && (self.0.variant.as_deref())
                .is_none_or(|wanted| wanted == other.variant.as_deref().unwrap_or(usual))
    }
}

/// Each image with a digest added. One that has a digest is left alone, unless that is narrowed to `platform`.
pub fn pin(
    registry: &Registry,
    images: &BTreeSet<String>,
    platform: Option<&Platform>,
) -> Result<HashMap<String, String>> {
    let open: Vec<&String> = (images.iter())
        .filter(|image| platform.is_some() || ImageName::parse(image).digest.is_none())
        .collect();
    let (mut pins, mut problems) = (HashMap::new(), Vec::new());
    let digests = side_by_side(&open, WORKERS, |_, image| {
        resolve(registry, image, platform)
    });
    for (image, digest) in open.into_iter().zip(digests) {
        let name = image.split('@').next().unwrap_or_default();
        match digest {
            Ok(digest) => drop(pins.insert(image.clone(), format!("{name}@{digest}"))),
            Err(problem) => problems.push(problem),
        }
    }
    Error::all(problems).map(|()| pins)
}

fn resolve(registry: &Registry, image: &str, platform: Option<&Platform>) -> Result<Digest> {
    let invalid = || {
        Error::input(
            Code::BadImages,
            format!("{image:?} is not an image's name with a tag or a SHA-256 digest"),
        )
        .hint("correct it in the manifests")
    };
    if !is_reference(image) {
        return Err(invalid());
    }
    let name = ImageName::parse(image);
    let repository = repository::full_name(&name.repository);
    let manifest = match name.digest {
        Some(digest) => registry.manifest(&repository, digest.parse().map_err(|_| invalid())?)?,
        None => registry
            .tagged(&repository, name.tag.as_deref().unwrap_or("latest"))?
            .ok_or_else(|| absent(image))?,
    };
    let Some(platform) = platform else {
        return Ok(manifest.digest);
    };
    let offered = platforms(registry, &repository, &manifest)?;
    let mut fitting: Vec<_> = offered
        .iter()
        .filter(|(_, it)| it.os.is_empty() || platform.fits(it))
        .collect();
    // Without a variant, the plain one is meant. Among several others, a guess could pick what the nodes cannot run.
    if fitting.iter().any(|(_, it)| it.variant.is_none()) {
        fitting.retain(|(_, it)| it.variant.is_none());
    }
    if let [(digest, _)] = fitting[..] {
        return Ok(*digest);
    }
    let names: Vec<String> = (offered.iter().filter(|(_, it)| it.os != "unknown"))
        .map(|(_, it)| Platform(it.clone()).to_string())
        .collect();
    let count = if fitting.is_empty() {
        "no"
    } else {
        "more than one"
    };
    Err(Error::refused(
        Code::ImageMissing,
        format!(
            "{image} has {count} image for {platform}; it has {}",
            names.join(", ")
        ),
    )
    .hint("name one of those, or leave out --platform to keep them all"))
}

/// What is not a program, such as the content of an image volume, has an empty platform.
fn platforms(
    registry: &Registry,
    repository: &str,
    manifest: &Manifest,
) -> Result<Vec<(Digest, WrittenPlatform)>> {
    let Some(config) = &manifest.config else {
        let children = manifest.children.iter();
        return Ok(children
            .map(|it| (it.digest, it.platform.clone().unwrap_or_default()))
            .collect());
    };
    let config = registry.small_blob(repository, config.digest)?;
    Ok(vec![(
        manifest.digest,
        serde_json::from_slice(&config).unwrap_or_default(),
    )])
}
