//! Rollback, history, trimming, and rebuilding a head.

use std::fs;

use serde_json::json;

use super::{faults::*, *};

#[test]
fn rollback_restores_the_exact_earlier_lock_as_an_ordinary_plan() {
    let lab = Lab::new();
    let first = lab
        .deploy(&app("1"), "--version 1.0.0 -o json")
        .exits(0)
        .json();
    lab.refuses("rollback web --yes", "no_rollback_target");
    lab.deploy(&(app("2") + &configmap("added", "1")), "--version 2.0.0")
        .exits(0);
    lab.refuses("rollback web --yes", "object_removed")
        .says("--keep-removed")
        .says("--retire-removed");
    lab.purge_stored();
    lab.elsewhere()
        .refuses("rollback web --yes --keep-removed", "lock_missing")
        .says(first["lock"]["digest"].as_str().unwrap());
    lab.writes_nothing(|| lab.ok("rollback web --keep-removed --out back.plan"))
        .says(r#".data.key: "2" -> "1""#);
    let back = lab.json("apply back.plan --yes --reason regression");
    assert_eq!(
        (&back["kind"], &back["lock"]),
        (&json!("rollback"), &first["lock"])
    );
    assert!(live(&lab) == ["1", "1"] && lab.uid("cm/added").is_string());

    // After a failure, the default is the last success; a failed generation is no target.
    lab.deploy(
        &(configmap("a", "4") + &deployment("web", 1, "4")),
        "--version 3.0.0 --timeout 1s",
    )
    .exits(4);
    lab.refuses("rollback web --to 4 --yes", "no_rollback_target");
    assert_eq!(lab.json("rollback web --yes")["lock"], first["lock"]);
    assert_eq!(
        lab.json("rollback web --to 2 --yes")["lock"]["version"],
        "2.0.0"
    );
    let table = lab.ok("history web").stdout;
    let row: Vec<&str> = table.lines().nth(3).unwrap().split_whitespace().collect();
    assert_eq!(
        [&row[..1], &row[2..]].concat(),
        [
            "3",
            &lab.namespace,
            "rollback",
            "1.0.0",
            "verified",
            "regression"
        ]
    );
}

#[test]
fn rollback_on_failure_leaves_a_receipt_for_each_half_and_still_fails() {
    let lab = Lab::new();
    lab.deploy(&app("1"), "--version 1.0.0").exits(0);
    let broken = configmap("a", "2") + &configmap("added", "1") + &deployment("web", 1, "2");
    let plan = lab.plan(&broken, "--version 2.0.0 --rollback-on-failure");
    lab.ok(&format!("show {plan}")).says("roll back to 1.0.0");
    let answer = lab
        .run(&format!("apply {plan} --yes --timeout 5s -o json"))
        .exits(4)
        .json();
    assert_eq!(
        (
            &answer["receipt"]["outcome"],
            &answer["rollback"]["outcome"]
        ),
        (&json!("failed"), &json!("verified"))
    );
    assert!(live(&lab) == ["1", "1"] && lab.uid("cm/added").is_string());
    lab.run("resume web").exits(4);
    assert_eq!(
        lab.audited_outcomes("web"),
        ["verified", "failed", "verified"]
    );
}

#[test]
fn old_records_are_trimmed_and_audit_finds_a_missing_reordered_forked_or_foreign_receipt() {
    let (lab, stranger) = (Lab::new(), Lab::new());
    for value in 1..=22 {
        lab.deploy(&configmap("a", &value.to_string()), "").exits(0);
    }
    assert_eq!(
        lab.kubectl("get cm -l kubectl-ceremony/record -o name")
            .lines()
            .count(),
        2 + 2 * 20,
        "the head, the summaries, and an intent and a receipt for each generation"
    );
    assert_eq!(
        lab.audited_outcomes("web").len(),
        22,
        "the workspace keeps its own"
    );
    assert_eq!(lab.elsewhere().audited_outcomes("web").len(), 20);

    stranger
        .deploy(&configmap("a", "1"), "--receipt foreign.json")
        .exits(0);
    // A real fork: the head is put back one generation, and another ceremony follows it.
    let head = lab.get("cm/ceremony-web")["data"].clone();
    lab.deploy(&configmap("a", "left"), "--receipt left.json")
        .exits(0);
    lab.kubectl(&format!(
        "patch cm/ceremony-web --patch-file {}",
        lab.write("head", json!({"data": head}).to_string())
            .display()
    ));
    lab.refuses("deploy web -f app.yaml --yes", "head_damaged")
        .says("older than its receipt of generation 23");
    lab.kubectl("delete cm -l kubectl-ceremony/generation=23");
    lab.elsewhere()
        .deploy(&configmap("a", "right"), "")
        .exits(0);

    let file = |name: &str| lab.path(&format!("out/{name}.json"));
    let finds = |finding: &str, damage: &dyn Fn()| {
        fs::remove_dir_all(lab.path("out")).ok();
        lab.ok("history web --export out");
        damage();
        lab.run("audit out").exits(1).says(finding);
    };
    finds("missing between generations 4 and 6", &|| {
        fs::remove_file(file("000005")).unwrap()
    });
    finds("generation 1 is missing", &|| {
        fs::remove_file(file("000001")).unwrap()
    });
    finds("generation 23 is missing", &|| {
        fs::remove_file(file("000023")).unwrap()
    });
    finds("out of order", &|| {
        [("000002", "x"), ("000003", "000002"), ("x", "000003")]
            .iter()
            .for_each(|(from, to)| fs::rename(file(from), file(to)).unwrap())
    });
    finds("is not its plan", &|| {
        fs::write(file("plans/000002"), "{").unwrap()
    });
    finds("forked", &|| {
        fs::write(file("left"), lab.read("left.json")).unwrap()
    });
    finds("foreign", &|| {
        fs::write(file("000001"), stranger.read("foreign.json")).unwrap()
    });
}

#[test]
fn a_deleted_or_damaged_head_is_rebuilt_from_the_records() {
    let (relay, lab) = about_to_upgrade();
    lab.refuses("rebuild web", "head_sound");
    lab.kubectl(r#"patch cm/ceremony-web -p {"data":{"head.json":"garbage"}}"#);
    lab.refuses("deploy web -f app.yaml --yes", "head_damaged")
        .says("kubectl ceremony rebuild web");
    assert_eq!(
        lab.elsewhere().json("rebuild web --reason damaged")["generation"],
        2
    );

    // Deleted while a ceremony that had created an object was unfinished.
    lab.write("app.yaml", app("2") + &configmap("added", "1"));
    assert!(kill_at(&relay, &lab, UPGRADE, false, second_stage));
    lab.kubectl("delete cm/ceremony-web");
    lab.refuses("deploy web -f app.yaml --yes", "head_damaged");
    assert_eq!(
        live_objects_as_inventoried(&lab, "web", &lab.json("rebuild web")).len(),
        3
    );
    assert_eq!(
        lab.json("status web")["rollback"]["generation"],
        1,
        "the unfinished lock is the one to go back from"
    );
    lab.run(UPGRADE).exits(0);
    assert_eq!(
        lab.audited_outcomes("web"),
        ["verified", "applied_unverified", "aborted", "verified"]
    );
}
