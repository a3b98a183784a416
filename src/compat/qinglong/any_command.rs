//! Telling QingLong's command files from ours.

use super::format::{self, is_their_document};
use crate::{document::command::Command, model::Result};

pub enum AnyCommand {
    Ours(Box<Command>),
    Theirs(format::Command),
}

impl AnyCommand {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if is_their_document(bytes) {
            format::Command::parse(bytes).map(Self::Theirs)
        } else {
            Command::parse(bytes).map(|command| Self::Ours(Box::new(command)))
        }
    }
}
