//! Following a kustomization through every folder and file that kustomize would read.

use std::{
    collections::HashSet,
    path::{Component, Path, PathBuf},
};

use serde_json::Value;

use super::references::{self, Role};
use crate::{
    manifest,
    model::{Code, Error, Result, limits},
    safe_fs::{self, Authority},
    source::files::{Input, Origin},
};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const VENDOR_IT: &str = "download it, review it, and refer to the local copy";

struct Walk<'a> {
    /// As it was typed, and resolved.
    given: &'a Path,
    root: PathBuf,
    found: Local,
    pending: Vec<(PathBuf, Role)>,
    read: HashSet<PathBuf>,
    problems: Vec<Error>,
}

/// A file whose references are being followed.
struct Referrer {
    shown: String,
    bytes: Vec<u8>,
}

impl Referrer {
    /// Only the line is given, since a URL may hold a token.
    fn problem(&self, at: &str, code: Code, cause: &str) -> Error {
        let (text, first) = (
            String::from_utf8_lossy(&self.bytes),
            at.lines().next().unwrap_or_default(),
        );
        let line = text
            .lines()
            .position(|line| line.contains(first))
            .unwrap_or_default()
            + 1;
        Error::input(code, format!("{}:{line}: {cause}", self.shown))
    }
}

/// All that a kustomization reads.
#[derive(Default)]
pub struct Local {
    pub inputs: Vec<Input>,
    /// The paths that it names which lead elsewhere through a symlink, each with where that is.
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// Also returns the resolved folder. Whatever is remote or missing is refused.
pub fn local_inputs(folder: &Path) -> Result<(PathBuf, Local)> {
    if references::is_remote(&folder.to_string_lossy()) {
        return Err(Error::input(
            Code::RemoteInput,
            "-k names a remote reference, and locking is offline",
        )
        .hint(VENDOR_IT));
    }
    let root = folder
        .canonicalize()
        .ok()
        .filter(|root| root.is_dir())
        .ok_or_else(|| {
            Error::input(
                Code::FileUnreadable,
                format!("{} is not a folder", folder.display()),
            )
            .hint("give -k the folder that holds kustomization.yaml")
        })?;
    let pending = vec![(root.clone(), Role::Resource)];
    let mut walk = Walk {
        given: folder,
        root,
        found: Local::default(),
        pending,
        read: HashSet::new(),
        problems: Vec::new(),
    };
    let mut entered = HashSet::new();
    while let Some((folder, role)) = walk.pending.pop() {
        if entered.insert((folder.clone(), role)) {
            walk.enter(&folder, role)?;
        }
    }
    Error::all(walk.problems).map(|()| (walk.root, walk.found))
}

impl Walk<'_> {
    fn enter(&mut self, folder: &Path, role: Role) -> Result<()> {
        let files: Vec<PathBuf> = FILE_NAMES
            .iter()
            .map(|name| folder.join(name))
            .filter(|file| file.exists())
            .collect();
        if files.is_empty() {
            let message = format!(
                "{} has no kustomization.yaml",
                self.given.join(self.name(folder)).display()
            );
            self.problems.push(
                Error::input(Code::NoManifests, message)
                    .hint("add one, or read plain manifests with -f"),
            );
        }
        for file in files {
            self.resolve(file.clone()).ok();
            let referrer = self.read(&file)?;
            for document in manifest::values(&referrer.shown, &referrer.bytes)? {
                self.refuse_charts(&document, &referrer);
                if let Some(field) = references::rewriting_field(&document)
                    && role == Role::Plugin
                {
                    let cause = format!(
                        "{field} rewrites transformers or generators, which could make them remote"
                    );
                    let hint = "write their settings out in full";
                    self.problems.push(
                        referrer
                            .problem(&field, Code::RemoteInput, &cause)
                            .hint(hint),
                    );
                }
                for (named_as, reference) in references::of_kustomization(&document) {
                    self.follow(
                        folder,
                        reference,
                        if named_as == Role::Resource {
                            role
                        } else {
                            named_as
                        },
                        &referrer,
                    )?;
                }
            }
        }
        Ok(())
    }

    fn follow(
        &mut self,
        folder: &Path,
        reference: &str,
        role: Role,
        referrer: &Referrer,
    ) -> Result<()> {
        // `icon@2x/a.png` is spelled like a Git address, but data is never fetched from Git.
        let is_data_file =
            role == Role::Data && !reference.contains(':') && folder.join(reference).is_file();
        if references::is_remote(reference) && !is_data_file {
            let cause = "a remote reference, and locking is offline";
            self.problems.push(
                referrer
                    .problem(reference, Code::RemoteInput, cause)
                    .hint(VENDOR_IT),
            );
            return Ok(());
        }
        // Like kustomize, this tries a plugin's entry as inline YAML first, and as a name too.
        if role == Role::Plugin && reference.contains(['\n', '{']) {
            self.follow_plugins(
                folder,
                &manifest::values(&referrer.shown, reference.as_bytes())?,
                referrer,
            )?;
        }
        match self.resolve(joined(folder, reference)) {
            Ok(path) if path.is_dir() => self
                .pending
                .extend((role != Role::Data).then_some((path, role))),
            Ok(path) if role == Role::Plugin => {
                let file = self.read(&path)?;
                self.follow_plugins(folder, &manifest::values(&file.shown, &file.bytes)?, &file)?;
            }
            Ok(path) if !self.read.contains(&path) => drop(self.read(&path)?),
            Err(_) if role == Role::Resource => {
                let cause = "this names no local file or folder, and remote references are refused";
                self.problems.push(
                    referrer
                        .problem(reference, Code::FileUnreadable, cause)
                        .hint("check the path"),
                );
            }
            // It may be an inline patch or a field's path. If it is a missing file, kustomize says so.
            _ => {}
        }
        Ok(())
    }

    fn resolve(&mut self, path: PathBuf) -> std::io::Result<PathBuf> {
        let real = path.canonicalize()?;
        if real != path {
            self.found.links.push((path, real.clone()));
        }
        Ok(real)
    }

    fn follow_plugins(
        &mut self,
        folder: &Path,
        plugins: &[Value],
        referrer: &Referrer,
    ) -> Result<()> {
        for plugin in plugins {
            self.refuse_charts(plugin, referrer);
            for reference in references::files_named_in(plugin) {
                self.follow(folder, reference, Role::Data, referrer)?;
            }
        }
        Ok(())
    }

    fn refuse_charts(&mut self, document: &Value, referrer: &Referrer) {
        if references::inflates_a_chart(document) {
            let cause = "a Helm chart, for which kustomize would run helm and may download";
            let hint = "deploy it with --chart, or render it with `helm template` into a file and list that under resources";
            self.problems.push(
                referrer
                    .problem("elmChart", Code::RemoteInput, cause)
                    .hint(hint),
            );
        }
    }

    fn read(&mut self, file: &Path) -> Result<Referrer> {
        let (name, bytes) = (
            self.name(file),
            safe_fs::read(file, Authority::Regular, limits::MANIFEST_BYTES)?,
        );
        let shown = self.given.join(&name).display().to_string();
        if self.read.insert(file.to_owned()) {
            let (name, path) = (name.display().to_string(), file.canonicalize().ok());
            self.found.inputs.push(Input {
                shown: shown.clone(),
                name,
                path,
                bytes: bytes.clone(),
                origin: Origin::Found,
            });
        }
        Ok(Referrer { shown, bytes })
    }

    /// Relative to the folder of `-k`, so that the lock is the same wherever that is.
    fn name(&self, path: &Path) -> PathBuf {
        let shared = self
            .root
            .components()
            .zip(path.components())
            .take_while(|(a, b)| a == b)
            .count();
        let up = self
            .root
            .components()
            .skip(shared)
            .map(|_| Component::ParentDir);
        up.chain(path.components().skip(shared)).collect()
    }
}

/// kustomize drops `link/..` before it follows links, and so may reach another folder than the system would.
fn joined(folder: &Path, reference: &str) -> PathBuf {
    let mut path = folder.to_owned();
    for component in Path::new(reference).components() {
        match component {
            Component::ParentDir => drop(path.pop()),
            other => path.push(other),
        }
    }
    path
}
