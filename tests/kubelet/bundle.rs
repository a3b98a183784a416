//! An image crosses the gap, and the kubelet pulls it from the registry inside.

use std::{fs, process::Command};

use serde_json::json;

use crate::support::*;

#[test]
fn a_carried_image_is_pulled_inside_and_runs() {
    let (lab, outside, inside) = (
        Lab::on(&Plane::node()).with_oras(),
        Registry::plain(),
        Registry::guarded(),
    );
    // The node has busybox already, and the second layer can only come from the registry.
    let busybox = fs::read(lab.plane.dir.join("oci/layer")).unwrap();
    let (mut greeting, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(8);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    greeting
        .append_data(&mut header, "greeting", &b"carried\n"[..])
        .unwrap();
    let [digest, ..] = outside.put(
        "shop/web:1",
        Flavour::Oci,
        &[&busybox, &greeting.into_inner().unwrap()],
    );
    outside.sign(&lab, &format!("shop/web@{digest}"), true);

    let login = fs::read_to_string(inside.path("config.json")).unwrap();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": login}});
    let container = json!({"name": "main", "image": format!("{}/shop/web:1", outside.address), "command": ["/bin/cat", "/greeting"]});
    let pod = json!({"restartPolicy": "Never", "imagePullSecrets": [{"name": "login"}], "containers": [container]});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "greet"}, "spec": {"template": {"spec": pod}}});
    lab.write("app.yaml", format!("{secret}\n---\n{job}\n"));
    lab.ok("lock web -f app.yaml --pin-images --plain-http --out web.lock");
    lab.ok("bundle create web.lock --out web.bundle --plain-http");
    drop(outside);

    lab.ok("bundle check web.bundle");
    lab.ok(&format!(
        "bundle push web.bundle --registry {} --out locks {}",
        inside.address,
        inside.flags()
    ));
    inside
        .verify(&lab, &format!("shop/web@{digest}"), true)
        .exits(0);
    let mut admit = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/node"));
    admit
        .arg("admit")
        .arg(&lab.plane.dir)
        .arg(inside.address.rsplit(':').next().unwrap())
        .arg(inside.path("ca"));
    Running::start(admit).wait().exits(0);

    lab.ok("plan locks/web.lock --out web.plan");
    assert_eq!(lab.json("apply web.plan --yes")["outcome"], "verified");
    assert_eq!(lab.kubectl("logs job/greet").trim(), "carried");
    assert_eq!(
        lab.kubectl("get pods -o jsonpath={..imageID}"),
        format!("{}/shop/web@{digest}", inside.address)
    );
}
