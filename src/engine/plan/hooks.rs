//! Which of a lock's Helm hooks fire in a ceremony, and in which order.

use std::collections::{HashMap, HashSet};

use super::place::Item;
use crate::{
    cluster::Address,
    diff::{Rank, Stage, Timing, is_hook_run},
    document::{Action, Hooks, Kind, Occasion, Plan},
    engine::{Session, state::ReleaseState},
    model::{Error, ObjectId, Result},
};

/// `None` for a lock without hooks.
pub fn decide(
    session: &Session<'_>,
    state: &ReleaseState,
    plan: &Plan,
    items: &[Item<'_>],
) -> Result<Option<Hooks>> {
    if items.iter().all(|item| item.hook.is_none()) {
        return Ok(None);
    }
    let status = state.status();
    let occasion = if plan.kind == Kind::Rollback {
        Occasion::Rollback
    } else if !is_installed(session, state)? {
        if plan.choices.adopt && runs_already(session, state, items)? {
            Occasion::Upgrade
        } else {
            Occasion::Install
        }
    } else if status.lock == plan.lock
        && status.succeeded.last().map(|last| &last.lock) == plan.lock.as_ref()
    {
        Occasion::Repeat
    } else {
        Occasion::Upgrade
    };
    let written: HashMap<&ObjectId, _> = state
        .inventory()
        .iter()
        .map(|entry| (&entry.object, entry.locked.digest))
        .collect();
    let is_skipped = |item: &&Item<'_>| {
        let from_this_lock = || written.get(item.id()) == Some(&item.locked.digest);
        item.hook.is_some_and(|hook| {
            hook.timing(occasion).is_none() || occasion == Occasion::Repeat && !from_this_lock()
        })
    };
    let skipped = items
        .iter()
        .filter(is_skipped)
        .map(|item| item.id().clone())
        .collect();
    Ok(Some(Hooks { occasion, skipped }))
}

/// Namespaces and CRDs often come before an installation, and outlive it.
fn shows_an_installation(id: &ObjectId) -> bool {
    Stage::of(id) != Stage::Containers
}

/// Whether a deploy has succeeded, or adopted something, since the release was last empty.
fn is_installed(session: &Session<'_>, state: &ReleaseState) -> Result<bool> {
    let mut answer = None;
    state.walk(session, |receipt| {
        let adopted = receipt
            .objects
            .iter()
            .any(|it| it.action == Action::Adopt && shows_an_installation(&it.object));
        if !receipt
            .inventory
            .iter()
            .any(|entry| shows_an_installation(&entry.object))
        {
            answer = Some(false);
        } else if adopted || receipt.lock.is_some() && receipt.outcome.is_success() {
            answer = Some(true);
        }
        Ok(answer.is_none())
    })?;
    Ok(answer.unwrap_or_else(|| !state.status().succeeded.is_empty()))
}

/// Whether another tool has installed the chart, so that its install hooks have had their turn.
fn runs_already(session: &Session<'_>, state: &ReleaseState, items: &[Item<'_>]) -> Result<bool> {
    let discovery = session.cluster.discovery()?;
    let ours: HashSet<&ObjectId> = state
        .inventory()
        .iter()
        .map(|entry| &entry.object)
        .collect();
    let addresses: Vec<&Address> = (items.iter())
        .filter(|item| {
            item.hook.is_none() && shows_an_installation(item.id()) && !ours.contains(item.id())
        })
        .filter(|item| {
            discovery
                .exact(item.api_version(), &item.id().kind)
                .is_some()
        })
        .map(|item| &item.address)
        .collect();
    let found = session.cluster.read_each(&addresses, |_, live| {
        live.map(|live| live.is_some()).map_err(Error::from)
    });
    Ok(found
        .into_iter()
        .collect::<Result<Vec<bool>>>()?
        .contains(&true))
}

/// Leaves out the skipped hooks, and gives the others their waves. As in Helm they go by weight, and Jobs of one
/// weight run one after another, by name.
pub fn arrange<'a>(mut items: Vec<Item<'a>>, hooks: Option<&Hooks>) -> Vec<Item<'a>> {
    let Some(hooks) = hooks else { return items };
    let skipped: HashSet<&ObjectId> = hooks.skipped.iter().collect();
    items.retain(|item| !skipped.contains(item.id()));
    let mut firing = Vec::new();
    for item in &mut items {
        if item.rank
            == (Rank {
                wave: Rank::GROUNDWORK,
                stage: Stage::Containers,
            })
        {
            item.rank.wave = Rank::BEFORE_HOOKS;
        } else if let Some((hook, timing)) = item
            .hook
            .and_then(|hook| Some((hook, hook.timing(hooks.occasion)?)))
        {
            let run =
                is_hook_run(item.source()).then(|| (item.id().name.clone(), item.id().clone()));
            firing.push(((timing, hook.weight, run), &mut item.rank));
        }
    }
    firing.sort_by(|(a, _), (b, _)| a.cmp(b));
    for (turn, together) in (0..).zip(firing.chunk_by_mut(|(a, _), (b, _)| a == b)) {
        for ((timing, ..), rank) in together {
            rank.wave = turn
                + if *timing == Timing::Before {
                    Rank::PRE_HOOKS
                } else {
                    Rank::POST_HOOKS
                };
        }
    }
    items
}

/// What a reviewer should know of a hook that is written.
pub fn notes(item: &Item<'_>) -> Vec<String> {
    let Some(hook) = item.hook else {
        return Vec::new();
    };
    let when = if item.rank.wave < Rank::POST_HOOKS {
        "before"
    } else {
        "after"
    };
    let mut notes = vec![format!(
        "a Helm hook of weight {}: it goes {when} the release's other objects",
        hook.weight
    )];
    notes.extend(
        hook.temporary
            .then(|| "Helm would delete it afterwards; here it stays in the release".into()),
    );
    notes
}
