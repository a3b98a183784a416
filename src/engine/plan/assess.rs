//! What applying one locked object would do. The server is the judge: its dry run is compared with the live object.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    admitted,
    assessor::Assessor,
    leftovers::Search,
    place::Item,
    retained,
    verdict::{Assessment, Intended, Steady, Verdict, describe},
};
use crate::{
    cluster::{Fault, Precondition},
    diff::{self, FieldPath, FieldSet, Yielded},
    document::{Action, Change, Conflict, Entry, SharedField, State},
    model::{Code, Error, Json, Result},
    safe_fs::quoted,
};

/// How often an object is read again when it changes under the dry run.
const TRIES: usize = 6;

/// The object changed while it was being compared.
struct Moved;

impl Assessor<'_> {
    pub fn assess(&self, item: &Item<'_>, mut live: Option<Value>) -> Result<Assessment> {
        for _ in 0..TRIES {
            self.cluster.check_stop()?;
            let Some(current) = live else {
                return Ok(self.assess_absent(item));
            };
            if let Ok(assessment) = self.assess_live(item, current)? {
                return Ok(assessment);
            }
            live = self
                .cluster
                .read(&item.address)
                .map_err(|fault| item.error(&fault))?;
        }
        Err(Error::refused(
            Code::ObjectBusy,
            format!("{}: something keeps rewriting it", item.id()),
        )
        .hint("find that writer with `kubectl get --show-managed-fields`, or try again"))
    }

    fn assess_absent(&self, item: &Item<'_>) -> Assessment {
        // A failed attempt at this lock may have stopped before its Job, and left the entry of an earlier one.
        let has_run = |entry: &&Entry| {
            entry.state == State::Finished && entry.locked.digest == item.locked.digest
        };
        if self.repeated
            && let Some(entry) = self.entry(item.id()).filter(has_run)
        {
            return Verdict::Steady(Box::new(Steady {
                entry: entry.clone(),
                reading: None,
                is_outdated: false,
            }))
            .into();
        }
        let sent = item.to_send();
        let dry_run = || {
            self.cluster
                .dry_apply(&item.address, &sent, &self.manager, false)
        };
        match dry_run() {
            Ok(dry) => {
                let mut intended = self.creation(item);
                intended.expected = Some(diff::footprint(&dry.object, &self.manager).owned);
                let again = || dry_run().ok().map(|again| again.object);
                intended.change.admitted = Some(admitted::changes(
                    &sent,
                    &dry.object,
                    &intended.masked,
                    again,
                ));
                Assessment {
                    verdict: Verdict::Changing(Box::new(intended)),
                    retained: Vec::new(),
                    warnings: dry.warnings,
                }
            }
            Err(fault) => Verdict::Rejected(fault, None).into(),
        }
    }

    /// A create shows the locked object: its dry run holds placeholders, such as a Service's address.
    pub fn creation(&self, item: &Item<'_>) -> Intended {
        let placed = item.placed_as_locked();
        let mut change = Change::new(item.id().clone(), item.api_version(), Action::Create, None);
        change.notes = diff::callouts(item.id(), &Value::Null, &placed);
        if let Some(entry) = self.entry(item.id()) {
            let note = if item.id().is_job() {
                "this Job ran before and is gone: it will run again"
            } else if entry.state == State::Retiring {
                "it was retired and is created again"
            } else {
                "it was deleted outside a ceremony and is created again"
            };
            change.notes.push(note.into());
        }
        if self.comes_with_its_namespace(item.id()) {
            let note = "the control plane makes it with its namespace: it is taken over";
            change.notes.push(note.into());
        }
        let masked = self.masked_fields(item);
        change.content = Some(diff::masked_with(&placed, &masked).into());
        Intended {
            change,
            precondition: Precondition::Absent,
            yielded: Yielded::default(),
            masked,
            is_from_helm: false,
            leftovers: Vec::new(),
            before: None,
            expected: None,
            reading: None,
            claims: None,
        }
    }

    /// An empty change to a live object, or the refusal to touch it.
    pub fn alteration(&self, item: &Item<'_>, live: &Value) -> Result<Intended> {
        let id = item.id();
        if live.is_terminating() {
            let finalizers: Vec<&str> = live.finalizers().collect();
            let held = if finalizers.is_empty() {
                String::new()
            } else {
                format!(", held by {}", finalizers.join(", "))
            };
            return Err(
                Error::refused(Code::Terminating, format!("{id} is being deleted{held}"))
                    .hint("wait until it is gone, then plan again"),
            );
        }
        let ours = self.is_ours(id, live)?;
        let is_from_helm = self.entry(id).is_some_and(|entry| entry.locked.from_helm);
        let last = if ours || is_from_helm {
            self.entry(id)
        } else {
            None
        };
        // What is being adopted was created long ago, so its shared fields are left as they are.
        let is_unchanged = |path: &FieldPath, field: &SharedField| {
            is_from_helm || last.is_none_or(|last| self.is_unchanged(item, last, path, field))
        };
        let mut yielded =
            item.yielded(last.map(|it| &it.locked), live, &self.manager, is_unchanged);
        let action = if ours { Action::Update } else { Action::Adopt };
        let mut change = Change::new(id.clone(), item.api_version(), action, Some(live.uid()));
        change.takes_over = match ours {
            true => diff::client_side_managers(live),
            false => diff::adopted_managers(
                live,
                &yielded.applied_to(item.source().clone()),
                &self.manager,
            ),
        };
        change.takes_over.extend(self.added_by(item, live));
        change.takes_over.sort();
        change.takes_over.dedup();
        yielded.keep_those_of(&change.takes_over, live);
        if let Some(earlier) = self.earlier.get(id) {
            let paths =
                item.sharing
                    .overridden(item.source(), earlier, live, &self.manager, &yielded);
            let conflict =
                |path: FieldPath| Conflict::new(path.to_string(), "another writer", false);
            change.forced =
                self.forced(item, &change, paths.into_iter().map(conflict).collect())?;
        }
        let before = Some(diff::footprint(live, &self.manager));
        Ok(Intended {
            change,
            precondition: Precondition::of(Some(live)),
            yielded,
            masked: self.masked_fields(item),
            is_from_helm,
            leftovers: Vec::new(),
            before,
            expected: None,
            reading: item.first_reading(live),
            claims: None,
        })
    }

    /// Whether the manifests give a shared field the value that they gave it when `last` was written.
    fn is_unchanged(
        &self,
        item: &Item<'_>,
        last: &Entry,
        path: &FieldPath,
        field: &SharedField,
    ) -> bool {
        if last.locked.digest == item.locked.digest {
            return true;
        }
        let is_the_same = |old: &&SharedField| old.path == field.path && old.parts == field.parts;
        if let Some(old) = last.shared.iter().find(is_the_same)
            && old.locked.is_some()
        {
            return old.locked == field.locked;
        }
        // A lock that failed may never have reached this object.
        let earlier = self.earlier.get(item.id());
        self.last_lock_succeeded
            && earlier.is_some_and(|it| path.find(it) == path.find(item.source()))
    }

    /// For `--remove-added`. Once these managers' fields are the release's, its apply removes those that the lock lacks.
    fn added_by(&self, item: &Item<'_>, live: &Value) -> Vec<String> {
        if !self.choices.remove_added {
            return Vec::new();
        }
        diff::added(live, item.source(), &item.sharing)
            .into_iter()
            .map(|added| added.manager)
            .collect()
    }

    fn steady(&self, item: &Item<'_>, live: &Value) -> Verdict {
        let mut entry = item.entry(live, &self.manager);
        if self
            .entry(item.id())
            .is_some_and(|last| last.state == State::Finished && last.uid == entry.uid)
        {
            entry.state = State::Finished;
        }
        let is_outdated = !entry.shared.is_empty()
            && self.entry(item.id()).is_some_and(|last| {
                last.shared != entry.shared
                    && diff::drift(last, Some(live), &self.manager).is_some()
            });
        Verdict::Steady(Box::new(Steady {
            is_outdated,
            entry,
            reading: item.first_reading(live),
        }))
    }

    /// Locked and live content are both as the last receipt left them, so no dry run is needed.
    fn is_as_left(&self, item: &Item<'_>, live: &Value) -> bool {
        self.entry(item.id()).is_some_and(|entry| {
            let same_lock = entry.locked == item.locked;
            // No digest holds a Secret's values: its version vouches for the live ones, and the last lock for the locked.
            let vouched = match item.id().is_secret() {
                true => {
                    let in_last_lock = || {
                        self.earlier
                            .get(item.id())
                            .is_some_and(|earlier| *earlier == item.placed_as_locked())
                    };
                    entry.resource_version == live.resource_version()
                        && (same_lock || entry.locked.digest == self.last_lock && in_last_lock())
                }
                false => same_lock,
            };
            // A field that the policy no longer leaves to others has to be compared again.
            let shares_as_before = || {
                let rules =
                    |it: &SharedField| (it.path.clone(), it.parts.clone(), it.managers.clone());
                let now = item.sharing.fields(item.source(), live, &self.manager);
                let now: HashSet<_> = now.iter().map(rules).collect();
                entry.shared.iter().all(|field| now.contains(&rules(field)))
            };
            let is_untouched = entry.shared.is_empty() || self.repeated || shares_as_before();
            vouched && is_untouched && diff::drift(entry, Some(live), &self.manager).is_none()
        })
    }

    fn assess_live(&self, item: &Item<'_>, live: Value) -> Result<Result<Assessment, Moved>> {
        let removes_added = !self.added_by(item, &live).is_empty();
        if !removes_added && self.is_as_left(item, &live) && self.is_ours(item.id(), &live)? {
            return Ok(Ok(self.steady(item, &live).into()));
        }
        let mut intended = self.alteration(item, &live)?;
        let wanted = intended.yielded.applied_to(item.to_send());
        let mut dry = self
            .cluster
            .dry_apply(&item.address, &wanted, &self.manager, false);
        let conflicts = dry
            .as_ref()
            .err()
            .and_then(Fault::status)
            .map(|status| status.conflicts())
            .unwrap_or_default();
        if !conflicts.is_empty() {
            let forced = self.forced(item, &intended.change, conflicts)?;
            intended.change.forced.extend(forced);
            dry = self
                .cluster
                .dry_apply(&item.address, &wanted, &self.manager, true);
        }
        let dry = match dry {
            Ok(dry) => dry,
            Err(fault) => {
                return self
                    .without_leftovers(item, intended, live, &wanted, fault)
                    .map(Ok);
            }
        };
        let Some(live) = self.as_judged(item, live, &dry.object)? else {
            return Ok(Err(Moved));
        };
        intended.precondition = Precondition::of(Some(&live));

        let claims = |object| -> HashSet<String> {
            FieldSet::managed_by(object, &self.manager)
                .claims()
                .iter()
                .map(ToString::to_string)
                .collect()
        };
        let (held, claimed) = (claims(&live), claims(&dry.object));
        let is_same = || {
            let (before, after) = diff::unstamped(
                &live,
                &dry.object,
                &diff::stamps(&live, &dry.object, &wanted),
            );
            diff::content(&before) == diff::content(&after)
        };
        if intended.change.action == Action::Update
            && !removes_added
            && held == claimed
            && is_same()
        {
            let retained = retained::fields(
                &self.manager,
                item,
                self.earlier.get(item.id()),
                &live,
                &dry.object,
                &dry.object,
            );
            return Ok(Ok(Assessment {
                verdict: self.steady(item, &live),
                retained,
                warnings: dry.warnings,
            }));
        }
        let predicted = match self.after_takeover(item, &intended.change, &dry.object) {
            Ok(predicted) => predicted,
            Err(fault) if fault.has_code(409) => return Ok(Err(Moved)),
            Err(fault) => return Ok(Ok(Verdict::Rejected(fault, Some(live)).into())),
        };
        let predicted = predicted.as_ref().unwrap_or(&dry.object);
        intended.expected = Some(diff::footprint(&dry.object, &self.manager).owned);
        // The dry run of a takeover sends the first one's stamps back, and so is taken for their manager.
        let mut stamps = diff::stamps(&live, &dry.object, &wanted);
        for stamp in diff::stamps(&live, predicted, &wanted) {
            if !stamps.contains(&stamp) {
                stamps.push(stamp);
            }
        }
        describe(&mut intended, &live, predicted, &stamps);
        if intended.change.action == Action::Update && intended.change.diff.is_empty() {
            let (gained, lost) = (
                claimed.difference(&held).count(),
                held.difference(&claimed).count(),
            );
            intended.change.notes.push(format!(
                "no value changes: the release takes up {gained} field(s) and lets go of {lost}"
            ));
        }
        let retained = retained::fields(
            &self.manager,
            item,
            self.earlier.get(item.id()),
            &live,
            &dry.object,
            predicted,
        );
        Ok(Ok(Assessment {
            verdict: Verdict::Changing(Box::new(intended)),
            retained,
            warnings: dry.warnings,
        }))
    }

    /// The update, if the server rejects it only for fields that it would leave in place. Those are then removed too.
    fn without_leftovers(
        &self,
        item: &Item<'_>,
        mut intended: Intended,
        live: Value,
        wanted: &Value,
        fault: Fault,
    ) -> Result<Assessment> {
        let search = Search {
            cluster: self.cluster,
            item,
            manager: &self.manager,
            takes_over: &intended.change.takes_over,
            live: &live,
            wanted,
        };
        let status = fault.status().filter(|_| !self.may_replace(item.id()));
        let Some(found) = status.and_then(|status| search.run(status)) else {
            return Ok(Verdict::Rejected(fault, Some(live)).into());
        };
        let mut conflicts = intended.change.forced.clone();
        for path in &found.paths {
            let mut others = diff::owners_of(&live, path);
            others
                .retain(|name| *name != self.manager && !intended.change.takes_over.contains(name));
            let conflict = |name: &String| Conflict::new(path.to_string(), name, false);
            conflicts.extend(others.iter().map(conflict));
        }
        intended.change.forced = self.forced(item, &intended.change, conflicts).map_err(|error| {
            let id = quoted(item.id().to_string().as_ref());
            error.hint(format!(
                "that cannot stay beside what the manifest sets: add --force-conflicts={id} to remove it"
            ))
        })?;
        let predicted = &found.predicted.object;
        describe(
            &mut intended,
            &live,
            predicted,
            &diff::stamps(&live, predicted, wanted),
        );
        intended.leftovers = found.paths;
        Ok(Assessment {
            verdict: Verdict::Changing(Box::new(intended)),
            retained: Vec::new(),
            warnings: found.predicted.warnings,
        })
    }

    /// The live object that the dry run was made against, unless more than its status has changed since `live`.
    fn as_judged(&self, item: &Item<'_>, live: Value, dry: &Value) -> Result<Option<Value>> {
        if dry.resource_version() == live.resource_version() {
            return Ok(Some(live));
        }
        let now = self
            .cluster
            .read(&item.address)
            .map_err(|fault| item.error(&fault))?;
        Ok(now.filter(|now| {
            let same_managers = diff::managers(now).eq(diff::managers(&live));
            now.uid() == live.uid() && same_managers && diff::content(now) == diff::content(&live)
        }))
    }

    /// No dry run of the apply can show what a takeover removes. So that is worked out here, and the server is
    /// asked which of those fields it would fill with defaults again.
    fn after_takeover(
        &self,
        item: &Item<'_>,
        change: &Change,
        applied: &Value,
    ) -> Result<Option<Value>, Fault> {
        if change.takes_over.is_empty() {
            return Ok(None);
        }
        let pruned = diff::without_abandoned(applied, &change.takes_over);
        if pruned == *applied {
            return Ok(None);
        }
        Ok(Some(
            self.cluster.dry_replace(&item.address, &pruned)?.object,
        ))
    }
}
