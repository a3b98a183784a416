//! `kubelet.jsonl.gz` is what watches showed of a real 1.34.3 node while two releases were applied, 78 s apart.
//! Each line has `ms`, `type` and `object`. `APPLIED1` and `APPLIED2` are what the two applies returned.

mod auditing;
mod identity;
mod other_kinds;
mod replay;
mod workloads;

use std::{
    io::{BufRead, BufReader},
    sync::LazyLock,
    time::Duration,
};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::{
    document::rollout::{
        Evidence,
        Verdict::{self, *},
    },
    model::{Json, ObjectId},
};

const CEREMONY: &str = "ours";
/// Moments of the recording by which the first and the second release had done all that they would.
const FIRST: i64 = 70_000;
const SECOND: i64 = 200_000;

static RECORDING: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let text = BufReader::new(flate2::read::GzDecoder::new(
        &include_bytes!("kubelet.jsonl.gz")[..],
    ));
    text.lines()
        .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
        .collect()
});

fn is_write(line: &Value) -> bool {
    line["type"] == "APPLIED1" || line["type"] == "APPLIED2"
}

fn belongs_to(object: &Value, name: &str) -> bool {
    object["metadata"]["name"] == name || object["metadata"]["labels"]["app"] == name
}

fn recorded_start() -> Timestamp {
    RECORDING[0]
        .text("/object/metadata/creationTimestamp")
        .parse()
        .unwrap()
}

/// Everything of one recorded workload at a moment: itself first, then its ReplicaSets, revisions and pods.
fn recorded(name: &str, ms: i64) -> Vec<Value> {
    let mut objects: Vec<Value> = Vec::new();
    for line in RECORDING
        .iter()
        .filter(|line| line["ms"].as_i64() <= Some(ms) && !is_write(line))
    {
        let object = &line["object"];
        if belongs_to(object, name) {
            objects.retain(|other| other.uid() != object.uid());
            objects.extend((line["type"] != "DELETED").then(|| object.clone()));
        }
    }
    objects.sort_by_key(|object| (object.name() != name, object["kind"] == "Pod"));
    objects
}

fn edited(object: &Value, pointer: &str, value: Value) -> Value {
    let mut object = object.clone();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    object.pointer_mut(parent).unwrap()[key] = value;
    object
}

/// As a ceremony leaves an object that it created, or changed from `before`.
fn written(before: Option<&Value>, object: &Value) -> Subject {
    Subject {
        id: ObjectId::of(object),
        uid: object.uid().into(),
        before: before
            .map(|before| reading(Rules::default(), CEREMONY, 1, recorded_start(), before)),
        generation: object.int("/metadata/generation"),
        spec_changed: true,
        written: true,
    }
}

fn unchanged(object: &Value) -> Subject {
    Subject {
        spec_changed: false,
        written: false,
        ..written(Some(object), object)
    }
}

fn feed_of(object: &Value) -> Feed {
    Feed::of(&ObjectId::of(object))
}

/// A tracker, and the loop that drives it.
struct Watch {
    tracker: Tracker,
    ms: u64,
}

impl Watch {
    fn of(
        mut tracker: Tracker,
        subjects: impl IntoIterator<Item = Subject>,
        objects: &[Value],
    ) -> Self {
        subjects
            .into_iter()
            .for_each(|subject| tracker.track(subject));
        let mut watch = Self { tracker, ms: 0 };
        watch.list(objects);
        watch
    }

    fn new(subject: Subject, objects: &[Value]) -> Self {
        Self::of(Tracker::new(CEREMONY, subject.written), [subject], objects)
    }

    fn created(objects: &[Value]) -> Self {
        Self::new(written(None, &objects[0]), objects)
    }

    /// Lists only what the tracker asks for: the subjects, and then what they turn out to need.
    fn list(&mut self, objects: &[Value]) {
        for _ in 0..2 {
            for feed in self.tracker.feeds() {
                let items = objects
                    .iter()
                    .filter(|object| feed_of(object) == feed)
                    .cloned()
                    .collect();
                self.tracker.observe(
                    &feed,
                    Event::Listed(Vec::into_iter(items).map(Into::into).collect()),
                );
            }
        }
    }

    fn change(&mut self, object: &Value) {
        self.tracker
            .observe(&feed_of(object), Event::Changed(object.clone()));
    }

    fn delete(&mut self, object: &Value) {
        self.tracker
            .observe(&feed_of(object), Event::Deleted(object.clone()));
    }

    fn round(&mut self, at: Timestamp) -> Vec<Evidence> {
        let all = self
            .tracker
            .judge(Duration::from_millis(self.ms), self.ms + 2, at);
        for evidence in all
            .iter()
            .filter(|evidence| evidence.after.iter().all(|it| !it.ceremony.is_empty()))
        {
            assert_eq!(audit(evidence, CEREMONY), [""; 0]);
        }
        all
    }

    /// The first subject's evidence after this many more seconds without news.
    fn after(&mut self, seconds: u64) -> Evidence {
        for _ in 0..seconds {
            self.round(Timestamp::MAX);
            self.ms += 1000;
        }
        self.round(Timestamp::MAX).remove(0)
    }

    #[track_caller]
    fn expect(&mut self, seconds: u64, verdict: Verdict, code: &str) -> Evidence {
        let evidence = self.after(seconds);
        assert_eq!(
            (evidence.verdict, &*code_of(&evidence)),
            (verdict, code),
            "{evidence:#?}"
        );
        evidence
    }
}

/// As it is stored, since scripts depend on the spelling.
fn code_of(evidence: &Evidence) -> String {
    evidence
        .blockers
        .first()
        .map(|blocker| crate::model::word(&blocker.code))
        .unwrap_or_default()
}
