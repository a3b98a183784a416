//! From a checked proposal to a held head: authorise, store the intent, take the head.

use jiff::Timestamp;
use serde_json::json;

use super::{
    archive,
    ceremony::{Candidate, Ceremony, new_id},
    options::RunOptions,
    plan::{Item, Outlook, Proposal, quota},
    session::Session,
    state::ReleaseState,
};
use crate::{
    cluster::{Address, Dispatched, Permit, Precondition, Resource},
    diff,
    document::{
        Action, Authorisation, BreakGlass, Document, EarlierHistory, EarlierReceipt, Index, Intent,
        Lock, Plan, PlanRef, Retirement, Stored, Write,
    },
    model::{Code, Error, ObjectId, Result},
    policy, release, signing,
};

/// Refuses a plan that the rules, or these options, do not allow.
pub fn authorise(plan: &Stored<Plan>, options: &RunOptions, actor: &str) -> Result<Authorisation> {
    let retires = plan
        .retirements
        .iter()
        .any(|removal| !is_helms(plan, removal));
    if !options.wait && plan.lock.is_some() && retires {
        return Err(Error::refused(
            Code::NeedsWait,
            "this plan retires objects once the rollout is proved, and --no-wait proves none",
        )
        .hint("leave out --no-wait, or plan with --keep-removed and run `retire` later"));
    }
    let (recorded_rules, proposed_rules, at) = (
        plan.recorded_rules.clone(),
        plan.proposed_rules(),
        Timestamp::now(),
    );
    let rules = [&recorded_rules, &proposed_rules];
    let index = (options.index.as_ref()).filter(|index| index.lists(plan.digest()));
    let granted = policy::authorise(
        &rules,
        &index.map_or(plan.digest(), |index| index.digest()),
        &options.approvals,
        at,
        options.break_glass.is_some(),
        !options.wait,
    );
    let broke_glass = options.break_glass.is_some();
    let not_separate = policy::check_known(&rules, options.key(), at)
        .and_then(|()| {
            policy::check_separate(
                &rules,
                &options.approvals,
                &Vec::from_iter(options.key()),
                at,
            )
        })
        .err();
    let waivable = [
        unmet_gates(plan, &options.earlier, at),
        Vec::from_iter(not_separate.clone()),
    ]
    .concat();
    // Its reason stands in the receipt only if the glass really had to be broken.
    let is_waiving = broke_glass
        && (!waivable.is_empty() || granted.as_ref().is_ok_and(|it| !it.waived.is_empty()));
    let mut problems = if broke_glass {
        Vec::new()
    } else {
        waivable.clone()
    };
    problems.extend(granted.clone().err());
    problems.extend(policy::unmet_requirements(
        &rules,
        &options.remarks,
        options.key().is_some(),
        is_waiving,
    ));
    Error::all(problems)?;
    let mut granted = granted?;
    granted
        .waived
        .extend(waivable.into_iter().map(|it| it.message));
    if plan.choices.change_rules
        && let Some(shortfall) = granted.shortfall.or(not_separate)
    {
        return Err(shortfall
            .about("this plan has --change-rules, so break-glass cannot stand in for its approvals")
            .hint("collect the approvals, or plan without --change-rules, which keeps the recorded rules"));
    }
    let applier = options
        .key()
        .filter(|_| policy::is_separate(&rules))
        .and_then(signing::key_text);
    let needed = if granted.waived.is_empty() {
        None
    } else {
        options.break_glass.clone()
    };
    Ok(Authorisation {
        at: Some(at),
        recorded_rules,
        proposed_rules,
        approvals: options.approvals.clone(),
        approvers: granted.approvers.iter().map(ToString::to_string).collect(),
        applier,
        break_glass: needed.map(|reason| BreakGlass {
            reason,
            actor: actor.into(),
            at,
            waived: granted.waived,
        }),
        declared_by: None,
        changes_rules: plan.choices.change_rules,
        index: index
            .filter(|_| !options.approvals.is_empty())
            .map(|index| Index::clone(index)),
        promotion: plan.gated.then(|| for_the_record(&options.earlier)),
    })
}

pub fn unmet_gates(plan: &Plan, earlier: &[EarlierHistory], now: Timestamp) -> Vec<Error> {
    if !plan.gated {
        return Vec::new();
    }
    let rules = [&plan.recorded_rules, &plan.proposed_rules()];
    policy::unmet_gates(&rules, plan.candidate(), earlier, now)
}

fn for_the_record(earlier: &[EarlierHistory]) -> Vec<EarlierHistory> {
    let mut earlier = earlier.to_vec();
    for history in &mut earlier {
        let receipts = history.receipts.drain(..);
        history.receipts = receipts.map(EarlierReceipt::without_parts).collect();
    }
    earlier
}

/// Helm's release Secrets are simply left when nothing is waited for.
fn is_helms(plan: &Plan, removal: &Retirement) -> bool {
    plan.choices.from_helm && removal.object.is_helm_record()
}

/// `declared` is the authorisation of a rollback that another plan declared.
pub fn begin<'a>(
    session: &'a Session<'a>,
    state: &ReleaseState,
    plan: &Stored<Plan>,
    lock: Option<&Stored<Lock>>,
    proposal: &Proposal<'_>,
    declared: Option<Authorisation>,
    options: &'a RunOptions,
) -> Result<Ceremony<'a>> {
    let actor = session.cluster.actor()?;
    let authorisation = declared.map_or_else(|| authorise(plan, options, &actor), Ok)?;
    let (cluster, release, ceremony) = (&session.cluster, &plan.release, new_id()?);
    let write = |(item, outlook): (&Item<'_>, &Outlook)| {
        let Outlook::Changing(intended) = outlook else {
            return None;
        };
        let action = intended.change.action;
        let mut reading = intended.reading.clone();
        reading
            .iter_mut()
            .for_each(|reading| reading.ceremony = ceremony.clone());
        Some(Write {
            object: item.id().clone(),
            api_version: item.api_version().into(),
            action,
            locked: item.locked.clone(),
            before: intended.before.clone(),
            expected: intended.expected,
            reading,
            ephemeral: item.is_ephemeral() && action.creates(),
        })
    };
    let mut intent = Intent {
        schema: Intent::SCHEMA.into(),
        release: release.clone(),
        kind: plan.kind,
        base: plan.base,
        predecessor: state.taking_over(),
        inherited: state
            .inherited
            .iter()
            .flat_map(|takeover| takeover.inventory.clone())
            .collect(),
        started_at: Timestamp::now(),
        plan: Some(PlanRef {
            digest: plan.digest(),
            created_at: plan.created_at,
        }),
        // The reviewed plan may name the same lock in another file.
        lock: proposal.plan.lock.clone(),
        commit: proposal.plan.commit.clone(),
        interrupted_lock: None,
        policy: plan.policy.clone(),
        project: plan.project.clone(),
        wait: options.wait,
        remarks: options.remarks.clone(),
        authorisation,
        writes: proposal
            .items
            .iter()
            .zip(&proposal.outlooks)
            .filter_map(write)
            .collect(),
        removals: proposal
            .plan
            .removals()
            .filter(|removal| options.wait || !is_helms(plan, removal))
            .cloned()
            .collect(),
        temporary_hooks: proposal.plan.temporary_hooks().to_vec(),
        tombstones: Vec::new(),
        kept: Vec::new(),
        dropped: Vec::new(),
        restored: proposal.restored.clone(),
        ceremony,
    };
    release::tombstones::add_departures(
        &mut intent,
        &proposal.plan,
        state.inventory(),
        &proposal.successors,
    );
    let intent = Stored::new(intent)?;
    let candidate = Candidate::prepare(session, &intent, actor, options)?;
    let next = release::take(state.head(), release, plan.base, candidate.holder(&intent))?;
    cluster.check_stop()?;
    quota::check_in_force(cluster, state, &proposal.plan)?;
    create_home(session, proposal)?;
    let allowed = proposal.plan.storage.clone().unwrap_or_default();
    let (storage, intent_stored) = cluster.both(
        || archive::store(session, plan, lock, &allowed, &proposal.stored),
        || {
            cluster.store(
                release,
                plan.base.generation.saturating_add(1),
                &intent,
                None,
            )
        },
    );
    intent_stored?;
    let mut ceremony = candidate
        .seize(session, state, &state.slot, next, &intent, options)
        .inspect_err(|error| {
            // The plan and the lock may be the winner's too, so they are left to be trimmed.
            if [Code::HeadHeld, Code::StalePlan].contains(&error.code)
                && let Ok(mut records) = cluster.records(release)
            {
                records.retain(|record| record.digest == intent.digest());
                cluster.discard(release, &records).ok();
            }
        })?;
    ceremony.storage = Some(storage);
    ceremony.purges_locks = plan.choices.retire_all;
    Ok(ceremony)
}

/// The head lives in the home namespace, so that alone is written before the head is taken.
fn create_home(session: &Session<'_>, proposal: &Proposal<'_>) -> Result<()> {
    let (plan, cluster) = (&proposal.plan, &session.cluster);
    let (id, manager) = (
        ObjectId::of_namespace(&plan.release.namespace),
        plan.release.field_manager(),
    );
    let in_lock = plan
        .changes
        .iter()
        .any(|change| change.object == id && change.action == Action::Create);
    let object = match proposal.items.iter().find(|item| *item.id() == id) {
        Some(item) if in_lock => item.to_send(),
        _ if plan.creates_namespace => diff::with_a_field(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": id.name}}),
        ),
        _ => return Ok(()),
    };
    let sent = cluster.apply(
        Permit::to_create_the_home_namespace(&cluster.clock),
        [(object, Precondition::Absent)],
        &manager,
        false,
    )?;
    let Dispatched::Doubtful { complaint, .. } = sent else {
        return Ok(());
    };
    match cluster.read(&Address {
        id: id.clone(),
        resource: Resource::core("Namespace", "namespaces", false),
    })? {
        Some(live) if !in_lock || diff::footprint(&live, &manager).managed => Ok(()),
        Some(_) => Err(release::stale(format!(
            "{id} was created by someone else meanwhile"
        ))),
        None => Err(Error::refused(
            Code::Rejected,
            format!("{id} could not be created: {complaint}"),
        )
        .hint("try again")),
    }
}
