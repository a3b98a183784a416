//! A receipt of QingLong's own.

use super::{Page, Tone};
use crate::{model::word, qinglong::Receipt};

pub fn qinglong_receipt(receipt: &Receipt) -> Page {
    let (mut page, head, lock) = (Page::default(), &receipt.deployment_head, &receipt.lock);
    let (kind, generation) = (word(&receipt.transition()), head.snapshot.generation);
    page.line(Tone::Strong, format_args!("QingLong {kind} in namespace {}, generation {generation}", head.namespace));
    page.field("lock", format_args!("{} ({})", lock.release.version, lock.lock_digest));
    page.field("commit", &lock.release.source_revision);
    page.field("catalog", &lock.catalog_immutable_reference);
    page.field("cluster", format_args!("{} (uid {})", receipt.target.context, receipt.target.cluster_uid));
    receipt.kubectl().iter().for_each(|digest| page.field("kubectl", digest));
    page.field("mutation", &receipt.mutation_id);
    page.field("command", receipt.command_digest);
    page.field("preflight", receipt.preflight_digest);
    head.snapshot.deployment_digest.iter().for_each(|digest| page.field("deployment", digest));
    page.field("digest", receipt.receipt_digest);
    for retired in &receipt.retired_resources {
        page.field("retired", format_args!("{} (uid {})", retired.item.id(), retired.uid));
    }
    receipt.resource_inventory.iter().for_each(|item| page.field("object", item.id()));
    receipt.steps.iter().for_each(|step| page.field("step", format_args!("{} {}", step.name, step.argv_digest)));
    page
}
