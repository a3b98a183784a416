//! A bundle's bytes on disk: one file, or parts of a fixed size with a small file that lists them.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use nix::fcntl::OFlag;

use super::progress::{Progress, Watcher};
use crate::{
    document::{Document, Lock, Part, Parts, Plan, Stored, encode, schema_of},
    model::{Code, Digest, Error, Result, limits},
    safe_fs::{self, Authority, Output, unreadable, unwritable},
};

/// Ends the name of a file that is not whole yet. One that is found is overwritten, so it must be nobody else's.
const PARTIAL: &str = "ceremony-partial";

struct Piece {
    path: PathBuf,
    /// Where in the whole it begins.
    start: u64,
    size: u64,
    /// Only a part has one.
    digest: Option<Digest>,
}

#[derive(Default)]
pub struct Volume {
    pieces: Vec<Piece>,
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{ending}"));
    name.into()
}

fn part_path(path: &Path, index: usize) -> PathBuf {
    with_ending(path, &format!("{:03}", index + 1))
}

pub fn damaged(message: impl Into<String>) -> Error {
    Error::finding(Code::BundleDamaged, message)
        .hint("copy it again from where it was made, or make it again")
}

impl Volume {
    pub fn open(path: &Path) -> Result<Self> {
        check_is_no_part(path)?;
        let size = size_of(path).map_err(|error| match part_path(path, 0).exists() {
            true => error.hint(format!(
                "that file lists the parts; if it is lost, join them with `cat {0}.[0-9]* > {0}`",
                path.display()
            )),
            false => error,
        })?;
        let mut first = [0];
        let read = File::open(path).and_then(|file| file.read_at(&mut first, 0));
        read.map_err(|cause| unreadable(path, cause))?;
        let mut volume = Self::default();
        // A tar begins with a file's name.
        if first != *b"{" {
            volume.add(path.into(), size, None);
            return Ok(volume);
        }
        let bytes = safe_fs::read(path, Authority::Plain, limits::DOCUMENT_BYTES)?;
        if schema_of(&bytes).is_ok_and(|it| it == Lock::SCHEMA || it == Plan::SCHEMA) {
            return Err(Error::input(
                Code::Usage,
                format!("{} is a lock or a plan, and no bundle", path.display()),
            )
            .hint("name the file that `bundle create --out` wrote"));
        }
        let list = Stored::<Parts>::parse(bytes)
            .map_err(|error| damaged(format!("{}: {}", path.display(), error.message)))?;
        let mut problems = Vec::new();
        for (index, part) in list.parts.iter().enumerate() {
            let path = part_path(path, index);
            match size_of(&path) {
                Ok(size) if size == part.size => {}
                Ok(size) => problems.push(damaged(format!(
                    "part {} has {size} bytes, and should have {}",
                    path.display(),
                    part.size
                ))),
                Err(error) if error.code == Code::FileMissing => problems.push(
                    damaged(format!("part {} is missing", path.display()))
                        .hint("put all the parts in one folder"),
                ),
                Err(error) => return Err(error),
            }
            volume.add(path, part.size, Some(part.digest));
        }
        Error::all(problems).map(|()| volume)
    }

    fn add(&mut self, path: PathBuf, size: u64, digest: Option<Digest>) {
        let start = self.size();
        self.pieces.push(Piece {
            path,
            start,
            size,
            digest,
        });
    }

    pub fn size(&self) -> u64 {
        self.pieces.last().map_or(0, |last| last.start + last.size)
    }

    pub fn at(&self, position: u64) -> Cursor<'_> {
        Cursor {
            volume: self,
            position,
            open: None,
        }
    }

    /// Copies file by file, so that the kernel can do it without the bytes passing through us.
    pub fn send(
        &self,
        start: u64,
        size: u64,
        mut to: io::PipeWriter,
        progress: &Progress<'_>,
    ) -> io::Result<()> {
        const STEP: u64 = 8 * limits::MIB;
        let (mut cursor, mut left) = (self.at(start), size);
        while left > 0 {
            let count = cursor.step(left.min(STEP) as usize, false, |mut file, offset, count| {
                file.seek(SeekFrom::Start(offset))?;
                io::copy(&mut file.take(count as u64), &mut to).map(|count| count as usize)
            })? as u64;
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            left -= count;
            progress.advance(count);
        }
        Ok(())
    }

    /// A finding for each part that is not what the list says.
    pub fn check_parts(&self, watcher: &dyn Watcher) -> Result<Vec<Error>> {
        if self.pieces.iter().all(|piece| piece.digest.is_none()) {
            return Ok(Vec::new());
        }
        let digests = self.digests(watcher, "checking the parts")?;
        let pieces = self.pieces.iter().zip(digests);
        let wrong = pieces.filter(|(piece, digest)| piece.digest != Some(*digest));
        Ok(wrong
            .map(|(piece, _)| damaged(format!("part {} is damaged", piece.path.display())))
            .collect())
    }

    fn digests(&self, watcher: &dyn Watcher, doing: &str) -> Result<Vec<Digest>> {
        let progress = Progress::new(watcher, doing, self.size());
        let digest = |piece: &Piece| {
            let copied = progress.copy(self.at(piece.start).take(piece.size), io::sink());
            watcher.stop().check()?;
            Ok(copied.map_err(|cause| unreadable(&piece.path, cause))?.0)
        };
        self.pieces.iter().map(digest).collect()
    }
}

fn check_is_no_part(path: &Path) -> Result<()> {
    let list = path.with_extension("");
    let is_numbered = (0..limits::BUNDLE_PARTS).any(|index| part_path(&list, index) == path);
    if is_numbered && (list.is_file() || part_path(&list, 0) == path) {
        return Err(Error::input(
            Code::Usage,
            format!("{} is one part of a bundle", path.display()),
        )
        .hint(format!("name the list of its parts, {}", list.display())));
    }
    Ok(())
}

/// A pipe or a device has no size, and opening one could wait for ever.
fn size_of(path: &Path) -> Result<u64> {
    let facts = path.metadata().map_err(|cause| unreadable(path, cause))?;
    if !facts.is_file() {
        return Err(Error::input(
            Code::FileUnreadable,
            format!("{} is not a regular file", path.display()),
        )
        .hint("name the bundle's file"));
    }
    Ok(facts.len())
}

/// Reads or writes across the parts. Several can be at work at once, each with one file open.
pub struct Cursor<'a> {
    volume: &'a Volume,
    position: u64,
    open: Option<(usize, File)>,
}

impl Cursor<'_> {
    /// Has `work` deal with at most `wanted` bytes, given the file, the place in it, and how many fit there.
    fn step(
        &mut self,
        wanted: usize,
        to_write: bool,
        work: impl FnOnce(&File, u64, usize) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let pieces = &self.volume.pieces;
        let index = pieces.partition_point(|piece| piece.start + piece.size <= self.position);
        let Some(piece) = pieces.get(index) else {
            return Ok(0);
        };
        let file = match self.open.take() {
            Some((open, file)) if open == index => file,
            _ => OpenOptions::new()
                .read(!to_write)
                .write(to_write)
                .open(&piece.path)?,
        };
        let offset = self.position - piece.start;
        let count = work(
            &file,
            offset,
            (piece.size - offset).min(wanted as u64) as usize,
        )?;
        (self.open, self.position) = (Some((index, file)), self.position + count as u64);
        Ok(count)
    }
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.step(buffer.len(), false, |file, offset, count| {
            file.read_at(&mut buffer[..count], offset)
        })
    }
}

impl Write for Cursor<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.step(bytes.len(), true, |file, offset, count| {
            file.write_at(&bytes[..count], offset)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.open.iter().try_for_each(|(_, file)| file.sync_data())
    }
}

impl Seek for Cursor<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.volume.size().checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// A bundle that is being written. Its files have other names until it is whole, and go if it never is.
pub struct NewVolume {
    out: Output,
    split: Option<u64>,
    /// The bundle or the list of its parts. Holding it locked keeps a second writer out.
    file: File,
    pub(super) volume: Volume,
}

impl NewVolume {
    pub fn reserve(path: &Path, split: Option<u64>) -> Result<Self> {
        let out = Output::reserve(path)?;
        let partial = with_ending(path, PARTIAL);
        let file = create(&partial)?;
        if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::input(
                Code::OutputExists,
                format!("another command is writing {}", path.display()),
            )
            .hint("wait for it, or choose another path"));
        }
        // What a writer that was killed has left.
        for index in 0..limits::BUNDLE_PARTS {
            fs::remove_file(with_ending(&part_path(path, index), PARTIAL)).ok();
        }
        file.set_len(0)
            .map_err(|cause| unwritable(&partial, cause))?;
        Ok(Self {
            out,
            split,
            file,
            volume: Volume::default(),
        })
    }

    pub fn path(&self) -> &Path {
        self.out.path()
    }

    fn partial(&self) -> PathBuf {
        with_ending(self.path(), PARTIAL)
    }

    /// Makes the files, full of zeros.
    pub(super) fn allocate(&mut self, size: u64) -> Result<()> {
        let Some(split) = self.split else {
            self.volume.add(self.partial(), size, None);
            return self
                .file
                .set_len(size)
                .map_err(|cause| self.unwritable(cause));
        };
        let count = size.div_ceil(split);
        if count > limits::BUNDLE_PARTS as u64 {
            let message = format!(
                "{size} bytes would make {count} parts, and the limit is {}",
                limits::BUNDLE_PARTS
            );
            return Err(
                Error::input(Code::LimitExceeded, message).hint("give --split a larger size")
            );
        }
        for index in 0..count as usize {
            let part = Output::reserve(&part_path(self.path(), index))?;
            let (partial, size) = (
                with_ending(part.path(), PARTIAL),
                split.min(size - self.volume.size()),
            );
            self.volume.add(partial.clone(), size, None);
            create(&partial)?
                .set_len(size)
                .map_err(|cause| self.unwritable(cause))?;
        }
        Ok(())
    }

    pub(super) fn unwritable(&self, cause: io::Error) -> Error {
        match cause.kind() {
            io::ErrorKind::FileTooLarge => unwritable(self.path(), cause)
                .hint("for a medium that limits a file's size, pass --split"),
            _ => unwritable(self.path(), cause),
        }
    }

    pub(super) fn sync(&self) -> Result<()> {
        let sync = |piece: &Piece| File::open(&piece.path)?.sync_all();
        self.volume
            .pieces
            .iter()
            .try_for_each(sync)
            .map_err(|cause| self.unwritable(cause))
    }

    /// Gives the files their names, the bundle's own last, and returns them all.
    pub(super) fn publish(self, watcher: &dyn Watcher) -> Result<Vec<PathBuf>> {
        let mut paths = vec![self.path().to_owned()];
        if self.split.is_some() {
            let digests = self.volume.digests(watcher, "hashing the parts")?;
            let parts = self.volume.pieces.iter().zip(digests);
            let list = Parts {
                schema: Parts::SCHEMA.into(),
                parts: parts
                    .map(|(piece, digest)| Part {
                        size: piece.size,
                        digest,
                    })
                    .collect(),
            };
            (&self.file)
                .write_all(&encode(&list)?)
                .map_err(|cause| self.unwritable(cause))?;
            for (index, piece) in self.volume.pieces.iter().enumerate() {
                let part = Output::reserve(&part_path(self.path(), index))?;
                part.take(&piece.path)?;
                paths.push(part.path().into());
            }
        }
        self.out.take(&self.partial())?;
        Ok(paths)
    }
}

impl Drop for NewVolume {
    fn drop(&mut self) {
        let pieces = self.volume.pieces.iter().map(|piece| piece.path.clone());
        pieces
            .chain([self.partial()])
            .for_each(|path| drop(fs::remove_file(path)));
    }
}

fn create(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    options
        .write(true)
        .create(true)
        .mode(0o600)
        .custom_flags(OFlag::O_NOFOLLOW.bits());
    options.open(path).map_err(|cause| unwritable(path, cause))
}
