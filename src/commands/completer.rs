//! The link through which kubectl completes this plugin's command line.

use std::{
    env, fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use crate::{
    model::{Code, Error, Result},
    process::search_path,
};

/// kubectl looks for this on PATH. Called by this name, the program completes.
pub const COMPLETER: &str = "kubectl_complete-ceremony";
const PLUGIN: &str = "kubectl-ceremony";

pub struct Completer {
    pub link: PathBuf,
    pub target: PathBuf,
    /// Why kubectl will not use it yet.
    pub obstacle: Option<String>,
}

pub fn link_completer(folder: Option<&Path>) -> Result<Completer> {
    let target = lasting_path().map_err(|cause| {
        Error::input(
            Code::FileMissing,
            format!("cannot tell where this program is: {cause}"),
        )
        .hint("put it on PATH")
    })?;
    let named = folder.or(target.parent()).unwrap_or(Path::new("."));
    let folder = std::path::absolute(named).unwrap_or_else(|_| named.to_owned());
    let link = folder.join(COMPLETER);
    let unwritable = |cause: io::Error| {
        Error::input(
            Code::FileUnwritable,
            format!("cannot make {}: {cause}", link.display()),
        )
        .hint(
            "name a folder on PATH that you may write to: kubectl ceremony completion install DIR",
        )
    };
    match fs::read_link(&link) {
        Ok(old) if old == target => {}
        Ok(old) if old.ends_with(PLUGIN) => fs::remove_file(&link)
            .and_then(|()| symlink(&target, &link))
            .map_err(unwritable)?,
        _ if link.symlink_metadata().is_ok() => {
            let message = format!(
                "{} exists and is not a link to {PLUGIN}, so it is not replaced",
                link.display()
            );
            return Err(Error::input(Code::OutputExists, message)
                .hint("move it away, or name another folder"));
        }
        _ => fs::create_dir_all(&folder)
            .and_then(|()| symlink(&target, &link))
            .map_err(unwritable)?,
    }
    let obstacle = match search_path(Path::new(COMPLETER)) {
        Some(found) if found.parent().is_some_and(|place| is_same(place, &folder)) => None,
        Some(found) if is_on_path(&folder) => (!is_same(&found, &target)).then(|| {
            format!(
                "{} comes first on PATH, so kubectl will use that",
                found.display()
            )
        }),
        _ => Some(format!(
            "{} is not on PATH; kubectl will find the link once it is",
            folder.display()
        )),
    };
    Ok(Completer {
        link,
        target,
        obstacle,
    })
}

/// The name on PATH, unresolved: krew and Homebrew keep each version in a folder that an upgrade removes.
fn lasting_path() -> io::Result<PathBuf> {
    let real = env::current_exe()?;
    let called = env::args_os()
        .next()
        .and_then(|word| std::path::absolute(word).ok());
    Ok(search_path(Path::new(PLUGIN))
        .into_iter()
        .chain(called)
        .find(|path| is_same(path, &real))
        .unwrap_or(real))
}

fn is_on_path(folder: &Path) -> bool {
    env::var_os("PATH")
        .is_some_and(|list| env::split_paths(&list).any(|entry| is_same(&entry, folder)))
}

fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize()
        .is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
