//! `bundle create`: which locks and images go in.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::environment::EnvironmentImages;
use crate::{
    bundle::{self, Cargo, NewVolume, Pinned, Registry, Watcher},
    document::{Bundle, CarriedLock, Lock, Stored},
    model::{Code, Digest, Error, ErrorKind, ObjectId, Result},
    policy::{images, some_of},
    workspace::encryption::{self, Recipient},
};

pub struct Creating<'a> {
    pub registry: &'a Registry,
    pub out: NewVolume,
    pub since: Option<&'a Path>,
    pub watcher: &'a dyn Watcher,
}

pub struct Created {
    pub bundle: Stored<Bundle>,
    pub size: u64,
    /// The bundle, and then its parts.
    pub files: Vec<PathBuf>,
}

impl Creating<'_> {
    pub fn of_locks(self, locks: &[Stored<Lock>], recipients: &[Recipient]) -> Result<Created> {
        let (mut cargo, mut images, mut names) = (self.empty_cargo()?, Vec::new(), BTreeSet::new());
        for lock in locks {
            if !names.insert(&lock.name) {
                return Err(Error::input(Code::Usage, format!("there are two locks of release {}", lock.name))
                    .hint("a bundle takes one lock of each release; put the other in a bundle of its own, with --since"));
            }
            let own_images = images::of_lock(lock);
            images.extend(
                pinned(&own_images)
                    .map_err(|error| error.about(format!("the lock of {}", lock.name)))?,
            );
            self.warn_about(lock, recipients);
            let bytes = match recipients {
                [] => lock.bytes().to_vec(),
                _ => encryption::encrypt(recipients, lock.bytes())?,
            };
            let carried = CarriedLock {
                name: lock.name.clone(),
                version: lock.version.clone(),
                digest: lock.digest(),
                encrypted: (!recipients.is_empty()).then(|| Digest::of(&bytes)),
                images: own_images,
            };
            cargo.locks.push((carried, bytes));
        }
        self.write(&images, &cargo)
    }

    pub fn of_environment(self, environment: &EnvironmentImages<'_>) -> Result<Created> {
        let mut cargo = self.empty_cargo()?;
        let carried = environment.pin(self.registry, self.watcher)?;
        let images = pinned(&carried.images.values().cloned().collect())?;
        cargo.environment = Some(carried);
        self.write(&images, &cargo)
    }

    fn empty_cargo(&self) -> Result<Cargo> {
        let read = |path: &Path| {
            // Exit 1 is for a bundle that was being checked.
            bundle::read_contents(path)
                .map_err(|error| error.with_kind(ErrorKind::Input).about("--since"))
        };
        Ok(Cargo {
            since: self.since.map(read).transpose()?,
            ..Cargo::default()
        })
    }

    fn warn_about(&self, lock: &Lock, recipients: &[Recipient]) {
        let mut found = images::in_lock(lock);
        found
            .suspects
            .retain(|suspect| !lock.images.contains(&suspect.image));
        for warning in images::uncovered(&lock.objects, &found) {
            self.watcher.warn(&format!("{}: {warning}", lock.name));
        }
        let has_secrets =
            !lock.masked.is_empty() || lock.objects.iter().any(|it| ObjectId::of(it).is_secret());
        if has_secrets && recipients.is_empty() {
            self.watcher.warn(&format!("the lock of {} holds Secret values, and travels in the clear; --encrypt-to would encrypt it", lock.name));
        }
    }

    fn write(self, images: &[Pinned], cargo: &Cargo) -> Result<Created> {
        let survey = bundle::survey(self.registry, images)?;
        let (bundle, size, files) =
            bundle::write(self.registry, &survey, cargo, self.out, self.watcher)?;
        Ok(Created {
            bundle,
            size,
            files,
        })
    }
}

/// A tag could name another image inside the gap than the one that was carried.
fn pinned(images: &BTreeSet<String>) -> Result<Vec<Pinned>> {
    let loose: Vec<String> = images
        .iter()
        .filter(|it| Pinned::parse(it).is_none())
        .cloned()
        .collect();
    if !loose.is_empty() {
        return Err(Error::input(
            Code::BadImages,
            format!(
                "a bundle needs each image's SHA-256 digest, and these have none: {}",
                some_of(loose)
            ),
        )
        .hint("lock again with --pin-images"));
    }
    Ok(images.iter().filter_map(|it| Pinned::parse(it)).collect())
}
