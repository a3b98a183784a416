//! Separation of duties, what a receipt must have, the review of a break-glass, and the report of it all.

use std::fs;

use nix::sys::signal::Signal;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use super::*;

const HOSTILE: &str = "=HYPERLINK(\"x\"), a|b `c` <img src=x> @all";

/// Two of ann, bob and cy approve. The pipeline may only apply.
fn separate(lab: &Lab, more: &str) -> &'static str {
    let operators = format!(
        "  separate: true\n  operators: |\n    {}",
        signer(lab, "pipeline", "pipeline")
    );
    policy(
        lab,
        &format!(
            "{}{operators}{more}",
            quorum_of(lab, 2, &["ann", "bob", "cy"])
        ),
    )
}

/// Generation 1 is approved, 2 broke the glass, and 3 is approved and failed.
fn with_history() -> Lab {
    let lab = Lab::new();
    let rules = separate(&lab, "");
    let plan = lab.plan(
        &configmap("a", "1"),
        &format!("{rules} --version 1.0.0 --commit 0123abcd"),
    );
    let apply = approved(&lab, &plan, &["ann", "bob"]);
    lab.refuses(&format!("{apply} --sign-key ann"), "approvals")
        .says("1 of the 2 required, since whoever applies");
    lab.ok(&format!(
        "{apply} --sign-key cy --ticket OPS-1 --reason '{HOSTILE}'"
    ));

    lab.deploy(
        &configmap("a", "2"),
        &format!("{rules} --version 1.0.1 --sign-key ann --break-glass outage"),
    )
    .exits(0);

    let rules = separate(&lab, "checks: [{object: cm/never, exists: true}]");
    let plan = lab.plan(&configmap("a", "3"), &format!("{rules} --version 1.0.2"));
    lab.run(&format!(
        "{} --sign-key pipeline",
        approved(&lab, &plan, &["bob", "cy"])
    ))
    .exits(4);
    lab
}

fn rows(lab: &Lab, line: &str) -> Vec<Value> {
    lab.json(&format!("report {line}"))["rows"]
        .as_array()
        .unwrap()
        .clone()
}

fn column(rows: &[Value], key: &str) -> Value {
    rows.iter().map(|row| row[key].clone()).collect()
}

/// As a renderer reads them. Anything but text or code in a cell is a failure.
fn markdown_cells(text: &str) -> Vec<Vec<String>> {
    let mut rows: Vec<Vec<String>> = Vec::new();
    for event in Parser::new_ext(text, Options::all()) {
        match event {
            Event::Start(Tag::TableHead | Tag::TableRow) => rows.push(Vec::new()),
            Event::Start(Tag::TableCell) => rows.last_mut().unwrap().push(String::new()),
            Event::Text(text) | Event::Code(text) => rows
                .last_mut()
                .into_iter()
                .for_each(|row| *row.last_mut().unwrap() += &text),
            Event::Start(Tag::Heading { .. } | Tag::Paragraph | Tag::Table(_)) | Event::End(_) => {}
            other => panic!("{other:?}"),
        }
    }
    rows
}

#[test]
fn the_report_from_an_empty_workspace_is_right_in_each_format() {
    let lab = with_history().elsewhere();
    let all = lab.writes_nothing(|| rows(&lab, "web"));
    for (key, expected) in [
        ("generation", json!([2, 3, 1])),
        ("attention", json!(["open_break_glass", "failure", null])),
        ("version", json!(["1.0.1", "1.0.2", "1.0.0"])),
        ("outcome", json!(["verified", "failed", "verified"])),
        ("approvedByAnother", json!([false, true, true])),
        ("ticket", json!([null, null, "OPS-1"])),
        ("reason", json!([null, null, HOSTILE])),
        (
            "restsOn",
            json!(["signed_receipt", "signed_receipt", "signed_receipt"]),
        ),
    ] {
        assert_eq!(column(&all, key), expected, "{key}");
    }
    assert_eq!(
        (
            &all[2]["actor"],
            &all[2]["counts"]["created"],
            &all[2]["commit"]["id"]
        ),
        (&json!(lab.namespace), &json!(1), &json!("0123abcd"))
    );

    let text = lab
        .ok("report")
        .says("3 ceremonies: 3 with a signed receipt")
        .stdout;
    let lines: Vec<&str> = text.lines().collect();
    assert!(
        lines[1].starts_with("open break-glass") && lines[1].ends_with("not reviewed: outage"),
        "{text}"
    );
    assert!(
        lines[2].starts_with("failure") && lines[3].contains("ann@example.com, bob@example.com"),
        "{text}"
    );

    let table = markdown_cells(&lab.ok("report web -o markdown").stdout);
    let cells = |title: &str| {
        table[1..]
            .iter()
            .map(|row| row[table[0].iter().position(|it| it == title).unwrap()].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(cells("Reason"), ["", "", HOSTILE]);
    assert_eq!(
        cells("Signed by"),
        ["ann@example.com", "pipeline@example.com", "cy@example.com"]
    );

    lab.write("report.csv", lab.ok("report web -o csv").stdout);
    let read = "import csv, json; print(json.dumps(list(csv.DictReader(open('report.csv')))))";
    let csv = Running::start(tool(&lab, "python3", &["-c", read]))
        .wait()
        .exits(0)
        .json();
    let csv = csv.as_array().unwrap();
    assert_eq!(
        column(csv, "reason"),
        json!(["", "", format!("'{HOSTILE}")])
    );
    assert_eq!(
        column(csv, "approved_by_another"),
        json!(["no", "yes", "yes"])
    );

    let (second, day) = (
        all[0]["time"].as_str().unwrap(),
        &all[1]["time"].as_str().unwrap()[..10],
    );
    assert_eq!(
        column(&rows(&lab, &format!("--since {second}")), "generation"),
        json!([2, 3])
    );
    assert_eq!(
        column(&rows(&lab, &format!("--until {second}")), "generation"),
        json!([1])
    );
    assert_eq!(rows(&lab, &format!("--until {day}")).len(), 3);
    lab.run("report --since 03/04/2026")
        .exits(2)
        .says("like 2026-09-30");
    lab.run("status -o csv").exits(2);

    let partly = lab.run("report web --context lab --context nowhere -o json");
    assert!(
        partly.code != Some(0)
            && column(partly.json()["rows"].as_array().unwrap(), "attention")[2] == "gap",
        "{partly}"
    );
}

#[test]
fn a_break_glass_stays_open_until_others_have_reviewed_it() {
    let lab = with_history();
    let open = |lab: &Lab| lab.json("status web")["openBreakGlass"].take();
    lab.ok("status web")
        .says("generation 2 has not been reviewed");
    let receipt = open(&lab)[0]["file"].as_str().unwrap().to_owned();
    for key in ["ann", "bob", "cy", "pipeline"] {
        lab.ok(&format!(
            "approve {receipt} --key {key} --out {key}.review --yes"
        ))
        .says("BREAK-GLASS");
    }
    let settle = |keys: [&str; 2]| {
        format!(
            "settle web --approval {}.review --approval {}.review",
            keys[0], keys[1]
        )
    };
    lab.refuses(&settle(["bob", "bob"]), "approvals");
    lab.refuses(&settle(["bob", "pipeline"]), "unknown_signer");
    lab.refuses(&settle(["ann", "bob"]), "approvals")
        .says("whoever broke the glass does not count");

    // Whoever may write ConfigMaps can store a review, and that settles nothing.
    let forged = json!({
        "schema": "ceremony/review/v1", "release": {"name": "web", "namespace": lab.namespace}, "generation": 2, "receipt": open(&lab)[0]["receipt"],
        "approvals": [lab.read_json("ann.review"), lab.read_json("bob.review")], "settledBy": "ann", "settledAt": lab.read_json("cy.review")["approvedAt"],
    });
    lab.write("review.json", forged.to_string());
    lab.kubectl("create cm forged --from-file review.json");
    lab.kubectl("label cm forged kubectl-ceremony/release=web kubectl-ceremony/record=review");
    assert_eq!(open(&lab)[0]["generation"], 2);
    lab.ok("history web --export early");
    lab.run("audit early")
        .exits(1)
        .says("its review does not have the approvals");
    lab.kubectl("delete cm forged");

    lab.ok(&settle(["bob", "cy"]));
    lab.writes_nothing(|| lab.ok(&settle(["bob", "cy"])))
        .says("settled already");
    let other = lab.elsewhere();
    assert_eq!(open(&other), json!([]));
    other.ok("history web --export evidence");
    other
        .ok("audit evidence")
        .says("reviewed   bob@example.com");
    assert_eq!(rows(&other, "evidence"), rows(&other, "web"));
    other
        .ok("report evidence")
        .says("reviewed by bob@example.com, cy@example.com: outage");
    other
        .run("approve evidence/000001.json --key none --out x --yes")
        .exits(2)
        .says("broke no glass");
}

#[test]
fn whoever_resumes_is_no_approver_either_and_the_audit_checks_it() {
    let lab = Lab::new();
    let rules = separate(
        &lab,
        "checks: [{object: cm/go-ahead, exists: true, eventually: true}]",
    );
    signer(&lab, "stranger", "throwaway");
    let apply = approved(
        &lab,
        &lab.plan(&configmap("a", "1"), rules),
        &["ann", "bob"],
    );
    lab.refuses(&apply, "approvals").says("it is not signed");
    lab.refuses(&format!("{apply} --sign-key throwaway"), "approvals")
        .says("approvals.operators");
    let running = lab.start(&format!("{apply} --sign-key pipeline"));
    wait_until("it has written", || !lab.get("cm/a").is_null());
    running.signal(Signal::SIGKILL);
    running.wait();

    lab.kubectl("create cm go-ahead");
    for flags in ["", "--sign-key throwaway", "--sign-key bob"] {
        lab.refuses(&format!("resume web {flags}"), "approvals");
    }
    lab.ok("resume web --sign-key cy --receipt receipt.json");
    lab.ok("audit receipt.json");
    fs::remove_file(lab.path("receipt.json.sig")).unwrap();
    lab.run("audit receipt.json")
        .exits(1)
        .says("it is not signed");
    ssh_keygen(
        &lab,
        &[
            "-Y",
            "sign",
            "-f",
            "bob",
            "-n",
            "kubectl-ceremony-receipt",
            "receipt.json",
        ],
        "",
    )
    .exits(0);
    lab.run("audit receipt.json")
        .exits(1)
        .says("does not count as its approver");
}

#[test]
fn what_a_receipt_must_have_is_asked_for_before_the_first_write_and_outlives_its_policy() {
    let lab = Lab::new();
    signer(&lab, "ann", "ann");
    lab.write("app.yaml", configmap("a", "1"));
    let deploy = format!(
        "deploy web -f app.yaml --yes {}",
        policy(&lab, "receipts: {require: [signature, reason, ticket]}")
    );
    let flags = ["--sign-key ann", "--reason why", "--ticket OPS-1"];
    for missing in flags {
        let others = flags
            .map(|it| if it == missing { "" } else { it })
            .join(" ");
        lab.refuses(&format!("{deploy} {others} --break-glass hurry"), "policy")
            .says(missing.split(' ').next().unwrap());
    }
    lab.ok(&format!("{deploy} {}", flags.join(" ")));
    lab.write("app.yaml", configmap("a", "2"));
    for line in ["deploy web -f app.yaml --yes", "retire web --all --yes"] {
        lab.refuses(line, "policy").says("3 problems");
    }
    lab.kubectl("delete cm ceremony-web");
    lab.run("report").exits(3).says("rebuild");
    lab.run("report -n misspelt").exits(3).says("no namespace");
    lab.refuses("rebuild web --reason lost", "policy");
    lab.ok(&format!("rebuild web {}", flags.join(" ")));
    lab.ok("history web --export evidence");
    lab.ok("audit evidence");
    fs::remove_file(lab.path("evidence/000002.json.sig")).unwrap();
    lab.run("audit evidence").exits(1).says("needs a signature");
}

#[test]
fn revoked_keys_are_read_from_a_list_and_from_a_krl() {
    let lab = with_history();
    lab.ok("history web --export evidence");
    signer(&lab, "stranger", "stranger");
    for (key, finding) in [
        ("pipeline", "000003.json: it is signed with a revoked key"),
        ("bob", "000001.json: it is approved with a revoked key"),
        ("stranger", ""),
    ] {
        let public = lab.read(&format!("{key}.pub"));
        lab.write(
            &format!("{key}.list"),
            format!("\u{feff}# lost\r\n\r\n{}\r\n", public.trim()),
        );
        for form in ["key", "sha1", "sha256"] {
            lab.write("spec", format!("{form}: {public}"));
            ssh_keygen(&lab, &["-k", "-f", &format!("{key}.{form}"), "spec"], "").exits(0);
        }
        for form in ["list", "key", "sha1", "sha256"] {
            lab.run(&format!("audit evidence --revoked {key}.{form}"))
                .exits(i32::from(!finding.is_empty()))
                .says(finding);
        }
    }
    lab.write("cut", &fs::read(lab.path("bob.key")).unwrap()[..60]);
    lab.run("audit evidence --revoked cut")
        .exits(2)
        .says("damaged");
    lab.run("audit evidence --revoked policy.yaml")
        .exits(2)
        .says("policy.yaml:1");
}

#[test]
fn every_release_is_exported_into_one_folder_that_grows() {
    let lab = Lab::on(&Plane::private());
    let rules = policy(&lab, "history: {keep: 2}");
    lab.write("db.yaml", configmap("db", "1"));
    lab.ok("deploy db -f db.yaml -n data --create-namespace --yes");
    let deploy = |values: std::ops::Range<u32>| {
        values.for_each(|it| drop(lab.deploy(&configmap("a", &it.to_string()), rules).exits(0)))
    };
    let auditor = lab.elsewhere();
    deploy(1..3);
    auditor.ok("history -A --export evidence");
    deploy(3..5);
    auditor.ok("history -A --export evidence");
    assert_eq!(
        auditor.json("audit evidence --complete")["receipts"]
            .as_array()
            .unwrap()
            .len(),
        5
    );
    assert_eq!(rows(&auditor, "evidence"), rows(&auditor, "-A"));

    let late = lab.elsewhere();
    late.ok("history -A --export evidence");
    late.ok("audit evidence");
    late.run("audit evidence --complete")
        .exits(1)
        .says("/web: the receipts before generation 3 are missing");
    let rests_on = json!([
        "unsigned_receipt",
        "summary",
        "summary",
        "unsigned_receipt",
        "unsigned_receipt"
    ]);
    assert_eq!(
        [
            column(&rows(&late, "evidence"), "restsOn"),
            column(&rows(&late, "-A"), "restsOn")
        ],
        [rests_on.clone(), rests_on]
    );

    let web = auditor.files("evidence")[0]
        .join(&lab.namespace)
        .join("web");
    fs::remove_file(web.join("000002.json")).unwrap();
    let edited = fs::read_to_string(web.join("000003.json"))
        .unwrap()
        .replacen("\"actor\": \"", "\"actor\": \"x", 1);
    fs::write(web.join("000003.json"), edited).unwrap();
    auditor
        .run("audit evidence")
        .exits(1)
        .says("/web: a receipt is missing between generations 1 and 3");
    let found = rows(&auditor, "evidence");
    assert_eq!(
        (&found[0]["attention"], &found[0]["generation"]),
        (&json!("audit_finding"), &json!(3))
    );
    assert!(found.iter().any(
        |row| row["attention"] == "gap" && row["problem"] == "nothing is left of generation 2"
    ));
}

#[test]
fn a_break_glass_by_an_unknown_key_needs_one_more_reviewer_and_a_resume_hides_nobody() {
    let lab = Lab::new();
    let waiting = "checks: [{object: cm/go-ahead, exists: true, eventually: true}]";
    let rules = policy(
        &lab,
        &format!(
            "{}  separate: true\n{waiting}",
            quorum_of(&lab, 1, &["ann", "bob", "cy"])
        ),
    );
    let settle = |receipt: &str, keys: &[&str]| {
        let plan_like = approved(&lab, receipt, keys);
        lab.run(&format!(
            "settle web{}",
            plan_like.split_once(" --yes").unwrap().1
        ))
    };
    lab.kubectl("create cm go-ahead");
    signer(&lab, "stranger", "throwaway");
    lab.deploy(
        &configmap("a", "1"),
        &format!("{rules} --break-glass outage --sign-key throwaway --receipt 1.json"),
    )
    .exits(0);
    settle("1.json", &["ann"])
        .exits(3)
        .says("1 of the 2 required");
    settle("1.json", &["ann", "bob"]).exits(0);

    lab.kubectl("delete cm go-ahead");
    lab.write("app.yaml", configmap("a", "2"));
    let running = lab.start(&format!(
        "deploy web -f app.yaml --yes {rules} --break-glass outage --sign-key ann"
    ));
    wait_until("it has written", || lab.get("cm/a")["data"]["key"] == "2");
    running.signal(Signal::SIGKILL);
    running.wait();
    lab.ok("history web --export evidence")
        .says("is unfinished");
    assert_eq!(rows(&lab, "evidence")[0]["attention"], "gap");
    lab.kubectl("create cm go-ahead");
    lab.ok("resume web --sign-key bob --receipt 2.json");
    settle("2.json", &["ann", "bob"]).exits(3);
    settle("2.json", &["cy"]).exits(0);
}

#[test]
fn a_quorum_that_includes_whoever_broke_the_glass_is_met_by_all_the_others() {
    let lab = Lab::new();
    let rules = policy(&lab, &quorum_of(&lab, 2, &["ann", "bob"]));
    lab.deploy(
        &configmap("a", "1"),
        &format!("{rules} --break-glass outage --sign-key ann --receipt 1.json"),
    )
    .exits(0);
    lab.ok("approve 1.json --key bob --out review --yes");
    lab.ok("settle web --approval review");
}
