//! Asking the server what a write would do. The proxy's filter cannot insist on `dryRun`, so this is the only
//! code that sends a PATCH through the reading proxy, and it has no way to leave that out.

use serde_json::{Value, json};

use super::{
    Address, Cluster, Fault,
    api::{json, request},
    apply_patch::{APPLY_PATCH, yaml_safe},
    resource::escape,
};
use crate::kubectl::Method;

pub struct DryRun {
    pub object: Value,
    pub warnings: Vec<String>,
}

impl Cluster {
    pub fn dry_apply(
        &self,
        address: &Address,
        object: &Value,
        manager: &str,
        force: bool,
    ) -> Result<DryRun, Fault> {
        let options = format!(
            "fieldManager={}&fieldValidation=Strict&force={force}",
            escape(manager)
        );
        self.dry_patch(address, &options, APPLY_PATCH, &yaml_safe(object))
    }

    /// What the object would be with this content, once the server has filled in its defaults.
    pub fn dry_replace(&self, address: &Address, object: &Value) -> Result<DryRun, Fault> {
        let patch = json!([{"op": "replace", "path": "", "value": object}]).to_string();
        self.dry_patch(address, "", "application/json-patch+json", patch.as_bytes())
    }

    fn dry_patch(
        &self,
        address: &Address,
        options: &str,
        content_type: &str,
        body: &[u8],
    ) -> Result<DryRun, Fault> {
        let path = format!("{}?dryRun=All&{options}", address.path());
        let reply = self
            .reader
            .call(&request(Method::Patch, &path, Some((content_type, body))))?;
        Ok(DryRun {
            object: json(&reply)?,
            warnings: reply.warnings,
        })
    }
}
