//! A lock from a QingLong release: its manifest, and the report that vouches for it.

use std::path::{Path, PathBuf};

use super::LockOptions;
use crate::{
    document::{Lock, Source, Stored},
    engine::Observer,
    model::{Code, Error, Result},
    qinglong::{self, Bundle, Report},
    safe_fs::{self, Authority},
};

pub(super) fn lock(name: &str, options: &LockOptions, report: &Path, observer: &dyn Observer) -> Result<Stored<Lock>> {
    let path = match &options.files[..] {
        [path] if path.is_file() || !path.exists() && path.as_os_str() != "-" => path,
        _ => {
            return Err(Error::input(Code::Usage, "a QingLong report vouches for exactly one manifest file")
                .hint("give one -f, and make it a file: not a folder or a pipe"));
        }
    };
    let manifest = safe_fs::read(path, Authority::Plain, qinglong::MANIFEST_BYTES)?;
    let parsed = Report::parse(&safe_fs::read(report, Authority::Plain, qinglong::REPORT_BYTES)?);
    let report = parsed.map_err(|error| error.about(report.display()))?;
    Ok(lock_pair(name, (path, &manifest), report, options.policy.clone(), observer)?.0)
}

pub(super) fn lock_pair(
    name: &str,
    (path, manifest): (&Path, &[u8]),
    report: Report,
    policy: Option<PathBuf>,
    observer: &dyn Observer,
) -> Result<(Stored<Lock>, Bundle)> {
    let about = |error: Error| error.about(path.display());
    report.check_digest_of(manifest).map_err(about)?;
    // The ordinary reader goes first: it has the limits, and its messages have lines.
    let version = Some(report.provenance.release.version.clone());
    let options = LockOptions { files: vec![path.to_owned()], version, policy, ..LockOptions::default() };
    let mut lock = Lock::clone(&*super::lock(name, &options, observer)?);
    let bundle = report.bundle(manifest).map_err(about)?;
    let digest = bundle.provenance.manifest_digest;
    if !lock.sources.iter().map(|source| source.digest).eq([digest]) {
        return Err(about(Error::input(Code::FileChanged, "it changed while it was read").hint("try again")));
    }
    // One release is one lock, whatever its file is called.
    lock.sources = vec![Source { name: "manifest.yaml".into(), digest }];
    let roles = &mut lock.policy.get_or_insert_default().images.get_or_insert_default().roles;
    for (name, role) in &bundle.roles {
        if roles.insert(name.clone(), role.clone()).is_some_and(|theirs| theirs != *role) {
            return Err(Error::refused(
                Code::QinglongMismatch,
                format!("the policy's role {name} is not the report's"),
            )
            .hint("leave that role out of the policy: the report supplies it"));
        }
    }
    lock.qinglong = Some(bundle.provenance.clone());
    Ok((Stored::new(lock)?, bundle))
}
