//! The cluster as a whole: its objects, its clock, its log, and the faults that await the running command.

use std::time::Duration;

use serde_json::json;

use super::{
    controllers,
    faults::{Effect, Fault, Trigger},
    kinds::Kind,
    log::Event,
    router::{Call, Router, refusal},
    store::Store,
};
use crate::{
    cluster::Stop,
    kubectl::{Method, Reply},
    model::{ObjectId, Release},
};

#[derive(Clone)]
pub struct Server {
    pub store: Store,
    pub log: Vec<Event>,
    pub now: Duration,
    pub client: Client,
    head: ObjectId,
    /// The version of the store that the controllers have dealt with.
    reconciled: u64,
}

/// The command that is running, or that ran last.
#[derive(Clone, Default)]
pub struct Client {
    /// Those that have not struck yet.
    pub faults: Vec<Fault>,
    pub stop: Stop,
    pub has_crashed: bool,
    /// Someone else edited the cluster while it ran.
    pub was_raced: bool,
    started: Duration,
    requests: usize,
    writes: usize,
    is_cut_off: bool,
    forbidden: Option<&'static Kind>,
}

impl Server {
    /// A cluster with nothing but the release's home namespace.
    pub fn new(release: &Release) -> Self {
        let mut store = Store::default();
        store.put(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": release.namespace}}));
        let head = Kind::CONFIG_MAP.id(&release.namespace, &release.head_name());
        Self {
            store,
            log: Vec::new(),
            now: Duration::ZERO,
            client: Client::default(),
            head,
            reconciled: 0,
        }
    }

    pub fn begin_command(&mut self, faults: Vec<Fault>) {
        self.client = Client {
            faults,
            started: self.now,
            ..Client::default()
        };
    }

    /// Controllers act only now, so a command that does not wait sees their work undone.
    pub fn pass_time(&mut self, duration: Duration) {
        self.now += duration;
        if self.reconciled != self.store.version {
            controllers::reconcile(&mut self.store);
            self.reconciled = self.store.version;
        }
    }

    /// `None` when no reply reaches the client.
    pub(super) fn exchange(&mut self, call: &Call<'_>) -> Option<Reply> {
        self.client.requests += 1;
        self.client.writes += usize::from(call.is_write());
        if !self.survives_faults(call, false) {
            return None;
        }
        let reply = match call.kind() {
            Some(kind)
                if self.client.forbidden == Some(kind) && call.request.method == Method::Get =>
            {
                refusal(
                    403,
                    "Forbidden",
                    &format!("you cannot read {}", kind.plural),
                )
            }
            _ => Router {
                store: &mut self.store,
                log: &mut self.log,
                now: self.now,
                head: &self.head,
            }
            .answer(call),
        };
        self.survives_faults(call, true).then_some(reply)
    }

    /// Lets the faults strike that are due, and returns whether the connection is still up.
    fn survives_faults(&mut self, call: &Call<'_>, after: bool) -> bool {
        let client = &mut self.client;
        let is_due = |fault: &mut Fault| {
            let sends =
                |method, id| call.request.method == method && call.is_about(id) && call.is_write();
            fault.after == after
                && match &fault.trigger {
                    Trigger::Request(number) => client.requests == *number,
                    Trigger::Write(number) => client.writes == *number,
                    Trigger::Apply(id) => sends(Method::Patch, id),
                    Trigger::Delete(id) => sends(Method::Delete, id),
                    Trigger::Waited(time) => self.now - client.started >= *time,
                }
        };
        let due: Vec<Fault> = client.faults.extract_if(.., is_due).collect();
        let mut is_lost = false;
        for fault in due {
            match fault.effect {
                Effect::Crash => client.has_crashed = true,
                Effect::Interrupt => client.stop.ask(),
                Effect::Disconnect => is_lost = true,
                Effect::Outage => client.is_cut_off = true,
                Effect::Forbid(kind) => client.forbidden = Some(kind),
                Effect::Edit(edit) => {
                    edit.make(&mut self.store);
                    client.was_raced = true;
                }
            }
        }
        !(is_lost || client.is_cut_off || client.has_crashed)
    }
}
