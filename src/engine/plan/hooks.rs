//! Which of a lock's Helm hooks fire in a ceremony, and in which order.

use std::collections::{HashMap, HashSet};

use super::place::Item;
use crate::{
    cluster::Address,
    diff::{Hook, Rank, Stage, Timing, is_hook_run},
    document::{Action, Entry, Hooks, Kind, Lock, LockRef, Occasion, Plan, State},
    engine::{Session, state::ReleaseState},
    model::{Code, Error, ObjectId, Result},
    release,
};

/// The hook of this name that fires first on this occasion.
fn due<'i, 'a>(item: &'i Item<'a>, occasion: Occasion) -> Option<(&'i Item<'a>, Hook, Timing)> {
    firing(item, occasion).min_by_key(|(_, _, timing)| *timing)
}

fn firing<'i, 'a>(
    item: &'i Item<'a>,
    occasion: Occasion,
) -> impl Iterator<Item = (&'i Item<'a>, Hook, Timing)> {
    let all = [item].into_iter().chain(&item.twins);
    all.filter_map(move |it| Some((it, it.hook?, it.hook?.timing(occasion)?)))
}

/// What holds other objects or data is never deleted as a hook. It stays in the release.
fn may_be_cleaned_up(item: &Item<'_>) -> bool {
    !item.id().is_container() && !item.id().is_claim() && !release::is_marked_to_keep(item.source())
}

/// For a deploy or a rollback. `None` for a lock without hooks.
pub fn decide(
    session: &Session<'_>,
    state: &ReleaseState,
    plan: &Plan,
    lock: &Lock,
    items: &[Item<'_>],
) -> Result<Option<Hooks>> {
    if items
        .iter()
        .all(|item| item.hook.is_none() && item.twins.is_empty())
    {
        return Ok(None);
    }
    let occasion = occasion(session, state, plan, items)?;
    let written: HashMap<&ObjectId, _> = state
        .inventory()
        .iter()
        .map(|entry| (&entry.object, entry.locked.digest))
        .collect();
    let mut hooks = Hooks {
        occasion,
        skipped: Vec::new(),
        temporary: Vec::new(),
        deleted_on_failure: Vec::new(),
        lock: None,
    };
    for item in items.iter().filter(|item| item.hook.is_some()) {
        let id = item.id();
        // Of two hooks with one name, it is not known which one the lock has written.
        let is_from_this_lock =
            written.get(id) == Some(&item.locked.digest) && item.twins.is_empty();
        let is_held_back =
            plan.choices.no_hooks || occasion == Occasion::Repeat && !is_from_this_lock;
        let Some((hook_item, hook, _)) = due(item, occasion).filter(|_| !is_held_back) else {
            hooks.skipped.push(id.clone());
            continue;
        };
        let is_run = is_hook_run(hook_item.source());
        if is_run && firing(item, occasion).count() > 1 {
            return Err(Error::input(
                Code::HelmHook,
                format!("{id} is two Helm hooks that would both run in this ceremony"),
            )
            .hint("give them a name each"));
        }
        // Piped manifests keep their hooks, as they always have.
        if lock.chart.is_some() && may_be_cleaned_up(hook_item) {
            hooks.temporary.extend(hook.temporary.then(|| id.clone()));
            hooks
                .deleted_on_failure
                .extend((hook.deleted_on_failure && is_run).then(|| id.clone()));
        }
    }
    Ok(Some(hooks))
}

fn occasion(
    session: &Session<'_>,
    state: &ReleaseState,
    plan: &Plan,
    items: &[Item<'_>],
) -> Result<Occasion> {
    let status = state.status();
    let last_success = status.succeeded.last().map(|last| &last.lock);
    let chart = plan.lock.as_ref().and_then(|lock| lock.chart.as_ref());
    // Such a lock was read from Helm, which has run its hooks.
    let is_helms_own = plan.choices.from_helm && chart.is_some_and(|chart| chart.inputs.is_none());
    Ok(if plan.kind == Kind::Rollback {
        Occasion::Rollback
    } else if is_helms_own {
        Occasion::Repeat
    } else if !is_installed(session, state)? {
        let is_taken_over = state.inventory().iter().any(Entry::is_helm_record)
            || plan.choices.adopt && runs_already(session, state, items)?;
        if is_taken_over {
            Occasion::Upgrade
        } else {
            Occasion::Install
        }
    } else if status.lock == plan.lock && last_success == plan.lock.as_ref() {
        Occasion::Repeat
    } else {
        Occasion::Upgrade
    })
}

/// Whether `retire --all` has anything left to run delete hooks for.
pub fn has_objects(inventory: &[Entry]) -> bool {
    inventory
        .iter()
        .any(|entry| entry.state != State::Retiring && shows_an_installation(&entry.object))
}

/// For `retire --all`, which leaves nothing behind: every hook that fires is deleted afterwards.
pub fn for_retirement(inventory: &[Entry], named: &LockRef, items: &[Item<'_>]) -> Option<Hooks> {
    let hooks: HashSet<&ObjectId> = items
        .iter()
        .filter(|item| item.hook.is_some())
        .map(Item::id)
        .collect();
    let others: Vec<Entry> = inventory
        .iter()
        .filter(|entry| !hooks.contains(&entry.object))
        .cloned()
        .collect();
    // After a post-delete hook has failed, the turn of those that run before the deletes is past.
    let fires = |item: &&Item<'_>| match due(item, Occasion::Delete) {
        Some((hook, _, Timing::Before)) if is_hook_run(hook.source()) => has_objects(&others),
        Some(_) => may_be_cleaned_up(item),
        None => false,
    };
    let temporary: Vec<ObjectId> = items
        .iter()
        .filter(fires)
        .map(|item| item.id().clone())
        .collect();
    (!temporary.is_empty()).then(|| Hooks {
        occasion: Occasion::Delete,
        skipped: Vec::new(),
        temporary,
        deleted_on_failure: Vec::new(),
        lock: Some(named.clone()),
    })
}

/// Namespaces and CRDs often come before an installation, and outlive it.
fn shows_an_installation(id: &ObjectId) -> bool {
    Stage::of(id) != Stage::Containers
}

/// Whether a deploy has succeeded, or adopted something, since the release was last empty.
pub fn is_installed(session: &Session<'_>, state: &ReleaseState) -> Result<bool> {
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
    items.retain(|item| match hooks.occasion {
        Occasion::Delete => hooks.temporary.contains(item.id()),
        _ => !skipped.contains(item.id()),
    });
    let mut firing = Vec::new();
    for item in &mut items {
        let due = due(item, hooks.occasion).map(|(_, hook, timing)| (hook, timing));
        if let Some((hook, _)) = due
            && item.hook.is_some()
            && let Some(place) = item.twins.iter().position(|twin| twin.hook == Some(hook))
        {
            *item = item.twins.swap_remove(place);
        }
        let comes_first = Rank {
            wave: Rank::GROUNDWORK,
            stage: Stage::Containers,
        };
        // An ordinary object stands in for the hook that has its name, so it has to be there as early as that.
        let stands_in = |timing| timing == Timing::Before || hooks.occasion == Occasion::Delete;
        if item.rank == comes_first {
            item.rank.wave = Rank::BEFORE_HOOKS;
        } else if let Some((hook, timing)) = due
            && (item.hook.is_some() || stands_in(timing))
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
pub fn notes(item: &Item<'_>, hooks: Option<&Hooks>) -> Vec<String> {
    let Some((hook, hooks)) = item.hook.zip(hooks) else {
        return Vec::new();
    };
    let when = if item.rank.wave < Rank::POST_HOOKS {
        "before"
    } else {
        "after"
    };
    let what = if hooks.occasion == Occasion::Delete {
        "the deletes"
    } else {
        "the release's other objects"
    };
    let mut notes = vec![format!(
        "a Helm hook of weight {}: it goes {when} {what}",
        hook.weight
    )];
    if hook.temporary && !hooks.temporary.contains(item.id()) {
        notes.push("Helm would delete it afterwards; here it stays in the release".into());
    }
    notes
}
