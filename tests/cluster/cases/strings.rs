//! Every string arrives as it was locked, though the server reads an apply as YAML.

use base64::{Engine, engine::general_purpose::STANDARD};
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};

use super::*;

const NEXT_LINE: &str = r"a \u0085 b";

fn string() -> impl Strategy<Value = String> {
    let words = [
        "---", "...", "<<", "~", "null", "yes", "0644", "1e3", ": ", " #", "\\", "\\u0085", "\"",
        "'", "? ",
    ];
    let piece = prop_oneof![
        2 => "[\\x00-\\x20\\x7f-\\xa0]",
        1 => "[\\u{2028}\\u{2029}\\u{feff}\\u{fffd}-\\u{10001}\\u{d7ff}\\u{e000}\\u{10ffff}]",
        2 => any::<char>().prop_map(String::from),
        4 => prop::sample::select(words.to_vec()).prop_map(String::from),
        3 => "[ \n\r\ta<&]{1,3}",
    ];
    prop::collection::vec(piece, 0..4).prop_map(|pieces| pieces.concat())
}

/// A kind whose spec takes any keys.
fn open_crd(group: &str) -> String {
    crd(group, &[]).replace(
        "properties: {}",
        "x-kubernetes-preserve-unknown-fields: true",
    )
}

/// Each pair goes into an object of its own, so that both ways of sending get their share.
fn objects(group: &str, pairs: &[(String, String)]) -> Vec<Value> {
    let object = |(index, (key, value)): (usize, &(String, String))| {
        let metadata = json!({"name": format!("o{index}"), "annotations": {"note": value}});
        match index % 4 {
            0 => {
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": value}})
            }
            1 => {
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"key": STANDARD.encode(key)}})
            }
            _ => {
                let spec = json!({key: [value], "nested": {key: "plain"}});
                json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": metadata, "spec": spec})
            }
        }
    };
    pairs.iter().enumerate().map(object).collect()
}

#[test]
fn any_key_and_any_value_arrives_as_locked() {
    let lab = Lab::new();
    let group = format!("{}.example.com", lab.namespace);
    lab.write("crd.yaml", open_crd(&group));
    let deploy = "deploy web -f crd.yaml -f app.json --yes";
    let mut runner = TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(85),
        ..Config::default()
    });
    let every_control: String = ('\0'..='\u{ff}').collect();
    // The first round creates, and the second updates.
    for _ in 0..2 {
        let mut pairs = prop::collection::vec((string(), string()), 120)
            .new_tree(&mut runner)
            .unwrap()
            .current();
        pairs[0].1.clone_from(&every_control);
        pairs[2].0.clone_from(&every_control);
        pairs[3] = ("k".repeat(1100), "a long key".into());
        pairs[6] = (
            "<".repeat(200),
            "a key that is long once it is escaped".into(),
        );
        let sent = objects(&group, &pairs);
        lab.write(
            "app.json",
            json!({"apiVersion": "v1", "kind": "List", "items": sent}).to_string(),
        );
        lab.ok(deploy);
        let live = lab.get(&format!("configmaps,secrets,widgets.{group}"));
        for object in &sent {
            let name = &object["metadata"]["name"];
            let found = live["items"]
                .as_array()
                .unwrap()
                .iter()
                .find(|live| live["metadata"]["name"] == *name);
            for pointer in ["/data", "/spec", "/metadata/annotations/note"] {
                assert_eq!(
                    found.unwrap().pointer(pointer),
                    object.pointer(pointer),
                    "{name} {pointer}"
                );
            }
        }
    }
    lab.writes_nothing(|| lab.ok(deploy).says("Nothing to do"));
    lab.ok("verify web");
}

#[test]
fn an_apply_that_goes_round_kubectl_is_a_step_and_audits() {
    let lab = Lab::new();
    let receipt = lab
        .deploy(
            &(configmap("odd", NEXT_LINE) + &configmap("plain", "1")),
            "-o json",
        )
        .exits(0)
        .json();
    assert_eq!(lab.get("cm/odd")["data"]["key"], "a \u{85} b");
    let steps = receipt["steps"].as_array().unwrap();
    let step = steps
        .iter()
        .find(|step| step["purpose"] == "apply 1 object(s) that kubectl would alter")
        .unwrap();
    let only_its_path = format!(
        "--accept-paths=^/api/v1/namespaces/{}/configmaps/(odd)$",
        lab.namespace
    );
    assert!(
        step["argv"]
            .as_array()
            .unwrap()
            .contains(&json!(only_its_path)),
        "{step}"
    );
    assert_eq!(step["traffic"]["requests"], 1);

    lab.ok("history web --export evidence");
    lab.requests(|| ());
    lab.write(
        "api.log",
        lab.plane
            .events(0, &lab.namespace)
            .iter()
            .map(|event| format!("{event}\n"))
            .collect::<String>(),
    );
    assert_eq!(
        lab.json("audit evidence --api-log api.log")["apiLog"]["confirmedWrites"],
        2
    );
}

#[test]
fn an_apply_that_goes_round_kubectl_overwrites_nothing_that_it_has_not_seen() {
    let (relay, lab) = Relay::with_lab();
    let rival = lab.clone();
    relay.once(
        |call| call.writes("PATCH", "/odd"),
        move || {
            rival.kubectl("create configmap odd --from-literal theirs=1");
            Reaction::Pass
        },
    );
    lab.deploy(&configmap("odd", NEXT_LINE), "")
        .exits(4)
        .says("created by someone else");
    assert_eq!(lab.get("cm/odd")["data"], json!({"theirs": "1"}));
}

#[test]
fn an_apply_that_goes_round_kubectl_survives_a_lost_reply() {
    let (relay, lab) = Relay::with_lab();
    let lost = relay.once(
        |call| call.writes("PATCH", "/odd"),
        || Reaction::LoseReply(Box::new(|| ())),
    );
    lab.deploy(&configmap("odd", NEXT_LINE), "").exits(0);
    assert!(lost.load(std::sync::atomic::Ordering::SeqCst));
    assert_eq!(lab.get("cm/odd")["data"]["key"], "a \u{85} b");
}
