//! Small manifests. Each starts with `---`, so they can be joined in any order.

pub fn configmap(name: &str, value: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{key: \"{value}\"}}\n"
    )
}

pub fn secret(name: &str, value: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData: {{key: \"{value}\"}}\n"
    )
}

pub fn service(name: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Service\nmetadata: {{name: {name}}}\nspec: {{selector: {{app: {name}}}, ports: [{{port: 80}}]}}\n"
    )
}

/// Without a kubelet, it is ready with no replicas and never with any.
pub fn deployment(name: &str, replicas: u32, tag: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  replicas: {replicas}
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      containers: [{{name: main, image: \"registry.invalid/app:{tag}\"}}]
"
    )
}

/// `spec` is more of the Job's spec, each field followed by a comma.
pub fn job(name: &str, tag: &str, spec: &str) -> String {
    let pod = format!(
        "{{restartPolicy: Never, containers: [{{name: main, image: \"registry.invalid/task:{tag}\"}}]}}"
    );
    format!(
        "---\napiVersion: batch/v1\nkind: Job\nmetadata: {{name: {name}}}\nspec: {{{spec} template: {{spec: {pod}}}}}\n"
    )
}

/// Kind `Widget` in `group`, whose spec has these integer fields.
pub fn crd(group: &str, fields: &[&str]) -> String {
    let properties: Vec<String> = fields
        .iter()
        .map(|field| format!("{field}: {{type: integer}}"))
        .collect();
    format!(
        "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: widgets.{group}}}
spec:
  group: {group}
  scope: Namespaced
  names: {{plural: widgets, singular: widget, kind: Widget}}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {{type: object, properties: {{spec: {{type: object, properties: {{{}}}}}}}}}
",
        properties.join(", ")
    )
}

pub fn widget(group: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: {group}/v1\nkind: Widget\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n"
    )
}
