//! Pins, pinned programs and documents, each stored under its digest.

use std::path::{Path, PathBuf};

use crate::{
    authority::{self, Authority, PrivateDir},
    document::{Document, Pin, Stored},
    model::{Digest, Error, Result, limits},
};

#[derive(Clone)]
pub struct Workspace {
    root: PrivateDir,
}

impl Workspace {
    /// Opens `folder`, or the default under the user's state folder. It is made when missing.
    pub fn open(folder: Option<&Path>) -> Result<Self> {
        let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let state = || variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
        let path = folder.map(Path::to_owned).or_else(|| Some(state()?.join("kubectl-ceremony"))).ok_or_else(|| {
            Error::input("no_workspace", "there is no HOME to keep the workspace in")
                .hint("pass --dir or set CEREMONY_DIR")
        })?;
        Ok(Self { root: PrivateDir::ensure(&path)? })
    }

    pub(super) fn shelf(&self, noun: &str) -> Result<PrivateDir> {
        self.root.subdir(&format!("{noun}s"))
    }

    pub fn keep<T: Document>(&self, document: &Stored<T>) -> Result<PathBuf> {
        self.shelf(T::NOUN)?.put(&file_name(document.digest()), document.bytes())
    }

    pub fn find<T: Document>(&self, digest: Digest) -> Result<Option<Stored<T>>> {
        let (shelf, name) = (self.shelf(T::NOUN)?, file_name(digest));
        let Some(bytes) = shelf.read(&name, limits::DOCUMENT_BYTES)? else { return Ok(None) };
        if Digest::of(&bytes) != digest {
            let message = format!("{} was changed: it is no longer {digest}", shelf.path().join(name).display());
            return Err(Error::refused("document_changed", message)
                .hint(format!("remove that file; a {} is stored again when it is next used or made", T::NOUN)));
        }
        Stored::parse(bytes).map(Some)
    }

    pub fn keep_signature(&self, receipt: Digest, signature: &str) -> Result<PathBuf> {
        self.shelf("receipt")?.put(&format!("{}.sig", file_name(receipt)), signature.as_bytes())
    }

    pub fn signature(&self, receipt: Digest) -> Result<Option<String>> {
        let bytes = self.shelf("receipt")?.read(&format!("{}.sig", file_name(receipt)), limits::MIB)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub fn pin(&self, context: &str) -> Result<Option<Pin>> {
        let (shelf, name) = (self.shelf(Pin::NOUN)?, pin_name(context));
        let Some(bytes) = shelf.read(&name, limits::MIB)? else { return Ok(None) };
        let pin = Stored::<Pin>::parse(bytes).map_err(|error| {
            error.about(shelf.path().join(name).display()).hint("run `kubectl ceremony init --repin`")
        })?;
        Ok(Some(Pin::clone(&pin)))
    }

    pub fn keep_pin(&self, pin: &Stored<Pin>) -> Result<PathBuf> {
        self.shelf(Pin::NOUN)?.replace(&pin_name(&pin.context), pin.bytes())
    }

    /// Copies a program in, so that a package upgrade changes nothing. A copy that was tampered with is replaced.
    pub fn keep_program(&self, digest: Digest, bytes: &[u8]) -> Result<PathBuf> {
        let shelf = self.shelf("program")?;
        shelf.put_executable(&digest.hex(), bytes).or_else(|_| {
            shelf.remove(&digest.hex())?;
            shelf.put_executable(&digest.hex(), bytes)
        })
    }

    pub fn program(&self, digest: Digest) -> Result<PathBuf> {
        Ok(self.shelf("program")?.path().join(digest.hex()))
    }
}

/// Reads a document from outside the workspace. Any file will do, since its digest is what binds it.
pub fn carry_in<T: Document>(path: &Path) -> Result<Stored<T>> {
    let bytes = authority::read(path, Authority::Plain, limits::DOCUMENT_BYTES)?;
    Stored::parse(bytes).map_err(|error| error.about(path.display()))
}

fn file_name(digest: Digest) -> String {
    format!("{}.json", digest.hex())
}

/// Context names may hold anything: on EKS, colons and slashes.
fn pin_name(context: &str) -> String {
    file_name(Digest::of(context.as_bytes()))
}
