//! A Secret's value is in the lock and the Secret, and nowhere else.

use std::{io::Read, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::support::*;

const VALUES: [&str; 3] = [
    "planted-first-value",
    "planted-other-value",
    "planted-foreign-one",
];

fn leaks(text: &str) -> bool {
    VALUES.iter().any(|value| {
        text.contains(value) || text.contains(STANDARD.encode(value).trim_end_matches('='))
    })
}

fn leaking_files(folder: &Path, found: &mut Vec<String>) {
    for path in folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with("programs"))
    {
        if path.is_dir() {
            leaking_files(&path, found);
        } else if leaks(&String::from_utf8_lossy(&std::fs::read(&path).unwrap())) {
            found.push(
                path.parent()
                    .unwrap()
                    .file_name()
                    .unwrap()
                    .to_string_lossy()
                    .into_owned(),
            );
        }
    }
}

#[test]
fn a_planted_value_is_found_only_in_the_lock_and_the_secret() {
    let (relay, lab) = Relay::with_lab();
    let mut printed = String::new();
    let mut run = |line: &str, code| {
        let run = lab.run(line).exits(code);
        printed += &(run.stdout + &run.stderr);
    };
    // Client-side apply leaves the value in an annotation as well.
    lab.kubectl_with("apply -f -", &secret("token", VALUES[2]));
    lab.write("in/1.yaml", secret("token", VALUES[0]));
    lab.write("in/2.yaml", secret("token", VALUES[1]) + "type: Opaque\n");
    lab.write(
        "in/bad.yaml",
        secret("token", VALUES[1]).replace("kind: Secret", "kind: Secret\ntype: other/type"),
    );
    run("lock web -f in/1.yaml --out in/1.lock", 0);
    run("show in/1.lock", 0);
    run("plan in/1.lock --adopt --out out.plan", 0);
    run("apply out.plan --yes -o json", 0);
    run("deploy web -f in/bad.yaml --yes", 3);

    relay.rule(|call| match call.writes("PATCH", "/secrets/token") {
        true => Reaction::Refuse(
            403,
            "admission webhook denied the request: planted-other-value is too weak",
        ),
        false => Reaction::Pass,
    });
    run("deploy web -f in/2.yaml --yes", 4);
    relay.pass_all();
    run("deploy web -f in/2.yaml --yes", 0);
    assert_eq!(
        lab.get("secret/token")["data"]["key"],
        STANDARD.encode(VALUES[1])
    );
    lab.kubectl(&format!(
        r#"patch secret/token -p {{"stringData":{{"key":"{}"}}}}"#,
        VALUES[2]
    ));
    run("verify web -o json", 1);
    run(
        "retire web secret/token --allow-protected secret/token --out retire.plan",
        0,
    );
    run("history web --export evidence", 0);
    run("show evidence/000002.json", 0);
    assert!(
        printed.contains("is too weak") && !leaks(&printed),
        "{printed}"
    );

    let mut folders = Vec::new();
    leaking_files(&lab.path(""), &mut folders);
    folders.sort();
    folders.dedup();
    assert_eq!(folders, ["in", "locks"]);

    let stored: serde_json::Value = serde_json::from_str(&lab.kubectl("get cm -o json")).unwrap();
    let packed = stored["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|record| record["binaryData"]["gzip"].as_str());
    let mut records = String::new();
    for gzip in packed {
        flate2::read::GzDecoder::new(&STANDARD.decode(gzip).unwrap()[..])
            .read_to_string(&mut records)
            .unwrap();
    }
    assert!(
        records.contains("ceremony/intent/v1") && !leaks(&records) && !leaks(&stored.to_string())
    );
}

#[test]
fn no_digest_in_a_receipt_but_the_locks_depends_on_a_secret_value() {
    let lab = Lab::new();
    let digests = |value| {
        let receipt = lab
            .deploy(&secret("token", value), "-o json")
            .exits(0)
            .json();
        assert_eq!(
            receipt["inventory"][0]["locked"]["digest"],
            receipt["lock"]["digest"]
        );
        let step = receipt["steps"]
            .as_array()
            .unwrap()
            .iter()
            .find(|step| step["argv"][1] == "apply")
            .unwrap()
            .clone();
        lab.kubectl("delete secret/token");
        (
            receipt["inventory"][0]["owned"].clone(),
            step["stdinDigest"].clone(),
            step["stdinBytes"].clone(),
        )
    };
    assert_eq!(digests("short"), digests("a much longer value"));
}
