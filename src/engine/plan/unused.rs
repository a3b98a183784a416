//! Warnings of rules and flags that match nothing, and so are probably misspelt.

use super::place::Item;
use crate::{
    cluster::Discovery,
    document::{Action, Change, Plan, policy::Policy},
};

pub fn in_policy(
    policy: &Policy,
    items: &[Item<'_>],
    home: &str,
    discovery: &Discovery,
) -> Vec<String> {
    let mut warnings = Vec::new();
    for rule in &policy.ignore {
        if let Some(object) = &rule.object
            && !items.iter().any(|item| item.is_covered_by(rule, home))
        {
            warnings.push(format!(
                "the policy's `ignore` names {object}, which is not in the release"
            ));
        }
    }
    // One policy may serve many releases, so a kind that this one lacks is no mistake.
    for rule in &policy.health_check_exprs {
        let group = rule.group();
        if let Some(kind) = &rule.kind
            && discovery.versions(group, kind).is_empty()
            && items.iter().any(|item| item.id().group == group)
            && !items.iter().any(|item| item.id().is(group, kind))
        {
            warnings.push(format!(
                "the policy has a health rule for {kind}, but {group} has no such kind"
            ));
        }
    }
    warnings
}

pub fn in_choices(plan: &Plan, discovery: &Discovery) -> Vec<String> {
    let mut warnings = Vec::new();
    for reference in &plan.choices.replace {
        let is_used = |change: &Change| {
            change.action == Action::Replace
                && discovery.names(reference, &change.object, &plan.release.namespace)
        };
        if !plan.changes.iter().any(is_used) {
            warnings.push(format!(
                "--replace {reference} replaces nothing: no such object has a change that needs it"
            ));
        }
    }
    for reference in &plan.choices.force_conflicts_of {
        let forced = plan
            .changes
            .iter()
            .filter(|change| !change.forced.is_empty());
        let drifted = plan.removals().filter(|removal| removal.drift.is_some());
        let is_used = (forced
            .map(|it| &it.object)
            .chain(drifted.map(|it| &it.object)))
        .any(|id| discovery.names(reference, id, &plan.release.namespace));
        if !is_used {
            warnings.push(format!(
                "--force-conflicts={reference} forces nothing: no such object has a conflict"
            ));
        }
    }
    warnings
}
