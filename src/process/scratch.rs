//! A private temporary folder, gone when it is dropped.

use std::{
    env,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use tempfile::TempDir;

use crate::model::{Code, Error, Result};

/// A socket's path holds about 100 bytes, and ours add at most 40 to this.
const LONGEST_BASE: usize = 60;

pub struct Scratch {
    folder: TempDir,
    names: AtomicU64,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let usual = [env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        Self::in_first_of(usual.into_iter().chain(env::var_os("HOME").map(PathBuf::from)).chain([".".into()]))
    }

    fn in_first_of(bases: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let make = |base: PathBuf| {
            let base = base.canonicalize().ok().filter(|base| base.as_os_str().len() <= LONGEST_BASE)?;
            let private = Permissions::from_mode(0o700);
            let folder =
                tempfile::Builder::new().prefix("ceremony-").permissions(private.clone()).tempdir_in(base).ok()?;
            fs::set_permissions(folder.path(), private).ok()?;
            Some(Self { folder, names: AtomicU64::new(1) })
        };
        bases.into_iter().find_map(make).ok_or_else(|| {
            Error::input(Code::NoTemporaryFolder, "cannot make a temporary folder")
                .hint(format!("set TMPDIR to a writable folder whose path has at most {LONGEST_BASE} bytes"))
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A file name that has not been given out before.
    pub fn fresh_name(&self, stem: &str) -> String {
        format!("{stem}-{}", self.names.fetch_add(1, Ordering::Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;
    use crate::safe_fs::fixture::folder;

    #[test]
    fn a_long_or_missing_base_is_passed_over_and_nothing_stays() {
        let (_guard, dir) = folder();
        let long = dir.join("x".repeat(120));
        fs::create_dir(&long).unwrap();
        let scratch = Scratch::in_first_of([long.clone(), dir.join("missing"), "/tmp".into()]).unwrap();
        let path = scratch.path().to_owned();
        UnixListener::bind(path.join(scratch.fresh_name("socket"))).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        drop(scratch);
        assert!(!path.exists());
        assert!(Scratch::in_first_of([long]).is_err());
    }
}
