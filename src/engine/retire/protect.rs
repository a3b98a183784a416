//! What may not be retired, and which flag, if any, lifts each protection.

use std::collections::HashSet;

use super::census::Census;
use crate::{
    cluster::Discovery,
    document::{Action, Plan, Retirement},
    model::{Code, Error, ObjectId},
};

fn protection(id: &ObjectId) -> Option<&'static str> {
    match (id.group.as_str(), id.kind.as_str()) {
        ("", "Secret") => Some("its values may exist nowhere else"),
        ("", "ServiceAccount") => Some("deleting it revokes its tokens"),
        ("", "PersistentVolumeClaim") => Some("its data may go with it"),
        _ if id.namespace.is_empty() => Some("it is cluster-scoped, so others may depend on it"),
        _ => None,
    }
}

/// The refusal to delete `id`, if there is a reason `why` and no flag lifts it.
pub fn unless_allowed(
    plan: &Plan,
    discovery: &Discovery,
    id: &ObjectId,
    how: &str,
    why: Option<&str>,
) -> Option<Error> {
    let allowed =
        plan.choices.allow_protected.iter().any(|reference| discovery.names(reference, id, &plan.release.namespace));
    let why = why.filter(|_| !allowed)?;
    let kind = ObjectId { namespace: String::new(), name: "*".into(), ..id.clone() };
    let hint = format!("add `--allow-protected {id}`, or `--allow-protected '{kind}'` for the whole kind");
    Some(Error::refused(Code::Protected, format!("{id}{how} is protected: {why}")).hint(hint))
}

/// `staying`: the release's objects that are not retired, old and new.
pub fn refusals(
    plan: &Plan,
    discovery: &Discovery,
    census: &Census,
    removals: &[Retirement],
    staying: &HashSet<&ObjectId>,
) -> Vec<Error> {
    let unless_allowed = |id: &ObjectId, how: &str| unless_allowed(plan, discovery, id, how, protection(id));
    let ours = plan.release.to_string();
    let mut refusals = Vec::new();
    for removal in removals.iter().filter(|removal| removal.action == Action::Delete) {
        let id = &removal.object;
        refusals.extend(unless_allowed(id, ""));
        let claims = removal.dependants.iter().filter(|seen| seen.object.is("", "PersistentVolumeClaim"));
        refusals.extend(claims.filter_map(|claim| unless_allowed(&claim.object, &format!(", which goes with {id},"))));

        let has_inside = id.is_container();
        let inside = staying.iter().copied().filter(|_| has_inside).filter(|other| removal.contains(other));
        let hanging = removal.dependants.iter().map(|seen| &seen.object).filter(|other| staying.contains(other));
        if let Some(needy) = inside.chain(hanging).min() {
            let message = format!("{id} cannot be retired: {needy} stays in the release and would go with it");
            refusals
                .push(Error::refused(Code::StillNeeded, message).hint("no flag lifts this: retire both, or neither"));
        }
        let residents =
            census.inside(removal).chain(removal.dependants.iter().filter_map(|seen| census.find(&seen.object)));
        if let Some((resident, release)) =
            residents.filter_map(|found| Some((found, found.release.as_ref()?))).find(|(_, release)| **release != ours)
        {
            let message =
                format!("{id} cannot be retired: {} of release {release} would go with it", resident.sighting.object);
            refusals.push(
                Error::refused(Code::StillNeeded, message)
                    .hint("no flag lifts this: that release has to retire its own objects first"),
            );
        }
    }
    refusals
}
