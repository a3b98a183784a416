//! Writing a bundle. Every size is known beforehand, so each blob goes from its registry straight to its place in the file.

use std::{collections::BTreeMap, io::Write, path::PathBuf};

use super::{
    archive::{self, BLOCK, CONTENTS, CONTENTS_DIGEST, blob_path},
    oci::in_order,
    progress::{Progress, Watcher},
    registry::{Registry, WORKERS, absent},
    survey::{Survey, past_limit},
    volume::NewVolume,
};
use crate::{
    cluster::until_one_fails,
    document::{Bundle, CarriedBlob, CarriedEnvironment, CarriedLock, Document, Stored},
    model::{Digest, Result, limits},
};

/// What goes into a bundle besides its images.
#[derive(Default)]
pub struct Cargo {
    /// Each with the bytes of its file.
    pub locks: Vec<(CarriedLock, Vec<u8>)>,
    pub environment: Option<CarriedEnvironment>,
    /// The contents of an earlier bundle, whose blobs are left out.
    pub since: Option<Stored<Bundle>>,
}

enum Content<'a> {
    Bytes(&'a [u8]),
    Blob(Digest, &'a CarriedBlob),
}

impl Content<'_> {
    fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Blob(_, blob) => blob.size,
        }
    }
}

/// Returns the contents, the size, and the files that were written.
pub fn write(
    registry: &Registry,
    survey: &Survey,
    cargo: &Cargo,
    mut out: NewVolume,
    watcher: &dyn Watcher,
) -> Result<(Stored<Bundle>, u64, Vec<PathBuf>)> {
    let bundle = Stored::new(contents(survey, cargo, watcher)?)?;
    let (layout, digest_line) = (
        archive::layout_files(&bundle, &survey.manifests),
        archive::digest_line(bundle.bytes()),
    );
    let mut files: Vec<(String, Content<'_>)> = vec![
        (CONTENTS.into(), Content::Bytes(bundle.bytes())),
        (CONTENTS_DIGEST.into(), Content::Bytes(&digest_line)),
    ];
    files.extend(
        layout
            .iter()
            .map(|(path, bytes)| (path.to_string(), Content::Bytes(bytes))),
    );
    files.extend(
        cargo
            .locks
            .iter()
            .map(|(lock, bytes)| (lock.path(), Content::Bytes(bytes))),
    );
    files.extend(
        survey
            .manifests
            .values()
            .map(|it| (blob_path(it.digest), Content::Bytes(&it.bytes))),
    );
    let carried = (bundle.blobs.iter())
        .filter(|(digest, blob)| !blob.left_out && !survey.manifests.contains_key(digest));
    files.extend(carried.map(|(digest, blob)| (blob_path(*digest), Content::Blob(*digest, blob))));

    let (mut placed, mut end) = (Vec::new(), 0);
    for (path, content) in &files {
        placed.push((end, path, content));
        end += BLOCK + content.size().next_multiple_of(BLOCK);
    }
    let size = end + 2 * BLOCK;
    if files.len() > limits::BUNDLE_FILES
        || size > limits::BUNDLE_BYTES
        || bundle.bytes().len() as u64 > limits::BUNDLE_LISTING_BYTES
    {
        return Err(past_limit(format!(
            "{} files of {size} bytes are past the limits of a bundle",
            files.len()
        )));
    }
    out.allocate(size)?;

    let to_fetch = files
        .iter()
        .filter(|(_, it)| matches!(it, Content::Blob(..)));
    let progress = Progress::new(watcher, "fetching", to_fetch.map(|(_, it)| it.size()).sum());
    let write = |(start, path, content): &(u64, &String, &Content<'_>)| {
        let mut cursor = out.volume.at(*start);
        let header = archive::header(path, content.size());
        let written = match (
            header.and_then(|it| cursor.write_all(it.as_bytes())),
            content,
        ) {
            (Err(cause), _) => Err(cause),
            (Ok(()), Content::Bytes(bytes)) => cursor.write_all(bytes),
            (Ok(()), Content::Blob(digest, blob)) => {
                registry.fetch_blob(&blob.repository, *digest, blob.size, cursor, &progress)?
            }
        };
        written.map_err(|cause| out.unwritable(cause))
    };
    // Without its first header, what a killed writer leaves is no tar to any program.
    let (first, rest) = placed.split_at(1);
    for files in [rest, first] {
        until_one_fails(files, WORKERS, write)?;
        out.sync()?;
    }
    let paths = out.publish(watcher)?;
    Ok((bundle.clone(), size, paths))
}

fn contents(survey: &Survey, cargo: &Cargo, watcher: &dyn Watcher) -> Result<Bundle> {
    let mut blobs = BTreeMap::new();
    for image in &survey.images {
        let name = format!("{}@{}", image.repository, image.digest);
        let manifests = in_order(&survey.manifests, image.roots()).map_err(|_| absent(&name))?;
        if manifests
            .iter()
            .flat_map(|it| &it.layers)
            .any(|it| it.is_foreign())
        {
            watcher.warn(&format!("{name} has layers that no registry holds, as Windows images do; they are not carried"));
        }
        for blob in manifests.iter().flat_map(|it| it.blobs()) {
            let earlier = cargo
                .since
                .as_ref()
                .and_then(|it| it.blobs.get(&blob.digest));
            blobs.entry(blob.digest).or_insert_with(|| CarriedBlob {
                size: blob.size,
                repository: earlier
                    .map_or(&image.repository, |it| &it.repository)
                    .clone(),
                left_out: earlier.is_some(),
            });
        }
    }
    Ok(Bundle {
        schema: Bundle::SCHEMA.into(),
        since: cargo.since.as_ref().map(Stored::digest),
        locks: cargo.locks.iter().map(|(lock, _)| lock.clone()).collect(),
        environment: cargo.environment.clone(),
        images: survey.images.clone(),
        blobs,
    })
}
