//! What the suites that run the real binary against a real cluster share.

// Each suite uses its own part of this.
#![allow(dead_code, unused_imports)]

mod guard;
mod lab;
mod launcher;
mod manifests;
mod plane;
mod proxy;
mod registry;
mod relay;
mod run;
mod stand_ins;

use std::{
    thread,
    time::{Duration, Instant},
};

pub use lab::Lab;
pub use manifests::*;
pub use plane::{Plane, program, system_path, variable};
pub use registry::*;
pub use relay::{Call, Reaction, Relay};
pub use run::{Run, Running};
pub use stand_ins::*;

/// The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "gave up waiting until {what}"
        );
        // Most conditions start a kubectl, so a long wait asks less often.
        thread::sleep(
            (started.elapsed() / 4).clamp(Duration::from_millis(50), Duration::from_millis(500)),
        );
    }
}
