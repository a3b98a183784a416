//! The files that a command file pins: checked when they are read, and again at the end.

use std::path::{Path, PathBuf};

use crate::{
    document::{Document, Stored, command::Pinned},
    kubeconfig::Context,
    kubectl::find_kubectl,
    model::{Code, Digest, Error, Result, limits},
    process::PinnedProgram,
    safe_fs::{self, Authority},
};

#[derive(Clone, Default)]
pub struct Inputs(Vec<Input>);

#[derive(Clone)]
struct Input {
    name: String,
    path: PathBuf,
    digest: Digest,
    authority: Authority,
}

pub fn check(name: &str, file: &Pinned, found: Digest) -> Result<()> {
    if found == file.expected_digest {
        return Ok(());
    }
    let message = format!(
        "the {name} has changed: {} is {found}, not {}",
        file.path.display(),
        file.expected_digest
    );
    Err(Error::refused(Code::InputChanged, message)
        .hint("restore that file, or make a new command file for this one"))
}

fn read_as(name: &str, path: &Path, authority: Authority, limit: u64) -> Result<Vec<u8>> {
    safe_fs::read(path, authority, limit).map_err(|error| error.about(format!("the {name}")))
}

impl Inputs {
    pub fn remember(&mut self, name: &str, path: &Path, digest: Digest, authority: Authority) {
        self.0.push(Input {
            name: name.into(),
            path: path.to_owned(),
            digest,
            authority,
        });
    }

    /// For a file that the caller holds to its digest in some other way.
    pub fn read_unpinned(&mut self, name: &str, path: &Path, limit: u64) -> Result<Vec<u8>> {
        let bytes = read_as(name, path, Authority::Private, limit)?;
        self.remember(name, path, Digest::of(&bytes), Authority::Private);
        Ok(bytes)
    }

    fn read_pinned(
        &mut self,
        name: &str,
        file: &Pinned,
        authority: Authority,
        limit: u64,
    ) -> Result<Vec<u8>> {
        let bytes = read_as(name, &file.path, authority, limit)?;
        check(name, file, Digest::of(&bytes))?;
        self.remember(name, &file.path, file.expected_digest, authority);
        Ok(bytes)
    }

    pub fn read(&mut self, name: &str, file: &Pinned, limit: u64) -> Result<Vec<u8>> {
        self.read_pinned(name, file, Authority::Private, limit)
    }

    pub fn program(&mut self, name: &str, file: &Pinned) -> Result<Vec<u8>> {
        self.read_pinned(name, file, Authority::Trusted, limits::EXECUTABLE_BYTES)
    }

    pub fn document<T: Document>(&mut self, name: &str, file: &Pinned) -> Result<Stored<T>> {
        Stored::parse(self.read(name, file, limits::DOCUMENT_BYTES)?)
            .map_err(|error| error.about(file.path.display()))
    }

    pub fn context(&mut self, kubeconfig: &Pinned, name: &str) -> Result<Context> {
        Context::from_bytes(
            &self.read("kubeconfig", kubeconfig, limits::KUBECONFIG_BYTES)?,
            &kubeconfig.path,
            name,
        )
    }

    pub fn kubectl(&mut self, file: &Pinned) -> Result<PinnedProgram> {
        // One that was swapped for a script has changed, first of all.
        let found = find_kubectl(Some(&file.path))
            .or_else(|error| self.program("kubectl", file).and(Err(error)))?;
        check("kubectl", file, found.digest)?;
        self.remember("kubectl", &file.path, found.digest, Authority::Trusted);
        PinnedProgram::of(&found.bytes, found.digest)
    }

    /// What ran was held in memory, so a change cannot have reached it; but the files no longer show what ran.
    pub fn check_again(&self) -> Result<()> {
        self.0.iter().try_for_each(
            |Input {
                 name,
                 path,
                 digest,
                 authority,
             }| {
                let how = match safe_fs::read(path, *authority, limits::DOCUMENT_BYTES) {
                    Ok(bytes) if Digest::of(&bytes) == *digest => return Ok(()),
                    Ok(_) => format!("{} is no longer {digest}", path.display()),
                    Err(error) => error.message,
                };
                Err(Error::refused(
                    Code::InputChanged,
                    format!("the {name} changed during the run: {how}"),
                )
                .hint("restore that file, and run the command file again"))
            },
        )
    }
}
