//! One plan, one question and one approval for many ceremonies.

use super::*;
use crate::{
    approvals::{policy, quorum_of},
    commands::{answering, install},
};

fn settings(greeting: &str, region: &str) -> String {
    configmap("a", greeting).replace("{key:", &format!("{{region: {region}, key:"))
}

#[test]
fn what_every_cluster_has_is_shown_once_and_one_question_is_asked() {
    let lab = lab();
    install(&lab);
    for context in ["canary", "eu"] {
        lab.write(
            &format!("{context}/kustomization.yaml"),
            "resources: [a.yaml]",
        );
    }
    let write = |greeting: &str, regions: [&str; 2]| {
        lab.write("canary/a.yaml", settings(greeting, regions[0]));
        lab.write("eu/a.yaml", settings(greeting, regions[1]));
    };
    project(
        &lab,
        "{name: web, namespace: ONE, kustomize: canary}",
        "contexts: [[canary, eu]], perContext: {eu: {web: {kustomize: eu}}}",
    );
    // Both plans are for one namespace here, so that they are alike. They are only shown.
    lab.write(
        "ceremony.yaml",
        lab.read("ceremony.yaml").replace("ONE", &lab.namespace),
    );
    write("hello", ["north", "west"]);
    lab.ok("deploy --env production --out first")
        .says("differs from that in canary:\n    ~ .data.region: \"north\" -> \"west\"")
        .says("are one cluster");
    lab.ok("deploy web -k canary --yes");
    write("welcome", ["north", "west"]);
    let plan = lab
        .run("deploy --env production --out plans --exit-code")
        .exits(1)
        .stdout;
    let (shared, own) = plan.split_once("!= web, ONLY in eu").unwrap();
    assert_eq!(
        plan.matches("\"hello\" -> \"welcome\"").count(),
        1,
        "{plan}"
    );
    assert!(
        shared.contains("the same in every cluster") && own.contains("\"north\" -> \"west\""),
        "{plan}"
    );
    assert_eq!(lab.ok("show plans").stdout, plan);
    lab.ok("show plans -o markdown")
        .says("## Plan to deploy `production`")
        .says("!= web, ONLY in eu\n~ update");

    project(
        &lab,
        "{name: web, kustomize: canary}",
        "contexts: [[canary, eu]]",
    );
    let ask = |answer| answering(&lab, "kubectl-ceremony deploy --env production", "", answer);
    lab.writes_nothing(|| ask("n\n")).exits(3);
    let shown = ask("y\n").exits(0).says("wave 1 of 1").stdout;
    assert_eq!(shown.matches("[y/N]").count(), 1, "{shown}");
}

#[test]
fn one_approval_covers_the_plans_of_its_index_and_no_others() {
    let lab = lab();
    policy(&lab, &quorum_of(&lab, 1, &["ann"]));
    let releases = "{name: web, files: [web.yaml]}, {name: db, files: [db.yaml]}";
    project(
        &lab,
        releases,
        "contexts: [canary, eu], perContext: {eu: {db: {policy: policy.yaml}}}",
    );
    lab.write("web.yaml", configmap("web", "1"));
    lab.write("db.yaml", secret("db", "hunter-2"));
    // The last plan alone needs an approval, and nothing begins without it.
    lab.refuses(PRODUCTION, "approvals").says("--out DIR");
    for folder in ["plans", "others"] {
        lab.ok(&format!("deploy --env production --out {folder}"));
    }
    lab.run("deploy --env production --out plans")
        .exits(2)
        .says("already exists");
    lab.ok("approve plans --key ann --out ok --yes")
        .never_says("hunter");
    lab.refuses("apply others --approval ok --yes", "bad_approval");
    lab.refuses(
        "apply plans/004-eu-db.plan --context eu --approval ok --yes",
        "bad_approval",
    );
    let reviewed = lab.read("plans/004-eu-db.plan");
    lab.write("plans/004-eu-db.plan", lab.read("others/004-eu-db.plan"));
    lab.writes_nothing(|| lab.run("apply plans --approval ok --yes"))
        .exits(2)
        .says("not the plan that the index lists");
    lab.write("plans/004-eu-db.plan", reviewed);

    // Another machine makes the locks again from its checkout.
    let runner = lab.elsewhere();
    with_contexts(&runner);
    let apply = format!(
        "apply {} --approval {} --yes",
        lab.path("plans").display(),
        lab.path("ok").display()
    );
    runner
        .writes_nothing(|| runner.run(&apply))
        .says("--locks DIR");
    let apply = format!("{apply} --project {}", lab.path("ceremony.yaml").display());
    lab.write("web.yaml", configmap("web", "2"));
    runner.refuses(&apply, "lock_missing");
    lab.write("web.yaml", configmap("web", "1"));
    runner.ok(&apply);
    lab.ok("history --env production db --export evidence");
    lab.ok("audit evidence/eu/db").says("ann@example.com");
}

#[test]
fn a_release_that_left_the_file_is_reported_and_stays() {
    let lab = lab();
    lab.write("web.yaml", configmap("web", "1"));
    lab.write("old.yaml", configmap("old", "1"));
    project(
        &lab,
        "{name: web, files: [web.yaml]}, {name: old, files: [old.yaml], removed: retire}",
        "contexts: [eu]",
    );
    lab.ok(STAGING);
    project(
        &lab,
        "{name: web, files: [web.yaml]}",
        "contexts: [nowhere]",
    );
    let left = format!("retire old -n {} --all --context stg", home(&lab, "stg"));
    lab.writes_nothing(|| lab.ok(STAGING)).says(&left);
    lab.ok("status --env staging").says(&left);
    lab.ok(&format!("{left} --yes"));
    lab.ok(STAGING).never_says(&left);
    lab.run(PRODUCTION)
        .exits(2)
        .says("ceremony.yaml:5: the kubeconfig has no context nowhere");
}
