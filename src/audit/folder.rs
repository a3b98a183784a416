//! The files of exported histories.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::{
    document::{Document, Receipt, Stored, Target, schema_of},
    model::{Release, Result, limits, parse_json},
    safe_fs::{self, Authority},
};

/// Names the two ends of an exported chain, so that a missing first or last receipt is noticed too.
pub const CHAIN_FILE: &str = "CHAIN";
pub const PLANS_FOLDER: &str = "plans";
pub const REVIEWS_FOLDER: &str = "reviews";
pub const SUMMARIES_FOLDER: &str = "summaries";
/// `history -A --export` goes three folders down, and several exports may stand side by side.
pub const DEEPEST: usize = 4;

pub struct File {
    pub path: PathBuf,
    pub receipt: Stored<Receipt>,
}

impl File {
    pub fn name(&self) -> String {
        self.path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }
}

/// Without hidden ones: macOS leaves files like `._000001.json` on removable media.
fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

pub fn files_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    Ok(entries(folder)?
        .into_iter()
        .filter(|path| path.is_file())
        .collect())
}

pub fn is_json(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// The generation in a name such as `000012.json`.
pub fn number_of(path: &Path) -> Option<u64> {
    path.file_stem()?
        .to_str()
        .filter(|stem| stem.len() == 6 && is_json(path))?
        .parse()
        .ok()
}

/// An export makes this empty file for a ceremony that has begun, and has no receipt yet.
pub fn unfinished_file(generation: u64) -> String {
    format!("UNFINISHED-{generation:06}")
}

pub fn is_chain_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| {
        name.to_string_lossy()
            .starts_with(&format!("{CHAIN_FILE}-"))
    })
}

/// The folders, from this one down, that each hold the export of one release.
pub fn exports_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut waiting) = (Vec::new(), vec![(folder.to_owned(), 0)]);
    while let Some((folder, depth)) = waiting.pop() {
        let paths = entries(&folder).map_err(|cause| safe_fs::unreadable(&folder, cause))?;
        if paths
            .iter()
            .any(|path| is_chain_file(path) || number_of(path).is_some())
        {
            found.push(folder);
        } else if depth < DEEPEST {
            let below = paths.into_iter().rev().filter(|path| path.is_dir());
            waiting.extend(below.map(|path| (path, depth + 1)));
        }
    }
    Ok(found)
}

/// Enough of a receipt to give it its place. A long history does not fit in memory.
#[derive(Deserialize)]
pub struct Listed {
    #[serde(skip)]
    pub path: PathBuf,
    pub release: Release,
    pub generation: u64,
    pub target: Target,
}

impl Listed {
    pub fn read(&self) -> Result<File> {
        let bytes = safe_fs::read(&self.path, Authority::Regular, limits::DOCUMENT_BYTES)?;
        Ok(File {
            path: self.path.clone(),
            receipt: Stored::parse(bytes)?,
        })
    }
}

/// In order of generation. A file that is no valid document is a finding: it may be a receipt that was damaged.
pub fn list_receipts(folder: &Path, findings: &mut Vec<String>) -> Result<Vec<Listed>> {
    let mut listed = Vec::new();
    let paths = files_in(folder).map_err(|cause| safe_fs::unreadable(folder, cause))?;
    for path in paths.into_iter().filter(|path| is_json(path)) {
        let bytes = safe_fs::read(&path, Authority::Regular, limits::DOCUMENT_BYTES)?;
        let is_other = |schema: String| {
            ["lock", "plan", "approval"]
                .iter()
                .any(|noun| schema.starts_with(&format!("ceremony/{noun}/")))
        };
        if number_of(&path).is_none() && schema_of(&bytes).is_ok_and(is_other) {
            continue;
        }
        match parse_json::<Listed>(&bytes) {
            Ok(receipt) => listed.push(Listed { path, ..receipt }),
            Err(_) => findings.extend(
                Stored::<Receipt>::parse(bytes)
                    .err()
                    .map(|error| format!("{}: {error}", path.display())),
            ),
        }
    }
    if listed.is_empty() && findings.is_empty() {
        findings.push(format!("{} holds no {}", folder.display(), Receipt::NOUN));
    }
    listed.sort_by_key(|it| it.generation);
    Ok(listed)
}
