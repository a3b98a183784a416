//! Planning removals: only from the inventory, by uid, with our field manager, and never by label.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{absence::unpinned_probe, census::Census, owed, protect, referrers};
use crate::{
    cluster::{Address, Lookup, side_by_side},
    diff::{self, Drift, FieldPath},
    document::{Action, Entry, Kind, Plan, Retirement, Sighting, condensed},
    engine::{Session, plan::Item, state::ReleaseState},
    model::{Code, Digest, Error, Json, ObjectId, Release, Result},
    policy,
};

/// A removal, with the names of the claims that its pods use or the prefixes of those that it makes.
struct Looked {
    removal: Retirement,
    address: Address,
    claims: Vec<String>,
    claim_prefixes: Vec<String>,
}

/// The removals of `leaving` and `replaced`, or every problem with them.
pub fn plan(
    session: &Session<'_>,
    state: &ReleaseState,
    plan: &mut Plan,
    leaving: &[&Entry],
    replaced: &[&Entry],
    items: &[Item<'_>],
) -> Result<Vec<Retirement>, Vec<Error>> {
    let lingering = match plan.kind == Kind::Retire && plan.choices.retire_all && !plan.choices.orphan {
        true => super::lingering(&session.cluster, state.status().lingering).map_err(|error| vec![error])?,
        false => Vec::new(),
    };
    let gone: HashSet<&ObjectId> = plan.forgotten.iter().collect();
    let is_owed = |entry: &&Entry| gone.contains(&entry.object) && owed::is_repeated(plan, entry);
    let owed: Vec<&Entry> = state.inventory().iter().filter(is_owed).collect();
    if !owed.is_empty() {
        plan.warnings.push(format!("{} object(s) retired earlier are forgotten only once proved absent", owed.len()));
    }
    let mut found = unpinned_probes(session, plan, [leaving, &owed].concat());
    if leaving.is_empty() && replaced.is_empty() {
        let unproved = |seen: &Sighting| {
            Error::refused(
                Code::AbsenceUnproved,
                format!("{} should have gone with an earlier retirement, and is still there", seen.object),
            )
            .hint("see to whatever holds it, then run this again")
        };
        found.extend(lingering.iter().map(unproved));
        return if found.is_empty() { Ok(Vec::new()) } else { Err(found) };
    }
    let entries = [leaving, replaced].concat();
    let looks = look_at_each(session, plan, &entries).map_err(|error| vec![error])?;
    let (looked, problems): (Vec<_>, Vec<_>) = looks.into_iter().partition(Result::is_ok);
    let looked: Vec<Looked> = looked.into_iter().flatten().collect();

    let going: HashSet<&ObjectId> = leaving.iter().map(|entry| &entry.object).chain(&plan.forgotten).collect();
    let old: Vec<&Entry> = state.inventory().iter().filter(|entry| !going.contains(&entry.object)).collect();
    let staying: HashSet<&ObjectId> = old.iter().map(|entry| &entry.object).chain(items.iter().map(Item::id)).collect();
    found.extend(problems.into_iter().filter_map(Result::err));
    if let Some(policy) = plan.policy.as_ref().filter(|_| !leaving.is_empty()) {
        let locked = old.iter().map(|entry| &entry.locked).chain(items.iter().map(|item| &item.locked));
        let images: Vec<String> = locked.flat_map(|locked| locked.images.clone()).collect();
        let leaving: Vec<_> = leaving.iter().map(|entry| (entry.object.clone(), entry.locked.images.clone())).collect();
        found.extend(policy::check_retirement(policy, &leaving, &images));
    }
    let surveyed = match plan.choices.orphan {
        true => check_orphans(session, looked),
        false => survey(session, plan, looked, &staying),
    };
    let (mut removals, warnings, problems) = surveyed.map_err(|error| vec![error])?;
    // Retiring everything has to prove these gone as well.
    if let Some(last) = removals.last_mut() {
        last.dependants.extend(lingering);
    }
    found.extend(problems);
    plan.warnings.extend(warnings);
    if found.is_empty() { Ok(removals) } else { Err(found) }
}

fn unpinned_probes(session: &Session<'_>, plan: &Plan, to_prove: Vec<&Entry>) -> Vec<Error> {
    if to_prove.is_empty() || plan.choices.orphan {
        return Vec::new();
    }
    let probes = owed::absence_of(plan.policy.as_ref(), to_prove).probes;
    probes.iter().filter(|name| !session.pin.probes.contains_key(*name)).map(|name| unpinned_probe(name)).collect()
}

/// What a reviewer saw of an object that is to go: not what controllers add and take away in the meantime.
pub(super) fn content_digest(live: &Value) -> Digest {
    let mut content = diff::masked(&diff::content(live));
    for field in ["finalizers", "deletionTimestamp", "deletionGracePeriodSeconds"] {
        FieldPath::of(&["metadata", field]).remove(&mut content);
    }
    if diff::managers(live).any(|entry| entry["subresource"] == "scale") {
        FieldPath::of(&["spec", "replicas"]).remove(&mut content);
    }
    Digest::of_json(&content)
}

fn look_at_each(session: &Session<'_>, plan: &Plan, entries: &[&Entry]) -> Result<Vec<Result<Looked>>> {
    let names = entries.iter().map(|entry| (&entry.object, &entry.api_version));
    session.cluster.read_named(names, |index, lookup| match lookup {
        Lookup::Read(address, live) => look(session, plan, entries[index], address.clone(), live),
        Lookup::Unserved(error) => look_unserved(plan, entries[index], error),
        Lookup::Failed(fault) => Err(Error::from(fault).about(&entries[index].object)),
    })
}

pub(super) fn removal_of(plan: &Plan, entry: &Entry) -> Retirement {
    Retirement {
        object: entry.object.clone(),
        api_version: entry.api_version.clone(),
        action: if plan.choices.orphan { Action::Orphan } else { Action::Delete },
        uid: entry.uid.clone(),
        content: Digest::default(),
        resource_version: None,
        drift: None,
        finalizers: Vec::new(),
        defines: None,
        dependants: Vec::new(),
        contents: Vec::new(),
        staying: Vec::new(),
        referrers: Vec::new(),
    }
}

fn how_to_let_go(plan: &Plan, id: &ObjectId) -> String {
    let Release { name, namespace } = &plan.release;
    format!("`kubectl ceremony retire {name} -n {namespace} --orphan {id}` lets it leave the release undeleted")
}

fn look_unserved(plan: &Plan, entry: &Entry, error: Error) -> Result<Looked> {
    match (error.code, plan.choices.orphan) {
        (Code::UnknownKind, true) => Ok(Looked {
            removal: Retirement { drift: Some("its kind is no longer served".into()), ..removal_of(plan, entry) },
            address: Address { id: entry.object.clone(), resource: Default::default() },
            claims: Vec::new(),
            claim_prefixes: Vec::new(),
        }),
        (Code::UnknownKind, false) => {
            Err(error.hint(format!("that is no proof that it is gone; {}", how_to_let_go(plan, &entry.object))))
        }
        _ => Err(error),
    }
}

fn look(session: &Session<'_>, plan: &Plan, entry: &Entry, address: Address, live: Option<Value>) -> Result<Looked> {
    session.cluster.check_stop()?;
    let (id, manager, orphan) = (&entry.object, plan.release.field_manager(), plan.choices.orphan);
    let mut removal = removal_of(plan, entry);
    let live = live.filter(|live| live.uid() == entry.uid);
    let live = live.ok_or_else(|| {
        Error::refused(Code::StalePlan, format!("{id} went while it was being planned")).hint("plan again")
    })?;
    // An object that sets no field has no manager to lose.
    let had_fields = entry.owned != Digest::of_json(&json!({}));
    let owner = diff::owning_release(&live, &manager);
    if !orphan && owner.map_or(had_fields, |owner| owner != plan.release.to_string()) {
        let taker = owner.map_or("another manager".into(), |owner| format!("release {owner}"));
        let let_go = how_to_let_go(plan, id);
        return Err(Error::refused(
            Code::ForeignObject,
            format!("{id} is not deleted: {taker} has taken all its fields"),
        )
        .hint(format!("{let_go}; to delete it, first take it back by deploying with --force-conflicts")));
    }
    if !orphan && live.annotation("helm.sh/resource-policy") == Some("keep") {
        protect::unless_allowed(plan, &*session.cluster.discovery()?, id, "", Some("its chart says to keep it"))
            .map_or(Ok(()), Err)?;
    }
    removal.content = content_digest(&live);
    removal.resource_version = id.is_secret().then(|| live.resource_version().into());
    removal.drift = diff::drift(entry, Some(&live), &manager).map(|drift| match drift {
        Drift::Terminating => "it is already being deleted".into(),
        _ => {
            let others = diff::other_managers(&live, &manager);
            format!(
                "it was changed after the last receipt (other managers: {})",
                if others.is_empty() { "none".into() } else { others.join(", ") }
            )
        }
    });
    let texts = |values: &[Value], pointer: &str| -> Vec<String> {
        values.iter().filter_map(|value| value.at(pointer).as_str()).map(Into::into).collect()
    };
    removal.finalizers = texts(live.list("/metadata/finalizers"), "");
    removal.defines = id.is_crd().then(|| live.text("/spec/names/kind").into());
    let volumes = [live.list("/spec/template/spec/volumes"), live.list("/spec/volumes")].concat();
    let templates = texts(live.list("/spec/volumeClaimTemplates"), "/metadata/name");
    let claim_prefixes = templates.iter().map(|template| format!("{template}-{}-", id.name)).collect();
    Ok(Looked { removal, address, claims: texts(&volumes, "/persistentVolumeClaim/claimName"), claim_prefixes })
}

/// Removals, warnings and problems.
type Surveyed = (Vec<Retirement>, Vec<String>, Vec<Error>);

fn check_orphans(session: &Session<'_>, looked: Vec<Looked>) -> Result<Surveyed> {
    let served = looked.iter().map(|looked| &looked.address).filter(|address| !address.resource.plural.is_empty());
    let collections: HashMap<_, _> =
        served.map(|address| ((address.resource.full_name(), &address.id.namespace), address)).collect();
    let refused = |address: &Address| {
        session.cluster.require("patch", &address.resource, &address.id.namespace, "", "to let go of it").err()
    };
    let problems = collections.into_values().filter_map(refused).collect();
    Ok((looked.into_iter().map(|looked| looked.removal).collect(), Vec::new(), problems))
}

fn survey(
    session: &Session<'_>,
    plan: &Plan,
    mut looked: Vec<Looked>,
    staying: &HashSet<&ObjectId>,
) -> Result<Surveyed> {
    let cluster = &session.cluster;
    if looked.is_empty() {
        return Ok(Surveyed::default());
    }
    let deleter = cluster.deleter(looked.iter().map(|looked| &looked.address))?;
    let dry_delete = |_, looked: &Looked| {
        cluster.check_stop()?;
        deleter
            .dry_delete(&looked.address, &looked.removal.uid)
            .map_err(|fault| Error::from(fault).about(&looked.address.id))
    };
    let mut problems: Vec<Error> =
        side_by_side(&looked, cluster.concurrency, dry_delete).into_iter().filter_map(Result::err).collect();

    let census = Census::take(
        cluster,
        &plan.release.field_manager(),
        &looked.iter().map(|looked| &looked.removal).collect::<Vec<_>>(),
        None,
    )?;
    let (ids, uids): (Vec<ObjectId>, Vec<String>) =
        looked.iter().map(|looked| (looked.removal.object.clone(), looked.removal.uid.clone())).unzip();
    let doomed: HashSet<&str> = uids.iter().map(String::as_str).collect();
    let mut dependants: HashMap<&str, Vec<_>> = HashMap::new();
    census
        .dependants(&doomed)
        .into_iter()
        .for_each(|(root, resident)| dependants.entry(root).or_default().push(resident.sighting.clone()));
    let referrers = referrers::find(cluster, &ids.iter().filter(|id| !staying.contains(id)).collect())?;
    let claims: Vec<_> = census
        .residents
        .iter()
        .map(|resident| &resident.sighting)
        .filter(|seen| seen.object.is("", "PersistentVolumeClaim"))
        .collect();
    for Looked { removal, claims: used, claim_prefixes, .. } in &mut looked {
        let id = removal.object.clone();
        let found = dependants.remove(&*removal.uid).unwrap_or_default();
        removal.dependants = found.into_iter().filter(|seen| !removal.contains(&seen.object)).collect();
        removal.dependants.sort();
        removal.contents = census.inside(removal).map(|resident| resident.sighting.clone()).collect();
        removal.contents.sort();
        removal.referrers =
            referrers.iter().filter(|(_, target)| *target == id).map(|(referrer, _)| referrer.clone()).collect();
        let is_its = |name: &String| {
            used.contains(name)
                || claim_prefixes
                    .iter()
                    .any(|prefix| name.strip_prefix(prefix).is_some_and(|ordinal| ordinal.parse::<u32>().is_ok()))
        };
        let outlives = |seen: &&&Sighting| !doomed.contains(&*seen.uid) && !removal.dependants.contains(seen);
        let its = claims.iter().filter(|seen| seen.object.namespace == id.namespace && is_its(&seen.object.name));
        removal.staying = its.filter(outlives).map(|seen| seen.object.clone()).collect();
    }

    let removals: Vec<Retirement> = looked.into_iter().map(|looked| looked.removal).collect();
    problems.extend(census.blinding_gaps(&removals.iter().collect::<Vec<_>>()).iter().map(|gap| {
        Error::refused(Code::Forbidden, format!("absence could not be proved: cannot list {}", gap.text))
            .hint("get the right to list it, or mend its APIService")
    }));
    problems.extend(protect::refusals(plan, &*cluster.discovery()?, &census, &removals, staying));
    let unlisted: Vec<&str> = census.gaps.iter().map(|gap| gap.text.as_str()).collect();
    let warning =
        (!unlisted.is_empty()).then(|| format!("not searched for dependants or contents: {}", condensed(&unlisted)));
    Ok((removals, warning.into_iter().collect(), problems))
}
