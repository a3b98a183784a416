use jiff::Timestamp;
use serde_json::json;

use crate::{
    document::{LockRef, Success},
    model::Digest,
    project::{PastReceipt, rollback::Deployed, rollback_targets},
};

/// Each event is `DEPLOY RELEASE CONTEXT VERSION`, with `!` after a version that failed. The deploy `back` is a rollback or a retirement.
/// Returns `RELEASE CONTEXT VERSION` for each lock that would be restored.
fn targets(events: &[&str], named: Option<&str>) -> Vec<String> {
    let mut histories: Vec<(&str, &str, Vec<PastReceipt>)> = Vec::new();
    for (second, event) in (1..).zip(events) {
        let [deploy, release, context, version] = event.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{event}");
        };
        let name = version.trim_end_matches('!');
        let lock: LockRef =
            serde_json::from_value(json!({"digest": Digest::of(name.as_bytes()), "version": name}))
                .unwrap();
        if !histories
            .iter()
            .any(|it| (it.0, it.1) == (release, context))
        {
            histories.push((release, context, Vec::new()));
        }
        let receipts = &mut histories
            .iter_mut()
            .find(|it| (it.0, it.1) == (release, context))
            .unwrap()
            .2;
        let success = match version.ends_with('!') {
            true => receipts[0].success.clone(),
            false => Some(Success {
                generation: 1,
                lock: lock.clone(),
            }),
        };
        let deployed = Deployed {
            revision: Digest::of(deploy.as_bytes()),
            release_revision: lock.digest,
            lock,
        };
        let finished_at = Timestamp::from_second(second).unwrap();
        receipts.insert(
            0,
            PastReceipt {
                finished_at,
                deployed: (deploy != "back").then_some(deployed),
                success,
                has_objects: name != "retired",
            },
        );
    }
    histories.retain(|it| named.is_none_or(|name| name == it.0));
    let all: Vec<_> = histories.iter().map(|it| (it.0, &it.2[..])).collect();
    let found = histories
        .iter()
        .zip(rollback_targets(&all, named.is_some()));
    found
        .filter_map(|(it, target)| Some(format!("{} {} {}", it.0, it.1, target?.lock.version?)))
        .collect()
}

const EARLIER: [&str; 8] = [
    "A db canary 1",
    "A web canary 1",
    "A db eu 1",
    "A web eu 1",
    "B db canary 2",
    "B web canary 2",
    "B db eu 2",
    "B web eu 2",
];

fn after(events: &[&str], named: Option<&str>) -> Vec<String> {
    targets(&[&EARLIER[..], events].concat(), named)
}

#[test]
fn only_the_latest_deploy_is_taken_back_and_only_where_it_got_to() {
    assert_eq!(targets(&EARLIER[..4], None), [""; 0]);
    assert_eq!(after(&[], None).len(), 4);
    assert_eq!(
        after(&["C web canary 3", "C web eu 3"], None),
        ["web canary 2", "web eu 2"]
    );
    assert_eq!(after(&["C web canary 3!"], None), ["web canary 2"]);
    assert_eq!(
        after(&["C web canary 3!"], Some("db")),
        ["db canary 1", "db eu 1"]
    );
}

#[test]
fn a_deploy_that_took_several_runs_is_one() {
    let retried = ["C web canary 3", "C web eu 3!", "C web eu 3"];
    assert_eq!(after(&retried, None), ["web canary 2", "web eu 2"]);
    // Another release was mended between the waves.
    let mended = [
        "C web canary 3",
        "C db canary 3!",
        "D db canary 4",
        "D web eu 3",
        "D db eu 4",
    ];
    assert_eq!(
        after(&mended, None),
        ["db canary 2", "web canary 2", "db eu 2", "web eu 2"]
    );
}

#[test]
fn a_second_rollback_goes_neither_further_back_nor_forward_again() {
    let halfway = ["C web canary 3", "C web eu 3", "back web canary 2"];
    assert_eq!(after(&halfway, None), ["web canary 2", "web eu 2"]);
}

#[test]
fn a_release_that_was_retired_or_taken_further_back_since_stays_so() {
    for since in ["back web canary 1", "back web canary retired!"] {
        assert_eq!(
            after(&["C web canary 3", "C web eu 3", since], None),
            ["web eu 2"]
        );
    }
}

#[test]
fn a_release_that_the_latest_deploy_only_repaired_stays() {
    assert_eq!(
        after(&["C db canary 2", "C web canary 3"], None),
        ["web canary 2"]
    );
}
