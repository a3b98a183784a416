//! Asking the server what a write would do. The proxy's filter cannot insist on `dryRun`, so this is the only
//! code that sends a PATCH through the reading proxy, and it has no way to leave that out.

use serde_json::{Value, json};

use super::{
    Address, Cluster, Fault,
    api::{json, request},
    resource::escape,
};
use crate::kubectl::Method;

pub struct DryRun {
    pub object: Value,
    pub warnings: Vec<String>,
}

impl Cluster {
    pub fn dry_apply(&self, address: &Address, object: &Value, manager: &str, force: bool) -> Result<DryRun, Fault> {
        let options = format!("fieldManager={}&fieldValidation=Strict&force={force}", escape(manager));
        self.dry_patch(address, &options, "application/apply-patch+yaml", object)
    }

    /// What the object would be with this content, once the server has filled in its defaults.
    pub fn dry_replace(&self, address: &Address, object: &Value) -> Result<DryRun, Fault> {
        self.dry_patch(
            address,
            "",
            "application/json-patch+json",
            &json!([{"op": "replace", "path": "", "value": object}]),
        )
    }

    fn dry_patch(&self, address: &Address, options: &str, content_type: &str, body: &Value) -> Result<DryRun, Fault> {
        let path = format!("{}?dryRun=All&{options}", address.path());
        let reply =
            self.reader.call(&request(Method::Patch, &path, Some((content_type, yaml_safe(body).as_bytes()))))?;
        Ok(DryRun { object: json(&reply)?, warnings: reply.warnings })
    }
}

/// The server reads an apply patch as YAML, which refuses or folds some characters that JSON leaves raw.
pub(super) fn yaml_safe(value: &Value) -> String {
    let text = value.to_string();
    let is_unsafe =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if !text.contains(is_unsafe) {
        return text;
    }
    text.chars().map(|c| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}
