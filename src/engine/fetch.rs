//! Finding a lock or a plan: in a given file, in the workspace, or in the cluster. The workspace is only a cache.

use std::{cell::LazyCell, path::Path};

use serde::Deserialize;

use super::session::Session;
use crate::{
    cluster::{RecordKind, Recorded},
    document::{Lock, LockRef, Plan, ReleaseStatus, Stored},
    model::{Code, Digest, Error, Release, Result},
    workspace::Workspace,
};

/// The document with this digest, which vouches for it wherever it was found.
pub fn document<T: Recorded>(
    session: &Session<'_>,
    release: &Release,
    digest: Digest,
) -> Result<Option<Stored<T>>> {
    if let Some(kept) = session.workspace.find(digest)? {
        return Ok(Some(kept));
    }
    let Some(record) = session.cluster.record::<T>(release, digest)? else {
        return Ok(None);
    };
    session.workspace.keep(&record.document)?;
    Ok(Some(record.document))
}

pub fn find_plan(session: &Session<'_>, release: &Release, digest: Digest) -> Result<Stored<Plan>> {
    let cause = match document(session, release, digest) {
        Ok(Some(plan)) => return Ok(plan),
        Ok(None) => "nor in the cluster",
        Err(error) if error.code == Code::Forbidden => {
            "and you may not read the Secrets in which the cluster keeps plans"
        }
        Err(error) => return Err(error),
    };
    Err(Error::refused(
        Code::PlanMissing,
        format!("plan {digest} is not in this workspace, {cause}"),
    ))
}

/// The lock that a plan or receipt names, or another file with the same lock in it.
pub fn find_lock(
    session: &Session<'_>,
    release: &Release,
    wanted: &LockRef,
    given: Option<&Path>,
) -> Result<Stored<Lock>> {
    if let Some(path) = given {
        return given_lock(&session.workspace, release, wanted, path);
    }
    let mut cause = match wanted.content {
        Some(_) => {
            "nor in the cluster: either it was never stored, and its receipt says why, or it has been trimmed, purged or damaged since"
        }
        None => "and the version of kubectl ceremony that named it stored no locks in the cluster",
    };
    for digest in [wanted.digest].into_iter().chain(wanted.first) {
        match document::<Lock>(session, release, digest) {
            Ok(Some(lock)) if is_named_by(&lock, release, wanted) => return Ok(lock),
            Ok(_) => {}
            Err(error) if error.code != Code::Forbidden => return Err(error),
            Err(_) if wanted.content.is_none() => {}
            Err(_) => cause = "and you may not read the Secrets in which the cluster keeps locks",
        }
    }
    if let Some(lock) = same_in_workspace(&session.workspace, release, wanted)? {
        return Ok(lock);
    }
    same_in_cluster(session, release, wanted).ok_or_else(|| missing(wanted, cause))
}

/// Another generation may have stored the same lock from another file.
fn same_in_cluster(
    session: &Session<'_>,
    release: &Release,
    wanted: &LockRef,
) -> Option<Stored<Lock>> {
    wanted.content?;
    let records = session.cluster.secret_records(release).ok()?;
    records
        .iter()
        .filter(|record| record.kind == RecordKind::Lock && record.is_first())
        .filter_map(|record| document::<Lock>(session, release, record.digest).ok()?)
        .find(|lock| is_named_by(lock, release, wanted))
}

/// The same, for a command that does not contact the cluster.
pub fn find_lock_offline(
    workspace: &Workspace,
    release: &Release,
    wanted: &LockRef,
    given: Option<&Path>,
) -> Result<Stored<Lock>> {
    if let Some(path) = given {
        return given_lock(workspace, release, wanted, path);
    }
    if let Some(lock) = workspace.find(wanted.digest)? {
        return Ok(lock);
    }
    same_in_workspace(workspace, release, wanted)?
        .ok_or_else(|| missing(wanted, "and this command does not ask the cluster"))
}

fn is_named_by(lock: &Stored<Lock>, release: &Release, wanted: &LockRef) -> bool {
    lock.name == release.name && lock.reference() == *wanted
}

fn missing(wanted: &LockRef, cause: &str) -> Error {
    Error::refused(
        Code::LockMissing,
        format!("lock {wanted} is not in this workspace, {cause}"),
    )
    .hint(format!(
        "pass it with --lock; {}",
        how_to_make_again(wanted)
    ))
}

/// For a hint. A chart's random values come out differently, and the lock's reference does not say whether it has any.
pub fn how_to_make_again(wanted: &LockRef) -> &'static str {
    match wanted.chart {
        None => "`lock --out FILE` with the same manifests and flags makes it again",
        Some(_) => {
            "`lock --out FILE` with the same chart and flags makes it again, unless the chart generates values: \
             to return to such a lock, deploy its chart and values with --keep-generated"
        }
    }
}

fn given_lock(
    workspace: &Workspace,
    release: &Release,
    wanted: &LockRef,
    path: &Path,
) -> Result<Stored<Lock>> {
    accept_lock(workspace, release, wanted, workspace.read_lock(path)?, path)
}

/// Keeps `lock`, which was read from `path`, if it is the one that is wanted.
pub fn accept_lock(
    workspace: &Workspace,
    release: &Release,
    wanted: &LockRef,
    lock: Stored<Lock>,
    path: &Path,
) -> Result<Stored<Lock>> {
    if is_named_by(&lock, release, wanted) {
        workspace.keep(&lock)?;
        return Ok(lock);
    }
    if wanted.content.is_none()
        && let Some(earlier) = lock.in_earlier_form()
        && is_named_by(&earlier, release, wanted)
    {
        workspace.keep(&earlier)?;
        return Ok(earlier);
    }
    // Without a content digest, only the file that is named can show that this one is the same.
    if wanted.content.is_none()
        && let Some(named) = workspace.find::<Lock>(wanted.digest)?
        && is_named_by(&lock, release, &named.reference())
    {
        return Ok(named);
    }
    let difference = if lock.name != release.name {
        "it is another release's"
    } else if lock.version != wanted.version {
        "its version differs"
    } else if wanted.content.is_some() {
        "its objects or its policy differ"
    } else {
        "an earlier version of kubectl ceremony named that lock by its file alone, so file names and comments count"
    };
    let message = format!(
        "{} is {}, not lock {wanted}: {difference}",
        path.display(),
        lock.digest()
    );
    Err(Error::refused(Code::LockChanged, message)
        .hint("pass the lock that is named, or make a new plan for this one"))
}

fn same_in_workspace(
    workspace: &Workspace,
    release: &Release,
    wanted: &LockRef,
) -> Result<Option<Stored<Lock>>> {
    #[derive(Deserialize)]
    struct Title {
        name: String,
        version: Option<String>,
    }
    if wanted.content.is_none() {
        return Ok(None);
    }
    for digest in workspace.digests::<Lock>()? {
        let title = workspace.peek::<Lock, Title>(digest, &["name", "version"]);
        if title.is_some_and(|title| title.name == release.name && title.version == wanted.version)
            && let Ok(Some(lock)) = workspace.find::<Lock>(digest)
            && is_named_by(&lock, release, wanted)
        {
            return Ok(Some(lock));
        }
    }
    Ok(None)
}

/// How this release's documents name `lock`. If the release already knows it from another file, they say so.
pub fn reference(workspace: &Workspace, status: &ReleaseStatus, lock: &Stored<Lock>) -> LockRef {
    let mut reference = lock.reference();
    let known = || {
        status
            .lock
            .iter()
            .chain(status.succeeded.iter().rev().map(|success| &success.lock))
    };
    let has_the_same_file = |other: &&LockRef| {
        // Reading every unversioned lock would be slow, and only the current one bears on a plan.
        let matters = other.version.is_some() || status.lock.as_ref() == Some(other);
        other.content.is_none()
            && other.version == reference.version
            && matters
            && matches!(workspace.find::<Lock>(other.digest), Ok(Some(file)) if file.reference() == reference)
    };
    let earlier_form = LazyCell::new(|| lock.in_earlier_form().map(|it| it.digest()));
    let is_its_earlier_form =
        |other: &&LockRef| other.content.is_none() && *earlier_form == Some(other.digest);
    let same = known().find(|other| {
        **other == reference || has_the_same_file(other) || is_its_earlier_form(other)
    });
    reference.first = same
        .map(LockRef::origin)
        .filter(|first| *first != lock.digest());
    reference
}
