//! From manifests to a lock, offline.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    compat::ReportedManifest,
    diff::{Hook, Rank},
    document::{Document, Lock, Source, Stored, policy::Policy},
    engine::Observer,
    manifest::{self, ImageName, Located, Reader},
    model::{Code, Digest, Error, Json, ObjectId, Release, Result, check_release_name, limits},
    policy::{self, ImageMap, LockFacts},
    safe_fs::{self, Authority},
    source::{
        files::{self, Input, Origin},
        git,
        kustomize::{self, Kustomization},
    },
};

#[derive(Debug, Clone, Default)]
pub struct LockOptions {
    pub files: Vec<PathBuf>,
    pub recursive: bool,
    pub kustomization: Option<Kustomization>,
    pub version: Option<String>,
    pub policy: Option<PathBuf>,
    pub images: Option<PathBuf>,
    /// The predecessor's lock report of the one file.
    pub report: Option<PathBuf>,
}

struct Read {
    source: Source,
    shown: String,
    path: Option<PathBuf>,
}

impl From<Input> for Read {
    fn from(input: Input) -> Self {
        let source = Source {
            name: input.name,
            digest: Digest::of(&input.bytes),
        };
        Self {
            source,
            shown: input.shown,
            path: input.path,
        }
    }
}

pub fn lock(name: &str, options: &LockOptions, observer: &dyn Observer) -> Result<Stored<Lock>> {
    check_release_name(name)?;
    if let Some(report) = &options.report {
        return ReportedManifest::read(&options.files, report)?.lock(|file, version| {
            lock_file(name, file, version, options.policy.clone(), observer)
        });
    }
    check_version(options.version.as_deref())?;
    let policy = options.policy.as_deref().map(read_policy).transpose()?;
    let image_map = options
        .images
        .as_ref()
        .map(|path| ImageMap::parse(&path.display().to_string(), &small(path)?))
        .transpose()?;

    let (mut reader, mut read) = (Reader::default(), Vec::new());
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
            .is_none_or(|path| !settings.contains(path))
        {
            match input.origin {
                Origin::Stream => reader.read_output(&input.shown, &input.bytes),
                Origin::Named => reader.read_named(&input.shown, &input.bytes),
                Origin::Found => reader.read(&input.shown, &input.bytes),
            }
            read.push(Read::from(input));
        }
    })?;
    if let Some(kustomization) = &options.kustomization {
        let built = kustomize::build(kustomization, &mut |input| read.push(input.into()))?;
        reader.read(
            &format!("(kustomize {})", kustomization.folder.display()),
            &built,
        );
    }
    let manifests = reader.finish()?;
    manifests
        .warnings
        .iter()
        .for_each(|warning| observer.warn(warning));
    Error::all(
        manifests
            .objects
            .iter()
            .filter_map(|located| check_object(name, located).err())
            .collect(),
    )?;
    let mut objects: Vec<Value> = manifests
        .objects
        .into_iter()
        .map(|located| located.object)
        .collect();
    leave_out_tests(&mut objects, observer)?;
    image_map.map(|map| map.rewrite(&mut objects)).transpose()?;

    let commit = match (&policy, &options.policy) {
        (Some(policy), Some(path)) => {
            enforce(policy, path, &objects, options.version.as_deref(), &read)?
        }
        _ => None,
    };
    let images: BTreeSet<String> = objects
        .iter()
        .flat_map(manifest::images)
        .map(|used| used.image)
        .collect();
    warn_of_tags(&images, observer);
    if policy
        .as_ref()
        .is_some_and(|policy| policy.is_production() && policy.approvals.is_none())
    {
        observer.warn("tier production lists no signers, so any key can approve; name them in approvals.signers");
    }
    Stored::new(Lock {
        schema: Lock::SCHEMA.into(),
        name: name.into(),
        version: options.version.clone(),
        sources: read.into_iter().map(|read| read.source).collect(),
        commit,
        provenance: None,
        images: images.into_iter().collect(),
        policy,
        objects,
        content: Default::default(),
    })
}

pub(super) fn lock_file(
    name: &str,
    file: &Path,
    version: &str,
    policy: Option<PathBuf>,
    observer: &dyn Observer,
) -> Result<Stored<Lock>> {
    let options = LockOptions {
        files: vec![file.to_owned()],
        version: Some(version.into()),
        policy,
        ..LockOptions::default()
    };
    lock(name, &options, observer)
}

fn check_version(version: Option<&str>) -> Result<()> {
    match version {
        Some(version)
            if version.is_empty()
                || version.len() > 128
                || !version.bytes().all(|byte| byte.is_ascii_graphic()) =>
        {
            Err(Error::input(
                Code::BadVersion,
                format!("{version:?} is not a usable version"),
            )
            .hint("use up to 128 ASCII characters with no spaces, such as 1.4.0"))
        }
        _ => Ok(()),
    }
}

fn check_object(release: &str, located: &Located) -> Result<()> {
    let (id, place) = (
        ObjectId::of(&located.object),
        format!("{}:{}", located.file, located.line),
    );
    if id.is("", "ConfigMap") && Release::name_in(&id.name) == Some(release) {
        return Err(Error::input(
            Code::BadManifest,
            format!("{place}: {id} has the name of this release's head or records"),
        )
        .hint("rename the ConfigMap, or leave it out if it came from an export"));
    }
    if id.is_secret()
        && located
            .object
            .text("/type")
            .starts_with(Release::SECRET_TYPE_PREFIX)
    {
        return Err(Error::input(
            Code::BadManifest,
            format!("{place}: {id} is a release's stored lock or plan"),
        )
        .hint("leave it out; an export does so with `kubectl get -l '!kubectl-ceremony/record'`"));
    }
    Rank::of(&located.object)
        .and(Hook::of(&located.object))
        .map(drop)
        .map_err(|error| error.about(place))
}

fn leave_out_tests(objects: &mut Vec<Value>, observer: &dyn Observer) -> Result<()> {
    let is_test =
        |object: &mut Value| matches!(Hook::of(object), Ok(Some(hook)) if hook.is_only_a_test());
    for test in objects.extract_if(.., is_test) {
        observer.warn(&format!(
            "{} is left out: it is a Helm test hook",
            ObjectId::of(&test)
        ));
    }
    if objects.is_empty() {
        return Err(
            Error::input(Code::EmptyInput, "there are no objects but Helm test hooks")
                .hint("check the chart's values; `retire --all` removes a release"),
        );
    }
    Ok(())
}

fn small(path: &Path) -> Result<Vec<u8>> {
    safe_fs::read(path, Authority::Plain, limits::POLICY_BYTES)
}

pub fn read_policy(path: &Path) -> Result<Policy> {
    policy::parse(&path.display().to_string(), &small(path)?)
}

/// Returns the commit, where the policy asks for one.
fn enforce(
    policy: &Policy,
    path: &Path,
    objects: &[Value],
    version: Option<&str>,
    read: &[Read],
) -> Result<Option<String>> {
    let file = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = file.parent().unwrap_or(&file);
    let relative = |read: &Read| {
        Some(
            read.path
                .as_ref()?
                .strip_prefix(folder)
                .ok()?
                .display()
                .to_string(),
        )
    };
    let inputs: Vec<_> = read
        .iter()
        .map(|read| (relative(read), read.shown.clone(), read.source.digest))
        .collect();
    let git = if policy
        .source
        .as_ref()
        .is_some_and(|source| source.require_clean_git)
    {
        let paths = read.iter().filter_map(|read| read.path.clone());
        git::state(folder, &paths.chain([file.clone()]).collect::<Vec<_>>())?
    } else {
        None
    };
    let piped = read.iter().filter(|read| read.path.is_none());
    let pipes: Vec<String> = piped.map(|read| read.shown.clone()).collect();
    Error::all(policy::check_lock(
        policy,
        &LockFacts {
            objects,
            version,
            inputs: &inputs,
            pipes: &pipes,
            git: git.as_ref(),
        },
    ))?;
    Ok(git.map(|git| git.commit))
}

fn warn_of_tags(images: &BTreeSet<String>, observer: &dyn Observer) {
    let tagged: Vec<&str> = images
        .iter()
        .map(String::as_str)
        .filter(|image| ImageName::parse(image).digest.is_none())
        .collect();
    if !tagged.is_empty() {
        let more = if tagged.len() > 3 {
            format!(" and {} more", tagged.len() - 3)
        } else {
            String::new()
        };
        let names = tagged[..tagged.len().min(3)].join(", ");
        observer.warn(&format!(
            "named by a tag, which can move: {names}{more}; --images can pin them to digests"
        ));
    }
}
