use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::*;
use crate::recovery::faults::{Hold, kill_at};

fn password(version: &str) -> String {
    format!("password-of-{version}")
}

/// Writes the manifests of a version, and returns the command that deploys them.
fn deploying(lab: &Lab, version: &str) -> String {
    lab.write("app.yaml", secret("key", &password(version)));
    format!("deploy web -f app.yaml --version {version} --yes")
}

fn deploy(lab: &Lab, versions: &[&str]) {
    versions
        .iter()
        .for_each(|version| drop(lab.ok(&deploying(lab, version))));
}

fn is_the_write(call: &Call) -> bool {
    call.writes("PATCH", "/secrets/key")
}

/// Checks what a prune says that it cleared, and kept and why, and that just those files are left.
#[track_caller]
fn prunes(lab: &Lab, flags: &str, cleared: &[&str], kept: &[&str]) {
    let report = lab.json(&format!("prune --yes {flags}"));
    let list = |key: &str, show: &dyn Fn(&Value) -> String| {
        let mut shown: Vec<String> = report[key]
            .as_array()
            .unwrap()
            .iter()
            .map(|lock| show(lock).replace('"', ""))
            .collect();
        shown.sort();
        shown
    };
    assert_eq!(
        list("cleared", &|lock| lock["version"].to_string()),
        cleared
    );
    assert_eq!(
        list("kept", &|lock| format!(
            "{} {}",
            lock["version"], lock["reason"]
        )),
        kept
    );
    let on_disk = lab
        .files("workspace/locks")
        .into_iter()
        .map(|file| format!("sha256:{}", file.file_stem().unwrap().display()));
    assert_eq!(
        on_disk.collect::<Vec<_>>(),
        list("kept", &|lock| lock["digest"].to_string())
    );
}

fn holders_of(lab: &Lab, value: &str) -> usize {
    let files = tree(&lab.path("workspace"))
        .into_iter()
        .filter(|file| !file.starts_with(lab.path("workspace/programs")));
    let texts = files.filter_map(|file| fs::read_to_string(file).ok());
    texts
        .filter(|text| text.contains(value) || text.contains(&STANDARD.encode(value)))
        .count()
}

#[test]
fn old_secrets_go_and_every_command_still_works() {
    let lab = Lab::new();
    install(&lab);
    deploy(&lab, &["a", "b", "c", "d"]);
    lab.write("workspace/locks/.ceremony-tmp-killed", password("a"));
    assert_eq!(holders_of(&lab, &password("a")), 2);

    lab.ok("prune --dry-run --yes")
        .says("Would clear 2 of 4 locks, and 1 half-written");
    lab.refuses("prune", "confirmation_needed");
    lab.run("prune --yes -n shop").exits(2);
    answering(&lab, "kubectl-ceremony prune", "", "n\n").exits(3);
    assert_eq!(lab.files("workspace/locks").len(), 5);
    answering(&lab, "kubectl-ceremony prune --keep 2", "", "y\n")
        .exits(0)
        .says("Cleared 1 of 4 locks");
    prunes(
        &lab,
        "--keep 0",
        &["b"],
        &["c rollback_target", "d current"],
    );
    assert_eq!(
        ["a", "b", "c"].map(|version| holders_of(&lab, &password(version))),
        [0, 0, 1]
    );
    lab.ok("prune").says("Nothing to clear");

    lab.ok("verify web");
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 4]);
    lab.purge_stored();
    lab.refuses("rollback web --to 1 --yes", "lock_missing")
        .says("--lock");
    assert_eq!(lab.json("rollback web --yes")["lock"]["version"], "c");
    deploying(&lab, "a");
    lab.ok("lock web -f app.yaml --version a --out a.lock");
    lab.ok("rollback web --to 1 --lock a.lock --yes");
    deploy(&lab, &["e"]);
}

#[test]
fn a_failure_and_a_retirement_leave_rollback_its_target() {
    let (relay, lab) = Relay::with_lab();
    deploy(&lab, &["a", "b", "c"]);
    relay.rule(|call| {
        if is_the_write(call) {
            Reaction::Refuse(422, "no")
        } else {
            Reaction::Pass
        }
    });
    ["x", "y"]
        .iter()
        .for_each(|version| drop(lab.run(&deploying(&lab, version)).exits(4)));
    relay.pass_all();
    lab.ok("retire web --all --allow-protected secret/* --yes");
    prunes(
        &lab,
        "",
        &["a", "x"],
        &["b recent", "c rollback_target", "y current"],
    );
    assert_eq!(lab.json("rollback web --yes")["lock"]["version"], "c");
    assert_eq!(lab.json("rollback web --yes")["lock"]["version"], "b");
}

#[test]
fn saved_plans_and_other_namespaces_keep_their_locks() {
    let lab = Lab::new();
    lab.ok(&format!(
        "{} -n {}-b --create-namespace",
        deploying(&lab, "a"),
        lab.namespace
    ));
    deploy(&lab, &["a", "b"]);
    lab.ok(&format!("{} --out stale.plan", deploying(&lab, "s")));
    deploy(&lab, &["c", "d"]);
    lab.ok("rollback web --to 2 --out live.plan");
    lab.ok("lock web -f app.yaml --version new");
    let needed = [
        "a current",
        "b planned",
        "c rollback_target",
        "d current",
        "new unplanned",
    ];
    prunes(&lab, "", &["s"], &needed);
    prunes(&lab, "--unplanned", &["new"], &needed[..4]);
    lab.ok("apply live.plan --yes");
}

#[test]
fn a_release_that_began_again_or_lives_in_another_cluster_is_not_taken_for_an_old_one() {
    let lab = Lab::new();
    deploy(&lab, &["a", "b"]);
    lab.kubectl("delete cm,secret --all");
    lab.ok(&format!("{} --out first.plan", deploying(&lab, "c")));
    prunes(
        &lab,
        "",
        &[],
        &["a rollback_target", "b current", "c planned"],
    );
    lab.ok("apply first.plan --yes");
    prunes(
        &lab,
        "",
        &[],
        &["a rollback_target", "b current", "c current"],
    );

    // Known by another uid, it is another cluster to the workspace, where the same release goes further.
    lab.kubectl("delete cm,secret --all");
    let own = serde_json::json!({"namespace": lab.namespace, "uid": lab.uid(&format!("namespace/{}", lab.namespace))});
    edit_pin(&lab, |pin| pin["cluster"] = own);
    deploy(&lab, &["d", "e", "f"]);
    prunes(
        &lab,
        "",
        &["d"],
        &[
            "a rollback_target",
            "b current",
            "c current",
            "e rollback_target",
            "f current",
        ],
    );
}

#[test]
fn a_running_or_killed_ceremony_keeps_its_lock_and_damage_clears_nothing() {
    let (relay, lab) = Relay::with_lab();
    deploy(&lab, &["a", "b", "c"]);
    // It has read its lock, and has no plan yet to show for it.
    let hold = Hold::first(&relay, |call| call.path.contains("dryRun"));
    let planning = lab.start("rollback web --to 1 --yes");
    hold.reached();
    prunes(
        &lab,
        "",
        &[],
        &["a in_use", "b rollback_target", "c current"],
    );
    drop((planning, hold));

    assert!(kill_at(
        &relay,
        &lab,
        "rollback web --to 1 --yes",
        false,
        is_the_write
    ));
    relay.pass_all();
    prunes(
        &lab,
        "",
        &[],
        &["a unfinished", "b rollback_target", "c current"],
    );
    fs::rename(lab.path("workspace/plans"), lab.path("plans")).unwrap();
    lab.refuses("prune --yes", "plan_missing");
    fs::remove_dir(lab.path("workspace/plans")).ok();
    fs::rename(lab.path("plans"), lab.path("workspace/plans")).unwrap();
    lab.ok("resume web");

    fs::write(lab.files("workspace/receipts").remove(0), "{}").unwrap();
    lab.refuses("prune --yes", "document_changed")
        .says("nothing was cleared");
    assert_eq!(lab.files("workspace/locks").len(), 3);
}

#[test]
fn pruning_and_storing_a_lock_wait_for_each_other() {
    let lab = Lab::unpinned(&Plane::shared());
    lab.write("app.yaml", configmap("a", "1"));
    lab.ok("prune");
    let gate = fs::File::open(lab.path("workspace/prune.flock")).unwrap();
    for (line, is_pruning) in [
        ("lock web -f app.yaml", true),
        ("prune --unplanned --yes", false),
    ] {
        if is_pruning {
            gate.lock()
        } else {
            gate.lock_shared()
        }
        .unwrap();
        let mut running = lab.start(line);
        let pid = format!(" {} ", running.pid());
        wait_until("it waits", || {
            assert!(!running.has_ended(), "`{line}` did not wait");
            fs::read_to_string("/proc/locks")
                .unwrap()
                .lines()
                .any(|lock| lock.contains("->") && lock.contains(&pid))
        });
        gate.unlock().unwrap();
        running.wait().exits(0);
    }
}

#[test]
fn the_last_verified_lock_outlasts_deploys_that_were_not_awaited() {
    let lab = Lab::new();
    deploy(&lab, &["a", "b"]);
    for version in ["c", "d", "e"] {
        lab.ok(&(deploying(&lab, version) + " --no-wait"));
    }
    prunes(
        &lab,
        "",
        &["a", "c"],
        &["b last_verified", "d rollback_target", "e current"],
    );
    assert_eq!(
        lab.json("rollback web --to 2 --yes")["lock"]["version"],
        "b"
    );
}
