//! Reading rollout evidence out of a receipt or a verification.

use serde_json::Value;

use crate::support::{Lab, Run, Running};

/// The evidence of the object whose id ends so.
#[track_caller]
pub fn rollout<'a>(document: &'a Value, object: &str) -> &'a Value {
    let all = document["rollouts"].as_array().unwrap();
    all.iter()
        .find(|evidence| evidence["object"].as_str().unwrap().ends_with(object))
        .unwrap_or_else(|| panic!("no evidence of {object} in {all:#?}"))
}

/// The verdict, followed by each blocker's code.
#[track_caller]
pub fn verdict(document: &Value, object: &str) -> String {
    let evidence = rollout(document, object);
    let codes = evidence["blockers"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|blocker| &blocker["code"]);
    let words: Vec<&str> = [&evidence["verdict"]]
        .into_iter()
        .chain(codes)
        .map(|word| word.as_str().unwrap())
        .collect();
    words.join(" ")
}

/// The receipt of a ceremony that ended in exit 4 with this error code.
#[track_caller]
pub fn failed(run: &Run, code: &str) -> Value {
    let report = run.json();
    assert_eq!(
        (run.code, report["error"]["code"].as_str()),
        (Some(4), Some(code)),
        "{run}"
    );
    assert_eq!(report["receipt"]["outcome"], "failed");
    report["receipt"].clone()
}

/// A deploy during which the test plays a part.
pub fn start_deploy(lab: &Lab, manifests: &str, flags: &str) -> Running {
    lab.write("app.yaml", manifests);
    lab.start(&format!(
        "deploy web -f app.yaml --yes -o json --timeout 100s {flags}"
    ))
}

pub fn case(file: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/testdata/cases/{file}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

/// Gives the one object of `manifest` a place in the order.
pub fn ordered(order: i32, manifest: &str) -> String {
    manifest.replacen(
        "metadata: {",
        &format!("metadata: {{annotations: {{kubectl-ceremony/order: \"{order}\"}}, "),
        1,
    )
}
