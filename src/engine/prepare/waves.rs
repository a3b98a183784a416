//! A lock's writes and rollouts, sorted into waves and stages.

use std::collections::{BTreeMap, HashMap};

use super::work::Deploy;
use crate::{
    diff::{Rank, Stage},
    engine::{change_set::Task, plan::Steady},
    model::ObjectId,
};

pub struct Waves<'a> {
    pub ranks: HashMap<&'a ObjectId, Rank>,
    /// By wave, what is written or has a rollout to prove.
    pub to_await: BTreeMap<i64, Vec<ObjectId>>,
    pub stages: BTreeMap<Rank, Vec<Task<'a>>>,
}

impl<'a> Waves<'a> {
    pub fn of(deploy: Deploy<'a>, tasks: Vec<Task<'a>>, unchanged: &[Steady]) -> Self {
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

        Self {
            ranks,
            to_await,
            stages,
        }
    }

    pub fn numbers(&self) -> Vec<i64> {
        self.to_await.keys().copied().collect()
    }

    pub fn take_objects(&mut self, wave: i64) -> Vec<ObjectId> {
        self.to_await.remove(&wave).unwrap_or_default()
    }
}
