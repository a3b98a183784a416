//! Where an object is served.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Resource;
use crate::model::ObjectId;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// One path segment or query value. Names from manifests and the cluster reach a URL only through here.
pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

#[derive(Debug, Clone)]
pub struct Address {
    pub id: ObjectId,
    pub resource: Arc<Resource>,
}

impl Address {
    pub(super) fn path(&self) -> String {
        format!("{}/{}", self.resource.path(&self.id.namespace), escape(&self.id.name))
    }

    /// The path as the proxy's filter sees it.
    pub(super) fn decoded_path(&self) -> String {
        percent_encoding::percent_decode_str(&self.path()).decode_utf8_lossy().into_owned()
    }
}
