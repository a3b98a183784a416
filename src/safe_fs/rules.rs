//! Who may own and change a file that we rely on.

use std::{fs::Metadata, os::unix::fs::MetadataExt, path::Path};

use nix::unistd::geteuid;

use super::{
    accounts::is_private_group,
    container::{is_group_of_this_pod, serves_one_job},
    errors::unreadable,
};
use crate::model::{Code, Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Authority {
    /// Mine, closed to everyone else, with one link and no symlink, in a 0700 folder of mine.
    Private,
    /// Mine or root's, and writable by nobody else. Symlinks are resolved once.
    Trusted,
    /// Any regular file, or a pipe.
    Plain,
    /// Any regular file. For one that was found and not named, since nobody may ever write to a pipe there.
    Regular,
}

/// Judges files for one user, from what `fstat` said about an open descriptor.
#[derive(Clone, Copy)]
pub(super) struct Judge {
    pub uid: u32,
}

impl Judge {
    pub fn me() -> Self {
        Self {
            uid: geteuid().as_raw(),
        }
    }

    pub fn private_file(self, path: &Path, file: &Metadata) -> Result<()> {
        regular(path, file)?;
        self.mine(path, file)?;
        if file.mode() & 0o7000 != 0 || is_open_to_others(file) {
            let wanted = if file.mode() & 0o111 == 0o111 {
                "700"
            } else {
                "600"
            };
            return Err(refusal(
                path,
                &format!("has mode {}, and must be private", mode(file)),
            )
            .hint(format!("chmod {wanted} {}", quoted(path))));
        }
        if file.nlink() > 1 {
            return Err(refusal(
                path,
                &format!("has {} hard links, and must have one", file.nlink()),
            )
            .hint(format!(
                "remove the others, or make it a copy: cp -p {0} {0}.new && mv {0}.new {0}",
                quoted(path)
            )));
        }
        Ok(())
    }

    pub fn private_folder(self, path: &Path, folder: &Metadata) -> Result<()> {
        const OF_YOUR_OWN: &str = "use a folder of your own, made with `mkdir -m 700`";
        let is_sticky = folder.mode() & 0o1000 != 0;
        // A volume that was mounted with `fsGroup` has this bit on every folder, and its files are open too.
        let is_setgid = folder.mode() & 0o2000 != 0;
        match self.mine(path, folder) {
            Err(error) if is_setgid => return Err(error.hint(OF_YOUR_OWN)),
            owned => owned?,
        }
        if folder.mode() & 0o700 == 0o700 && !is_open_to_others(folder) {
            return Ok(());
        }
        let hint = if is_sticky {
            OF_YOUR_OWN.to_owned()
        } else if is_setgid {
            format!("chmod -R go= {}", quoted(path))
        } else {
            format!("chmod 700 {}", quoted(path))
        };
        Err(refusal(
            path,
            &format!("has mode {}, and must be a private folder", mode(folder)),
        )
        .hint(hint))
    }

    pub fn trusted_file(self, path: &Path, file: &Metadata) -> Result<()> {
        regular(path, file)?;
        self.trusted(path, file)
    }

    fn trusted(self, path: &Path, file: &Metadata) -> Result<()> {
        if file.uid() != 0 {
            self.mine(path, file)?;
        }
        if serves_one_job() {
            return Ok(());
        }
        let writers = if file.mode() & 0o002 != 0 {
            "everyone".to_owned()
        } else if file.mode() & 0o020 != 0
            && file.gid() != 0
            && !is_private_group(self.uid, file.gid())
            && !is_group_of_this_pod(file.gid())
        {
            format!("group {}", file.gid())
        } else {
            return Ok(());
        };
        let hint = if file.uid() == self.uid {
            format!("chmod go-w {}", quoted(path))
        } else {
            format!(
                "have root run `chmod go-w {0}`, or use a copy: install -m 700 {0} ~/",
                quoted(path)
            )
        };
        Err(refusal(
            path,
            &format!("has mode {}, so {writers} can change it", mode(file)),
        )
        .hint(hint))
    }

    fn mine(self, path: &Path, file: &Metadata) -> Result<()> {
        if file.uid() == self.uid {
            return Ok(());
        }
        Err(refusal(
            path,
            &format!(
                "belongs to uid {}, not to you (uid {})",
                file.uid(),
                self.uid
            ),
        )
        .hint(format!(
            "if you trust it: chown {} {}",
            self.uid,
            quoted(path)
        )))
    }
}

/// For a folder in which another program takes every file on trust.
pub fn check_trusted_folder(path: &Path) -> Result<()> {
    let facts = path.metadata().map_err(|cause| unreadable(path, cause))?;
    Judge::me().trusted(path, &facts)
}

fn is_open_to_others(file: &Metadata) -> bool {
    file.mode() & 0o007 != 0 || file.mode() & 0o070 != 0 && !is_group_of_this_pod(file.gid())
}

pub(super) fn symlink_refusal(link: &Path) -> Error {
    let hint = match link.canonicalize() {
        Ok(real) => format!(
            "use the real path, {}, or put what it holds in the link's place",
            quoted(&real)
        ),
        Err(_) => format!("rm {}", quoted(link)),
    };
    refusal(
        link,
        "is a symbolic link, which a private path must not hold",
    )
    .hint(hint)
}

pub(super) fn irregular_refusal(path: &Path) -> Error {
    refusal(path, "is not a regular file").hint("use a regular file, made private with `chmod 600`")
}

fn regular(path: &Path, file: &Metadata) -> Result<()> {
    if file.is_file() {
        Ok(())
    } else {
        Err(irregular_refusal(path))
    }
}

fn refusal(path: &Path, problem: &str) -> Error {
    Error::refused(Code::FileAuthority, format!("{} {problem}", path.display()))
}

fn mode(file: &Metadata) -> String {
    format!("{:04o}", file.mode() & 0o7777)
}

/// Hints get pasted into a shell.
pub fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "/._-+:@".contains(c))
    {
        text.into_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::safe_fs::fixture::{file, folder};

    const STRANGER: u32 = 54_321;

    #[test]
    fn a_strangers_file_is_neither_private_nor_trusted() {
        let (_guard, dir) = folder();
        let path = file(&dir, "it's", "x", 0o600);
        // Root's files are trusted, so root gives the file away. Anyone else judges as another user.
        let judge = if geteuid().is_root() {
            std::os::unix::fs::chown(&path, Some(STRANGER), None).unwrap();
            Judge::me()
        } else {
            Judge { uid: STRANGER }
        };
        let facts = path.metadata().unwrap();
        for verdict in [
            judge.private_file(&path, &facts),
            judge.trusted_file(&path, &facts),
        ] {
            let error = verdict.unwrap_err();
            assert_eq!(error.code, Code::FileAuthority);
            assert!(error.hint.unwrap().ends_with(&format!(
                r"chown {} '{}/it'\''s'",
                judge.uid,
                dir.display()
            )));
        }
        let error = Judge { uid: STRANGER }
            .private_folder(&dir, &dir.metadata().unwrap())
            .unwrap_err();
        assert!(error.message.contains("belongs to uid"), "{error}");
    }

    #[test]
    fn roots_file_is_trusted_by_anyone_but_not_private() {
        let path = Path::new("/etc/passwd");
        let (judge, facts) = (Judge { uid: STRANGER }, path.metadata().unwrap());
        assert_eq!(judge.trusted_file(path, &facts), Ok(()));
        assert!(
            judge
                .private_file(path, &facts)
                .unwrap_err()
                .message
                .contains("belongs to uid 0")
        );
    }

    #[test]
    fn a_shared_group_may_not_write_a_trusted_file() {
        let (_guard, dir) = folder();
        let path = file(&dir, "config", "x", 0o664);
        if geteuid().is_root() {
            std::os::unix::fs::chown(&path, None, Some(STRANGER)).unwrap();
        }
        let facts = path.metadata().unwrap();
        let only_mine = facts.gid() == 0 || is_private_group(Judge::me().uid, facts.gid());
        assert_eq!(Judge::me().trusted_file(&path, &facts).is_ok(), only_mine);
        assert!(!is_private_group(Judge::me().uid, STRANGER));
        assert!(!is_private_group(STRANGER, facts.gid()));
    }
}
