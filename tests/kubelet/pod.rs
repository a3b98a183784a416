//! The plugin itself in a pod: no kubeconfig, no root, and a workspace on a volume with `fsGroup`.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{support::*, workloads::*};

/// A `local` volume, because the kubelet applies `fsGroup` to one at every mount.
fn create_volume(lab: &Lab) {
    fs::create_dir(lab.path("volume")).unwrap();
    let size = json!({"storage": "1Gi"});
    let any_node = json!({"key": "kubernetes.io/hostname", "operator": "Exists"});
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": lab.namespace},
        "spec": {
            "capacity": size, "accessModes": ["ReadWriteOnce"], "local": {"path": lab.path("volume")},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [any_node]}]}},
        },
    });
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": size}, "volumeName": lab.namespace},
    });
    lab.kubectl_with("create -f -", &format!("{volume}{claim}"));
}

/// Runs the script to its end, and returns what it printed. The node's one image has none of the programs.
fn run_in_pod(lab: &Lab, name: &str, script: &str) -> String {
    let kubectl = program("kubectl").canonicalize().unwrap();
    let from_host = [
        (
            Path::new(lab.command("").get_program()).to_owned(),
            "/bin/kubectl-ceremony",
        ),
        (kubectl, "/bin/kubectl"),
        ("/lib".into(), "/lib"),
        ("/lib64".into(), "/lib64"),
    ];
    let mut volumes = vec![json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}})];
    let mut mounts = vec![json!({"name": "data", "mountPath": "/data"})];
    for (index, (path, inside)) in from_host
        .iter()
        .filter(|(path, _)| path.exists())
        .enumerate()
    {
        let name = format!("host-{index}");
        volumes.push(json!({"name": name, "hostPath": {"path": path}}));
        mounts.push(json!({"name": name, "mountPath": inside, "readOnly": true}));
    }
    // There is no kube-proxy, so the pod shares the node's network and is told the API server's own address.
    let server = lab.read_json("kubeconfig")["clusters"][0]["cluster"]["server"].take();
    let port = server.as_str().unwrap().rsplit(':').next().unwrap();
    let mut main = container("main", &format!("set -e; cd /tmp; {script}"));
    main["volumeMounts"] = mounts.into();
    main["env"] = json!([
        {"name": "KUBERNETES_SERVICE_HOST", "value": "127.0.0.1"},
        {"name": "KUBERNETES_SERVICE_PORT", "value": port},
        {"name": "CEREMONY_DIR", "value": "/data/ceremony"},
    ]);
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
        "spec": {
            "restartPolicy": "Never", "hostNetwork": true, "serviceAccountName": "ci",
            "securityContext": {"runAsUser": 1000, "runAsGroup": 1000, "fsGroup": 2000},
            "containers": [main], "volumes": volumes,
        },
    });
    lab.kubectl_with("create -f -", &pod.to_string());

    let mut pod = Value::Null;
    wait_until("the pod has ended", || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        pod = lab.get(&format!("pod/{name}"));
        ["Succeeded", "Failed"].contains(&pod["status"]["phase"].as_str().unwrap())
    });
    let log = lab.kubectl(&format!("logs {name}"));
    assert_eq!(pod["status"]["phase"], "Succeeded", "{log}");
    let mount = lab.plane.dir.join(format!(
        "root/var/lib/kubelet/pods/{}/volumes/kubernetes.io~local-volume/{}",
        pod["metadata"]["uid"].as_str().unwrap(),
        lab.namespace
    ));
    wait_until("the volume is unmounted", || !mount.exists());
    log
}

#[test]
fn a_pod_deploys_with_its_service_account_and_keeps_its_workspace() {
    let lab = lab();
    lab.kubectl("create serviceaccount ci");
    lab.kubectl(&format!(
        "create rolebinding ci --clusterrole admin --serviceaccount {}:ci",
        lab.namespace
    ));
    create_volume(&lab);
    let deploy = |value: &str| {
        let app = configmap("a", value) + &web(SERVE).yaml();
        format!(
            "cat >app.yaml <<'END'\n{app}\nEND\nkubectl ceremony deploy web -f app.yaml --yes\n"
        )
    };

    run_in_pod(
        &lab,
        "first",
        &format!("kubectl ceremony init; {}", deploy("1")),
    );
    let modes = "stat -c mode=%a /data/ceremony /data/ceremony/pins/*";
    let log = run_in_pod(
        &lab,
        "second",
        &format!("{modes}; {}kubectl ceremony doctor web", deploy("2")),
    );
    assert!(log.starts_with("mode=2770\nmode=660\n"), "{log}");
    assert_eq!(lab.get("cm/a")["data"]["key"], "2");
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 2]);
    lab.ok("history web")
        .says(&format!("system:serviceaccount:{}:ci", lab.namespace));
}
