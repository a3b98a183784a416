//! What is still to be done of a plan: all of it, or what an earlier attempt left.

use std::collections::{HashMap, HashSet};

use crate::{
    cluster::{Address, Cluster},
    diff,
    document::{Change, Intent, Lock, Plan, Write},
    engine::{
        change_set::Task,
        plan::{Assessor, Item, Outlook, Steady, Verdict},
    },
    model::{ObjectId, Result},
    release::went_stale,
};

/// A lock's objects, each in its place.
#[derive(Clone, Copy)]
pub struct Deploy<'a> {
    pub lock: &'a Lock,
    pub items: &'a [Item<'a>],
    pub assessor: &'a Assessor<'a>,
}

#[derive(Default)]
pub struct Work<'a> {
    /// `None` for a retirement.
    pub deploy: Option<Deploy<'a>>,
    pub tasks: Vec<Task<'a>>,
    pub unchanged: Vec<Steady>,
    /// The planned deletes that an earlier attempt has put behind it.
    pub past_deletes: HashSet<&'a ObjectId>,
}

fn writes_of(intent: &Intent) -> HashMap<&ObjectId, &Write> {
    intent
        .writes
        .iter()
        .map(|write| (&write.object, write))
        .collect()
}

/// The plan was made a moment ago, so its reads and dry runs serve as the writes' preconditions.
pub fn fresh<'a>(
    intent: &'a Intent,
    deploy: Option<Deploy<'a>>,
    outlooks: Vec<Outlook>,
) -> Work<'a> {
    let mut work = Work {
        deploy,
        ..Work::default()
    };
    let (writes, home) = (
        writes_of(intent),
        ObjectId::of_namespace(&intent.release.namespace),
    );
    for (item, outlook) in deploy.iter().flat_map(|deploy| deploy.items).zip(outlooks) {
        match (outlook, writes.get(item.id())) {
            (Outlook::Steady(steady), _) => work.unchanged.push(*steady),
            (Outlook::Changing(intended), Some(write)) => {
                let reviewed = intended.change.clone();
                // The home namespace was created before the head, so it has to be read again.
                let is_ready = reviewed.deferred.is_none() && *item.id() != home;
                work.tasks.push(Task {
                    item,
                    write,
                    reviewed,
                    ready: is_ready.then_some(intended),
                    may_have_run: false,
                });
            }
            (Outlook::Changing(_), None) => {}
        }
    }
    work
}

/// No write is ready: each has landed, is still the reviewed change, or will fail the ceremony.
/// `may_have_sent` tells what the earlier attempts may have written.
pub fn resumed<'a>(
    cluster: &Cluster,
    intent: &'a Intent,
    plan: &Plan,
    deploy: Option<Deploy<'a>>,
    may_have_sent: impl Fn(&ObjectId) -> bool,
) -> Result<Work<'a>> {
    let mut work = Work {
        deploy,
        past_deletes: past_deletes(cluster, intent)?,
        ..Work::default()
    };
    let Some(Deploy {
        items, assessor, ..
    }) = deploy
    else {
        return Ok(work);
    };
    let writes = writes_of(intent);
    let changes: HashMap<&ObjectId, &Change> = plan
        .changes
        .iter()
        .map(|change| (&change.object, change))
        .collect();
    let mut others: Vec<&Item<'_>> = Vec::new();
    for item in items {
        match writes.get(item.id()).zip(changes.get(item.id())) {
            Some((write, change)) => {
                let may_have_run = write.ephemeral && may_have_sent(item.id());
                work.tasks.push(Task {
                    item,
                    write,
                    reviewed: (*change).clone(),
                    ready: None,
                    may_have_run,
                });
            }
            None => others.push(item),
        }
    }
    let addresses: Vec<&Address> = others.iter().map(|item| &item.address).collect();
    let unchanged = cluster.read_each(&addresses, |index, live| {
        let item = others[index];
        match assessor
            .assess(item, live.map_err(|fault| item.error(&fault))?)?
            .verdict
        {
            Verdict::Steady(steady) => Ok(*steady),
            Verdict::Rejected(fault, _) => Err(item.error(&fault)),
            Verdict::Changing(_) => Err(went_stale(format!(
                "{} has drifted since it was planned as unchanged",
                item.id()
            ))),
        }
    });
    work.unchanged = unchanged.into_iter().collect::<Result<_>>()?;
    Ok(work)
}

/// The objects whose replacement is there already, and the resources whose CRD is gone or going. Neither can be
/// deleted or asked about any more.
fn past_deletes<'a>(cluster: &Cluster, intent: &'a Intent) -> Result<HashSet<&'a ObjectId>> {
    let (writes, manager, mut past) = (
        writes_of(intent),
        intent.release.field_manager(),
        HashSet::new(),
    );
    for tombstone in &intent.tombstones {
        let is_replaced = writes.contains_key(&tombstone.object);
        if !is_replaced && tombstone.proof.defines.is_none() {
            continue;
        }
        let address = cluster
            .discovery()?
            .address(&tombstone.object, &tombstone.api_version)?;
        let now = cluster
            .read(&address)?
            .map(|live| diff::footprint(&live, &manager));
        if is_replaced
            && now
                .as_ref()
                .is_some_and(|now| now.uid != tombstone.uid && now.managed)
        {
            past.insert(&tombstone.object);
        } else if now.is_none_or(|now| now.uid == tombstone.uid && now.terminating) {
            past.extend(
                intent
                    .tombstones
                    .iter()
                    .map(|other| &other.object)
                    .filter(|id| tombstone.contains(id)),
            );
        }
    }
    Ok(past)
}
