//! Deleting, through a proxy that allows DELETE on the planned paths and nothing else.

use serde_json::{Value, json};

use super::{
    Address, Cluster, Fault, Permit,
    api::{Api, JSON, request},
};
use crate::{
    kubectl::Method,
    model::{Json, Result},
};

pub struct Deleter(Api);

impl Cluster {
    pub fn deleter<'a>(&self, addresses: impl Iterator<Item = &'a Address>) -> Result<Deleter> {
        let paths = addresses.map(Address::decoded_path).collect();
        self.proxy_for("retire", &[Method::Delete], paths)
            .map(Deleter)
    }
}

fn options(preconditions: Value) -> Value {
    // Explicit, because the default for Jobs is to orphan their pods.
    json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background", "preconditions": preconditions})
}

impl Deleter {
    pub fn dry_delete(&self, address: &Address, uid: &str) -> Result<(), Fault> {
        // With a body the server ignores the query and would really delete. The query is for its audit log.
        let mut options = options(json!({"uid": uid}));
        options["dryRun"] = json!(["All"]);
        self.0
            .send(
                Method::Delete,
                &format!("{}?dryRun=All", address.path()),
                &options,
            )
            .map(drop)
    }

    /// Deletes exactly this state of this object. Never retried here: each attempt needs a new read and permit.
    pub fn delete(&self, permit: Permit, address: &Address, live: &Value) -> Result<(), Fault> {
        let options =
            options(json!({"uid": live.uid(), "resourceVersion": live.resource_version()}))
                .to_string();
        self.0
            .permitted(
                permit,
                &request(
                    Method::Delete,
                    &address.path(),
                    Some((JSON, options.as_bytes())),
                ),
            )
            .map(drop)
    }
}
