//! Sending a stage's writes: balanced batches of kubectl, side by side.

use std::{collections::HashMap, time::Duration};

use serde_json::Value;

use super::{
    task::{Landed, Task},
    write::Writer,
};
use crate::{
    cluster::{Dispatched, side_by_side},
    diff::{self, balance},
    engine::plan::{Intended, Item},
    model::{ObjectId, Packed, Result},
    workspace::Event,
};

const LARGEST_BATCH: usize = 500;

/// What one batch wrote, by the tasks' places, and what leaves the rest of it in doubt.
type Sent = (Vec<(usize, Landed)>, Option<Dispatched>);

impl Writer<'_> {
    /// Sends every ready task. Returns the complaint of each batch that failed, and whether the server refused it.
    pub(super) fn dispatch(&self, open: &mut [&mut Task<'_>]) -> Result<Vec<(String, bool)>> {
        let (cluster, manager) = (&self.ceremony.session.cluster, &self.ceremony.manager);
        let ready: Vec<Option<Intended>> = open.iter_mut().map(|task| task.ready.take()).collect();
        let members: Vec<Member<'_>> = open
            .iter()
            .zip(&ready)
            .enumerate()
            .filter_map(|(index, (task, ready))| Some((index, task.item, ready.as_ref()?)))
            .collect();
        let children = cluster.writers();
        let batches = batches(members, children, cluster.round_trip());
        let send = |_, batch: &Vec<Member<'_>>| -> Result<Sent> {
            let ids: Vec<ObjectId> = batch.iter().map(|(_, item, _)| item.id().clone()).collect();
            let objects = batch.iter().map(|(_, item, intended)| {
                (diff::without_paths(&item.to_send(), &intended.yielded), intended.precondition.clone())
            });
            let force = batch.iter().any(|(.., intended)| !intended.change.forced.is_empty());
            let permit = self.ceremony.confirm()?;
            self.about_to_write(ids.clone())?;
            let returned = match cluster.apply(permit, objects, manager, force) {
                Ok(Dispatched::Accepted(returned)) => returned,
                Ok(doubtful) => return Ok((Vec::new(), Some(doubtful))),
                Err(never_sent) => return self.ceremony.log([Event::NoWrite { objects: ids }]).and(Err(never_sent)),
            };
            let mut awaited: HashMap<&ObjectId, _> = batch.iter().map(|member| (member.1.id(), member)).collect();
            let land = |object: Value| {
                let (index, item, _) = awaited.remove(&ObjectId::of(&object))?;
                Some((*index, Landed::of(item, &object, manager)))
            };
            let landed: Vec<(usize, Landed)> = returned.iter().map(Packed::unpack).filter_map(land).collect();
            landed.iter().for_each(|(_, landed)| self.ceremony.progress().written(landed.entry.clone()));
            self.ceremony.log([Event::AppliedPendingVerification {
                objects: landed.iter().map(|(_, landed)| landed.entry.object.clone()).collect(),
            }])?;
            let short =
                Dispatched::Doubtful { complaint: "kubectl did not return it".into(), answered: false, refused: false };
            let doubt = (landed.len() < batch.len()).then_some(short);
            Ok((landed, doubt))
        };
        let results = side_by_side(&batches, children, send).into_iter().collect::<Result<Vec<_>>>()?;
        let places: Vec<Vec<usize>> =
            batches.iter().map(|batch| batch.iter().map(|(index, ..)| *index).collect()).collect();
        let mut complaints = Vec::new();
        for (places, (landed, doubt)) in places.into_iter().zip(results) {
            landed.into_iter().for_each(|(index, landed)| open[index].landed = Some(landed));
            if let Some(Dispatched::Doubtful { complaint, answered, refused }) = doubt {
                places
                    .into_iter()
                    .for_each(|index| open[index].may_have_run |= !answered && open[index].write.ephemeral);
                complaints.push((complaint, refused));
            }
        }
        Ok(complaints)
    }
}

/// A task's place among the open ones, its item, and what is to be sent.
type Member<'a> = (usize, &'a Item<'a>, &'a Intended);

/// With n children, a stage takes n times `CHILD` to start them and an nth of its writes' time: the least is at the
/// square root of their ratio.
fn batches(members: Vec<Member<'_>>, children: usize, round_trip: Duration) -> Vec<Vec<Member<'_>>> {
    const CHILD: Duration = Duration::from_millis(200);
    const WRITE: Duration = Duration::from_millis(5);
    // A self-deleting Job goes alone, so that kubectl's exit status speaks of that Job and nothing else.
    let (alone, together): (Vec<_>, Vec<_>) = members.into_iter().partition(|(_, item, _)| item.is_ephemeral());
    let (forced, plain): (Vec<_>, Vec<_>) =
        together.into_iter().partition(|(.., intended)| !intended.change.forced.is_empty());
    let mut batches: Vec<Vec<Member<'_>>> = alone.into_iter().map(|member| vec![member]).collect();
    for group in [forced, plain] {
        // The server spends about a microsecond on each byte of an object.
        let cost =
            |member: &Member<'_>| (round_trip + WRITE).as_micros() as u64 + member.1.source().to_string().len() as u64;
        let costed: Vec<(u64, Member<'_>)> = group.into_iter().map(|member| (cost(&member), member)).collect();
        let total: u64 = costed.iter().map(|(cost, _)| cost).sum();
        let best = (total / CHILD.as_micros() as u64).isqrt() as usize;
        let count = best.min(children).max(costed.len().div_ceil(LARGEST_BATCH));
        batches.extend(balance(costed, count));
    }
    batches
}
