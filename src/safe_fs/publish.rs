//! Gives a name to a file only once the whole of it is on disk.

use std::{
    fs::{self, File, Metadata, OpenOptions, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

use tempfile::{NamedTempFile, TempPath};

use super::folder_of;

pub(super) const TEMPORARY_PREFIX: &str = ".ceremony-tmp-";

/// Fails with `AlreadyExists` when anything has the name.
pub(super) fn create(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    give_name(stage(path, bytes, mode)?, path)
}

/// The same, for a file that is on disk already.
pub(super) fn give_name(staged: TempPath, path: &Path) -> io::Result<()> {
    match staged.persist_noclobber(path) {
        Ok(()) => {}
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => {
            return Err(failure.error);
        }
        Err(failure) => claim_and_rename(failure.path, path)?,
    }
    sync_folder(folder_of(path))
}

pub(super) fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    stage(path, bytes, mode)?.persist(path)?;
    sync_folder(folder_of(path))
}

pub(super) fn temporary_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .tempfile_in(folder)
}

fn stage(path: &Path, bytes: &[u8], mode: u32) -> io::Result<TempPath> {
    let (mut file, staged) = temporary_in(folder_of(path))?.into_parts();
    grant(&file, mode)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    Ok(staged)
}

/// Gives back what the umask took. A filesystem without modes, which refuses `chmod`, takes nothing.
pub(super) fn grant(file: &File, mode: u32) -> io::Result<()> {
    if file.metadata()?.mode() & mode == mode {
        Ok(())
    } else {
        file.set_permissions(Permissions::from_mode(mode))
    }
}

/// For a filesystem with neither an exclusive rename nor hard links: the only file replaced is our own empty one.
fn claim_and_rename(staged: TempPath, path: &Path) -> io::Result<()> {
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?;
    staged.persist(path).map_err(|failure| {
        let _ = fs::remove_file(path);
        failure.error
    })
}

/// Without an exclusive rename, `create` links and then unlinks. This does the second half for a writer that has not.
pub(super) fn finish_interrupted(folder: &Path, published: &Metadata) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(TEMPORARY_PREFIX)
            && entry
                .metadata()
                .is_ok_and(|facts| (facts.dev(), facts.ino()) == (published.dev(), published.ino()))
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // Some filesystems cannot sync a folder, and a drop box cannot be opened.
        Err(cause)
            if matches!(
                cause.kind(),
                ErrorKind::InvalidInput | ErrorKind::Unsupported | ErrorKind::PermissionDenied
            ) =>
        {
            Ok(())
        }
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::safe_fs::{Authority, fixture::folder, read};

    #[test]
    fn the_way_without_links_replaces_nothing_either() {
        let (_guard, dir) = folder();
        let path = dir.join("a");
        claim_and_rename(stage(&path, b"first", 0o600).unwrap(), &path).unwrap();
        let second = claim_and_rename(stage(&path, b"second", 0o600).unwrap(), &path);
        assert_eq!(second.unwrap_err().kind(), ErrorKind::AlreadyExists);
        assert_eq!(read(&path, Authority::Private, 10).unwrap(), b"first");
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
    }

    #[test]
    fn a_writer_killed_between_link_and_unlink_leaves_a_readable_file() {
        let (_guard, dir) = folder();
        let path = dir.join("a");
        let staged = stage(&path, b"whole", 0o600).unwrap().keep().unwrap();
        let unrelated = stage(&path, b"another writer's", 0o600).unwrap();
        fs::hard_link(&staged, &path).unwrap();
        assert_eq!(read(&path, Authority::Private, 10).unwrap(), b"whole");
        assert!(!staged.exists() && unrelated.exists());
    }
}
