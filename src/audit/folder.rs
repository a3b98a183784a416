//! The files of an exported history.

use std::path::{Path, PathBuf};

use crate::{
    document::{Document, Receipt, Stored, schema_of},
    model::{Result, limits},
    safe_fs::{self, Authority},
};

/// Names the two ends of an exported chain, so that a missing first or last receipt is noticed too.
pub const CHAIN_FILE: &str = "CHAIN";
pub const PLANS_FOLDER: &str = "plans";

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

pub fn files_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = folder
        .read_dir()?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| path.is_file());
    paths.sort();
    Ok(paths)
}

pub fn is_json(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// In order of generation. A file that is no valid document is a finding: it may be a receipt that was damaged.
pub fn read_receipts(path: &Path, findings: &mut Vec<String>) -> Result<Vec<File>> {
    let in_folder = path.is_dir();
    let paths = if in_folder {
        files_in(path)
            .map_err(|cause| safe_fs::unreadable(path, cause))?
            .into_iter()
            .filter(|path| is_json(path))
            .collect()
    } else {
        vec![path.to_owned()]
    };
    let mut files = Vec::new();
    for path in paths {
        let authority = if in_folder {
            Authority::Regular
        } else {
            Authority::Plain
        };
        let bytes = safe_fs::read(&path, authority, limits::DOCUMENT_BYTES)?;
        let is_other = |schema: String| {
            ["lock", "plan", "approval"]
                .iter()
                .any(|noun| schema.starts_with(&format!("ceremony/{noun}/")))
        };
        if in_folder && schema_of(&bytes).is_ok_and(is_other) {
            continue;
        }
        match Stored::parse(bytes) {
            Ok(receipt) => files.push(File { path, receipt }),
            Err(error) => findings.push(format!("{}: {error}", path.display())),
        }
    }
    if files.is_empty() && findings.is_empty() {
        findings.push(format!("{} holds no {}", path.display(), Receipt::NOUN));
    }
    files.sort_by_key(|file| file.receipt.generation);
    Ok(files)
}
