//! Sending a stage's writes: balanced batches of kubectl, side by side.

use std::{collections::HashMap, time::Duration};

use super::landed::Landed;
use crate::{
    cluster::{Dispatched, side_by_side},
    diff::balance,
    engine::{
        ceremony::Ceremony,
        plan::{Intended, Item},
    },
    model::{ObjectId, Packed, Result},
    workspace::Event,
};

const LARGEST_BATCH: usize = 500;

/// An object that is ready to be sent.
pub struct Member<'a> {
    pub item: &'a Item<'a>,
    pub intended: Box<Intended>,
}

/// What came of one batch.
pub struct Sent {
    pub objects: Vec<ObjectId>,
    pub result: Result<Reply>,
}

#[derive(Default)]
pub struct Reply {
    pub landed: Vec<Landed>,
    /// Why the rest of the batch is in doubt.
    pub doubt: Option<Doubt>,
}

pub struct Doubt {
    pub complaint: String,
    /// The server answered, so what it turned down was not written.
    pub answered: bool,
    /// It turned something down for good.
    pub refused: bool,
}

pub fn dispatch(ceremony: &Ceremony<'_>, members: Vec<Member<'_>>) -> Vec<Sent> {
    let cluster = &ceremony.session.cluster;
    let children = cluster.writers();
    side_by_side(
        &batches(members, children, cluster.round_trip()),
        children,
        |_, batch| {
            let objects: Vec<ObjectId> = batch
                .iter()
                .map(|member| member.item.id().clone())
                .collect();
            Sent {
                result: send(ceremony, batch, &objects),
                objects,
            }
        },
    )
}

fn send(ceremony: &Ceremony<'_>, batch: &[Member<'_>], ids: &[ObjectId]) -> Result<Reply> {
    let objects = batch.iter().map(|Member { item, intended }| {
        (
            intended.yielded.applied_to(item.to_send()),
            intended.precondition.clone(),
        )
    });
    let force = batch.iter().any(Member::is_forced);
    let permit = ceremony.confirm()?;
    ceremony.log([Event::WriteOutcomeUnknown {
        objects: ids.to_vec(),
    }])?;
    let returned = match ceremony
        .session
        .cluster
        .apply(permit, objects, &ceremony.manager, force)
    {
        Ok(Dispatched::Accepted(returned)) => returned,
        Ok(Dispatched::Doubtful {
            complaint,
            answered,
            refused,
        }) => {
            return Ok(Reply {
                landed: Vec::new(),
                doubt: Some(Doubt {
                    complaint,
                    answered,
                    refused,
                }),
            });
        }
        Err(never_sent) => {
            return ceremony
                .log([Event::NoWrite {
                    objects: ids.to_vec(),
                }])
                .and(Err(never_sent));
        }
    };
    let mut awaited: HashMap<&ObjectId, &Item<'_>> = batch
        .iter()
        .map(|member| (member.item.id(), member.item))
        .collect();
    let mut reply = Reply::default();
    for object in returned.iter().map(Packed::unpack) {
        reply.landed.extend(
            awaited
                .remove(&ObjectId::of(&object))
                .map(|item| Landed::of(item, &object, &ceremony.manager)),
        );
    }
    if !awaited.is_empty() {
        reply.doubt = Some(Doubt {
            complaint: "kubectl did not return it".into(),
            answered: false,
            refused: false,
        });
    }
    let objects = reply
        .landed
        .iter()
        .map(|landed| landed.entry.object.clone())
        .collect();
    ceremony.log([Event::AppliedPendingVerification { objects }])?;
    Ok(reply)
}

impl Member<'_> {
    fn is_forced(&self) -> bool {
        !self.intended.change.forced.is_empty()
    }
}

/// With n children, a stage takes n times a child's start and an nth of its writes' time: the least is at the square
/// root of their ratio.
fn batches(
    members: Vec<Member<'_>>,
    children: usize,
    round_trip: Duration,
) -> Vec<Vec<Member<'_>>> {
    const CHILD: Duration = Duration::from_millis(40);
    // A write takes the server about 5 ms, but a busy server gains little from more writers. Waiting for a link does.
    const WRITE: Duration = Duration::from_millis(1);
    // A self-deleting Job goes alone, so that kubectl's exit status speaks of that Job and nothing else.
    let (alone, together): (Vec<_>, Vec<_>) = members
        .into_iter()
        .partition(|member| member.item.is_ephemeral());
    let (forced, plain): (Vec<_>, Vec<_>) = together.into_iter().partition(Member::is_forced);
    let mut batches: Vec<Vec<Member<'_>>> = alone.into_iter().map(|member| vec![member]).collect();
    for group in [forced, plain] {
        // Each 5,000 bytes of an object cost the server as much as another write.
        let cost = |member: &Member<'_>| {
            let bytes = member.item.source().to_string().len() as u64;
            (round_trip + WRITE).as_micros() as u64 + bytes / 5
        };
        let costed: Vec<(u64, Member<'_>)> = group
            .into_iter()
            .map(|member| (cost(&member), member))
            .collect();
        let total: u64 = costed.iter().map(|(cost, _)| cost).sum();
        let best = (total / CHILD.as_micros() as u64).isqrt() as usize;
        let count = best.min(children).max(costed.len().div_ceil(LARGEST_BATCH));
        batches.extend(balance(costed, count));
    }
    batches
}
