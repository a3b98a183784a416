//! A plan: its target, each change, what deserves attention, and the summary last.

use super::{Page, Tone, diff};
use crate::{
    diff::{FieldPath, RESTARTS_PODS, WIDENS_ACCESS},
    document::{Action, Change, Plan, Retirement, Sighting, Stored},
    model::{Json, word},
};

/// How much of a long list, or of a CRD's changes, is shown unless all is asked for.
const FOLD: usize = 12;

pub fn plan(plan: &Stored<Plan>, full: bool) -> Page {
    let mut page = Page::default();
    page.line(
        Tone::Strong,
        format_args!("Plan to {} {}", word(&plan.kind), plan.release),
    );
    page.field(
        "cluster",
        format_args!(
            "uid {}, planned through {} at {}",
            plan.target.cluster.uid, plan.target.context, plan.target.server
        ),
    );
    page.field("head", format_args!("generation {}", plan.base.generation));
    plan.lock.iter().for_each(|lock| page.field("lock", lock));
    plan.fallback
        .iter()
        .for_each(|lock| page.field("on failure", format_args!("roll back to {lock}")));
    page.field("digest", plan.digest());
    rules(&mut page, plan);
    if plan.creates_namespace {
        page.gap();
        page.line(
            Tone::Good,
            format_args!(
                "+ create Namespace/{}, the release's home",
                plan.release.namespace
            ),
        );
    }
    plan.changes
        .iter()
        .for_each(|each| change(&mut page, each, full));
    for each in &plan.retirements {
        page.gap();
        let what = if each.action == Action::Orphan {
            "orphan"
        } else {
            "DELETE"
        };
        page.line(Tone::Bad, format_args!("- {what} {}", each.object));
        retirement(&mut page, each, full);
    }
    page.gap();
    attention(&mut page, plan);
    summary(&mut page, plan);
    page
}

/// What is shown when nobody is asked.
pub fn brief(plan: &Plan) -> Page {
    let mut page = Page::default();
    attention(&mut page, plan);
    summary(&mut page, plan);
    page
}

fn rules(page: &mut Page, plan: &Plan) {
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

fn change(page: &mut Page, change: &Change, full: bool) {
    let id = &change.object;
    page.gap();
    match change.action {
        Action::Create => page.line(Tone::Good, format_args!("+ create {id}")),
        Action::Replace => page.line(
            Tone::Bad,
            format_args!("-+ REPLACE {id}: it is deleted, then created"),
        ),
        action => page.line(Tone::Caution, format_args!("~ {} {id}", word(&action))),
    }
    let folds = id.is_crd() && !full;
    if change.action == Action::Create
        && let Some(content) = &change.content
    {
        let mut body = content.unpack();
        for identity in [
            &["kind"][..],
            &["metadata", "name"],
            &["metadata", "namespace"],
        ] {
            FieldPath::of(identity).remove(&mut body);
        }
        if body["metadata"]
            .as_object()
            .is_some_and(|metadata| metadata.is_empty())
        {
            FieldPath::of(&["metadata"]).remove(&mut body);
        }
        let text = diff::yaml(&body);
        if folds && text.lines().count() > 5 * FOLD {
            let versions: Vec<&str> = body
                .list("/spec/versions")
                .iter()
                .map(|version| version.text("/name"))
                .collect();
            let (kind, scope, lines) = (
                body.text("/spec/names/kind"),
                body.text("/spec/scope"),
                text.lines().count(),
            );
            page.line(
                Tone::Faint,
                format_args!(
                    "    {kind}, {scope}, {}: {lines} lines folded; `show --full` prints them",
                    versions.join(", ")
                ),
            );
        } else {
            text.split_terminator('\n')
                .for_each(|line| page.line(Tone::Good, format_args!("    + {line}")));
        }
    }
    let shown = if folds { FOLD } else { usize::MAX };
    change
        .diff
        .iter()
        .take(shown)
        .for_each(|field| diff::field(page, field));
    more(page, change.diff.len(), shown);
    for conflict in &change.forced {
        page.line(
            Tone::Bad,
            format_args!("    ! takes {} from {}", conflict.path, conflict.manager),
        );
    }
    if !change.takes_over.is_empty() {
        page.line(
            Tone::Caution,
            format_args!(
                "    ! takes over the fields of {}",
                change.takes_over.join(", ")
            ),
        );
    }
    for claim in &change.deletes_claims {
        page.line(
            Tone::Bad,
            format_args!("    - scaling down DELETES {claim} and its data"),
        );
    }
    change
        .notes
        .iter()
        .for_each(|note| page.line(Tone::Caution, format_args!("    ! {note}")));
    change
        .deferred
        .iter()
        .for_each(|why| page.line(Tone::Faint, format_args!("    ? dry run deferred: {why}")));
    change
        .replaces
        .iter()
        .for_each(|removal| retirement(page, removal, full));
}

fn more(page: &mut Page, count: usize, shown: usize) {
    if count > shown {
        page.line(
            Tone::Faint,
            format_args!(
                "    ... and {} more; `show --full` prints them",
                count - shown
            ),
        );
    }
}

fn retirement(page: &mut Page, removal: &Retirement, full: bool) {
    let passed = if removal.action == Action::Orphan {
        "it leaves the release and stays in the cluster"
    } else {
        "the dry-run delete passed"
    };
    page.line(
        Tone::Faint,
        format_args!("    uid {}; {passed}", removal.uid),
    );
    removal
        .drift
        .iter()
        .for_each(|drift| page.line(Tone::Caution, format_args!("    ! drift: {drift}")));
    removal.finalizers.iter().for_each(|name| {
        page.line(
            Tone::Caution,
            format_args!("    ! finalizer {name} has to let it go"),
        )
    });
    let shown = if full { usize::MAX } else { FOLD };
    let going = |page: &mut Page, how: &str, seen: &Sighting| {
        let by = match &seen.manager {
            Some(manager) if !seen.derived => format!(" (written by {manager})"),
            _ => String::new(),
        };
        page.line(Tone::Bad, format_args!("    - {how}: {}{by}", seen.object));
    };
    // What somebody put there, and what holds data, is never folded away.
    for (how, all) in [
        ("goes with it", &removal.dependants),
        ("inside it", &removal.contents),
    ] {
        let (derived, placed): (Vec<&Sighting>, Vec<&Sighting>) =
            all.iter().partition(|seen| seen.derived);
        placed
            .iter()
            .chain(derived.iter().take(shown))
            .for_each(|seen| going(page, how, seen));
        more(page, derived.len(), shown);
    }
    removal
        .deletes_claims
        .iter()
        .for_each(|seen| going(page, "may go with it, by its retention policy", seen));
    removal
        .staying
        .iter()
        .for_each(|id| page.line(Tone::Plain, format_args!("    = stays: {id}")));
    removal.referrers.iter().for_each(|id| {
        page.line(
            Tone::Caution,
            format_args!("    ! still points at it: {id}"),
        )
    });
}

fn attention(page: &mut Page, plan: &Plan) {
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
        (count(&|change| change.action == Action::Adopt), "to adopt"),
        (
            count(&|change| !change.forced.is_empty()),
            "with forced fields",
        ),
        (noted(RESTARTS_PODS), "with a pod restart"),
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
