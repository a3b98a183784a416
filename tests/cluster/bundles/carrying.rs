use nix::sys::signal::Signal;

use super::*;

#[test]
fn digests_signatures_and_attestations_arrive_as_they_left() {
    let outside = Outside::new();
    let Outside { lab, registry } = &outside;
    let base = noise(0, 200_000);
    let [web, web_amd, _] = registry.put("shop/web:1", Flavour::Oci, &[&base, b"web"]);
    let [db, ..] = registry.put("db:2", Flavour::Docker, &[&base, b"db"]);
    registry.sign(lab, &format!("shop/web@{web}"), false);
    registry.sign(lab, &format!("db@{db}"), true);
    lab.write("sbom.txt", "what is in it");
    let attach = format!(
        "attach --plain-http --artifact-type text/sbom {} sbom.txt",
        outside.image(&format!("shop/web@{web_amd}"))
    );
    registry.client(lab, "oras", &attach).exits(0);
    outside.lock("web.lock", &["shop/web:1"], "--version 1.0.0");
    lab.write("db.yaml", running(&[&outside.image(&format!("db:2@{db}"))]));
    lab.ok("lock db -f db.yaml --out db.lock");

    lab.ok("bundle create web.lock db.lock --out all.bundle --plain-http")
        .says("2 image(s), with 3 signature(s)")
        .says("travels in the clear");
    assert!(
        outside.bytes("all.bundle").len() < 2 * base.len(),
        "a shared layer is carried once"
    );
    registry
        .client(
            lab,
            "oras",
            &format!("manifest fetch --oci-layout all.bundle@{db}"),
        )
        .exits(0)
        .says("manifest.list");
    let (first, Outside { lab, registry }) = (outside.image(""), outside);
    drop(registry);

    let inside = Registry::guarded();
    lab.ok("bundle check all.bundle --dir nowhere");
    lab.ok(&push_line("all.bundle", &inside, "locks"));
    for (name, digest) in [
        ("shop/web:1", &web),
        ("db:2", &db),
        (&format!("db:digest-{}", &db[7..]), &db),
    ] {
        assert_eq!(
            inside.digest_of(&lab, &format!("mirror/{name}")).as_ref(),
            Some(digest)
        );
    }
    inside
        .verify(&lab, &format!("mirror/shop/web@{web}"), false)
        .exits(0);
    inside
        .verify(&lab, &format!("mirror/db@{db}"), true)
        .exits(0);
    let discover = format!(
        "discover {} {}/mirror/shop/web@{web_amd}",
        inside.flags(),
        inside.address
    );
    inside
        .client(&lab, "oras", &discover)
        .exits(0)
        .says("text/sbom");

    let mut expected: serde_json::Value = serde_json::from_str(
        &lab.read("web.lock")
            .replace(&first, &format!("{}/mirror/", inside.address)),
    )
    .unwrap();
    expected["movedFrom"] = sha256(lab.read("web.lock").as_bytes()).into();
    assert_eq!(lab.read_json("locks/web.lock"), expected);
    assert_eq!(
        lab.json(&push_line("all.bundle", &inside, "locks"))["bytesSent"],
        0
    );
}

#[test]
fn each_failure_to_get_in_names_its_flag_and_no_password() {
    let (Outside { lab, .. }, inside) = (Outside::with_bundle(&[100]), Registry::guarded());
    let push = format!(
        "bundle push web.bundle --out locks --registry {}",
        inside.address
    );
    let with_ca = format!("{push} --ca-file {}", inside.path("ca").display());
    lab.run(&push).exits(3).says("--ca-file");
    lab.run(&with_ca).exits(3).says("--registry-config");
    lab.run(&format!("{with_ca} --registry-config nowhere"))
        .exits(2)
        .says("nowhere does not exist");
    // The first is `carrier:hunter2`, and the second lacks the user.
    for auth in ["Y2FycmllcjpodW50ZXIy", "aHVudGVyMg=="] {
        lab.write(
            "login.json",
            json!({"auths": {&inside.address: {"auth": auth}}}).to_string(),
        );
        lab.run(&format!("{with_ca} --registry-config login.json"))
            .exits(3)
            .never_says("hunter2")
            .never_says(auth);
    }
    lab.run(&push.replace("--registry ", "--registry carrier:hunter2@"))
        .exits(2)
        .never_says("hunter2");
    assert!(inside.is_empty() && !lab.path("locks/web.lock").exists());

    lab.write(
        "home/.docker/config.json",
        fs::read(inside.path("config.json")).unwrap(),
    );
    lab.ok(&with_ca).never_says(REGISTRY_PASSWORD);
}

#[test]
fn a_delta_is_small_and_needs_its_base() {
    let outside = Outside::with_bundle(&[3_000_000, 1000]);
    let (lab, base, inside) = (&outside.lab, noise(1, 3_000_000), Registry::plain());
    let [web, ..] = outside
        .registry
        .put("shop/web:2", Flavour::Oci, &[&base, b"a small change"]);
    let [job, ..] = outside.registry.put("shop/job:2", Flavour::Oci, &[&base]);
    outside.lock("2.lock", &["shop/web:2"], "");
    outside.lock("3.lock", &["shop/web:2", "shop/job:2"], "");
    lab.ok("bundle create 2.lock --out 2.bundle --since web.bundle --plain-http");
    lab.ok("bundle create 3.lock --out 3.bundle --since 2.bundle --plain-http");
    assert!(outside.bytes("2.bundle").len() < 100_000 && outside.bytes("3.bundle").len() < 100_000);

    lab.ok("bundle check 2.bundle").says("leaves out 3.00 MB");
    lab.run(&push_line("2.bundle", &inside, "2"))
        .exits(3)
        .says(&sha256(&base))
        .says("push the earlier bundle");
    assert!(inside.is_empty() && !lab.path("2/web.lock").exists());
    for (bundle, folder) in [("web.bundle", "1"), ("2.bundle", "2"), ("3.bundle", "3")] {
        lab.ok(&push_line(bundle, &inside, folder));
    }
    // The new repository has got the shared layer from the old one.
    for image in [format!("web@{web}"), format!("job@{job}")] {
        let copy = format!(
            "cp --from-plain-http --to-oci-layout {}/mirror/shop/{image} pulled-{}",
            inside.address,
            &image[..3]
        );
        inside.client(lab, "oras", &copy).exits(0);
    }
    lab.run(&push_line("2.bundle", &inside, "1"))
        .exits(2)
        .says("never replaced");
}

#[test]
fn a_tag_that_names_another_image_inside_is_left_alone() {
    let (Outside { lab, .. }, inside) = (Outside::with_bundle(&[100]), Registry::plain());
    let [theirs, ..] = inside.put("mirror/shop/web:1", Flavour::Oci, &[b"theirs"]);
    lab.ok(&push_line("web.bundle", &inside, "locks"))
        .says("is left as it is");
    assert_eq!(inside.digest_of(&lab, "mirror/shop/web:1"), Some(theirs));
    let ours = images_of(&lab, "locks/web.lock").remove(0);
    let digest = ours.split_once('@').unwrap().1;
    assert_eq!(
        inside
            .digest_of(&lab, &format!("mirror/shop/web@{digest}"))
            .unwrap(),
        digest
    );
}

#[test]
fn the_policy_says_which_registries_a_bundle_may_go_to() {
    let (outside, inside) = (Outside::with_bundle(&[100]), Registry::plain());
    let lab = &outside.lab;
    let rules = json!({"registries": [outside.registry.address, format!("{}/mirror", inside.address)], "roles": {"web": {"repository": outside.image("shop/web")}}});
    lab.write(
        "policy.yaml",
        json!({"schema": "ceremony/policy/v1", "images": rules}).to_string(),
    );
    outside.lock("bound.lock", &["shop/web:1"], "--policy policy.yaml");
    lab.ok("bundle create bound.lock --out bound.bundle --plain-http");
    let push = push_line("bound.bundle", &inside, "locks");
    lab.run(&push.replace("/mirror", "/elsewhere"))
        .exits(3)
        .says("images.registries");
    assert!(inside.is_empty());
    lab.ok(&push);
    assert_eq!(
        lab.read_json("locks/web.lock")["policy"]["images"]["roles"]["web"]["repository"],
        format!("{}/mirror/shop/web", inside.address)
    );
}

#[test]
fn a_registry_that_gives_other_bytes_makes_no_bundle() {
    let outside = Outside::with_bundle(&[100]);
    let layer = sha256(&noise(1, 100));
    fs::write(outside.registry.stored(&layer), noise(2, 100)).unwrap();
    outside
        .lab
        .run("bundle create web.lock --out new.bundle --plain-http")
        .exits(3)
        .says(&layer);
    assert_eq!(outside.names_like("new."), [""; 0]);
}

#[test]
fn an_interrupted_create_leaves_nothing_that_looks_whole() {
    let outside = Outside::with_bundle(&[30_000_000]);
    let (lab, create) = (
        &outside.lab,
        "bundle create web.lock --out new.bundle --plain-http",
    );
    for (signal, left) in [
        (Signal::SIGINT, &[][..]),
        (Signal::SIGKILL, &["new.bundle.ceremony-partial"]),
    ] {
        let running = lab.start(create);
        let has_begun = || {
            lab.path("new.bundle.ceremony-partial")
                .metadata()
                .is_ok_and(|it| it.len() > 0)
        };
        stop_when(&outside.registry, has_begun);
        lab.run(create).exits(2).says("another command is writing");
        running.signal(signal);
        assert_ne!(running.wait().code, Some(0));
        outside.registry.server.signal(Signal::SIGCONT);
        assert_eq!(outside.names_like("new."), left);
    }
    lab.run("bundle check new.bundle.ceremony-partial").exits(1);
    lab.ok(create);
    assert_eq!(outside.names_like("new."), ["new.bundle"]);
    assert!(
        outside.bytes("new.bundle") == outside.bytes("web.bundle"),
        "the same content gives the same file"
    );
}

/// Freezes the registry as soon as `holds`. The layers are large enough for the command to be still at work then.
fn stop_when(registry: &Registry, holds: impl Fn() -> bool) {
    let began = std::time::Instant::now();
    while !holds() {
        assert!(began.elapsed().as_secs() < 120, "it never got that far");
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    registry.server.signal(Signal::SIGSTOP);
}

#[test]
fn an_interrupted_push_is_run_again_and_skips_what_is_there() {
    let (Outside { lab, .. }, inside) =
        (Outside::with_bundle(&[30_000_000, 100]), Registry::plain());
    let push = push_line("web.bundle", &inside, "locks");
    let running = lab.start(&push);
    let link = format!(
        "data/docker/registry/v2/repositories/mirror/shop/web/_layers/sha256/{}/link",
        &sha256(&noise(2, 100))[7..]
    );
    stop_when(&inside, || inside.path(&link).exists());
    running.signal(Signal::SIGKILL);
    assert_eq!(running.wait().code, None);
    inside.server.signal(Signal::SIGCONT);
    assert!(!lab.path("locks/web.lock").exists());

    assert!(lab.json(&push)["blobsSkipped"].as_u64() >= Some(1));
    assert!(
        inside.digest_of(&lab, "mirror/shop/web:1").is_some()
            && lab.path("locks/web.lock").exists()
    );
}

#[test]
fn a_signature_is_added_to_those_that_were_made_inside() {
    let (outside, inside, theirs) = (Outside::with_bundle(&[100]), Registry::plain(), Lab::new());
    let lab = &outside.lab;
    let image = format!(
        "shop/web@{}",
        outside.registry.digest_of(lab, "shop/web:1").unwrap()
    );
    lab.ok(&push_line("web.bundle", &inside, "locks"));
    inside.sign(&theirs, &format!("mirror/{image}"), true);
    outside.registry.sign(lab, &image, true);
    lab.ok("bundle create web.lock --out signed.bundle --plain-http");
    lab.ok(&push_line("signed.bundle", &inside, "locks"));
    for signer in [lab, &theirs] {
        inside
            .verify(signer, &format!("mirror/{image}"), true)
            .exits(0);
    }
}
