//! A program whose bytes have been checked against their pin. Those bytes are what runs.

use std::{fmt, path::Path, sync::Arc, thread};

use super::{
    find::Candidate,
    handover::{Handover, Role},
    scratch::Scratch,
};
use crate::{
    authority::{self, Authority},
    model::{Digest, Error, Result, limits::EXECUTABLE_BYTES},
};

#[derive(Clone)]
pub struct PinnedKubectl {
    digest: Digest,
    bytes: Arc<Handover>,
}

impl PinnedKubectl {
    pub fn verify(path: &Path, expected: &Digest, authority: Authority) -> Result<Self> {
        Self::verify_by(path, expected, authority, Digest::of)
    }

    /// `fingerprint` was taken from the same bytes as `expected`, so it vouches for them equally, in a fraction
    /// of the time that SHA-256 takes on a processor without instructions for it.
    pub fn verify_quickly(path: &Path, expected: &Digest, fingerprint: &str) -> Result<Self> {
        let digest = |bytes: &[u8]| if Self::fingerprint(bytes) == fingerprint { *expected } else { Digest::of(bytes) };
        Self::verify_by(path, expected, Authority::Private, digest)
    }

    pub fn of(found: &Candidate) -> Result<Self> {
        let copy = Handover::new(Role::Program, &found.bytes, || Scratch::new().map(Arc::new))?;
        Ok(Self { digest: found.digest, bytes: Arc::new(copy) })
    }

    pub fn fingerprint(bytes: &[u8]) -> String {
        format!("blake3:{}", blake3::hash(bytes))
    }

    fn verify_by(
        path: &Path,
        expected: &Digest,
        authority: Authority,
        digest_of: impl Fn(&[u8]) -> Digest + Sync,
    ) -> Result<Self> {
        let bytes = authority::read(path, authority, EXECUTABLE_BYTES)?;
        // Every command waits for this, so hash and copy side by side.
        let (digest, copy) = thread::scope(|scope| {
            let hashing = thread::Builder::new().spawn_scoped(scope, || digest_of(&bytes));
            let copy = Handover::new(Role::Program, &bytes, || Scratch::new().map(Arc::new));
            (hashing.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| digest_of(&bytes)), copy)
        });
        if digest != *expected {
            let message = format!("{} is {digest}, not the pinned {expected}", path.display());
            return Err(Error::refused("kubectl_changed", message)
                .hint("find out why it changed; to pin another, run `kubectl ceremony init --repin`"));
        }
        Ok(Self { digest, bytes: Arc::new(copy?) })
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub(super) fn bytes(&self) -> &Handover {
        &self.bytes
    }
}

impl fmt::Debug for PinnedKubectl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PinnedKubectl({})", self.digest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::authority::fixture::{file, folder};

    #[test]
    fn only_the_verified_bytes_are_handed_over() {
        let (_guard, dir) = folder();
        let path = file(&dir, "kubectl", "pinned", 0o700);
        let pinned = PinnedKubectl::verify(&path, &Digest::of(b"pinned"), Authority::Private).unwrap();
        std::fs::write(&path, "changed").unwrap();
        let cat = duct::cmd("cat", [pinned.bytes().path_in_child()]);
        assert_eq!(Handover::attach(&cat, [pinned.bytes()]).read().unwrap(), "pinned");
        let error = PinnedKubectl::verify(&path, &pinned.digest(), Authority::Private).unwrap_err();
        assert_eq!(error.code, "kubectl_changed");
    }
}
