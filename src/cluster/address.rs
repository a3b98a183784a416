//! Where an object is served.

use std::sync::Arc;

use super::{Resource, resource::escape};
use crate::model::ObjectId;

#[derive(Debug, Clone)]
pub struct Address {
    pub id: ObjectId,
    pub resource: Arc<Resource>,
}

impl Address {
    /// For an id as a manifest spells it, which may have no namespace, or one that its kind does not take.
    pub fn settle_namespace(&mut self, home: &str) {
        if !self.resource.namespaced {
            self.id.namespace.clear();
        } else if self.id.namespace.is_empty() {
            self.id.namespace = home.into();
        }
    }

    pub(super) fn path(&self) -> String {
        format!(
            "{}/{}",
            self.resource.path(&self.id.namespace),
            escape(&self.id.name)
        )
    }

    /// The path as the proxy's filter sees it.
    pub(super) fn decoded_path(&self) -> String {
        percent_encoding::percent_decode_str(&self.path())
            .decode_utf8_lossy()
            .into_owned()
    }
}
