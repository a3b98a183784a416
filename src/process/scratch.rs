//! A private temporary folder, gone when it is dropped.

use std::{
    collections::BTreeSet,
    env,
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use tempfile::TempDir;

use crate::model::{Code, Error, Result, locked};

/// A socket's path holds about 100 bytes, and ours add at most 40 to this.
const LONGEST_BASE: usize = 60;

/// The folders that exist, for an end that runs no destructor.
static FOLDERS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub struct Scratch {
    folder: TempDir,
    names: AtomicU64,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let usual = [env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        Self::in_first_of(
            usual
                .into_iter()
                .chain(env::var_os("HOME").map(PathBuf::from))
                .chain([".".into()]),
        )
    }

    fn in_first_of(bases: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let mut problem = String::new();
        for base in bases
            .into_iter()
            .filter_map(|base| base.canonicalize().ok())
        {
            if base.as_os_str().len() > LONGEST_BASE {
                continue;
            }
            match Self::inside(&base) {
                Ok(scratch) => return Ok(scratch),
                Err(cause) => problem = format!(": {cause}"),
            }
        }
        Err(Error::input(
            Code::NoTemporaryFolder,
            format!("cannot make a temporary folder{problem}"),
        )
        .hint(format!(
            "set TMPDIR to a writable folder whose path has at most {LONGEST_BASE} bytes"
        )))
    }

    fn inside(base: &Path) -> io::Result<Self> {
        let mut folders = locked(&FOLDERS);
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix("ceremony-")
            .permissions(private.clone())
            .tempdir_in(base)?;
        fs::set_permissions(folder.path(), private)?;
        folders.insert(folder.path().to_owned());
        Ok(Self {
            folder,
            names: AtomicU64::new(1),
        })
    }

    /// Removes every scratch folder, and lets no other be made until `end` has ended the process.
    pub fn remove_all_before(end: impl FnOnce()) {
        let folders = locked(&FOLDERS);
        for folder in folders.iter() {
            fs::remove_dir_all(folder).ok();
        }
        end();
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A file name that has not been given out before.
    pub fn fresh_name(&self, stem: &str) -> String {
        format!("{stem}-{}", self.names.fetch_add(1, Ordering::Relaxed))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut folders = locked(&FOLDERS);
        fs::remove_dir_all(self.path()).ok();
        folders.remove(self.path());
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
        let scratch =
            Scratch::in_first_of([long.clone(), dir.join("missing"), "/tmp".into()]).unwrap();
        let path = scratch.path().to_owned();
        UnixListener::bind(path.join(scratch.fresh_name("socket"))).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        drop(scratch);
        assert!(!path.exists());
        assert!(Scratch::in_first_of([long]).is_err());
    }
}
