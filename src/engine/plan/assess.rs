//! What applying one locked object would do. The server is the judge: its dry run is compared with the live object.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use super::{place::Item, retained};
use crate::{
    cluster::{Cluster, Fault, Precondition, RELEASE_LABEL},
    diff::{self, ClaimChange, FieldPath, FieldSet},
    document::{
        Action, Change, Choices, Conflict, Entry, Footprint, Lock, LockRef, Predecessor, Retained,
        State, Stored, rollout::Reading,
    },
    engine::state::ReleaseState,
    model::{Code, Digest, Error, Json, ObjectId, Release, Result},
    readiness,
};

/// How often an object is read again when it changes under the dry run.
const TRIES: usize = 6;

pub struct Assessor<'a> {
    pub cluster: &'a Cluster,
    pub release: &'a Release,
    pub manager: String,
    pub choices: &'a Choices,

    entries: HashMap<&'a ObjectId, &'a Entry>,
    /// This lock is the one that was tried last.
    pub repeated: bool,
    last_lock: Option<Digest>,
    /// The changed objects and the Secrets as the last lock had them, where that lock was found.
    pub earlier: HashMap<ObjectId, Value>,
}

pub struct Assessment {
    pub verdict: Verdict,
    pub retained: Vec<Retained>,
    pub warnings: Vec<String>,
}

pub enum Verdict {
    Steady(Box<Steady>),
    Changing(Box<Intended>),
    /// The dry run failed. The rest of the plan may yet explain that.
    Rejected(Fault, Option<Value>),
}

pub struct Steady {
    pub entry: Entry,
    /// For an object whose rollout is proved.
    pub reading: Option<Reading>,
}

#[derive(Clone)]
pub struct Intended {
    pub change: Change,
    pub precondition: Precondition,
    pub yielded: Vec<FieldPath>,
    pub before: Option<Footprint>,
    pub expected: Option<Digest>,
    pub reading: Option<Reading>,
    /// For a StatefulSet whose retention policy comes into play.
    pub claims: Option<ClaimChange>,
}

/// The object changed while it was being compared.
struct Moved;

impl From<Verdict> for Assessment {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            retained: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

/// A reading, if the object has a rollout to prove. The ceremony puts its id in when it has one.
pub fn first_reading(item: &Item<'_>, live: &Value) -> Option<Reading> {
    readiness::needs_proof_of(live, item.address.resource.has_status)
        .then(|| readiness::reading("", 1, Timestamp::now(), live))
}

impl<'a> Assessor<'a> {
    pub fn new(
        cluster: &'a Cluster,
        state: &'a ReleaseState,
        lock: &Stored<Lock>,
        named: &LockRef,
        choices: &'a Choices,
    ) -> Self {
        let (release, last_lock) = (&state.slot.release, state.status().lock);
        lock.objects
            .iter()
            .for_each(|object| cluster.secrets.learn(object));
        Self {
            cluster,
            release,
            manager: release.field_manager(),
            choices,

            entries: state
                .inventory()
                .iter()
                .map(|entry| (&entry.object, entry))
                .collect(),
            repeated: last_lock.as_ref() == Some(named),
            last_lock: last_lock.map(|last| last.origin()),
            earlier: HashMap::new(),
        }
    }

    pub fn entry(&self, id: &ObjectId) -> Option<&'a Entry> {
        self.entries.get(id).copied()
    }

    /// Whether the inventory has this very object.
    pub fn lists(&self, id: &ObjectId, live: &Value) -> bool {
        self.entry(id).is_some_and(|entry| entry.uid == live.uid())
    }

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
            }))
            .into();
        }
        match self
            .cluster
            .dry_apply(&item.address, &item.to_send(), &self.manager, false)
        {
            Ok(dry) => {
                let expected = Some(diff::footprint(&dry.object, &self.manager).owned);
                let verdict = Verdict::Changing(Box::new(Intended {
                    expected,
                    ..self.creation(item)
                }));
                Assessment {
                    verdict,
                    retained: Vec::new(),
                    warnings: dry.warnings,
                }
            }
            Err(fault) => Verdict::Rejected(fault, None).into(),
        }
    }

    /// A create shows the locked object: its dry run holds placeholders, such as a Service's address.
    pub fn creation(&self, item: &Item<'_>) -> Intended {
        let placed = item.placed();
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
        change.content = Some(diff::masked(&placed).into());
        Intended {
            change,
            precondition: Precondition::Absent,
            yielded: Vec::new(),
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
        let last = if ours {
            self.entry(id).map(|entry| &entry.locked)
        } else {
            None
        };
        let yielded = diff::yielded_paths(item.source(), &item.locked, last, live, &self.manager);
        let action = if ours { Action::Update } else { Action::Adopt };
        let mut change = Change::new(id.clone(), item.api_version(), action, Some(live.uid()));
        change.takes_over = match ours {
            true => diff::client_side_managers(live),
            false => diff::adopted_managers(
                live,
                &diff::without_paths(item.source(), &yielded),
                &self.manager,
            ),
        };
        change.takes_over.extend(self.added_by(item, live));
        change.takes_over.sort();
        change.takes_over.dedup();
        let before = Some(diff::footprint(live, &self.manager));
        Ok(Intended {
            change,
            precondition: Precondition::of(Some(live)),
            yielded,
            before,
            expected: None,
            reading: first_reading(item, live),
            claims: None,
        })
    }

    /// For `--remove-added`. Once these managers' fields are the release's, its apply removes those that the lock lacks.
    fn added_by(&self, item: &Item<'_>, live: &Value) -> Vec<String> {
        if !self.choices.remove_added {
            return Vec::new();
        }
        diff::added(live, item.source())
            .into_iter()
            .map(|added| added.manager)
            .collect()
    }

    /// `false` means that it is to be adopted.
    fn is_ours(&self, id: &ObjectId, live: &Value) -> Result<bool> {
        if id.is("", "ConfigMap")
            && live.label(RELEASE_LABEL).is_some()
            && Release::name_in(&id.name).is_some()
        {
            return Err(Error::refused(
                Code::ForeignObject,
                format!("{id} is a release's head or record"),
            )
            .hint("rename your ConfigMap"));
        }
        match diff::owning_release(live, &self.manager).map(|owner| (owner, owner.split_once('/').unwrap_or_default()))
        {
            Some((owner, _)) if owner == self.release.to_string() => Ok(true),
            Some((owner, (namespace, name))) => {
                Err(Error::refused(Code::ForeignObject, format!("{id} belongs to release {owner}")).hint(format!(
                    "that release must let it go first: `kubectl ceremony retire {name} -n {namespace} --orphan {id}`"
                )))
            }
            // What was inherited from the predecessor is in the inventory before its fields are taken over.
            None if self.lists(id, live) => {
                Ok(!diff::managers(live).any(|entry| entry["manager"] == Predecessor::FIELD_MANAGER))
            }
            None if self.choices.adopt => Ok(false),
            None => {
                let maker =
                    diff::managers(live).next().map(|entry| format!(" (written by {})", entry.text("/manager")));
                Err(Error::refused(
                    Code::ForeignObject,
                    format!("{id} exists and is not this release's{}", maker.unwrap_or_default()),
                )
                .hint("add --adopt to take it over, or leave it out of the manifests"))
            }
        }
    }

    fn steady(&self, item: &Item<'_>, live: &Value) -> Verdict {
        let mut entry = diff::entry(item.id(), live, &self.manager, item.locked.clone());
        if self
            .entry(item.id())
            .is_some_and(|last| last.state == State::Finished && last.uid == entry.uid)
        {
            entry.state = State::Finished;
        }
        Verdict::Steady(Box::new(Steady {
            entry,
            reading: first_reading(item, live),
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
                            .is_some_and(|earlier| *earlier == item.placed())
                    };
                    entry.resource_version == live.resource_version()
                        && (same_lock || entry.locked.digest == self.last_lock && in_last_lock())
                }
                false => same_lock,
            };
            vouched && diff::drift(entry, Some(live), &self.manager).is_none()
        })
    }

    fn assess_live(&self, item: &Item<'_>, live: Value) -> Result<Result<Assessment, Moved>> {
        let removes_added = !self.added_by(item, &live).is_empty();
        if !removes_added && self.is_as_left(item, &live) && self.is_ours(item.id(), &live)? {
            return Ok(Ok(self.steady(item, &live).into()));
        }
        let mut intended = self.alteration(item, &live)?;
        let wanted = diff::without_paths(&item.to_send(), &intended.yielded);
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
            intended.change.forced = self.forced(item, &intended.change, conflicts)?;
            dry = self
                .cluster
                .dry_apply(&item.address, &wanted, &self.manager, true);
        }
        let dry = match dry {
            Ok(dry) => dry,
            Err(fault) => return Ok(Ok(Verdict::Rejected(fault, Some(live)).into())),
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
        describe(
            &mut intended,
            &live,
            predicted,
            &diff::stamps(&live, predicted, &wanted),
        );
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

    /// The conflicts that adoption does not already cover.
    pub(super) fn forced(
        &self,
        item: &Item<'_>,
        change: &Change,
        mut conflicts: Vec<Conflict>,
    ) -> Result<Vec<Conflict>> {
        conflicts.retain(|conflict| {
            change.action != Action::Adopt || !change.takes_over.contains(&conflict.manager)
        });
        if conflicts.is_empty() || self.choices.force_conflicts {
            return Ok(conflicts);
        }
        let owned: Vec<String> = conflicts
            .iter()
            .map(|conflict| format!("{} is managed by {}", conflict.path, conflict.manager))
            .collect();
        Err(Error::refused(
            Code::FieldConflict,
            format!("{}: {}", item.id(), owned.join("; ")),
        )
        .hint(
            "add --force-conflicts to take those fields back, or leave them out of the manifests",
        ))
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

/// Fills in the diff and what a reviewer should notice in it.
pub fn describe(intended: &mut Intended, live: &Value, predicted: &Value, stamps: &[FieldPath]) {
    intended.claims = ClaimChange::between(live, predicted);
    let change = &mut intended.change;
    let (before, after) = diff::unstamped(live, predicted, stamps);
    change.diff = diff::masked_diff(&before, &after);
    change.notes = diff::callouts(&change.object, live, predicted);
    change.notes.extend(
        stamps
            .iter()
            .map(|path| format!("the server or a webhook also sets {path}")),
    );
    change.notes.extend(
        intended
            .yielded
            .iter()
            .map(|path| format!("{path} stays with the controller that manages it")),
    );
    if change.action == Action::Adopt
        && let Some(helm) = live.annotation("meta.helm.sh/release-name")
    {
        change.notes.push(format!(
            "`helm uninstall {helm}` would still delete it: remove Helm's release Secrets instead"
        ));
    }
}
