//! What the checker knows, and how it says that a promise was broken.

use std::{collections::HashMap, rc::Rc, sync::Arc};

use serde_json::Value;

use crate::{
    document::{Entry, Plan, Stored},
    model::{Digest, ObjectId},
    simulator::{
        cluster::{Event, Object, Store},
        documents::Documents,
        operator::Run,
        script::Command,
    },
};

#[derive(Debug, Clone)]
pub struct Violation {
    pub promise: &'static str,
    pub detail: String,
}

pub fn require(
    holds: bool,
    promise: &'static str,
    detail: impl FnOnce() -> String,
) -> Result<(), Violation> {
    if holds {
        Ok(())
    } else {
        Err(Violation {
            promise,
            detail: detail(),
        })
    }
}

/// One command, and the cluster just as it ended.
pub struct Evidence<'a> {
    pub command: &'a Command,
    pub run: &'a Run,
    pub store: &'a Store,
    /// The whole scenario's log, and this command's part of it.
    pub log: &'a [Event],
    pub events: &'a [Event],
    /// Someone edited the cluster while the command ran, so what was true for it need not be true now.
    pub was_raced: bool,
    pub manager: &'a str,
}

/// What the checker keeps from one command to the next.
#[derive(Clone, Default)]
pub struct Memory {
    /// By the generation that the plan was made against, and the object: what the last write left.
    pub writes: HashMap<(u64, ObjectId), Arc<Object>>,
    /// By uid.
    pub deletes: HashMap<String, Delete>,
    /// By plan: whether it was applied without `--no-wait`.
    pub awaited: HashMap<Digest, bool>,
}

/// A delete that the release really made.
#[derive(Clone)]
pub struct Delete {
    pub plan: Rc<Stored<Plan>>,
    pub dependants: Vec<Arc<Object>>,
}

/// The inventory that the plan was made against.
pub fn inventory_before<'a>(plan: &Plan, documents: &'a Documents) -> &'a [Entry] {
    plan.base
        .receipt
        .and_then(|digest| documents.receipts.get(&digest))
        .map_or(&[], |receipt| &receipt.inventory)
}

/// Whether `live` has every field of `wanted`.
pub fn has_content(live: &Value, wanted: &Value) -> bool {
    match wanted.as_object() {
        Some(fields) => fields
            .iter()
            .all(|(key, field)| has_content(&live[key], field)),
        None => live == wanted,
    }
}
