//! Writing one stage, in rounds: whatever is deferred or in doubt is read and dry-run before it is sent.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use serde_json::Value;

use super::{
    dispatch::{Member, Sent, dispatch},
    landed::{Landed, Written},
    run::Run,
};
use crate::{
    cluster::{Address, Precondition, side_by_side},
    diff,
    document::{Action, Change, Footprint},
    engine::{
        change_set::Task,
        observation::Observation,
        plan::{Assessor, Intended, Item, Verdict},
    },
    model::{Code, Error, ObjectId, Result},
    release::went_stale,
    workspace::Event,
};

/// How long a busy server, or a webhook that is not serving yet, is waited for.
const PATIENCE: Duration = Duration::from_secs(45);
/// How long a new CRD schema, role or namespace may take to come into force.
const SUPPLY_LAG: Duration = Duration::from_secs(4);
/// The same for what a write was postponed for, such as a quota that its controller has to count again.
const POSTPONED_LAG: Duration = Duration::from_secs(15);
/// How often a write is sent that the server refuses although its dry run passes.
const REFUSALS: u32 = 3;

/// What reading and dry-running a task showed.
enum Examined {
    Landed(Box<Landed>),
    /// With the server's warnings.
    Ready(Box<Intended>, Vec<String>),
    /// It may pass in a moment.
    Blocked(Error),
    /// A self-deleting Job that is not there, and may have been.
    Vanished,
}

struct Writer<'r, 'a> {
    run: &'r mut Run<'a>,
    assessor: &'a Assessor<'a>,
    open: Vec<Task<'a>>,
    done: Vec<Written<'a>>,
    /// Why the last round left tasks open.
    complaint: Option<String>,
    refusals: u32,
}

pub fn write_stage<'a>(
    run: &mut Run<'a>,
    assessor: &'a Assessor<'a>,
    tasks: Vec<Task<'a>>,
) -> Result<Vec<Written<'a>>> {
    let (ceremony, clock) = (run.ceremony, &run.ceremony.session.cluster.clock);
    let (started, mut backoff) = (clock.now(), clock.backoff(PATIENCE));
    let is_postponed = tasks.iter().any(|task| !task.reviewed.after.is_empty());
    let lag = if is_postponed {
        POSTPONED_LAG
    } else {
        SUPPLY_LAG
    };
    let mut writer = Writer {
        run,
        assessor,
        open: tasks,
        done: Vec::new(),
        complaint: None,
        refusals: 0,
    };
    loop {
        let blocked = writer.look_again(clock.since(started) < lag)?;
        if writer.open.is_empty() {
            return Ok(writer.done);
        }
        if writer.complaint.is_some() || !blocked.is_empty() {
            match backoff.next_pause() {
                Some(pause) if writer.refusals < REFUSALS => ceremony.pause(pause)?,
                _ => return Err(writer.gave_up(blocked)),
            }
        }
        writer.complaint = None;
        writer.take_over_fields()?;
        writer.send()?;
    }
}

impl<'a> Writer<'_, 'a> {
    /// A dry run can pass where the write does not: with a quota that the batch fills, or a webhook that tells them apart.
    fn gave_up(&self, mut problems: Vec<Error>) -> Error {
        let complaint = self.complaint.as_deref().unwrap_or_default();
        let unwritten = |task: &Task<'_>| {
            Error::failed(
                Code::Rejected,
                format!("{} was not written: {complaint}", task.item.id()),
            )
        };
        problems.extend(
            self.open
                .iter()
                .filter(|task| task.ready.is_some())
                .take(10)
                .map(unwritten),
        );
        Error::all(problems)
            .err()
            .unwrap_or_else(|| Error::failed(Code::Rejected, complaint))
    }

    fn finish(&mut self, task: Task<'a>, landed: Option<Box<Landed>>) {
        self.run.observe(match &landed {
            Some(landed) => Observation::Written(landed.entry.clone()),
            None => Observation::Vanished(task.item.id().clone()),
        });
        self.done.push(Written { task, landed });
    }

    /// Reads and dry-runs each task that is not ready, finishes those that have landed, and returns what blocks others.
    fn look_again(&mut self, supplies_may_lag: bool) -> Result<Vec<Error>> {
        let ceremony = self.run.ceremony;
        let unready = Vec::from_iter(self.open.extract_if(.., |task| task.ready.is_none()));
        let addresses: Vec<&Address> = unready.iter().map(|task| &task.item.address).collect();
        let results = ceremony
            .session
            .cluster
            .read_each(&addresses, |index, live| match live {
                Ok(live) => self.examine(&unready[index], live, supplies_may_lag),
                Err(fault) if fault.has_code(404) && supplies_may_lag => {
                    Ok(Examined::Blocked(unready[index].item.error(&fault)))
                }
                Err(fault) => Err(unready[index].item.error(&fault)),
            });
        let (mut blocked, mut problems, mut landed) = (Vec::new(), Vec::new(), Vec::new());
        for (mut task, examined) in unready.into_iter().zip(results) {
            match examined {
                Ok(Examined::Landed(found)) => {
                    landed.push(task.item.id().clone());
                    self.finish(task, Some(found));
                }
                Ok(Examined::Vanished) => self.finish(task, None),
                Ok(Examined::Ready(intended, warnings)) => {
                    // A deferred change has now been seen by the server, and is held to that from here on.
                    if task.reviewed.deferred.is_some() {
                        self.tell_late_news(task.item, &intended.change, &warnings);
                        task.reviewed = Change {
                            action: task.reviewed.action,
                            ..intended.change.clone()
                        };
                    }
                    task.ready = Some(intended);
                    self.open.push(task);
                }
                Ok(Examined::Blocked(error)) => {
                    blocked.push(error);
                    self.open.push(task);
                }
                Err(error) => problems.push(error),
            }
        }
        if !landed.is_empty() {
            ceremony.log([Event::AppliedPendingVerification { objects: landed }])?;
        }
        ceremony.session.cluster.check_stop()?;
        match problems
            .iter()
            .find(|problem| problem.code == Code::Unreachable)
        {
            Some(lost) => Err(lost.clone()),
            None => Error::all(problems).map(|()| blocked),
        }
    }

    /// What the plan could not show, since its dry run was deferred.
    fn tell_late_news(&self, item: &Item<'_>, change: &Change, warnings: &[String]) {
        let observer = self.run.ceremony.session.observer;
        for warning in self.assessor.warnings_about(item, warnings) {
            observer.warn(&warning);
        }
        let fields = change.admitted.iter().flatten();
        let paths: Vec<&str> = fields.map(|field| field.path.as_str()).collect();
        if !paths.is_empty() {
            let (id, paths) = (item.id(), paths.join(", "));
            observer.warn(&format!(
                "{id}: admission changes what the plan showed, at {paths}"
            ));
        }
    }

    fn examine(
        &self,
        task: &Task<'_>,
        live: Option<Value>,
        supplies_may_lag: bool,
    ) -> Result<Examined> {
        let (item, write, manager) = (task.item, task.write, &self.run.ceremony.manager);
        let stale = |why: &str| went_stale(format!("{} {why}", item.id()));
        let now = live.as_ref().map(|live| diff::footprint(live, manager));
        let old_uid = write.before.as_ref().map(|before| &before.uid);
        let creates = write.action.creates();
        let is_default =
            (live.as_ref()).is_some_and(|it| self.assessor.is_untouched_default(item.id(), it));
        match &now {
            Some(_) if write.action == Action::Create && is_default => {}
            None if task.may_have_run => return Ok(Examined::Vanished),
            None if !creates => return Err(stale("was deleted after it was planned")),
            Some(now) if creates && (!now.managed || old_uid == Some(&now.uid)) => {
                return Err(stale("was created by someone else meanwhile"));
            }
            Some(now) if !creates && old_uid != Some(&now.uid) => {
                return Err(stale("was deleted and made again after it was planned"));
            }
            _ => {}
        }
        let landed = live.as_ref().map_or(Examined::Vanished, |live| {
            Examined::Landed(Box::new(Landed::of(item, live, manager)))
        });
        // A webhook that stamps every write would make a dry run differ for ever, so our own fields decide first.
        let before = if creates {
            None
        } else {
            write.before.as_ref().map(|before| before.owned)
        };
        let as_expected = now.as_ref().is_some_and(|now| {
            now.managed && write.expected == Some(now.owned) && before != Some(now.owned)
        });
        let ending = write.ephemeral && now.is_some_and(|now| now.terminating);
        if ending || as_expected && !item.id().is_secret() && write.action != Action::Adopt {
            return Ok(landed);
        }
        if live
            .as_ref()
            .is_some_and(|live| self.was_handed_on(task, live))
        {
            return Ok(landed);
        }
        let assessment = self.assessor.assess(item, live)?;
        match assessment.verdict {
            Verdict::Steady(_) => Ok(landed),
            Verdict::Changing(intended) if continues(task, &intended) || creates && is_default => {
                Ok(Examined::Ready(intended, assessment.warnings))
            }
            Verdict::Changing(_) => Err(stale(
                "has changed, and writing it now would do something other than what was reviewed",
            )),
            Verdict::Rejected(fault, _) => {
                let error = item.error(&fault);
                let lags = supplies_may_lag && task.reviewed.deferred.is_some();
                if fault.status().is_some() && (fault.is_transient() || lags) {
                    Ok(Examined::Blocked(error))
                } else if error.hint.is_none() {
                    Err(error.hint("correct the manifest and deploy again"))
                } else {
                    Err(error)
                }
            }
        }
    }

    /// Whether the write landed and a controller has taken its field since: all the rest is as locked, and that
    /// rest is not what the object had before.
    fn was_handed_on(&self, task: &Task<'_>, live: &Value) -> bool {
        let (item, reviewed, manager) = (task.item, &task.reviewed, &self.run.ceremony.manager);
        let taken = item.yielded(Some(&item.locked), live, manager, |_, _| true);
        let is_taken = |path: &str| {
            taken
                .paths()
                .any(|taken| path.starts_with(&taken.to_string()))
        };
        let shows =
            reviewed.content.is_some() || reviewed.diff.iter().any(|field| !is_taken(&field.path));
        if taken.paths().next().is_none() || !shows || !reviewed.takes_over.is_empty() {
            return false;
        }
        let rest = taken.applied_to(item.to_send());
        let dry = self
            .run
            .ceremony
            .session
            .cluster
            .dry_apply(&item.address, &rest, manager, false);
        dry.is_ok_and(|dry| diff::content(&dry.object) == diff::content(live))
    }

    /// Takes the ready tasks that `is_due` picks. Each has to be read and dry-run again before anything else is sent.
    fn take_ready(&mut self, is_due: impl Fn(&Intended) -> bool) -> Vec<Member<'a>> {
        let member = |task: &mut Task<'a>| {
            Some(Member {
                item: task.item,
                intended: task.ready.take_if(|ready| is_due(ready))?,
            })
        };
        self.open.iter_mut().filter_map(member).collect()
    }

    /// Folds the old managers' fields into ours, and with them the leftovers that the apply is to remove.
    fn take_over_fields(&mut self) -> Result<()> {
        let (ceremony, cluster) = (self.run.ceremony, &self.run.ceremony.session.cluster);
        let due = self
            .take_ready(|ready| !ready.change.takes_over.is_empty() || !ready.leftovers.is_empty());
        if due.is_empty() {
            return Ok(());
        }
        let editor = cluster.ownership_editor(due.iter().map(|member| &member.item.address))?;
        let fold =
            |_, Member { item, intended }: &Member<'_>| -> Result<bool> {
                let live = cluster
                    .read(&item.address)
                    .map_err(|fault| item.error(&fault))?;
                let Some(live) =
                    live.filter(|live| Precondition::of(Some(live)) == intended.precondition)
                else {
                    return Ok(false);
                };
                let (permit, old_managers) = (ceremony.confirm()?, &intended.change.takes_over);
                ceremony.log([Event::WriteOutcomeUnknown {
                    objects: vec![item.id().clone()],
                }])?;
                let entries = diff::fold_managers(&live, old_managers, &ceremony.manager);
                let entries =
                    diff::claim_fields(entries, &intended.leftovers, &live, &ceremony.manager);
                match editor.set_managers(permit, &item.address, &live, entries) {
                    Ok(folded) => Ok(!diff::managers(&folded)
                        .any(|entry| diff::is_folded_away(entry, old_managers))),
                    Err(fault) if fault.is_transient() || fault.has_code(409) => Ok(false),
                    Err(fault) => Err(item.error(&fault)),
                }
            };
        self.run.observations.extend(
            due.iter()
                .map(|member| Observation::WriteInDoubt(member.item.id().clone())),
        );
        let folded = side_by_side(&due, cluster.concurrency, fold)
            .into_iter()
            .collect::<Result<Vec<bool>>>()?;
        if folded.contains(&false) {
            self.complaint = Some("its fields could not be taken over".into());
        }
        Ok(())
    }

    fn send(&mut self) -> Result<()> {
        let members = self.take_ready(|_| true);
        let (mut landed, mut unanswered, mut errors) =
            (HashMap::new(), HashSet::<ObjectId>::new(), Vec::new());
        let mut was_refused = false;
        for Sent { objects, result } in dispatch(self.run.ceremony, members) {
            self.run
                .observations
                .extend(objects.iter().cloned().map(Observation::WriteInDoubt));
            let reply = match result {
                Ok(reply) => reply,
                Err(error) => {
                    errors.push(error);
                    continue;
                }
            };
            landed.extend(
                reply
                    .landed
                    .into_iter()
                    .map(|it| (it.entry.object.clone(), Box::new(it))),
            );
            if let Some(doubt) = reply.doubt {
                if !doubt.answered {
                    unanswered.extend(objects);
                }
                was_refused |= doubt.refused;
                self.complaint = Some(doubt.complaint);
            }
        }
        self.refusals += u32::from(was_refused);
        for mut task in std::mem::take(&mut self.open) {
            if let Some(landed) = landed.remove(task.item.id()) {
                self.finish(task, Some(landed));
            } else {
                task.may_have_run |= task.write.ephemeral && unanswered.contains(task.item.id());
                self.open.push(task);
            }
        }
        errors.into_iter().next().map_or(Ok(()), Err)
    }
}

/// Whether the change that the server now predicts is the reviewed one, or what is left of it.
fn continues(task: &Task<'_>, now: &Intended) -> bool {
    let (reviewed, change) = (&task.reviewed, &now.change);
    if reviewed.action.creates() {
        return change.action == Action::Create && reviewed.is_admitted_alike(change);
    }
    let takes_no_more = change
        .takes_over
        .iter()
        .all(|manager| reviewed.takes_over.contains(manager))
        && change
            .forced
            .iter()
            .all(|conflict| reviewed.forced.contains(conflict));
    if reviewed.deferred.is_none() {
        return takes_no_more && change.diff == reviewed.diff;
    }
    // Its diff was a guess, so the release's own fields stand in for it.
    let owned = |footprint: &Option<Footprint>| footprint.as_ref().map(|footprint| footprint.owned);
    takes_no_more && owned(&now.before) == owned(&task.write.before)
}
