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
use crate::model::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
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

pub(super) struct Handover {
    role: Role,
    place: Place,
}

enum Place {
    Sealed(Arc<File>),
    PrivateFile { path: PathBuf, _folder: Arc<Scratch> },
}

impl Handover {
    /// `folder` is asked for only where memory cannot be sealed.
    pub fn new(role: Role, bytes: &[u8], folder: impl FnOnce() -> Result<Arc<Scratch>>) -> Result<Self> {
        let place = match if is_portable() { None } else { seal(role, bytes).ok() } {
            Some(memory) => Place::Sealed(Arc::new(memory)),
            None => private_file(role, bytes, folder()?)?,
        };
        Ok(Self { role, place })
    }

    pub fn file(&self) -> Option<&Path> {
        match &self.place {
            Place::Sealed(_) => None,
            Place::PrivateFile { path, .. } => Some(path),
        }
    }

    /// Where a child finds the bytes, once `attach` has prepared its command.
    pub fn path_in_child(&self) -> PathBuf {
        self.file().map_or_else(|| format!("/proc/self/fd/{}", self.role.descriptor()).into(), Path::to_owned)
    }

    /// All descriptors are mapped in one go, so that none lands on another.
    pub fn attach<'a>(command: &duct::Expression, all: impl IntoIterator<Item = &'a Self>) -> duct::Expression {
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
                .map(|(memory, child_fd)| Ok(FdMapping { parent_fd: memory.try_clone()?.into(), child_fd: *child_fd }))
                .collect::<io::Result<_>>()?;
            command.fd_mappings(mappings).map(drop).map_err(io::Error::other)
        })
    }
}

impl Drop for Handover {
    fn drop(&mut self) {
        let _ = self.file().map(fs::remove_file);
    }
}

fn private_file(role: Role, bytes: &[u8], folder: Arc<Scratch>) -> Result<Place> {
    let path = folder.path().join(folder.fresh_name(role.name()));
    let created = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path);
    created.and_then(|mut file| fill(&mut file, role, bytes)).map_err(|cause| {
        Error::input("file_unwritable", format!("cannot write {}: {cause}", path.display()))
            .hint("set TMPDIR to a folder with free space")
    })?;
    Ok(Place::PrivateFile { path, _folder: folder })
}

fn fill(file: &mut File, role: Role, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)?;
    file.set_permissions(Permissions::from_mode(role.mode()))
}

#[cfg(target_os = "linux")]
fn seal(role: Role, bytes: &[u8]) -> io::Result<File> {
    use nix::{
        fcntl::{FcntlArg, SealFlag, fcntl},
        sys::memfd::{MFdFlags, memfd_create},
    };

    // Where `vm.memfd_noexec` is set, making it executable fails, and the private file is used.
    let mut memory = File::from(memfd_create(role.name(), MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?);
    fill(&mut memory, role, bytes)?;
    let seals = SealFlag::F_SEAL_WRITE | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_SEAL;
    fcntl(&memory, FcntlArg::F_ADD_SEALS(seals))?;
    Ok(memory)
}

#[cfg(not(target_os = "linux"))]
fn seal(_: Role, _: &[u8]) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(target_os = "linux")]
    #[test]
    fn sealed_bytes_cannot_change_and_reach_the_child_side_by_side() {
        let sealed = |role, bytes: &[u8]| {
            let mut memory = seal(role, bytes).unwrap();
            assert!(memory.write_all(b"more").is_err() && memory.set_len(0).is_err());
            Handover { role, place: Place::Sealed(Arc::new(memory)) }
        };
        let (program, config) =
            (sealed(Role::Program, b"#!/bin/sh\ncat \"$1\" \"$1\""), sealed(Role::Kubeconfig, b"ab"));
        let command = duct::cmd("/usr/bin/env", [program.path_in_child(), config.path_in_child()]);
        assert_eq!(Handover::attach(&command, [&program, &config]).read().unwrap(), "abab");
    }

    #[test]
    fn a_private_kubeconfig_is_read_only_and_goes_with_its_last_user() {
        let folder = Arc::new(Scratch::new().unwrap());
        let place = private_file(Role::Kubeconfig, b"ab", Arc::clone(&folder)).unwrap();
        let config = Handover { role: Role::Kubeconfig, place };
        let path = config.path_in_child();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o400);
        assert_eq!(fs::read(&path).unwrap(), b"ab");
        drop(config);
        assert!(!path.exists() && folder.path().exists());
    }
}
