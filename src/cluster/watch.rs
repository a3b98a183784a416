//! Following collections: list, watch from there, and list again when the watch breaks.

use std::{
    collections::BTreeSet,
    io::BufRead,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    Cluster, Fault, Listing, Resource,
    api::Api,
    reads::{Listed, scan},
    resource::escape,
};
use crate::{
    model::{Code, Error, Json, Result, parse_json},
    readiness::{Event, Feed, Tracker},
};

type Message = Result<(Feed, Event)>;

pub struct Watches<'a> {
    cluster: &'a Cluster,
    home: &'a str,
    started: BTreeSet<Feed>,
    sender: mpsc::Sender<Message>,
    receiver: mpsc::Receiver<Message>,
}

impl<'a> Watches<'a> {
    pub fn new(cluster: &'a Cluster, home: &'a str) -> Self {
        let (sender, receiver) = mpsc::channel();
        Self {
            cluster,
            home,
            started: BTreeSet::new(),
            sender,
            receiver,
        }
    }

    /// Starts the feeds that are not running yet. Each has been listed when this returns, so nothing that
    /// happens afterwards is missed.
    pub fn follow(&mut self, feeds: BTreeSet<Feed>) -> Result<()> {
        let new: Vec<Feed> = feeds
            .into_iter()
            .filter(|feed| self.started.insert(feed.clone()))
            .collect();
        self.start(&new)
    }

    fn start(&self, feeds: &[Feed]) -> Result<()> {
        let discovery = self.cluster.discovery()?;
        let (cluster, home, sender) = (self.cluster, self.home, &self.sender);
        let start = |_, feed: &Feed| {
            let Some(resource) = discovery.versions(&feed.group, &feed.kind).first().cloned()
            else {
                let why = discovery.unknown(&feed.group, &feed.kind).message;
                return drop(sender.send(Ok((feed.clone(), Event::Unavailable(why)))));
            };
            let (api, home) = (cluster.reader.clone(), home.into());
            let follower = Follower {
                api,
                home,
                resource,
                feed: feed.clone(),
                sender: sender.clone(),
            };
            if let Some(version) = follower.list()
                && cluster.backend.allows_background_work()
                && let Err(error) = thread::Builder::new().spawn(move || follower.run(version))
            {
                sender
                    .send(Err(Error::refused(
                        Code::Unreachable,
                        format!("cannot start a watch: {error}"),
                    )))
                    .ok();
            }
        };
        super::side_by_side(feeds, self.cluster.concurrency, start);
        Ok(())
    }

    /// Waits up to `wait` for an event, hands the tracker all that have come, and starts the feeds that it then needs.
    pub fn feed(&mut self, tracker: &mut Tracker, mut wait: Duration) -> Result<()> {
        if !self.cluster.backend.allows_background_work() {
            self.cluster.clock.sleep(std::mem::take(&mut wait))?;
            self.start(&Vec::from_iter(self.started.iter().cloned()))?;
        }
        loop {
            for message in self
                .receiver
                .recv_timeout(wait)
                .into_iter()
                .chain(self.receiver.try_iter())
            {
                let (feed, event) = message?;
                tracker.observe(&feed, event);
            }
            let feeds = tracker.feeds();
            if feeds.is_subset(&self.started) {
                return Ok(());
            }
            self.follow(feeds)?;
            wait = Duration::ZERO;
        }
    }
}

/// It ends when the proxy is closed or nobody listens any more.
struct Follower {
    api: Arc<Api>,
    home: String,
    resource: Arc<Resource>,
    feed: Feed,
    sender: mpsc::Sender<Message>,
}

impl Follower {
    fn tell(&self, event: Event) -> Option<()> {
        self.sender.send(Ok((self.feed.clone(), event))).ok()
    }

    fn list(&self) -> Option<String> {
        match scan(
            &self.api,
            &self.resource,
            &self.feed.namespace,
            Listing::default(),
            |item| slim(item).into(),
        ) {
            Ok(Listed { items, version }) => self.tell(Event::Listed(items)).map(|()| version),
            // The admin of a namespace may read that one, but not list them.
            Err(fault) if fault.has_code(403) && self.resource.plural == "namespaces" => {
                let own = self
                    .api
                    .get(&format!("/api/v1/namespaces/{}", escape(&self.home)));
                self.tell(own.map_or_else(
                    |_| Event::Unavailable(fault.to_string()),
                    |own| Event::Listed(vec![own.into()]),
                ))
                .and(None)
            }
            Err(fault @ Fault::Rejected(_)) if !fault.is_transient() && !fault.has_code(401) => {
                self.tell(Event::Unavailable(fault.to_string())).and(None)
            }
            Err(fault) => self.sender.send(Err(fault.into())).ok().and(None),
        }
    }

    fn run(self, mut version: String) -> Option<()> {
        loop {
            self.watch(&version)?;
            // Also the pace of polling, for a user who may list but not watch.
            thread::sleep(Duration::from_millis(500));
            version = self.list()?;
        }
    }

    fn watch(&self, version: &str) -> Option<()> {
        let path = format!(
            "{}?watch=true&timeoutSeconds=120&resourceVersion={}",
            self.resource.path(&self.feed.namespace),
            escape(version)
        );
        let Ok((200, stream)) = self.api.stream(&path) else {
            return Some(());
        };
        for mut event in stream
            .split(b'\n')
            .map_while(|line| parse_json::<Value>(&line.ok()?).ok())
        {
            let object = slim(event.get_mut("object").map(Value::take).unwrap_or_default());
            match event.text("/type") {
                "ADDED" | "MODIFIED" => self.tell(Event::Changed(object))?,
                "DELETED" => self.tell(Event::Deleted(object))?,
                _ => break,
            }
        }
        Some(())
    }
}

/// Managers are most of an object's size. All that they say of its readiness is when its status was written.
fn slim(mut object: Value) -> Value {
    if let Some(Value::Array(managers)) = object.pointer_mut("/metadata/managedFields") {
        managers.retain(|entry| entry["fieldsV1"].get("f:status").is_some());
        for entry in managers {
            *entry = json!({"time": entry["time"], "fieldsV1": {"f:status": {}}});
        }
    }
    object
}
