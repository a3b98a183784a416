//! Each kind's rule. The test stands in for the controllers that a bare control plane lacks.

use serde_json::json;

use super::rollouts::*;
use crate::support::*;

fn claim(name: &str, class: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: {name}}}\n\
         spec: {{storageClassName: {class}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Mi}}}}}}\n"
    )
}

fn api_service(group: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: apiregistration.k8s.io/v1\nkind: APIService\nmetadata: {{name: v1.{group}}}\n\
         spec: {{{spec} group: {group}, version: v1, groupPriorityMinimum: 100, versionPriority: 100}}\n"
    )
}

#[test]
fn claims_load_balancers_api_services_and_namespaces_are_awaited() {
    // An APIService that is down disturbs everybody's discovery.
    let lab = Lab::on(&Plane::private());
    let late = "---\napiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: late}\n\
                provisioner: example.test/none\nvolumeBindingMode: WaitForFirstConsumer\n";
    let app = [
        "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: other}\n",
        late,
        &claim("late", "late"),
        &claim("data", "manual"),
        &service("inner"),
        &service("outer").replace("spec: {", "spec: {type: LoadBalancer, "),
    ]
    .concat();
    let unserved = api_service(
        "a.example.test",
        "service: {namespace: default, name: absent},",
    );
    let run = lab
        .deploy(&(app.clone() + &unserved), "--timeout 2s -o json")
        .says("StorageClass manual does not exist");
    let receipt = failed(&run, "rollout_timeout");
    assert_eq!(verdict(&receipt, "Namespace/other"), "ready");
    assert_eq!(
        rollout(&receipt, "Claim/late")["summary"],
        "it will be bound when a pod first uses it"
    );
    assert_eq!(verdict(&receipt, "Claim/data"), "pending claim_unbound");
    assert_eq!(verdict(&receipt, "Service/outer"), "pending no_address");
    assert_eq!(
        verdict(&receipt, "/v1.a.example.test"),
        "pending not_available"
    );
    assert_eq!(
        receipt["rollouts"].as_array().unwrap().len(),
        5,
        "a plain Service and a StorageClass need no proof"
    );

    let volume = "---\napiVersion: v1\nkind: PersistentVolume\nmetadata: {name: data}\nspec: {storageClassName: manual, \
                  accessModes: [ReadWriteOnce], capacity: {storage: 1Mi}, hostPath: {path: /unused}}\n";
    report(
        &lab,
        "service/outer",
        json!({"loadBalancer": {"ingress": [{"hostname": "outer.invalid"}]}}),
    );
    let mut deploy = start_deploy(
        &lab,
        &(app + volume + &api_service("a.example.test", "")),
        "",
    );
    // The binder looks at a waiting claim when it changes, and otherwise every 15 seconds.
    let mut nudges = 0..;
    wait_until("the deploy has ended", || {
        lab.kubectl(&format!(
            "annotate --overwrite pvc/data nudge={}",
            nudges.next().unwrap()
        ));
        deploy.has_ended()
    });
    let receipt = deploy.wait().exits(0).json();
    assert_eq!(receipt["outcome"], "verified");
    let summaries = ["Claim/data", "Service/outer", "/v1.a.example.test"]
        .map(|id| &rollout(&receipt, id)["summary"]);
    assert_eq!(summaries, ["bound", "it has an address", "available"]);
}

#[test]
fn a_custom_resource_is_judged_by_what_it_reports_of_this_generation() {
    let lab = Lab::new();
    let (group, plain) = (
        format!("{}.example.test", lab.namespace),
        format!("plain.{}.example.test", lab.namespace),
    );
    let app = |size: u32| {
        crd_with_status(&group)
            + &widget(&group, "a", &format!("size: {size}"))
            + &crd(&plain, &["size"])
            + &widget(&plain, "b", "size: 1")
    };
    let object = format!("widgets.{group}/a");
    let says = |generation: u32, kind: &str| {
        let condition =
            json!({"type": kind, "status": "True", "reason": "Tested", "message": "no-quota"});
        report(
            &lab,
            &object,
            json!({"observedGeneration": generation, "conditions": [condition]}),
        );
    };

    let silent = lab.deploy(&app(1), "-o json").exits(0).json();
    assert_eq!(
        (&silent["outcome"], &*verdict(&silent, "/a")),
        (&json!("applied_unverified"), "unproved no_status")
    );
    assert_eq!(
        rollout(&silent, &format!("/widgets.{plain}"))["summary"],
        "established"
    );
    assert_eq!(
        silent["unproved"].as_array().unwrap().len(),
        1,
        "without a status, the read-back is the proof"
    );

    says(1, "Ready");
    assert_eq!(
        lab.deploy(&app(1), "-o json").exits(0).json()["outcome"],
        "verified"
    );
    let stale = failed(
        &lab.deploy(&app(2), "--timeout 1s -o json"),
        "rollout_timeout",
    );
    assert_eq!(verdict(&stale, "/a"), "pending not_observed");

    says(2, "Stalled");
    let stalled = failed(
        &lab.deploy(&app(2), "--timeout 100s -o json")
            .says("Tested: no-quota"),
        "rollout_failed",
    );
    assert_eq!(verdict(&stalled, "/a"), "violated stalled");

    says(2, "Available");
    assert_eq!(
        lab.deploy(&app(2), "-o json").exits(0).json()["outcome"],
        "verified"
    );
    assert_eq!(
        lab.audited_outcomes("web"),
        [
            "applied_unverified",
            "verified",
            "failed",
            "failed",
            "verified"
        ]
    );
}

#[test]
fn zero_replicas_are_verified_and_what_is_paused_or_suspended_is_not() {
    let lab = Lab::new();
    let idle = case("zero-replicas/v1.yaml");
    lab.deploy(&idle, "")
        .exits(0)
        .says("verified: ")
        .says("/web: no pods run")
        .says("/agent: no pods run");

    let paused = deployment("held", 1, "1")
        .replace("spec:\n  replicas", "spec:\n  paused: true\n  replicas");
    let receipt = lab
        .deploy(
            &(idle + &paused + &job("later", "1", "suspend: true,")),
            "-o json",
        )
        .exits(0)
        .json();
    assert_eq!(receipt["outcome"], "applied_unverified");
    assert_eq!(
        [verdict(&receipt, "/held"), verdict(&receipt, "/later")],
        ["unproved paused", "unproved suspended"]
    );
}

#[test]
fn an_exceeded_progress_deadline_fails_with_the_reason_that_no_pod_exists() {
    let lab = Lab::new();
    let app = deployment("web", 1, "1")
        .replace("  replicas", "  progressDeadlineSeconds: 1\n  replicas")
        .replace(
            "      containers",
            "      serviceAccountName: absent\n      containers",
        );
    let run = start_deploy(&lab, &app, "")
        .wait()
        .says("serviceaccount \"absent\" not found");
    assert!(
        verdict(&failed(&run, "rollout_failed"), "/web")
            .starts_with("violated progress_deadline_exceeded")
    );
}

fn end_job(lab: &Lab, job: &str, phase: &str) {
    let mut pod = String::new();
    wait_until("the Job has a pod", || {
        pod = lab.kubectl(&format!("get pod -l job-name={job} -o name"));
        !pod.is_empty()
    });
    report(lab, pod.trim(), json!({"phase": phase}));
    wait_until("the Job has deleted itself", || {
        lab.get(&format!("job/{job}")).is_null()
    });
}

#[test]
fn jobs_that_delete_themselves_are_told_apart_and_a_second_run_is_in_the_plan() {
    let (lab, jobs) = (Lab::new(), case("job-ttl/v1.yaml"));
    let deploy = start_deploy(&lab, &jobs, "");
    end_job(&lab, "passes", "Succeeded");
    end_job(&lab, "fails", "Failed");
    let receipt = failed(&deploy.wait(), "rollout_failed");
    assert_eq!(
        [verdict(&receipt, "/passes"), verdict(&receipt, "/fails")],
        ["ready", "violated job_failed"]
    );

    lab.run("verify web")
        .exits(1)
        .says("/fails: missing")
        .never_says("/passes: missing");
    let plan = lab.plan(&jobs, "");
    assert_eq!(
        lab.read_json(&plan)["summary"]["create"],
        1,
        "the Job that completed does not run again"
    );
    lab.ok(&format!("show {plan}"))
        .says("Job.batch/fails")
        .says("it will run again");
}

#[test]
fn a_job_that_is_deleted_or_suspended_holds_back_what_is_ordered_after_it() {
    let lab = Lab::new();
    let app = |spec| ordered(-1, &job("migrate", "1", spec)) + &deployment("web", 0, "1");
    let deploy = start_deploy(&lab, &app(""), "");
    wait_until("the Job has a pod", || {
        !lab.kubectl("get pods -o name").is_empty()
    });
    lab.kubectl("delete job migrate");
    assert_ne!(
        rollout(&failed(&deploy.wait(), "rollout_failed"), "/migrate")["verdict"],
        "ready"
    );

    let run = lab
        .deploy(&app("suspend: true,"), "-o json")
        .says("what is ordered after it was not written");
    assert_eq!(
        verdict(&failed(&run, "rollout_failed"), "/migrate"),
        "unproved suspended"
    );
    assert!(lab.get("deployment/web").is_null());
}

#[test]
fn a_ready_from_before_a_change_outside_spec_proves_nothing() {
    let lab = Lab::new();
    let group = format!("{}.test", lab.namespace);
    let open = crd_with_status(&group).replacen(
        "{type: object,",
        "{type: object, x-kubernetes-preserve-unknown-fields: true,",
        1,
    );
    let release = |size: u8| format!("{open}{}size: {size}\n", widget(&group, "one", ""));
    lab.deploy(&release(1), "--no-wait").exits(0);
    let ready = json!({"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]});
    report(&lab, &format!("widgets.{group}/one"), ready);
    let receipt = lab.deploy(&release(2), "-o json").exits(0).json();
    assert_eq!(receipt["outcome"], "applied_unverified");
    assert!(
        receipt["unproved"]
            .to_string()
            .contains("from before the change"),
        "{receipt}"
    );
}
