//! Turns what a child did into a step.

use std::{borrow::Cow, sync::Mutex};

use jiff::Timestamp;

use super::child::Finished;
use crate::{
    document::step::{Step, argv_digest},
    model::{Digest, locked},
};

pub trait StepSink: Send + Sync {
    fn record(&self, step: Step);
}

/// The children that have ended, until a journal takes them.
#[derive(Default)]
pub struct StepLog(Mutex<Vec<Step>>);

impl StepLog {
    pub fn take(&self) -> Vec<Step> {
        std::mem::take(&mut locked(&self.0))
    }
}

impl StepSink for StepLog {
    fn record(&self, step: Step) {
        locked(&self.0).push(step);
    }
}

/// Hides Secret values. Nothing is digested or sized before it has been through this.
pub trait Mask: Send + Sync {
    fn mask<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]>;
}

/// For work that no Secret takes part in.
pub struct Unmasked;

impl Mask for Unmasked {
    fn mask<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        Cow::Borrowed(bytes)
    }
}

/// For work whose input and output may be secret in any part.
pub struct Withheld;

impl Mask for Withheld {
    fn mask<'a>(&self, _: &'a [u8]) -> Cow<'a, [u8]> {
        Cow::Borrowed(b"")
    }
}

/// A step that has begun.
pub struct Begun {
    purpose: String,
    argv: Vec<String>,
    started_at: Timestamp,
}

impl Begun {
    pub fn now(purpose: &str, argv: Vec<String>) -> Self {
        Self {
            purpose: purpose.to_owned(),
            argv,
            started_at: Timestamp::now(),
        }
    }

    pub fn step(&self, stdin: &[u8], finished: &Finished, mask: &dyn Mask) -> Step {
        let measure = |bytes: &[u8]| {
            let masked = mask.mask(bytes);
            (Digest::of(&masked), masked.len() as u64)
        };
        let finished_at = Timestamp::now().max(self.started_at);
        let (stdin_digest, stdin_bytes) = measure(stdin);
        let (stdout_digest, stdout_bytes) = measure(&finished.stdout);
        let (stderr_digest, stderr_bytes) = measure(&finished.stderr);
        Step {
            purpose: self.purpose.clone(),
            argv: self.argv.clone(),
            argv_digest: argv_digest(&self.argv),
            exit_status: finished.status,
            stdin_digest,
            stdin_bytes,
            stdout_digest,
            stdout_bytes,
            stderr_digest,
            stderr_bytes,
            started_at: self.started_at,
            finished_at,
            traffic: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct NoDigits;

    impl Mask for NoDigits {
        fn mask<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
            bytes
                .iter()
                .copied()
                .filter(|byte| !byte.is_ascii_digit())
                .collect()
        }
    }

    #[test]
    fn every_stream_is_masked_before_it_is_digested_and_sized() {
        let finished = Finished {
            status: Some(1),
            stdout: b"out42".to_vec(),
            stderr: b"e42".to_vec(),
        };
        let step = Begun::now("apply", vec!["kubectl".into()]).step(b"in42", &finished, &NoDigits);
        assert_eq!(
            (step.stdin_digest, step.stdin_bytes),
            (Digest::of(b"in"), 2)
        );
        assert_eq!(
            (step.stdout_digest, step.stdout_bytes),
            (Digest::of(b"out"), 3)
        );
        assert_eq!(
            (step.stderr_digest, step.stderr_bytes),
            (Digest::of(b"e"), 1)
        );
        assert_eq!(step.argv_digest, Digest::of(br#"["kubectl"]"#));
    }
}
