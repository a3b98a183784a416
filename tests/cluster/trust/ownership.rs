//! Whose an object is decides whether it may be deleted.

use super::*;
use crate::recovery::faults::live_objects_as_inventoried;

/// Objects `a` and `b` are made again with new uids and the release's field manager, as a backup tool does.
fn restored_from_backup() -> (Lab, String) {
    let (lab, manifests) = (Lab::new(), configmap("a", "1") + &configmap("b", "1"));
    install(&lab, &manifests, "").exits(0);
    lab.kubectl("delete cm/a cm/b");
    apply_as_release(&lab, &manifests);
    (lab, manifests)
}

#[test]
fn restored_objects_are_retired_only_after_a_deploy_has_taken_them_back() {
    let (lab, manifests) = restored_from_backup();
    for retire in ["retire web --all --yes", "retire web cm/a --yes"] {
        let refusal = lab.refuses(retire, "restored_object").says("ConfigMap/a");
        assert!(hint(&refusal).contains("deploy"), "{refusal}");
    }

    let receipt = install(&lab, &manifests, "-o json").exits(0).json();
    assert_eq!(receipt["generation"], 2);
    assert_eq!(live_objects_as_inventoried(&lab, "web", &receipt).len(), 2);
    proved_absent(&lab.json("retire web --all --yes"));
    assert!(lab.get("cm/a").is_null() && lab.get("cm/b").is_null());
}

#[test]
fn a_restored_object_that_left_the_manifests_is_not_called_gone() {
    let (lab, manifests) = restored_from_backup();
    lab.refuses(
        &deploy_line(&lab, &configmap("a", "1"), "--retire-removed --yes"),
        "restored_object",
    )
    .says("ConfigMap/b");

    install(&lab, &manifests, "").exits(0);
    proved_absent(
        &install(&lab, &configmap("a", "1"), "--retire-removed -o json")
            .exits(0)
            .json(),
    );
    assert!(lab.get("cm/b").is_null());
}

/// Deploys `a` and `old`.
fn with_an_old_object() -> Lab {
    let lab = Lab::new();
    install(&lab, &(configmap("a", "1") + &configmap("old", "1")), "").exits(0);
    lab
}

fn patch_the_only_key(lab: &Lab) {
    lab.kubectl(r#"patch cm/old -p {"data":{"key":"edited"}}"#);
}

fn retiring_deploy(lab: &Lab) -> String {
    deploy_line(lab, &configmap("a", "1"), "--retire-removed --yes")
}

#[track_caller]
fn a_patched_object_is_deleted_only_by_force(lab: &Lab, line: &str) {
    patch_the_only_key(lab);
    let refusal = lab
        .writes_nothing(|| lab.run(&format!("{line} -o json")))
        .exits(3);
    assert!(hint(&refusal).contains("--force-conflicts"), "{refusal}");
    proved_absent(&lab.json(&format!("{line} --force-conflicts")));
    assert!(lab.get("cm/old").is_null() && exists(lab, "cm/a"));
    refusal.says("ConfigMap/old").says("kubectl-patch");
}

#[test]
fn a_deploy_with_force_retires_an_object_whose_only_key_was_patched_by_hand() {
    let lab = with_an_old_object();
    a_patched_object_is_deleted_only_by_force(&lab, &retiring_deploy(&lab));
}

#[test]
fn retire_with_force_deletes_an_object_whose_only_key_was_patched_by_hand() {
    a_patched_object_is_deleted_only_by_force(&with_an_old_object(), "retire web cm/old --yes");
}

#[test]
fn what_another_deploy_tool_has_taken_over_is_not_deleted_even_by_force() {
    let (lab, tools) = (
        Lab::new(),
        ["helm", "argocd-controller", "kustomize-controller"],
    );
    let taken = [&tools[..], &["applied"]].concat();
    let manifests: String = taken.iter().map(|name| configmap(name, "1")).collect();
    install(&lab, &(manifests + &configmap("a", "1")), "").exits(0);
    for tool in tools {
        lab.kubectl(&format!(
            r#"patch cm/{tool} --field-manager {tool} -p {{"data":{{"key":"theirs"}}}}"#
        ));
    }
    let apply = "apply --server-side --force-conflicts --field-manager some-tool -f -";
    lab.kubectl_with(apply, &configmap("applied", "theirs"));

    let by_deploy = lab.refuses(
        &format!("{} --force-conflicts", retiring_deploy(&lab)),
        "foreign_object",
    );
    for name in taken {
        assert!(
            by_deploy.stdout.contains(&format!("ConfigMap/{name}")),
            "{by_deploy}"
        );
        let refusal = lab.refuses(
            &format!("retire web cm/{name} --force-conflicts --yes"),
            "foreign_object",
        );
        lab.ok(&hinted_retirement(&refusal));
        assert_eq!(lab.get(&format!("cm/{name}"))["data"]["key"], "theirs");
    }
    lab.ok(&retiring_deploy(&lab));
}

#[test]
fn a_tool_that_takes_over_after_the_review_stops_a_forced_delete() {
    let (relay, lab) = Relay::with_lab();
    install(&lab, &(configmap("a", "1") + &configmap("old", "1")), "").exits(0);
    patch_the_only_key(&lab);
    let other = lab.clone();
    // The value stays, so only the managers show the takeover.
    let apply = "apply --server-side --field-manager some-tool -f -";
    after_planning(&relay, move || {
        drop(other.kubectl_with(apply, &configmap("old", "edited")))
    });
    lab.run(&format!("{} --force-conflicts", retiring_deploy(&lab)))
        .exits(4)
        .says("ConfigMap/old");
    assert!(exists(&lab, "cm/old"));
}

fn cluster_role(name: &str) -> String {
    let rules = "[{apiGroups: [\"\"], resources: [pods], verbs: [get]}]";
    format!(
        "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {{name: {name}}}\nrules: {rules}\n"
    )
}

#[test]
fn a_cluster_role_that_another_release_also_manages_is_not_deleted() {
    let (relay, lab) = Relay::with_lab();
    let (role, manifest) = (
        format!("clusterrole/{}", lab.namespace),
        cluster_role(&lab.namespace),
    );
    install(&lab, &manifest, "").exits(0);
    let other = lab.clone();
    let apply = "apply --server-side --field-manager ceremony:elsewhere/api -f -";
    after_planning(&relay, move || drop(other.kubectl_with(apply, &manifest)));
    let retire = format!("retire web --all --allow-protected {role} --yes");
    lab.run(&retire).exits(4);
    assert!(exists(&lab, &role));

    lab.refuses(&retire, "foreign_object").says("elsewhere/api");
    let forced = deploy_line(
        &lab,
        &configmap("a", "1"),
        "--retire-removed --force-conflicts --yes",
    );
    let refusal = lab.refuses(
        &format!("{forced} --allow-protected {role}"),
        "foreign_object",
    );
    lab.ok(&hinted_retirement(&refusal));
    assert!(exists(&lab, &role));
}

/// Each edit takes away the last field of a release, so both releases list `object` and neither manager is on it.
#[track_caller]
fn listed_by_two_releases_is_not_deleted(
    lab: &Lab,
    object: &str,
    manifest: &str,
    edits: [&str; 2],
) {
    install(lab, manifest, "").exits(0);
    lab.kubectl(edits[0]);
    lab.ok("deploy api -f app.yaml --adopt --yes");
    lab.kubectl(edits[1]);
    assert!(
        !lab.get(object)["metadata"]["managedFields"]
            .to_string()
            .contains("ceremony:")
    );

    let flags =
        format!("--retire-removed --force-conflicts --allow-protected {object} --yes -o json");
    let run = lab.run(&deploy_line(lab, &configmap("a", "1"), &flags));
    assert!(
        exists(lab, object),
        "{object} was deleted, although release api lists it"
    );
    lab.ok(&hinted_retirement(&run.exits(3)));
    assert!(exists(lab, object));
}

#[test]
fn a_bare_namespace_that_another_release_has_adopted_is_not_deleted() {
    let lab = Lab::new();
    let annex = format!("{}-annex", lab.namespace);
    let edits = [
        format!("annotate ns/{annex} note=1"),
        format!("annotate ns/{annex} note-"),
    ];
    listed_by_two_releases_is_not_deleted(
        &lab,
        &format!("ns/{annex}"),
        &namespace(&annex),
        [&edits[0], &edits[1]],
    );
}

#[test]
fn force_does_not_delete_a_patched_cluster_role_that_another_release_has_adopted() {
    let lab = Lab::new();
    let role = format!("clusterrole/{}", lab.namespace);
    let edit = format!(
        r#"patch {role} --type json -p [{{"op":"add","path":"/rules/0/verbs/-","value":"list"}}]"#
    );
    listed_by_two_releases_is_not_deleted(
        &lab,
        &role,
        &cluster_role(&lab.namespace),
        [&edit, &edit],
    );
}
