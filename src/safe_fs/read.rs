//! Reads that judge the open descriptor, never the path, and notice a file that moves under them.

use std::{
    fs::{File, Metadata, OpenOptions},
    io::{self, Read},
    os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt},
    path::Path,
};

use nix::{
    errno::Errno,
    fcntl::{OFlag, openat},
    sys::stat::Mode,
};

use super::{
    folder_of, publish,
    rules::{Authority, Judge, irregular_refusal, symlink_refusal},
    unreadable,
};
use crate::model::{Code, Error, Result, limits::MIB};

/// No final symlink, and no waiting for the other end of a FIFO.
const CAREFULLY: OFlag = OFlag::O_NOFOLLOW
    .union(OFlag::O_NONBLOCK)
    .union(OFlag::O_NOCTTY)
    .union(OFlag::O_CLOEXEC);

pub fn read(path: &Path, authority: Authority, limit: u64) -> Result<Vec<u8>> {
    let (file, before) = open_as(path, authority)?;
    read_stable(path, &file, &before, limit)
}

/// For a private file that is too large to hold. Its pieces count only if this succeeds.
pub fn read_in_pieces(
    path: &Path,
    limit: u64,
    mut take: impl FnMut(Vec<u8>) -> Result<()>,
) -> Result<()> {
    let (file, before) = open_as(path, Authority::Private)?;
    let mut length = 0;
    while length <= limit && before.len() <= limit {
        let piece = read_bounded(path, (&file).take(MIB), MIB, MIB)?;
        if piece.is_empty() {
            return check_unmoved(path, &file, &before, length);
        }
        length += piece.len() as u64;
        take(piece)?;
    }
    Err(too_large(path, limit))
}

fn open_as(path: &Path, authority: Authority) -> Result<(File, Metadata)> {
    let missing = || unreadable(path, io::ErrorKind::NotFound.into());
    match authority {
        Authority::Private => open_private(path, OFlag::O_RDONLY)?.ok_or_else(missing),
        Authority::Trusted => open_trusted(path),
        Authority::Plain => open_plain(path),
        Authority::Regular => open_regular(path),
    }
}

pub fn read_stdin(limit: u64) -> Result<Vec<u8>> {
    read_bounded(Path::new("standard input"), io::stdin().lock(), 0, limit)
}

/// `None` when there is no such file.
pub(super) fn open_private(path: &Path, access: OFlag) -> Result<Option<(File, Metadata)>> {
    let name = path.file_name().ok_or_else(|| irregular_refusal(path))?;
    if path
        .symlink_metadata()
        .is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound)
    {
        return Ok(None);
    }
    let folder = open_private_folder(folder_of(path))?;
    let file = match openat(&folder, name, access | CAREFULLY, Mode::empty()) {
        Ok(descriptor) => File::from(descriptor),
        Err(Errno::ENOENT) => return Ok(None),
        Err(errno) => return Err(explain(path, errno.into(), Judge::private_file)),
    };
    let mut facts = facts_of(path, &file)?;
    if facts.is_file() && facts.nlink() > 1 {
        publish::finish_interrupted(folder_of(path), &facts);
        facts = facts_of(path, &file)?;
    }
    Judge::me().private_file(path, &facts)?;
    Ok(Some((file, facts)))
}

pub(super) fn open_private_folder(path: &Path) -> Result<File> {
    if let Some(link) = path.ancestors().find(|ancestor| ancestor.is_symlink()) {
        return Err(symlink_refusal(link));
    }
    let folder =
        open(path, CAREFULLY | OFlag::O_DIRECTORY).map_err(|cause| match cause.kind() {
            io::ErrorKind::PermissionDenied => explain(path, cause, Judge::private_folder),
            _ => unreadable(path, cause),
        })?;
    Judge::me().private_folder(path, &facts_of(path, &folder)?)?;
    Ok(folder)
}

fn open_trusted(path: &Path) -> Result<(File, Metadata)> {
    // A shell's `<(…)` has no real path, and would be reported as missing.
    if path.metadata().is_ok_and(|facts| !facts.is_file()) {
        return Err(irregular_refusal(path));
    }
    let real = path
        .canonicalize()
        .map_err(|cause| unreadable(path, cause))?;
    let file =
        open(&real, CAREFULLY).map_err(|cause| explain(&real, cause, Judge::trusted_file))?;
    let facts = facts_of(&real, &file)?;
    Judge::me().trusted_file(&real, &facts)?;
    Ok((file, facts))
}

fn open_plain(path: &Path) -> Result<(File, Metadata)> {
    let file = open(path, OFlag::O_NOCTTY).map_err(|cause| unreadable(path, cause))?;
    let facts = facts_of(path, &file)?;
    if facts.is_file() || facts.file_type().is_fifo() {
        return Ok((file, facts));
    }
    let what = if facts.is_dir() {
        "a folder"
    } else {
        "a device"
    };
    Err(Error::input(
        Code::FileUnreadable,
        format!("{} is {what}", path.display()),
    )
    .hint("name a file or a pipe"))
}

fn open_regular(path: &Path) -> Result<(File, Metadata)> {
    let file =
        open(path, OFlag::O_NOCTTY | OFlag::O_NONBLOCK).map_err(|cause| unreadable(path, cause))?;
    let facts = facts_of(path, &file)?;
    if !facts.is_file() {
        return Err(Error::input(
            Code::FileUnreadable,
            format!("{} is not a regular file", path.display()),
        )
        .hint("move it away, or put a regular file in its place"));
    }
    Ok((file, facts))
}

fn open(path: &Path, flags: OFlag) -> io::Result<File> {
    OpenOptions::new()
        .read(true)
        .custom_flags(flags.bits())
        .open(path)
}

fn facts_of(path: &Path, file: &File) -> Result<Metadata> {
    file.metadata().map_err(|cause| unreadable(path, cause))
}

/// A file that cannot be opened is refused in any case. Its path only helps to say why.
fn explain(
    path: &Path,
    cause: io::Error,
    rule: fn(Judge, &Path, &Metadata) -> Result<()>,
) -> Error {
    match path.symlink_metadata() {
        Ok(facts) if facts.is_symlink() => symlink_refusal(path),
        Ok(facts) => rule(Judge::me(), path, &facts)
            .err()
            .unwrap_or_else(|| unreadable(path, cause)),
        Err(_) => unreadable(path, cause),
    }
}

pub(super) fn read_stable(
    path: &Path,
    file: &File,
    before: &Metadata,
    limit: u64,
) -> Result<Vec<u8>> {
    if !before.is_file() {
        return read_bounded(path, file, 0, limit);
    }
    if before.len() > limit {
        return Err(too_large(path, limit));
    }
    let bytes = read_bounded(path, file, before.len(), limit)?;
    check_unmoved(path, file, before, bytes.len() as u64).map(|()| bytes)
}

fn check_unmoved(path: &Path, file: &File, before: &Metadata, length: u64) -> Result<()> {
    let after = facts_of(path, file)?;
    let content = |facts: &Metadata| {
        (
            facts.dev(),
            facts.ino(),
            facts.len(),
            facts.mtime(),
            facts.mtime_nsec(),
        )
    };
    let inode_time = |facts: &Metadata| (facts.ctime(), facts.ctime_nsec());
    // An atomic replacement unlinks the file, which moves its ctime and leaves it whole.
    let replaced = before.nlink() > 0 && after.nlink() == 0;
    if content(before) != content(&after)
        || (inode_time(before) != inode_time(&after) && !replaced)
        || length != before.len()
    {
        return Err(Error::input(
            Code::FileChanged,
            format!("{} changed while it was read", path.display()),
        )
        .hint("wait until nothing is writing to it, and try again"));
    }
    Ok(())
}

fn read_bounded(path: &Path, source: impl Read, expected: u64, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(usize::try_from(expected).unwrap_or_default());
    source
        .take(limit.saturating_add(1))
        .read_to_end(&mut bytes)
        .map_err(|cause| unreadable(path, cause))?;
    if bytes.len() as u64 > limit {
        Err(too_large(path, limit))
    } else {
        Ok(bytes)
    }
}

fn too_large(path: &Path, limit: u64) -> Error {
    let limit = if limit >= MIB {
        format!("{} MiB", limit / MIB)
    } else {
        format!("{limit} bytes")
    };
    Error::input(
        Code::FileTooLarge,
        format!("{} is larger than the limit of {limit}", path.display()),
    )
    .hint("check that it is the file that you meant")
}

#[cfg(test)]
mod tests {
    use std::{
        fs,
        os::{fd::AsRawFd, unix::fs::symlink},
        time::SystemTime,
    };

    use super::{Authority::*, *};
    use crate::{
        model::ErrorKind,
        safe_fs::fixture::{chmod, file, folder},
    };

    #[track_caller]
    fn refused(path: &Path, authority: Authority, because: &str) -> String {
        let error = read(path, authority, 100).unwrap_err();
        assert_eq!(
            (error.kind, error.code),
            (ErrorKind::Refused, Code::FileAuthority),
            "{error}"
        );
        assert!(error.message.contains(because), "{error}");
        error.hint.unwrap()
    }

    #[test]
    fn links_are_refused_only_where_the_file_must_be_private() {
        let (_guard, dir) = folder();
        let real = file(&dir, "real", "x", 0o600);
        assert_eq!(read(&real, Private, 1).unwrap(), b"x");
        symlink(&real, dir.join("soft")).unwrap();
        symlink(&dir, dir.join("folder")).unwrap();
        refused(&dir.join("soft"), Private, "symbolic link");
        refused(&dir.join("folder/real"), Private, "symbolic link");
        fs::hard_link(&real, dir.join("hard")).unwrap();
        refused(&real, Private, "2 hard links");
        for name in ["soft", "folder/real", "hard"] {
            assert_eq!(read(&dir.join(name), Trusted, 1).unwrap(), b"x");
            assert_eq!(read(&dir.join(name), Plain, 1).unwrap(), b"x");
        }
    }

    #[test]
    fn a_wrong_mode_is_refused_with_the_chmod_that_mends_it() {
        let (_guard, dir) = folder();
        let path = file(&dir, "a", "x", 0o640);
        assert_eq!(
            refused(&path, Private, "0640"),
            format!("chmod 600 {}", path.display())
        );
        assert!(read(&path, Trusted, 1).is_ok());
        chmod(&path, 0o606);
        assert_eq!(
            refused(&path, Trusted, "everyone"),
            format!("chmod go-w {}", path.display())
        );
        assert!(read(&path, Plain, 1).is_ok());
        chmod(&path, 0o600);
        chmod(&dir, 0o750);
        assert_eq!(
            refused(&path, Private, "0750"),
            format!("chmod 700 {}", dir.display())
        );
    }

    #[test]
    fn a_fifo_without_a_writer_is_refused_at_once() {
        let (_guard, dir) = folder();
        nix::unistd::mkfifo(&dir.join("fifo"), Mode::S_IRUSR | Mode::S_IWUSR).unwrap();
        refused(&dir.join("fifo"), Private, "not a regular file");
        refused(&dir.join("fifo"), Trusted, "not a regular file");
    }

    #[test]
    fn a_pipe_is_plain_input_up_to_the_limit() {
        for (limit, expected) in [(3, Ok(b"abc".to_vec())), (2, Err(Code::FileTooLarge))] {
            let (reader, mut writer) = io::pipe().unwrap();
            io::Write::write_all(&mut writer, b"abc").unwrap();
            drop(writer);
            let path = format!("/dev/fd/{}", reader.as_raw_fd());
            assert_eq!(
                read(Path::new(&path), Plain, limit).map_err(|error| error.code),
                expected
            );
        }
    }

    #[test]
    fn a_large_or_missing_file_is_bad_input() {
        let (_guard, dir) = folder();
        let path = file(&dir, "a", "abc", 0o600);
        for authority in [Private, Trusted, Plain] {
            let error = read(&path, authority, 2).unwrap_err();
            assert_eq!(
                (error.kind, error.code),
                (ErrorKind::Input, Code::FileTooLarge)
            );
            assert!(error.message.ends_with("2 bytes"));
            assert_eq!(
                read(&dir.join("none"), authority, 2).unwrap_err().code,
                Code::FileMissing
            );
        }
        assert_eq!(read(&dir, Plain, 2).unwrap_err().code, Code::FileUnreadable);
    }

    #[test]
    fn a_file_that_changes_while_it_is_read_is_refused() {
        let (_guard, dir) = folder();
        for rewritten in ["abcd", "a", "xyz"] {
            let path = file(&dir, "a", "abc", 0o600);
            File::open(&path)
                .unwrap()
                .set_modified(SystemTime::UNIX_EPOCH)
                .unwrap();
            let (open, before) = open_trusted(&path).unwrap();
            fs::write(&path, rewritten).unwrap();
            assert_eq!(
                read_stable(&path, &open, &before, 100).unwrap_err().code,
                Code::FileChanged
            );
        }
    }

    #[test]
    fn a_file_that_is_replaced_while_it_is_read_is_read_whole() {
        let (_guard, dir) = folder();
        let path = file(&dir, "a", "old", 0o600);
        let (open, before) = open_trusted(&path).unwrap();
        fs::rename(file(&dir, "b", "new", 0o600), &path).unwrap();
        assert_eq!(read_stable(&path, &open, &before, 100).unwrap(), b"old");
    }
}
