//! A Secret's live values are masked like its locked ones, whoever quotes them.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::*;

/// What the first lock holds.
const OLD: &str = "first-password";
/// What someone adds by hand, so that no lock ever holds it.
const ADDED: &str = "added-by-hand";

fn spellings() -> [String; 4] {
    [
        OLD.into(),
        ADDED.into(),
        STANDARD.encode(OLD),
        STANDARD.encode(ADDED),
    ]
}

fn add_a_key(lab: &Lab) {
    lab.kubectl(&format!(
        r#"patch secret/token -p {{"stringData":{{"added":"{ADDED}"}}}}"#
    ));
}

/// The quotation must show, so that the values are known to be masked and not merely absent.
#[track_caller]
fn masks_the_values(run: Run) {
    let mut run = run.says("it held");
    for value in spellings() {
        run = run.never_says(&value);
    }
}

#[track_caller]
fn no_record_holds_the_values(lab: &Lab) {
    lab.ok("history web --export evidence");
    let files = ["evidence", "evidence/plans", "workspace/journals"]
        .map(|folder| lab.files(folder))
        .concat();
    for file in files.iter().filter(|file| file.is_file()) {
        let text = std::fs::read_to_string(file).unwrap();
        for value in spellings() {
            assert!(!text.contains(&value), "{} holds {value}", file.display());
        }
    }
}

/// A release with a Secret, and a policy that quotes it in any update or delete for which `passes` is false.
fn quoted_by_a_policy(passes: &str, action: &str) -> Lab {
    let lab = Lab::new();
    install(&lab, &secret("token", OLD), "").exits(0);
    add_a_key(&lab);
    let name = &lab.namespace;
    // CEL sees the values in base64 and cannot decode them, as a webhook could. So the plain ones are written out.
    let policy = format!(
        r#"---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: {name}}}
spec:
  matchConstraints:
    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {name}}}}}
    resourceRules: [{{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [UPDATE, DELETE]}}]
  validations:
  - expression: "{passes}"
    messageExpression: "'it held ' + oldObject.data.key + ' ({OLD}) and ' + oldObject.data.added + ' ({ADDED})'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: {name}}}
spec: {{policyName: {name}, validationActions: [{action}]}}
"#
    );
    lab.kubectl_with("create -f -", &policy);
    let mut tries = 0;
    wait_until("the policy is in force", || {
        tries += 1;
        lab.try_kubectl(&format!("label secret/token --overwrite try={tries}"))
            .stderr
            .contains(&STANDARD.encode(OLD))
    });
    lab
}

const RETIRE: &str = "retire web secret/token --allow-protected secret/token --yes";

#[test]
fn a_refused_dry_run_of_an_update_does_not_show_the_live_values() {
    let lab = quoted_by_a_policy("false", "Deny");
    masks_the_values(install(&lab, &secret("token", "second-password"), "").exits(3));
    masks_the_values(lab.run("verify web"));
}

#[test]
fn a_refused_dry_run_of_a_delete_does_not_show_the_live_values() {
    let lab = quoted_by_a_policy("false", "Deny");
    masks_the_values(lab.run(RETIRE).exits(3));
}

#[test]
fn a_refused_update_leaves_the_live_values_in_no_output_and_no_receipt() {
    let lab = quoted_by_a_policy("request.dryRun", "Deny");
    masks_the_values(install(&lab, &secret("token", "second-password"), "-o json").exits(4));
    no_record_holds_the_values(&lab);
}

#[test]
fn a_refused_delete_leaves_the_live_values_in_no_output_and_no_receipt() {
    let lab = quoted_by_a_policy("request.dryRun", "Deny");
    masks_the_values(lab.run(&format!("{RETIRE} -o json")).exits(4));
    no_record_holds_the_values(&lab);
}

#[test]
fn a_warning_leaves_the_live_values_in_no_output_and_no_plan() {
    let lab = quoted_by_a_policy("false", "Warn");
    masks_the_values(install(&lab, &secret("token", "second-password"), "").exits(0));
    no_record_holds_the_values(&lab);
}

#[test]
fn verify_masks_live_values_in_a_condition_with_or_without_the_lock() {
    let lab = Lab::new();
    let group = format!("{}.test", lab.namespace);
    lab.deploy(
        &(secret("token", OLD) + &crd_with_status(&group) + &widget(&group, "one", "")),
        "--no-wait",
    )
    .exits(0);
    add_a_key(&lab);
    let message = format!("it held {}", spellings().join(" "));
    let status = json!({"status": {"conditions": [{"type": "Ready", "status": "False", "message": message}]}});
    lab.kubectl(&format!(
        "patch widgets.{group}/one --subresource status --type merge -p '{status}'"
    ));

    // Only the JSON has the condition's message.
    masks_the_values(lab.elsewhere().run("verify web -o json").exits(1));
    masks_the_values(lab.run("verify web -o json").exits(1));
}
