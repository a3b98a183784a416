//! A receipt claims a delete only if the server was seen to accept it.

use super::*;
use crate::recovery::faults::{kill_at, resume};

const RETIRE: &str = "retire web cm/a --yes";

fn the_delete(call: &Call) -> bool {
    call.writes("DELETE", "/configmaps/a")
}

#[track_caller]
fn delete_outcome(receipt: &Value) -> &Value {
    assert_eq!(receipt["objects"][0]["action"], "delete");
    &receipt["objects"][0]["outcome"]
}

#[test]
fn a_delete_that_someone_else_made_first_is_not_claimed() {
    let (relay, lab) = Relay::with_lab();
    install(&lab, &(configmap("a", "1") + &configmap("b", "1")), "").exits(0);
    let other = lab.clone();
    after_planning(&relay, move || drop(other.kubectl("delete cm/a")));
    let (receipt, writes) = lab.writes(|| lab.json("retire web --all --yes"));
    assert!(
        !writes.contains(&"delete configmaps/a".into()),
        "{writes:?}"
    );
    proved_absent(&receipt);
    assert_eq!(delete_outcome(&receipt), "confirmed_no_write");
    assert_eq!(receipt["objects"][1]["outcome"], "confirmed_applied");
    assert_eq!(lab.audited_outcomes("web"), ["verified", "verified"]);
}

#[test]
fn a_delete_whose_reply_was_lost_is_unknown() {
    let (relay, lab) = Relay::with_lab();
    install(&lab, &configmap("a", "1"), "").exits(0);
    relay.once(the_delete, || Reaction::LoseReply(Box::new(|| ())));
    let receipt = lab.json(RETIRE);
    proved_absent(&receipt);
    assert_eq!(delete_outcome(&receipt), "unknown_after_dispatch");
    assert_eq!(lab.audited_outcomes("web"), ["verified", "verified"]);
}

/// The delete never reaches the server, which the killed process cannot know. Then someone else makes it.
fn killed_and_overtaken() -> (Relay, std::sync::Arc<Lab>) {
    let (relay, lab) = Relay::with_lab();
    install(&lab, &configmap("a", "1"), "").exits(0);
    assert!(kill_at(&relay, &lab, RETIRE, false, the_delete));
    lab.kubectl("delete cm/a");
    (relay, lab)
}

#[test]
fn resume_does_not_claim_a_delete_because_the_object_is_gone() {
    let (_relay, lab) = killed_and_overtaken();
    let receipt = resume(&lab, "web");
    proved_absent(&receipt);
    assert_eq!(delete_outcome(&receipt), "unknown_after_dispatch");
    assert_eq!(lab.audited_outcomes("web"), ["verified", "verified"]);
}

#[test]
fn abort_does_not_claim_a_delete_because_the_object_is_gone() {
    let (_relay, lab) = killed_and_overtaken();
    assert_eq!(
        delete_outcome(&lab.json("abort web --reason killed")),
        "unknown_after_dispatch"
    );
    assert_eq!(lab.audited_outcomes("web"), ["verified", "aborted"]);
}
