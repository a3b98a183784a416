//! The real server's log, put into the wrappers that the clouds' documentation describes.

use serde_json::{Value, json};

use super::{api_log::events, *};

fn lines(records: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    records
        .into_iter()
        .map(|record| format!("{record}\n"))
        .collect()
}

fn of_cloudwatch(event: &Value) -> Value {
    json!({"logStreamName": "kube-apiserver-audit-0123", "timestamp": 1, "message": event.to_string()})
}

fn of_azure(event: &Value) -> Value {
    json!({"category": "kube-audit-admin", "time": event["stageTimestamp"], "properties": {"log": event.to_string(), "stream": "stdout"}})
}

/// Neither of the next two has the impersonated user, so the lab's is put in the place of the real one.
fn user(event: &Value) -> &Value {
    event.get("impersonatedUser").unwrap_or(&event["user"])
}

fn of_aks_table(event: &Value) -> Value {
    json!({
        "AuditId": event["auditID"], "Stage": event["stage"], "Verb": event["verb"], "RequestUri": event["requestURI"],
        "User": user(event).to_string(), "UserAgent": event["userAgent"], "ObjectRef": event["objectRef"],
        "ResponseStatus": event["responseStatus"].to_string(), "RequestObject": "skipped-too-big-size-object",
        "RequestReceivedTime": event["requestReceivedTimestamp"],
    })
}

fn of_gke(event: &Value) -> Value {
    let part = |key: &str| event["objectRef"][key].as_str().unwrap_or_default();
    let group = if part("apiGroup").is_empty() {
        "core"
    } else {
        part("apiGroup")
    };
    let steps = [
        group,
        part("apiVersion"),
        "namespaces",
        part("namespace"),
        part("resource"),
        part("name"),
        part("subresource"),
    ];
    let is_a_dry_delete =
        event["verb"] == "delete" && event["requestURI"].as_str().unwrap().contains("dryRun");
    json!({
        "insertId": event["auditID"], "timestamp": event["requestReceivedTimestamp"],
        "operation": {"first": true, "last": event["stage"] == "ResponseComplete"},
        "protoPayload": {
            "serviceName": "k8s.io", "resourceName": steps.join("/").trim_end_matches('/'),
            "methodName": format!("io.k8s.{group}.v1.{}.{}", part("resource"), event["verb"].as_str().unwrap()),
            "authenticationInfo": {"principalEmail": user(event)["username"]},
            "requestMetadata": {"callerSuppliedUserAgent": event["userAgent"]},
            "request": if is_a_dry_delete { json!({"dryRun": ["All"]}) } else { json!({}) },
            "status": {"code": if event["responseStatus"]["code"].as_u64() < Some(300) { 0 } else { 5 }},
        },
    })
}

fn every_form(events: &[Value]) -> Vec<(&'static str, String)> {
    let each = |wrap: fn(&Value) -> Value| events.iter().map(wrap).collect::<Vec<_>>();
    let scheduler =
        json!({"logStreamName": "kube-scheduler-0123", "message": "I1230 10:00:00 scheduled"});
    vec![
        (
            "EKS, aws logs",
            format!(
                "{:#}",
                json!({"events": ([each(of_cloudwatch), vec![scheduler]].concat())})
            ),
        ),
        (
            "EKS, S3",
            lines(
                events
                    .iter()
                    .map(|it| format!("2026-12-30T10:00:00.000Z {it}")),
            ),
        ),
        ("AKS, storage", lines(each(of_azure))),
        (
            "AKS, Event Hubs",
            lines([json!({"records": each(of_azure)})]),
        ),
        ("AKS, table", format!("{:#}", json!(each(of_aks_table)))),
        ("GKE, gcloud", format!("{:#}", json!(each(of_gke)))),
        ("GKE, sink", lines(each(of_gke))),
    ]
}

#[test]
fn each_cloud_s_log_confirms_the_ceremonies_and_shows_a_manual_write() {
    let lab = Lab::new();
    lab.deploy(
        &(configmap("a", "1") + &configmap("old", "1") + &deployment("web", 0, "1")),
        "",
    )
    .exits(0);
    lab.deploy(
        &(configmap("a", "2") + &deployment("web", 0, "1")),
        "--retire-removed",
    )
    .exits(0);
    lab.plan(&(configmap("a", "3") + &deployment("web", 0, "1")), "");
    lab.ok("history web --export evidence");
    let audit = |log: &str| {
        lab.write("api.log", log);
        lab.run("audit evidence --api-log api.log -o json")
    };
    for (form, log) in every_form(&events(&lab)) {
        assert_eq!(
            audit(&log).exits(0).json()["apiLog"]["confirmedWrites"],
            5,
            "{form}"
        );
    }
    lab.kubectl("scale deployment web --replicas 0");
    for (form, log) in every_form(&events(&lab)) {
        let findings = audit(&log).exits(1).json()["findings"].to_string();
        assert!(
            findings.contains("no receipt explains the patch of its scale by admin"),
            "{form}: {findings}"
        );
    }
    audit("[{\"message\": \"not an event\"}]")
        .exits(2)
        .says("api.log:1");
}

#[test]
fn a_delete_that_calls_itself_a_dry_run_is_reported_unless_its_object_outlived_it() {
    let lab = Lab::new();
    let held = configmap("held", "1").replace(
        "{name: held}",
        "{name: held, finalizers: [example.test/hold]}",
    );
    let app = |value| configmap("a", value) + &configmap("hidden", "1") + &held;
    lab.deploy(&app("1"), "").exits(0);
    let findings = || {
        lab.ok("history web --export evidence");
        lab.write("api.log", lines(events(&lab)));
        lab.run("audit evidence --api-log api.log -o json").json()["findings"].take()
    };
    // A plan that is never applied. Nothing shows at first that its dry runs were dry.
    lab.ok("retire web --all --out abandoned.plan");
    lab.kubectl("get cm a hidden held");
    assert_eq!(
        findings().as_array().unwrap().len(),
        1,
        "being found says nothing of what a finalizer holds"
    );
    lab.deploy(&app("2"), "").exits(0);
    assert_eq!(findings(), json!([]));

    lab.write(
        "options.json",
        r#"{"apiVersion": "v1", "kind": "DeleteOptions"}"#,
    );
    lab.kubectl(&format!(
        "delete --raw /api/v1/namespaces/{}/configmaps/hidden?dryRun=All -f options.json",
        lab.namespace
    ));
    assert!(
        lab.get("cm/hidden").is_null(),
        "the server has really deleted it"
    );
    lab.deploy(&app("3"), "").exits(0);
    lab.kubectl("get cm hidden");
    let found = findings();
    assert!(
        found.as_array().unwrap().len() == 1
            && found[0]
                .as_str()
                .unwrap()
                .contains("ConfigMap/hidden: no receipt explains the delete"),
        "{found:#}"
    );
}
