//! `rollback --env`.

use super::*;

#[test]
fn the_latest_deploy_is_taken_back_where_it_got_to_and_only_once() {
    let lab = lab();
    let releases = "{name: web, files: [web.yaml], needs: [db], removed: retire}, {name: db, files: [db.yaml]}";
    project(&lab, releases, "contexts: [canary, eu]");
    let back = "rollback --env production --yes -o json";
    for version in ["1", "2"] {
        lab.refuses("rollback --env production --yes", "no_rollback_target");
        lab.write("db.yaml", configmap("db", version));
        lab.write("web.yaml", configmap("web", version));
        lab.ok(PRODUCTION);
    }
    lab.ok("rollback --env production --out plans");
    let order = states(&lab.ok("apply plans --yes -o json"));
    assert_eq!(
        order,
        [
            "web canary verified",
            "db canary verified",
            "web eu verified",
            "db eu verified"
        ]
    );
    lab.ok(PRODUCTION);

    lab.write(
        "web.yaml",
        configmap("web", "3") + &deployment("never-ready", 1, "1"),
    );
    lab.run(&format!("{PRODUCTION} --timeout 1s"))
        .exits(4)
        .says("rollback --env production");
    assert_eq!(states(&lab.ok(back)), ["web canary verified"]);
    assert_eq!(
        states(&lab.writes_nothing(|| lab.ok(back))),
        ["web canary unchanged"]
    );
    for context in ["canary", "eu"] {
        assert_eq!(
            [value(&lab, context, "db"), value(&lab, context, "web")],
            ["2", "2"]
        );
    }
}

#[test]
fn a_release_that_was_retired_or_is_new_is_named_and_left_as_it_is() {
    let lab = lab();
    let deploy = |releases: &[&str], value: &str| {
        for name in releases {
            lab.write(&format!("{name}.yaml"), configmap(name, value));
        }
        let entries: Vec<String> = releases
            .iter()
            .map(|it| format!("{{name: {it}, files: [{it}.yaml]}}"))
            .collect();
        project(&lab, &entries.join(", "), "contexts: [eu]");
        lab.ok(STAGING)
    };
    deploy(&["web", "old"], "1");
    deploy(&["web", "old", "new"], "2");
    lab.ok("retire old --all --context stg --yes");
    lab.ok("status --env staging").says("retired");
    lab.run("verify --env staging")
        .exits(1)
        .says("it has no objects");

    let run = lab
        .ok("rollback --env staging --yes")
        .says("new stays in stg");
    assert_eq!(
        ["web", "old", "new"].map(|it| value(&lab, "stg", it)),
        [json!("1"), Value::Null, json!("2")]
    );
    assert!(suggested(&run, "retire").starts_with("retire new "));

    // Another project in the same namespace.
    deploy(&["theirs"], "1").never_says("still runs");
}
