//! Reconciling receipts with the API server's own record of who wrote what.

mod cloud;
mod event;
mod names;
mod people;
mod survival;
mod window;

use std::collections::{BTreeSet, HashMap, HashSet};

use event::{Extent, Verb, Write};
use jiff::Timestamp;
use names::Names;
use survival::{Sightings, receipts_show_survival};
use window::Window;

use super::report::{Audit, AuditOptions, Coverage};
use crate::{
    document::{Action, Receipt, Stored, WriteOutcome},
    model::{ObjectId, Release, Result, word},
};

/// `receipts` are in order of generation.
pub fn check(
    receipts: &[&Stored<Receipt>],
    options: &AuditOptions,
    audit: &mut Audit,
) -> Result<()> {
    let Some(release) = receipts
        .last()
        .map(|last| &last.release)
        .filter(|_| !options.api_logs.is_empty())
    else {
        return Ok(());
    };
    let mut receipts: Vec<_> = receipts
        .iter()
        .copied()
        .filter(|receipt| receipt.release == *release)
        .collect();
    receipts.dedup_by_key(|receipt| receipt.digest());
    let mut names = Names::of(&receipts);
    let mut log = Log::read(release, &names, options)?;
    names.learn(
        &log.writes
            .iter()
            .filter(|write| log.is_apply(write))
            .collect::<Vec<_>>(),
    );
    let windows = window::windows(&receipts, |receipt| log.stored_at(receipt));

    let mut seen = Seen::default();
    let unexplained: Vec<String> = log
        .writes
        .iter()
        .filter_map(|write| seen.weigh(write, &log, &names, &windows))
        .collect();
    let span = log.extent.span;
    let (from, to) = span.unzip();
    let mut coverage = Coverage {
        events: log.extent.events,
        from,
        to,
        ..Coverage::default()
    };
    for window in &windows {
        let generation = window.receipt.generation;
        if span.is_some_and(|span| window.is_within(span)) {
            coverage.covered.push(generation);
            coverage.confirmed_writes += seen.check_claims(window, &log, &mut audit.findings);
        } else {
            coverage.not_covered.push(generation);
        }
    }
    audit.findings.extend(unexplained);
    audit.notes.append(&mut log.extent.notes);
    if log.extent.lacks_queries {
        audit.notes.push(
            "this log shows neither field managers nor dry runs: any patch by a ceremony's actor counts as that ceremony's, \
             and patches with this plugin's user agent are taken for its dry runs".into(),
        );
    }
    if !log.service_accounts.is_empty() {
        let accounts = Vec::from_iter(log.service_accounts).join(", ");
        audit.notes.push(format!(
            "these service accounts were taken for controllers: {accounts}"
        ));
    }
    report(&coverage, audit);
    audit.api_log = Some(coverage);
    Ok(())
}

fn report(coverage: &Coverage, audit: &mut Audit) {
    let Some((from, to)) = coverage.from.zip(coverage.to) else {
        return audit
            .findings
            .push("the API log holds no events, so it confirms nothing".into());
    };
    let list = |generations: &[u64]| {
        generations
            .iter()
            .map(u64::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let span = format!("the API log runs from {from:.0} to {to:.0}");
    if coverage.covered.is_empty() && !audit.is_a_part {
        return audit.findings.push(format!(
            "{span} and covers none of these ceremonies, so it confirms nothing"
        ));
    }
    let (writes, covered) = (coverage.confirmed_writes, list(&coverage.covered));
    if !covered.is_empty() {
        audit.notes.push(format!(
            "{span}, and confirms {writes} write(s) of generation(s) {covered}"
        ));
    }
    if !coverage.not_covered.is_empty() {
        let missed = list(&coverage.not_covered);
        audit.notes.push(format!(
            "the API log does not cover generation(s) {missed}: their claims were NOT checked"
        ));
    }
}

/// The part of the log that concerns one release.
struct Log<'a> {
    release: &'a Release,
    manager: String,
    controllers: &'a [String],
    extent: Extent,
    /// In order of time.
    writes: Vec<Write>,
    /// When each of the release's records was first created, by name.
    records: HashMap<String, Timestamp>,
    /// Those outside kube-system whose writes were passed over.
    service_accounts: BTreeSet<String>,
    sightings: Sightings,
}

impl<'a> Log<'a> {
    fn read(release: &'a Release, names: &Names<'_>, options: &'a AuditOptions) -> Result<Self> {
        let mut log = Self {
            release,
            manager: release.field_manager(),
            controllers: &options.controllers,
            extent: Extent::default(),
            writes: Vec::new(),
            records: HashMap::new(),
            service_accounts: BTreeSet::new(),
            sightings: Sightings::default(),
        };
        let mut extent = Extent::default();
        options
            .api_logs
            .iter()
            .try_for_each(|path| extent.read(path, |write| log.take(write, names)))?;
        // Files may overlap.
        log.writes
            .sort_by(|one, other| (one.at, &one.id).cmp(&(other.at, &other.id)));
        log.writes.dedup_by(|one, other| {
            (one.at, &one.id, &one.place.name) == (other.at, &other.id, &other.place.name)
        });
        Ok(Self { extent, ..log })
    }

    fn take(&mut self, write: Write, names: &Names<'_>) {
        let is_bookkeeping = self.is_head_or_record(&write);
        if names.may_include(&write.place) {
            self.sightings.note(&write);
        }
        if write.verb == Verb::Get {
            return;
        }
        if is_bookkeeping && write.verb == Verb::Create {
            let at = self
                .records
                .entry(write.place.name.clone())
                .or_insert(write.at);
            *at = write.at.min(*at);
        }
        if is_bookkeeping && write.may_be_from_this_program() {
            return;
        }
        if self.is_apply(&write) || is_bookkeeping || names.may_include(&write.place) {
            let is_controllers = self.is_controllers(&write);
            if is_controllers
                && let Some(account) = write.user.strip_prefix("system:serviceaccount:")
                && !account.starts_with("kube-system:")
                && names.named(&write.place).is_some()
            {
                self.service_accounts.insert(account.into());
            }
            // A controller's delete can be why a retirement found nothing left to delete.
            if !is_controllers || write.verb.deletes() {
                self.writes.push(write);
            }
        }
    }

    fn is_apply(&self, write: &Write) -> bool {
        write.manager.as_ref() == Some(&self.manager)
    }

    /// Whoever uses the release's field manager needs a receipt.
    fn is_controllers(&self, write: &Write) -> bool {
        !self.is_apply(write) && people::is_controllers(write, self.controllers)
    }

    fn is_head_or_record(&self, write: &Write) -> bool {
        let place = &write.place;
        let may_be_one = match &*place.resource {
            "configmaps" => true,
            "secrets" => place.name != self.release.head_name(),
            _ => false,
        };
        may_be_one
            && place.api_group.is_empty()
            && place.namespace == self.release.namespace
            && Release::name_in(&place.name) == Some(&self.release.name)
    }

    /// A record's chunk 0 is stored last.
    fn stored_at(&self, receipt: &Stored<Receipt>) -> Option<Timestamp> {
        self.records
            .get(&self.release.record_name(receipt.digest(), 0))
            .copied()
    }
}

/// What the log has shown of the receipts' claims.
#[derive(Default)]
struct Seen<'a> {
    /// With the generation that sent each.
    applied: HashSet<(u64, &'a ObjectId)>,
    disowned: HashSet<(u64, &'a ObjectId)>,
    deleted: HashMap<&'a ObjectId, Vec<Timestamp>>,
}

impl<'a> Seen<'a> {
    /// Credits a write to its ceremony, or returns the finding that it is.
    fn weigh(
        &mut self,
        write: &Write,
        log: &Log<'_>,
        names: &Names<'a>,
        windows: &[Window<'_>],
    ) -> Option<String> {
        let (named, swept) = (names.named(&write.place), names.swept(write));
        let has_survived = || {
            log.sightings.show_survival(write)
                || named.is_some_and(|id| receipts_show_survival(id, write.at, windows))
        };
        // Without a query, a real delete looks the same. The checks below find one that its ceremony explains.
        if write.claims_dry_run && has_survived() {
            return None;
        }
        let may_count = !write.claims_dry_run || write.lacks_query;
        if write.verb.deletes() && may_count {
            for id in named.iter().chain(&swept) {
                self.deleted.entry(id).or_default().push(write.at);
            }
        }
        if let Some(id) = named.filter(|_| may_count) {
            let credits = if write.is_apply_by(&log.manager) {
                &mut self.applied
            } else {
                &mut self.disowned
            };
            // Ceremonies can follow each other more closely than clocks agree. One write proves one claim.
            let sender = windows
                .iter()
                .filter(|window| window.explains(write, id))
                .min_by_key(|window| {
                    let is_covered = log.extent.span.is_some_and(|span| window.is_within(span));
                    (
                        !is_covered || credits.contains(&(window.receipt.generation, id)),
                        window.distance(write.at),
                    )
                });
            if let Some(sender) = sender {
                credits.insert((sender.receipt.generation, id));
                return None;
            }
        }
        let started = windows
            .iter()
            .rposition(|window| window.start <= write.at)?;
        let (current, before) = (
            windows.get(started)?,
            started.checked_sub(1).and_then(|index| windows.get(index)),
        );
        let is_during = write.at <= current.end;
        let is_held = |id: &ObjectId| {
            current.holds(id, write.at)
                || is_during && before.is_some_and(|before| before.holds(id, write.at))
        };
        let creates_home = names::is_namespace(&write.place)
            && write.place.name == log.release.namespace
            && current.receipt.generation == 1
            && is_during
            && log.is_apply(write)
            && current.has_actor(&write.user);
        let may_be_our_dry_run =
            write.lacks_query && write.verb == Verb::Patch && write.has_our_agent();
        if write.timed_out || may_be_our_dry_run || creates_home || log.is_controllers(write) {
            return None;
        }
        let path = || {
            [
                &*write.place.namespace,
                &write.place.resource,
                &write.place.name,
            ]
            .join("/")
        };
        let subject = match (named, swept.into_iter().find(|id| is_held(id))) {
            (Some(id), _) if is_held(id) || log.is_apply(write) => id.to_string(),
            (_, Some(id)) => format!("{}, which may have taken {id}", path().trim_matches('/')),
            _ if log.is_apply(write) || log.is_head_or_record(write) => {
                path().trim_matches('/').into()
            }
            _ => return None,
        };
        let when = if is_during { "during" } else { "after" };
        let doubt = match write.claims_dry_run && !write.lacks_query {
            true => {
                "; it says dryRun=All, which a body overrides, and nothing shows that the object outlived it"
            }
            false => "",
        };
        Some(format!(
            "{subject}: no receipt explains {}, {when} generation {}{doubt}",
            describe(write),
            current.receipt.generation
        ))
    }

    /// Returns how many of the receipt's writes the log confirms.
    fn check_claims(
        &self,
        window: &Window<'_>,
        log: &Log<'_>,
        findings: &mut Vec<String>,
    ) -> usize {
        let (generation, mut confirmed) = (window.receipt.generation, 0);
        // With no record in it at all, the log's policy may leave ConfigMaps out.
        if !window.was_stored && !log.records.is_empty() {
            findings.push(format!(
                "generation {generation}: the API server never saw this receipt being stored"
            ));
        }
        for claim in window
            .receipt
            .objects
            .iter()
            .filter(|settled| settled.outcome == WriteOutcome::ConfirmedApplied)
        {
            let id = &claim.object;
            let is_gone = self
                .deleted
                .get(id)
                .is_some_and(|times| times.iter().any(|at| window.is_around(*at)));
            let is_seen = match claim.action {
                Action::Delete => is_gone,
                Action::Orphan => is_gone || self.disowned.contains(&(generation, id)),
                _ => self.applied.contains(&(generation, id)),
            };
            if is_seen {
                confirmed += 1;
            } else {
                let action = word(&claim.action);
                findings.push(format!(
                    "{id}: generation {generation} claims a write ({action}) that the API server never saw"
                ));
            }
        }
        confirmed
    }
}

fn describe(write: &Write) -> String {
    let through = Some(&write.place.subresource)
        .filter(|name| !name.is_empty())
        .map(|name| format!(" of its {name}"));
    let really = write
        .impersonator
        .as_ref()
        .map(|user| format!(" (impersonated by {user})"));
    let tool = write.manager.as_deref().or(write
        .agent
        .as_ref()
        .and_then(|agent| agent.split(' ').next()));
    let [through, really, tool] =
        [through, really, tool.map(|tool| format!(" with {tool}"))].map(Option::unwrap_or_default);
    format!(
        "the {}{through} by {}{really}{tool} at {:.0} (audit id {})",
        word(&write.verb),
        write.user,
        write.at,
        write.id
    )
}
