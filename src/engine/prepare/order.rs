//! The order of a ceremony's work: waves and stages, read-back, rollout, checks, and retirement last.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::work::{Deploy, Work};
use crate::{
    cluster::Resource,
    diff::{Rank, Stage, retirement_rank},
    document::{Action, Entry, Intent, Plan, Retirement, Tombstone},
    engine::{
        change_set::{ChangeSet, Step, Task},
        plan::Steady,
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
    if let Some(deploy) = deploy {
        order.deploy(deploy, tasks, &unchanged);
    }
    let mut earlier_tombstones = Vec::new();
    if deploy.is_none() || intent.wait {
        order.retire();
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
    fn deploy(&mut self, deploy: Deploy<'a>, tasks: Vec<Task<'a>>, unchanged: &[Steady]) {
        let ranks: HashMap<&ObjectId, Rank> = deploy
            .items
            .iter()
            .map(|item| (item.id(), item.rank))
            .collect();
        let mut to_await: BTreeMap<i64, Vec<ObjectId>> = BTreeMap::new();
        for id in unchanged
            .iter()
            .filter(|steady| steady.reading.is_some())
            .map(|steady| &steady.entry.object)
        {
            to_await
                .entry(ranks.get(id).map_or(0, |rank| rank.wave))
                .or_default()
                .push(id.clone());
        }
        let mut stages: BTreeMap<Rank, Vec<Task<'a>>> = BTreeMap::new();
        for task in tasks {
            let suppliers = task.reviewed.after.iter().filter_map(|id| ranks.get(id));
            let rank = match suppliers.map(|rank| rank.wave).max() {
                Some(wave) => Rank {
                    wave: wave.max(task.item.rank.wave),
                    stage: Stage::Postponed,
                },
                None => task.item.rank,
            };
            to_await
                .entry(rank.wave)
                .or_default()
                .push(task.item.id().clone());
            stages.entry(rank).or_default().push(task);
        }

        let waves: BTreeSet<i64> = to_await.keys().copied().collect();
        let mut stages = stages.into_iter().peekable();
        for wave in &waves {
            while let Some((rank, tasks)) = stages.next_if(|(rank, _)| rank.wave == *wave) {
                self.await_suppliers(&tasks, &ranks);
                self.write_stage(deploy, rank.stage, tasks);
            }
            // Groundwork is awaited with the last wave: a claim, say, may need a provisioner that comes later.
            if *wave != Rank::GROUNDWORK && Some(wave) != waves.last() {
                self.steps.push(Step::ReadBack);
                self.steps
                    .push(Step::AwaitWave(to_await.remove(wave).unwrap_or_default()));
            }
        }
        self.steps.push(Step::ReadBack);
        let objects = to_await.into_values().flatten().collect();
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
        if self.intent.lock.is_some() && !deletes.is_empty() {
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
