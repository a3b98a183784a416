//! A copy of a kustomization in which each encrypted file is a named pipe, so that kustomize reads its plain text
//! and no disk holds it.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, symlink},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use nix::{fcntl::OFlag, sys::stat::Mode, unistd::mkfifo};

use crate::{
    model::{Code, Error, Result},
    process::Scratch,
};

pub enum Content<'a> {
    Copied(&'a [u8]),
    Piped(&'a [u8]),
}

/// Calls `work` with a function that gives a real path's place in the mirror. `links` are the paths that lead to
/// others through a symlink. All paths are absolute.
pub fn with_mirror<T>(
    files: &[(&Path, Content<'_>)],
    links: &[(PathBuf, PathBuf)],
    work: impl FnOnce(&dyn Fn(&Path) -> PathBuf) -> Result<T>,
) -> Result<T> {
    let scratch = Scratch::new()?;
    let place = |path: &Path| scratch.path().join(path.strip_prefix("/").unwrap_or(path));
    lay_out(files, links, &place).map_err(|cause| {
        Error::input(
            Code::FileUnwritable,
            format!(
                "cannot copy the kustomization to {}: {cause}",
                scratch.path().display()
            ),
        )
        .hint("set TMPDIR to a folder that has free space and allows named pipes")
    })?;
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let mut feeders = Vec::new();
        for (path, content) in files {
            if let Content::Piped(bytes) = content {
                let (pipe, is_done) = (place(path), &is_done);
                feeders.push((
                    pipe.clone(),
                    scope.spawn(move || feed(&pipe, bytes, is_done)),
                ));
            }
        }
        let result = work(&place);
        is_done.store(true, Ordering::SeqCst);
        for (pipe, feeder) in feeders {
            // A feeder waits for a reader, and sees that it is done only once it has one.
            while !feeder.is_finished() {
                let _reader = OpenOptions::new()
                    .read(true)
                    .custom_flags(OFlag::O_NONBLOCK.bits())
                    .open(&pipe);
                thread::sleep(Duration::from_millis(1));
            }
        }
        result
    })
}

fn lay_out(
    files: &[(&Path, Content<'_>)],
    links: &[(PathBuf, PathBuf)],
    place: &dyn Fn(&Path) -> PathBuf,
) -> io::Result<()> {
    let make_room = |path: &Path| {
        let path = place(path);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .map(|()| path)
    };
    for (path, content) in files {
        match content {
            Content::Copied(bytes) => fs::write(make_room(path)?, bytes)?,
            Content::Piped(_) => make_pipe(&make_room(path)?)?,
        }
    }
    for (link, target) in links {
        let link = make_room(link)?;
        if link.symlink_metadata().is_err() {
            symlink(place(target), link)?;
        }
    }
    Ok(())
}

fn make_pipe(path: &Path) -> io::Result<()> {
    Ok(mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR)?)
}

/// kustomize may read a file several times. Each reader gets a pipe of its own, so that it sees one copy and its end.
fn feed(pipe: &Path, bytes: &[u8], is_done: &AtomicBool) -> io::Result<()> {
    let next = PathBuf::from(format!("{}.next-pipe", pipe.display()));
    loop {
        let mut writer = File::options().write(true).open(pipe)?;
        if is_done.load(Ordering::SeqCst) {
            return Ok(());
        }
        // Without a pipe, a later read fails. It would otherwise wait for ever.
        if let Err(cause) = make_pipe(&next).and_then(|()| fs::rename(&next, pipe)) {
            fs::remove_file(pipe)?;
            writer.write_all(bytes)?;
            return Err(cause);
        }
        writer.write_all(bytes).ok();
    }
}
