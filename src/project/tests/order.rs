use crate::{
    document::{Indexed, Summary},
    model::{Code, Digest, Error, ErrorKind, Release},
    project::{
        Ended,
        Progress::{self, *},
        next, verdict,
    },
};

const PROVED: Progress = Succeeded { proved: true };
const UNPROVED: Progress = Succeeded { proved: false };

/// `db`, `web` which needs it, and `cron`, in a canary and then in two more contexts.
fn plans() -> Vec<Indexed> {
    let plan = |wave, context: &str, name, needs: &[&str]| Indexed {
        wave,
        context: context.into(),
        release: Release::new(name, "shop").unwrap(),
        needs: needs.iter().map(ToString::to_string).collect(),
        plan: Digest::default(),
        summary: Summary::of(&[], 0, &[]),
        nothing_to_do: false,
    };
    let contexts = [(1, "canary"), (2, "eu"), (2, "us")].into_iter();
    contexts
        .flat_map(|(wave, it)| {
            [
                plan(wave, it, "db", &[]),
                plan(wave, it, "web", &["db"]),
                plan(wave, it, "cron", &[]),
            ]
        })
        .collect()
}

/// Everything that may begin after `known`, in the order in which it does.
fn begun(known: &[Progress], needs_proof: bool) -> Vec<String> {
    let (plans, mut progress, mut begun) = (plans(), known.to_vec(), Vec::new());
    progress.resize(plans.len(), NotBegun);
    while let Some(place) = next(&plans, &progress, needs_proof) {
        progress[place] = Running;
        begun.push(plans[place].to_string());
    }
    begun
}

#[test]
fn independent_releases_go_side_by_side_and_the_others_wait() {
    assert_eq!(begun(&[], true), ["db in canary", "cron in canary"]);
    assert_eq!(
        begun(&[UNPROVED, NotBegun, Running], true),
        ["web in canary"]
    );
    assert_eq!(
        begun(&[PROVED, Interrupted, PROVED], true),
        ["web in canary"]
    );
}

#[test]
fn a_wave_begins_once_the_one_before_is_proved_and_its_contexts_take_turns() {
    let second = ["db in eu", "db in us", "cron in eu", "cron in us"];
    assert_eq!(begun(&[PROVED; 3], true), second);
    assert_eq!(begun(&[PROVED, PROVED, Running], true), [""; 0]);
    assert_eq!(begun(&[PROVED, PROVED, UNPROVED], true), [""; 0]);
    assert_eq!(begun(&[PROVED, PROVED, UNPROVED], false), second);
}

#[test]
fn a_failure_stops_what_has_not_begun() {
    assert_eq!(begun(&[PROVED, NotBegun, Stopped], false), [""; 0]);
    assert_eq!(begun(&[PROVED, PROVED, PROVED, Stopped], false), [""; 0]);
}

#[test]
fn exit_3_says_that_nothing_was_written() {
    let ended = |progress, is_new| Ended {
        is_new,
        ..Ended::found(progress, None)
    };
    let stopped = |kind| Ended::stopped(Error::new(kind, Code::Rejected, "no"));
    let kind = |ends: &[Ended], has_written| {
        verdict(&plans()[..ends.len()], ends, None, has_written)
            .err()
            .map(|it| it.kind)
    };
    let (refused, failed) = (Some(ErrorKind::Refused), Some(ErrorKind::Failed));
    assert_eq!(
        kind(&[ended(PROVED, true), ended(UNPROVED, false)], false),
        None
    );
    assert_eq!(
        kind(&[ended(PROVED, false), stopped(ErrorKind::Refused)], false),
        refused
    );
    assert_eq!(
        kind(&[ended(PROVED, false), stopped(ErrorKind::Refused)], true),
        failed
    );
    assert_eq!(
        kind(&[ended(PROVED, true), stopped(ErrorKind::Refused)], false),
        failed
    );
    assert_eq!(
        kind(&[ended(UNPROVED, true), ended(NotBegun, false)], false),
        failed
    );
    assert_eq!(
        kind(
            &[stopped(ErrorKind::Failed), stopped(ErrorKind::Unfinished)],
            false
        ),
        Some(ErrorKind::Unfinished)
    );
}
