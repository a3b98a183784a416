//! Running every check on a receipt, on a folder of them, or on the exports of many releases.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use super::{
    api_log,
    chain::Chain,
    examine::Examiner,
    folder::{File, Listed, exports_in, list_receipts},
    report::{Audit, AuditOptions, Basis},
    trail::{Entry, Trail},
    trimmed,
};
use crate::{
    cluster::side_by_side,
    document::Stored,
    model::{Code, Error, Release, Result, limits},
    safe_fs::{self, Authority},
};

/// Receipts are read and examined this many at a time.
const BATCH: usize = 16;

pub fn audit(path: &Path, options: &AuditOptions) -> Result<Audit> {
    audit_with_trails(path, options).map(|(audit, _)| audit)
}

/// Each release's history in a folder of exports, with what an audit finds; and the findings that belong to none.
pub fn trails(folder: &Path, options: &AuditOptions) -> Result<(Vec<Trail>, Vec<String>)> {
    folder
        .read_dir()
        .map_err(|cause| safe_fs::unreadable(folder, cause))?;
    let (audit, trails) = audit_with_trails(folder, options)?;
    if trails.is_empty() {
        return Err(Error::input(
            Code::EmptyInput,
            format!("{} holds no receipt that can be read", folder.display()),
        )
        .hint("export them with `kubectl ceremony history -A --export DIR`"));
    }
    Ok((trails, audit.of_empty_folders))
}

fn audit_with_trails(path: &Path, options: &AuditOptions) -> Result<(Audit, Vec<Trail>)> {
    let examiner = Examiner::new(options)?;
    let mut audit = Audit::new(match (&options.signers, options.expect) {
        (Some(_), _) => Basis::Signature,
        (None, Some(_)) => Basis::ExpectedDigest,
        (None, None) => Basis::InternalConsistency,
    });
    if !path.is_dir() {
        audit_file(path, &examiner, &mut audit)?;
        return Ok((audit.finished(), Vec::new()));
    }
    let folders = exports_in(path)?;
    if folders.is_empty() || folders == [path] {
        let trail = audit_folder(path, &examiner, &mut audit)?;
        return Ok((audit.finished(), Vec::from_iter(trail)));
    }
    if folders.len() > 1 && options.expect.is_some() {
        return Err(one_at_a_time(
            "--expect is the digest of one release's last receipt",
            &folders[0],
        ));
    }
    let mut trails = Vec::new();
    for folder in &folders {
        let mut part = Audit {
            is_a_part: true,
            ..Audit::new(audit.rests_on)
        };
        match audit_folder(folder, &examiner, &mut part)? {
            Some(trail) => trails.push(trail),
            None => audit.of_empty_folders.extend(part.findings.clone()),
        }
        audit.absorb(
            &folder
                .strip_prefix(path)
                .unwrap_or(folder)
                .display()
                .to_string(),
            part,
        );
        if !options.api_logs.is_empty() && trails.iter().any(|it| it.cluster != trails[0].cluster) {
            return Err(one_at_a_time(
                "--api-log is the log of one cluster, and these exports are of several",
                folder,
            ));
        }
    }
    if !options.api_logs.is_empty()
        && audit
            .api_log
            .as_ref()
            .is_none_or(|it| it.covered.is_empty())
    {
        audit
            .findings
            .push("the API log covers none of these ceremonies, so it confirms nothing".into());
    }
    if options.expect.is_none() {
        audit.notes.push("only a release's head, or --expect on its own folder, shows that no later receipt was left out".into());
    }
    Ok((audit.finished(), trails))
}

fn one_at_a_time(why: &str, folder: &Path) -> Error {
    Error::input(Code::Usage, why).hint(format!(
        "name a folder further down, such as {}",
        folder.display()
    ))
}

fn audit_file(path: &Path, examiner: &Examiner<'_>, audit: &mut Audit) -> Result<()> {
    let bytes = safe_fs::read(path, Authority::Plain, limits::DOCUMENT_BYTES)?;
    let file = match Stored::parse(bytes) {
        Ok(receipt) => File {
            path: path.into(),
            receipt,
        },
        Err(error) => {
            audit.findings.push(format!("{}: {error}", path.display()));
            return Ok(());
        }
    };
    let beside = examiner.beside(
        safe_fs::folder_of(path),
        &HashSet::new(),
        &mut audit.findings,
    );
    audit.add(examiner.examine(&file, &beside));
    let generation = file.receipt.generation;
    if examiner.options.complete && generation > 1 {
        audit.findings.push(format!(
            "the receipts before generation {generation} are missing"
        ));
    }
    check_end(Some(&file), examiner.options, audit);
    api_log::check(&[&file.receipt], examiner.options, audit)
}

fn audit_folder(
    folder: &Path,
    examiner: &Examiner<'_>,
    audit: &mut Audit,
) -> Result<Option<Trail>> {
    let listed = list_receipts(folder, &mut audit.findings)?;
    let Some(own) = most_common(&listed) else {
        return Ok(None);
    };
    let paths: HashSet<&PathBuf> = listed.iter().map(|it| &it.path).collect();
    let beside = examiner.beside(folder, &paths, &mut audit.findings);
    let (mut chain, mut entries) = (Chain::new(folder, &own.release), Vec::<Entry>::new());
    // The API log is held against all receipts at once. Otherwise only the latest stays in memory.
    let (mut kept, workers) = (
        Vec::<File>::new(),
        std::thread::available_parallelism().map_or(1, usize::from),
    );
    let mut problems = audit.findings.clone();
    for batch in listed.chunks(BATCH) {
        let results = side_by_side(batch, workers, |_, it| {
            it.read()
                .map(|file| (examiner.examine(&file, &beside), file))
        });
        for (listed, result) in batch.iter().zip(results) {
            let (examined, file) = match result {
                Ok(read) => read,
                Err(error) if error.code == Code::BadDocument => {
                    problems.push(format!("{}: {error}", listed.path.display()));
                    audit.findings.extend(problems.last().cloned());
                    continue;
                }
                Err(error) => return Err(error),
            };
            let mut entry = audit.add(examined);
            let of_the_chain = chain.add(kept.last(), &file);
            entry.findings.extend(of_the_chain);
            if file.receipt.release == own.release {
                entries.push(entry);
                if examiner.options.api_logs.is_empty() {
                    kept.clear();
                }
                kept.push(file);
            }
        }
    }
    problems.extend(chain.finish(examiner.options, audit));
    check_end(kept.last(), examiner.options, audit);
    api_log::check(
        &kept.iter().map(|it| &it.receipt).collect::<Vec<_>>(),
        examiner.options,
        audit,
    )?;
    entries.dedup_by_key(|it| it.summary.receipt);
    trimmed::add_summaries(folder, &beside.reviews, &mut entries);
    Ok(Some(Trail {
        context: own.target.context.clone(),
        cluster: own.target.cluster.uid.clone(),
        release: own.release.clone(),
        entries,
        problems,
    }))
}

/// The newest receipt of the release that has the most.
fn most_common(listed: &[Listed]) -> Option<&Listed> {
    let key = |release: &Release| release.to_string();
    let mut counts = BTreeMap::<String, usize>::new();
    for it in listed {
        *counts.entry(key(&it.release)).or_default() += 1;
    }
    let release = &listed
        .iter()
        .rev()
        .max_by_key(|it| counts[&key(&it.release)])?
        .release;
    listed.iter().rfind(|it| it.release == *release)
}

fn check_end(last: Option<&File>, options: &AuditOptions, audit: &mut Audit) {
    if let (Some(expected), Some(last)) = (options.expect, last)
        && last.receipt.digest() != expected
    {
        audit.findings.push(format!(
            "{} is {}, not the expected {expected}",
            last.name(),
            last.receipt.digest()
        ));
    }
}
