//! Two operators at once.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{faults::*, *};

#[test]
fn of_two_who_race_for_the_head_one_wins_and_the_other_exits_3() {
    let (relay, lab) = about_to_upgrade();
    let rival = lab.elsewhere();
    // Both have planned at the same head; only the compare-and-swap is left to tell them apart.
    let hold = Hold::first(&relay, |call| call.writes("PUT", "/ceremony-web"));
    let slower = lab.start(UPGRADE);
    hold.reached();
    rival.deploy(&app("3"), "").exits(0);
    drop(hold);
    assert_eq!(slower.wait().exits(3).json()["error"]["code"], "stale_plan");
    assert_eq!(live(&lab), ["3", "3"]);
    assert_eq!(
        lab.kubectl("get cm -l kubectl-ceremony/record=intent -o name")
            .lines()
            .count(),
        2,
        "the loser left its intent"
    );
    assert_eq!(lab.audited_outcomes("web"), ["verified", "verified"]);
}

#[test]
fn the_same_plan_applied_twice_at_once_is_applied_once_and_a_live_holder_is_not_displaced() {
    let (relay, lab) = about_to_upgrade();
    let apply = format!("apply {} --yes", lab.plan(&app("2"), ""));
    let hold = Hold::first(&relay, second_stage);
    let first = lab.start(&format!("{apply} --lease 12 -o json"));
    hold.reached();
    lab.run(&apply).exits(3).says("kubectl ceremony resume web");
    lab.run("abort web --reason impatient")
        .exits(3)
        .says("is still running");
    assert_eq!(lab.json("status web")["phase"], "applying");
    drop(hold);
    let receipt = first.wait().exits(0).json();
    assert_eq!(
        (&receipt["generation"], &receipt["interruptions"]),
        (&json!(2), &json!([]))
    );
    assert_eq!(lab.writes_nothing(|| lab.json(&apply)), receipt);
}

#[test]
fn a_stopped_process_that_wakes_after_a_takeover_overwrites_nothing() {
    // Stopped with its next stage still to send, and with a write already on its way.
    for held in ["/configmaps/a", "/deployments/web"] {
        let (relay, lab) = about_to_upgrade();
        let rival = lab.elsewhere();
        let hold = Hold::first(&relay, move |call| call.writes("PATCH", held));
        let sleeper = lab.start(&format!("{UPGRADE} --lease 3"));
        hold.reached();
        sleeper.signal(Signal::SIGSTOP);
        let hold = (held != "/configmaps/a").then_some(hold);

        assert_eq!(
            rival.json("abort web --reason stalled")["interruptions"][0]["vacancy"],
            "lease_expired"
        );
        rival.deploy(&app("3"), "").exits(0);
        let (run, writes) = lab.writes(|| {
            let in_flight = hold.map(drop).is_some();
            sleeper.signal(Signal::SIGCONT);
            (sleeper.wait(), in_flight)
        });
        assert_eq!(
            writes
                .iter()
                .filter(|write| write.starts_with("patch"))
                .count(),
            usize::from(run.1),
            "{writes:?}"
        );
        assert_eq!(run.0.exits(5).json()["error"]["code"], "head_lost");
        assert_eq!(live(&lab), ["3", "3"]);
        assert_eq!(
            rival.audited_outcomes("web"),
            ["verified", "aborted", "verified"]
        );
    }
}

#[test]
fn another_workstation_resumes_with_the_plan_and_lock_under_other_credentials() {
    let lab = Lab::new();
    lab.write("app.yaml", app("1") + &job("slow", "1", ""));
    lab.ok("lock web -f app.yaml --out web.lock");
    lab.ok("plan web.lock --out web.plan");
    let first = lab.start("apply web.plan --yes --lease 3 --reason original");
    let pod = || lab.kubectl("get pods -o name").trim().to_owned();
    wait_until("it is waiting for the Job", || !pod().is_empty());
    drop(first);
    lab.kubectl(&format!(
        r#"patch {} --subresource status -p {{"status":{{"phase":"Succeeded"}}}}"#,
        pod()
    ));

    let other = lab.elsewhere();
    other.kubectl(&format!(
        "create clusterrolebinding {} --clusterrole cluster-admin --user successor-{0}",
        lab.namespace
    ));
    other.edit_kubeconfig(|config| {
        config["users"][0]["user"] =
            json!({"token": "admin-token", "as": format!("successor-{}", lab.namespace)})
    });
    lab.purge_stored();
    other.run("resume web").exits(3).says("--plan");
    other.write("web.plan", lab.read("web.plan"));
    other
        .run("resume web --plan web.plan")
        .exits(3)
        .says("--lock");
    other.write("web.lock", lab.read("web.lock"));
    other
        .run("resume web --plan web.plan --lock web.lock --ceremony 0123")
        .exits(3);
    let receipt = other.json("resume web --plan web.plan --lock web.lock");
    assert_eq!(
        (&receipt["outcome"], &receipt["remarks"]["reason"]),
        (&json!("verified"), &json!("original"))
    );
    assert_eq!(receipt["actor"], format!("successor-{}", lab.namespace));
    assert_eq!(
        (
            &receipt["interruptions"][0]["actor"],
            &receipt["interruptions"][0]["vacancy"]
        ),
        (&json!(lab.namespace), &json!("lease_expired"))
    );
    assert_eq!(lab.audited_outcomes("web"), ["verified"]);
}

#[test]
fn an_autoscaler_that_acts_during_the_interruption_does_not_fail_the_resume() {
    let (relay, lab) = Relay::with_lab();
    lab.write("app.yaml", deployment("web", 1, "1"));
    assert!(kill_at(
        &relay,
        &lab,
        &format!("{UPGRADE} --no-wait"),
        true,
        second_stage
    ));
    lab.kubectl("scale deployment/web --replicas 3");
    assert_eq!(
        lab.json("resume web")["objects"][0]["outcome"],
        "confirmed_applied"
    );
    assert_eq!(lab.get("deployment/web")["spec"]["replicas"], 3);
}
