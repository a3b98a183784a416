use super::*;

#[test]
fn every_image_is_pinned_wherever_it_is_named() {
    let outside = Outside::new();
    let Outside { lab, registry } = &outside;
    let names = ["argument:1", "extra:1", "field:1", "pod:latest", "table:1"];
    let digests = names.map(|name| registry.put(name, Flavour::Oci, &[name.as_bytes()])[0].clone());
    let [argument, extra, field, _, table] = names.map(|name| outside.image(name));
    let resource = |api_version, kind, spec| {
        format!(
            "---\n{}\n",
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "it"}, "spec": spec})
        )
    };
    let pod = json!({"containers": [{"image": outside.image("pod"), "args": [format!("--helper={argument}")]}]});
    lab.write(
        "app.yaml",
        resource("v1", "Pod", pod)
            + &resource(
                "monitoring.coreos.com/v1",
                "Prometheus",
                json!({"image": table}),
            )
            + &resource("x.example/v1", "Widget", json!({"runs": field})),
    );
    lab.ok("lock web -f app.yaml")
        .says(&format!("{field} looks like an image"))
        .says("Widget.x.example/it /spec/runs");
    lab.write(
        "policy.yaml",
        "{schema: ceremony/policy/v1, images: {strict: true}}",
    );
    lab.run("lock web -f app.yaml --policy policy.yaml")
        .exits(3)
        .says("images.fields");

    let rules = json!({"strict": true, "requireDigest": true, "fields": [{"object": "widget/*", "paths": ["/spec/runs"]}], "extra": [extra]});
    lab.write(
        "policy.yaml",
        json!({"schema": "ceremony/policy/v1", "images": rules}).to_string(),
    );
    lab.ok("lock web -f app.yaml --policy policy.yaml --pin-images --plain-http --out web.lock")
        .never_says("warning");
    let pinned: Vec<String> = (names.iter().zip(&digests))
        .map(|(name, digest)| {
            format!(
                "{}@{digest}",
                outside.image(name.trim_end_matches(":latest"))
            )
        })
        .collect();
    assert_eq!(images_of(lab, "web.lock"), pinned);
    assert_eq!(
        lab.read_json("web.lock")["objects"][0]["spec"]["containers"][0]["args"][0],
        format!("--helper={}", pinned[0])
    );
}

#[test]
fn a_platform_is_chosen_when_locking() {
    let outside = Outside::new();
    let [_, _, arm] = outside.registry.put("web:1", Flavour::Docker, &[b"layer"]);
    outside.lock("arm.lock", &["web:1"], "--platform linux/arm64");
    assert_eq!(
        images_of(&outside.lab, "arm.lock"),
        [outside.image(&format!("web:1@{arm}"))]
    );

    let lock = "lock web -f app.yaml --pin-images --plain-http --platform";
    outside
        .lab
        .run(&format!("{lock} linux/s390x"))
        .exits(3)
        .says("it has linux/amd64, linux/arm64");
    outside.lab.write(
        "app.yaml",
        running(&[&outside.image(&format!("web@{arm}"))]),
    );
    outside
        .lab
        .run(&format!("{lock} linux/amd64"))
        .exits(3)
        .says("it has linux/arm64");
}

#[test]
fn what_is_missing_or_unpinned_is_named() {
    let outside = Outside::new();
    let (lab, image) = (&outside.lab, outside.image("web:1"));
    lab.write("app.yaml", running(&[&image]));
    lab.run("lock web -f app.yaml --pin-images --plain-http --out web.lock")
        .exits(3)
        .says(&format!("has no {image}"));
    lab.ok("lock web -f app.yaml --out web.lock");
    lab.run("bundle create web.lock --out web.bundle")
        .exits(2)
        .says(&image)
        .says("--pin-images");
    assert_eq!(outside.names_like("web."), ["web.lock"]);
    lab.run("lock web -f app.yaml --plain-http").exits(2);
    lab.run("lock web -f app.yaml --pin-images --dir empty")
        .exits(3)
        .says("init --tool oras");
}

#[test]
fn doctor_checks_the_pinned_tools() {
    let lab = Lab::new().with_oras();
    lab.ok("doctor").says("oras 1.");
    let digest = lab.read_json("workspace/pins/oras.json")["digest"]
        .as_str()
        .unwrap()[7..]
        .to_owned();
    let copy = lab.path(&format!("workspace/programs/{digest}"));
    let mode = copy.metadata().unwrap().permissions();
    fs::remove_file(&copy).unwrap();
    fs::write(&copy, "another program").unwrap();
    fs::set_permissions(&copy, mode).unwrap();
    lab.run("doctor")
        .exits(1)
        .says("the pinned oras")
        .says("init --repin --tool oras");
    lab.ok(&format!(
        "init --repin --tool oras={}",
        variable("ORAS_BIN").join("oras").display()
    ));
    lab.ok("doctor");
}
