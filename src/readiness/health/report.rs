//! What a health rule makes of an object.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Ready,
    /// At work, or in trouble that may pass.
    Progressing,
    Failed,
    /// Its controller has been told to leave it alone.
    Paused,
    /// It reports nothing that tells, or things that contradict each other.
    Unknown,
}

#[derive(Debug, Clone)]
pub struct Report {
    pub health: Health,
    /// One line, with no value from the object in it.
    pub summary: String,
    /// The cluster's own words, or a rule's error.
    pub detail: String,
}

impl Report {
    pub fn new(health: Health, summary: impl Into<String>) -> Self {
        Self {
            health,
            summary: summary.into(),
            detail: String::new(),
        }
    }

    pub fn because(self, detail: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }
}
