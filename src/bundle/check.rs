//! Proving, offline, that a bundle holds every blob of every image of every lock.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
};

use super::{
    archive::{self, Archive, CONTENTS, CONTENTS_DIGEST, Extent, blob_path, refused},
    image::Pinned,
    oci::{Manifest, Manifests},
    progress::{Progress, Watcher},
    volume::{Volume, damaged},
};
use crate::{
    cluster::side_by_side,
    document::{Bundle, CarriedImage, CarriedLock, Lock, Stored},
    model::{Code, Digest, Error, Result, limits},
    policy::{
        images::{self, repository},
        some_of,
    },
    workspace::encryption,
};

/// How many files are hashed at once.
const WORKERS: usize = 2;

/// A bundle in which nothing is damaged or missing.
pub struct Checked {
    pub bundle: Stored<Bundle>,
    /// Those that are encrypted are here only if an identity was given.
    pub locks: Vec<Stored<Lock>>,
    pub(super) archive: Archive,
    pub(super) manifests: Manifests,
}

impl Checked {
    pub fn size(&self) -> u64 {
        self.archive.volume.size()
    }
}

/// What a bundle says that it carries, without a look at the rest.
pub fn read_contents(path: &Path) -> Result<Stored<Bundle>> {
    contents(&Archive::list(Volume::open(path)?)?)
}

pub fn check(path: &Path, identities: &[PathBuf], watcher: &dyn Watcher) -> Result<Checked> {
    let archive = Archive::list(Volume::open(path)?)?;
    let bundle = match contents(&archive) {
        Err(error) if error.code != Code::BundleDamaged => return Err(error),
        read => read,
    };
    let mut findings = archive.volume.check_parts(watcher)?;
    let bundle = match bundle {
        Ok(bundle) => bundle,
        Err(error) => {
            // Without the list of contents, nothing more can be checked.
            findings.push(error.clone());
            Error::all(findings)?;
            return Err(error);
        }
    };
    findings.extend(archive.damage.clone());
    let (manifests, needs) = walk(&archive, &bundle)?;
    findings.extend(check_blobs(&archive, &bundle, &needs, watcher)?);
    let mut locks = Vec::new();
    for carried in &bundle.locks {
        match read_lock(&archive, carried, identities) {
            Ok(lock) => locks.extend(lock),
            Err(error) if error.code == Code::BundleDamaged => findings.push(error),
            Err(error) => return Err(error),
        }
    }
    findings.extend(missing_images(&bundle, &locks));
    // A manifest that is damaged hides what it names, which would then be reported as well.
    if findings.is_empty() {
        findings.extend(check_the_rest(&archive, &bundle, &manifests, &needs));
    }
    Error::all(findings)?;
    Ok(Checked {
        bundle,
        locks,
        archive,
        manifests,
    })
}

fn contents(archive: &Archive) -> Result<Stored<Bundle>> {
    let read = |path| {
        archive
            .read(path, limits::BUNDLE_LISTING_BYTES)
            .map_err(|error| match &archive.damage {
                Some(damage) if error.code == Code::BundleDamaged => damaged(format!(
                    "{}, or this is not a bundle: {}",
                    damage.message, error.message
                )),
                _ => error,
            })
    };
    let bytes = read(CONTENTS)?;
    if read(CONTENTS_DIGEST)? != archive::digest_line(&bytes) {
        return Err(damaged(format!(
            "{CONTENTS} or {CONTENTS_DIGEST} is damaged"
        )));
    }
    let bundle = Stored::<Bundle>::parse(bytes)?;
    match wrong_name(&bundle) {
        Some(name) => Err(refused(format!("{name:?} is not the name of an image"))),
        None => Ok(bundle),
    }
}

/// These names become arguments of oras, and lines of an images file.
fn wrong_name(bundle: &Bundle) -> Option<&String> {
    let is_a_repository = |name: &str| repository::is_path(name) && images::is_reference(name);
    for image in &bundle.images {
        let mut of_signatures = image.attached.iter().flat_map(|it| &it.tag);
        let wrong = (!is_a_repository(&image.repository))
            .then_some(&image.repository)
            .or(image.tags.iter().find(|tag| !repository::is_tag(tag)))
            .or(of_signatures.find(|tag| !repository::is_tag(tag) || !tag.starts_with("sha256-")));
        if wrong.is_some() {
            return wrong;
        }
    }
    let mut of_blobs = bundle.blobs.values().map(|it| &it.repository);
    let mut of_the_environment = bundle.environment.iter().flat_map(|it| it.images.keys());
    of_blobs
        .find(|it| !is_a_repository(it))
        .or(of_the_environment.find(|it| !images::is_reference(it)))
}

/// A blob or a manifest that images need.
#[derive(Default)]
struct Need {
    /// As manifests give it. An image's own manifest has none.
    sizes: BTreeSet<u64>,
    is_manifest: bool,
    images: BTreeSet<usize>,
}

/// Follows each image through the manifests that are sound.
fn walk(archive: &Archive, bundle: &Bundle) -> Result<(Manifests, BTreeMap<Digest, Need>)> {
    let (mut manifests, mut needs) = (Manifests::new(), BTreeMap::<Digest, Need>::new());
    let mut bytes_left = limits::BUNDLE_LISTING_BYTES;
    for (index, image) in bundle.images.iter().enumerate() {
        let (mut waiting, mut seen): (Vec<Digest>, _) = (image.roots().collect(), BTreeSet::new());
        while let Some(digest) = waiting.pop() {
            if !seen.insert(digest) {
                continue;
            }
            let need = needs.entry(digest).or_default();
            need.images.insert(index);
            let was_read = need.is_manifest;
            need.is_manifest = true;
            if !was_read && let Some(manifest) = read_manifest(archive, digest)? {
                bytes_left = (bytes_left.checked_sub(manifest.bytes.len() as u64))
                    .ok_or_else(|| refused("its manifests together are past their limit"))?;
                manifests.insert(digest, manifest);
            }
            let Some(manifest) = manifests.get(&digest) else {
                continue;
            };
            waiting.extend(manifest.children.iter().map(|child| child.digest));
            for named in manifest.children.iter().chain(manifest.blobs()) {
                let need = needs.entry(named.digest).or_default();
                need.sizes.insert(named.size);
                need.images.insert(index);
            }
        }
    }
    Ok((manifests, needs))
}

/// `None` if it is missing or damaged, which the check of the blobs reports.
fn read_manifest(archive: &Archive, digest: Digest) -> Result<Option<Manifest>> {
    match archive.read(&blob_path(digest), limits::IMAGE_MANIFEST_BYTES) {
        Ok(bytes) if Digest::of(&bytes) == digest => Manifest::parse(bytes)
            .map(Some)
            .map_err(|why| refused(format!("{digest}: {why}"))),
        Err(error) if error.code != Code::BundleDamaged => Err(error),
        _ => Ok(None),
    }
}

fn check_blobs(
    archive: &Archive,
    bundle: &Bundle,
    needs: &BTreeMap<Digest, Need>,
    watcher: &dyn Watcher,
) -> Result<Vec<Error>> {
    let is_left_out = |digest: &Digest| {
        bundle.since.is_some() && bundle.blobs.get(digest).is_some_and(|it| it.left_out)
    };
    let wanted: Vec<(&Digest, &Need, Option<Extent>)> = (needs.iter())
        .filter(|(digest, need)| need.is_manifest || !is_left_out(digest))
        .map(|(digest, need)| {
            (
                digest,
                need,
                archive.files.get(&blob_path(*digest)).copied(),
            )
        })
        .collect();
    let total = wanted
        .iter()
        .filter_map(|(.., extent)| Some(extent.as_ref()?.size))
        .sum();
    let progress = Progress::new(watcher, "checking", total);
    let findings = side_by_side(&wanted, WORKERS, |_, (digest, need, extent)| {
        let fault = match extent.map(|extent| progress.copy(archive.open(extent), io::sink())) {
            Some(Ok((found, size)))
                if found == **digest && need.sizes.iter().all(|it| *it == size) =>
            {
                return None;
            }
            Some(Ok(_)) => "is damaged".into(),
            Some(Err(cause)) => format!("cannot be read ({cause})"),
            None => "is missing".into(),
        };
        let users = need
            .images
            .iter()
            .map(|index| name_of(&bundle.images[*index]));
        Some(damaged(format!(
            "blob {digest} {fault}; it belongs to {}",
            some_of(users.collect())
        )))
    });
    watcher.stop().check()?;
    Ok(findings.into_iter().flatten().collect())
}

fn name_of(image: &CarriedImage) -> String {
    match image.tags.first() {
        Some(tag) => format!("{}:{tag}", image.repository),
        None => format!("{}@{}", image.repository, image.digest),
    }
}

fn read_lock(
    archive: &Archive,
    carried: &CarriedLock,
    identities: &[PathBuf],
) -> Result<Option<Stored<Lock>>> {
    let path = carried.path();
    let bytes = archive.read(&path, limits::DOCUMENT_BYTES)?;
    if Digest::of(&bytes) != carried.encrypted.unwrap_or(carried.digest) {
        return Err(damaged(format!("{path} is damaged")));
    }
    if carried.encrypted.is_some() && identities.is_empty() {
        return Ok(None);
    }
    let lock = encryption::plain(bytes, identities)
        .and_then(Stored::<Lock>::parse)
        .map_err(|error| error.about(&path))?;
    if (lock.digest(), &lock.name, &lock.version)
        != (carried.digest, &carried.name, &carried.version)
    {
        return Err(damaged(format!(
            "{path} is not the lock that {CONTENTS} names"
        )));
    }
    Ok(Some(lock))
}

/// A lock that can be read speaks for itself, whatever the list says of it.
fn missing_images(bundle: &Bundle, locks: &[Stored<Lock>]) -> Vec<Error> {
    let mut wanted = BTreeSet::<(&str, String)>::new();
    for lock in &bundle.locks {
        wanted.extend(lock.images.iter().map(|image| (&*lock.name, image.clone())));
    }
    for lock in locks {
        wanted.extend(
            images::of_lock(lock)
                .into_iter()
                .map(|image| (&*lock.name, image)),
        );
    }
    if let Some(environment) = &bundle.environment {
        wanted.extend(
            environment
                .images
                .values()
                .map(|image| (&*environment.name, image.clone())),
        );
    }
    let carried: BTreeSet<(&str, Digest)> = bundle
        .images
        .iter()
        .map(|it| (&*it.repository, it.digest))
        .collect();
    let is_carried = |image: &str| {
        Pinned::parse(image).is_some_and(|it| carried.contains(&(&*it.repository, it.digest)))
    };
    let missing = wanted.into_iter().filter(|(_, image)| !is_carried(image));
    missing
        .map(|(user, image)| damaged(format!("image {image} of {user} is missing")))
        .collect()
}

/// The layout's own files, and whatever has no business in the bundle.
fn check_the_rest(
    archive: &Archive,
    bundle: &Bundle,
    manifests: &Manifests,
    needs: &BTreeMap<Digest, Need>,
) -> Vec<Error> {
    let mut findings = Vec::new();
    let mut known: BTreeSet<String> = bundle.locks.iter().map(CarriedLock::path).collect();
    known.extend([CONTENTS, CONTENTS_DIGEST].map(String::from));
    for (path, bytes) in archive::layout_files(bundle, manifests) {
        match archive.read(path, limits::BUNDLE_LISTING_BYTES) {
            Ok(found) if found == bytes => {}
            Ok(_) => findings.push(damaged(format!("{path} is damaged"))),
            Err(error) => findings.push(error),
        }
        known.insert(path.into());
    }
    let is_carried = |digest: &&Digest| {
        manifests.contains_key(digest) || !bundle.blobs.get(digest).is_some_and(|it| it.left_out)
    };
    known.extend(
        needs
            .keys()
            .filter(is_carried)
            .map(|digest| blob_path(*digest)),
    );
    let strays = archive.files.keys().filter(|path| !known.contains(*path));
    findings.extend(strays.map(|path| damaged(format!("{path} belongs to no lock and no image"))));
    findings
}
