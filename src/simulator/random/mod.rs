//! The property test: the checker finds no fault in any scenario that a seed makes up.

mod generate;
mod projects;

use std::{collections::BTreeMap, num::NonZero, ops::Range, thread};

use self::generate::script;
use super::scenario::{Failure, Runner};
use crate::cluster::side_by_side;

const SEEDS: Range<u64> = 0..2000;

/// `SIMULATOR_SEEDS` is one seed, or a range like `0..100000`.
fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SIMULATOR_SEEDS") else {
        return SEEDS;
    };
    let number = |text: &str| {
        text.parse::<u64>()
            .expect("SIMULATOR_SEEDS is a number, or a range like 0..100000")
    };
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

#[test]
fn random_scenarios_keep_every_promise() {
    let seeds: Vec<u64> = seeds().collect();
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let shares: Vec<&[u64]> = seeds.chunks(seeds.len().div_ceil(threads)).collect();
    let failures = side_by_side(&shares, threads, |_, seeds| {
        let (mut runner, mut failures) = (Runner::default(), Vec::new());
        for seed in *seeds {
            if let Err(failure) = runner.run(&script(*seed).join("\n")) {
                failures.push((*seed, failure.violation.promise));
            }
        }
        failures
    });

    let mut by_promise: BTreeMap<&str, Vec<u64>> = BTreeMap::new();
    for (seed, promise) in failures.into_iter().flatten() {
        by_promise.entry(promise).or_default().push(seed);
    }
    let mut report = String::new();
    for (promise, failed) in &by_promise {
        let first = &failed[..failed.len().min(10)];
        report += &format!(
            "\n{} seeds fail alike, first {first:?}. SIMULATOR_SEEDS={} is:\n",
            failed.len(),
            first[0]
        );
        report += &shrink(script(first[0]), promise).to_string();
    }
    assert!(by_promise.is_empty(), "{report}");
}

#[test]
fn random_projects_keep_their_order_and_repeat_nothing() {
    // A project is half a dozen scenarios.
    let seeds: Vec<u64> = seeds().collect();
    let seeds = &seeds[..seeds.len().div_ceil(25)];
    let installed = projects::installed().unwrap_or_else(|it| panic!("{}", it.detail));
    for seed in seeds {
        if let Err(violation) = projects::scenario(*seed, &installed) {
            panic!(
                "SIMULATOR_SEEDS={seed}: broken: {}: {}",
                violation.promise, violation.detail
            );
        }
    }
}

/// Leaves out every line without which the same promise is still broken.
fn shrink(mut lines: Vec<String>, promise: &str) -> Failure {
    let mut runner = Runner::default();
    let mut fails = |lines: &[String]| {
        runner
            .run(&lines.join("\n"))
            .err()
            .filter(|it| it.violation.promise == promise)
    };
    let mut failure = fails(&lines).expect("a seed fails the same way each time");
    for index in (0..lines.len()).rev() {
        let line = lines.remove(index);
        match fails(&lines) {
            Some(shorter) => failure = shorter,
            None => lines.insert(index, line),
        }
    }
    failure
}
