//! From the objects that a source has gathered to a lock: the checks, the image map and the policy.

use std::{
    cell::RefCell,
    collections::HashSet,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::{
    images::{ImageRewriter, tags_warning},
    options::LockOptions,
};
use crate::{
    diff::{FieldPath, Hook, Rank},
    document::{Chart, Document, Field, Lock, Source, Stored, policy::Policy},
    engine::Warn,
    manifest::{Located, Manifests},
    model::{Code, Digest, Error, Json, ObjectId, Release, Result, check_release_name, limits},
    policy::{self, LockFacts, images, some_of},
    safe_fs::{self, Authority},
    source::{files::Input, git, sops::is_ciphertext},
};

/// An input that was read.
#[derive(Clone)]
pub struct Read {
    source: Source,
    shown: String,
    path: Option<PathBuf>,
}

impl From<&Input> for Read {
    fn from(input: &Input) -> Self {
        let source = Source {
            name: input.name.clone(),
            digest: Digest::of(&input.bytes),
        };
        Self {
            source,
            shown: input.shown.clone(),
            path: input.path.clone(),
        }
    }
}

#[derive(Clone)]
pub struct Gathered {
    manifests: Manifests,
    read: Vec<Read>,
    pub chart: Option<Chart>,
    pub masked: Vec<Field>,
}

impl Gathered {
    pub fn new(manifests: Manifests, read: Vec<Read>) -> Self {
        Self {
            manifests,
            read,
            chart: None,
            masked: Vec::new(),
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.manifests.objects.iter().map(|located| &located.object)
    }

    /// Leaves out an object, and keeps the fields of the others in step with their places.
    fn remove(&mut self, index: usize) -> Value {
        let is_kept = |field: &mut Field| {
            let is_its = field.object == index;
            field.object -= usize::from(field.object > index);
            !is_its
        };
        self.masked.retain_mut(is_kept);
        if let Some(chart) = &mut self.chart {
            chart
                .generated
                .retain_mut(|generated| is_kept(&mut generated.field));
        }
        self.manifests.objects.remove(index).object
    }
}

pub struct Sealer<'a> {
    name: &'a str,
    options: &'a LockOptions,
    policy: Option<Policy>,
    rewriter: ImageRewriter<'a>,
    observer: &'a dyn Warn,
    /// A chart may be sealed twice, as a repeat and then as an upgrade.
    warned: RefCell<HashSet<String>>,
}

impl<'a> Sealer<'a> {
    pub fn new(name: &'a str, options: &'a LockOptions, observer: &'a dyn Warn) -> Result<Self> {
        check_release_name(name)?;
        check_version(options.version.as_deref())?;
        let policy = options.policy.as_deref().filter(|_| !options.only_to_look);
        let policy = policy.map(read_policy).transpose()?;
        Ok(Self {
            name,
            options,
            policy,
            rewriter: ImageRewriter::new(options)?,
            observer,
            warned: RefCell::default(),
        })
    }

    pub fn warn(&self, text: &str) {
        if self.warned.borrow_mut().insert(text.into()) {
            self.observer.warn(text);
        }
    }

    pub fn seal(&self, mut gathered: Gathered) -> Result<Stored<Lock>> {
        let Manifests { objects, warnings } = &gathered.manifests;
        warnings.iter().for_each(|warning| self.warn(warning));
        Error::all(
            objects
                .iter()
                .filter_map(|located| check_object(self.name, located).err())
                .collect(),
        )?;
        self.leave_out_tests(&mut gathered)?;
        let Gathered {
            manifests,
            read,
            chart,
            mut masked,
        } = gathered;
        let mut objects: Vec<Value> = manifests
            .objects
            .into_iter()
            .map(|located| located.object)
            .collect();
        let mut policy = self.policy.clone();
        let found = self
            .rewriter
            .rewrite(&mut objects, policy.as_mut(), &masked)?;

        let version = self.options.version.clone();
        let commit = match (&policy, &self.options.policy) {
            (Some(policy), Some(path)) => {
                let verdict = images::check(policy, &objects, &found);
                verdict
                    .warnings
                    .iter()
                    .for_each(|warning| self.warn(warning));
                enforce(
                    policy,
                    path,
                    &objects,
                    version.as_deref(),
                    &read,
                    verdict.problems,
                )?
            }
            _ => None,
        };
        images::uncovered(&objects, &found)
            .iter()
            .for_each(|warning| self.warn(warning));
        let images = found.names();
        masked.sort_by(|a, b| (a.object, &a.path).cmp(&(b.object, &b.path)));
        masked.dedup();
        let warnings = [tags_warning(&images), masking_warning(&objects, &masked)];
        warnings
            .iter()
            .flatten()
            .for_each(|warning| self.warn(warning));
        if self
            .policy
            .as_ref()
            .is_some_and(|policy| policy.is_production() && policy.approvals.is_none())
        {
            self.warn("tier production lists no signers, so any key can approve; name them in approvals.signers");
        }
        Stored::new(Lock {
            schema: Lock::SCHEMA.into(),
            name: self.name.into(),
            version,
            sources: read.into_iter().map(|read| read.source).collect(),
            commit,
            provenance: None,
            moved_from: None,
            chart,
            masked,
            images: images.into_iter().collect(),
            policy,
            objects,
            content: Default::default(),
        })
    }

    fn leave_out_tests(&self, gathered: &mut Gathered) -> Result<()> {
        let is_test =
            |object: &Value| matches!(Hook::of(object), Ok(Some(hook)) if hook.is_only_a_test());
        let tests: Vec<usize> = gathered
            .objects()
            .enumerate()
            .filter(|(_, it)| is_test(it))
            .map(|(index, _)| index)
            .collect();
        for (removed, index) in tests.into_iter().enumerate() {
            let test = ObjectId::of(&gathered.remove(index - removed));
            // Helm leaves them out of a chart's deploy too.
            if gathered.chart.is_none() {
                self.warn(&format!("{test} is left out: it is a Helm test hook"));
            }
        }
        if gathered.manifests.objects.is_empty() {
            return Err(
                Error::input(Code::EmptyInput, "there are no objects but Helm test hooks")
                    .hint("check the chart's values; `retire --all` removes a release"),
            );
        }
        Ok(())
    }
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
    if has_ciphertext(&located.object) {
        return Err(Error::input(Code::EncryptedFile, format!("{place}: {id} has a value that is still encrypted with SOPS"))
            .hint("pass the encrypted file whole, with its `sops` section, to -f or --values; files inside a chart are not decrypted"));
    }
    Rank::of(&located.object)
        .and(Hook::of(&located.object))
        .map(drop)
        .map_err(|error| error.about(place))
}

fn has_ciphertext(object: &Value) -> bool {
    fn is_in(value: &Value) -> bool {
        match value {
            Value::String(text) => is_ciphertext(text),
            Value::Array(items) => items.iter().any(is_in),
            Value::Object(fields) => fields.values().any(is_in),
            _ => false,
        }
    }
    let encoded = object["data"]
        .as_object()
        .filter(|_| object["kind"] == "Secret");
    let mut decoded = encoded
        .into_iter()
        .flatten()
        .filter_map(|(_, value)| STANDARD.decode(value.as_str()?).ok());
    is_in(object) || decoded.any(|bytes| is_ciphertext(&String::from_utf8_lossy(&bytes)))
}

pub fn read_policy(path: &Path) -> Result<Policy> {
    let bytes = safe_fs::read(path, Authority::Plain, limits::POLICY_BYTES)?;
    policy::parse(&path.display().to_string(), &bytes)
}

/// Returns the commit, where the policy asks for one.
fn enforce(
    policy: &Policy,
    path: &Path,
    objects: &[Value],
    version: Option<&str>,
    read: &[Read],
    of_images: Vec<Error>,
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
    let problems = policy::check_lock(
        policy,
        &LockFacts {
            objects,
            version,
            inputs: &inputs,
            pipes: &pipes,
            git: git.as_ref(),
        },
    );
    Error::all([problems, of_images].concat())?;
    Ok(git.map(|git| git.commit))
}

fn masking_warning(objects: &[Value], masked: &[Field]) -> Option<String> {
    let name = |field: &Field| {
        format!(
            "{} {}",
            ObjectId::of(&objects[field.object]),
            FieldPath::from_keys(&field.path)
        )
    };
    (!masked.is_empty()).then(|| {
        format!(
            "fields outside Secrets depend on decrypted values: {}. They are masked here, but whoever may read those objects sees them",
            some_of(masked.iter().map(name).collect())
        )
    })
}
