//! The order of a ceremony's work: waves and stages, read-back, rollout, checks, and retirement last.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    waves::Waves,
    work::{Deploy, Work},
};
use crate::{
    cluster::Resource,
    diff::{Rank, Stage, retirement_rank},
    document::{Action, Entry, Intent, Plan, Retirement, Tombstone},
    engine::{
        change_set::{ChangeSet, Step, Task},
        sweep::Depth,
    },
    model::{Json, ObjectId},
    readiness::Rules,
    release::tombstones::{Fate, fate},
};

/// `inventory` is the one that the ceremony starts from.
pub fn change_set<'a>(
    intent: &'a Intent,
    plan: &'a Plan,
    inventory: &[Entry],
    work: Work<'a>,
) -> ChangeSet<'a> {
    let Work {
        deploy,
        tasks,
        unchanged,
        past_deletes,
    } = work;
    let mut order = Order {
        intent,
        plan,
        past_deletes,
        steps: Vec::new(),
    };
    match deploy.map(|deploy| (deploy, Waves::of(deploy, tasks, &unchanged))) {
        Some((deploy, waves)) if intent.lock.is_some() => {
            order.deploy(deploy, waves);
            order.delete_hooks();
            if intent.wait {
                order.retire();
            }
        }
        Some((deploy, waves)) => order.retire_between_hooks(deploy, waves),
        None => order.retire(),
    }
    let mut earlier_tombstones = Vec::new();
    if intent.lock.is_none() || intent.wait {
        earlier_tombstones = left_behind(intent, plan, inventory);
    }
    if !earlier_tombstones.is_empty() {
        order
            .steps
            .push(Step::TryToProveAbsent(objects_of(&earlier_tombstones)));
    }
    ChangeSet {
        unchanged,
        earlier_tombstones,
        rules: Rules::of(deploy.and_then(|deploy| deploy.lock.policy.as_ref())),
        steps: order.steps,
        deletes_failed_hooks: plan
            .hooks
            .iter()
            .any(|hooks| !hooks.deleted_on_failure.is_empty())
            .then_some(plan),
    }
}

/// The tombstones of earlier releases that the plan expects to clear.
fn left_behind(intent: &Intent, plan: &Plan, inventory: &[Entry]) -> Vec<Tombstone> {
    let ours: HashSet<&ObjectId> = intent
        .tombstones
        .iter()
        .map(|tombstone| &tombstone.object)
        .collect();
    let gone: HashSet<&ObjectId> = plan
        .forgotten
        .iter()
        .filter(|id| !ours.contains(id))
        .collect();
    let entries = inventory
        .iter()
        .filter(|entry| gone.contains(&entry.object));
    entries
        .filter(|entry| fate(plan, entry) == Fate::ProveWithoutWaiting)
        .filter_map(Entry::tombstone)
        .collect()
}

fn objects_of<'t>(tombstones: impl IntoIterator<Item = &'t Tombstone>) -> Vec<ObjectId> {
    tombstones
        .into_iter()
        .map(|tombstone| tombstone.object.clone())
        .collect()
}

struct Order<'a> {
    intent: &'a Intent,
    plan: &'a Plan,
    past_deletes: HashSet<&'a ObjectId>,
    steps: Vec<Step<'a>>,
}

impl<'a> Order<'a> {
    fn deploy(&mut self, deploy: Deploy<'a>, mut waves: Waves<'a>) {
        let numbers = waves.numbers();
        for (index, &wave) in numbers.iter().enumerate() {
            self.write_wave(deploy, &mut waves, wave);
            let next = numbers.get(index + 1).copied();
            let is_of_hooks = Rank::is_wave_of_hooks(wave);
            // As in Helm, a chart's later hooks do not wait for its pods, which may be waiting for them.
            let hooks_may_start =
                deploy.lock.chart.is_some() && !is_of_hooks && next >= Some(Rank::POST_HOOKS);
            // Hooks cannot be deleted before they have ended, even with --no-wait.
            let must_end =
                is_of_hooks && !self.intent.wait && !self.intent.temporary_hooks.is_empty();
            if hooks_may_start && self.intent.wait {
                let written = waves
                    .to_await
                    .range(..=wave)
                    .flat_map(|(_, objects)| objects);
                self.steps.push(Step::Follow(written.cloned().collect()));
            // Groundwork is awaited with the last wave: a claim, say, may need a provisioner that comes later.
            } else if !hooks_may_start && wave != Rank::GROUNDWORK && (next.is_some() || must_end) {
                self.steps.push(Step::ReadBack);
                self.steps.push(Step::AwaitWave(waves.take_objects(wave)));
            }
        }
        self.steps.push(Step::ReadBack);
        let objects = waves.to_await.into_values().flatten().collect();
        if self.intent.wait {
            let checks = deploy
                .lock
                .policy
                .as_ref()
                .map_or(&[][..], |policy| &policy.checks);
            self.steps.push(Step::AwaitRollout { objects, checks });
        } else {
            self.steps.push(Step::SkipRollout(objects));
        }
    }

    /// `retire --all` with delete hooks.
    fn retire_between_hooks(&mut self, deploy: Deploy<'a>, mut waves: Waves<'a>) {
        let (before, after): (Vec<i64>, Vec<i64>) = waves
            .numbers()
            .into_iter()
            .partition(|wave| *wave < Rank::POST_HOOKS);
        let mut run_hooks = |order: &mut Self, numbers: Vec<i64>| {
            for wave in numbers {
                order.write_wave(deploy, &mut waves, wave);
                order.steps.push(Step::ReadBack);
                order.steps.push(Step::AwaitWave(waves.take_objects(wave)));
            }
        };
        run_hooks(self, before);
        self.retire();
        run_hooks(self, after);
        self.delete_hooks();
    }

    fn write_wave(&mut self, deploy: Deploy<'a>, waves: &mut Waves<'a>, wave: i64) {
        while let Some(first) = waves.stages.first_entry()
            && first.key().wave == wave
        {
            let (rank, tasks) = first.remove_entry();
            self.await_suppliers(&tasks, &waves.ranks);
            self.write_stage(deploy, rank.stage, tasks);
        }
    }

    fn delete_hooks(&mut self) {
        if !self.intent.temporary_hooks.is_empty() {
            self.steps.push(Step::DeleteHooks(self.plan));
        }
    }

    /// Postponed writes wait for the controllers that they need, and for the kinds that those bring.
    fn await_suppliers(&mut self, tasks: &[Task<'a>], ranks: &HashMap<&ObjectId, Rank>) {
        let rolls_out =
            |id: &&ObjectId| ranks.get(id).is_some_and(|it| it.stage >= Stage::Workloads);
        let suppliers = tasks.iter().flat_map(|task| &task.reviewed.after);
        let suppliers: BTreeSet<&ObjectId> = suppliers.filter(rolls_out).collect();
        if !suppliers.is_empty() {
            self.steps.push(Step::ReadBack);
            self.steps
                .push(Step::AwaitWave(suppliers.into_iter().cloned().collect()));
        }
        let resources = tasks.iter().map(|task| &*task.item.address.resource);
        let promised: Vec<Resource> = resources.filter(|it| it.is_guessed).cloned().collect();
        if !promised.is_empty() {
            self.steps.push(Step::AwaitServed(promised));
        }
    }

    fn write_stage(&mut self, deploy: Deploy<'a>, stage: Stage, tasks: Vec<Task<'a>>) {
        let replacing = tasks
            .iter()
            .filter(|task| task.write.action == Action::Replace)
            .map(|task| task.item.id());
        let replacing: HashSet<&ObjectId> = replacing
            .filter(|id| !self.past_deletes.contains(id))
            .collect();
        let removals = self
            .intent
            .removals
            .iter()
            .filter(|removal| replacing.contains(&removal.object))
            .collect();
        let tombstones = self
            .intent
            .tombstones
            .iter()
            .filter(|it| replacing.contains(&it.object))
            .collect();
        self.delete_and_prove(removals, tombstones);

        let kinds = if stage == Stage::Containers {
            kinds_defined_by(&tasks)
        } else {
            Vec::new()
        };
        self.steps.push(Step::Write {
            assessor: deploy.assessor,
            tasks,
        });
        if !kinds.is_empty() {
            self.steps.push(Step::AwaitServed(kinds));
        }
    }

    fn retire(&mut self) {
        let replaced: HashSet<&ObjectId> = self
            .intent
            .writes
            .iter()
            .map(|write| &write.object)
            .collect();
        let removals = self
            .intent
            .removals
            .iter()
            .filter(|removal| !replaced.contains(&removal.object));
        let (orphans, deletes): (Vec<_>, Vec<_>) =
            removals.partition(|removal| removal.action == Action::Orphan);
        // No pod needs Helm's records.
        if self.intent.lock.is_some() && deletes.iter().any(|it| !it.object.is_helm_record()) {
            self.steps.push(Step::RequireProvedRollout(self.plan));
        }
        if !orphans.is_empty() {
            self.steps.push(Step::Orphan(orphans));
        }
        let tombstones = self
            .intent
            .tombstones
            .iter()
            .filter(|it| !replaced.contains(&it.object))
            .collect();
        self.delete_and_prove(deletes, tombstones);
    }

    /// Each group of deletes is gone before the next begins, so that it loses nothing that it still needs.
    fn delete_and_prove(&mut self, mut deletes: Vec<&'a Retirement>, tombstones: Vec<&Tombstone>) {
        deletes.retain(|removal| !self.past_deletes.contains(&removal.object));
        deletes.sort_by_key(|removal| retirement_rank(&removal.object));
        if !deletes.is_empty() {
            self.steps.push(Step::AllowDeletes(deletes.clone()));
            self.steps.push(Step::CheckSurroundings {
                plan: self.plan,
                removals: deletes.clone(),
            });
        }
        let groups: Vec<&[&Retirement]> = deletes
            .chunk_by(|a, b| retirement_rank(&a.object) == retirement_rank(&b.object))
            .collect();
        for (index, group) in groups.iter().enumerate() {
            let resources = self.resources_to_prove_before(group, &tombstones);
            // The steps since the last check may have taken minutes.
            let has_waited = index > 0 || !resources.is_empty();
            if !resources.is_empty() {
                self.steps.push(Step::ProveAbsent {
                    objects: resources,
                    depth: Depth::Dependants,
                });
            }
            if has_waited {
                self.steps.push(Step::CheckSurroundings {
                    plan: self.plan,
                    removals: group.to_vec(),
                });
            }
            self.steps.push(Step::Delete(group.to_vec()));
            if index + 1 < groups.len() {
                self.steps.push(Step::AwaitGone(
                    group.iter().map(|removal| removal.object.clone()).collect(),
                ));
            }
        }
        if !tombstones.is_empty() {
            self.steps.push(Step::ProveAbsent {
                objects: objects_of(tombstones),
                depth: Depth::SelectorsAndProbes,
            });
        }
    }

    /// A resource cannot be asked about once its CRD has gone.
    fn resources_to_prove_before(
        &self,
        group: &[&Retirement],
        tombstones: &[&Tombstone],
    ) -> Vec<ObjectId> {
        let crds: Vec<&&Retirement> = group
            .iter()
            .filter(|removal| removal.object.is_crd())
            .collect();
        if crds.is_empty() {
            return Vec::new();
        }
        let deleted: HashSet<&ObjectId> = self
            .intent
            .removals
            .iter()
            .map(|removal| &removal.object)
            .collect();
        let contents = crds
            .iter()
            .flat_map(|crd| &crd.contents)
            .map(|seen| &seen.object);
        // One that has come back since an earlier retirement was reviewed as going with its CRD.
        let goes_with_it: HashSet<&ObjectId> =
            contents.filter(|id| !deleted.contains(id)).collect();
        let resources = tombstones
            .iter()
            .map(|tombstone| &tombstone.object)
            .filter(|id| crds.iter().any(|crd| crd.contains(id)));
        resources
            .filter(|id| !goes_with_it.contains(id) && !self.past_deletes.contains(id))
            .cloned()
            .collect()
    }
}

fn kinds_defined_by(tasks: &[Task<'_>]) -> Vec<Resource> {
    let mut kinds = Vec::new();
    for crd in tasks
        .iter()
        .filter(|task| task.item.id().is_crd())
        .map(|task| task.item.source())
    {
        let versions = crd.list("/spec/versions").iter();
        kinds.extend(
            versions.filter_map(|version| Resource::defined_by(crd, version.text("/name"))),
        );
    }
    kinds
}
