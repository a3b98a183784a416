//! What `conclude` makes of observations that no working execution would return.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Circumstances, Concluded, Ended, Previous, Repeat, conclude, repeat};
use crate::{
    document::{Entry, Footprint, Intent, Outcome, State, Sweep, WriteOutcome},
    engine::observation::{Found, Observation},
    model::{Code, Digest, Error, ErrorKind, ObjectId},
    release::tombstones,
};

fn id(name: &str) -> ObjectId {
    ObjectId::new("", "ConfigMap", "shop", name)
}

fn entry(name: &str) -> Entry {
    let fields = json!({"object": id(name), "apiVersion": "v1", "uid": name, "resourceVersion": "1",
        "owned": Digest::default(), "locked": {}});
    serde_json::from_value(fields).unwrap()
}

/// A deploy that creates `new` and retires `old`.
fn intent() -> Intent {
    let fields: Value = json!({
        "schema": "ceremony/intent/v1", "release": {"name": "web", "namespace": "shop"}, "ceremony": "c",
        "kind": "deploy", "base": {"generation": 1, "receipt": Digest::default()}, "startedAt": Timestamp::UNIX_EPOCH,
        "plan": null, "lock": {"digest": Digest::default()}, "policy": null, "wait": true, "remarks": {},
        "authorisation": {},
        "writes": [{"object": id("new"), "apiVersion": "v1", "action": "create", "locked": {}, "before": null}],
        "removals": [{"object": id("old"), "apiVersion": "v1", "action": "delete", "uid": "old", "content": Digest::default()}],
    });
    let mut intent = serde_json::from_value(fields).unwrap();
    tombstones::add_for_deletes(&mut intent, &[entry("old")]);
    intent
}

fn conclusion(observations: &[Observation], ended: Ended) -> Concluded {
    let previous = Previous {
        inventory: vec![entry("old")],
        outcome: Some(Outcome::Verified),
        ..Previous::default()
    };
    let target =
        json!({"context": "lab", "server": "s", "cluster": {"namespace": "shop", "uid": "u"}});
    let circumstances = Circumstances {
        storage: None,
        actor: "admin".into(),
        remarks: Default::default(),
        finished_at: Timestamp::UNIX_EPOCH,
        target: serde_json::from_value(target).unwrap(),
        kubectl: Digest::default(),
        interruptions: Vec::new(),
        children: Vec::new(),
    };
    conclude(&previous, &intent(), observations, ended, circumstances)
}

fn stopped() -> Ended {
    Ended::Stopped(Error::refused(Code::Rejected, "no"))
}

fn clean_sweep() -> Observation {
    let sweep = Sweep {
        at: Timestamp::UNIX_EPOCH,
        objects: 1,
        obstacles: 0,
        examples: Vec::new(),
    };
    Observation::Swept {
        sweep,
        interval: Duration::from_secs(2),
        unlisted: Vec::new(),
    }
}

fn old_was_last_seen(uid: Option<&str>, terminating: bool) -> Observation {
    let found = uid.map_or(Found::Absent, |uid| {
        let (owned, others) = (Digest::default(), Digest::default());
        let footprint = Footprint {
            uid: uid.into(),
            resource_version: "1".into(),
            managed: true,
            owned,
            others,
            terminating,
        };
        Found::Present {
            footprint,
            entry: Box::new(entry("old")),
        }
    });
    Observation::LastSeen {
        object: id("old"),
        found,
    }
}

#[test]
fn steps_that_ran_to_their_end_are_no_success_while_anything_is_not_shown_done() {
    let needed = [
        Observation::ReadBack(id("new")),
        Observation::Rollouts(Vec::new()),
        Observation::ProvedAbsent {
            objects: vec![id("old")],
            referrers: Vec::new(),
        },
    ];
    let others = [
        Observation::Written(entry("new")),
        Observation::RemovalAccepted(id("old")),
        clean_sweep(),
    ];
    let whole = conclusion(&[&others[..], &needed].concat(), Ended::Completed);
    assert_eq!(
        (whole.receipt.outcome, whole.receipt.inventory),
        (Outcome::Verified, vec![entry("new")])
    );

    for missing in 0..needed.len() {
        let mut observations = [&needed[..], &others].concat();
        observations.remove(missing);
        let Concluded { receipt, error } = conclusion(&observations, Ended::Completed);
        let error = error.unwrap();
        assert_eq!(
            (receipt.outcome, error.kind, error.code),
            (Outcome::Failed, ErrorKind::Failed, Code::Incomplete)
        );
    }
}

#[test]
fn a_tombstone_is_dropped_only_where_its_delete_is_known_not_to_have_happened() {
    use WriteOutcome::{ConfirmedApplied, ConfirmedNoWrite, UnknownAfterDispatch};
    let (doubt, accepted) = (
        Observation::RemovalInDoubt(id("old")),
        Observation::RemovalAccepted(id("old")),
    );
    let (intact, terminating) = (
        old_was_last_seen(Some("old"), false),
        old_was_last_seen(Some("old"), true),
    );
    let (gone, swapped) = (
        old_was_last_seen(None, false),
        old_was_last_seen(Some("other"), false),
    );
    let cases = [
        (vec![], ConfirmedNoWrite, State::Active),
        (vec![swapped.clone()], ConfirmedNoWrite, State::Active),
        (vec![doubt.clone(), intact], ConfirmedNoWrite, State::Active),
        (vec![gone.clone()], ConfirmedNoWrite, State::Retiring),
        (vec![terminating], ConfirmedNoWrite, State::Retiring),
        (vec![doubt.clone()], UnknownAfterDispatch, State::Retiring),
        (
            vec![doubt, gone.clone()],
            UnknownAfterDispatch,
            State::Retiring,
        ),
        (
            vec![accepted.clone(), swapped],
            ConfirmedApplied,
            State::Retiring,
        ),
        (
            vec![accepted, clean_sweep(), gone],
            ConfirmedApplied,
            State::Retiring,
        ),
    ];
    for (observations, outcome, state) in cases {
        for ended in [stopped(), Ended::Aborted] {
            let receipt = conclusion(&observations, ended).receipt;
            assert_eq!(
                (receipt.objects[0].outcome, receipt.inventory[0].state),
                (outcome, state),
                "{observations:?}"
            );
        }
    }
}

#[test]
fn no_repeat_of_a_failed_receipt_exits_0() {
    let (failed, aborted) = (
        conclusion(&[], stopped()).receipt,
        conclusion(&[], Ended::Aborted).receipt,
    );
    for asked in [
        Repeat::Plan,
        Repeat::CommandFile,
        Repeat::Resume,
        Repeat::Abort,
    ] {
        assert_eq!(
            repeat(&failed, asked).map(|error| error.kind),
            Some(ErrorKind::Failed)
        );
        assert_eq!(repeat(&aborted, asked).is_none(), asked == Repeat::Abort);
    }
}
