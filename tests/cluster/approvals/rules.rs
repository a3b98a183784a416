//! The rules recorded in the cluster outlast whatever did not meet them.

use serde_json::{Value, json};

use super::*;

fn rules(receipt: &Value) -> &Value {
    &receipt["standing"]["rules"]
}

#[test]
fn recorded_rules_govern_every_kind_of_ceremony_until_their_quorum_lifts_them() {
    let lab = Lab::new();
    let (both, strict) = (
        ["first", "second"],
        quorum_of(&lab, 2, &["first", "second"]),
    );
    let app = |value: &str| configmap("a", value) + &configmap("b", "1");
    lab.deploy(&app("0"), "").exits(0);
    let recorded = rules(&lab.json(&approved(
        &lab,
        &lab.plan(&app("1"), policy(&lab, &strict)),
        &both,
    )))
    .clone();
    assert_eq!(recorded["approvals"]["required"], 2);

    let fresh = lab.elsewhere();
    fresh.write("app.yaml", app("2"));
    fresh.refuses("deploy web -f app.yaml --yes", "approvals");
    fresh.refuses("retire web cm/b --yes", "approvals");
    lab.refuses("rollback web --yes", "approvals");
    let weaker = lab.plan(&app("2"), policy(&lab, &quorum_of(&lab, 1, &["first"])));
    lab.refuses(&approved(&lab, &weaker, &["first"]), "approvals")
        .says("1 of the 2 required");
    let mut edited = lab.read_json(&weaker);
    edited
        .as_object_mut()
        .unwrap()
        .remove("recordedRules")
        .unwrap();
    lab.write("edited.plan", edited.to_string());
    lab.refuses(&approved(&lab, "edited.plan", &["first"]), "stale_plan");

    let emergency = fresh.json("deploy web -f app.yaml --yes --break-glass outage");
    assert_eq!(*rules(&emergency), recorded);
    assert_eq!(
        emergency["authorisation"]["breakGlass"]["actor"],
        lab.namespace
    );
    lab.ok("status web")
        .says("BREAK-GLASS")
        .says("follow-up owed");

    lab.ok("retire web cm/b --out retire.plan");
    assert_eq!(
        *rules(&lab.json(&approved(&lab, "retire.plan", &both))),
        recorded
    );
    lab.kubectl("delete cm ceremony-web");
    assert_eq!(*rules(&fresh.json("rebuild web --reason lost")), recorded);
    fresh.refuses("deploy web -f app.yaml --yes", "approvals");

    lab.ok("rollback web --to 1 --out back.plan")
        .says("it changes the rules to: none");
    assert_eq!(
        *rules(&lab.json(&approved(&lab, "back.plan", &both))),
        json!(null)
    );
    lab.ok("history web --export evidence")
        .says("BREAK-GLASS: outage");
    lab.ok("audit evidence").says("BREAK-GLASS");
}

#[test]
fn a_release_that_fails_or_is_aborted_lifts_no_rule() {
    let lab = Lab::new();
    let flag = policy(&lab, &quorum_of(&lab, 1, &["first"]));
    let first = lab.json(&approved(
        &lab,
        &lab.plan(&configmap("a", "1"), flag),
        &["first"],
    ));

    let flag = policy(
        &lab,
        "checks: [{object: cm/a, path: data.key, equals: other}]",
    );
    let failing = lab.plan(
        &configmap("a", "2"),
        &format!("{flag} --rollback-on-failure"),
    );
    lab.refuses(&approved(&lab, &failing, &[]), "approvals");
    let ended = lab
        .run(&format!("{} -o json", approved(&lab, &failing, &["first"])))
        .exits(4)
        .json();
    assert_eq!(
        (
            &ended["rollback"]["outcome"],
            &lab.get("cm/a")["data"]["key"]
        ),
        (&json!("verified"), &json!("1"))
    );
    assert_eq!(
        (rules(&ended["receipt"]), rules(&ended["rollback"])),
        (rules(&first), rules(&first))
    );

    let stuck = lab.plan(&(configmap("a", "1") + &deployment("web", 1, "1")), "");
    let running = lab.start(&approved(&lab, &stuck, &["first"]));
    wait_until("the Deployment is written", || {
        !lab.get("deploy/web").is_null()
    });
    running.signal(nix::sys::signal::Signal::SIGTERM);
    running.wait().exits(5);
    let other = lab.elsewhere();
    other.edit_kubeconfig(|config| config["users"][0]["user"]["as"] = json!("colleague"));
    let aborted = other.json("abort web --reason stuck");
    assert_eq!(
        (&aborted["actor"], rules(&aborted)),
        (&json!("colleague"), rules(&first))
    );
    lab.refuses("deploy web -f app.yaml --yes", "approvals");
    assert_eq!(
        lab.audited_outcomes("web"),
        ["verified", "failed", "verified", "aborted"]
    );

    // The first actor's writes are explained by a receipt that a second actor left.
    lab.requests(|| lab.ok("history web --export evidence"));
    let audit = lab.json(&format!(
        "audit evidence --api-log {}",
        lab.plane.audit_log().display()
    ));
    assert_eq!(audit["apiLog"]["covered"], json!([1, 2, 3, 4]));
}

#[test]
fn rules_under_gitops_change_only_by_a_plan_that_says_so_and_has_its_quorum() {
    let lab = Lab::new();
    let under_gitops = |person| {
        policy(
            &lab,
            &format!("gitops: true\n{}", quorum_of(&lab, 1, &[person])),
        )
    };
    let glass =
        |plan: &str, keys: &[&str]| format!("{} --break-glass needed", approved(&lab, plan, keys));
    let app = configmap("a", "1");
    let plan = lab.plan(&app, under_gitops("first"));
    lab.refuses(&approved(&lab, &plan, &["first"]), "gitops");
    let first = lab.json(&glass(&plan, &["first"]));

    let quiet = lab.plan(&app, under_gitops("second"));
    lab.ok(&format!("show {quiet}"))
        .says("takes effect only with --change-rules");
    assert_eq!(
        rules(&lab.json(&glass(&quiet, &["first", "second"]))),
        rules(&first)
    );

    let rotate = lab.plan(&app, &format!("{} --change-rules", under_gitops("second")));
    lab.ok(&format!("show {rotate}"))
        .says("--change-rules: the new rules take effect");
    lab.refuses(&glass(&rotate, &["second"]), "approvals")
        .says("--change-rules");
    lab.refuses(&approved(&lab, &rotate, &["first", "second"]), "gitops");
    let rotated = lab.json(&glass(&rotate, &["first", "second"]));
    assert!(
        rules(&rotated)["approvals"]["signers"]
            .as_str()
            .unwrap()
            .starts_with("second@")
    );

    let lift = lab.plan(&app, "--change-rules");
    lab.refuses(&glass(&lift, &["first"]), "unknown_signer");
    assert_eq!(*rules(&lab.json(&glass(&lift, &["second"]))), json!(null));
    lab.deploy(&configmap("a", "2"), "").exits(0);
    assert_eq!(lab.audited_outcomes("web").len(), 5);

    // A receipt that says its rules were lifted by break-glass alone contradicts itself.
    lab.ok("history web --export evidence");
    let forged = lab
        .read("evidence/000003.json")
        .replace("\"changesRules\": true", "\"changesRules\": false");
    lab.write("forged/receipt.json", resealed(&forged));
    lab.run("audit forged/receipt.json")
        .exits(1)
        .says("the rules that it leaves");
}
