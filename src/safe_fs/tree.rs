//! Every fault of a private folder at once, to be mended. Nothing is read on the strength of this.

use std::{fs, path::Path};

use super::{
    rules::{Judge, symlink_refusal},
    unreadable,
};
use crate::model::Error;

/// Judges `root`, those of `files` and `folders` that are in it, and the files in those folders.
pub fn faults_in(root: &Path, files: &[&str], folders: &[String]) -> Vec<Error> {
    let mut faults = Vec::from_iter(fault(root, true));
    faults.extend(
        files
            .iter()
            .filter_map(|name| fault(&root.join(name), false)),
    );
    for folder in folders.iter().map(|name| root.join(name)) {
        faults.extend(fault(&folder, true));
        if !folder.is_symlink() {
            let mut files: Vec<_> = fs::read_dir(&folder)
                .into_iter()
                .flatten()
                .flatten()
                .map(|file| file.path())
                .collect();
            files.sort();
            faults.extend(files.iter().filter_map(|file| fault(file, false)));
        }
    }
    faults
}

fn fault(path: &Path, is_folder: bool) -> Option<Error> {
    let facts = path.symlink_metadata().ok()?;
    match is_folder {
        _ if facts.is_symlink() => Some(symlink_refusal(path)),
        true if !facts.is_dir() => Some(
            unreadable(path, std::io::ErrorKind::NotADirectory.into()).hint("move that file away"),
        ),
        true => Judge::me().private_folder(path, &facts).err(),
        false => Judge::me().private_file(path, &facts).err(),
    }
}
