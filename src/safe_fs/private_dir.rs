//! A 0700 folder of mine, and the private files in it.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use nix::fcntl::OFlag;

use super::{
    folder_of,
    publish::{self, TEMPORARY_PREFIX, sync_folder},
    read::{open_private, open_private_folder, read_stable},
    unreadable, unwritable,
};
use crate::model::{Code, Error, Result};

#[derive(Debug, Clone)]
pub struct PrivateDir {
    path: PathBuf,
}

impl PrivateDir {
    /// Makes the folder and its parents when they are missing. An existing one is judged, never mended.
    pub fn ensure(path: &Path) -> Result<Self> {
        make_folder(path).map_err(|cause| unwritable(path, cause))?;
        Self::judged(
            path.canonicalize()
                .map_err(|cause| unreadable(path, cause))?,
        )
    }

    /// Judges a folder that must be there already, under its real path.
    pub fn existing(path: &Path) -> Result<Self> {
        Self::judged(path.to_owned())
    }

    fn judged(path: PathBuf) -> Result<Self> {
        open_private_folder(&path)?;
        Ok(Self { path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn subdir(&self, name: &str) -> Result<Self> {
        let path = self.entry(name)?;
        make_folder(&path).map_err(|cause| unwritable(&path, cause))?;
        Self::judged(path)
    }

    pub fn read(&self, name: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let path = self.entry(name)?;
        open_private(&path, OFlag::O_RDONLY)?
            .map(|(file, before)| read_stable(&path, &file, &before, limit))
            .transpose()
    }

    /// Stores a file that never changes. Storing the same bytes again is fine.
    pub fn put(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        self.put_with_mode(name, bytes, 0o600)
    }

    pub fn put_executable(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        self.put_with_mode(name, bytes, 0o700)
    }

    fn put_with_mode(&self, name: &str, bytes: &[u8], mode: u32) -> Result<PathBuf> {
        let path = self.entry(name)?;
        if path.symlink_metadata().is_err() {
            match publish::create(&path, bytes, mode) {
                Ok(()) => return Ok(path),
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(unwritable(&path, cause)),
            }
        }
        let same = match open_private(&path, OFlag::O_RDONLY)? {
            Some((file, facts)) if facts.len() == bytes.len() as u64 => {
                read_stable(&path, &file, &facts, facts.len())? == bytes
            }
            _ => false,
        };
        if !same {
            return Err(Error::input(
                Code::OutputExists,
                format!("{} already holds something else", path.display()),
            )
            .hint("stored files are never replaced; if that one is damaged, move it away"));
        }
        // Its writer may have been killed before it synced the name.
        sync_folder(&self.path).map_err(|cause| unwritable(&path, cause))?;
        Ok(path)
    }

    pub fn replace(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.entry(name)?;
        publish::replace(&path, bytes, 0o600).map_err(|cause| unwritable(&path, cause))?;
        Ok(path)
    }

    /// The files and folders in it, sorted.
    pub fn names(&self) -> Result<Vec<String>> {
        self.names_where(|name| !name.starts_with(TEMPORARY_PREFIX))
    }

    /// The files that are still being written, or whose writer was killed.
    pub fn unpublished(&self) -> Result<Vec<String>> {
        self.names_where(|name| name.starts_with(TEMPORARY_PREFIX))
    }

    /// Returns how many there were.
    pub fn remove_unpublished(&self) -> Result<usize> {
        let names = self.unpublished()?;
        names
            .iter()
            .try_for_each(|name| self.unlink(&self.path.join(name)))?;
        Ok(names.len())
    }

    fn names_where(&self, wanted: impl Fn(&String) -> bool) -> Result<Vec<String>> {
        let entries = fs::read_dir(&self.path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut names: Vec<String> = entries
            .map_err(|cause| unreadable(&self.path, cause))?
            .into_iter()
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(wanted)
            .collect();
        names.sort();
        Ok(names)
    }

    /// Removing a file that is not there is fine.
    pub fn remove(&self, name: &str) -> Result<()> {
        self.unlink(&self.entry(name)?)
    }

    fn unlink(&self, path: &Path) -> Result<()> {
        match fs::remove_file(path).and_then(|()| sync_folder(&self.path)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(unwritable(path, cause)),
            _ => Ok(()),
        }
    }

    pub fn create_log(&self, name: &str) -> Result<File> {
        let path = self.entry(name)?;
        let create = || {
            let file = OpenOptions::new()
                .read(true)
                .append(true)
                .create_new(true)
                .mode(0o600)
                .open(&path)?;
            publish::grant(&file, 0o600)?;
            sync_folder(&self.path)?;
            Ok(file)
        };
        create().map_err(|cause| unwritable(&path, cause))
    }

    pub fn open(&self, name: &str) -> Result<Option<File>> {
        Ok(open_private(&self.entry(name)?, OFlag::O_RDONLY)?.map(|(file, _)| file))
    }

    pub fn open_log(&self, name: &str) -> Result<Option<File>> {
        Ok(
            open_private(&self.entry(name)?, OFlag::O_RDWR | OFlag::O_APPEND)?
                .map(|(file, _)| file),
        )
    }

    /// Names can come from documents, so none may lead out of the folder.
    fn entry(&self, name: &str) -> Result<PathBuf> {
        if matches!(name, "" | "." | "..")
            || name.contains(['/', '\0'])
            || name.starts_with(TEMPORARY_PREFIX)
        {
            return Err(Error::input(
                Code::BadName,
                format!("`{name}` cannot name a file in {}", self.path.display()),
            ));
        }
        Ok(self.path.join(name))
    }
}

fn make_folder(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_ok() {
        return Ok(());
    }
    if let Some(parent) = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
    {
        make_folder(parent)?;
    }
    match DirBuilder::new().mode(0o700).create(path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(cause) => Err(cause),
        Ok(()) => fs::set_permissions(path, Permissions::from_mode(0o700))
            .and_then(|()| sync_folder(folder_of(path))),
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{Read, Write},
        os::unix::fs::{MetadataExt, symlink},
    };

    use super::*;
    use crate::safe_fs::fixture::{chmod, file, folder};

    fn mode(path: &Path) -> u32 {
        path.metadata().unwrap().mode() & 0o777
    }

    #[test]
    fn is_made_private_with_its_parents_and_judged_when_it_exists() {
        let (_guard, dir) = folder();
        symlink(&dir, dir.join("link")).unwrap();
        let made = PrivateDir::ensure(&dir.join("link/a/b")).unwrap();
        assert_eq!(made.path(), dir.join("a/b"));
        assert_eq!((mode(&dir.join("a")), mode(made.path())), (0o700, 0o700));
        chmod(made.path(), 0o755);
        assert_eq!(
            PrivateDir::ensure(made.path()).unwrap_err().code,
            Code::FileAuthority
        );
        assert_eq!(
            PrivateDir::ensure(&dir)
                .unwrap()
                .subdir("link")
                .unwrap_err()
                .code,
            Code::FileAuthority
        );
        assert!(PrivateDir::ensure(&file(&dir, "file", "", 0o700)).is_err());
    }

    #[test]
    fn put_never_replaces_and_replace_does() {
        let (_guard, dir) = folder();
        let store = PrivateDir::ensure(&dir).unwrap();
        assert_eq!(store.read("a", 9), Ok(None));
        assert_eq!(mode(&store.put("a", b"one").unwrap()), 0o600);
        assert!(store.put("a", b"one").is_ok());
        for other in ["two", "longer", ""] {
            assert_eq!(
                store.put("a", other.as_bytes()).unwrap_err().code,
                Code::OutputExists
            );
        }
        assert_eq!(store.read("a", 9).unwrap().unwrap(), b"one");
        store.replace("a", b"two").unwrap();
        assert_eq!(store.read("a", 9).unwrap().unwrap(), b"two");
        assert_eq!(mode(&store.put_executable("B", b"x").unwrap()), 0o700);
        let _unfinished = publish::temporary_in(&dir).unwrap();
        assert_eq!(store.names().unwrap(), ["B", "a"]);
        assert_eq!((store.remove("a"), store.remove("a")), (Ok(()), Ok(())));
        assert_eq!(store.names().unwrap(), ["B"]);
    }

    #[test]
    fn racing_puts_of_the_same_bytes_all_succeed() {
        let (_guard, dir) = folder();
        let store = PrivateDir::ensure(&dir).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    (0..10)
                        .for_each(|round| drop(store.put(&round.to_string(), &[7; 4096]).unwrap()))
                });
            }
        });
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 10);
    }

    #[test]
    fn no_name_leads_out() {
        let (_guard, dir) = folder();
        let store = PrivateDir::ensure(&dir.join("store")).unwrap();
        for name in ["", "..", "../a", "a\0"] {
            assert_eq!(store.put(name, b"x").unwrap_err().code, Code::BadName);
        }
    }

    #[test]
    fn a_log_is_new_private_and_appended_to() {
        let (_guard, dir) = folder();
        let store = PrivateDir::ensure(&dir).unwrap();
        assert!(store.open_log("log").unwrap().is_none());
        store.create_log("log").unwrap().write_all(b"a").unwrap();
        assert!(store.create_log("log").is_err());
        store
            .open_log("log")
            .unwrap()
            .unwrap()
            .write_all(b"b")
            .unwrap();
        let mut text = String::new();
        store
            .open_log("log")
            .unwrap()
            .unwrap()
            .read_to_string(&mut text)
            .unwrap();
        assert_eq!(text, "ab");
        chmod(&dir.join("log"), 0o644);
        assert_eq!(store.open_log("log").unwrap_err().code, Code::FileAuthority);
    }
}
