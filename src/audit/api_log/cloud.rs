//! The wrappers in which EKS, AKS and GKE deliver the API server's log. Each is turned back into audit events.

use serde_json::{Value, json};

use crate::model::Json;

/// The events in `record`, which may be a list of records. `None` if it is of no shape that is known.
pub fn events(record: Value) -> Option<Vec<Value>> {
    // `aws logs filter-log-events`, a CloudWatch subscription, and a batch from Azure's Event Hubs.
    let list = ["events", "logEvents", "records"]
        .iter()
        .find_map(|key| record[key].as_array());
    if let Some(list) = list.or(record.as_array()) {
        let each = list.iter().map(|item| events(item.clone()));
        return Some(each.collect::<Option<Vec<_>>>()?.concat());
    }
    if record["auditID"].is_string() {
        return Some(vec![record]);
    }
    if is_of_another_log(&record) {
        return Some(Vec::new());
    }
    // CloudWatch and Azure's diagnostic records hold the event as text.
    let wrapped = ["/message", "/@message", "/properties/log", "/log_s"]
        .iter()
        .find_map(|at| record.at(at).as_str());
    if let Some(text) = wrapped {
        return Some(vec![serde_json::from_str(text).ok()?]);
    }
    if record["AuditId"].is_string() {
        return Some(vec![of_aks_table(&record)]);
    }
    of_gke(&record).map(|event| vec![event])
}

/// One export can hold the scheduler's log too, or calls of the cloud's own API.
fn is_of_another_log(record: &Value) -> bool {
    let is_not = |at: &str, start: &str| {
        record
            .at(at)
            .as_str()
            .is_some_and(|it| !it.starts_with(start))
    };
    is_not("/logStreamName", "kube-apiserver-audit")
        || is_not("/category", "kube-audit")
        || is_not("/Category", "kube-audit")
        || is_not("/protoPayload/serviceName", "k8s.io")
}

/// A row of the tables AKSAudit and AKSAuditAdmin. `az` prints their nested columns as text.
fn of_aks_table(row: &Value) -> Value {
    let nested = |column: &str| match &row[column] {
        Value::String(text) => serde_json::from_str(text).unwrap_or_default(),
        value => value.clone(),
    };
    json!({
        "auditID": row["AuditId"], "stage": row["Stage"], "verb": row["Verb"], "requestURI": row["RequestUri"],
        "user": nested("User"), "userAgent": row["UserAgent"], "objectRef": nested("ObjectRef"),
        "responseStatus": nested("ResponseStatus"), "requestObject": nested("RequestObject"),
        "requestReceivedTimestamp": row["RequestReceivedTime"],
    })
}

/// A Cloud Logging entry is not the event itself. It lacks the request's address, and so its field manager and `dryRun`.
fn of_gke(entry: &Value) -> Option<Value> {
    const DEADLINE_EXCEEDED: u64 = 4;
    let payload = entry.get("protoPayload")?;
    let verb = payload["methodName"].as_str()?.rsplit('.').next()?;
    // As in `apps/v1/namespaces/shop/deployments/web/scale`. A request for `/version` has fewer steps, and no object.
    let steps: Vec<&str> = payload.text("/resourceName").split('/').collect();
    let (namespace, rest) = match steps.get(2..).unwrap_or_default() {
        ["namespaces", namespace, rest @ ..] if !matches!(rest, [] | ["status" | "finalize"]) => {
            (*namespace, rest)
        }
        rest => ("", rest),
    };
    let step = |index: usize| rest.get(index).copied().unwrap_or_default();
    let name = Some(step(1))
        .filter(|it| !it.is_empty() || verb != "create")
        .unwrap_or(payload.text("/request/metadata/name"));
    let code = match payload.at("/status/code").as_u64() {
        None | Some(0) => 200,
        Some(DEADLINE_EXCEEDED) => 504,
        Some(_) => 400,
    };
    let has_only_begun =
        entry.at("/operation/first") == true && entry.at("/operation/last") != true;
    Some(json!({
        "auditID": entry.text("/insertId"), "verb": verb, "requestURI": "",
        "stage": if has_only_begun { "ResponseStarted" } else { "ResponseComplete" },
        "user": {"username": payload.text("/authenticationInfo/principalEmail")},
        "userAgent": payload.at("/requestMetadata/callerSuppliedUserAgent"),
        "objectRef": {
            "apiGroup": if steps[0] == "core" { "" } else { steps[0] },
            "namespace": namespace, "resource": step(0), "name": name, "subresource": step(2),
        },
        "responseStatus": {"code": code}, "requestObject": payload["request"],
        "requestReceivedTimestamp": entry["timestamp"],
    }))
}
