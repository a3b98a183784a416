use super::*;

fn tool(lab: &Lab, name: &str, line: &str) -> String {
    let program = variable("SOPS_BIN").join(name);
    Running::start(lab.command_of(&program, line))
        .wait()
        .exits(0)
        .stdout
}

/// Makes the identity `FILE`, and returns its recipient.
fn age_key(lab: &Lab, file: &str) -> String {
    tool(lab, "age-keygen", &format!("-o {file}"));
    tool(lab, "age-keygen", &format!("-y {file}")).trim().into()
}

#[test]
fn an_encrypted_lock_is_read_with_its_key_here_and_by_age() {
    let lab = Lab::new();
    let (recipient, _) = (age_key(&lab, "age-key"), age_key(&lab, "other-key"));
    let mut keygen = lab.command_of("ssh-keygen".as_ref(), "-q -t ed25519 -f ssh-key -N");
    keygen.arg("");
    Running::start(keygen).wait().exits(0);
    lab.write("app.yaml", secret("db", "example-password"));
    lab.ok("lock web -f app.yaml --out plain.lock");
    lab.ok(&format!(
        "lock web -f app.yaml --out web.lock --encrypt-to {recipient} --encrypt-to '{}'",
        lab.read("ssh-key.pub").trim()
    ));
    for key in ["age-key", "ssh-key"] {
        assert_eq!(
            tool(&lab, "age", &format!("--decrypt -i {key} web.lock")),
            lab.read("plain.lock")
        );
        lab.write(
            "saved-on-windows",
            format!("\u{feff}{}", lab.read(key).replace('\n', "\r\n")),
        );
        assert_eq!(
            lab.ok("show web.lock --identity saved-on-windows -o json")
                .stdout,
            lab.read("plain.lock")
        );
    }
    lab.run("plan web.lock").exits(2).says("--identity");
    lab.run("plan web.lock --identity other-key")
        .exits(2)
        .says("none of the keys");
    lab.run("plan web.lock --identity ssh-key.pub")
        .exits(2)
        .says("no private key");
    let line = format!(
        "lock web -f app.yaml --out x --encrypt-to '{}'",
        lab.read("ssh-key")
    );
    lab.run(&line).exits(2).never_says("PRIVATE KEY");
    let private = lab.read("age-key").lines().last().unwrap().to_owned();
    lab.run(&format!(
        "lock web -f app.yaml --out x --encrypt-to {private}"
    ))
    .exits(2)
    .never_says(&private);

    tool(
        &lab,
        "age",
        &format!("--armor -r {recipient} -o by-age.lock plain.lock"),
    );
    lab.ok("plan by-age.lock --identity age-key --out web.plan");
    fs::remove_dir_all(lab.path("workspace/locks")).unwrap();
    lab.ok("apply web.plan --lock web.lock --identity age-key --yes");
    assert!(!lab.get("secret/db").is_null());
}

#[test]
fn a_bundle_with_encrypted_locks_is_checked_without_the_key_and_pushed_with_it() {
    let (outside, inside) = (Outside::with_bundle(&[100]), Registry::plain());
    let (lab, recipient) = (&outside.lab, age_key(&outside.lab, "key"));
    lab.ok(&format!(
        "bundle create web.lock --out sealed --plain-http --encrypt-to {recipient}"
    ))
    .never_says("in the clear");
    let value = lab.read_json("web.lock")["objects"][1]["data"]["key"]
        .as_str()
        .unwrap()
        .to_owned();
    let holds_the_value = |file| String::from_utf8_lossy(&outside.bytes(file)).contains(&value);
    assert!(holds_the_value("web.bundle") && !holds_the_value("sealed"));

    lab.ok("bundle check sealed").says("With --identity");
    lab.ok("bundle check sealed --identity key")
        .never_says("With --identity");
    let push = push_line("sealed", &inside, "locks");
    lab.run(&push).exits(2).says("--identity");
    assert!(inside.is_empty());
    lab.ok(&format!("{push} --identity key"));
    assert!(holds_the_value("locks/web.lock"));
}
