//! Whether a folder's receipts are one whole chain.

use std::path::Path;

use super::{
    folder::{CHAIN_FILE, File, files_in},
    promotion,
    report::Audit,
};
use crate::{
    document::{Authorisation, Kind, Outcome},
    model::Digest,
    safe_fs::{self, Authority},
};

/// `files` are in order of generation.
pub fn check(folder: &Path, files: &[File], end_is_expected: bool, audit: &mut Audit) {
    let of_release = |file: &File| {
        files
            .iter()
            .filter(|other| other.receipt.release == file.receipt.release)
            .count()
    };
    let Some(release) = files
        .iter()
        .rev()
        .max_by_key(|file| of_release(file))
        .map(|file| &file.receipt.release)
    else {
        return;
    };
    let (mut own, foreign): (Vec<&File>, Vec<&File>) = files
        .iter()
        .partition(|file| file.receipt.release == *release);
    audit.findings.extend(foreign.iter().map(|file| {
        format!(
            "{} is foreign: it is of release {}, not {release}",
            file.name(),
            file.receipt.release
        )
    }));
    for file in &own {
        let stem = file
            .path
            .file_stem()
            .and_then(|stem| stem.to_str())
            .filter(|stem| stem.len() == 6);
        if stem
            .and_then(|stem| stem.parse::<u64>().ok())
            .is_some_and(|number| number != file.receipt.generation)
        {
            audit.findings.push(format!(
                "{} is out of order: it holds generation {}",
                file.name(),
                file.receipt.generation
            ));
        }
    }
    own.dedup_by_key(|file| file.receipt.digest());
    audit.findings.extend(
        own.iter()
            .zip(own.iter().skip(1))
            .filter_map(|(earlier, later)| broken_link(earlier, later)),
    );

    let (Some(first), Some(last)) = (own.first(), own.last()) else {
        return;
    };
    let ends = exported_ends(folder);
    for (generation, digest) in ends
        .iter()
        .filter(|(_, digest)| own.iter().all(|file| file.receipt.digest() != *digest))
    {
        audit.findings.push(format!(
            "the receipt of generation {generation} is missing: the export had {digest}"
        ));
    }
    if first.receipt.generation > 1
        && ends
            .iter()
            .any(|(_, digest)| *digest == first.receipt.digest())
    {
        audit.notes.push(format!(
            "the chain starts at generation {}: earlier receipts were trimmed before the export",
            first.receipt.generation
        ));
    } else if first.receipt.generation > 1 {
        audit.findings.push(format!(
            "the receipts before generation {} are missing",
            first.receipt.generation
        ));
    }
    if !end_is_expected {
        audit.notes.push(format!(
            "the chain ends at generation {}; only the cluster's head, or --expect, shows that none came later",
            last.receipt.generation
        ));
    }
}

fn broken_link(earlier: &File, later: &File) -> Option<String> {
    let (old, new, name) = (&earlier.receipt, &later.receipt, later.name());
    let granted = &new.authorisation;
    Some(if new.generation == old.generation {
        format!(
            "the chain is forked: {} and {name} are both generation {}",
            earlier.name(),
            new.generation
        )
    } else if new.generation - old.generation > 1 {
        format!(
            "a receipt is missing between generations {} and {}",
            old.generation, new.generation
        )
    } else if new.previous != Some(old.digest()) {
        format!(
            "{name} does not follow {}: one of them is foreign, forked or edited",
            earlier.name()
        )
    } else if promotion::is_skipped(&old.status, new) {
        format!("{name} did not go through the promotion gate")
    } else if let Some(declaring) = granted.declared_by {
        let is_declared = old.outcome == Outcome::Failed
            && old.plan.is_some_and(|plan| plan.digest == declaring)
            && *granted
                == Authorisation {
                    declared_by: Some(declaring),
                    ..old.authorisation.clone()
                };
        (!is_declared).then(|| {
            format!("{name} borrows the approvals of a plan that did not fail just before it")
        })?
    } else {
        let inherited = if new.kind == Kind::Rebuild {
            &new.status.rules
        } else {
            &granted.recorded_rules
        };
        (*inherited != old.status.rules).then(|| {
            format!(
                "{name} was not held to the rules that {} left",
                earlier.name()
            )
        })?
    })
}

/// The first and last receipt of each export into this folder.
fn exported_ends(folder: &Path) -> Vec<(u64, Digest)> {
    let is_index = |path: &&std::path::PathBuf| {
        path.file_name().is_some_and(|name| {
            name.to_string_lossy()
                .starts_with(&format!("{CHAIN_FILE}-"))
        })
    };
    let texts: Vec<Vec<u8>> = files_in(folder)
        .unwrap_or_default()
        .iter()
        .filter(is_index)
        .filter_map(|path| safe_fs::read(path, Authority::Regular, 4096).ok())
        .collect();
    let end = |line: &str| {
        let (generation, digest) = line.trim().split_once(' ')?;
        Some((generation.parse().ok()?, digest.parse().ok()?))
    };
    let mut ends: Vec<(u64, Digest)> = texts
        .iter()
        .flat_map(|text| {
            String::from_utf8_lossy(text)
                .lines()
                .filter_map(end)
                .collect::<Vec<_>>()
        })
        .collect();
    ends.sort();
    ends.dedup();
    ends
}
