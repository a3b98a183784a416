//! What a plan shows around its changes: its target before them, and its warnings and counts after.

use crate::{
    diff::{DROPS_VERSION, RESTARTS_PODS, WIDENS_ACCESS},
    document::{Action, Change, Plan, Stored},
    model::word,
    render::{Page, Tone, diff, receipt::not_stored},
};

pub fn target(page: &mut Page, plan: &Stored<Plan>) {
    page.field(
        "cluster",
        format_args!(
            "uid {}, planned through {} at {}",
            plan.target.cluster.uid, plan.target.context, plan.target.server
        ),
    );
    page.field("head", format_args!("generation {}", plan.base.generation));
    plan.lock.iter().for_each(|lock| page.field("lock", lock));
    plan.lock
        .iter()
        .flat_map(|lock| &lock.chart)
        .for_each(|chart| page.field("chart", chart));
    plan.commit
        .iter()
        .for_each(|commit| page.field("commit", commit));
    plan.fallback
        .iter()
        .for_each(|lock| page.field("on failure", format_args!("roll back to {lock}")));
    page.field("digest", plan.digest());
    not_stored(page, plan.storage.as_ref(), plan.lock.is_some());
}

pub fn rules(page: &mut Page, plan: &Plan) {
    let (recorded, proposed) = (&plan.recorded_rules, plan.proposed_rules());
    let describe = |rules: &crate::document::policy::Governance| {
        let approvals = rules
            .approvals
            .as_ref()
            .map(|approvals| format!("{} approval(s)", approvals.required));
        let parts: Vec<String> = approvals
            .into_iter()
            .chain(rules.tier.map(|tier| format!("tier {}", word(&tier))))
            .chain(rules.gitops.then(|| "gitops".into()))
            .collect();
        if parts.is_empty() {
            "none".into()
        } else {
            parts.join(", ")
        }
    };
    if !recorded.is_empty() {
        page.field("rules", describe(recorded));
    }
    if *recorded != proposed {
        page.line(
            Tone::Caution,
            format_args!("  ! it changes the rules to: {}", describe(&proposed)),
        );
        let (before, after) = (
            serde_json::to_value(recorded).ok(),
            serde_json::to_value(&proposed).ok(),
        );
        crate::diff::diff(&before.unwrap_or_default(), &after.unwrap_or_default())
            .iter()
            .for_each(|field| diff::field(page, field));
        let kept = crate::policy::carried_forward(recorded, &proposed, true);
        if plan.choices.change_rules {
            page.line(
                Tone::Bad,
                "  ! --change-rules: the new rules take effect even though break-glass is used",
            );
        } else if kept.gitops && kept != proposed {
            page.line(
                Tone::Caution,
                "  ! under gitops, changing a recorded rule takes effect only with --change-rules",
            );
        }
    }
}

pub fn attention(page: &mut Page, plan: &Plan) {
    plan.kept.iter().for_each(|id| {
        page.line(
            Tone::Plain,
            format_args!("= keep {id}: it left the manifests, and only `retire` deletes it"),
        )
    });
    plan.forgotten.iter().for_each(|id| {
        page.line(
            Tone::Plain,
            format_args!("= forget {id}: the release's object is already gone"),
        )
    });
    if !plan.nothing_to_do
        && let Some(hooks) = &plan.hooks
    {
        let deletes = [
            (&hooks.temporary, "once the hooks have succeeded"),
            (&hooks.deleted_on_failure, "if it fails"),
        ];
        for (hooks, when) in deletes {
            for id in hooks {
                page.line(
                    Tone::Caution,
                    format_args!("- DELETE {id}, a Helm hook, {when}"),
                );
            }
        }
        for id in &hooks.skipped {
            page.line(
                Tone::Plain,
                format_args!(
                    "= skip {id}: this Helm hook does not fire on {}",
                    word(&hooks.occasion)
                ),
            );
        }
    }
    for field in &plan.retained {
        page.line(
            Tone::Caution,
            format_args!(
                "! {} {} left the manifests but will stay: {}",
                field.object, field.path, field.reason
            ),
        );
    }
    plan.warnings
        .iter()
        .for_each(|warning| page.line(Tone::Caution, format_args!("! {warning}")));
}

/// The counts of what is risky, and then of everything.
pub fn totals(page: &mut Page, plan: &Plan) {
    let count =
        |test: &dyn Fn(&Change) -> bool| plan.changes.iter().filter(|change| test(change)).count();
    let noted =
        |start: &str| count(&|change| change.notes.iter().any(|note| note.starts_with(start)));
    let counts = [
        (
            plan.retirements
                .iter()
                .filter(|removal| removal.action == Action::Delete)
                .count(),
            "to delete",
        ),
        (
            count(&|change| change.action == Action::Replace),
            "to replace",
        ),
        (
            plan.changes
                .iter()
                .map(|change| change.deletes_claims.len())
                .sum(),
            "claim(s) deleted by scaling down",
        ),
        (plan.temporary_hooks().len(), "hook(s) to delete afterwards"),
        (count(&|change| change.action == Action::Adopt), "to adopt"),
        (
            count(&|change| !change.forced.is_empty()),
            "with forced fields",
        ),
        (noted(RESTARTS_PODS), "with a pod restart"),
        (noted(DROPS_VERSION), "with a dropped version"),
        (noted(WIDENS_ACCESS), "with wider access"),
        (
            count(&|change| change.deferred.is_some()),
            "with a deferred dry run",
        ),
    ];
    let parts: Vec<String> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    if !parts.is_empty() {
        page.line(Tone::Caution, format_args!("Note: {}.", parts.join(", ")));
    }
    summary(page, plan);
}

fn summary(page: &mut Page, plan: &Plan) {
    let counts = plan.summary;
    if counts.create + counts.update + counts.retire > 0 {
        let text = format!(
            "{} to create, {} to update, {} to retire, {} unchanged",
            counts.create, counts.update, counts.retire, counts.unchanged
        );
        page.line(Tone::Strong, format_args!("Plan: {text}."));
    } else {
        let still = match (plan.nothing_to_do, &plan.lock) {
            (true, _) => "",
            (false, Some(_)) => " Applying it records this lock and proves its rollout.",
            (false, None) => " Applying it updates the inventory.",
        };
        page.line(
            Tone::Strong,
            format_args!("No changes: {} unchanged.{still}", counts.unchanged),
        );
    }
}
