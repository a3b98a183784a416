//! Descriptor-stable reads, private folders and writes that never replace a file.

mod accounts;
mod container;
mod descriptors;
mod errors;
mod output;
mod paths;
mod private_dir;
mod publish;
mod read;
mod rules;
mod tree;

pub use accounts::home_folder;
pub use descriptors::{RAISE_THE_LIMIT, hint_for, out_of_descriptors};
pub use errors::{unreadable, unwritable};
pub use output::{Output, make_folder};
pub use paths::{folder_of, signature_path};
pub use private_dir::PrivateDir;
pub use read::{read, read_in_pieces, read_stdin};
pub use rules::{Authority, check_trusted_folder, quoted};
pub use tree::faults_in;

#[cfg(test)]
pub mod fixture {
    use std::{
        fs,
        os::unix::fs::PermissionsExt,
        path::{Path, PathBuf},
    };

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
