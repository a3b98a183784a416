//! Needs, waves, failures and kills.

use super::*;
use crate::recovery::faults::{kill_at, nth_write};

const TWO: &str = "{name: web, files: [web.yaml], needs: [db]}, {name: db, files: [db.yaml]}";

#[test]
fn a_failed_canary_leaves_the_next_wave_unwritten() {
    let (lab, second) = (lab(), Plane::private());
    move_to(&lab, "eu", &second);
    project(&lab, TWO, "contexts: [canary, eu]");
    lab.write("db.yaml", configmap("db", "1"));
    lab.write("web.yaml", deployment("web", 1, "1"));
    let run = lab.run(&format!("{PRODUCTION} --timeout 2s")).exits(4);
    let lines: Vec<&str> = run.stdout.lines().collect();
    let expected = [
        "  verified    db in canary",
        "  failed      web in canary",
        "  never began db, web in eu",
    ];
    assert_eq!(lines[lines.len() - 3..], expected, "{run}");
    let requests = second.events(
        0,
        &format!("\"impersonatedUser\":{{\"username\":\"{}\"", lab.namespace),
    );
    let is_harmless = |it: &Value| {
        let uri = it["requestURI"].as_str().unwrap();
        ["get", "list"].contains(&it["verb"].as_str().unwrap())
            || uri.contains("dryRun=All")
            || uri.contains("selfsubject")
    };
    assert!(
        requests.len() > 5 && requests.iter().all(is_harmless),
        "{requests:#?}"
    );

    lab.write("web.yaml", deployment("web", 0, "1"));
    let again = lab.ok(&(suggested(&run, "deploy --env") + " --yes -o json"));
    assert_eq!(
        states(&again),
        [
            "db canary unchanged",
            "web canary verified",
            "db eu verified",
            "web eu verified"
        ]
    );

    second.stop();
    let status = lab.ok("status --env production");
    assert_eq!(
        status
            .stdout
            .lines()
            .nth(1)
            .unwrap()
            .split_whitespace()
            .last(),
        Some("unreachable"),
        "{status}"
    );
    lab.run("verify --env production").exits(3).says("ok");
    lab.refuses(PRODUCTION, "unreachable");
}

#[test]
fn a_first_install_brings_the_kinds_and_namespaces_that_later_releases_need() {
    let lab = lab();
    let (group, shared) = (
        format!("{}.example.test", lab.namespace),
        home(&lab, "shared"),
    );
    let releases = |needs: &str| {
        format!(
            "{{name: web, namespace: {shared}, files: [web.yaml], {needs}}}, {{name: db, files: [db.yaml]}}"
        )
    };
    let namespace = format!("---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: {shared}}}\n");
    lab.write("db.yaml", crd(&group, &["size"]) + &namespace);
    lab.write(
        "web.yaml",
        widget(&group, "w", "size: 1") + &configmap("a", "1"),
    );
    project(&lab, &releases(""), "contexts: [canary]");
    lab.writes_nothing(|| lab.run(STAGING))
        .exits(2)
        .says("ceremony.yaml:2")
        .says("needs: [db]");
    project(&lab, &releases("needs: [db]"), "contexts: [canary]");
    lab.refuses("deploy --env staging web --yes", "unknown_release")
        .says("name db too");
    lab.ok("deploy --env staging --out plans")
        .says("release db brings this kind first");
    lab.ok("apply plans --yes");

    lab.write("db.yaml", crd(&group, &["size", "weight"]) + &namespace);
    lab.write(
        "web.yaml",
        widget(&group, "w", "size: 1, weight: 2") + &configmap("a", "1"),
    );
    lab.ok(STAGING).says("release db changes its CRD first");
    lab.ok("verify --env staging");

    lab.write("web.yaml", lab.read("web.yaml") + &crd(&group, &["size"]));
    lab.writes_nothing(|| lab.run(STAGING))
        .exits(2)
        .says("releases db and web both hold CustomResourceDefinition");
}

#[test]
fn a_wave_that_is_not_proved_holds_up_the_next() {
    let lab = lab();
    let group = format!("{}.example.test", lab.namespace);
    lab.kubectl_with("apply -f -", &crd_with_status(&group));
    lab.kubectl(&format!(
        "wait crd/widgets.{group} --for condition=established"
    ));
    project(
        &lab,
        "{name: web, files: [web.yaml]}",
        "contexts: [canary, eu]",
    );
    lab.write("web.yaml", widget(&group, "w", "size: 1"));
    lab.refuses(&format!("{PRODUCTION} --no-wait"), "needs_wait");
    let run = lab.run(&format!("{PRODUCTION} -o json")).exits(4);
    assert_eq!(
        states(&run),
        ["web canary applied_unverified", "web eu not_begun"]
    );
    lab.refuses(PRODUCTION, "unproved")
        .says("--accept-unverified");
    lab.ok(&format!("{PRODUCTION} --accept-unverified"));
}

/// The property test kills at every write. This shows that the two commands really take up from there.
#[test]
fn a_run_that_was_killed_is_finished_by_the_next_and_nothing_is_repeated() {
    let (relay, lab) = Relay::with_lab();
    with_contexts(&lab);
    project(&lab, TWO, "contexts: [canary, eu]");
    for (round, write) in [(1, 3), (2, 7), (3, 10), (4, 13)] {
        lab.write("db.yaml", configmap("db", &round.to_string()));
        lab.write("web.yaml", configmap("web", &round.to_string()));
        let mut line = format!("{PRODUCTION} --lease 600");
        if round % 2 == 0 {
            lab.ok(&format!("deploy --env production --out plans-{round}"));
            line = format!("apply plans-{round} --yes --lease 600");
        }
        assert!(kill_at(&relay, &lab, &line, true, nth_write(write)));
        lab.ok(&line);
        lab.writes_nothing(|| lab.ok(&line)).says("Nothing to do");
        for context in lab.json("status --env production")["contexts"]
            .as_array()
            .unwrap()
        {
            for release in context["releases"].as_array().unwrap() {
                assert_eq!(release["status"]["generation"], round, "{release}");
            }
        }
        assert_eq!(value(&lab, "eu", "web"), round.to_string());
    }
}

#[test]
fn a_saved_plan_that_failed_needs_a_new_one() {
    let lab = lab();
    project(&lab, TWO, "contexts: [canary]");
    lab.write("db.yaml", deployment("db", 1, "1"));
    lab.write("web.yaml", configmap("web", "1"));
    lab.ok("deploy --env production --out plans");
    lab.run("apply plans --yes --timeout 1s")
        .exits(4)
        .says("--out NEW_DIR");
    lab.refuses("apply plans --yes", "stale_plan")
        .says("did not succeed");
}
