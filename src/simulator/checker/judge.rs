//! Puts each command through all the checks.

use std::collections::HashSet;

use super::{
    evidence::{Evidence, Memory, Violation},
    exit, receipts, success, writes,
};
use crate::{
    model::Digest,
    simulator::{
        cluster::Server,
        documents::{Documents, head},
        manifest::release,
        operator::Run,
        script::Command,
    },
};

#[derive(Clone, Default)]
pub struct Checker {
    memory: Memory,
    events_judged: usize,
    receipts_judged: HashSet<Digest>,
}

impl Checker {
    pub fn judge(
        &mut self,
        command: &Command,
        run: &Run,
        server: &Server,
        documents: &mut Documents,
    ) -> Result<(), Violation> {
        let evidence = Evidence {
            command,
            run,
            store: &server.store,
            log: &server.log,
            events: &server.log[self.events_judged..],
            was_raced: server.client.was_raced,
            manager: &release().field_manager(),
        };
        self.events_judged = server.log.len();
        // An automatic rollback, whose plan is never shown, waits if the command that began it does.
        for plan in documents.plans.keys() {
            self.memory.awaited.entry(*plan).or_insert(command.wait);
        }
        if let Some(plan) = run.plan {
            self.memory.awaited.insert(plan, command.wait);
        }
        let chain = documents.chain(&server.store);
        let chain = chain.map_err(|detail| Violation {
            promise: "the head reaches every receipt",
            detail,
        })?;
        let head = head(&server.store);

        writes::check(&evidence, &mut self.memory, documents)?;
        exit::check(&evidence, head.as_ref())?;
        if let Some(plan) = run.plan {
            exit::check_plan(&documents.plans[&plan], documents)?;
        }
        for (index, receipt) in chain.iter().enumerate() {
            if !self.receipts_judged.insert(receipt.digest()) {
                continue;
            }
            receipts::check_claims(receipt, &evidence, &self.memory)?;
            // The cluster has moved on from any but the last. A success counts even if the command died before saying so.
            if index + 1 == chain.len() && head.as_ref().is_some_and(|head| head.holder.is_none()) {
                receipts::check_inventory(receipt, &evidence, &self.memory)?;
                success::check(receipt, &evidence, &self.memory, documents)?;
            }
        }
        Ok(())
    }
}
