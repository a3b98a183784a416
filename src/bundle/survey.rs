//! Asking the registries what some images consist of: their platforms, signatures and attestations.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    image::Pinned,
    oci::{Manifest, Manifests},
    registry::{Registry, WORKERS},
};
use crate::{
    cluster::side_by_side,
    document::{Attachment, CarriedImage},
    model::{Code, Digest, Error, Result, limits},
};

/// cosign keeps these under the tags `sha256-HEX.sig` and so on, unless it makes them referrers.
const TAG_ENDINGS: [&str; 3] = ["sig", "att", "sbom"];

pub struct Survey {
    pub images: Vec<CarriedImage>,
    pub manifests: Manifests,
}

pub fn survey(registry: &Registry, images: &[Pinned]) -> Result<Survey> {
    let mut tags = BTreeMap::<(&str, Digest), BTreeSet<String>>::new();
    for image in images {
        tags.entry((&image.repository, image.digest))
            .or_default()
            .extend(image.tag.clone());
    }
    if tags.len() > limits::BUNDLE_IMAGES {
        return Err(past_limit(format!(
            "there are more than the limit of {} images",
            limits::BUNDLE_IMAGES
        )));
    }
    let mut images: Vec<CarriedImage> = (tags.into_iter())
        .map(|((repository, digest), tags)| CarriedImage {
            repository: repository.into(),
            digest,
            tags,
            attached: Vec::new(),
        })
        .collect();
    let mut manifests = Manifests::new();
    let mut seen = BTreeSet::new();
    // A level at a time: the images, then their platforms and signatures, then those of the platforms.
    let mut level: Vec<(usize, Digest)> = images.iter().map(|it| it.digest).enumerate().collect();
    while !level.is_empty() {
        let visits = side_by_side(&level, WORKERS, |_, (image, digest)| {
            visit(registry, &images[*image].repository, *digest)
        });
        Error::all(
            visits
                .iter()
                .filter_map(|it| it.as_ref().err().cloned())
                .collect(),
        )?;
        let mut next = Vec::new();
        for ((image, _), (manifest, attached)) in
            level.into_iter().zip(visits.into_iter().flatten())
        {
            let children = manifest.children.iter().map(|it| it.digest);
            let further = children.chain(attached.iter().map(|it| it.digest));
            next.extend(
                further
                    .map(|digest| (image, digest))
                    .filter(|it| seen.insert(*it)),
            );
            images[image].attached.extend(attached);
            manifests.insert(manifest.digest, manifest);
        }
        let bytes: u64 = manifests.values().map(|it| it.bytes.len() as u64).sum();
        if seen.len() > limits::BUNDLE_FILES || bytes > limits::BUNDLE_LISTING_BYTES {
            return Err(past_limit(
                "the images have more manifests than the limit of a bundle".into(),
            ));
        }
        level = next;
    }
    Ok(Survey { images, manifests })
}

fn visit(
    registry: &Registry,
    repository: &str,
    digest: Digest,
) -> Result<(Manifest, Vec<Attachment>)> {
    let manifest = registry.manifest(repository, digest)?;
    let referrers = registry.referrers(repository, digest)?.into_iter();
    let mut attached: Vec<Attachment> = referrers
        .map(|digest| Attachment { digest, tag: None })
        .collect();
    for ending in TAG_ENDINGS {
        let tag = format!("sha256-{}.{ending}", digest.hex());
        if let Some(found) = registry.tagged(repository, &tag)? {
            attached.push(Attachment {
                digest: found.digest,
                tag: Some(tag),
            });
        }
    }
    Ok((manifest, attached))
}

pub fn past_limit(message: String) -> Error {
    Error::input(Code::LimitExceeded, message).hint("make several bundles, or lock with --platform")
}
