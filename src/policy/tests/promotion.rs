use jiff::{SignedDuration, Timestamp};

use super::{Key, assert_error};
use crate::{
    document::{
        Candidate, EarlierCluster, EarlierHistory, EarlierReceipt, Gate, Kind, Outcome,
        policy::Governance,
    },
    model::{Digest, Error, ErrorKind, Release, Result},
    policy::{differences, unmet_gates},
};

fn candidate(version: &str) -> Candidate {
    Candidate {
        version: Some(version.into()),
        images: Vec::new(),
        shared: Digest::default(),
        parts: Default::default(),
    }
}

fn gate() -> Gate {
    let cluster = EarlierCluster {
        uid: "uid".into(),
        namespace: "shop".into(),
    };
    Gate {
        environment: "staging".into(),
        clusters: [("stg".into(), cluster)].into(),
        soak: None,
        max_age: None,
        signers: None,
    }
}

/// Oldest first, an hour apart, and the last an hour ago. Each is a version, with a word for what was special about it.
fn history(events: &[&str]) -> EarlierHistory {
    let receipt = |(hours, event): (i64, &&str)| {
        let (version, how) = event.split_once(' ').unwrap_or((event, ""));
        let (kind, outcome) = match how {
            "failed" => (Kind::Deploy, Outcome::Failed),
            "unverified" => (Kind::Deploy, Outcome::AppliedUnverified),
            "rollback" => (Kind::Rollback, Outcome::Verified),
            "retire" => (Kind::Retire, Outcome::Verified),
            _ => (Kind::Deploy, Outcome::Verified),
        };
        EarlierReceipt {
            digest: Digest::default(),
            generation: events.len() as u64 + 1 - hours as u64,
            kind,
            outcome,
            finished_at: Timestamp::UNIX_EPOCH - SignedDuration::from_hours(hours),
            candidate: (version != "-").then(|| candidate(version)),
            key: None,
        }
    };
    EarlierHistory {
        cluster: "uid".into(),
        release: Release::new("web", "shop").unwrap(),
        exported: false,
        unfinished: false,
        receipts: (1..).zip(events.iter().rev()).map(receipt).collect(),
    }
}

fn promote_2(gate: &Gate, history: EarlierHistory) -> Result<()> {
    let rules = Governance {
        after: Some(gate.clone()),
        ..Governance::default()
    };
    Error::all(unmet_gates(
        &[&rules],
        Some(&candidate("2")),
        &[history],
        Timestamp::UNIX_EPOCH,
    ))
}

#[track_caller]
fn refused(gate: &Gate, history: EarlierHistory, words: &str) {
    assert_error(promote_2(gate, history), ErrorKind::Refused, words);
}

#[test]
fn the_receipt_has_to_be_verified_and_to_have_no_setback_after_it() {
    for events in [
        &["2"][..],
        &["2 failed", "2"],
        &["2", "3"],
        &["2", "2 retire"],
        &["2", "1 rollback", "2"],
    ] {
        assert_eq!(promote_2(&gate(), history(events)), Ok(()), "{events:?}");
    }
    for (events, words) in [
        (&[][..], "no receipt"),
        (&["1"], "the version is 2 here, and 1 there"),
        (&["2 unverified"], "needs a verified one"),
        (&["2", "- rollback"], "rolled back in generation 2"),
        (&["2", "3 failed"], "ended as failed"),
        (&["2", "3 failed", "3"], "runs something else"),
        (&["-"], "not deployed from a project"),
    ] {
        refused(&gate(), history(events), words);
    }
    refused(
        &gate(),
        EarlierHistory {
            unfinished: true,
            ..history(&["2"])
        },
        "unfinished",
    );
    refused(
        &gate(),
        EarlierHistory {
            cluster: "another".into(),
            ..history(&["2"])
        },
        "shown none",
    );
}

#[test]
fn the_soak_counts_while_it_ran_and_the_age_from_its_latest_receipt() {
    let gate = Gate {
        soak: "90m".parse().ok(),
        max_age: "150m".parse().ok(),
        ..gate()
    };
    assert_eq!(promote_2(&gate, history(&["2", "2", "2", "2"])), Ok(()));
    refused(&gate, history(&["2", "1", "2"]), "only since");
    refused(&gate, history(&["2", "3"]), "it ran there only from");
    refused(&gate, history(&["2", "- retire"]), "it ran there only from");
    refused(&gate, history(&["2", "2 retire", "2 retire"]), "maxAge is");
}

#[test]
fn an_exported_receipt_counts_only_with_the_key_of_a_signer() {
    let (pipeline, stranger) = (Key::new(), Key::new());
    let signed = |key: Option<&Key>| {
        let mut history = EarlierHistory {
            exported: true,
            ..history(&["2"])
        };
        history.receipts[0].key = key.map(|key| key.public.clone());
        history
    };
    let with_signers = Gate {
        signers: Some(format!("pipeline {}", pipeline.public)),
        ..gate()
    };
    assert_eq!(promote_2(&with_signers, signed(Some(&pipeline))), Ok(()));
    refused(
        &with_signers,
        signed(Some(&stranger)),
        "not among the allowed signers",
    );
    refused(&with_signers, signed(None), "no valid signature");
    refused(&gate(), signed(Some(&pipeline)), "has no signers");
}

#[test]
fn images_are_compared_by_digest_where_pinned_whatever_the_registry() {
    let with = |images: &[&str]| Candidate {
        images: images.iter().map(ToString::to_string).collect(),
        ..candidate("1")
    };
    let ran = with(&["docker.io/library/web:1@sha256:aa", "db:16", "debugger:1"]);
    for (image, is_the_same) in [
        ("mirror:5000/other@sha256:aa", true),
        ("mirror/hub/db:16", true),
        ("web:1", true),
        ("web:1@sha256:bb", false),
        ("db:16@sha256:cc", false),
        ("db:17", false),
        ("cache:16", false),
    ] {
        assert_eq!(
            differences(&with(&[image]), &ran).is_empty(),
            is_the_same,
            "{image}"
        );
    }
}
