//! What planning the removals has found. Each check adds to it.

use crate::{document::Retirement, model::Error};

#[derive(Default)]
pub struct Removals {
    /// Of what leaves and what is replaced. It is complete only if there is no problem.
    pub planned: Vec<Retirement>,
    pub warnings: Vec<String>,
    pub problems: Vec<Error>,
}
