//! The pages whose commands are run as they are written.

use serde_json::{Value, json};

use crate::{
    markdown::{Page, in_checkout},
    reader::Reader,
    support::{Flavour, Lab, Plane, Registry, wait_until},
};

fn followed(page: &str) -> Reader {
    let mut reader = Reader::new();
    reader.follow(page);
    assert!(
        !reader.seen.contains("example-password"),
        "a Secret's value was shown:\n{}",
        reader.seen
    );
    reader
}

fn greeting(reader: &Reader) -> serde_json::Value {
    reader.lab.get("configmap/settings -n shop")["data"]["greeting"].clone()
}

#[test]
fn readme() {
    let Reader { lab, .. } = followed("README.md");
    assert_eq!(
        lab.get("configmap/hello -n hello")["data"]["greeting"],
        "welcome"
    );
}

#[test]
fn first_deploy() {
    assert!(greeting(&followed("docs/first-deploy.md")).is_null());
}

#[test]
fn charts() {
    let Reader { lab, .. } = followed("docs/charts.md");
    assert_eq!(
        lab.get("configmap/hello -n hello")["data"]["greeting"],
        "offline"
    );
}

#[test]
fn projects() {
    let mut reader = Reader::new();
    let planes = [reader.lab.plane.clone(), Plane::private(), Plane::private()];
    let (mut clusters, mut users, mut contexts) = (Vec::new(), Vec::new(), Vec::new());
    for (name, plane) in ["staging", "canary", "eu"].iter().zip(&planes) {
        let own: Value =
            serde_yaml::from_slice(&std::fs::read(plane.kubeconfig()).unwrap()).unwrap();
        clusters.push(json!({"name": name, "cluster": own["clusters"][0]["cluster"]}));
        users.push(json!({"name": name, "user": own["users"][0]["user"]}));
        contexts.push(json!({"name": name, "context": {"cluster": name, "user": name}}));
    }
    let config = json!({"apiVersion": "v1", "kind": "Config", "clusters": clusters, "users": users, "contexts": contexts});
    reader.kubeconfig = reader.lab.write("three-clusters", config.to_string());
    reader.follow("docs/projects.md");
    assert!(!reader.seen.contains("example-password"), "{}", reader.seen);

    let host = |plane| Lab::unpinned(plane).get("route/default -n platform")["spec"]["host"].take();
    assert_eq!(
        planes.each_ref().map(host),
        [
            "staging.example.test",
            "shop.example.test",
            "eu.shop.example.test"
        ]
    );
    let blocks = Page::read("docs/projects.md").blocks;
    let parts = blocks.iter().filter(|block| block.language == "yaml");
    let example = std::fs::read_to_string(in_checkout("examples/platform/ceremony.yaml")).unwrap();
    assert_eq!(
        parts
            .map(|block| block.text.trim_end().to_owned() + "\n")
            .collect::<String>(),
        example
    );
}

#[test]
fn air_gap() {
    let (mut reader, source, mirror) = (Reader::new(), Registry::plain(), Registry::guarded());
    let [first, second] = ["1.0.0", "1.1.0"].map(|tag| {
        source.put(
            &format!("shop/web:{tag}"),
            Flavour::Oci,
            &[b"base", tag.as_bytes()],
        )[0]
        .clone()
    });
    reader.variables = vec![
        ("SOURCE", source.address.clone()),
        ("MIRROR", mirror.address.clone()),
        ("MIRROR_CA", mirror.path("ca").display().to_string()),
    ];
    reader.lab.write(
        "bastion/.docker/config.json",
        std::fs::read(mirror.path("config.json")).unwrap(),
    );
    reader.follow("docs/air-gap.md");
    assert!(!reader.seen.contains("example-password"), "{}", reader.seen);

    let lab = reader.lab;
    let image = lab.kubectl("get deployment/web -n shop -o jsonpath={..image}");
    assert_eq!(image, format!("{}/shop/web:1.0.0@{first}", mirror.address));
    assert_eq!(mirror.digest_of(&lab, "shop/web:1.1.0"), Some(second));
    for machine in ["build", "laptop", "bastion"] {
        assert!(
            lab.path(machine)
                .join(".local/state/kubectl-ceremony")
                .is_dir(),
            "{machine} has its own workspace"
        );
    }
    let held: Vec<_> = lab
        .files("auditor")
        .iter()
        .map(|path| path.file_name().unwrap().to_owned())
        .collect();
    assert_eq!(held, ["evidence", "newest", "operators"]);
}

#[test]
fn migrating() {
    let mut reader = Reader::new();
    reader.lab.write(
        "desk/chart/Chart.yaml",
        "{apiVersion: v2, name: shop, version: 1.0.0}",
    );
    let before = "kubectl ceremony init
        cp -R examples/shop/v1 chart/templates
        helm install shop ./chart -n shop --create-namespace
        kubectl create namespace store
        kubectl apply -f examples/shop/v1 -n store";
    reader.script(before, "what the page supposes");
    let templates = |reader: &Reader| {
        reader
            .lab
            .kubectl("get deployments -A -o jsonpath={..uid}{..template}")
    };
    let running = templates(&reader);
    reader.follow("docs/migrating.md");
    assert_eq!(templates(&reader), running, "no pod restarts");
    let after = "kubectl ceremony verify shop -n shop
        kubectl ceremony verify store -n store
        test -z \"$(helm list -q -n shop)\"";
    reader.script(after, "what the page promises");
}

#[test]
fn rbac() {
    let mut reader = followed("docs/rbac.md");
    let can = "auth can-i patch deployments -n shop --as pipeline";
    wait_until("the roles are in force", || {
        reader.lab.try_kubectl(can).code == Some(0)
    });
    let as_pipeline =
        "kubectl config view --raw -o json | jq '.users[0].user.as = \"pipeline\"' > pipeline
        export KUBECONFIG=$PWD/pipeline
        kubectl ceremony init -n shop
        kubectl ceremony deploy shop -n shop -f examples/shop/v1 --yes";
    reader.script(as_pipeline, "what the page promises");
    assert!(!reader.seen.contains("not stored"), "{}", reader.seen);
    assert!(
        reader.seen.contains("by         pipeline at"),
        "{}",
        reader.seen
    );
}

#[test]
fn on_call() {
    let mut reader = Reader::new();
    // The second deploy is killed while a check that only the test can meet holds it up.
    reader.lab.write(
        "desk/policy.yaml",
        "{schema: ceremony/policy/v1, checks: [{object: cm/go-ahead, exists: true, eventually: true}]}",
    );
    let evening = "export CEREMONY_DIR=$PWD/runner
        kubectl ceremony init
        kubectl ceremony deploy shop -n shop -f examples/shop/v1 --create-namespace --yes
        kubectl-ceremony deploy shop -n shop -f examples/shop/v2 --policy policy.yaml --lease 3 --yes &
        kubectl wait -n shop deployment/web --for=jsonpath={.metadata.generation}=2 --timeout=100s
        kill -9 $!
        kubectl create configmap go-ahead -n shop
        rm -rf runner";
    reader.script(evening, "what the page supposes");
    reader.follow("docs/on-call.md");
    assert!(
        reader.seen.contains("unfinished: deploy of shop/shop"),
        "{}",
        reader.seen
    );
    assert_eq!(greeting(&reader), "hello");
    assert!(
        std::fs::read_to_string(crate::markdown::in_checkout("docs/on-call.md"))
            .unwrap()
            .lines()
            .count()
            <= 40
    );
}

#[test]
fn auditing() {
    let mut reader = Reader::new();
    let before = r#"kubectl ceremony init
        for key in reviewer operator lost; do ssh-keygen -q -t ed25519 -N '' -f $key; done
        echo "operator@example.com $(cat operator.pub)" > operators
        cp lost.pub revoked-keys
        echo "{schema: ceremony/policy/v1, approvals: {signers: 'reviewer@example.com $(cat reviewer.pub)'}}" > policy.yaml
        kubectl ceremony deploy shop -n shop -f examples/shop/v1 --create-namespace --policy policy.yaml --sign-key operator --break-glass outage --yes"#;
    reader.script(before, "what the page supposes");
    reader.follow("docs/auditing.md");
    assert!(
        reader
            .lab
            .read("desk/ceremonies.csv")
            .contains("open_break_glass")
    );
    assert!(
        reader
            .seen
            .contains("reviewed by reviewer@example.com: outage"),
        "{}",
        reader.seen
    );
}

#[test]
fn guard() {
    let mut reader = Reader::new();
    let before = "kubectl ceremony init
        kubectl ceremony deploy shop -n shop -f examples/shop/v1 --create-namespace --yes";
    reader.script(before, "what the page supposes");
    reader.follow("docs/guard.md");
    assert!(
        reader.seen.contains("guard      in force"),
        "{}",
        reader.seen
    );
}
