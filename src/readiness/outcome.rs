//! A rule's answer, before it is bound to a ceremony.

use crate::document::rollout::{Blocker, BlockerCode, RunningImage, Verdict};

/// A hundred pods that fail alike are explained by a few.
const MOST_BLOCKERS: usize = 5;

#[derive(Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    /// Our own words only, so it stays one line whatever the cluster says.
    pub summary: String,
    pub blockers: Vec<Blocker>,
    pub images: Vec<RunningImage>,
}

/// A rule ends early with `?` wherever something other than success is certain.
pub type Ruling = Result<Outcome, Outcome>;

impl Outcome {
    pub fn ready(summary: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Ready,
            summary: summary.into(),
            blockers: Vec::new(),
            images: Vec::new(),
        }
    }

    pub fn blocked(verdict: Verdict, code: BlockerCode, summary: impl Into<String>) -> Self {
        let summary = summary.into();
        let blocker = Blocker {
            code,
            message: summary.clone(),
            pod: None,
            container: None,
        };
        Self {
            verdict,
            summary,
            blockers: vec![blocker],
            images: Vec::new(),
        }
    }

    pub fn unproved(code: BlockerCode, summary: impl Into<String>) -> Self {
        Self::blocked(Verdict::Unproved, code, summary)
    }

    pub fn pending(code: BlockerCode, summary: impl Into<String>) -> Self {
        Self::blocked(Verdict::Pending, code, summary)
    }

    pub fn violated(code: BlockerCode, summary: impl Into<String>) -> Self {
        Self::blocked(Verdict::Violated, code, summary)
    }

    /// Pending until a grace has run out, and then its verdict.
    pub fn once(mut self, grace_is_over: bool) -> Self {
        if !grace_is_over {
            self.verdict = Verdict::Pending;
        }
        self
    }

    /// Adds the cluster's own words to the blocker.
    pub fn because(mut self, detail: &str) -> Self {
        if !detail.is_empty()
            && let Some(blocker) = self.blockers.first_mut()
        {
            blocker.message = format!("{}: {detail}", blocker.message);
        }
        self
    }

    pub fn at(mut self, pod: &str, container: Option<&str>) -> Self {
        if let Some(blocker) = self.blockers.first_mut() {
            (blocker.pod, blocker.container) = (Some(pod.into()), container.map(Into::into));
        }
        self
    }

    /// Adds the blockers of others.
    pub fn and(mut self, others: impl IntoIterator<Item = Self>) -> Self {
        let room = MOST_BLOCKERS.saturating_sub(self.blockers.len());
        self.blockers.extend(
            others
                .into_iter()
                .flat_map(|other| other.blockers)
                .take(room),
        );
        self
    }

    pub fn running(self, images: Vec<RunningImage>) -> Self {
        Self { images, ..self }
    }
}
