//! An error names its real cause, and what the cluster said cannot pass for what we say.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::*;

const FORGERY: &str = "denied\nhint:  FORGED\n  - FORGED\r\n::error::FORGED\rFORGED\u{2028}FORGED\u{85}FORGED\x1b[2KFORGED";

#[track_caller]
fn quotes_the_forgery(run: &Run) {
    let shown = format!("{}{}", run.stdout, run.stderr);
    assert!(shown.contains("FORGED"), "{run}");
    assert!(
        !shown.contains(|c: char| c != '\n' && c.is_control() || c == '\u{2028}'),
        "{run}"
    );
    for line in shown.lines().filter(|line| line.contains("FORGED")) {
        // A diagnosis gives each line of a reason its label.
        assert!(
            line.contains("denied") || line.starts_with("  reason "),
            "{line:?} stands alone{run}"
        );
    }
}

#[test]
fn a_servers_message_stays_on_its_line() {
    let (relay, lab) = Relay::with_lab();
    let refuse_if = |wanted: fn(&Call) -> bool| {
        relay.rule(move |call| {
            if wanted(call) {
                Reaction::Refuse(403, FORGERY)
            } else {
                Reaction::Pass
            }
        });
    };
    refuse_if(|call| call.method == "PATCH");
    quotes_the_forgery(&lab.deploy(&configmap("a", "1"), "").exits(3));

    // The write through kubectl is refused, and so is every dry run after it.
    let refusing = AtomicBool::new(false);
    relay.rule(move |call| {
        refusing.fetch_or(call.writes("PATCH", "/a"), Ordering::SeqCst);
        if call.method == "PATCH" && refusing.load(Ordering::SeqCst) {
            Reaction::Refuse(403, FORGERY)
        } else {
            Reaction::Pass
        }
    });
    quotes_the_forgery(
        &lab.deploy(&configmap("a", "1"), "--receipt receipt.json")
            .exits(4),
    );
    quotes_the_forgery(&lab.ok("show receipt.json"));
    quotes_the_forgery(&lab.run("status web"));
}

#[test]
fn a_controllers_message_stays_on_its_line() {
    let lab = Lab::new();
    let group = format!("{}.example.com", lab.namespace);
    let open =
        "properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true}, spec:";
    let with_status =
        crd(&group, &[]).replace("properties: {spec:", open) + "    subresources: {status: {}}\n";
    lab.kubectl_with("apply -f -", &with_status);
    lab.kubectl(&format!(
        "wait --for condition=Established crd/widgets.{group}"
    ));
    lab.write("app.yaml", widget(&group, "a", ""));
    let running = lab.start("deploy web -f app.yaml --yes");
    let object = format!("widgets.{group}/a");
    wait_until("it is written", || !lab.get(&object).is_null());
    let stalled =
        json!({"type": "Stalled", "status": "True", "message": FORGERY, "observedGeneration": 1});
    lab.write(
        "status.json",
        json!({"status": {"observedGeneration": 1, "conditions": [stalled]}})
            .to_string()
            .replace('\u{85}', "\\u0085"),
    );
    lab.kubectl(&format!(
        "patch {object} --subresource status --type merge --patch-file status.json"
    ));
    quotes_the_forgery(&running.wait().exits(4));
    quotes_the_forgery(&lab.run("verify web").exits(1));
}

#[test]
fn running_out_of_file_descriptors_says_how_to_get_more() {
    let lab = Lab::new();
    install(&lab);
    lab.write(
        "app.yaml",
        (0..60)
            .map(|index| configmap(&format!("c{index}"), "1"))
            .collect::<String>(),
    );
    let plan = |limit| {
        shell(
            &lab,
            &format!(
                "ulimit -n {limit}; kubectl-ceremony deploy web -f app.yaml --out {limit}.plan"
            ),
        )
    };
    // These end at a file, at a child process, and at a child or a request.
    for limit in [6, 12, 22] {
        plan(limit)
            .says("ulimit -n 4096")
            .never_says("check the network");
    }
    plan(4096).exits(0);
}
