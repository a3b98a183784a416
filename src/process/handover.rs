//! Bytes that a child is to run or read, kept where nobody can change them on the way.

use std::{
    fs::{self, File, OpenOptions, Permissions},
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use command_fds::{CommandFdExt, FdMapping};

use super::{scratch::Scratch, trampoline::is_portable};
use crate::{
    model::{Code, Error, Result},
    safe_fs::hint_for,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Program,
    Kubeconfig,
}

impl Role {
    fn name(self) -> &'static str {
        match self {
            Self::Program => "kubectl",
            Self::Kubeconfig => "kubeconfig",
        }
    }

    /// A kubeconfig is not executable, so that no mix-up can run it as a script.
    fn mode(self) -> u32 {
        match self {
            Self::Program => 0o500,
            Self::Kubeconfig => 0o400,
        }
    }

    fn descriptor(self) -> i32 {
        match self {
            Self::Program => 3,
            Self::Kubeconfig => 4,
        }
    }
}

pub struct Handover {
    role: Role,
    place: Place,
}

enum Place {
    Sealed(Arc<File>),
    PrivateFile {
        path: PathBuf,
        _folder: Arc<Scratch>,
    },
}

impl Handover {
    pub fn new(
        role: Role,
        bytes: &[u8],
        folder: impl FnOnce() -> Result<Arc<Scratch>>,
    ) -> Result<Self> {
        let mut filling = Filling::begin(role, folder)?;
        filling.write(bytes)?;
        filling.finish()
    }

    pub fn file(&self) -> Option<&Path> {
        match &self.place {
            Place::Sealed(_) => None,
            Place::PrivateFile { path, .. } => Some(path),
        }
    }

    /// Where a child finds the bytes, once `attach` has prepared its command.
    pub fn path_in_child(&self) -> PathBuf {
        self.file().map_or_else(
            || format!("/proc/self/fd/{}", self.role.descriptor()).into(),
            Path::to_owned,
        )
    }

    /// All descriptors are mapped in one go, so that none lands on another.
    pub fn attach<'a>(
        command: &duct::Expression,
        all: impl IntoIterator<Item = &'a Self>,
    ) -> duct::Expression {
        let sealed: Vec<(Arc<File>, i32)> = all
            .into_iter()
            .filter_map(|handover| match &handover.place {
                Place::Sealed(memory) => Some((Arc::clone(memory), handover.role.descriptor())),
                Place::PrivateFile { .. } => None,
            })
            .collect();
        command.before_spawn(move |command| {
            let mappings = sealed
                .iter()
                .map(|(memory, child_fd)| {
                    Ok(FdMapping {
                        parent_fd: memory.try_clone()?.into(),
                        child_fd: *child_fd,
                    })
                })
                .collect::<io::Result<_>>()?;
            command
                .fd_mappings(mappings)
                .map(drop)
                .map_err(io::Error::other)
        })
    }
}

impl Drop for Handover {
    fn drop(&mut self) {
        let _ = self.file().map(fs::remove_file);
    }
}

/// A handover that is still being written. No child can be given it.
pub struct Filling {
    handover: Handover,
    file: Arc<File>,
}

impl Filling {
    /// `folder` is asked for only where memory cannot be sealed.
    pub fn begin(role: Role, folder: impl FnOnce() -> Result<Arc<Scratch>>) -> Result<Self> {
        let in_memory = if is_portable() {
            None
        } else {
            Self::in_memory(role).ok()
        };
        in_memory.map_or_else(|| Self::in_folder(role, folder()?), Ok)
    }

    /// Where `vm.memfd_noexec` is set, making it executable fails.
    fn in_memory(role: Role) -> io::Result<Self> {
        let file = Arc::new(memory::create(role.name())?);
        file.set_permissions(Permissions::from_mode(role.mode()))?;
        Ok(Self {
            handover: Handover {
                role,
                place: Place::Sealed(Arc::clone(&file)),
            },
            file,
        })
    }

    fn in_folder(role: Role, folder: Arc<Scratch>) -> Result<Self> {
        let path = folder.path().join(folder.fresh_name(role.name()));
        let created = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path);
        let file = created
            .and_then(|file| {
                file.set_permissions(Permissions::from_mode(role.mode()))
                    .map(|()| Arc::new(file))
            })
            .map_err(|cause| unwritable(Some(&path), &cause))?;
        Ok(Self {
            handover: Handover {
                role,
                place: Place::PrivateFile {
                    path,
                    _folder: folder,
                },
            },
            file,
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        (&*self.file)
            .write_all(bytes)
            .map_err(|cause| unwritable(self.handover.file(), &cause))
    }

    pub fn finish(self) -> Result<Handover> {
        if let Place::Sealed(file) = &self.handover.place {
            memory::seal(file).map_err(|cause| unwritable(None, &cause))?;
        }
        Ok(self.handover)
    }
}

fn unwritable(path: Option<&Path>, cause: &io::Error) -> Error {
    let (place, hint) = match path {
        Some(path) => (
            path.display().to_string(),
            "set TMPDIR to a folder with free space",
        ),
        None => (
            "a file in memory".into(),
            "raise `ulimit -f`, or set CEREMONY_PORTABLE_EXEC=1 to use TMPDIR",
        ),
    };
    Error::input(
        Code::FileUnwritable,
        format!("cannot write {place}: {cause}"),
    )
    .hint(hint_for(cause, hint))
}

#[cfg(target_os = "linux")]
mod memory {
    use std::{fs::File, io};

    use nix::{
        fcntl::{FcntlArg, SealFlag, fcntl},
        sys::memfd::{MFdFlags, memfd_create},
    };

    pub fn create(name: &str) -> io::Result<File> {
        Ok(memfd_create(name, MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?.into())
    }

    pub fn seal(file: &File) -> io::Result<()> {
        let seals = SealFlag::F_SEAL_WRITE
            | SealFlag::F_SEAL_GROW
            | SealFlag::F_SEAL_SHRINK
            | SealFlag::F_SEAL_SEAL;
        Ok(fcntl(file, FcntlArg::F_ADD_SEALS(seals)).map(drop)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod memory {
    use std::{fs::File, io};

    pub fn create(_: &str) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn seal(_: &File) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(target_os = "linux")]
    #[test]
    fn sealed_bytes_cannot_change_and_reach_the_child_side_by_side() {
        let sealed = |role, bytes: &[u8]| {
            let mut filling = Filling::in_memory(role).unwrap();
            filling.write(bytes).unwrap();
            let (memory, handover) = (Arc::clone(&filling.file), filling.finish().unwrap());
            assert!((&*memory).write_all(b"more").is_err() && memory.set_len(0).is_err());
            handover
        };
        let (program, config) = (
            sealed(Role::Program, b"#!/bin/sh\ncat \"$1\" \"$1\""),
            sealed(Role::Kubeconfig, b"ab"),
        );
        let command = duct::cmd(
            "/usr/bin/env",
            [program.path_in_child(), config.path_in_child()],
        );
        assert_eq!(
            Handover::attach(&command, [&program, &config])
                .read()
                .unwrap(),
            "abab"
        );
    }

    #[test]
    fn a_private_kubeconfig_is_read_only_and_goes_with_its_last_user() {
        let folder = Arc::new(Scratch::new().unwrap());
        let mut filling = Filling::in_folder(Role::Kubeconfig, Arc::clone(&folder)).unwrap();
        filling.write(b"ab").unwrap();
        let config = filling.finish().unwrap();
        let path = config.path_in_child();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o400);
        assert_eq!(fs::read(&path).unwrap(), b"ab");
        drop(config);
        assert!(!path.exists() && folder.path().exists());
    }
}
