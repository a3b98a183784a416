//! Every lock, plan and receipt of a scenario. Heads and records are read straight from the store, without the engine.

use std::{collections::HashMap, io::Read, rc::Rc};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::read::GzDecoder;
use serde::Deserialize;

use super::{
    cluster::{Kind, Object, Store},
    manifest::release,
};
use crate::{
    document::{Head, Lock, Plan, PlanRef, Receipt, Stored},
    model::{Digest, Json},
};

#[derive(Clone, Default)]
pub struct Documents {
    pub locks: HashMap<Digest, Rc<Stored<Lock>>>,
    pub plans: HashMap<Digest, Rc<Stored<Plan>>>,
    pub receipts: HashMap<Digest, Rc<Stored<Receipt>>>,
    /// The plans that were shown for review, in order. The plan of an automatic rollback is not among them.
    pub reviewed: Vec<Digest>,
    /// By the digest of an intent.
    intended_plans: HashMap<Digest, Option<Digest>>,
}

impl Documents {
    /// The receipts that the head reaches, oldest first. There are none without a sound head.
    pub fn chain(&mut self, store: &Store) -> Result<Vec<Rc<Stored<Receipt>>>, String> {
        let mut chain = Vec::new();
        let mut next = head(store).and_then(|head| head.receipt);
        while let Some(digest) = next {
            let receipt = match self.receipts.get(&digest) {
                Some(known) => known.clone(),
                None => {
                    Rc::new(Stored::parse(record(store, digest)?).map_err(|error| error.message)?)
                }
            };
            self.receipts.insert(digest, receipt.clone());
            next = receipt.previous;
            chain.insert(0, receipt);
        }
        Ok(chain)
    }

    /// The plan of the ceremony that holds this head. A rebuild has none.
    pub fn plan_holding(&mut self, head: &Head, store: &Store) -> Result<Option<Digest>, String> {
        #[derive(Deserialize)]
        struct Intent {
            plan: Option<PlanRef>,
        }
        let Some(holder) = &head.holder else {
            return Ok(None);
        };
        if let Some(known) = self.intended_plans.get(&holder.intent) {
            return Ok(*known);
        }
        let intent: Intent = serde_json::from_slice(&record(store, holder.intent)?)
            .map_err(|error| error.to_string())?;
        let plan = intent.plan.map(|plan| plan.digest);
        self.intended_plans.insert(holder.intent, plan);
        Ok(plan)
    }
}

/// `None` when it is missing or damaged.
pub fn head(store: &Store) -> Option<Head> {
    let release = release();
    head_in(store.get(&Kind::CONFIG_MAP.id(&release.namespace, &release.head_name()))?)
}

pub fn head_in(configmap: &Object) -> Option<Head> {
    serde_json::from_str(configmap.body["data"]["head.json"].as_str()?).ok()
}

/// No record of a scenario needs a second chunk.
fn record(store: &Store, digest: Digest) -> Result<Vec<u8>, String> {
    let release = release();
    let chunk =
        store.get(&Kind::CONFIG_MAP.id(&release.namespace, &release.record_name(digest, 0)));
    let chunk = chunk.ok_or_else(|| format!("record {digest} is not in the cluster"))?;
    let packed = STANDARD
        .decode(chunk.body.text("/binaryData/gzip"))
        .map_err(|error| error.to_string())?;
    let mut bytes = Vec::new();
    GzDecoder::new(&packed[..])
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())?;
    Ok(bytes)
}
