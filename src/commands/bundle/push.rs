//! `bundle push`: the images go to a registry, and the locks to a folder, with their images at that registry.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use crate::{
    bundle::{self, Checked, Destination, Pinned, Pushed, Registry, Watcher},
    document::{CarriedEnvironment, Lock, Stored},
    manifest::ImageName,
    model::{Code, Error, Result, limits},
    policy::images::{self, repository},
    safe_fs::{self, Authority, Output},
};

pub struct Delivered {
    pub pushed: Pushed,
    pub files: Vec<PathBuf>,
}

pub fn push(
    registry: &Registry,
    checked: &Checked,
    destination: &Destination,
    folder: &Path,
    watcher: &dyn Watcher,
) -> Result<Delivered> {
    if checked.locks.len() < checked.bundle.locks.len() {
        return Err(
            Error::input(Code::EncryptedFile, "the bundle's locks are encrypted")
                .hint("pass the private key with --identity FILE"),
        );
    }
    let mut files = BTreeMap::<PathBuf, Vec<u8>>::new();
    for lock in &checked.locks {
        let moved = moved(lock, destination)
            .map_err(|error| error.about(format!("the lock of {}", lock.name)))?;
        warn_of_extras(lock, watcher);
        files.insert(
            folder.join(format!("{}.lock", lock.name)),
            moved.bytes().into(),
        );
    }
    if let Some(environment) = &checked.bundle.environment {
        files.insert(
            folder.join("images.yaml"),
            images_file(environment, destination).into(),
        );
    }
    safe_fs::make_folder(folder)?;
    let mut outputs = Vec::new();
    for (path, bytes) in &files {
        // An earlier run of the same push has written it.
        if !safe_fs::read(path, Authority::Regular, limits::DOCUMENT_BYTES)
            .is_ok_and(|it| it == *bytes)
        {
            outputs.push((Output::reserve(path)?, bytes));
        }
    }
    let pushed = bundle::push(registry, checked, destination, watcher)?;
    // Only now, so that no lock names an image that is not there.
    outputs
        .iter()
        .try_for_each(|(output, bytes)| output.write(bytes))?;
    Ok(Delivered {
        pushed,
        files: files.into_keys().collect(),
    })
}

fn warn_of_extras(lock: &Lock, watcher: &dyn Watcher) {
    let uses = images::in_lock(lock).uses;
    let is_in_an_object = |image: &str| {
        uses.iter()
            .any(|it| it.object.is_some() && it.image == image)
    };
    for extra in uses.iter().filter(|it| !is_in_an_object(&it.image)) {
        watcher.warn(&format!(
            "no object of {} names {} in full, so it will be pulled by that name; the nodes need a mirror setting for it",
            lock.name, extra.image
        ));
    }
}

/// The same lock, but for the names of registries.
fn moved(lock: &Stored<Lock>, destination: &Destination) -> Result<Stored<Lock>> {
    let mut moved = Lock {
        moved_from: Some(lock.digest()),
        content: Default::default(),
        ..Lock::clone(lock)
    };
    let mut found = images::in_lock(lock);
    let names: HashMap<String, String> = found
        .names()
        .into_iter()
        .map(|it| (it.clone(), destination.image(&it)))
        .collect();
    found.replace(&names, &mut moved.objects, moved.policy.as_mut());
    moved.images = found.names().into_iter().collect();
    if let Some(policy) = &mut moved.policy {
        for role in policy
            .images
            .iter_mut()
            .flat_map(|rules| rules.roles.values_mut())
        {
            role.repository = destination.repository(&role.repository);
        }
        // Whoever wrote the policy chose the registries, and whoever carries the bundle does not.
        found.suspects.clear();
        Error::all(images::check(policy, &moved.objects, &found).problems).map_err(|error| {
            error.hint(format!("push to a registry that the policy allows, or add {} to its images.registries and lock again", destination.as_str()))
        })?;
    }
    Stored::new(moved)
}

/// Pins and moves are separate entries, so that the file also works outside the gap, where the moves are passed over.
fn images_file(environment: &CarriedEnvironment, destination: &Destination) -> String {
    let mut entries = BTreeMap::<String, serde_json::Value>::new();
    for (written, image) in &environment.images {
        let (name, Some(pinned)) = (ImageName::parse(written), Pinned::parse(image)) else {
            continue;
        };
        let source = repository::full_name(&name.repository);
        let mut entry = serde_json::json!({"digest": pinned.digest});
        if pinned.tag != name.tag
            && let Some(tag) = &pinned.tag
        {
            entry["newTag"] = tag.as_str().into();
        }
        if pinned.repository == source {
            let host = repository::split_host(&source).0.unwrap_or_default();
            entries.insert(
                format!("{host}/*"),
                serde_json::json!({"newName": destination.as_str()}),
            );
        } else {
            entry["newName"] = destination.repository(&pinned.repository).into();
            if let Some(tag) = &pinned.tag {
                entry["newTag"] = tag.as_str().into();
            }
        }
        let version = if name.repository == *written {
            ":latest"
        } else {
            &written[name.repository.len()..]
        };
        entries.insert(format!("{source}{version}"), entry);
    }
    let mut text = String::from(if entries.is_empty() {
        "images: []\n"
    } else {
        "images:\n"
    });
    for (name, fields) in entries {
        text += &format!("- name: {name:?}\n");
        for (key, value) in fields.as_object().into_iter().flatten() {
            text += &format!("  {key}: {value}\n");
        }
    }
    text
}
