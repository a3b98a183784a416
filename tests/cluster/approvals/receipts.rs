//! Signed receipts, and receipts shown to others.

use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};

use super::*;

/// Changes one character of one value, and nothing of the layout.
fn with_one_field_changed(receipt: &str, field: Index, character: Index) -> String {
    let mut places: Vec<Vec<usize>> = Vec::new();
    let mut offset = 0;
    for line in receipt.split_inclusive('\n') {
        let value = line.find("\": ").map_or(0, |colon| colon + 3);
        let value = line.find("sha256:").map_or(value, |prefix| prefix + 7);
        let letters = line
            .bytes()
            .enumerate()
            .skip(value)
            .filter(|(_, byte)| byte.is_ascii_alphanumeric());
        places.push(letters.map(|(index, _)| offset + index).collect());
        offset += line.len();
    }
    places.retain(|letters| !letters.is_empty());
    let (mut bytes, place) = (
        receipt.as_bytes().to_vec(),
        *character.get(&places[field.index(places.len())]),
    );
    bytes[place] = if bytes[place] == b'1' { b'2' } else { b'1' };
    let edited = String::from_utf8(bytes).unwrap();
    Some(resealed(&edited))
        .filter(|sealed| sealed != receipt)
        .unwrap_or(edited)
}

#[test]
fn no_field_of_a_signed_receipt_can_be_changed() {
    let lab = Lab::new();
    lab.write("signers", signer(&lab, "operator", "operator"));
    lab.write("strangers", signer(&lab, "first", "first"));
    let plan = lab.plan(
        &(configmap("a", "1") + &deployment("web", 0, "1")),
        policy(&lab, &quorum_of(&lab, 1, &["first"])),
    );
    lab.ok(&format!(
        "{} --sign-key operator --receipt r.json --reason honest",
        approved(&lab, &plan, &["first"])
    ));
    let (receipt, signature) = (lab.read("r.json"), lab.read("r.json.sig"));
    let verify =
        "-Y verify -f signers -I operator@example.com -n kubectl-ceremony-receipt -s r.json.sig";
    ssh_keygen(&lab, &verify.split(' ').collect::<Vec<_>>(), &receipt).exits(0);

    let audit = |receipt: &str, flags: &str| {
        lab.write("copy/r.json", receipt);
        lab.run(&format!("audit copy/r.json {flags}"))
    };
    audit(&receipt, "--signers signers")
        .exits(1)
        .says("it is not signed");
    let forged = resealed(&receipt.replace("honest", "forged"));
    audit(&forged, "").exits(0).says("a forger could reproduce");
    let digest = lab.json("audit r.json")["receipts"][0]["digest"]
        .as_str()
        .unwrap()
        .to_owned();
    audit(&receipt, &format!("--expect {digest}"))
        .exits(0)
        .says("rests on the digest");
    audit(&forged, &format!("--expect {digest}")).exits(1);
    lab.write("copy/r.json.sig", &signature);
    audit(&receipt, "--signers signers")
        .exits(0)
        .says("rests on a signature");
    audit(&receipt, "--signers strangers")
        .exits(1)
        .says("not among the allowed signers");
    audit(&forged, "--signers signers")
        .exits(1)
        .says("does not match");

    let config = Config {
        cases: 96,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&any::<(Index, Index)>(), |(field, character)| {
        let run = audit(
            &with_one_field_changed(&receipt, field, character),
            "--signers signers",
        );
        prop_assert_eq!(run.code, Some(1), "{}", run);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_change_record_says_everything_and_a_public_summary_names_nobody() {
    let lab = Lab::new();
    let flag = policy(&lab, &quorum_of(&lab, 2, &["first", "second"]));
    let plan = lab.plan(
        &(configmap("a", "1") + &deployment("web", 0, "1")),
        &format!("{flag} --version 1.4.0"),
    );
    let flags = "--receipt r.json --ticket OPS-7 --break-glass 'second@example.com is away' --reason '![x](y)`\n# z'";
    let receipt = lab.json(&format!("{} {flags}", approved(&lab, &plan, &["first"])));

    let record = lab
        .ok("show r.json -o markdown")
        .says("- **ticket**: `OPS-7`")
        .says("## BREAK-GLASS");
    let record = record
        .says("- **reason**: `` ![x](y)`\\n# z ``")
        .says("## Writes (2 of 2 confirmed)");
    record
        .says(&format!("- create `{}/ConfigMap/a`", lab.namespace))
        .says("first@example.com")
        .never_says("WARNING");

    let private = [
        "/target/server",
        "/target/cluster/uid",
        "/inventory/0/uid",
        "/actor",
        "/lock/digest",
    ];
    for format in ["text", "markdown", "json"] {
        let mut run = lab
            .ok(&format!("show r.json --public -o {format}"))
            .says("1.4.0")
            .says("verified");
        for pointer in private {
            run = run.never_says(receipt.pointer(pointer).unwrap().as_str().unwrap());
        }
        run.never_says("example.com")
            .never_says("127.0.0.1")
            .never_says("SHA256:");
    }
    let summary = lab.json("show r.json --public");
    assert_eq!(
        (&summary["breakGlass"], &summary["approvals"]),
        (&true.into(), &1.into())
    );

    lab.write("edited.json", lab.read("r.json").replace("OPS-7", "OPS-8"));
    for flags in ["-o markdown", "--public"] {
        lab.ok(&format!("show edited.json {flags}"))
            .says("edited or damaged");
    }
    lab.run(&format!("show {plan} --public"))
        .exits(2)
        .says("is for a receipt");
}
