//! Receipts against the real server's audit log.

use std::io::Write;

use serde_json::{Value, json};

use super::*;

/// The real log's events about this lab, once it has caught up.
pub fn events(lab: &Lab) -> Vec<Value> {
    lab.requests(|| ());
    lab.plane.events(0, &lab.namespace)
}

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

fn audit(lab: &Lab, events: &[Value], flags: &str) -> Run {
    lab.write("api.log", lines(events));
    lab.run(&format!("audit evidence --api-log api.log -o json {flags}"))
}

/// One finding for each of `expected`, in that order.
#[track_caller]
fn finds(run: Run, expected: &[&str]) -> Value {
    let run = run.exits(i32::from(!expected.is_empty()));
    let report = run.json();
    let findings = report["findings"].as_array().unwrap();
    let fits = findings
        .iter()
        .zip(expected)
        .all(|(found, words)| found.as_str().unwrap().contains(words));
    assert!(
        fits && findings.len() == expected.len(),
        "expected {expected:#?}, found {findings:#?}"
    );
    report
}

fn applies(event: &Value, name: &str) -> bool {
    let uri = event["requestURI"].as_str().unwrap();
    event["objectRef"]["name"] == name
        && uri.contains("fieldManager=ceremony")
        && !uri.contains("dryRun")
}

fn shifted(events: &[Value], seconds: i64) -> Vec<Value> {
    let shift = |mut event: Value| {
        let at: jiff::Timestamp = event["requestReceivedTimestamp"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        event["requestReceivedTimestamp"] = json!(at + jiff::SignedDuration::from_secs(seconds));
        event
    };
    events.iter().cloned().map(shift).collect()
}

#[test]
fn a_manual_write_is_found_and_nothing_else_is() {
    let lab = Lab::new();
    let app = |value: &str| {
        configmap("a", value)
            + &configmap("old", "1")
            + &configmap("loose", "1")
            + &job("task", value, "completions: 0,")
    };
    lab.kubectl_with("apply -f -", &configmap("old", "1"));
    lab.deploy(&(app("1") + &deployment("web", 0, "1")), "--adopt")
        .exits(0);
    lab.kubectl("create cm unrelated");
    lab.kubectl("annotate cm a tried=yes --dry-run=server");
    lab.try_kubectl("annotate cm a denied=yes --as nobody")
        .exits(1);
    lab.deploy(&app("2"), "--retire-removed --replace job/task")
        .exits(0);
    lab.ok("retire web cm/loose --orphan --yes");
    lab.kubectl("annotate cm loose free=yes");
    lab.ok("history web --export evidence");
    let clean = events(&lab);
    let claims = |generation| {
        lab.read_json(&format!("evidence/00000{generation}.json"))["objects"]
            .as_array()
            .unwrap()
            .len()
    };
    let claimed: usize = (1..=3).map(claims).sum();
    let report = finds(audit(&lab, &clean, ""), &[]);
    assert_eq!(
        (
            &report["apiLog"]["covered"],
            &report["apiLog"]["confirmedWrites"]
        ),
        (&json!([1, 2, 3]), &json!(claimed))
    );
    for seconds in [-240, 240] {
        assert_eq!(
            finds(audit(&lab, &shifted(&clean, seconds), ""), &[])["apiLog"]["confirmedWrites"],
            claimed
        );
    }

    let place = |index: usize| {
        clean
            .iter()
            .enumerate()
            .filter(|(_, event)| applies(event, "a"))
            .nth(index)
            .unwrap()
            .0
    };
    let mut without = clean.clone();
    without.remove(place(0));
    finds(
        audit(&lab, &without, ""),
        &["ConfigMap/a: generation 1 claims a write (create) that the API server never saw"],
    );
    assert_eq!(
        finds(audit(&lab, &clean[place(0) + 1..], ""), &[])["apiLog"]["notCovered"],
        json!([1])
    );
    assert_eq!(
        finds(audit(&lab, &clean[..place(1)], ""), &[])["apiLog"]["notCovered"],
        json!([2, 3])
    );
    finds(audit(&lab, &clean[..place(0)], ""), &["covers none"]);
    finds(audit(&lab, &[], ""), &["holds no events"]);

    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed
        .write_all(lines(&clean[..place(1)]).as_bytes())
        .unwrap();
    lab.write("older.gz", packed.finish().unwrap());
    lab.write(
        "newer",
        lines(&clean[place(0)..]).replace('\n', "\r\n") + "{\"kind\":\"Eve",
    );
    lab.ok("audit evidence --api-log newer --api-log older.gz")
        .says(&format!("confirms {claimed} "))
        .says("unfinished");
    lab.write(
        "damaged",
        format!("{}garbage\n{}", lines(&clean[..1]), lines(&clean)),
    );
    lab.run("audit evidence --api-log damaged")
        .exits(2)
        .says("damaged:2");

    let mut edit = tool(
        &lab,
        program("kubectl").to_str().unwrap(),
        &["edit", "cm", "a", "-n", &lab.namespace],
    );
    edit.env("KUBECONFIG", lab.plane.kubeconfig())
        .env("HOME", lab.path("home"));
    lab.write(
        "editor",
        "sed 's/^data:/data:\\\n  extra: byhand/' \"$1\" >edited && cat edited >\"$1\"\n",
    );
    edit.env("KUBE_EDITOR", "sh editor");
    Running::start(edit).wait().exits(0);
    assert_eq!(lab.get("cm/a")["data"]["extra"], "byhand");
    lab.deploy(
        &(configmap("a", "3") + &configmap("old", "1") + &job("task", "2", "completions: 0,")),
        "",
    )
    .exits(0);
    lab.ok("history web --export evidence");
    let edited = events(&lab);
    let run = lab.run(&format!(
        "audit evidence -o json --api-log {}",
        lab.plane.audit_log().display()
    ));
    finds(
        run.says("after generation 3"),
        &["ConfigMap/a: no receipt explains the patch by admin with kubectl-edit"],
    );

    // The same request, as others would have made it.
    let is_edit = |event: &Value| {
        event["requestURI"]
            .as_str()
            .unwrap()
            .contains("kubectl-edit")
    };
    let by = |user: &str, agent: &str| {
        let mut events = edited.clone();
        let event = events.iter_mut().find(|event| is_edit(event)).unwrap();
        (event["user"]["username"], event["userAgent"]) = (json!(user), json!(agent));
        events
    };
    finds(
        audit(
            &lab,
            &by(
                "system:kube-controller-manager",
                "kube-controller-manager/v1",
            ),
            "",
        ),
        &[],
    );
    finds(
        audit(
            &lab,
            &by("system:serviceaccount:ops:reloader", "reloader/v1"),
            "",
        )
        .says("ops:reloader"),
        &[],
    );
    finds(
        audit(&lab, &by("system:serviceaccount:ops:ci", "kubectl/v1"), ""),
        &["by system:serviceaccount:ops:ci"],
    );
    finds(
        audit(&lab, &by("system:admin", "k9s"), ""),
        &["by system:admin"],
    );
    finds(
        audit(
            &lab,
            &by("addon-manager", "kubectl/v1"),
            "--controller addon-manager",
        ),
        &[],
    );
}

#[test]
fn the_operators_own_writes_during_a_ceremony_are_found() {
    let lab = Lab::new();
    let (group, me) = (
        format!("{}.example.com", lab.namespace),
        format!("--as {} --as-group system:masters", lab.namespace),
    );
    // Its resource cannot be guessed from its kind.
    let definition = crd(&group, &["size"]).replace("widgets", "widgetry");
    let app =
        definition + &widget(&group, "w", "size: 1") + &configmap("a", "1") + &configmap("b", "1");
    let home = format!("{}-home", lab.namespace);
    let flag = policy(
        &lab,
        "checks: [{object: cm/go, exists: true, eventually: true}]",
    );
    lab.write("app.yaml", app);
    let running = lab.start(&format!(
        "deploy web -f app.yaml --yes -n {home} --create-namespace {flag}"
    ));
    let (widget, there) = (format!("widgetry.{group}/w"), format!("-n {home} {me}"));
    wait_until("the objects are written", || {
        lab.try_kubectl(&format!("get {widget} cm/a cm/b {there}"))
            .code
            == Some(0)
    });
    lab.kubectl(&format!("annotate cm/a by=hand {there}"));
    lab.kubectl(&format!("annotate {widget} by=hand {there}"));
    let hidden = configmap("hidden", "1");
    lab.kubectl_with(
        &format!("apply --server-side --field-manager ceremony:{home}/web -f - {there}"),
        &hidden,
    );
    lab.kubectl(&format!("create cm go {there}"));
    running.wait().exits(0);
    lab.kubectl(&format!("delete cm/b {there}"));
    lab.kubectl(&format!("annotate cm/ceremony-web by=hand {there}"));
    lab.kubectl(&format!(
        "delete --raw /api/v1/namespaces/{home}/configmaps?labelSelector=x=y"
    ));
    lab.ok(&format!("history web -n {home} --export evidence"));
    let expected = [
        "ConfigMap/a: no receipt explains the patch",
        &format!("Widget.{group}/w: no receipt explains the patch"),
        "configmaps/hidden: no receipt explains the patch",
        "ConfigMap/b: no receipt explains the delete",
        "configmaps/ceremony-web: no receipt explains the patch",
        "which may have taken",
    ];
    finds(
        audit(&lab, &events(&lab), "").says("during generation 1"),
        &expected,
    );
    lab.kubectl(&format!("delete crd widgetry.{group} --wait=false"));
}
