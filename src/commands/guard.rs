//! `guard`: what a release's guard has to name, and whether one is in force.

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    engine::{Session, state::ReleaseState},
    model::{Json, Release, Result},
    policy::guard::{Exempt, GUARD_API, Guard, Named, guard_name},
};

pub fn guard(session: &Session<'_>, release: &Release, exempt: Exempt) -> Result<Guard> {
    let state = ReleaseState::read(session, release)?;
    if state.head().is_none() {
        session.observer.warn(&format!("{release} has not been deployed, so print its guard again afterwards, to cover `kubectl scale`"));
    }
    for id in state
        .inventory()
        .iter()
        .map(|it| &it.object)
        .filter(|id| id.is("", "ServiceAccount"))
    {
        let user = format!("system:serviceaccount:{}:{}", id.namespace, id.name);
        if id.namespace != "kube-system"
            && !exempt.controllers.contains(&user)
            && !exempt.deployers.contains(&user)
        {
            session.observer.note(&format!(
                "if pods that run as {id} change the release's objects, add --controller {user}"
            ));
        }
    }
    Ok(Guard {
        release: release.clone(),
        exempt,
        named: named(session, &state)?,
    })
}

fn named(session: &Session<'_>, state: &ReleaseState) -> Result<Named> {
    let (discovery, mut named) = (session.cluster.discovery()?, Named::default());
    named
        .namespaces
        .insert(state.slot.release.namespace.clone());
    for id in state.inventory().iter().map(|it| &it.object) {
        if !id.namespace.is_empty() {
            named.namespaces.insert(id.namespace.clone());
        }
        if let Some(resource) = discovery
            .versions(&id.group, &id.kind)
            .iter()
            .find(|it| it.has_scale)
        {
            named
                .scalable
                .insert([&*id.group, &resource.plural, &id.namespace, &id.name].join("/"));
        }
    }
    Ok(named)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GuardState {
    InForce,
    WarnsOnly,
    /// The release has got a workload or a namespace that the guard does not name.
    Outdated,
    /// Its policy or its binding is not as `guard` printed it.
    Edited,
    Unbound,
    Absent,
    /// The user may not read it.
    Unknown,
}

impl GuardState {
    pub fn words(self) -> &'static str {
        match self {
            Self::InForce => "in force",
            Self::WarnsOnly => "only warns",
            Self::Outdated => "it does not name all of the release's workloads and namespaces",
            Self::Edited => "it is not as `guard` printed it",
            Self::Unbound => "not in force: its policy has no binding",
            Self::Absent => "none",
            Self::Unknown => "unknown: you may not read admission policies",
        }
    }
}

pub fn guard_state(session: &Session<'_>, state: &ReleaseState) -> Result<GuardState> {
    let release = &state.slot.release;
    let read = |resource: &str| match session.cluster.get_for_another(&format!(
        "/apis/{GUARD_API}/{resource}/{}",
        guard_name(release)
    )) {
        Err(fault) if fault.has_code(404) => Ok(None),
        read => read.map(Some),
    };
    let both = read("validatingadmissionpolicies").and_then(|policy| match policy {
        Some(policy) => Ok(Some((policy, read("validatingadmissionpolicybindings")?))),
        None => Ok(None),
    });
    let (policy, binding) = match both {
        Ok(Some((policy, Some(binding)))) => (policy, binding),
        Ok(Some((_, None))) => return Ok(GuardState::Unbound),
        Ok(None) => return Ok(GuardState::Absent),
        Err(fault) if fault.has_code(403) => return Ok(GuardState::Unknown),
        Err(fault) => return Err(fault.into()),
    };
    let Some(guard) =
        Guard::of(&policy).filter(|it| it.release == *release && binds_all(&binding, release))
    else {
        return Ok(GuardState::Edited);
    };
    let needed = named(session, state)?;
    Ok(
        if !binding
            .list("/spec/validationActions")
            .contains(&json!("Deny"))
        {
            GuardState::WarnsOnly
        } else if needed.scalable.is_subset(&guard.named.scalable)
            && needed.namespaces.is_subset(&guard.named.namespaces)
        {
            GuardState::InForce
        } else {
            GuardState::Outdated
        },
    )
}

fn binds_all(binding: &Value, release: &Release) -> bool {
    binding.text("/spec/policyName") == guard_name(release)
        && binding["spec"]["matchResources"].is_null()
}
