//! A real `kill -9` in the middle of a batch. The simulator's scenarios try every other point.

use serde_json::{Value, json};

use super::faults::*;
use crate::support::*;

/// Two objects in one batch, and a second stage.
fn app(revision: &str) -> String {
    let labelled = format!("metadata: {{name: web, labels: {{revision: {revision}}}}}");
    (configmap("web", revision) + &secret("web", revision) + &deployment("web", 0, revision))
        .replace("metadata: {name: web}", &labelled)
}

/// The upgrade has written its intent, the head and one object.
fn kill_an_upgrade(relay: &Relay, lab: &Lab) {
    lab.deploy(&app("old"), "").exits(0);
    lab.write("app.yaml", app("new"));
    assert!(kill_at(
        relay,
        lab,
        "deploy web -f app.yaml --yes",
        true,
        nth_write(2)
    ));
}

#[track_caller]
fn assert_upgraded(lab: &Lab, receipt: &Value, objects: usize) {
    let live = live_objects_as_inventoried(lab, "web", receipt);
    assert_eq!(
        live.iter()
            .filter(|object| object["metadata"]["labels"]["revision"] == "new")
            .count(),
        objects
    );
    let count = |outcome| {
        receipt["objects"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["outcome"] == outcome)
            .count()
    };
    assert_eq!(
        (count("confirmed_applied"), count("confirmed_no_write")),
        (objects, 3 - objects),
        "{receipt}"
    );
    assert_eq!(
        receipt["interruptions"][0]["vacancy"],
        json!("process_gone")
    );
}

#[test]
fn a_killed_upgrade_is_resumed() {
    let (relay, lab) = Relay::with_lab();
    kill_an_upgrade(&relay, &lab);
    assert_upgraded(&lab, &lab.json("resume web"), 3);
    assert_eq!(lab.audited_outcomes("web"), ["verified", "verified"]);
}

#[test]
fn a_killed_upgrade_is_aborted() {
    let (relay, lab) = Relay::with_lab();
    kill_an_upgrade(&relay, &lab);
    assert_upgraded(&lab, &lab.json("abort web --reason killed"), 1);
    assert_eq!(lab.audited_outcomes("web"), ["verified", "aborted"]);
}
