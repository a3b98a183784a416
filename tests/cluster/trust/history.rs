//! A chain of receipts that has forked, or has a gap, is said to.

use super::*;
use crate::recovery::faults::live_objects_as_inventoried;

fn delete_records(lab: &Lab, generations: &str) {
    lab.kubectl(&format!(
        "delete cm -l 'kubectl-ceremony/generation in ({generations})'"
    ));
}

/// Puts an object back as it was saved, with its managers.
fn put_back(lab: &Lab, mut saved: Value) {
    saved["metadata"]
        .as_object_mut()
        .unwrap()
        .remove("resourceVersion");
    lab.kubectl_with("replace -f -", &saved.to_string());
}

/// Generations 1 and 2 are deployed and exported to `before`. Then the cluster is as it was after generation 1.
fn restored_to_the_first_generation() -> Lab {
    let lab = Lab::new();
    lab.deploy(&configmap("a", "1"), "").exits(0);
    let head = lab.get("cm/ceremony-web");
    lab.deploy(&(configmap("a", "2") + &configmap("added", "1")), "")
        .exits(0);
    lab.ok("history web --export before");
    put_back(&lab, head);
    delete_records(&lab, "2");
    apply_as_release(&lab, &configmap("a", "1"));
    lab.kubectl("delete cm/added");
    lab
}

#[test]
fn a_restored_cluster_is_a_fork_that_rebuild_joins_to_the_receipts_of_the_workspace() {
    let lab = restored_to_the_first_generation();
    lab.write("app.yaml", configmap("a", "2") + &configmap("added", "1"));
    let refusal = lab.refuses("deploy web -f app.yaml --yes", "history_forked");
    assert!(
        hint(&refusal).contains("kubectl ceremony rebuild web"),
        "{refusal}"
    );

    for reading in ["status web", "verify web", "history web"] {
        lab.ok(reading).says("history has forked");
    }

    let rebuilt = lab.json("rebuild web");
    assert_eq!(rebuilt["generation"], 3);
    assert_eq!(live_objects_as_inventoried(&lab, "web", &rebuilt).len(), 1);
    assert_eq!(lab.json("deploy web -f app.yaml --yes")["generation"], 4);
    assert!(lab.get("cm/a")["data"]["key"] == "2" && exists(&lab, "cm/added"));

    assert_eq!(lab.audited_outcomes("web").len(), 4);
    assert_eq!(
        lab.elsewhere().audited_outcomes("web").last().unwrap(),
        "verified"
    );
    lab.ok("history web --export before");
    assert_eq!(
        lab.json("audit before")["receipts"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
}

#[test]
fn rebuild_after_a_restore_lists_an_object_that_the_lost_generations_had_let_go() {
    let lab = Lab::new();
    lab.deploy(&(configmap("a", "1") + &configmap("b", "1")), "")
        .exits(0);
    let saved = ["cm/ceremony-web", "cm/b"].map(|object| lab.get(object));
    // A restore brings a deleted object back with its uid. Here only one that was orphaned can keep that.
    lab.ok("retire web cm/b --orphan --yes");
    for object in saved {
        put_back(&lab, object);
    }
    delete_records(&lab, "2");
    lab.refuses("retire web cm/a --yes", "history_forked");
    assert_eq!(
        live_objects_as_inventoried(&lab, "web", &lab.json("rebuild web")).len(),
        2
    );
    assert_eq!(lab.audited_outcomes("web").len(), 3);
}

#[test]
fn a_fork_that_another_workspace_has_built_on_is_warned_of_and_followed() {
    let lab = restored_to_the_first_generation();
    lab.elsewhere()
        .deploy(&configmap("a", "theirs"), "")
        .exits(0);
    lab.deploy(&configmap("a", "3"), "").exits(0).says("forked");
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 3]);
    lab.run("history web --export before")
        .exits(2)
        .says("that folder holds another history");
}

#[test]
fn an_export_reaches_across_a_gap_and_names_only_what_is_missing() {
    let first = Lab::new();
    let second = first.elsewhere();
    for (generation, lab) in [&first, &first, &second, &second, &second]
        .into_iter()
        .enumerate()
    {
        lab.deploy(&configmap("a", &generation.to_string()), "")
            .exits(0);
    }
    delete_records(&first, "1,2,3,4");

    let export = first.ok("history web --export evidence");
    let is_exported = |generation: &u32| {
        first
            .path(&format!("evidence/{generation:06}.json"))
            .exists()
    };
    assert_eq!(
        (1..=5).filter(is_exported).collect::<Vec<_>>(),
        [1, 2, 5],
        "{export}"
    );
    let words = export
        .stderr
        .split(|character: char| !character.is_alphanumeric());
    assert_eq!(
        words
            .filter_map(|word| word.parse().ok())
            .collect::<Vec<u32>>(),
        [3, 4],
        "{export}"
    );
    first
        .run("audit evidence")
        .exits(1)
        .says("missing between generations 2 and 5");

    second.ok(&format!(
        "history web --export {}",
        first.path("evidence").display()
    ));

    assert_eq!(
        first.json("audit evidence")["receipts"]
            .as_array()
            .unwrap()
            .len(),
        5
    );
}
