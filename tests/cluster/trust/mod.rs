//! No false success, and nothing deleted unannounced.

mod claims;
mod history;
mod ownership;
mod paging;
mod protection;
mod receipts;
mod secrets;
mod unfinished;
mod writes;

use serde_json::{Value, json};

use crate::support::*;

const QUICK_SWEEPS: &str = "schema: ceremony/policy/v1\nabsence: {interval: 100ms}\n";

/// Deploys with a short interval between sweeps, to keep the suite quick.
fn install(lab: &Lab, manifests: &str, flags: &str) -> Run {
    lab.write("policy.yaml", QUICK_SWEEPS);
    lab.deploy(manifests, &format!("--policy policy.yaml {flags}"))
}

/// The line that `install` would run, for a test that runs it in another way.
fn deploy_line(lab: &Lab, manifests: &str, flags: &str) -> String {
    lab.write("policy.yaml", QUICK_SWEEPS);
    lab.write("app.yaml", manifests);
    format!("deploy web -f app.yaml --policy policy.yaml {flags}")
}

#[track_caller]
fn hint(run: &Run) -> String {
    run.json()["error"]["hint"]
        .as_str()
        .unwrap_or_else(|| panic!("it gives no hint{run}"))
        .to_owned()
}

/// The first text in backticks in the hint that begins with `start`.
#[track_caller]
fn quoted_in_hint(run: &Run, start: &str) -> String {
    let hint = hint(run);
    let quoted = hint
        .split('`')
        .skip(1)
        .step_by(2)
        .find(|text| text.starts_with(start));
    quoted
        .unwrap_or_else(|| panic!("the hint does not quote `{start}`{run}"))
        .to_owned()
}

/// The `retire` that the hint names, as a line to run.
#[track_caller]
fn hinted_retirement(run: &Run) -> String {
    quoted_in_hint(run, "kubectl ceremony retire ").replacen("kubectl ceremony ", "", 1) + " --yes"
}

/// The receipt of a retirement that has succeeded.
#[track_caller]
fn proved_absent(receipt: &Value) {
    assert_eq!(receipt["outcome"], "verified", "{}", receipt["failure"]);
    assert_eq!(receipt["absence"]["proved"], true);
}

fn exists(lab: &Lab, object: &str) -> bool {
    let live = lab.get(object);
    !live.is_null() && live["metadata"]["deletionTimestamp"].is_null()
}

/// Adds `fields` to the metadata of the one object of `manifest`.
fn with_metadata(manifest: &str, fields: &str) -> String {
    manifest.replacen("metadata: {", &format!("metadata: {{{fields}, "), 1)
}

fn owned_by(manifest: &str, owner: &Value) -> String {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    let reference =
        json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid});
    with_metadata(manifest, &format!("ownerReferences: [{reference}]"))
}

fn held(manifest: &str) -> String {
    with_metadata(manifest, "finalizers: [example.test/hold]")
}

fn release_hold(lab: &Lab, object: &str) {
    lab.kubectl(&format!(
        r#"patch {object} --type merge -p {{"metadata":{{"finalizers":null}}}}"#
    ));
}

fn namespace(name: &str) -> String {
    format!("---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n")
}

const CLAIM_SPEC: &str = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";

fn claim(name: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: {name}}}\nspec: {CLAIM_SPEC}\n"
    )
}

/// Kind `Widget`, with a status that no controller fills in.
fn crd_with_status(group: &str) -> String {
    let status =
        "properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true}, spec:";
    crd(group, &[]).replace("properties: {spec:", status) + "    subresources: {status: {}}\n"
}

/// Writes as release `web` would, but outside any ceremony, as a restore from backup does.
fn apply_as_release(lab: &Lab, manifests: &str) {
    lab.kubectl_with(
        &format!(
            "apply --server-side --field-manager ceremony:{}/web -f -",
            lab.namespace
        ),
        manifests,
    );
}

/// Runs `work` once the next ceremony is planned, just before it stores its intent.
fn after_planning(relay: &Relay, work: impl FnOnce() + Send + 'static) {
    relay.once(
        |call| call.writes("POST", "/configmaps"),
        || {
            work();
            Reaction::Pass
        },
    );
}
