//! A program whose bytes have been checked against their pin. Those bytes are what runs.

use std::{
    collections::BTreeMap,
    fmt,
    path::Path,
    sync::{Arc, Mutex, Weak, mpsc},
    thread,
};

use super::{
    handover::{Filling, Handover, Role},
    scratch::Scratch,
};
use crate::{
    model::{Code, Digest, Error, Result, limits::EXECUTABLE_BYTES, locked},
    safe_fs::{self, Authority},
};

#[derive(Clone)]
pub struct PinnedProgram {
    digest: Digest,
    bytes: Arc<Handover>,
}

impl PinnedProgram {
    pub fn verify(path: &Path, expected: &Digest, authority: Authority) -> Result<Self> {
        let bytes = safe_fs::read(path, authority, EXECUTABLE_BYTES)?;
        let digest = Digest::of(&bytes);
        if digest != *expected {
            let message = format!("{} is {digest}, not the pinned {expected}", path.display());
            return Err(Error::refused(Code::KubectlChanged, message).hint(
                "find out why it changed; to pin another, run `kubectl ceremony init --repin`",
            ));
        }
        Ok(Self {
            digest,
            bytes: Arc::new(Handover::new(Role::Program, &bytes, new_folder)?),
        })
    }

    /// `fingerprint` was taken from the same bytes as `expected`, so it vouches for them equally, in a fraction
    /// of the time that SHA-256 takes on a processor without instructions for it.
    pub fn verify_quickly(path: &Path, expected: &Digest, fingerprint: &str) -> Result<Self> {
        let mut copy = Filling::begin(Role::Program, new_folder)?;
        // Every command waits for this, so each piece is hashed while the next is copied.
        let hash = thread::scope(|scope| {
            let (pieces, queue) = mpsc::sync_channel::<Vec<u8>>(2);
            let hashing = thread::Builder::new().spawn_scoped(scope, move || {
                let mut hasher = blake3::Hasher::new();
                queue.iter().for_each(|piece| _ = hasher.update(&piece));
                hasher.finalize()
            });
            safe_fs::read_in_pieces(path, EXECUTABLE_BYTES, |piece| {
                copy.write(&piece).map(|()| drop(pieces.send(piece)))
            })?;
            drop(pieces);
            Ok::<_, Error>(hashing.ok().and_then(|thread| thread.join().ok()))
        })?;
        match hash.map(spelled) {
            Some(found) if found == fingerprint => Ok(Self {
                digest: *expected,
                bytes: Arc::new(copy.finish()?),
            }),
            _ => Self::verify(path, expected, Authority::Private),
        }
    }

    /// The same, unless this process still holds a verified copy. That cannot be changed, so it serves any number.
    pub fn verify_once(path: &Path, expected: &Digest, fingerprint: &str) -> Result<Self> {
        static HELD: Mutex<BTreeMap<Digest, Weak<Handover>>> = Mutex::new(BTreeMap::new());
        let mut held = locked(&HELD);
        if let Some(bytes) = held.get(expected).and_then(Weak::upgrade) {
            return Ok(Self {
                digest: *expected,
                bytes,
            });
        }
        let program = Self::verify_quickly(path, expected, fingerprint)?;
        held.insert(*expected, Arc::downgrade(&program.bytes));
        Ok(program)
    }

    /// `digest` is that of `bytes`, and the caller has held it to the pin.
    pub fn of(bytes: &[u8], digest: Digest) -> Result<Self> {
        Ok(Self {
            digest,
            bytes: Arc::new(Handover::new(Role::Program, bytes, new_folder)?),
        })
    }

    pub fn fingerprint(bytes: &[u8]) -> String {
        spelled(blake3::hash(bytes))
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub(super) fn bytes(&self) -> &Handover {
        &self.bytes
    }
}

fn spelled(hash: blake3::Hash) -> String {
    format!("blake3:{hash}")
}

fn new_folder() -> Result<Arc<Scratch>> {
    Scratch::new().map(Arc::new)
}

impl fmt::Debug for PinnedProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PinnedProgram({})", self.digest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::safe_fs::fixture::{file, folder};

    #[test]
    fn only_the_verified_bytes_are_handed_over() {
        let (_guard, dir) = folder();
        let path = file(&dir, "kubectl", "pinned", 0o700);
        let pinned =
            PinnedProgram::verify(&path, &Digest::of(b"pinned"), Authority::Private).unwrap();
        std::fs::write(&path, "changed").unwrap();
        let cat = duct::cmd("cat", [pinned.bytes().path_in_child()]);
        assert_eq!(
            Handover::attach(&cat, [pinned.bytes()]).read().unwrap(),
            "pinned"
        );
        let error = PinnedProgram::verify(&path, &pinned.digest(), Authority::Private).unwrap_err();
        assert_eq!(error.code, Code::KubectlChanged);
    }

    #[test]
    fn a_fingerprint_covers_every_piece() {
        let ((_guard, dir), pinned) = (folder(), "x".repeat(5 << 19));
        let (digest, fingerprint) = (
            Digest::of(pinned.as_bytes()),
            PinnedProgram::fingerprint(pinned.as_bytes()),
        );
        let path = file(&dir, "kubectl", &pinned, 0o700);
        // With this digest, only the fingerprint can vouch for it.
        let verified =
            PinnedProgram::verify_quickly(&path, &Digest::default(), &fingerprint).unwrap();
        let cat = duct::cmd("cat", [verified.bytes().path_in_child()]);
        assert!(Handover::attach(&cat, [verified.bytes()]).read().unwrap() == pinned);
        for changed in [
            pinned.replacen('x', "y", 1),
            pinned[1..].to_owned() + "y",
            pinned.clone() + "x",
        ] {
            std::fs::write(&path, changed).unwrap();
            let error = PinnedProgram::verify_quickly(&path, &digest, &fingerprint).unwrap_err();
            assert_eq!(error.code, Code::KubectlChanged);
        }
    }
}
