//! Counting the bytes of a transfer, for whoever watches it.

use std::{
    io::{self, Read, Write},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use crate::{
    cluster::Stop,
    engine::Warn,
    model::{Digest, Hasher},
};

pub trait Watcher: Warn {
    /// `done` of `total` bytes have passed. The first call of a transfer has none done.
    fn transfer(&self, doing: &str, done: u64, total: u64);
    fn stop(&self) -> &Stop;
}

pub struct Progress<'a> {
    watcher: &'a dyn Watcher,
    doing: &'a str,
    total: u64,
    done: AtomicU64,
}

impl<'a> Progress<'a> {
    pub fn new(watcher: &'a dyn Watcher, doing: &'a str, total: u64) -> Self {
        watcher.transfer(doing, 0, total);
        Self {
            watcher,
            doing,
            total,
            done: AtomicU64::new(0),
        }
    }

    pub fn advance(&self, bytes: u64) {
        let done = self.done.fetch_add(bytes, Relaxed) + bytes;
        self.watcher.transfer(self.doing, done, self.total);
    }

    /// Copies until `from` ends, and returns the digest and the size of what passed.
    pub fn copy(&self, mut from: impl Read, mut to: impl Write) -> io::Result<(Digest, u64)> {
        let (mut hasher, mut size, mut buffer) = (Hasher::default(), 0, vec![0; 1 << 18]);
        loop {
            self.watcher.stop().check().map_err(io::Error::other)?;
            let piece = match from.read(&mut buffer) {
                // Each blob goes to the disk while the others are still coming, and not all at the end.
                Ok(0) => return to.flush().map(|()| (hasher.digest(), size)),
                Ok(count) => &buffer[..count],
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
                Err(cause) => return Err(cause),
            };
            hasher.update(piece);
            to.write_all(piece)?;
            size += piece.len() as u64;
            self.advance(piece.len() as u64);
        }
    }
}
