//! An earlier environment's receipts in a folder, for a promotion gate that cannot reach its clusters.

use std::path::{Path, PathBuf};

use super::folder::{DEEPEST, SUMMARIES_FOLDER, files_in, is_chain_file, is_json};
use crate::{
    document::{Document, EarlierCluster, EarlierReceipt, Receipt, Stored, Target, schema_of},
    model::{Code, Digest, Error, Release, Result, limits},
    policy,
    safe_fs::{self, Authority},
};

struct Exported {
    target: Target,
    release: Release,
    previous: Option<Digest>,
    receipt: EarlierReceipt,
}

pub struct Exports(Vec<Exported>);

impl Exports {
    pub fn read(folder: &Path) -> Result<Self> {
        let (mut files, mut all) = (Vec::new(), Vec::new());
        find_files(folder, DEEPEST, &mut files)?;
        // A summary is no evidence. A release may have that folder's name too, and its receipts have a chain file beside them.
        files.retain(|path| {
            path.parent()
                .is_none_or(|it| !it.ends_with(SUMMARIES_FOLDER) || has_a_chain_file(it))
        });
        for path in files {
            let bytes = safe_fs::read(&path, Authority::Regular, limits::DOCUMENT_BYTES)?;
            // A damaged file may be the receipt of a failure, so it is never passed over.
            let about = |error: Error| error.about(path.display());
            if !schema_of(&bytes).map_err(about)?.contains(Receipt::NOUN) {
                continue;
            }
            let receipt = Stored::<Receipt>::parse(bytes).map_err(about)?;
            let signature = safe_fs::read(
                &safe_fs::signature_path(&path),
                Authority::Regular,
                limits::MIB,
            );
            let signature = signature
                .ok()
                .map(|it| String::from_utf8_lossy(&it).into_owned());
            all.push(Exported {
                target: receipt.target.clone(),
                release: receipt.release.clone(),
                previous: receipt.previous,
                receipt: policy::earlier_receipt(&receipt, signature.as_deref()),
            });
        }
        if all.is_empty() {
            return Err(Error::input(
                Code::EmptyInput,
                format!("{} holds no receipt", folder.display()),
            )
            .hint("export them with `kubectl ceremony history --env ENV --export DIR`"));
        }
        Ok(Self(all))
    }

    /// Where the newest receipt of this release was made through `context`, in `namespace` if that is known.
    pub fn cluster_of(
        &self,
        context: &str,
        name: &str,
        namespace: Option<&str>,
    ) -> Option<EarlierCluster> {
        let all =
            (self.0.iter()).filter(|it| namespace.is_none_or(|own| own == it.release.namespace));
        let own = all.filter(|it| it.target.context == context && it.release.name == name);
        let newest = own.max_by_key(|it| it.receipt.finished_at)?;
        Some(EarlierCluster {
            uid: newest.target.cluster.uid.clone(),
            namespace: newest.release.namespace.clone(),
        })
    }

    fn of(&self, cluster: &str, release: &Release) -> Vec<&Exported> {
        let is_its = |it: &&Exported| it.target.cluster.uid == cluster && it.release == *release;
        self.0.iter().filter(is_its).collect()
    }

    pub fn all_of(&self, cluster: &str, release: &Release) -> Vec<&EarlierReceipt> {
        self.of(cluster, release)
            .iter()
            .map(|it| &it.receipt)
            .collect()
    }

    /// From the newest receipt back to the first gap.
    pub fn chain_of(&self, cluster: &str, release: &Release) -> Vec<&EarlierReceipt> {
        let (own, mut chain) = (self.of(cluster, release), Vec::new());
        let mut next = own
            .iter()
            .max_by_key(|it| (it.receipt.generation, it.receipt.is_a_setback()));
        while let Some(current) = next {
            chain.push(&current.receipt);
            next = own
                .iter()
                .find(|it| Some(it.receipt.digest) == current.previous);
        }
        chain
    }
}

fn has_a_chain_file(folder: &Path) -> bool {
    files_in(folder).is_ok_and(|files| files.iter().any(|it| is_chain_file(it)))
}

fn find_files(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<()> {
    let unreadable = |cause| safe_fs::unreadable(folder, cause);
    for entry in folder.read_dir().map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        // macOS leaves files like `._000001.json` on removable media.
        if path
            .file_name()
            .is_some_and(|it| it.as_encoded_bytes().starts_with(b"."))
        {
            continue;
        }
        if !path.is_dir() {
            files.extend(is_json(&path).then_some(path));
        } else if depth > 0 {
            find_files(&path, depth - 1, files)?;
        }
    }
    Ok(())
}
