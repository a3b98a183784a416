//! Retirement as part of a release's life: replacements, orphans, and everything at once.

use serde_json::json;

use super::*;

#[test]
fn a_replacement_is_a_guarded_retirement_and_then_a_create() {
    let lab = Lab::new();
    let frozen = |value| configmap("frozen", value) + "immutable: true\n";
    install(&lab, &frozen("1"), "").exits(0);
    let old = lab.uid("cm/frozen");
    lab.writes_nothing(|| install(&lab, &frozen("2"), ""))
        .exits(3)
        .says("--replace");
    lab.writes_nothing(|| {
        install(
            &lab,
            &frozen("2").replace("key:", "bad key:"),
            "--replace cm/frozen",
        )
    })
    .exits(3)
    .says("would be rejected too");
    let receipt = install(&lab, &frozen("2"), "--replace cm/frozen -o json")
        .exits(0)
        .json();
    assert!(receipt["absence"]["proved"] == true && lab.uid("cm/frozen") != old);
    lab.writes_nothing(|| install(&lab, &frozen("2"), "--replace cm/frozen"))
        .exits(0);
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 2]);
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
    assert_eq!(
        lab.read_json(&plan)["summary"],
        json!({"create": 1, "update": 0, "unchanged": 1, "retire": 0})
    );
}

#[test]
fn all_of_2000_objects_with_crds_and_their_resources_are_retired_and_the_history_remains() {
    let lab = Lab::new();
    let groups = ["a", "b"].map(|prefix| format!("{prefix}.{}.test", lab.namespace));
    let objects = (0..1998).map(|index| match groups.get(index % 3) {
        Some(group) => widget(group, &format!("w{index}"), "size: 1"),
        None => configmap(&format!("c{index}"), "1"),
    });
    install(
        &lab,
        &objects
            .chain(groups.iter().map(|group| crd(group, &["size"])))
            .collect::<String>(),
        "",
    )
    .exits(0);
    let (receipt, writes) =
        lab.writes(|| lab.json("retire web --all --allow-protected crd/* --yes"));
    let mut deleted = deletes(&writes);
    let stored_lock = deleted.pop().unwrap();
    assert!(stored_lock.starts_with("secrets/ceremony-web."));
    assert_eq!(deleted.len(), 2000);
    assert!(
        deleted[1998..]
            .iter()
            .all(|last| last.starts_with("customresourcedefinitions/"))
    );
    assert_eq!(
        (&receipt["outcome"], &receipt["inventory"]),
        (&json!("verified"), &json!([]))
    );
    assert!(
        groups
            .iter()
            .all(|group| lab.get(&format!("crd/widgets.{group}")).is_null())
    );
    assert_eq!(
        lab.kubectl("get cm -l !kubectl-ceremony/record -o name"),
        "configmap/kube-root-ca.crt\n"
    );
    assert_eq!(
        lab.elsewhere().audited_outcomes("web"),
        ["verified", "verified"]
    );
}
