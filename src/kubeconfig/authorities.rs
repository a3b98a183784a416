//! `SSL_CERT_FILE` and `SSL_CERT_DIR`, which tell kubectl whom to trust when the kubeconfig names no authority.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{self, Path, PathBuf},
};

use crate::{
    model::{Error, Result, limits::KUBECONFIG_BYTES},
    safe_fs::{self, Authority},
};

const FILE: &str = "SSL_CERT_FILE";
const FOLDERS: &str = "SSL_CERT_DIR";

/// The caller's values with absolute paths, since children run in another folder.
pub(super) fn ambient() -> BTreeMap<String, String> {
    let absolute = |name: &str| {
        let list = env::var_os(name)?;
        let paths = env::split_paths(&list).filter_map(|path| path::absolute(path).ok());
        let value = env::join_paths(paths).ok()?.into_string().ok()?;
        (!value.is_empty()).then(|| (name.to_owned(), value))
    };
    [FILE, FOLDERS].into_iter().filter_map(absolute).collect()
}

/// Whoever could add an authority could pose as the server. What is missing adds none, and kubectl passes over it too.
pub(super) fn check(variables: &BTreeMap<String, String>) -> Result<()> {
    for (name, value) in variables {
        for path in env::split_paths(value) {
            let about = |error: Error| error.about(name);
            let mut files = vec![path.clone()];
            if path.is_dir() {
                safe_fs::check_trusted_folder(&path).map_err(about)?;
                files = entries(&path);
            }
            for file in files.iter().filter(|file| file.is_file()) {
                safe_fs::read(file, Authority::Trusted, KUBECONFIG_BYTES).map_err(about)?;
            }
        }
    }
    Ok(())
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let found = fs::read_dir(folder).into_iter().flatten().flatten();
    found.map(|entry| entry.path()).collect()
}
