//! How a run tells the operator what it is doing.

use crate::{document::Indexed, engine::Observer, project::Ended};

pub trait RunObserver: Sync {
    /// For one ceremony among others.
    fn of_ceremony(&self, label: &str) -> Box<dyn Observer + '_>;
    /// The plan at `place` has begun or ended.
    fn progressed(&self, plans: &[Indexed], ends: &[Ended], place: usize);
}
