use super::*;

#[test]
fn an_environment_s_images_are_carried_and_then_deployed_from_inside() {
    let (outside, inside) = (Outside::new(), Registry::plain());
    let Outside { lab, registry } = &outside;
    lab.pin_tool("helm");
    let [web, gateway, hook, renamed] = ["web:2", "gateway:latest", "hook:1", "fork:1"]
        .map(|name| registry.put(name, Flavour::Oci, &[name.as_bytes()])[0].clone());
    lab.write(
        "web.yaml",
        running(&[&outside.image("web:1"), "upstream:1"]),
    );
    lab.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: gateway, version: 1.0.0}",
    );
    lab.write(
        "chart/templates/all.yaml",
        running(&[&outside.image("gateway")]).replace("\"web\"", "\"gateway\""),
    );
    let on_upgrade = running(&[&outside.image("hook:1")]).replace("\"web\"", "\"later\"");
    lab.write(
        "chart/templates/later.yaml",
        format!("{{{{ if .Release.IsUpgrade }}}}\n{on_upgrade}{{{{ end }}}}"),
    );
    let own = json!([{"name": outside.image("web"), "newTag": "2"}, {"name": "upstream:1", "newName": outside.image("fork")}, {"name": registry.address, "newName": "unreachable.invalid"}]);
    lab.write("images.yaml", own.to_string());
    let project = |images: &str| {
        let releases =
            json!([{"name": "web", "files": ["web.yaml"]}, {"name": "gateway", "chart": "chart"}]);
        let environments = json!({"production": {"contexts": ["lab"], "images": images}});
        lab.write("ceremony.yaml", json!({"schema": "ceremony/project/v1", "releases": releases, "environments": environments}).to_string());
    };
    project("images.yaml");

    lab.ok("bundle create --env production --out 1.bundle --plain-http --kubeconfig none")
        .says("4 image(s)");
    lab.ok(&push_line("1.bundle", &inside, "carried"))
        .says("carried/images.yaml");
    project("carried/images.yaml");
    lab.ok("deploy --env production --yes");
    let at = |image: String| format!("{}/mirror/{image}", inside.address);
    assert_eq!(
        lab.kubectl("get deployment gateway web -o jsonpath={..image}"),
        [
            format!("gateway@{gateway}"),
            format!("web:2@{web}"),
            format!("fork:1@{renamed}")
        ]
        .map(at)
        .join(" ")
    );
    assert_eq!(inside.digest_of(lab, "mirror/hook:1"), Some(hook));

    // Outside, that file keeps the pins, and its moves are passed over.
    lab.write("web.yaml", running(&[&outside.image("web:1")]));
    registry.put("gateway:latest", Flavour::Oci, &[b"newer"]);
    let again = lab.json("bundle create --env production --out 2.bundle --plain-http");
    assert_eq!(
        again["environment"]["images"][outside.image("gateway")],
        outside.image(&format!("gateway@{gateway}"))
    );
}

#[test]
fn a_project_is_pinned_anew_at_each_deploy() {
    let outside = Outside::new();
    let Outside { lab, registry } = &outside;
    lab.pin_tool("helm");
    lab.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: web, version: 1.0.0}",
    );
    lab.write(
        "chart/templates/all.yaml",
        running(&[&outside.image("web:1")]),
    );
    lab.write("ceremony.yaml", "{schema: ceremony/project/v1, releases: [{name: web, chart: chart}], environments: {staging: {contexts: [lab]}}}");
    for layer in [b"first", b"later"] {
        let [digest, ..] = registry.put("web:1", Flavour::Oci, &[layer]);
        lab.ok("deploy --env staging --pin-images --plain-http --yes");
        assert_eq!(
            lab.kubectl("get deployment web -o jsonpath={..image}"),
            outside.image(&format!("web:1@{digest}"))
        );
    }
}
