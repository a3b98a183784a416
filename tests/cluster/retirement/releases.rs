//! Retirement as part of a release's life: removed objects, replacements, orphans, everything, and crashes.

use serde_json::json;

use super::*;
use crate::recovery::faults::*;

#[test]
fn a_hashed_configmap_is_retired_only_after_the_rollout_is_proved() {
    let lab = Lab::new();
    let app = |hash: &str, replicas| {
        let uses = format!("main, envFrom: [{{configMapRef: {{name: settings-{hash}}}}}]");
        configmap(&format!("settings-{hash}"), hash) + &deployment("web", replicas, "1").replace("main", &uses)
    };
    install(&lab, &app("aaa", 0), "").exits(0);
    lab.writes_nothing(|| install(&lab, &app("bbb", 0), "--retire-removed --no-wait")).exits(3).says("--no-wait");
    let (run, writes) = lab.writes(|| install(&lab, &app("bbb", 1), "--retire-removed --timeout 1s"));
    run.exits(4);
    assert!(deletes(&writes).is_empty() && lab.uid("cm/settings-aaa").is_string());

    let (run, writes) = lab.writes(|| install(&lab, &app("ccc", 0), "--retire-removed -o json"));
    let receipt = run.exits(0).json();
    let mut deleted = deletes(&writes);
    deleted.sort_unstable();
    assert_eq!(deleted, ["configmaps/settings-aaa", "configmaps/settings-bbb"]);
    let time = |value: &serde_json::Value| value.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let deleting = receipt["steps"].as_array().unwrap().iter().rfind(|step| step["purpose"] == "retire").unwrap();
    assert!(time(&receipt["rollouts"][0]["after"]["at"]) < time(&deleting["startedAt"]));
    assert_eq!(lab.audited_outcomes("web"), ["verified", "failed", "verified"]);
}

#[test]
fn a_replacement_is_a_guarded_retirement_and_then_a_create() {
    let (relay, lab) = Relay::with_lab();
    let frozen = |value| configmap("frozen", value) + "immutable: true\n";
    install(&lab, &frozen("1"), "").exits(0);
    let old = lab.uid("cm/frozen");
    lab.writes_nothing(|| install(&lab, &frozen("2"), "")).exits(3).says("--replace");
    lab.writes_nothing(|| install(&lab, &frozen("2").replace("key:", "bad key:"), "--replace cm/frozen"))
        .exits(3)
        .says("would be rejected too");
    let receipt = install(&lab, &frozen("2"), "--replace cm/frozen -o json").exits(0).json();
    assert!(receipt["absence"]["proved"] == true && lab.uid("cm/frozen") != old);
    lab.writes_nothing(|| install(&lab, &frozen("2"), "--replace cm/frozen")).exits(0);

    for (value, method) in [("3", "DELETE"), ("4", "PATCH")] {
        lab.write("app.yaml", frozen(value));
        assert!(kill_at(
            &relay,
            &lab,
            "deploy web -f app.yaml --policy policy.yaml --replace cm/frozen --yes",
            true,
            move |call| call.writes(method, "/frozen")
        ));
        assert_eq!(live_objects_as_inventoried(&lab, "web", &lab.json("resume web"))[0]["data"]["key"], value);
    }
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 4]);
}

#[test]
fn an_orphan_stays_for_another_release_to_adopt_and_the_old_lock_shows_a_create() {
    let lab = Lab::new();
    let app = configmap("a", "1") + &configmap("b", "1") + &secret("token", "value");
    install(&lab, &app, "").exits(0);
    let uid = lab.uid("secret/token");
    let (_, writes) = lab.writes(|| lab.ok("retire web secret/token --orphan --yes"));
    assert!(deletes(&writes).is_empty());
    lab.write("other.yaml", secret("token", "value"));
    lab.ok("deploy other -f other.yaml --adopt --yes");
    assert_eq!(lab.uid("secret/token"), uid);

    lab.ok("retire web cm/b --yes");
    lab.ok("verify web");
    let plan = lab.plan(&(configmap("a", "1") + &configmap("b", "1")), "");
    assert_eq!(lab.read_json(&plan)["summary"], json!({"create": 1, "update": 0, "unchanged": 1, "retire": 0}));
}

#[test]
fn all_of_2000_objects_with_crds_and_their_resources_are_retired_and_the_history_remains() {
    let lab = Lab::new();
    let groups = ["a", "b"].map(|prefix| format!("{prefix}.{}.test", lab.namespace));
    let objects = (0..1998).map(|index| match groups.get(index % 3) {
        Some(group) => widget(group, &format!("w{index}"), "size: 1"),
        None => configmap(&format!("c{index}"), "1"),
    });
    install(&lab, &objects.chain(groups.iter().map(|group| crd(group, &["size"]))).collect::<String>(), "").exits(0);
    let (receipt, writes) = lab.writes(|| lab.json("retire web --all --allow-protected crd/* --yes"));
    let deleted = deletes(&writes);
    assert_eq!(deleted.len(), 2000);
    assert!(deleted[1998..].iter().all(|last| last.starts_with("customresourcedefinitions/")));
    assert_eq!((&receipt["outcome"], &receipt["inventory"]), (&json!("verified"), &json!([])));
    assert!(groups.iter().all(|group| lab.get(&format!("crd/widgets.{group}")).is_null()));
    assert_eq!(lab.kubectl("get cm -l !kubectl-ceremony/record -o name"), "configmap/kube-root-ca.crt\n");
    assert_eq!(lab.elsewhere().audited_outcomes("web"), ["verified", "verified"]);
}

/// The writes: intent, head, the resource, the ConfigMap, the CRD, receipt, commit.
fn kill_a_retirement_everywhere(way_out: &str) {
    let (relay, lab) = Relay::with_lab();
    let group = format!("{}.test", lab.namespace);
    let app = crd(&group, &[]) + &widget(&group, "one", "") + &configmap("a", "1");
    for (index, after) in (1..7).map(|index| (index, true)).chain([(3, false)]) {
        install(&lab, &app, "").exits(0);
        assert!(kill_at(&relay, &lab, "retire web --all --allow-protected crd/* --yes", after, nth_write(index)));
        let receipt = if way_out == "resume" { resume(&lab, "web") } else { lab.json("abort web --reason killed") };
        let definition = format!("crd/widgets.{group}");
        wait_until("the CRD is not half gone", || lab.get(&definition)["metadata"]["deletionTimestamp"].is_null());
        let widget =
            if lab.get(&definition).is_null() { json!(null) } else { lab.uid(&format!("widgets.{group}/one")) };
        let mut live: Vec<_> = [lab.uid(&definition), lab.uid("cm/a"), widget]
            .into_iter()
            .filter(|uid| uid.is_string())
            .map(|uid| uid.to_string())
            .collect();
        let entries = receipt["inventory"].as_array().unwrap().iter().filter(|entry| entry["state"] != "retiring");
        let mut listed: Vec<_> = entries.map(|entry| entry["uid"].to_string()).collect();
        live.sort();
        listed.sort();
        assert_eq!(listed, live, "at write {index}, after: {after}");
        assert!(way_out == "abort" || live.is_empty() && receipt["absence"]["proved"] == true, "{receipt}");
    }
    assert!(lab.audited_outcomes("web").len() > 7);
}

#[test]
fn a_killed_retirement_is_resumed() {
    kill_a_retirement_everywhere("resume");
}

#[test]
fn a_killed_retirement_is_aborted() {
    kill_a_retirement_everywhere("abort");
}
