//! Pins, pinned programs and documents, each stored under its digest.

use std::{
    fs::File,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use super::encryption;
use crate::{
    document::{Document, Lock, Pin, Stored},
    model::{Code, Digest, Error, Result, limits},
    safe_fs::{self, Authority, PrivateDir},
};

/// The file that `prune` locks while it works.
pub(super) const GATE: &str = "prune.flock";
const SUBFOLDERS: [&str; 7] = [
    "approval", "journal", "lock", "pin", "plan", "program", "receipt",
];

#[derive(Clone)]
pub struct Workspace {
    pub(super) root: PrivateDir,
    /// The locks that this command has stored or read.
    pub(super) in_use: Arc<Mutex<Vec<File>>>,
    pub(super) identities: Vec<PathBuf>,
}

impl Workspace {
    /// `folder`, or the default under the user's state folder.
    pub fn locate(folder: Option<&Path>) -> Result<PathBuf> {
        let variable = |name| {
            std::env::var_os(name)
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
        };
        let state =
            || variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
        folder
            .map(Path::to_owned)
            .or_else(|| Some(state()?.join("kubectl-ceremony")))
            .ok_or_else(|| {
                Error::input(
                    Code::NoWorkspace,
                    "there is no HOME to keep the workspace in",
                )
                .hint("pass --dir or set CEREMONY_DIR")
            })
    }

    /// It is made when missing.
    pub fn open(folder: Option<&Path>) -> Result<Self> {
        Ok(Self {
            root: PrivateDir::ensure(&Self::locate(folder)?)?,
            in_use: Arc::default(),
            identities: Vec::new(),
        })
    }

    /// For commands that only look.
    pub fn existing(folder: Option<&Path>) -> Result<Option<Self>> {
        let is_missing = is_missing(&Self::locate(folder)?);
        (!is_missing).then(|| Self::open(folder)).transpose()
    }

    /// Whatever is not private in the workspace at `path`.
    pub fn faults(path: &Path) -> Vec<Error> {
        path.canonicalize()
            .map(|real| safe_fs::faults_in(&real, &[GATE], &SUBFOLDERS.map(subfolder_name)))
            .unwrap_or_default()
    }

    pub(super) fn subfolder(&self, noun: &str) -> Result<PrivateDir> {
        self.root.subdir(&subfolder_name(noun))
    }

    /// Does not make it.
    pub(super) fn existing_subfolder(&self, noun: &str) -> Result<Option<PrivateDir>> {
        (!is_missing(&self.root.path().join(subfolder_name(noun))))
            .then(|| self.subfolder(noun))
            .transpose()
    }

    pub fn keep<T: Document>(&self, document: &Stored<T>) -> Result<PathBuf> {
        let digest = document.digest();
        self.using::<T, _>(digest, || {
            self.subfolder(T::NOUN)?
                .put(&file_name(digest), document.bytes())
        })
    }

    /// The documents of a kind. A file with any other sort of name is not ours.
    pub fn digests<T: Document>(&self) -> Result<Vec<Digest>> {
        let names = self
            .existing_subfolder(T::NOUN)?
            .map(|folder| folder.names())
            .transpose()?
            .unwrap_or_default();
        Ok(names
            .iter()
            .filter_map(|name| {
                format!("sha256:{}", name.strip_suffix(".json")?)
                    .parse()
                    .ok()
            })
            .collect())
    }

    pub fn find<T: Document>(&self, digest: Digest) -> Result<Option<Stored<T>>> {
        let (folder, name) = (self.subfolder(T::NOUN)?, file_name(digest));
        let read = || folder.read(&name, limits::DOCUMENT_BYTES);
        let Some(bytes) = self.using::<T, _>(digest, read)? else {
            return Ok(None);
        };
        if Digest::of(&bytes) != digest {
            let message = format!(
                "{} was changed: it is no longer {digest}",
                folder.path().join(name).display()
            );
            return Err(Error::refused(Code::DocumentChanged, message)
                .hint("put back a good copy, or remove it: a receipt is then fetched again, and a lock is asked for with --lock"));
        }
        Stored::parse(bytes).map(Some)
    }

    /// A lock from outside, which may be encrypted.
    pub fn read_lock(&self, path: &Path) -> Result<Stored<Lock>> {
        encryption::read_lock(path, &self.identities)
    }

    pub fn keep_signature(&self, receipt: Digest, signature: &str) -> Result<PathBuf> {
        self.subfolder("receipt")?
            .put(&format!("{}.sig", file_name(receipt)), signature.as_bytes())
    }

    pub fn signature(&self, receipt: Digest) -> Result<Option<String>> {
        let bytes = self
            .subfolder("receipt")?
            .read(&format!("{}.sig", file_name(receipt)), limits::MIB)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub fn pin(&self, context: &str) -> Result<Option<Pin>> {
        let Some(folder) = self.existing_subfolder(Pin::NOUN)? else {
            return Ok(None);
        };
        let name = pin_name(context);
        let Some(bytes) = folder.read(&name, limits::MIB)? else {
            return Ok(None);
        };
        let pin = Stored::<Pin>::parse(bytes).map_err(|error| {
            error
                .about(folder.path().join(name).display())
                .hint("run `kubectl ceremony init --repin`")
        })?;
        Ok(Some(Pin::clone(&pin)))
    }

    pub fn keep_pin(&self, pin: &Stored<Pin>) -> Result<PathBuf> {
        self.subfolder(Pin::NOUN)?
            .replace(&pin_name(&pin.context), pin.bytes())
    }

    /// Copies a program in, so that a package upgrade changes nothing. A copy that was tampered with is replaced.
    pub fn keep_program(&self, digest: Digest, bytes: &[u8]) -> Result<PathBuf> {
        let folder = self.subfolder("program")?;
        folder.put_executable(&digest.hex(), bytes).or_else(|_| {
            folder.remove(&digest.hex())?;
            folder.put_executable(&digest.hex(), bytes)
        })
    }

    pub fn program(&self, digest: Digest) -> Result<PathBuf> {
        Ok(self.subfolder("program")?.path().join(digest.hex()))
    }
}

/// Reads a document from outside the workspace. Any file will do, since its digest is what binds it.
pub fn carry_in<T: Document>(path: &Path) -> Result<Stored<T>> {
    let bytes = safe_fs::read(path, Authority::Plain, limits::DOCUMENT_BYTES)?;
    Stored::parse(bytes).map_err(|error| error.about(path.display()))
}

fn is_missing(path: &Path) -> bool {
    path.symlink_metadata()
        .is_err_and(|cause| cause.kind() == ErrorKind::NotFound)
}

fn subfolder_name(noun: &str) -> String {
    format!("{noun}s")
}

pub(super) fn file_name(digest: Digest) -> String {
    format!("{}.json", digest.hex())
}

/// Context names may hold anything: on EKS, colons and slashes.
fn pin_name(context: &str) -> String {
    file_name(Digest::of(context.as_bytes()))
}
