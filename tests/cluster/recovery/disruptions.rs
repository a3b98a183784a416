//! Signals, a failing network or server, and a failing disk.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use nix::sys::signal::Signal;
use serde_json::json;

use super::{faults::*, *};

#[test]
fn a_signal_stops_dispatching_settles_what_is_in_flight_and_leaves_nothing_behind() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let (relay, lab) = about_to_upgrade();
        let hold = Hold::first(&relay, |call| call.writes("PATCH", "/configmaps/a"));
        let running = lab.start(UPGRADE);
        hold.reached();
        running.signal(signal);
        std::thread::sleep(std::time::Duration::from_millis(300));
        drop(hold);
        running
            .wait()
            .exits(5)
            .says("kubectl ceremony resume web")
            .says("kubectl ceremony abort web");
        let left: Vec<_> = children(&lab).into_iter().map(|child| child.argv).collect();
        assert_eq!((left, lab.files("tmp")), (vec![], vec![]));
        assert_eq!(live(&lab), ["2", "1"]);
        let journal =
            std::fs::read_to_string(lab.files("workspace/journals").pop().unwrap()).unwrap();
        assert!(
            journal.contains("applied_pending_verification"),
            "{journal}"
        );
        assert_eq!(
            lab.json("resume web")["interruptions"][0]["vacancy"],
            "stepped_down"
        );
        assert_eq!(live(&lab), ["2", "2"]);
    }
}

#[test]
fn a_write_whose_reply_is_lost_is_read_back_and_not_repeated() {
    let (relay, lab) = about_to_upgrade();
    // Every first reply is lost: those of the records and the head too.
    let seen = std::sync::Mutex::new(std::collections::HashSet::new());
    relay.rule(move |call| {
        match call.is_write() && seen.lock().unwrap().insert(call.body.clone()) {
            true => Reaction::LoseReply(Box::new(|| ())),
            false => Reaction::Pass,
        }
    });
    let (run, writes) = lab.writes(|| lab.run(UPGRADE));
    assert_eq!(run.exits(0).json()["outcome"], "verified");
    assert_eq!(
        writes
            .iter()
            .filter(|write| write.starts_with("patch"))
            .count(),
        2,
        "{writes:?}"
    );
    assert_eq!(live(&lab), ["2", "2"]);
    assert_eq!(lab.audited_outcomes("web"), ["verified", "verified"]);
}

#[test]
fn throttling_server_errors_dropped_connections_and_a_late_webhook_are_retried() {
    let (relay, lab) = about_to_upgrade();
    let tries = std::sync::Mutex::new(std::collections::HashMap::<String, usize>::new());
    relay.rule(move |call| {
        let key = format!("{} {} {}", call.method, call.path, call.is_write());
        let attempt = *tries
            .lock()
            .unwrap()
            .entry(key)
            .and_modify(|count| *count += 1)
            .or_insert(1);
        match attempt {
            _ if !call.path.contains("/namespaces/lab") => Reaction::Pass,
            1 => Reaction::Refuse(429, "too many requests"),
            2 if call.method != "GET" => Reaction::Drop,
            3 if call.method != "GET" => Reaction::Refuse(503, "overloaded"),
            4 if call.method == "PATCH" => Reaction::Refuse(
                500,
                "Internal error occurred: failed calling webhook: no endpoints",
            ),
            _ => Reaction::Pass,
        }
    });
    assert_eq!(lab.run(UPGRADE).exits(0).json()["outcome"], "verified");
    assert_eq!(live(&lab), ["2", "2"]);
}

#[test]
fn retries_are_bounded_and_a_lost_server_is_exit_5() {
    let (relay, lab) = about_to_upgrade();
    let gone = AtomicUsize::new(0);
    relay.rule(move |call| {
        if gone.fetch_add(second_stage(call).into(), SeqCst) > 0 || second_stage(call) {
            Reaction::Drop
        } else {
            Reaction::Pass
        }
    });
    let answer = lab
        .run(UPGRADE)
        .exits(5)
        .says("kubectl ceremony resume web")
        .json();
    assert_eq!(
        (&answer["error"]["code"], &answer["receipt"]),
        (&json!("unreachable"), &json!(null))
    );
    assert_eq!(
        lab.run(UPGRADE).exits(3).json()["error"]["code"],
        "unreachable"
    );
    relay.pass_all();
    lab.ok("resume web");
    assert_eq!(live(&lab), ["2", "2"]);
}

#[test]
fn the_api_server_restarts_mid_apply_and_another_cluster_is_no_place_to_resume() {
    let plane = Plane::private();
    let (mut relay, lab) = Relay::on(&plane);
    let server = plane.clone();
    let restarted = relay.once(second_stage, move || {
        std::thread::spawn(move || server.restart_api_server());
        std::thread::sleep(std::time::Duration::from_millis(300));
        Reaction::Pass
    });
    // On a busy machine the restart can outlast the retries, and then the way on has to work.
    let run = lab.deploy(&app("1"), "");
    if run.code != Some(0) {
        run.exits(5);
        wait_until("the server is back", || {
            lab.try_kubectl("get --raw /readyz").code == Some(0)
        });
        lab.ok("resume web");
    }
    assert!(restarted.load(SeqCst));
    assert_eq!(live(&lab), ["1", "1"]);

    lab.write("app.yaml", app("2"));
    assert!(kill_at(&relay, &lab, UPGRADE, false, second_stage));
    let stranger = Lab::unpinned(&Plane::shared());
    relay.aim_at(&stranger, &stranger.plane);
    stranger.writes_nothing(|| {
        (
            lab.refuses("resume web", "wrong_cluster"),
            lab.refuses("abort web --reason moved", "wrong_cluster"),
        )
    });
    relay.aim_at(&lab, &plane);
    lab.ok("resume web");
    assert_eq!(lab.audited_outcomes("web"), ["verified", "verified"]);
}

/// From now on no file of that process can grow past `bytes`, as on a full disk.
fn fill_disk(running: &Running, bytes: u64) {
    let limit = std::process::Command::new("prlimit")
        .arg(format!("--pid={}", running.pid()))
        .arg(format!("--fsize={bytes}"))
        .status();
    assert!(limit.unwrap().success());
}

#[test]
fn no_write_is_sent_without_its_journal_entry_and_a_torn_line_is_no_obstacle() {
    let (relay, lab) = about_to_upgrade();
    let hold = Hold::first(&relay, |call| call.writes("PUT", "/ceremony-web"));
    let (run, writes) = lab.writes(|| {
        // Its stderr is a file too, and already past the limit.
        let running = lab.start("deploy web -f app.yaml --yes -o json");
        hold.reached();
        fill_disk(
            &running,
            lab.files("workspace/journals")
                .pop()
                .unwrap()
                .metadata()
                .unwrap()
                .len()
                + 20,
        );
        drop(hold);
        running.wait()
    });
    run.exits(5).says("journal_unwritable");
    assert!(
        writes.iter().all(|write| write.contains("/ceremony-web")),
        "{writes:?}"
    );
    let journal = std::fs::read_to_string(lab.files("workspace/journals").pop().unwrap()).unwrap();
    assert!(
        journal.lines().count() == 2 && !journal.ends_with('\n'),
        "the last line is not torn: {journal}"
    );
    lab.ok("resume web");
    assert_eq!(live(&lab), ["2", "2"]);

    lab.write("app.yaml", app("3"));
    assert!(kill_at(&relay, &lab, UPGRADE, true, second_stage));
    let journal = std::fs::OpenOptions::new()
        .write(true)
        .open(lab.files("workspace/journals").pop().unwrap())
        .unwrap();
    journal
        .set_len(journal.metadata().unwrap().len() - 15)
        .unwrap();
    assert_eq!(
        lab.json("resume web")["interruptions"][0]["vacancy"],
        "process_gone"
    );
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 3]);
}

#[test]
fn no_success_is_reported_before_the_receipt_is_on_disk_and_it_is_recovered_byte_for_byte() {
    let (relay, lab) = about_to_upgrade();
    let hold = Hold::first(&relay, |call| {
        call.writes("PUT", "/ceremony-web") && call.body.contains("committed")
    });
    let running = lab.start("deploy web -f app.yaml --yes");
    hold.reached();
    fill_disk(&running, 1000);
    drop(hold);
    running
        .wait()
        .exits(5)
        .says("its receipt is not on disk")
        .never_says("verified");
    let digest = lab.json("status web")["receipt"]
        .as_str()
        .unwrap()
        .to_owned();
    std::fs::remove_dir_all(lab.path("workspace/receipts")).unwrap();
    lab.writes_nothing(|| lab.ok("resume web --receipt recovered.json"));
    lab.ok(&format!("audit recovered.json --expect {digest}"));
}

#[test]
fn a_self_deleting_job_that_may_have_run_is_not_run_again() {
    let (relay, lab) = Relay::with_lab();
    lab.write("app.yaml", job("once", "1", "ttlSecondsAfterFinished: 0,"));
    assert!(kill_at(&relay, &lab, UPGRADE, true, |call| call
        .writes("PATCH", "/jobs/once")));
    lab.kubectl("delete job/once");
    let receipt = lab.json("resume web");
    assert_eq!(
        (&receipt["outcome"], &receipt["objects"][0]["outcome"]),
        (
            &json!("applied_unverified"),
            &json!("unknown_after_dispatch")
        )
    );
    assert!(lab.get("job/once").is_null());
    assert_eq!(lab.audited_outcomes("web"), ["applied_unverified"]);
}
