//! Sending a checked bundle's images to a registry. What is there already is skipped, so it can be run again.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use serde::Serialize;

use super::{
    archive::blob_path,
    check::Checked,
    image::Destination,
    oci::{Manifest, in_order},
    progress::{Progress, Watcher},
    registry::{Registry, WORKERS, wrong},
    volume::damaged,
};
use crate::{
    cluster::until_one_fails,
    document::CarriedImage,
    model::{Code, Digest, Error, Result},
    policy::some_of,
};

/// A blob counts once for each repository that needs it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pushed {
    pub blobs_sent: usize,
    pub bytes_sent: u64,
    pub blobs_skipped: usize,
}

/// A blob that one repository of the destination needs.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Wanted<'a> {
    repository: &'a str,
    digest: Digest,
    size: u64,
}

struct Pusher<'a> {
    registry: &'a Registry,
    checked: &'a Checked,
    destination: &'a Destination,
    watcher: &'a dyn Watcher,
}

pub fn push(
    registry: &Registry,
    checked: &Checked,
    destination: &Destination,
    watcher: &dyn Watcher,
) -> Result<Pushed> {
    let pusher = Pusher {
        registry,
        checked,
        destination,
        watcher,
    };
    let mut repositories = BTreeMap::<String, Vec<&CarriedImage>>::new();
    for image in &checked.bundle.images {
        repositories
            .entry(destination.repository(&image.repository))
            .or_default()
            .push(image);
    }
    let mut wanted = BTreeSet::new();
    for (repository, images) in &repositories {
        for image in images {
            let blobs = pusher
                .manifests(image)?
                .into_iter()
                .flat_map(Manifest::blobs);
            wanted.extend(blobs.map(|it| Wanted {
                repository,
                digest: it.digest,
                size: it.size,
            }));
        }
    }
    let wanted = Vec::from_iter(wanted);
    let present = until_one_fails(&wanted, WORKERS, |it| {
        registry.has_blob(it.repository, it.digest, it.size)
    })?;
    let mut lacking: Vec<&Wanted<'_>> = wanted
        .iter()
        .zip(present)
        .filter(|(_, is_there)| !is_there)
        .map(|(it, _)| it)
        .collect();
    pusher.check_base(&lacking)?;

    let bytes_sent = lacking.iter().map(|it| it.size).sum();
    let progress = Progress::new(watcher, "pushing", bytes_sent);
    // The largest go first, so that none is left to run alone at the end.
    lacking.sort_by_key(|it| std::cmp::Reverse(it.size));
    until_one_fails(&lacking, WORKERS, |blob| pusher.push_blob(blob, &progress))?;
    // Within a repository they go in turn, since oras updates its lists of referrers without a lock.
    until_one_fails(
        &Vec::from_iter(&repositories),
        WORKERS,
        |(repository, images)| {
            images
                .iter()
                .try_for_each(|image| pusher.push_image(repository, image))
        },
    )?;
    Ok(Pushed {
        blobs_sent: lacking.len(),
        bytes_sent,
        blobs_skipped: wanted.len() - lacking.len(),
    })
}

impl<'a> Pusher<'a> {
    fn manifests(&self, image: &CarriedImage) -> Result<Vec<&'a Manifest>> {
        in_order(&self.checked.manifests, image.roots())
            .map_err(|digest| damaged(format!("manifest {digest} is missing")))
    }

    /// For a blob that a delta leaves out, the repository to which an earlier bundle took it.
    fn earlier_home(&self, digest: Digest) -> Option<String> {
        let blob = self
            .checked
            .bundle
            .blobs
            .get(&digest)
            .filter(|it| it.left_out)?;
        Some(self.destination.repository(&blob.repository))
    }

    fn check_base(&self, lacking: &[&Wanted<'_>]) -> Result<()> {
        let gone = until_one_fails(lacking, WORKERS, |blob| {
            match self.earlier_home(blob.digest) {
                Some(home) if !self.registry.has_blob(&home, blob.digest, blob.size)? => {
                    Ok(Some(format!("{home}@{}", blob.digest)))
                }
                _ => Ok(None),
            }
        })?;
        let gone: BTreeSet<String> = gone.into_iter().flatten().collect();
        if gone.is_empty() {
            return Ok(());
        }
        let message = format!(
            "this bundle is a delta, and the registry lacks what the earlier bundle carried: {}",
            some_of(Vec::from_iter(gone))
        );
        Err(Error::refused(Code::BaseMissing, message)
            .hint("push the earlier bundle to the same --registry first, or make this one again without --since"))
    }

    fn push_blob(&self, blob: &Wanted<'_>, progress: &Progress<'_>) -> Result<()> {
        let Wanted {
            repository,
            digest,
            size,
        } = *blob;
        let archive = &self.checked.archive;
        self.registry.push_blob(repository, digest, size, |pipe| {
            let sent = match (
                archive.files.get(&blob_path(digest)),
                self.earlier_home(digest),
            ) {
                (Some(extent), _) => archive
                    .volume
                    .send(extent.start, extent.size, pipe, progress),
                (None, Some(home)) => self
                    .registry
                    .fetch_blob(&home, digest, size, pipe, progress)?,
                (None, None) => return Err(damaged(format!("blob {digest} is missing"))),
            };
            match sent {
                // oras has stopped reading, and will say why.
                Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                sent => {
                    sent.map_err(|cause| damaged(format!("blob {digest} cannot be read ({cause})")))
                }
            }
        })
    }

    fn push_image(&self, repository: &str, image: &CarriedImage) -> Result<()> {
        let mut referrers = BTreeMap::<Digest, Vec<Digest>>::new();
        for manifest in self.manifests(image)? {
            // A registry may collect an image that has no tag, and its own tags can move on.
            let keeper =
                (manifest.digest == image.digest).then(|| format!("digest-{}", image.digest.hex()));
            self.registry
                .push_manifest(repository, keeper.as_deref(), manifest)?;
            if let Some(subject) = manifest
                .subject
                .filter(|it| self.checked.manifests.contains_key(it))
            {
                referrers.entry(subject).or_default().push(manifest.digest);
            }
        }
        for (subject, pushed) in referrers {
            let listed = self.registry.referrers(repository, subject)?;
            if let Some(lost) = pushed.iter().find(|digest| !listed.contains(digest)) {
                return Err(wrong(
                    &format!("{repository}@{subject}"),
                    format!("the registry does not list {lost} among its signatures"),
                ));
            }
        }
        let attached = image
            .attached
            .iter()
            .filter_map(|it| Some((it.tag.as_ref()?, it.digest)));
        for (tag, digest) in image
            .tags
            .iter()
            .map(|tag| (tag, image.digest))
            .chain(attached)
        {
            self.tag(repository, tag, &self.checked.manifests[&digest])?;
        }
        Ok(())
    }

    fn tag(&self, repository: &str, tag: &str, ours: &Manifest) -> Result<()> {
        let Some(theirs) = self.registry.tagged(repository, tag)? else {
            return self.registry.push_manifest(repository, Some(tag), ours);
        };
        if theirs.digest == ours.digest {
            return Ok(());
        }
        // cosign keeps each signature or attestation as a layer, and those that were added inside are to stay.
        if tag.starts_with("sha256-") && (tag.ends_with(".sig") || tag.ends_with(".att")) {
            let joined = theirs
                .with_layers_of(ours)
                .map_err(|why| wrong(&format!("{repository}:{tag}"), why))?;
            return self.registry.push_manifest(repository, Some(tag), &joined);
        }
        // Others may be using what it names.
        self.watcher.warn(&format!(
            "the tag {repository}:{tag} is left as it is: it names {}, and the bundle's is {}",
            theirs.digest, ours.digest
        ));
        Ok(())
    }
}
