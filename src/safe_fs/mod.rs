//! Descriptor-stable reads, private folders and writes that never replace a file.

mod accounts;
mod output;
mod private_dir;
mod publish;
mod read;
mod rules;
mod tree;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use accounts::home_folder;
pub use output::Output;
pub use private_dir::PrivateDir;
pub use read::{read, read_in_pieces, read_stdin};
pub use rules::{Authority, quoted};
pub use tree::faults_in;

use crate::model::{Code, Error};

pub fn unreadable(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => {
            Error::input(Code::FileMissing, format!("{} does not exist", path.display())).hint("check the path")
        }
        _ => Error::input(Code::FileUnreadable, format!("cannot read {}: {cause}", path.display()))
            .hint("check the path and its permissions"),
    }
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::input(Code::FileUnwritable, format!("cannot write {}: {cause}", path.display()))
        .hint("check that the folder exists, is writable and has free space")
}

/// The folder that holds `path`, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where the signature of the file at `path` lies.
pub fn signature_path(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(".sig");
    name.into()
}

#[cfg(test)]
pub mod fixture {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;

    /// A canonical 0700 folder that goes with its guard.
    pub fn folder() -> (tempfile::TempDir, PathBuf) {
        let guard = tempfile::tempdir().unwrap();
        let path = guard.path().canonicalize().unwrap();
        chmod(&path, 0o700);
        (guard, path)
    }

    pub fn file(folder: &Path, name: &str, bytes: impl AsRef<[u8]>, mode: u32) -> PathBuf {
        let path = folder.join(name);
        fs::write(&path, bytes).unwrap();
        chmod(&path, mode);
        path
    }

    pub fn chmod(path: &Path, mode: u32) {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }
}
