//! Writing one stage, in rounds: whatever is deferred or in doubt is read and dry-run before it is sent.

use std::time::Duration;

use serde_json::Value;

use super::{
    Ceremony,
    task::{Landed, Task},
};
use crate::{
    cluster::{Address, Precondition, side_by_side},
    diff,
    document::{Action, Change, WriteOutcome},
    engine::plan::{Assessor, Intended, Item, Verdict},
    model::{Code, Error, ObjectId, Result},
    release::went_stale,
    workspace::Event,
};

/// How long a busy server, or a webhook that is not serving yet, is waited for.
const PATIENCE: Duration = Duration::from_secs(45);
/// How long a new CRD schema, role or namespace may take to come into force.
const SUPPLY_LAG: Duration = Duration::from_secs(4);

enum Standing {
    Landed(Box<Landed>),
    Ready(Box<Intended>),
    /// It may pass in a moment.
    Blocked(Error),
    /// A self-deleting Job that is not there, and may have been.
    Vanished,
}

pub struct Writer<'a> {
    pub ceremony: &'a Ceremony<'a>,
    pub assessor: &'a Assessor<'a>,
}

impl Writer<'_> {
    /// On success every task has landed, unless it is a Job that vanished.
    pub fn write(&self, tasks: &mut [Task<'_>]) -> Result<()> {
        let (mut backoff, mut refusals) = (self.ceremony.session.cluster.clock.backoff(PATIENCE), 0);
        let (started, mut complaint) = (self.ceremony.session.cluster.clock.now(), None);
        let mut open: Vec<&mut Task<'_>> = tasks.iter_mut().collect();
        loop {
            let mut blocked =
                self.look_again(&mut open, self.ceremony.session.cluster.clock.since(started) < SUPPLY_LAG)?;
            if open.is_empty() {
                return Ok(());
            }
            if complaint.is_some() || !blocked.is_empty() {
                // The dry run passes and the write does not: a quota that the batch fills, or a webhook that tells them apart.
                let Some(pause) = backoff.next_pause().filter(|_| refusals < 3) else {
                    let ready = open.iter().filter(|task| task.ready.is_some());
                    let unwritten = |task: &&mut Task<'_>| {
                        Error::failed(
                            Code::Rejected,
                            format!("{} was not written: {}", task.item.id(), complaint.clone().unwrap_or_default()),
                        )
                    };
                    blocked.extend(ready.take(10).map(unwritten));
                    return Error::all(blocked);
                };
                self.ceremony.pause(pause)?;
            }
            let unfolded = self.take_over_fields(&mut open)?;
            complaint = unfolded.then(|| "its fields could not be taken over".to_owned());
            for (text, refused) in self.dispatch(&mut open)? {
                refusals += u32::from(refused && complaint.is_none());
                complaint = Some(text);
            }
            open.retain(|task| task.landed.is_none());
        }
    }

    /// Reads and dry-runs each task that is not ready, drops those that have landed, and returns what blocks others.
    fn look_again(&self, open: &mut Vec<&mut Task<'_>>, supplies_may_lag: bool) -> Result<Vec<Error>> {
        let unready: Vec<&Task<'_>> = open.iter().filter(|task| task.ready.is_none()).map(|task| &**task).collect();
        let addresses: Vec<&Address> = unready.iter().map(|task| &task.item.address).collect();
        let mut standings = (self.ceremony.session.cluster)
            .read_each(&addresses, |index, live| {
                let task = unready[index];
                match live {
                    Err(fault) if fault.has_code(404) && supplies_may_lag => {
                        Ok(Standing::Blocked(self.assessor.error(task.item, &fault)))
                    }
                    live => self.standing(
                        task,
                        live.map_err(|fault| self.assessor.error(task.item, &fault))?,
                        supplies_may_lag,
                    ),
                }
            })
            .into_iter();
        let (mut blocked, mut problems, mut landed) = (Vec::new(), Vec::new(), Vec::new());
        open.retain_mut(|task| {
            let Some(standing) = task.ready.is_none().then(|| standings.next()).flatten() else { return true };
            match standing {
                Ok(Standing::Landed(found)) => {
                    self.ceremony.progress().written(found.entry.clone());
                    landed.push(task.item.id().clone());
                    task.landed = Some(*found);
                    return false;
                }
                Ok(Standing::Vanished) => return false,
                Ok(Standing::Ready(intended)) => {
                    // A deferred change has now been seen by the server, and is held to that from here on.
                    if task.reviewed.deferred.take().is_some() {
                        task.reviewed = Change { action: task.reviewed.action, ..intended.change.clone() };
                    }
                    task.ready = Some(*intended);
                }
                Ok(Standing::Blocked(error)) => blocked.push(error),
                Err(error) => problems.push(error),
            }
            true
        });
        if !landed.is_empty() {
            self.ceremony.log([Event::AppliedPendingVerification { objects: landed }])?;
        }
        self.ceremony.session.cluster.check_stop()?;
        match problems.iter().find(|problem| problem.code == Code::Unreachable) {
            Some(lost) => Err(lost.clone()),
            None => Error::all(problems).map(|()| blocked),
        }
    }

    fn standing(&self, task: &Task<'_>, live: Option<Value>, supplies_may_lag: bool) -> Result<Standing> {
        let (item, write, manager) = (task.item, task.write, &self.ceremony.manager);
        let stale = |why: &str| went_stale(format!("{} {why}", item.id()));
        let now = live.as_ref().map(|live| diff::footprint(live, manager));
        let old_uid = write.before.as_ref().map(|before| &before.uid);
        let creates = write.action.creates();
        match &now {
            None if task.may_have_run => return Ok(Standing::Vanished),
            None if !creates => return Err(stale("was deleted after it was planned")),
            Some(now) if creates && (!now.managed || old_uid == Some(&now.uid)) => {
                return Err(stale("was created by someone else meanwhile"));
            }
            Some(now) if !creates && old_uid != Some(&now.uid) => {
                return Err(stale("was deleted and made again after it was planned"));
            }
            _ => {}
        }
        let landed = live
            .as_ref()
            .map_or(Standing::Vanished, |live| Standing::Landed(Box::new(Landed::of(item, live, manager))));
        // A webhook that stamps every write would make a dry run differ for ever, so our own fields decide first.
        let before = write.before.as_ref().filter(|_| !creates).map(|before| before.owned);
        let as_expected = now
            .as_ref()
            .is_some_and(|now| now.managed && write.expected == Some(now.owned) && before != Some(now.owned));
        let ending = write.ephemeral && now.is_some_and(|now| now.terminating);
        if ending || as_expected && !item.id().is_secret() && write.action != Action::Adopt {
            return Ok(landed);
        }
        if live.as_ref().is_some_and(|live| self.was_handed_on(task, live)) {
            return Ok(landed);
        }
        match self.assessor.assess(item, live)?.verdict {
            Verdict::Steady(_) => Ok(landed),
            Verdict::Changing(intended) if continues(task, &intended) => Ok(Standing::Ready(intended)),
            Verdict::Changing(_) => {
                Err(stale("has changed, and writing it now would do something other than what was reviewed"))
            }
            Verdict::Rejected(fault, _) => {
                let error = self.assessor.error(item, &fault);
                let lags = supplies_may_lag && task.reviewed.deferred.is_some();
                if fault.status().is_some() && (fault.is_transient() || lags) {
                    Ok(Standing::Blocked(error))
                } else if error.hint.is_none() {
                    Err(error.hint("correct the manifest and deploy again"))
                } else {
                    Err(error)
                }
            }
        }
    }

    /// Whether the write landed and an autoscaler has taken its field since: all the rest is as locked, and that
    /// rest is not what the object had before.
    fn was_handed_on(&self, task: &Task<'_>, live: &Value) -> bool {
        let (item, reviewed, manager) = (task.item, &task.reviewed, &self.ceremony.manager);
        let taken = diff::yielded_paths(item.source(), &item.locked, Some(&item.locked), live, manager);
        let is_taken = |path: &str| taken.iter().any(|taken| taken.to_string() == path);
        let shows = reviewed.content.is_some() || reviewed.diff.iter().any(|field| !is_taken(&field.path));
        if taken.is_empty() || !shows || !reviewed.takes_over.is_empty() {
            return false;
        }
        let rest = diff::without_paths(&item.to_send(), &taken);
        let dry = self.ceremony.session.cluster.dry_apply(&item.address, &rest, manager, false);
        dry.is_ok_and(|dry| diff::content(&dry.object) == diff::content(live))
    }

    /// Folds the old managers' fields into ours. The object is then dry-run again before it is applied.
    /// Returns whether any fold has to be tried again.
    fn take_over_fields(&self, open: &mut [&mut Task<'_>]) -> Result<bool> {
        let (cluster, manager) = (&self.ceremony.session.cluster, &self.ceremony.manager);
        let folds =
            |task: &&mut &mut Task<'_>| task.ready.as_ref().is_some_and(|ready| !ready.change.takes_over.is_empty());
        let due: Vec<(&Item<'_>, Intended)> =
            open.iter_mut().filter(folds).filter_map(|task| Some((task.item, task.ready.take()?))).collect();
        if due.is_empty() {
            return Ok(false);
        }
        let editor = cluster.ownership_editor(due.iter().map(|(item, _)| &item.address))?;
        let fold = |_, (item, intended): &(&Item<'_>, Intended)| {
            let live = cluster.read(&item.address).map_err(|fault| self.assessor.error(item, &fault))?;
            let Some(live) = live.filter(|live| Precondition::of(Some(live)) == intended.precondition) else {
                return Ok(true);
            };
            let permit = self.ceremony.confirm()?;
            self.about_to_write(vec![item.id().clone()])?;
            match editor.set_managers(
                permit,
                &item.address,
                &live,
                diff::fold_managers(&live, &intended.change.takes_over, manager),
            ) {
                Err(fault) if !fault.is_transient() && !fault.has_code(409) => Err(self.assessor.error(item, &fault)),
                result => Ok(result.map_or(true, |folded| {
                    diff::managers(&folded).any(|entry| diff::is_folded_away(entry, &intended.change.takes_over))
                })),
            }
        };
        Ok(side_by_side(&due, cluster.concurrency, fold).into_iter().collect::<Result<Vec<bool>>>()?.contains(&true))
    }

    pub(super) fn about_to_write(&self, objects: Vec<ObjectId>) -> Result<()> {
        self.ceremony.log([Event::WriteOutcomeUnknown { objects: objects.clone() }])?;
        let mut progress = self.ceremony.progress();
        objects.iter().for_each(|id| progress.writing(id, WriteOutcome::UnknownAfterDispatch));
        Ok(())
    }
}

/// Whether the change that the server now predicts is the reviewed one, or what is left of it.
fn continues(task: &Task<'_>, now: &Intended) -> bool {
    let (reviewed, change) = (&task.reviewed, &now.change);
    if reviewed.action.creates() {
        return change.action == Action::Create;
    }
    let takes_no_more = change.takes_over.iter().all(|manager| reviewed.takes_over.contains(manager));
    if reviewed.deferred.is_some() {
        let owned =
            |footprint: &Option<crate::document::Footprint>| footprint.as_ref().map(|footprint| footprint.owned);
        return takes_no_more && owned(&now.before) == owned(&task.write.before);
    }
    takes_no_more
        && change.diff == reviewed.diff
        && change.forced.iter().all(|conflict| reviewed.forced.contains(conflict))
}
