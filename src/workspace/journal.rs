//! The append-only, fsynced log of one attempt at a ceremony. Its file lock shows that the attempt's process lives.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader, Read, Write},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    sync::Mutex,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Workspace;
use crate::{
    document::{Attempt, Outcome, Sweep, step::Step},
    model::{Code, Digest, Error, ObjectId, Release, Result, locked},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Event {
    /// About to take the head.
    Prepared {
        ceremony: String,
        cluster: String,
        plan: Option<Digest>,
    },
    /// About to be dispatched.
    WriteOutcomeUnknown {
        objects: Vec<ObjectId>,
    },
    AppliedPendingVerification {
        objects: Vec<ObjectId>,
    },
    NoWrite {
        objects: Vec<ObjectId>,
    },
    /// The server accepted their delete, or the release's letting go of them.
    RemovalAccepted {
        objects: Vec<ObjectId>,
    },
    Step {
        step: Box<Step>,
    },
    Sweep {
        sweep: Sweep,
    },
    /// Terminal: the head reaches this receipt, and it is on disk.
    Finished {
        outcome: Outcome,
        receipt: Digest,
    },
    /// Terminal: the head was never taken.
    Withdrawn,
}

#[derive(Serialize, Deserialize)]
struct Line {
    at: Timestamp,
    #[serde(flatten)]
    event: Event,
}

pub struct Journal {
    /// `None` after a failed append: a line written behind a torn one would be lost with it.
    file: Mutex<Option<File>>,
    /// Holds the lock even then.
    lock: File,
    path: PathBuf,
}

impl Journal {
    pub fn create(workspace: &Workspace, release: &Release, attempt: &str) -> Result<Self> {
        let (folder, name) = (workspace.subfolder("journal")?, file_name(release, attempt));
        let (file, path) = (folder.create_log(&name)?, folder.path().join(name));
        let lock = file
            .lock()
            .and_then(|()| file.try_clone())
            .map_err(|error| unwritable(&path, &error))?;
        Ok(Self {
            file: Mutex::new(Some(file)),
            lock,
            path,
        })
    }

    pub fn identity(&self) -> Digest {
        identity(&self.lock)
    }

    /// Returns once the events are on disk.
    pub fn append(&self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let mut bytes = Vec::new();
        for event in events {
            serde_json::to_writer(
                &mut bytes,
                &Line {
                    at: Timestamp::now(),
                    event,
                },
            )
            .map_err(|error| unwritable(&self.path, &error))?;
            bytes.push(b'\n');
        }
        let mut slot = locked(&self.file);
        let mut file = slot
            .take()
            .ok_or_else(|| unwritable(&self.path, &"an earlier entry failed"))?;
        file.write_all(&bytes)
            .and_then(|()| file.sync_data())
            .map_err(|error| unwritable(&self.path, &error))?;
        *slot = Some(file);
        Ok(())
    }
}

fn unwritable(path: &std::path::Path, cause: &dyn std::fmt::Display) -> Error {
    Error::refused(
        Code::JournalUnwritable,
        format!("cannot write the journal {}: {cause}", path.display()),
    )
    .hint("make room on that disk")
}

fn file_name(release: &Release, attempt: &str) -> String {
    format!("{}.{}.{attempt}.jsonl", release.namespace, release.name)
}

/// This very file on this machine. A copied or restored workspace has another.
fn identity(file: &File) -> Digest {
    let inode = file
        .metadata()
        .map(|metadata| (metadata.dev(), metadata.ino()))
        .ok();
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
    Digest::of(format!("{:?} {boot:?} {inode:?}", nix::unistd::gethostname().ok()).as_bytes())
}

/// The journal of an earlier attempt.
pub struct Past {
    pub events: Vec<Event>,
    /// No line but the last is unreadable. A torn last line was never acted on.
    pub whole: bool,
    pub running: bool,
    identity: Digest,
}

impl Past {
    pub fn of(workspace: &Workspace, release: &Release, attempt: &str) -> Option<Self> {
        // The id comes from the cluster, and becomes part of a path.
        attempt
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit())
            .then_some(())?;
        Self::read(workspace, &file_name(release, attempt))
    }

    /// The release's most recent attempt from this workspace. Attempt ids sort by time.
    pub fn latest(workspace: &Workspace, release: &Release, cluster_uid: &str) -> Option<Self> {
        let prefix = format!("{}.{}.", release.namespace, release.name);
        let names = workspace.subfolder("journal").ok()?.names().ok()?;
        let mut journals = names
            .iter()
            .rev()
            .filter(|name| name.starts_with(&prefix))
            .filter_map(|name| Self::read(workspace, name));
        journals
            .find(|past| matches!(past.events.first(), Some(Event::Prepared { cluster, .. }) if cluster == cluster_uid))
    }

    /// The plans of the attempts that have not ended, each with a journal of it.
    pub fn unfinished(workspace: &Workspace) -> Result<BTreeMap<Digest, PathBuf>> {
        let folder = workspace.subfolder("journal")?;
        let plan_of = |name: String| {
            let past = Self::read(workspace, &name).filter(|past| !past.has_ended())?;
            let Some(Event::Prepared { plan, .. }) = past.events.first() else {
                return None;
            };
            Some(((*plan)?, folder.path().join(name)))
        };
        Ok(folder.names()?.into_iter().filter_map(plan_of).collect())
    }

    /// The release of each attempt in a cluster. Only first lines are read, and no file is locked.
    pub fn releases(workspace: &Workspace, cluster_uid: &str) -> Vec<Release> {
        let Ok(Some(folder)) = workspace.existing_subfolder("journal") else {
            return Vec::new();
        };
        let release_of = |name: &String| {
            let first = BufReader::new(folder.open(name).ok()??)
                .lines()
                .next()?
                .ok()?;
            let Event::Prepared { cluster, .. } = serde_json::from_str::<Line>(&first).ok()?.event
            else {
                return None;
            };
            if cluster != cluster_uid {
                return None;
            }
            let (namespace, rest) = name.split_once('.')?;
            Release::new(rest.rsplitn(3, '.').last()?, namespace).ok()
        };
        folder
            .names()
            .unwrap_or_default()
            .iter()
            .filter_map(release_of)
            .collect()
    }

    pub fn has_ended(&self) -> bool {
        matches!(
            self.events.last(),
            Some(Event::Finished { .. } | Event::Withdrawn)
        )
    }

    fn read(workspace: &Workspace, name: &str) -> Option<Self> {
        let mut file = workspace.subfolder("journal").ok()?.open_log(name).ok()??;
        let running = file.try_lock_shared().is_err();
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let lines: Vec<Option<Line>> = bytes
            .split_inclusive(|byte| *byte == b'\n')
            .map(|line| serde_json::from_slice(line).ok())
            .collect();
        let whole = lines.iter().rev().skip(1).all(Option::is_some);
        let events = lines.into_iter().flatten().map(|line| line.event).collect();
        Some(Self {
            events,
            whole,
            running,
            identity: identity(&file),
        })
    }

    pub fn proves_gone(&self, attempt: &Attempt) -> bool {
        !self.running && self.identity == attempt.journal
    }

    /// The objects whose removal the server was seen to accept.
    pub fn accepted_removals(&self) -> impl Iterator<Item = &ObjectId> {
        self.events.iter().flat_map(|event| match event {
            Event::RemovalAccepted { objects } => objects.as_slice(),
            _ => &[],
        })
    }

    /// Whether a write to `id` may have left this machine.
    pub fn may_have_written(&self, id: &ObjectId) -> bool {
        let last_word = self.events.iter().rev().find_map(|event| match event {
            Event::WriteOutcomeUnknown { objects } => objects.contains(id).then_some(true),
            Event::NoWrite { objects } => objects.contains(id).then_some(false),
            _ => None,
        });
        !self.whole || self.running || last_word == Some(true)
    }
}
