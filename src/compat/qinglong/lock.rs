//! A lock from a QingLong release: its manifest, and the report that vouches for it.

use std::path::{Path, PathBuf};

use super::format::{self, Bundle, Report};
use crate::{
    document::{Lock, Source, Stored},
    model::{Code, Error, Result},
    safe_fs::{self, Authority},
};

pub struct ReportedManifest {
    pub(super) path: PathBuf,
    pub(super) bytes: Vec<u8>,
    pub(super) report: Report,
}

impl ReportedManifest {
    /// `files` are those that `-f` named.
    pub fn read(files: &[PathBuf], report: &Path) -> Result<Self> {
        let path = match files {
            [path] if path.is_file() || !path.exists() && path.as_os_str() != "-" => path.clone(),
            _ => {
                return Err(Error::input(
                    Code::Usage,
                    "a QingLong report vouches for exactly one manifest file",
                )
                .hint("give one -f, and make it a file: not a folder or a pipe"));
            }
        };
        let bytes = safe_fs::read(&path, Authority::Plain, format::MANIFEST_BYTES)?;
        let parsed = Report::parse(&safe_fs::read(
            report,
            Authority::Plain,
            format::REPORT_BYTES,
        )?);
        Ok(Self {
            path,
            bytes,
            report: parsed.map_err(|error| error.about(report.display()))?,
        })
    }

    /// `lock_file` makes an ordinary lock of one file, at a version. The report's provenance and roles are added to it.
    pub fn lock(
        self,
        lock_file: impl FnOnce(&Path, &str) -> Result<Stored<Lock>>,
    ) -> Result<Stored<Lock>> {
        self.lock_and_bundle(lock_file).map(|(lock, _)| lock)
    }

    pub(super) fn lock_and_bundle(
        self,
        lock_file: impl FnOnce(&Path, &str) -> Result<Stored<Lock>>,
    ) -> Result<(Stored<Lock>, Bundle)> {
        let Self {
            path,
            bytes,
            report,
        } = self;
        let about = |error: Error| error.about(path.display());
        report.check_digest_of(&bytes).map_err(about)?;
        // The ordinary reader goes first: it has the limits, and its messages have lines.
        let mut lock = Lock::clone(&*lock_file(&path, &report.provenance.release.version)?);
        let bundle = report.bundle(&bytes).map_err(about)?;
        let digest = bundle.provenance.manifest_digest;
        if !lock.sources.iter().map(|source| source.digest).eq([digest]) {
            return Err(about(
                Error::input(Code::FileChanged, "it changed while it was read").hint("try again"),
            ));
        }
        // One release is one lock, whatever its file is called.
        lock.sources = vec![Source {
            name: "manifest.yaml".into(),
            digest,
        }];
        let roles = &mut lock
            .policy
            .get_or_insert_default()
            .images
            .get_or_insert_default()
            .roles;
        for (name, role) in &bundle.roles {
            if roles
                .insert(name.clone(), role.clone())
                .is_some_and(|theirs| theirs != *role)
            {
                return Err(Error::refused(
                    Code::QinglongMismatch,
                    format!("the policy's role {name} is not the report's"),
                )
                .hint("leave that role out of the policy: the report supplies it"));
            }
        }
        lock.provenance = Some(bundle.provenance.clone());
        Ok((Stored::new(lock)?, bundle))
    }
}
