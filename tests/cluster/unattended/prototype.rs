//! The sample QingLong run, moved into a lab's namespace, and a script's way of writing its commands.

use std::{cell::Cell, fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use super::*;

pub const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/qinglong");

fn sample(name: &str) -> String {
    fs::read_to_string(format!("{SAMPLES}/{name}")).unwrap()
}

/// This map keeps its keys in order, as QingLong's digests need.
fn ordered(text: &str) -> serde_yaml::Mapping {
    serde_json::from_str(text).unwrap()
}

fn sealed(mut document: serde_yaml::Mapping, key: &str) -> String {
    document.shift_remove(key);
    let seal = digest(serde_json::to_string(&document).unwrap());
    document.insert(key.into(), seal.into());
    serde_json::to_string(&document).unwrap()
}

pub struct Script<'a> {
    lab: &'a Lab,
    common: Value,
    commands: Cell<u32>,
}

impl<'a> Script<'a> {
    pub fn new(lab: &'a Lab) -> Self {
        fs::create_dir(lab.path("q")).unwrap();
        fs::set_permissions(lab.path("q"), fs::Permissions::from_mode(0o700)).unwrap();
        for version in ["3.0.0", "3.1.0"] {
            let original = sample(&format!("release-{version}/manifest.yaml"));
            let manifest = original.replace(
                "namespace: qinglong",
                &format!("namespace: {}", lab.namespace),
            );
            let report = sample(&format!("release-{version}/lock.json"))
                .replace(&digest(original), &digest(&manifest));
            lab.write(&format!("q/{version}.yaml"), manifest);
            lab.write(
                &format!("q/{version}.json"),
                sealed(ordered(&report), "lockDigest") + "\n",
            );
        }
        lab.write("q/kubeconfig", lab.read("kubeconfig"));
        lab.write("q/curl", "checked, and never run");
        let common = json!({
            "kubectl": pin(&program("kubectl")), "kubeconfig": pin(&lab.path("q/kubeconfig")),
            "context": "lab", "expectedClusterUid": lab.uid("namespace/kube-system"),
        });
        Self {
            lab,
            common,
            commands: Cell::new(0),
        }
    }

    /// What a preflight and its apply share. `head` is a `deploymentHead` that was printed, or null.
    pub fn request(&self, kind: &str, version: &str, head: &Value) -> Value {
        let (mut request, report) = (self.common.clone(), format!("q/{version}.json"));
        request["lockedManifest"] = pin(&self.lab.path(&format!("q/{version}.yaml")));
        request["lockReport"] = json!({"path": self.lab.path(&report), "expectedDigest": self.lab.read_json(&report)["lockDigest"]});
        request["expectedHead"] = json!({
            "generation": head["generation"].as_u64().unwrap_or(0), "deploymentDigest": head["deploymentDigest"],
            "lockDigest": head["lockDigest"], "stateDigest": head["stateDigest"],
        });
        match kind {
            "retire" => {
                request["curl"] = pin(&self.lab.path("q/curl"));
                request["targets"] = json!([{"apiVersion": "v1", "kind": "ConfigMap", "namespace": self.lab.namespace, "name": "legacy"}]);
            }
            _ => request["transitionKind"] = kind.into(),
        }
        request
    }

    /// Writes a command file, and returns its name.
    fn write(&self, verb: &str, retirement: bool, mut request: Value, id: Option<&str>) -> String {
        let number = self.commands.replace(self.commands.get() + 1);
        let name = format!("q/{number}.command");
        if let Some(id) = id {
            request[id] = format!("{number:08}-0000-4000-8000-000000000000").into();
            request["output"] = json!(self.lab.path(&format!("{name}.out")));
        }
        let operation = format!(
            "cluster.deployment.{}{verb}",
            if retirement { "retirement." } else { "" }
        );
        let schema = "qinglong/kubernetes-deployment-command@v2";
        let command = json!({"schemaVersion": 1, "schema": schema, "operation": operation, "request": request});
        self.lab.write(&name, format!("{command}\n"));
        name
    }

    pub fn preflight(&self, request: &Value) -> String {
        self.write(
            "preflight",
            request["targets"].is_array(),
            request.clone(),
            Some("preflightId"),
        )
    }

    /// Runs a preflight of `planned`, and writes the apply command of `request` that names it.
    #[track_caller]
    pub fn apply(&self, planned: &Value, request: &Value) -> String {
        let (preflight, mut request) = (self.preflight(planned), request.clone());
        let printed = run(self.lab, &preflight).exits(0).json();
        assert_eq!(
            printed["lock"]["lockDigest"],
            planned["lockReport"]["expectedDigest"]
        );
        request["preflight"] = self.output_of(&preflight, &printed["preflightDigest"]);
        self.write(
            "apply",
            request["targets"].is_array(),
            request,
            Some("mutationId"),
        )
    }

    fn output_of(&self, command: &str, digest: &Value) -> Value {
        json!({"path": self.lab.path(&format!("{command}.out")), "expectedDigest": digest})
    }

    /// Runs an apply command and its audit. Returns what the apply printed.
    #[track_caller]
    pub fn finish(&self, apply: &str) -> Value {
        let printed = run(self.lab, apply).exits(0).json();
        let request = json!({"applyCommand": pin(&self.lab.path(apply)), "receipt": self.output_of(apply, &printed["receiptDigest"])});
        let audit = run(
            self.lab,
            &self.write("receipt.audit", printed["kind"] == "retire", request, None),
        )
        .exits(0)
        .json();
        assert_eq!(
            audit["deploymentDigest"],
            printed["deploymentHead"]["deploymentDigest"]
        );
        assert_eq!(
            (&audit["compatible"], &audit["lockDigest"]),
            (&json!(true), &printed["lock"]["lockDigest"])
        );
        printed
    }

    #[track_caller]
    pub fn transition(&self, kind: &str, version: &str, head: &Value) -> Value {
        let request = self.request(kind, version, head);
        self.finish(&self.apply(&request, &request))
    }

    /// Leaves the namespace as QingLong left it after this step of the sample run. Returns its `deploymentHead`.
    pub fn as_left_by(&self, step: &str, version: &str) -> Value {
        self.lab.kubectl(&format!(
            "apply --server-side --field-manager qinglong3-catalog-lock -f q/{version}.yaml"
        ));
        self.put_head(step, true)
    }

    pub fn put_head(&self, step: &str, committed: bool) -> Value {
        let lab = self.lab;
        let configmap: Value =
            serde_json::from_str(&sample(&format!("{step}/head-configmap.json"))).unwrap();
        let namespace = format!(r#""namespace":"{}""#, lab.namespace);
        let mut text = configmap["data"]["head.json"]
            .as_str()
            .unwrap()
            .replace(r#""namespace":"qinglong""#, &namespace);
        for version in ["3.0.0", "3.1.0"] {
            let old = ordered(&sample(&format!("release-{version}/lock.json")));
            let new = lab.read_json(&format!("q/{version}.json"));
            text = text.replace(
                old["lockDigest"].as_str().unwrap(),
                new["lockDigest"].as_str().unwrap(),
            );
        }
        let mut head = ordered(&text);
        let mut evidence =
            ordered(r#"{"schemaVersion":1,"schema":"qinglong/kubernetes-deployment-evidence@v1"}"#);
        let keys = [
            "generation",
            "transition",
            "previous",
            "planned",
            "target",
            "tool",
            "steps",
        ];
        evidence.extend(keys.map(|key| (key.into(), head[key].clone())));
        head["deployment"]["deploymentDigest"] =
            digest(serde_json::to_string(&evidence).unwrap()).into();
        if !committed {
            head.extend(ordered(
                r#"{"phase":"applying","steps":[],"deployment":null}"#,
            ));
        }
        let text = sealed(head, "stateDigest");
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"head.json": text},
            "metadata": {"name": "qinglong3-deployment-head"}});
        lab.kubectl_with("apply --server-side -f -", &object.to_string());
        let head: Value = serde_json::from_str(&text).unwrap();
        json!({
            "generation": head["generation"], "deploymentDigest": head["deployment"]["deploymentDigest"],
            "lockDigest": head["planned"]["lock"]["lockDigest"], "stateDigest": head["stateDigest"],
        })
    }
}

fn pin(path: &Path) -> Value {
    json!({"path": path, "expectedDigest": digest(fs::read(path).unwrap())})
}

pub fn running_version(lab: &Lab) -> Value {
    lab.get("deployment/ql3-worker")["metadata"]["annotations"]["qinglong.io/release-version"]
        .clone()
}
