//! A lock from manifests or from a kustomization, offline.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{
    options::LockOptions,
    seal::{Gathered, Read, Sealer},
};
use crate::{
    compat::ReportedManifest,
    diff::{self, FieldPath, Hook, Redactor},
    document::{Field, Lock, Stored},
    engine::Warn,
    manifest::{Manifests, Reader},
    model::{Error, Result},
    source::{
        files::{self, Origin},
        kustomize,
        sops::Sops,
    },
};

pub fn lock_manifests(
    name: &str,
    options: &LockOptions,
    observer: &dyn Warn,
) -> Result<Stored<Lock>> {
    let sealer = Sealer::new(name, options, observer)?;
    if let Some(report) = &options.report {
        return ReportedManifest::read(&options.files, report)?.lock(|file, version| {
            lock_file(name, file, version, options.policy.clone(), observer)
        });
    }
    sealer.seal(gather(options)?)
}

/// The objects that `options` name, as they are written and without any value that is secret. `lock` spares reading
/// them again, if it has just those.
pub fn masked_objects(options: &LockOptions, lock: Option<&Lock>) -> Result<Vec<Value>> {
    let (objects, fields) = match lock {
        Some(lock) => (lock.objects.clone(), lock.masked.clone()),
        None => {
            let gathered = gather(options)?;
            (gathered.objects().cloned().collect(), gathered.masked)
        }
    };
    let masked = |(index, object): (usize, &Value)| {
        let own = fields.iter().filter(|field| field.object == index);
        let paths: Vec<FieldPath> = own.map(|field| FieldPath::from_keys(&field.path)).collect();
        diff::masked_with(object, &paths)
    };
    // A lock leaves those out.
    let is_a_test = |it: &Value| matches!(Hook::of(it), Ok(Some(hook)) if hook.is_only_a_test());
    let all = objects.iter().enumerate().filter(|(_, it)| !is_a_test(it));
    Ok(all.map(masked).collect())
}

fn gather(options: &LockOptions) -> Result<Gathered> {
    let secrets = Redactor::default();
    let sops = Sops::new(options.settings.as_ref(), &options.steps, &secrets);
    let gathered = match &options.kustomization {
        Some(folder) => from_kustomization(folder, options, &sops),
        None => from_files(options, &sops),
    };
    let redacted = |error: Error| Error {
        message: secrets.redact(&error.message),
        ..error
    };
    gathered.map_err(redacted)
}

pub fn lock_file(
    name: &str,
    file: &Path,
    version: &str,
    policy: Option<PathBuf>,
    observer: &dyn Warn,
) -> Result<Stored<Lock>> {
    let options = LockOptions {
        files: vec![file.to_owned()],
        version: Some(version.into()),
        policy,
        ..LockOptions::default()
    };
    lock_manifests(name, &options, observer)
}

fn from_files(options: &LockOptions, sops: &Sops<'_>) -> Result<Gathered> {
    let (mut reader, mut read, mut alterations) = (Reader::default(), Vec::new(), Vec::new());
    // A folder may hold its own policy and images files.
    let settings: Vec<PathBuf> = options
        .policy
        .iter()
        .chain(&options.images)
        .filter_map(|path| path.canonicalize().ok())
        .collect();
    files::each(&options.files, options.recursive, |input| {
        if input
            .path
            .as_ref()
            .is_some_and(|path| settings.contains(path))
        {
            return Ok(());
        }
        let (decrypted, first) = (sops.decrypt(&input)?, reader.count());
        let bytes = decrypted.as_ref().map_or(&input.bytes, |it| &it.plain);
        match input.origin {
            Origin::Stream => reader.read_output(&input.shown, bytes),
            Origin::Named => reader.read_named(&input.shown, bytes),
            Origin::Found => reader.read(&input.shown, bytes),
        }
        alterations.extend(decrypted.map(|it| (first..reader.count(), it.altered)));
        read.push(Read::from(&input));
        Ok(())
    })?;
    let mut gathered = Gathered::new(reader.finish()?, read);
    for (places, altered) in alterations {
        let objects: Vec<Value> = gathered
            .objects()
            .skip(places.start)
            .take(places.len())
            .cloned()
            .collect();
        for mut field in dependent_fields(&objects, parse("altered", &altered)) {
            field.object += places.start;
            gathered.masked.push(field);
        }
    }
    Ok(gathered)
}

fn from_kustomization(folder: &Path, options: &LockOptions, sops: &Sops<'_>) -> Result<Gathered> {
    let built = kustomize::build(folder, &options.settings.clone().unwrap_or_default(), sops)?;
    let name = format!("(kustomize {})", folder.display());
    let mut gathered = Gathered::new(
        parse(&name, &built.manifests)?,
        built.inputs.iter().map(Read::from).collect(),
    );
    if let Some(altered) = built.altered {
        let objects: Vec<Value> = gathered.objects().cloned().collect();
        gathered.masked =
            dependent_fields(&objects, altered.and_then(|bytes| parse(&name, &bytes)));
    }
    Ok(gathered)
}

fn parse(name: &str, bytes: &[u8]) -> Result<Manifests> {
    let mut reader = Reader::default();
    reader.read(name, bytes);
    reader.finish()
}

/// If the altered values gave no objects to compare with, any field may depend on the real ones.
fn dependent_fields(objects: &[Value], altered: Result<Manifests>) -> Vec<Field> {
    let altered: Vec<Value> = altered
        .into_iter()
        .flat_map(|it| it.objects)
        .map(|it| it.object)
        .collect();
    if diff::are_alike(objects, &altered) {
        diff::dependent_fields(objects, &altered)
    } else {
        diff::every_field(objects)
    }
}
