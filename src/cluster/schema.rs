//! The schemas of custom kinds, from the OpenAPI documents that every user may read.

use serde_json::Value;

use super::{Cluster, Fault, Resource};
use crate::model::Json;

impl Cluster {
    /// `None` if the server publishes none for this kind.
    pub fn schema(&self, resource: &Resource) -> Result<Option<Value>, Fault> {
        let document = match self.reader.get(&resource.openapi_path()) {
            Err(fault) if fault.has_code(403) || fault.has_code(404) => return Ok(None),
            document => document?,
        };
        let is_of_the_kind = |schema: &&Value| {
            let mut kinds = schema.list("/x-kubernetes-group-version-kind").iter();
            kinds.any(|it| it["group"] == *resource.group && it["kind"] == *resource.kind)
        };
        let schemas = document.at("/components/schemas").as_object();
        Ok(schemas.and_then(|all| all.values().find(is_of_the_kind).cloned()))
    }
}
