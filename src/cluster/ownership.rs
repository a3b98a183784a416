//! Moving fields between managers, without changing their values.

use serde_json::{Value, json};

use super::{
    Address, Cluster, Fault, Permit, Precondition,
    api::{Api, json, request},
};
use crate::{kubectl::Method, model::Result};

impl Cluster {
    pub fn ownership_editor<'a>(
        &self,
        addresses: impl Iterator<Item = &'a Address>,
    ) -> Result<OwnershipEditor> {
        let paths = addresses.map(Address::decoded_path).collect();
        self.proxy_for("move field ownership", &[Method::Patch], paths)
            .map(OwnershipEditor)
    }
}

/// A proxy that can patch the planned objects and no others, used only to rewrite `managedFields`.
pub struct OwnershipEditor(Api);

impl OwnershipEditor {
    pub fn set_managers(
        &self,
        permit: Permit,
        address: &Address,
        live: &Value,
        managers: Value,
    ) -> Result<Value, Fault> {
        let patch = Precondition::of(Some(live))
            .stamp(json!({"metadata": {"managedFields": managers}}))
            .to_string();
        let path = address.path();
        json(&self.0.permitted(
            permit,
            &request(
                Method::Patch,
                &path,
                Some(("application/merge-patch+json", patch.as_bytes())),
            ),
        )?)
    }
}
