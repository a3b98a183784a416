//! Whether a plan and its lock may be stored in the cluster. Storing must not widen who can read a Secret, and must not
//! break a deploy that works without it.

use serde_json::Value;

use super::{place::Item, quota};
use crate::{
    cluster::{Cluster, RecordInfo, RecordKind, Resource, purge_command, side_by_side},
    document::{
        Action, Lock, Plan, ReleaseStatus, Storage,
        policy::{Assertion, LockPlace, Policy},
    },
    engine::{archive::is_stored, session::Session},
    model::{Code, ObjectId, Result},
    release::retention,
};

/// Fills in `plan.storage`, adds the warnings on what is stored, and returns the plans and locks that are there already.
pub fn decide(
    session: &Session<'_>,
    status: &ReleaseStatus,
    plan: &mut Plan,
    lock: Option<&Lock>,
    items: &[Item<'_>],
) -> Result<Vec<RecordInfo>> {
    let cluster = &session.cluster;
    let history = Policy::history_of(plan.policy.as_ref());
    let (before, after) = (
        Policy::history_of(status.policy.as_ref())
            .keep
            .unwrap_or_default(),
        history.keep.unwrap_or_default(),
    );
    if plan.base.generation > 0 && retention::may_keep_less(before, after) {
        plan.warnings.push(format!(
            "history.keep changes from {before} to {after}, and any older receipts are then deleted: `history --export` saves them"
        ));
    }
    let find_obstacle = || match history.locks {
        Some(LockPlace::Workspace) => Ok(Some("the policy has `history.locks: workspace`".into())),
        _ => missing_right(cluster, &plan.release.namespace),
    };
    let (quotas, (records, obstacle)) = cluster.both(
        || quota::in_force(cluster, &plan.release.namespace),
        || cluster.both(|| cluster.secret_records(&plan.release), find_obstacle),
    );
    let (records, mut obstacle) = match (records, obstacle?) {
        (Ok(records), obstacle) => (records, obstacle),
        (Err(error), _) if error.code != Code::Forbidden => return Err(error),
        (Err(_), obstacle) => (
            Vec::new(),
            obstacle.or_else(|| Some(may_not("list", &plan.release.namespace))),
        ),
    };
    if obstacle.is_none() {
        obstacle = quota::too_tight_for_secrets(cluster, quotas, plan, items, records.len());
    }
    let mut storage = obstacle.map_or(
        Storage {
            plan: true,
            lock: plan.lock.is_some(),
            why_not: None,
        },
        Storage::neither,
    );
    let home = &plan.release.namespace;
    if let Some(secret) = lock.and_then(|lock| secret_from_elsewhere(lock, home))
        && storage.lock
        && history.locks != Some(LockPlace::Cluster)
    {
        storage.lock = false;
        storage.why_not = Some(format!(
            "it would show {secret} to whoever reads Secrets in {home}; `history.locks: cluster` in the policy allows that"
        ));
    }
    if plan
        .lock
        .as_ref()
        .is_some_and(|lock| is_stored(&records, lock.digest))
    {
        storage.lock = true;
    }
    if storage.plan && storage.lock {
        storage.why_not = None;
    }
    plan.storage = Some(storage);
    let warnings = values_left_behind(session, plan, &records)?;
    plan.warnings.extend(warnings);
    if let Some(fallback) = &plan.fallback
        && !is_stored(&records, fallback.digest)
        && !is_stored(&records, fallback.origin())
    {
        plan.warnings.push(format!(
            "--rollback-on-failure restores lock {fallback}, which is not stored in the cluster: this plan applies only from a workspace that has it"
        ));
    }
    Ok(records)
}

/// The whole lock counts: a hook that this plan skips is stored too, and so is the value that a check expects.
fn secret_from_elsewhere(lock: &Lock, home: &str) -> Option<String> {
    let is_elsewhere = |namespace: &str| !namespace.is_empty() && namespace != home;
    let mut ids = lock.objects.iter().map(ObjectId::of);
    if let Some(id) = ids.find(|id| id.is_secret() && is_elsewhere(&id.namespace)) {
        return Some(id.to_string());
    }
    let mut masked = lock
        .masked
        .iter()
        .map(|field| ObjectId::of(&lock.objects[field.object]));
    if let Some(id) = masked.find(|id| is_elsewhere(&id.namespace)) {
        return Some(format!("the decrypted values in {id}"));
    }
    let policy = lock.policy.as_ref()?;
    let assertions = policy.requires.iter().chain(&policy.checks);
    assertions
        .filter_map(Assertion::expected_secret_namespace)
        .find(|namespace| is_elsewhere(namespace))
        .map(|namespace| format!("what the policy expects of a Secret in {namespace}"))
}

fn may_not(verb: &str, home: &str) -> String {
    format!("you may not {verb} Secrets in {home}")
}

/// Whoever stores must be able to trim as well.
fn missing_right(cluster: &Cluster, home: &str) -> Result<Option<String>> {
    const VERBS: [&str; 3] = ["get", "create", "delete"];
    let secrets = Resource::secrets();
    let answers = side_by_side(&VERBS, cluster.concurrency, |_, verb| {
        cluster.require(verb, &secrets, home, "", "")
    });
    for (verb, answer) in VERBS.into_iter().zip(answers) {
        match answer {
            Err(error) if error.code == Code::Forbidden => return Ok(Some(may_not(verb, home))),
            answer => answer?,
        }
    }
    Ok(None)
}

/// Deleting a Secret does not take its value out of the locks that were stored with it.
fn values_left_behind(
    session: &Session<'_>,
    plan: &Plan,
    records: &[RecordInfo],
) -> Result<Vec<String>> {
    let release = &plan.release;
    let locks: Vec<&RecordInfo> = records
        .iter()
        .filter(|record| record.kind == RecordKind::Lock && record.is_first())
        .collect();
    if plan.choices.retire_all && !locks.is_empty() {
        if let Some(obstacle) = missing_right(&session.cluster, &release.namespace)? {
            return Ok(vec![format!(
                "the {} lock(s) stored in the cluster may stay, as {obstacle}. To purge them, have someone run `{}`",
                locks.len(),
                purge_command(release, &session.pin.context, &[])
            )]);
        }
        return Ok(vec![format!(
            "the {} lock(s) stored in the cluster are purged, so a rollback afterwards needs a lock's file",
            locks.len()
        )]);
    }
    let mut deleted: Vec<(&ObjectId, Vec<u64>)> = (plan.retirements.iter())
        .filter(|removal| removal.object.is_secret() && removal.action == Action::Delete)
        .map(|removal| (&removal.object, Vec::new()))
        .collect();
    if deleted.is_empty() {
        return Ok(Vec::new());
    }
    for record in locks {
        let lock = match session.cluster.record::<Lock>(release, record.digest) {
            Err(error) if error.code == Code::Forbidden => None,
            found => found?,
        };
        for (secret, generations) in &mut deleted {
            let is_it = |object: &Value| {
                let mut id = ObjectId::of(object);
                if id.namespace.is_empty() {
                    id.namespace.clone_from(&release.namespace);
                }
                id == **secret
            };
            // One that cannot be read may hold it.
            if lock
                .as_ref()
                .is_none_or(|lock| lock.document.objects.iter().any(is_it))
            {
                generations.push(record.generation);
            }
        }
    }
    deleted.retain(|(_, generations)| !generations.is_empty());
    let warning = |(secret, mut generations): (&ObjectId, Vec<u64>)| {
        generations.sort_unstable();
        let numbers: Vec<String> = generations.iter().map(u64::to_string).collect();
        format!(
            "the stored locks of generation(s) {} still hold the value of {secret}. To purge them, and give up rolling back to them, run `{}`",
            numbers.join(", "),
            purge_command(release, &session.pin.context, &generations)
        )
    };
    Ok(deleted.into_iter().map(warning).collect())
}
