//! What is accepted, and what a lock keeps of it.

use serde_json::json;

use super::{HEAD, objects, read};

#[test]
fn files_as_people_save_them_give_the_same_objects() {
    let (first, second) = (
        format!("{HEAD}text: |\n  Zoë\n  two\n"),
        format!("{}text: |\n  end\n", HEAD.replace(": a", ": b")),
    );
    let clean = format!("{first}---\n{second}");
    let expected = objects(&clean);
    assert_eq!(
        (&expected[0]["text"], &expected[1]["text"]),
        (&json!("Zoë\ntwo\n"), &json!("end\n"))
    );
    for saved in [
        clean.replace('\n', "\r\n"),
        clean.trim_end().into(),
        format!("\u{FEFF}{first}\u{FEFF}---\n\u{FEFF}{second}"),
        format!(
            "---\n\n--- # note\n# only a comment\n---\n{first}---\t\nnull\n---#note\n{second}---"
        ),
        format!("{first}...\n# note\n---\n{second}...\n"),
        format!("%YAML 1.1\n---\n{first}...\n%YAML 1.2\n---\n{second}"),
        format!("%YAML 1.1\n---\n{first}%YAML 1.1\n---\n{second}"),
        format!("{:#}\n{}", expected[0], expected[1]),
        format!("{}\n---\n{:#}\n", expected[0], expected[1]),
        format!(
            "{}\n---\n{second}",
            expected[0].to_string().replace("\"kind\":", "kind: ")
        ),
        format!("--- {}\n--- !!map\n{second}", expected[0]),
    ] {
        assert_eq!(objects(&saved), expected, "{saved}");
    }
}

#[test]
fn objects_know_their_line() {
    let lines = |text: &str| {
        read(text)
            .unwrap()
            .objects
            .iter()
            .map(|located| located.line)
            .collect::<Vec<_>>()
    };
    let list =
        "apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n\n- metadata: {name: b}\n";
    assert_eq!(lines(&format!("# note\n{HEAD}---\n{list}")), [2, 10, 12]);
    let items = "\n{\"metadata\": {\"name\": \"a\"}},\n\n{\"metadata\": {\"name\": \"b\"}}";
    assert_eq!(
        lines(&format!(
            "\n{{\"apiVersion\": \"v1\", \"kind\": \"PodList\", \"items\": [{items}]}}\n---\n{HEAD}"
        )),
        [3, 5, 7]
    );
}

#[test]
fn an_export_loses_what_the_server_set() {
    let export = format!(
        "{HEAD}  namespace: ''\n  uid: u\n  resourceVersion: '7'\n  generation: 2\n  creationTimestamp: null\n  selfLink: /x\n  \
         deletionTimestamp: t\n  managedFields: []\n  finalizers: [f]\n  labels: {{team: null}}\n  annotations:\n    \
         kubectl.kubernetes.io/last-applied-configuration: x\nspec: {{status: kept}}\nstatus: {{}}\n"
    );
    let metadata = json!({"name": "a", "finalizers": ["f"], "labels": {"team": ""}});
    assert_eq!(
        objects(&export),
        [
            json!({"apiVersion": "v1", "kind": "Thing", "metadata": metadata, "spec": {"status": "kept"}})
        ]
    );
}

#[test]
fn string_data_is_folded_into_a_secret_only() {
    let body = "data: {a: b2xk, b: b2xk}\nstringData: {b: new, c: null}\n";
    let manifests = read(HEAD.replace("Thing", "Secret") + body).unwrap();
    let secret = &manifests.objects[0].object;
    assert_eq!(
        (&secret["data"], secret.get("stringData")),
        (&json!({"a": "b2xk", "b": "bmV3", "c": ""}), None)
    );
    assert_eq!(
        manifests.warnings,
        ["f.yaml:6: Secret/a: a key in stringData has no value, so it will be empty"]
    );
    assert_eq!(
        objects(&format!("{HEAD}{body}"))[0]["stringData"]["b"],
        "new"
    );
}

#[test]
fn a_merge_that_replaces_a_key_is_pointed_out() {
    let manifests = read(format!(
        "{HEAD}spec:\n  a: mine\n  <<: {{a: merged, b: merged}}\n  b: mine\n"
    ))
    .unwrap();
    assert_eq!(
        manifests.objects[0].object["spec"],
        json!({"a": "merged", "b": "mine"})
    );
    assert!(matches!(&manifests.warnings[..], [only] if only.starts_with("f.yaml:6: ")));
}

#[test]
fn lookalikes_of_refused_input_are_accepted() {
    for text in [
        HEAD.replace("name: a", "name: system:auth:reader"),
        HEAD.replace("Thing", "AllowList"),
        HEAD.replace("v1", "kustomize.toolkit.fluxcd.io/v1")
            .replace("Thing", "Kustomization"),
        format!(
            "{HEAD}alert: '{{{{ $labels.pod }}}}'\nscript: |\n  \t{{{{ x }}}}\nsops: {{enabled: true}}\n"
        ),
    ] {
        assert_eq!(objects(&text).len(), 1);
    }
}
