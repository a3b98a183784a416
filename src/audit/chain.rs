//! Whether a folder's receipts are one whole chain.

use std::{collections::HashSet, path::Path};

use super::{
    folder::{File, files_in, is_chain_file, number_of, unfinished_file},
    promotion,
    report::{Audit, AuditOptions},
};
use crate::{
    document::{Authorisation, Kind, Outcome},
    model::{Digest, Release},
    safe_fs::{self, Authority},
};

/// Takes receipts one at a time, in order of generation.
pub struct Chain<'a> {
    folder: &'a Path,
    release: &'a Release,
    links: Vec<(u64, Digest)>,
    findings: Vec<String>,
    foreign: Vec<String>,
}

impl<'a> Chain<'a> {
    pub fn new(folder: &'a Path, release: &'a Release) -> Self {
        Self {
            folder,
            release,
            links: Vec::new(),
            findings: Vec::new(),
            foreign: Vec::new(),
        }
    }

    /// `earlier` is the release's receipt before it. Returns what is wrong with `file`, apart from a gap before it.
    pub fn add(&mut self, earlier: Option<&File>, file: &File) -> Vec<String> {
        let (receipt, name) = (&file.receipt, file.name());
        if receipt.release != *self.release {
            self.foreign.push(format!(
                "{name} is foreign: it is of release {}, not {}",
                receipt.release, self.release
            ));
            return Vec::new();
        }
        let mut findings = Vec::new();
        if number_of(&file.path).is_some_and(|number| number != receipt.generation) {
            findings.push(format!(
                "{name} is out of order: it holds generation {}",
                receipt.generation
            ));
        }
        match earlier.filter(|it| it.receipt.digest() != receipt.digest()) {
            Some(earlier)
                if receipt
                    .generation
                    .saturating_sub(earlier.receipt.generation)
                    > 1 =>
            {
                self.findings.push(format!(
                    "a receipt is missing between generations {} and {}",
                    earlier.receipt.generation, receipt.generation
                ))
            }
            Some(earlier) => findings.extend(broken_link(earlier, file)),
            None => {}
        }
        self.links.push((receipt.generation, receipt.digest()));
        self.findings.extend(findings.clone());
        findings
    }

    /// Adds to `audit`, and returns the findings that neither `add` has returned nor the generations' numbers show.
    pub fn finish(self, options: &AuditOptions, audit: &mut Audit) -> Vec<String> {
        let (ends, mut problems) = (exported_ends(self.folder), self.foreign);
        let digests: HashSet<Digest> = self.links.iter().map(|(_, digest)| *digest).collect();
        for (generation, digest) in ends.iter().filter(|(_, digest)| !digests.contains(digest)) {
            problems.push(format!(
                "the receipt of generation {generation} is missing: the export had {digest}"
            ));
        }
        audit
            .findings
            .extend(self.findings.into_iter().chain(problems.clone()));
        let (Some(first), Some((last, _))) = (self.links.first(), self.links.last()) else {
            return problems;
        };
        let (start, next) = (first.0, last.saturating_add(1));
        if self.folder.join(unfinished_file(next)).exists() {
            problems.push(format!(
                "generation {next} was unfinished at the last export, and has no receipt here"
            ));
            audit.notes.extend(problems.last().cloned());
        }
        if start > 1 && ends.contains(first) && !options.complete {
            audit.notes.push(format!("the chain starts at generation {start}: earlier receipts were trimmed before the export"));
        } else if start > 1 {
            audit.findings.push(format!(
                "the receipts before generation {start} are missing"
            ));
        }
        if options.expect.is_none() && !audit.is_a_part {
            audit.notes.push(format!(
                "the chain ends at generation {last}; only the cluster's head, or --expect, shows that none came later"
            ));
        }
        problems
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
    let texts: Vec<Vec<u8>> = files_in(folder)
        .unwrap_or_default()
        .iter()
        .filter(|path| is_chain_file(path))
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
