//! What a ceremony costs the API server and the workstation, in requests and children. Times belong to `scripts/bench`.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use serde_json::{Value, json};

use crate::support::{
    Lab, Reaction, Relay, configmap, deployment, job, secret, service, wait_until,
};

/// 100 each of four kinds. `revision` is in one of each, and a Secret's value changes with it.
fn release(revision: u32) -> String {
    let group = |index: u32| {
        let (name, mark) = (
            format!("app-{index}"),
            format!("r{}", if index == 7 { revision } else { 1 }),
        );
        let service = service(&name).replace(
            "spec: {",
            &format!("spec: {{type: ExternalName, externalName: {mark}, "),
        );
        [
            configmap(&name, &mark),
            secret(&name, &format!("secret-{mark}")),
            service,
            deployment(&name, 0, &mark),
        ]
        .concat()
    };
    (0..100).map(group).collect()
}

/// Requests by what they were for. The lease's renewals and a watch's new starts depend on time, and are left out.
#[derive(Debug, Default, PartialEq)]
struct Cost {
    dry_runs: usize,
    writes: usize,
    deletes: usize,
    /// Of the release's objects, by name.
    gets: usize,
    /// Discovery, identity, rights, lists, the head and its records.
    others: usize,
    children: BTreeMap<String, usize>,
}

fn cost(lab: &Lab, line: &str) -> Cost {
    let before = lab.run("status web -o json").json()["generation"].clone();
    let (answer, requests) = lab.requests(|| lab.json(line));
    let mut cost = Cost::default();
    for request in &requests {
        let (uri, name) = (
            request["requestURI"].as_str().unwrap(),
            &request["objectRef"]["name"],
        );
        let is_ours = name.as_str().is_some_and(|name| name.starts_with("app-"));
        match request["verb"].as_str().unwrap() {
            "patch" | "delete" if uri.contains("dryRun=All") => cost.dry_runs += 1,
            "delete" if is_ours => cost.deletes += 1,
            "patch" => cost.writes += 1,
            "get" if is_ours => cost.gets += 1,
            "update" | "watch" => {}
            // Whether that kind is served depends on which other tests have run.
            "list" if uri.starts_with("/apis/keda.sh/") => {}
            _ => cost.others += 1,
        }
    }
    let is_new = answer["steps"].is_array() && answer["generation"] != before;
    for step in answer["steps"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|_| is_new)
    {
        *cost
            .children
            .entry(step["argv"][1].as_str().unwrap().into())
            .or_default() += 1;
    }
    cost
}

#[test]
fn an_install_an_upgrade_a_repeat_and_a_retirement_ask_for_little_beyond_what_changes() {
    let lab = Lab::new();
    let deploy = |revision| {
        lab.write("app.yaml", release(revision));
        // The lease is long, so that no slow machine adds renewals.
        cost(&lab, "deploy web -f app.yaml --yes --lease 600")
    };

    let install = deploy(1);
    assert_eq!(
        (install.dry_runs, install.writes, install.gets),
        (400, 400, 0),
        "{install:?}"
    );
    assert_eq!(install.children["proxy"], 2);
    assert!(
        (2..=16).contains(&install.children["apply"]),
        "at most 8 for each of two stages: {install:?}"
    );
    assert!(
        install.others <= 30 + 3 * install.children["apply"],
        "{install:?}"
    );

    let upgrade = deploy(2);
    assert_eq!(
        (upgrade.dry_runs, upgrade.writes, upgrade.gets),
        (4, 4, 4),
        "{upgrade:?}"
    );
    assert_eq!(json!(upgrade.children), json!({"apply": 2, "proxy": 2}));
    assert!(upgrade.others <= 32, "{upgrade:?}");
    assert_eq!(lab.get("secret/app-7")["data"]["key"], "c2VjcmV0LXIy");

    let repeat = lab.writes_nothing(|| deploy(2));
    assert_eq!(
        repeat,
        Cost {
            others: 12,
            ..Cost::default()
        }
    );
    let verify = cost(&lab, "verify web");
    assert_eq!(
        verify,
        Cost {
            others: 10,
            ..Cost::default()
        }
    );

    let retirement = cost(&lab, "retire web --all --allow-protected secret/* --yes");
    assert_eq!(
        (retirement.dry_runs, retirement.deletes, retirement.gets),
        (400, 400, 0),
        "{retirement:?}"
    );
    assert_eq!(json!(retirement.children), json!({"proxy": 4}));
}

#[test]
fn a_secret_goes_without_a_dry_run_only_while_the_last_lock_and_its_version_vouch_for_it() {
    let lab = Lab::new();
    let manifests =
        |mark: &str| [secret("app-a", "first-value"), configmap("app-b", mark)].concat();
    lab.deploy(&manifests("1"), "").exits(0);
    let plan = |lab: &Lab, manifests: &str| {
        let (file, requests) = lab.requests(|| lab.plan(manifests, "--force-conflicts"));
        let is_dry_run =
            |request: &Value| request["verb"] == "patch" && request["objectRef"]["name"] == "app-a";
        (
            lab.read_json(&file)["summary"]["update"].as_u64().unwrap(),
            requests.iter().any(is_dry_run),
        )
    };

    assert_eq!(plan(&lab, &manifests("2")), (1, false));
    assert_eq!(plan(&lab.elsewhere(), &manifests("2")), (1, false));
    lab.purge_stored();
    assert_eq!(plan(&lab.elsewhere(), &manifests("2")), (1, true));
    assert_eq!(
        plan(&lab, &manifests("2").replace("first-value", "other-value")),
        (2, true)
    );

    // The last lock names the new value, but its ceremony failed before writing it.
    let early = job("early", "1", "").replace(
        "}\nspec",
        ", annotations: {kubectl-ceremony/order: '1'}}\nspec",
    );
    let late = secret("app-a", "other-value").replace(
        "{name: app-a}",
        "{name: app-a, annotations: {kubectl-ceremony/order: '2'}}",
    );
    lab.deploy(
        &[configmap("app-b", "1"), early, late.clone()].concat(),
        "--timeout 1s",
    )
    .exits(4);
    let file = lab.plan(&[configmap("app-b", "1"), late].concat(), "--keep-removed");
    assert_eq!(lab.read_json(&file)["summary"]["update"], 1);

    lab.deploy(&manifests("1"), "--keep-removed").exits(0);
    lab.kubectl(r#"patch secret app-a -p '{"data":{"key":"ZWRpdGVk"}}'"#);
    assert_eq!(plan(&lab, &manifests("2")), (2, true));
}

#[test]
fn a_few_objects_in_a_crowded_namespace_are_read_by_name() {
    let lab = Lab::new();
    let crowd: String = (0..150)
        .map(|index| configmap(&format!("another-{index}"), "1"))
        .collect();
    lab.kubectl_with("create -f -", &crowd);
    lab.write(
        "app.yaml",
        (0..6)
            .map(|index| configmap(&format!("app-{index}"), "1"))
            .collect::<String>(),
    );

    let (_, requests) = lab.requests(|| lab.ok("deploy web -f app.yaml --out plan"));
    let reads = requests
        .iter()
        .filter(|request| request["objectRef"]["resource"] == "configmaps");
    let uris: Vec<&str> = reads
        .map(|request| request["requestURI"].as_str().unwrap())
        .collect();
    let pages: Vec<&&str> = uris
        .iter()
        .filter(|uri| uri.contains("limit=") && !uri.contains("Selector"))
        .collect();
    assert!(
        pages.len() == 1 && pages[0].ends_with("limit=30"),
        "{pages:?}"
    );
    assert_eq!(
        uris.iter()
            .filter(|uri| uri.contains("/app-") && !uri.contains("dryRun"))
            .count(),
        6
    );
}

#[test]
fn a_server_that_turns_requests_away_is_given_fewer_at_once() {
    let (relay, lab) = Relay::with_lab();
    let (seated, turned_away) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let refusals = turned_away.clone();
    // Three seats, and each is kept until a request has found them full.
    relay.rule(move |call| {
        if !call.path.contains("dryRun") {
            return Reaction::Pass;
        }
        if seated
            .fetch_update(SeqCst, SeqCst, |taken| (taken < 3).then_some(taken + 1))
            .is_err()
        {
            refusals.fetch_add(1, SeqCst);
            return Reaction::Refuse(429, "too many requests");
        }
        wait_until("a request is turned away", || refusals.load(SeqCst) > 0);
        std::thread::sleep(Duration::from_millis(30));
        seated.fetch_sub(1, SeqCst);
        Reaction::Pass
    });
    let manifests: String = (0..100)
        .map(|index| configmap(&format!("app-{index}"), "1"))
        .collect();

    assert_eq!(
        lab.deploy(&manifests, "-o json").exits(0).json()["outcome"],
        "verified"
    );
    let refused = turned_away.load(SeqCst);
    assert!((1..70).contains(&refused), "{refused} were turned away");
    // The dry-run deletes go through a proxy of their own.
    assert_eq!(lab.json("retire web --all --yes")["outcome"], "verified");
}
