//! Input that the server stores in another form must still settle to "no changes".

use base64::{Engine, engine::general_purpose::STANDARD};

use super::*;

#[test]
fn what_the_server_rewrites_is_no_change() {
    let lab = Lab::new();
    script(&lab, "yaml11-scalars/setup.sh");
    let cases = [
        "empty-and-zero-values",
        "generated-status",
        "lists",
        "null-labels",
        "quantities",
        "service-allocations",
        "statefulset-claims",
        "yaml11-scalars",
    ];
    let renamed = |name: &str| {
        case(&lab, &format!("{name}/v1.yaml")).replace("name: web", &format!("name: {name}"))
    };
    let manifests = cases.map(renamed).concat() + &case(&lab, "generated-status/stale.yaml");
    let (file, first) = plan(&lab, &manifests, "");
    assert_eq!(
        change(&first, "/service-allocations")["content"]["spec"]["clusterIP"],
        "",
        "no dry-run placeholder"
    );
    lab.ok(&format!("apply {file} --yes --no-wait"));
    assert_settled(&lab, &manifests);

    // Another lock of the same meaning, so that the last receipt cannot vouch and every object is dry-run.
    let respelled = manifests.replace(
        "\nmetadata:\n",
        &format!("\nmetadata:\n  namespace: {}\n", lab.namespace),
    );
    let ((_, second), requests) = lab.requests(|| plan(&lab, &respelled, ""));
    assert_eq!(second["changes"], json!([]));
    assert!(
        requests
            .iter()
            .filter(|event| event["verb"] == "patch")
            .count()
            >= 12
    );
    let (run, writes) = lab.writes(|| lab.deploy(&respelled, "--no-wait"));
    run.exits(0);
    assert_eq!(applied(&writes), [""; 0]);

    lab.kubectl("get cm in-list in-typed-list without-kind exported");
    assert_eq!(
        lab.get("cm/null-label")["metadata"]["labels"],
        json!({"team": "", "tier": "web"})
    );
    let theirs = case(&lab, "yaml11-scalars/v1.yaml").replace("name: one", "name: two");
    lab.kubectl_with("apply --server-side -f -", &theirs);
    let widget = |name| {
        lab.get(&format!("widgets.{}c05.example.test/{name}", lab.namespace))["spec"].clone()
    };
    assert_eq!(
        widget("one"),
        widget("two"),
        "the same values as through plain kubectl"
    );
    assert_eq!(widget("one")["v_0644"], 420);
}

#[test]
fn a_cluster_scoped_object_is_the_same_whatever_namespace_it_names() {
    let lab = Lab::new();
    lab.deploy(&case(&lab, "cluster-scoped-namespace/v1.yaml"), "")
        .exits(0);
    let (_, plan) = plan(
        &lab,
        &case(&lab, "cluster-scoped-namespace/v2.yaml"),
        "--retire-removed",
    );
    assert_eq!(
        plan["summary"],
        json!({"create": 0, "update": 0, "unchanged": 1, "retire": 0})
    );
}

#[test]
fn a_key_that_leaves_string_data_leaves_the_secret_and_ports_are_keyed_by_protocol() {
    let lab = Lab::new();
    let version = |v| {
        case(&lab, &format!("secret-stringdata/{v}.yaml"))
            + &case(&lab, &format!("tcp-udp-port/{v}.yaml"))
    };
    lab.deploy(&version("v1"), "").exits(0);
    script(&lab, "secret-stringdata/between.sh");
    refusal(&lab, &version("v2"), "", "field_conflict")
        .says(".data.keep")
        .says("kubectl-patch")
        .never_says("b3RoZXI");

    let (file, plan) = plan(&lab, &version("v2"), "--force-conflicts");
    assert_eq!(
        each(&change(&plan, "Secret/creds")["diff"], "path"),
        [".data.drop", ".data.keep"]
    );
    assert_eq!(
        each(&change(&plan, "Service/dns")["diff"], "path"),
        [r#".spec.ports[port=53,protocol="UDP"]"#]
    );
    let told = lab.read(&file) + &lab.ok(&format!("apply {file} --yes -o json")).stdout;
    for value in ["example-one", "example-two"] {
        assert!(!told.contains(value) && !told.contains(&STANDARD.encode(value)));
    }
    assert_eq!(
        lab.get("secret/creds")["data"],
        json!({"keep": STANDARD.encode("example-one")})
    );
    assert_eq!(
        each(&lab.get("service/dns")["spec"]["ports"], "name"),
        ["udp", "tcp"]
    );
}

#[test]
fn a_release_past_the_size_of_one_record_is_deployed_and_read_elsewhere() {
    let lab = Lab::new();
    let blob = |seed: u8| {
        let mut bytes = vec![0; 450_000];
        blake3::Hasher::new()
            .update(&[seed])
            .finalize_xof()
            .fill(&mut bytes);
        configmap(&format!("big-{seed}"), &STANDARD.encode(bytes))
    };
    let manifests = [0, 1, 2].map(blob).concat();
    lab.deploy(&manifests, "").exits(0);
    assert_settled(&lab, &manifests);
    assert_eq!(lab.elsewhere().audited_outcomes("web"), ["verified"]);
}
