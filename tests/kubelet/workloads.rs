//! Manifests whose pods run a shell script in the node's one image.

use serde_json::{Value, json};

use crate::support::{Lab, Plane};

pub const SERVE: &str = "exec sleep 3600";

pub fn lab() -> Lab {
    Lab::on(&Plane::node())
}

pub fn image() -> String {
    std::fs::read_to_string(Plane::node().dir.join("image"))
        .unwrap()
        .trim()
        .into()
}

pub fn container(name: &str, script: &str) -> Value {
    json!({"name": name, "image": image(), "imagePullPolicy": "Never", "command": ["sh", "-c", script]})
}

pub struct Workload(Value);

impl Workload {
    pub fn new(kind: &str, name: &str, script: &str) -> Self {
        let pod =
            json!({"terminationGracePeriodSeconds": 0, "containers": [container("main", script)]});
        let labels = json!({"app": name});
        let template = json!({"metadata": {"labels": labels}, "spec": pod});
        let (api_version, spec) = match kind {
            "Pod" => ("v1", pod),
            "Job" => ("batch/v1", json!({"backoffLimit": 0, "template": template})),
            _ => (
                "apps/v1",
                json!({"selector": {"matchLabels": labels}, "template": template}),
            ),
        };
        let workload = Self(
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}),
        );
        if kind == "Job" {
            workload.pod("restartPolicy", json!("Never"))
        } else {
            workload
        }
    }

    pub fn spec(mut self, field: &str, value: Value) -> Self {
        self.0["spec"][field] = value;
        self
    }

    pub fn pod(mut self, field: &str, value: Value) -> Self {
        self.0["spec"]["template"]["spec"][field] = value;
        self
    }

    pub fn main(mut self, field: &str, value: Value) -> Self {
        self.0["spec"]["template"]["spec"]["containers"][0][field] = value;
        self
    }

    pub fn yaml(&self) -> String {
        let Self(object) = self;
        let (api_version, kind, name) = (
            &object["apiVersion"],
            &object["kind"],
            &object["metadata"]["name"],
        );
        format!(
            "---\napiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {}\n",
            object["spec"]
        )
    }
}

pub fn web(script: &str) -> Workload {
    Workload::new("Deployment", "web", script)
}
