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

/// For a plan among others: what it deploys, without what only its own cluster has.
pub fn source(page: &mut Page, plan: &Plan) {
    if let Some(lock) = &plan.lock {
        lock.version.iter().for_each(|it| page.field("version", it));
        lock.chart.iter().for_each(|it| page.field("chart", it));
    }
    plan.commit.iter().for_each(|it| page.field("commit", it));
    if let Some(lock) = &plan.fallback {
        page.field("on failure", format_args!("roll back to {lock}"));
    }
    not_stored(page, plan.storage.as_ref(), plan.lock.is_some());
}

pub fn rules(page: &mut Page, plan: &Plan) {
    let (recorded, proposed) = (&plan.recorded_rules, plan.proposed_rules());
    let describe = |rules: &crate::document::policy::Governance| {
        let approvals = rules.approvals.as_ref().map(|it| {
            format!(
                "{} approval(s){}",
                it.required,
                if it.separate {
                    " by others than the operator"
                } else {
                    ""
                }
            )
        });
        let required = rules.receipts.iter().flat_map(|it| &it.require);
        let parts: Vec<String> = approvals
            .into_iter()
            .chain(required.map(|it| format!("a {it}")))
            .chain(rules.tier.map(|tier| format!("tier {}", word(&tier))))
            .chain(rules.gitops.then(|| "gitops".into()))
            .chain(
                rules
                    .after
                    .iter()
                    .map(|gate| format!("promotion from {}", gate.environment)),
            )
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
        } else if kept != proposed {
            page.line(
                Tone::Caution,
                "  ! if break-glass stands in for a recorded rule, those rules stay as they are, unless --change-rules is given",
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

pub fn totals(page: &mut Page, plan: &Plan) {
    let mut totals = Totals::default();
    totals.add(plan);
    totals.write(page);
}

/// The counts of what is risky, and of everything, over any number of plans.
#[derive(Default)]
pub struct Totals {
    risks: [(usize, &'static str); 10],
    create: usize,
    update: usize,
    retire: usize,
    unchanged: usize,
    /// What applying does where no object changes.
    still: &'static str,
}

impl Totals {
    pub fn add(&mut self, plan: &Plan) {
        for (sum, (count, what)) in self.risks.iter_mut().zip(risks(plan)) {
            *sum = (sum.0 + count, what);
        }
        self.create += plan.summary.create;
        self.update += plan.summary.update;
        self.retire += plan.summary.retire;
        self.unchanged += plan.summary.unchanged;
        match (plan.nothing_to_do, &plan.lock) {
            (true, _) => {}
            (false, Some(_)) => {
                self.still = " Applying it records this lock and proves its rollout."
            }
            (false, None) => self.still = " Applying it updates the inventory.",
        }
    }

    pub fn write(&self, page: &mut Page) {
        let Self {
            risks,
            create,
            update,
            retire,
            unchanged,
            still,
        } = self;
        let risks = risks.iter().filter(|(count, _)| *count > 0);
        let parts: Vec<String> = risks
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        if !parts.is_empty() {
            page.line(Tone::Caution, format_args!("Note: {}.", parts.join(", ")));
        }
        let text = match create + update + retire {
            0 => format!("No changes: {unchanged} unchanged.{still}"),
            _ => format!(
                "Plan: {create} to create, {update} to update, {retire} to retire, {unchanged} unchanged."
            ),
        };
        page.line(Tone::Strong, text);
    }
}

fn risks(plan: &Plan) -> [(usize, &'static str); 10] {
    let count =
        |test: &dyn Fn(&Change) -> bool| plan.changes.iter().filter(|change| test(change)).count();
    let noted =
        |start: &str| count(&|change| change.notes.iter().any(|note| note.starts_with(start)));
    [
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
    ]
}
