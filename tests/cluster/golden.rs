//! Today's binary carries on from what a released one stored. `scripts/make-goldens` recorded that.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::support::*;

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

fn goldens() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/golden")
}

fn sets() -> Vec<PathBuf> {
    let mut sets = entries(&goldens());
    sets.retain(|folder| folder.join("SHA256SUMS").exists());
    assert!(!sets.is_empty());
    sets
}

/// Git keeps no modes, and a workspace must be private.
fn copy_privately(from: &Path, to: &Path) {
    if from.is_dir() {
        fs::create_dir_all(to).unwrap();
        entries(from)
            .iter()
            .for_each(|entry| copy_privately(entry, &to.join(entry.file_name().unwrap())));
    } else {
        fs::copy(from, to).unwrap();
    }
    fs::set_permissions(
        to,
        fs::Permissions::from_mode(if from.is_dir() { 0o700 } else { 0o600 }),
    )
    .unwrap();
}

/// A workstation that has the set in `golden/`, and is not pinned.
fn workstation(plane: &std::sync::Arc<Plane>, set: &Path) -> Lab {
    let lab = Lab::unpinned(plane);
    lab.edit_kubeconfig(|config| config["contexts"][0]["context"]["namespace"] = json!("shop"));
    copy_privately(set, &lab.path("golden"));
    lab
}

/// Restores the set's objects into a private plane's etcd, as from a backup. The API server would give them new uids,
/// and it is by uid that pins, plans and receipts know the cluster and its objects.
fn restore(plane: &Plane, set: &Path) {
    let settings = fs::read_to_string(plane.dir.join("settings")).unwrap();
    let url = format!(
        "http://127.0.0.1:{}/v3/kv/put",
        settings.split(' ').next().unwrap()
    );
    let etcd: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let put = |key: &str, value: &Value| {
        let entry =
            json!({"key": STANDARD.encode(key), "value": STANDARD.encode(value.to_string())});
        etcd.post(&url)
            .send(entry.to_string())
            .unwrap()
            .body_mut()
            .read_to_vec()
            .unwrap();
    };
    let mut objects = Vec::new();
    for file in entries(&set.join("cluster")) {
        let list: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        objects.extend(list["items"].as_array().unwrap().iter().cloned());
    }
    let take_version = |object: &mut Value| {
        let version = object["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("resourceVersion")
            .unwrap();
        version.as_str().unwrap().parse::<u64>().unwrap()
    };
    // No restored object may by chance get a resourceVersion that the set remembers.
    (0..objects.iter_mut().map(take_version).max().unwrap())
        .for_each(|_| put("/unused", &Value::Null));
    objects.sort_by_key(|object| object["kind"] != "Namespace");
    for object in &objects {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
        let folder = match object["kind"].as_str().unwrap() {
            "Namespace" => "namespaces".into(),
            "StorageClass" => "storageclasses".into(),
            "CustomResourceDefinition" => "apiextensions.k8s.io/customresourcedefinitions".into(),
            "Service" => format!("services/specs/{namespace}"),
            kind => format!("{}s/{namespace}", kind.to_lowercase()),
        };
        put(
            &format!(
                "/registry/{folder}/{}",
                object["metadata"]["name"].as_str().unwrap()
            ),
            object,
        );
    }
}

fn restored(set: &Path) -> Lab {
    let plane = Plane::private();
    restore(&plane, set);
    workstation(&plane, set)
}

#[track_caller]
fn assert_same_files(ours: &Path, golden: &Path) {
    for file in entries(golden).iter().filter(|file| file.is_file()) {
        assert!(
            fs::read(ours.join(file.file_name().unwrap())).unwrap() == fs::read(file).unwrap(),
            "{file:?}"
        );
    }
}

/// Each release's name, generation and phase.
fn releases(lab: &Lab) -> Vec<String> {
    let line = |status: &Value| {
        format!(
            "{} {} {}",
            status["name"], status["generation"], status["phase"]
        )
        .replace('"', "")
    };
    lab.json("status")["releases"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

fn outcomes(receipt: &Value) -> Vec<&Value> {
    receipt["objects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|object| &object["outcome"])
        .collect()
}

#[test]
fn every_document_is_shown_and_audited() {
    for set in sets() {
        let lab = workstation(&Plane::shared(), &set);
        fs::remove_file(lab.path("kubeconfig")).unwrap();
        for folder in [
            "approvals",
            "workspace/locks",
            "workspace/plans",
            "workspace/receipts",
        ] {
            let files = lab.files(&format!("golden/{folder}"));
            for file in files
                .iter()
                .filter(|file| file.extension().unwrap() == "json")
            {
                let shown = lab
                    .ok(&format!("show {} --full", file.display()))
                    .says("sha256:");
                shown.never_says("example-password");
            }
        }
        for export in lab
            .files("golden/exports")
            .iter()
            .filter(|export| !export.ends_with("unattended"))
        {
            let audit = lab.json(&format!(
                "audit {} --signers golden/signers",
                export.display()
            ));
            assert!(
                audit["restsOn"].to_string().contains("signature"),
                "{audit}"
            );
        }
        lab.ok("audit golden/exports/unattended/000001.json --apply-command golden/commands/deployment.apply.json");
        lab.ok("audit golden/exports/unattended/000002.json --apply-command golden/commands/retirement.apply.json");
        fs::copy(
            lab.path("golden/exports/shop/000001.json.sig"),
            lab.path("golden/exports/shop/000002.json.sig"),
        )
        .unwrap();
        lab.run("audit golden/exports/shop --signers golden/signers")
            .exits(1)
            .says("signature");
    }
}

#[test]
fn a_new_workstation_carries_on_from_the_heads_and_records() {
    for set in sets() {
        let lab = restored(&set).pinned();
        let mut expected = vec![
            "shop 4 committed",
            "troubled 9 committed",
            "unattended 2 committed",
            "unfinished 1 applying",
        ];
        let mut signed = vec!["shop", "troubled"];
        // Only this set has a record of several chunks.
        if set.ends_with("v1") {
            expected.insert(0, "large 1 committed");
            signed.push("large");
        }
        assert_eq!(releases(&lab), expected);
        for release in signed {
            lab.ok(&format!("history {release} --export {release}"));
            lab.ok(&format!("audit {release} --signers golden/signers"));
        }
        assert_same_files(&lab.path("shop"), &set.join("exports/shop"));
        assert_same_files(&lab.path("troubled"), &set.join("exports/troubled"));

        // With no lock at hand, this rests on the digests of the fields that the old version took.
        lab.ok("verify shop");
        lab.write("next.yaml", configmap("next", "1"));
        lab.refuses("deploy shop -f next.yaml --keep-removed --yes", "approvals");
        assert_eq!(
            lab.json("deploy troubled -f next.yaml --yes")["generation"],
            10
        );
        assert_eq!(lab.audited_outcomes("troubled").len(), 10);

        let aborted = lab.json("abort unfinished --reason upgraded");
        assert_eq!(outcomes(&aborted), ["confirmed_applied"; 2]);
        assert_eq!(lab.audited_outcomes("unfinished"), ["verified", "aborted"]);
    }
}

#[test]
fn the_old_workspace_applies_its_saved_plan_and_resumes_its_ceremony() {
    for set in sets() {
        let lab = restored(&set);
        copy_privately(&set.join("workspace"), &lab.path("workspace"));
        let pending = lab.read_json("golden/pending.plan.json");
        let (kubectl, uid) = (
            program("kubectl"),
            pending["target"]["cluster"]["uid"].as_str().unwrap(),
        );
        let init = format!("init --kubectl {} --cluster-uid {uid}", kubectl.display());
        lab.run(&init).exits(3).says("--repin");
        let pin = lab.json(&format!("{init} --repin"));

        // A plan binds its kubectl, and the tests run with several.
        let (theirs, ours) = (
            pending["kubectl"].as_str().unwrap(),
            pin["kubectl"].as_str().unwrap(),
        );
        lab.write(
            "pending.plan",
            lab.read("golden/pending.plan.json").replace(theirs, ours),
        );
        let applied = lab.json("apply pending.plan --break-glass upgraded --yes");
        assert_eq!(
            (&applied["generation"], &applied["previous"]),
            (&json!(5), &pending["base"]["receipt"])
        );
        assert_eq!(lab.audited_outcomes("shop"), ["verified"; 5]);

        lab.kubectl("create configmap go-ahead -n shop");
        let (resumed, writes) = lab.writes(|| lab.json("resume unfinished"));
        assert!(
            writes.iter().all(|write| !write.contains("/unfinished")),
            "it wrote again: {writes:?}"
        );
        let steps = resumed["steps"].as_array().unwrap();
        assert!(
            steps.iter().any(|step| step["argv"][1] == "apply"),
            "the old journal's steps are missing"
        );
        assert_eq!(lab.audited_outcomes("unfinished"), ["verified"; 2]);
    }
}

#[test]
fn every_unsettled_release_has_a_way_on() {
    let set = goldens().join("v2");
    let lab = restored(&set);
    lab.edit_kubeconfig(|config| config["contexts"][0]["context"]["namespace"] = json!("depot"));
    copy_privately(&set.join("workspace"), &lab.path("workspace"));
    let probe = lab.write("probe", "#!/bin/sh\nexit 0\n");
    fs::set_permissions(&probe, fs::Permissions::from_mode(0o700)).unwrap();
    lab.ok(&format!(
        "init --repin --kubectl {} --probe inventory-db={}",
        program("kubectl").display(),
        probe.display()
    ));
    assert_eq!(
        releases(&lab),
        [
            "defining 3 failed",
            "first 0 applying",
            "owing 2 failed",
            "pods 4 failed",
            "retiring 1 applying",
            "stopped 2 applying"
        ]
    );
    let remove_finalizer = |object: &str| {
        lab.kubectl(&format!(
            r#"patch -n depot {object} --type merge -p {{"metadata":{{"finalizers":null}}}}"#
        ));
    };
    let exists = |object: &str| !lab.get(&format!("-n depot {object}")).is_null();

    // A pod outlasted its Deployment.
    lab.run("retire owing deployment/old --yes --timeout 2s")
        .exits(4)
        .says("Pod/old-");
    remove_finalizer(lab.kubectl("get pods -n depot -l app=old -o name").trim());
    assert_eq!(
        lab.json("retire owing deployment/old --yes")["absence"]["proved"],
        true
    );
    assert_eq!(
        lab.audited_outcomes("owing"),
        ["applied_unverified", "failed", "failed", "verified"]
    );

    // A selector still matches, and only the entry of a CRD that was never deleted remembers that selector.
    remove_finalizer("configmap/defining");
    lab.run("retire defining --all --allow-protected crd/* --yes --timeout 8s")
        .exits(4)
        .says("ConfigMap/stray");
    lab.kubectl("delete -n depot configmap/stray");
    assert_eq!(
        lab.json("retire defining --all --allow-protected crd/* --yes")["inventory"],
        json!([])
    );
    assert!(!exists("crd/gadgets.example.com"));
    assert_eq!(
        lab.audited_outcomes("defining"),
        ["verified", "failed", "failed", "failed", "verified"]
    );

    remove_finalizer("configmap/retiring-held");
    assert_eq!(lab.json("resume retiring")["inventory"], json!([]));
    assert_eq!(lab.audited_outcomes("retiring"), ["verified"; 2]);

    lab.kubectl("create -n depot configmap go-ahead");
    lab.ok("resume stopped");
    assert_eq!(lab.audited_outcomes("stopped"), ["verified"; 3]);

    assert_eq!(
        outcomes(&lab.json("abort first --reason upgraded")),
        ["confirmed_applied"; 2]
    );
    assert_eq!(lab.audited_outcomes("first"), ["aborted"]);

    lab.write("next.yaml", configmap("next", "1"));
    lab.ok("deploy pods -f next.yaml --keep-removed --yes");
    assert!(exists("deployment/api"));
    assert_eq!(
        lab.audited_outcomes("pods"),
        ["verified", "failed", "failed", "aborted", "verified"]
    );
}
