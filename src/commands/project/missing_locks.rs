//! The locks of saved plans, on another machine than the one that made them. Locks hold Secret values, so the plans'
//! folder has none.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock},
};

use super::{
    clusters::{Clusters, Problem},
    inputs::Inputs,
    locks::Locker,
};
use crate::{
    document::{Index, Kind, Lock, LockRef, Plan},
    engine::{Session, fetch::find_lock, generated, state::ReleaseState},
    model::{Code, Error, Result, locked},
    project::{self, Plans, Project},
    safe_fs::{Output, make_folder},
    workspace::Workspace,
};

fn file_in(folder: &Path, lock: &LockRef) -> PathBuf {
    folder.join(format!("{}.lock", lock.digest.hex()))
}

/// `--locks DIR` while planning.
pub fn write_locks(plans: &Plans, workspace: &Workspace, folder: &Path) -> Result<()> {
    make_folder(folder)?;
    for place in 0..plans.index.plans.len() {
        if let Some(named) = &plans.get(place)?.lock
            && !file_in(folder, named).exists()
            && let Some(lock) = workspace.find::<Lock>(named.digest)?
        {
            Output::reserve(&file_in(folder, named))?.write(lock.bytes())?;
        }
    }
    Ok(())
}

pub struct MissingLocks<'a> {
    clusters: &'a Clusters<'a>,
    index: &'a Index,
    folder: Option<&'a Path>,
    project: Option<&'a Path>,
    inputs: OnceLock<Result<(Project, Inputs)>>,
    /// The contexts whose locks have been made again.
    relocked: Mutex<HashSet<String>>,
}

impl<'a> MissingLocks<'a> {
    pub fn new(
        clusters: &'a Clusters<'a>,
        index: &'a Index,
        folder: Option<&'a Path>,
        project: Option<&'a Path>,
    ) -> Self {
        Self {
            clusters,
            index,
            folder,
            project,
            inputs: OnceLock::new(),
            relocked: Mutex::default(),
        }
    }

    /// Sees to it that the workspace or the cluster has the lock of `plan`.
    pub fn fetch(&self, session: &Session<'_>, plan: &Plan) -> Result<()> {
        let Some(wanted) = &plan.lock else {
            return Ok(());
        };
        let file = self.folder.map(|folder| file_in(folder, wanted));
        let find = || find_lock(session, &plan.release, wanted, file.as_deref()).map(drop);
        let other_way = "plan again with --locks DIR, and pass that folder to `apply`";
        match find() {
            Err(error) if error.code == Code::LockMissing && plan.kind == Kind::Deploy => {}
            Err(error) if error.code == Code::LockMissing => return Err(error.hint(other_way)),
            found => return found,
        }
        self.lock_again(session, plan).map_err(|error| {
            let hint = error
                .hint
                .iter()
                .map(|hint| format!("{hint}; or "))
                .collect::<String>()
                + other_way;
            error
                .about("its lock is not in this workspace, and cannot be made again")
                .hint(hint)
        })?;
        find().map_err(|_| {
            Error::refused(Code::LockMissing, "its lock is not in this workspace, and the project's files give another").hint(format!(
                "check out what was planned. A chart that makes up a new value gives another lock each time: {other_way}"
            ))
        })
    }

    fn lock_again(&self, session: &Session<'_>, plan: &Plan) -> Result<()> {
        let (context, mut relocked) = (&session.pin.context, locked(&self.relocked));
        if relocked.contains(context) {
            return Ok(());
        }
        let names: Vec<String> = self.index.releases().into_iter().map(Into::into).collect();
        let read = || {
            let project = project::load(self.project)?;
            let inputs = Inputs::read(
                self.clusters,
                &project,
                project.environment(&self.index.environment)?,
                &names,
                None,
            )?;
            Ok((project, inputs))
        };
        let (project, inputs) = self
            .inputs
            .get_or_init(read)
            .as_ref()
            .map_err(Error::clone)?;
        let contexts = &project.environment(&self.index.environment)?.contexts;
        let specs = contexts
            .iter()
            .filter(|it| it.name == *context)
            .flat_map(|it| it.chosen(&names));
        let locker = Locker {
            clusters: self.clusters,
            inputs,
            choices: &plan.choices,
        };
        let all = match locker.lock_all(session, &specs.collect::<Vec<_>>(), self.clusters.parallel)
        {
            Ok(all) => all,
            Err(problems) => return Problem::report(problems),
        };
        for made in all {
            let state = ReleaseState::read(session, &made.release)?;
            session.workspace.keep(&*made.lock)?;
            if let Ok(Some(kept)) = generated::kept(session, &state, &made.lock) {
                session.workspace.keep(&kept)?;
            }
        }
        relocked.insert(context.clone());
        Ok(())
    }
}
