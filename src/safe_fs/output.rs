//! A file that the user asked for, checked before the work and written after it.

use std::{
    fs::File,
    io::{self, ErrorKind},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use tempfile::TempPath;

use super::{folder_of, publish, unwritable};
use crate::model::{Code, Error, Result};

#[derive(Debug, Clone)]
pub struct Output {
    path: PathBuf,
}

impl Output {
    /// Checks that the name is free and that a file can be made in its folder. Leaves nothing behind.
    pub fn reserve(path: &Path) -> Result<Self> {
        match path.symlink_metadata() {
            Ok(_) => return Err(occupied(path)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(unwritable(path, cause)),
        }
        let last = path
            .as_os_str()
            .as_encoded_bytes()
            .rsplit(|byte| *byte == b'/')
            .next();
        if matches!(last, None | Some(b"" | b"." | b"..")) {
            return Err(Error::input(
                Code::FileUnwritable,
                format!("`{}` does not name a file", path.display()),
            )
            .hint("end the path with a file name"));
        }
        publish::temporary_in(folder_of(path))
            .map_err(|cause| unwritable(path, cause.kind().into()))?;
        Ok(Self {
            path: path.to_owned(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        publish::create(&self.path, bytes, 0o600).map_err(|cause| self.error(cause))
    }

    /// Gives its name to `staged`, a file in the same folder.
    pub fn take(&self, staged: &Path) -> Result<()> {
        let rename = || {
            File::open(staged)?.sync_all()?;
            publish::give_name(TempPath::try_from_path(staged)?, &self.path)
        };
        rename().map_err(|cause| self.error(cause))
    }

    fn error(&self, cause: io::Error) -> Error {
        match cause.kind() {
            ErrorKind::AlreadyExists => occupied(&self.path),
            _ => unwritable(&self.path, cause),
        }
    }
}

/// With its parents, for this user alone. It may exist already.
pub fn make_folder(path: &Path) -> Result<()> {
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(|cause| {
            Error::input(
                Code::FileUnwritable,
                format!("cannot make the folder {}: {cause}", path.display()),
            )
            .hint("choose another place")
        })
}

fn occupied(path: &Path) -> Error {
    Error::input(
        Code::OutputExists,
        format!("{} already exists, and is never replaced", path.display()),
    )
    .hint("choose another path, or move that file away")
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::MetadataExt};

    use super::*;
    use crate::safe_fs::fixture::{file, folder};

    #[test]
    fn nothing_is_there_until_it_is_written() {
        let (_guard, dir) = folder();
        let output = Output::reserve(&dir.join("plan")).unwrap();
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
        output.write(b"x").unwrap();
        let facts = output.path().metadata().unwrap();
        assert_eq!(
            (facts.mode() & 0o777, facts.nlink(), facts.len()),
            (0o600, 1, 1)
        );
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
    }

    #[test]
    fn an_occupied_or_impossible_path_is_refused_early() {
        let (_guard, dir) = folder();
        file(&dir, "file", "x", 0o600);
        std::os::unix::fs::symlink("nowhere", dir.join("dangling")).unwrap();
        for (name, code) in [
            ("file", Code::OutputExists),
            ("dangling", Code::OutputExists),
            ("missing/plan", Code::FileUnwritable),
            ("file/plan", Code::FileUnwritable),
            ("new/", Code::FileUnwritable),
            (&"n".repeat(300), Code::FileUnwritable),
        ] {
            assert_eq!(
                Output::reserve(&dir.join(name)).unwrap_err().code,
                code,
                "{name}"
            );
        }
    }

    #[test]
    fn a_file_that_arrives_later_is_kept() {
        let (_guard, dir) = folder();
        let output = Output::reserve(&dir.join("plan")).unwrap();
        file(&dir, "plan", "theirs", 0o600);
        assert_eq!(output.write(b"ours").unwrap_err().code, Code::OutputExists);
        assert_eq!(fs::read(output.path()).unwrap(), b"theirs");
    }
}
