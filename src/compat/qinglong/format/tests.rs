//! The readers against a real run of QingLong, and against that run with one thing wrong.

use std::collections::HashSet;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;

use super::{canonical::Ordered, *};
use crate::model::{Digest, Json, Result};

const RUN: [&str; 4] = ["1-install", "2-upgrade", "3-rollback", "4-retire"];

fn sample(folder: &str, name: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/testdata/qinglong/{folder}/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn edited(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "{old}");
    text.replacen(old, new, 1)
}

/// With a self-digest that fits again, so that only the rule under test can object.
fn resealed(text: &str, key: &str) -> String {
    let body = &text[..text.rfind(&format!(",\"{key}\"")).unwrap()];
    format!(
        "{body},\"{key}\":\"{}\"}}\n",
        Ordered::parse(format!("{body}}}").as_bytes())
            .unwrap()
            .digest()
    )
}

fn bundle(manifest: &str, report: &str) -> Result<Bundle> {
    let old = Digest::of(sample("release-3.0.0", "manifest.yaml").as_bytes()).to_string();
    let report = resealed(
        &report.replace(&old, &Digest::of(manifest.as_bytes()).to_string()),
        "lockDigest",
    );
    Report::parse(report.as_bytes())?.bundle(manifest.as_bytes())
}

fn release(version: &str) -> Bundle {
    let read = |name| sample(&format!("release-{version}"), name);
    Report::parse(read("lock.json").as_bytes())
        .unwrap()
        .bundle(read("manifest.yaml").as_bytes())
        .unwrap()
}

fn head(folder: &str) -> Head {
    Head::of(&serde_json::from_str(&sample(folder, "head-configmap.json")).unwrap()).unwrap()
}

#[track_caller]
fn names<T: std::fmt::Debug>(result: Result<T>, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.message.contains(cause), "{cause}: {error}");
}

#[test]
fn the_sample_run_reads_and_each_receipt_fits_its_own_command_and_head() {
    for folder in RUN {
        let receipt = Receipt::parse(sample(folder, "receipt.json").as_bytes()).unwrap();
        for other in RUN {
            let command = Command::parse(sample(other, "apply.command.json").as_bytes()).unwrap();
            assert_eq!(
                receipt.departures_from(&command).is_empty(),
                other == folder
            );
        }
        assert_eq!(
            Position::of(&[], Some(&head(folder).committed().unwrap())).head,
            receipt.deployment_head.snapshot
        );
        assert_eq!(
            receipt.lock,
            release(&receipt.lock.release.version).provenance
        );
        for name in ["preflight.command.json", "audit.command.json"] {
            assert_eq!(
                Command::parse(sample(folder, name).as_bytes())
                    .unwrap()
                    .retirement,
                folder == "4-retire"
            );
        }
    }
}

#[test]
fn each_rule_of_a_report_is_enforced() {
    let [manifest, report] =
        ["manifest.yaml", "lock.json"].map(|name| sample("release-3.0.0", name));
    names(
        Report::parse(edited(&report, "\"count\":1", "\"count\":2").as_bytes()),
        "`lockDigest` does not fit",
    );
    names(
        Report::parse(edited(&report, ":", ": ").as_bytes()),
        "not canonical",
    );
    names(Report::parse(report.trim_end().as_bytes()), "not canonical");
    for (old, new, cause) in [
        (
            "\"version\":\"3.0.0\"",
            "\"version\":\"4.0.0\"",
            "release.version",
        ),
        (
            "\"sourceRevision\":\"4",
            "\"sourceRevision\":\"",
            "sourceRevision",
        ),
        ("tags/v3.0.0", "heads/main", "sourceRef"),
        ("\"scope\":\"cluster\"", "\"scope\":\"local\"", "scope"),
        ("ceremony@v1", "ceremony@v2", "catalog.schema"),
        (
            "example/qinglong\"",
            "Example/qinglong\"",
            "sourceRepository",
        ),
        ("ql3-image-release", "other", "workflowIdentity"),
        ("catalog@sha256:3", "catalog@sha256:4", "catalog's digest"),
        (
            "SetDigest\":\"sha256:6",
            "SetDigest\":\"sha256:7",
            "another release set",
        ),
        ("\"none\"", "\"latest\"", "discoveryTagAuthority"),
        ("Family\":\"cluster", "Family\":\"local", "deploymentFamily"),
        (
            "\"admin\",\"worker\"]",
            "\"worker\",\"admin\"]",
            "requiredImages",
        ),
        (",\"worker\"]", "]", "all four roles"),
        (
            "example/qinglong3-worker",
            "other/qinglong3-worker",
            "the worker image",
        ),
        ("\"count\":1", "\"count\":0", "count is impossible"),
        ("\"count\":1", "\"count\":2", "1 uses of the control image"),
        ("\"resources\":6", "\"resources\":7", "6 objects"),
        (
            "\"changedResources\":4",
            "\"changedResources\":3",
            "4 objects with",
        ),
        (
            "\"changedResources\":4",
            "\"changedResources\":9",
            "impossible",
        ),
        ("AuthorityCount\":0", "AuthorityCount\":1", "0 admission"),
        (
            "\"networkAccess\":false",
            "\"networkAccess\":true",
            "verification",
        ),
        ("\"release\":", "\"extra\":1,\"release\":", "`extra`"),
    ] {
        names(bundle(&manifest, &edited(&report, old, new)), cause);
    }
}

#[test]
fn each_rule_of_a_manifest_is_enforced() {
    let [manifest, report] =
        ["manifest.yaml", "lock.json"].map(|name| sample("release-3.0.0", name));
    let admin = manifest
        .split_whitespace()
        .find(|word| word.contains("cluster-admin@"))
        .unwrap();
    for (old, new, cause) in [
        (
            "worker@sha256:9",
            "worker@sha256:8",
            "not the image that the report pins",
        ),
        (
            "mode: old",
            &format!("image: {admin}"),
            "outside a container",
        ),
        (
            "mode: old",
            "mode: run qinglong3-worker",
            "outside a container",
        ),
        (
            "version: 3.0.0\nspec",
            "version: 3.0.1\nspec",
            "release-version in /metadata",
        ),
        (
            "version: 3.0.0\n    spec",
            "version: 3.0.1\n    spec",
            "in /spec/template/metadata",
        ),
        ("  namespace: qinglong\n", "", "does not name its namespace"),
        (
            "name: legacy",
            "name: qinglong3-deployment-head",
            "own head",
        ),
        (
            "name: legacy",
            "name: ql3-plugin-package-secret-action-admission",
            "not the admin image",
        ),
        ("mode: old", "mode: old\n  mode: new", "repeated keys"),
        ("mode: old", "\"\": old", "is empty"),
        ("mode: old", "a: &a [1]\n  b: *a", "alias"),
        (
            "mode: old",
            &format!("a: {}{}", "[".repeat(70), "]".repeat(70)),
            "deeper than 64",
        ),
    ] {
        names(bundle(&edited(&manifest, old, new), &report), cause);
    }
    let manifest = edited(
        &manifest,
        "name: legacy",
        "name: ql3-plugin-package-secret-action-admission",
    );
    let annotations: String = manifest
        .lines()
        .skip(5)
        .take(6)
        .map(|line| format!("{line}\n"))
        .collect();
    let manifest = edited(
        &manifest,
        "data:\n  mode: old",
        &format!("{annotations}data:\n  image: {admin}"),
    );
    let report = edited(
        &report,
        &format!("{admin}\",\"count\":1"),
        &format!("{admin}\",\"count\":2"),
    );
    let report = edited(
        &report,
        "4,\"admissionAuthorityCount\":0",
        "5,\"admissionAuthorityCount\":1",
    );
    assert_eq!(
        bundle(&manifest, &report).unwrap().roles["admin"].count,
        Some(1),
        "a policy counts containers only"
    );
}

#[test]
fn a_resealed_receipt_or_head_must_still_make_sense() {
    for (old, new, cause) in [
        ("\"status\":0", "\"status\":1", "failed"),
        ("retirement_absence_read", "nothing", "its steps"),
        ("Confirmed\":true", "Confirmed\":false", "verification"),
        ("\"kind\":\"ConfigMap\"", "\"kind\":\"Secret\"", "protected"),
        ("ql3-admin", "zz", "out of order"),
        ("\"uid\":", "\"extra\":1,\"uid\":", "retiredResources"),
        ("\"generation\":4", "\"generation\":1", "only an install"),
    ] {
        let receipt = resealed(
            &edited(&sample("4-retire", "receipt.json"), old, new),
            "receiptDigest",
        );
        names(Receipt::parse(receipt.as_bytes()), cause);
    }
    let mut configmap: Value =
        serde_json::from_str(&sample("2-upgrade", "head-configmap.json")).unwrap();
    let state = edited(
        configmap.text("/data/head.json"),
        "\"generation\":2",
        "\"generation\":3",
    );
    for (state, cause) in [
        (resealed(&state, "stateDigest"), "`deploymentDigest`"),
        (state, "`stateDigest`"),
    ] {
        configmap["data"]["head.json"] = state.into();
        names(Head::of(&configmap), cause);
    }
}

#[test]
fn a_command_has_the_keys_of_its_operation() {
    for (folder, old, new, cause) in [
        ("2-upgrade", "\"upgrade\"", "\"install\"", "generation 0"),
        ("2-upgrade", "\"upgrade\"", "\"retire\"", "transitionKind"),
        (
            "2-upgrade",
            "\"context\"",
            "\"targets\":[],\"context\"",
            "targets",
        ),
        (
            "2-upgrade",
            "/srv/qinglong/tools",
            "/srv/../tools",
            "normalised",
        ),
        (
            "2-upgrade",
            "\"mutationId\":\"",
            "\"mutationId\":\"0",
            "UUID",
        ),
        ("1-install", ",\"stateDigest\":null", "", "stateDigest"),
        ("4-retire", "ConfigMap", "Secret", "protected"),
        ("4-retire", "retirement.apply", "apply", "transitionKind"),
    ] {
        names(
            Command::parse(edited(&sample(folder, "apply.command.json"), old, new).as_bytes()),
            cause,
        );
    }
}

#[test]
fn a_transition_must_follow_from_the_head() {
    let follows = |after: &str, command: &str, edit: (&str, &str), version: &str| {
        let command = Command::parse(
            edited(&sample(command, "preflight.command.json"), edit.0, edit.1).as_bytes(),
        );
        let Action::Preflight(mut request) = command.unwrap().action else {
            panic!()
        };
        let position = Position::of(&[], Some(&head(after).committed().unwrap()));
        request.expected_head = position.head;
        let inventory: HashSet<_> = head(after).inventory().iter().map(Item::id).collect();
        position.allows(&request, &release(version), &inventory)
    };
    let same = ("", "");
    follows("1-install", "2-upgrade", same, "3.1.0").unwrap();
    follows("2-upgrade", "3-rollback", same, "3.0.0").unwrap();
    follows("3-rollback", "4-retire", same, "3.0.0").unwrap();
    follows("4-retire", "3-rollback", same, "3.0.0").unwrap();
    names(
        follows("1-install", "2-upgrade", same, "3.0.0"),
        "not above",
    );
    names(
        follows("1-install", "3-rollback", same, "3.0.0"),
        "previous deployment",
    );
    names(
        follows("3-rollback", "3-rollback", same, "3.1.0"),
        "not below",
    );
    names(
        follows("3-rollback", "4-retire", same, "3.1.0"),
        "the active lock",
    );
    names(
        follows("4-retire", "4-retire", same, "3.0.0"),
        "not an active object",
    );
    let worker = (
        r#""v1","kind":"ConfigMap","namespace":"qinglong","name":"legacy""#,
        r#""apps/v1","kind":"Deployment","namespace":"qinglong","name":"ql3-worker""#,
    );
    names(
        follows("3-rollback", "4-retire", worker, "3.0.0"),
        "worker role",
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_changed_byte_of_a_receipt_goes_unnoticed(place: prop::sample::Index, flip in 1..=255_u8) {
        let mut bytes = sample("4-retire", "receipt.json").into_bytes();
        *place.get_mut(&mut bytes) ^= flip;
        prop_assert!(Receipt::parse(&bytes).is_err());
    }
}
