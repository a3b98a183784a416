//! What released versions stored is read whole, for good. `scripts/make-goldens` recorded it.

use std::{collections::BTreeSet, fs, io::Read, path::PathBuf};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Serialize;
use serde_json::Value;

use super::{files_below, in_repository};
use crate::{
    document::{
        Document, Head, Intent, Lock, Pin, Plan, Receipt, Stored, approval::Approval,
        command::Command, encode,
    },
    model::{Digest, Json},
    workspace::Event,
};

/// Each set, with the digest of its SHA256SUMS. If a test here fails, mend the program: a set never changes.
const SETS: [(&str, &str); 2] = [
    (
        "v1",
        "4c8e0b92026a15350b89e0c801f4a119395a16a9ea86e8cc7943cc19ab387a4f",
    ),
    (
        "v2",
        "931c648cafc54f9a07fe12176bdc10020b08afd804e34fc76abe66c6cf09ce42",
    ),
];

fn folder_of(set: &str) -> PathBuf {
    in_repository("testdata/golden").join(set)
}

/// The files in this folder of every set, without signatures.
pub fn texts(folder: &str) -> Vec<String> {
    let files = SETS
        .iter()
        .flat_map(|(set, _)| files_below(&folder_of(set).join(folder)));
    let documents =
        files.filter(|file| file.extension().is_some_and(|extension| extension != "sig"));
    let texts: Vec<String> = documents
        .map(|file| fs::read_to_string(file).unwrap())
        .collect();
    assert!(!texts.is_empty(), "there is no golden in {folder}");
    texts
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[track_caller]
fn assert_whole(read: &impl Serialize, text: &str) {
    assert_eq!(serde_json::to_value(read).unwrap(), json(text));
}

fn open<T: Document>(text: &str) -> Stored<T> {
    let document = Stored::<T>::parse(text.into()).unwrap();
    assert_whole(&*document, text);
    document
}

fn open_all<T: Document>(folder: &str) -> Vec<Stored<T>> {
    texts(folder).iter().map(|text| open(text)).collect()
}

fn words<T: Serialize>(values: impl Iterator<Item = T>) -> String {
    Vec::from_iter(
        values
            .map(|value| crate::model::word(&value))
            .collect::<BTreeSet<_>>(),
    )
    .join(" ")
}

#[test]
fn no_golden_was_edited_added_or_removed() {
    for (set, digest) in SETS {
        let (folder, list) = (folder_of(set), folder_of(set).join("SHA256SUMS"));
        let sums = fs::read_to_string(&list).unwrap();
        assert_eq!(
            Digest::of(sums.as_bytes()).hex(),
            digest,
            "the SHA256SUMS of {set} was edited"
        );
        let line = |file: &PathBuf| {
            format!(
                "{}  {}",
                Digest::of(&fs::read(file).unwrap()).hex(),
                file.strip_prefix(&folder).unwrap().display()
            )
        };
        let found: BTreeSet<String> = files_below(&folder)
            .iter()
            .filter(|file| **file != list)
            .map(line)
            .collect();
        let listed = sums.lines().map(String::from).collect();
        let changed: Vec<_> = found.symmetric_difference(&listed).collect();
        assert!(changed.is_empty(), "{set} has changed: {changed:#?}");
    }
}

#[test]
fn pins_locks_and_approvals_open_whole() {
    assert!(
        open_all::<Pin>("workspace/pins")
            .iter()
            .any(|pin| pin.access.helper.is_some())
    );
    open_all::<Approval>("approvals");
    for lock in open_all::<Lock>("workspace/locks") {
        assert!(
            encode(&*lock).unwrap() == lock.bytes(),
            "the same lock must keep its digest: {}",
            lock.digest()
        );
    }
}

#[test]
fn plans_of_every_kind_open_whole() {
    let plans = open_all::<Plan>("workspace/plans");
    assert_eq!(
        words(plans.iter().map(|plan| plan.kind)),
        "deploy retire rollback"
    );
    let changes = plans
        .iter()
        .flat_map(|plan| &plan.changes)
        .map(|change| change.action);
    let removals = plans
        .iter()
        .flat_map(|plan| &plan.retirements)
        .map(|removal| removal.action);
    assert_eq!(
        words(changes.chain(removals)),
        "adopt create delete orphan replace update"
    );
}

#[test]
fn receipts_of_every_kind_and_outcome_open_whole() {
    let receipts = open_all::<Receipt>("workspace/receipts");
    assert!(receipts.iter().all(Stored::seal_is_intact));
    assert_eq!(
        words(receipts.iter().map(|receipt| receipt.kind)),
        "deploy rebuild retire rollback"
    );
    assert_eq!(
        words(receipts.iter().map(|receipt| receipt.outcome)),
        "aborted applied_unverified failed verified"
    );
}

#[test]
fn command_files_of_every_operation_open_whole() {
    let commands = texts("commands");
    commands
        .iter()
        .for_each(|text| assert_whole(&Command::parse(text.as_bytes()).unwrap(), text));
    assert_eq!(
        words(commands.iter().map(|text| json(text)["operation"].take()))
            .split(' ')
            .count(),
        6
    );
}

#[test]
fn a_policy_file_still_means_what_its_lock_recorded() {
    let locks = open_all::<Lock>("workspace/locks");
    for text in texts("policies") {
        let policy = Some(crate::policy::parse("policy", text.as_bytes()).unwrap());
        assert!(locks.iter().any(|lock| lock.policy == policy), "{text}");
    }
}

#[test]
fn every_line_of_every_journal_opens_whole() {
    for line in texts("workspace/journals")
        .iter()
        .flat_map(|journal| journal.lines())
    {
        let mut stored = json(line);
        stored.as_object_mut().unwrap().remove("at").unwrap();
        assert_whole(
            &serde_json::from_str::<Event>(line).unwrap(),
            &stored.to_string(),
        );
    }
}

#[test]
fn heads_and_intents_open_whole() {
    let (mut heads, mut intents) = (Vec::new(), Vec::new());
    for list in texts("cluster").iter().map(|text| json(text)) {
        for stored in list.list("/items") {
            match stored.label("kubectl-ceremony/record") {
                Some("head") => heads.push(open::<Head>(stored.text("/data/head.json"))),
                Some("intent") => {
                    let (packed, mut text) = (
                        STANDARD.decode(stored.text("/binaryData/gzip")).unwrap(),
                        String::new(),
                    );
                    flate2::read::GzDecoder::new(&packed[..])
                        .read_to_string(&mut text)
                        .unwrap();
                    intents.push(open::<Intent>(&text).digest());
                }
                _ => {}
            }
        }
    }
    assert_eq!(
        words(heads.iter().map(|head| head.phase)),
        "applying committed failed"
    );
    assert!(heads.iter().any(|head| head.generation == 0));
    let holders: Vec<_> = heads
        .iter()
        .filter_map(|head| head.holder.as_ref())
        .collect();
    assert!(holders.iter().any(|holder| holder.stepped_down));
    assert!(
        holders
            .iter()
            .all(|holder| intents.contains(&holder.intent))
    );
}

/// A round trip proves nothing about an optional key that no golden has.
#[test]
fn the_goldens_have_the_keys_that_are_seldom_written() {
    for (folder, key) in [
        ("workspace/receipts", "owed"),
        ("workspace/receipts", "lingering"),
        ("workspace/receipts", "pod"),
        ("workspace/receipts", "digests"),
        ("workspace/pins", "proxyUrl"),
        ("commands", "proxyUrl"),
    ] {
        assert!(
            texts(folder)
                .iter()
                .any(|text| text.contains(&format!("\"{key}\":"))),
            "no {key} in {folder}"
        );
    }
}
