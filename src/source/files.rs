//! Finding and reading the files that `-f` names.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use crate::{
    model::{Code, Error, Result, limits},
    safe_fs::{self, Authority},
};

pub struct Input {
    /// For messages: as the operator would type it.
    pub shown: String,
    /// For the lock: the same wherever the files are.
    pub name: String,
    /// `None` for a pipe.
    pub path: Option<PathBuf>,
    pub bytes: Vec<u8>,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// Standard input, `<(…)` or a FIFO: the output of a command whose exit status we never see.
    Stream,
    /// A file that `-f` names.
    Named,
    /// A file in a folder, or one that a kustomization refers to.
    Found,
}

/// Hands each input to `visit`, folders in the order of their file names.
pub fn each(
    arguments: &[PathBuf],
    recursive: bool,
    mut visit: impl FnMut(Input) -> Result<()>,
) -> Result<()> {
    for argument in arguments {
        if argument.as_os_str() == "-" || !argument.is_dir() {
            visit(one(argument)?)?;
            continue;
        }
        for file in files_in(argument, recursive)? {
            visit(Input {
                bytes: safe_fs::read(&file, Authority::Regular, limits::MANIFEST_BYTES)?,
                shown: file.display().to_string(),
                name: file
                    .strip_prefix(argument)
                    .unwrap_or(&file)
                    .display()
                    .to_string(),
                path: file.canonicalize().ok(),
                origin: Origin::Found,
            })?;
        }
    }
    Ok(())
}

/// A file, or `-` for standard input.
pub fn one(argument: &Path) -> Result<Input> {
    if argument.as_os_str() == "-" {
        let bytes = safe_fs::read_stdin(limits::MANIFEST_BYTES)?;
        return Ok(Input {
            shown: "(stdin)".into(),
            name: "-".into(),
            path: None,
            bytes,
            origin: Origin::Stream,
        });
    }
    if argument
        .to_str()
        .is_some_and(|text| text.starts_with("http://") || text.starts_with("https://"))
    {
        return Err(Error::input(
            Code::RemoteInput,
            format!("{} is a URL, and locking is offline", argument.display()),
        )
        .hint("download the file, review it, and pass its path"));
    }
    named(argument)
}

fn named(file: &Path) -> Result<Input> {
    let bytes = safe_fs::read(file, Authority::Plain, limits::MANIFEST_BYTES)?;
    let path = file.canonicalize().ok().filter(|path| path.is_file());
    let name = match (&path, file.file_name()) {
        (Some(_), Some(name)) => name.to_string_lossy().into_owned(),
        _ => "-".into(),
    };
    // A shell may put a temporary file behind a descriptor.
    let is_descriptor = ["/dev/stdin", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|start| file.starts_with(start));
    let origin = if path.is_none() || is_descriptor {
        Origin::Stream
    } else {
        Origin::Named
    };
    Ok(Input {
        shown: file.display().to_string(),
        name,
        path,
        bytes,
        origin,
    })
}

fn files_in(folder: &Path, recursive: bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    walk(folder, recursive, &mut HashSet::new(), &mut files)?;
    if files.is_empty() {
        let hint = if recursive {
            "check the path"
        } else {
            "check the path, or add -R to read its subfolders"
        };
        return Err(Error::input(
            Code::NoManifests,
            format!("{} has no .yaml, .yml or .json file", folder.display()),
        )
        .hint(hint));
    }
    Ok(files)
}

fn walk(
    folder: &Path,
    recursive: bool,
    visited: &mut HashSet<PathBuf>,
    files: &mut Vec<PathBuf>,
) -> Result<()> {
    let unreadable = |cause| safe_fs::unreadable(folder, cause);
    // Links can lead back to a folder that was already read.
    if !visited.insert(folder.canonicalize().map_err(unreadable)?) {
        return Ok(());
    }
    let entries = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(unreadable)?;
    paths.sort();
    for path in paths {
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        if path.is_dir() {
            // `.git` and the `..data` of a mounted volume are not the release's.
            if recursive && !name.starts_with('.') {
                walk(&path, true, visited, files)?;
            }
        } else if [".yaml", ".yml", ".json"]
            .iter()
            .any(|end| name.ends_with(end))
            && !name.starts_with("._")
            && !name.starts_with(".#")
            && name != ".sops.yaml"
        {
            files.push(path);
        }
    }
    Ok(())
}
