//! Reading objects, by name or a collection at a time.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    Address, Cluster, Fault, Resource,
    api::{Api, JSON, request, unreadable},
    resource::escape,
    side_by_side,
};
use crate::{
    kubectl::{Method, Request},
    model::{Error, Json, ObjectId, parse_json},
};

const METADATA: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE: usize = 500;
/// How often a list whose `continue` token has expired starts again.
const RESTARTS: usize = 5;
/// Up to this many objects of one collection are read by name.
const FEW: usize = 4;
/// Listing goes on while it passes no more than this many strangers for each object that is wanted.
const CROWD: usize = 4;

#[derive(Debug, Clone, Copy, Default)]
pub struct Listing<'a> {
    pub metadata_only: bool,
    pub labels: Option<&'a str>,
    pub fields: Option<&'a str>,
    /// No retries: the caller has a loop and a deadline of its own.
    pub once: bool,
}

#[derive(Deserialize)]
struct Page {
    metadata: Value,
    items: Option<Vec<Box<RawValue>>>,
}

fn page(
    api: &Api,
    path: &str,
    listing: Listing<'_>,
    limit: usize,
    token: &str,
) -> Result<Page, Fault> {
    let mut path = format!("{path}?limit={limit}");
    let token = Some(token).filter(|token| !token.is_empty());
    for (name, value) in [
        ("labelSelector", listing.labels),
        ("fieldSelector", listing.fields),
        ("continue", token),
    ] {
        path.extend(value.map(|value| format!("&{name}={}", escape(value))));
    }
    let request = Request {
        accept: if listing.metadata_only {
            METADATA
        } else {
            JSON
        },
        ..request(Method::Get, &path, None)
    };
    let reply = if listing.once {
        api.once(&request)
    } else {
        api.call(&request)
    }?;
    parse_json(&reply.body).map_err(unreadable)
}

/// Items of a list lack their kind.
fn typed(raw: &RawValue, resource: &Resource) -> Result<Value, Fault> {
    let mut fields: serde_json::Map<String, Value> =
        parse_json(raw.get().as_bytes()).map_err(unreadable)?;
    fields.insert("apiVersion".into(), resource.api_version().into());
    fields.insert("kind".into(), resource.kind.clone().into());
    Ok(fields.into())
}

/// A whole collection, and the resource version to watch it from.
pub(super) struct Listed<T> {
    pub items: Vec<T>,
    pub version: String,
}

/// Lists page by page, and keeps of each object what `keep` makes of it.
pub(super) fn scan<T>(
    api: &Api,
    resource: &Resource,
    namespace: &str,
    listing: Listing<'_>,
    keep: impl Fn(Value) -> T,
) -> Result<Listed<T>, Fault> {
    let (mut items, mut token, mut restarts) = (Vec::new(), String::new(), 0);
    loop {
        let page = match page(api, &resource.path(namespace), listing, PAGE, &token) {
            // The server no longer has the snapshot that the earlier pages came from.
            Err(fault) if fault.has_code(410) && !token.is_empty() && restarts < RESTARTS => {
                items.clear();
                token.clear();
                restarts += 1;
                continue;
            }
            page => page?,
        };
        for raw in page.items.iter().flatten() {
            items.push(keep(typed(raw, resource)?));
        }
        token = page.metadata.text("/continue").into();
        if token.is_empty() {
            return Ok(Listed {
                items,
                version: page.metadata.text("/resourceVersion").into(),
            });
        }
    }
}

/// What came of reading an object by its identity. Only `Read` without an object is absence.
pub enum Lookup<'a> {
    Read(&'a Address, Option<Value>),
    /// The server does not serve its kind, or not just now.
    Unserved(Error),
    Failed(Fault),
}

impl Cluster {
    /// `None` only when the server says that this very object is not there.
    pub fn read(&self, address: &Address) -> Result<Option<Value>, Fault> {
        self.reader.read(address)
    }

    pub fn read_once(&self, address: &Address) -> Result<Option<Value>, Fault> {
        self.reader.read_once(address)
    }

    pub fn list(
        &self,
        resource: &Resource,
        namespace: &str,
        listing: Listing<'_>,
    ) -> Result<Vec<Value>, Fault> {
        self.list_as(resource, namespace, listing, |object| object)
    }

    /// Keeps only what `keep` makes of each object, so that a large collection stays small in memory.
    pub fn list_as<T>(
        &self,
        resource: &Resource,
        namespace: &str,
        listing: Listing<'_>,
        keep: impl Fn(Value) -> T,
    ) -> Result<Vec<T>, Fault> {
        Ok(scan(&self.reader, resource, namespace, listing, keep)?.items)
    }

    /// Reads each object afresh and hands it to `work`, side by side. Objects wait as text and are parsed one at
    /// a time, which keeps a large release small in memory.
    pub fn read_each<R: Send>(
        &self,
        addresses: &[&Address],
        work: impl Fn(usize, Result<Option<Value>, Fault>) -> R + Sync,
    ) -> Vec<R> {
        let mut collections: BTreeMap<String, HashMap<&str, usize>> = BTreeMap::new();
        for (index, address) in addresses.iter().enumerate() {
            collections
                .entry(address.resource.path(&address.id.namespace))
                .or_default()
                .insert(&address.id.name, index);
        }
        let listed: Vec<_> = collections
            .into_iter()
            .filter(|(_, wanted)| wanted.len() > FEW)
            .collect();
        let found: HashMap<usize, Option<Box<RawValue>>> =
            side_by_side(&listed, self.concurrency, |_, (path, wanted)| {
                self.pick(path, wanted.clone())
            })
            .into_iter()
            .flatten()
            .collect();
        side_by_side(addresses, self.concurrency, |index, address| {
            let live = match found.get(&index) {
                Some(Some(raw)) => typed(raw, &address.resource)
                    .inspect(|live| self.secrets.learn(live))
                    .map(Some),
                Some(None) => Ok(None),
                None => self.read(address),
            };
            work(index, live)
        })
    }

    /// `read_each` for objects known by identity and API version. There is one result for each, in their order.
    pub fn read_named<'a, R: Send>(
        &self,
        names: impl IntoIterator<Item = (&'a ObjectId, &'a String)>,
        work: impl Fn(usize, Lookup<'_>) -> R + Sync,
    ) -> Result<Vec<R>, Error> {
        let (discovery, mut served, mut results) = (self.discovery()?, Vec::new(), BTreeMap::new());
        for (index, (id, api_version)) in names.into_iter().enumerate() {
            match discovery.address(id, api_version) {
                Ok(address) => served.push((index, address)),
                Err(error) => drop(results.insert(index, work(index, Lookup::Unserved(error)))),
            }
        }
        let addresses: Vec<&Address> = served.iter().map(|(_, address)| address).collect();
        results.extend(self.read_each(&addresses, |place, live| {
            let (index, address) = &served[place];
            (
                *index,
                work(
                    *index,
                    live.map_or_else(Lookup::Failed, |live| Lookup::Read(address, live)),
                ),
            )
        }));
        Ok(results.into_values().collect())
    }

    /// What listing settles about the wanted names. The rest, after an error or in a crowd, is read by name.
    fn pick(
        &self,
        path: &str,
        mut wanted: HashMap<&str, usize>,
    ) -> Vec<(usize, Option<Box<RawValue>>)> {
        #[derive(Deserialize)]
        struct Named {
            metadata: Name,
        }
        #[derive(Deserialize)]
        struct Name {
            name: String,
        }
        let (mut settled, mut token) = (Vec::new(), String::new());
        let mut allowance = wanted.len() * (CROWD + 1);
        // Stored locks and plans are large, and no manifest may have their types.
        let not_records = "type!=kubectl-ceremony/lock,type!=kubectl-ceremony/plan";
        let is_secrets = path.starts_with("/api/v1/") && path.ends_with("/secrets");
        let listing = Listing {
            once: true,
            fields: is_secrets.then_some(not_records),
            ..Listing::default()
        };
        while let Ok(page) = page(&self.reader, path, listing, allowance.min(PAGE), &token) {
            for raw in page.items.into_iter().flatten() {
                let Ok(named) = serde_json::from_str::<Named>(raw.get()) else {
                    return settled;
                };
                allowance = allowance.saturating_sub(1);
                settled.extend(
                    wanted
                        .remove(&*named.metadata.name)
                        .map(|index| (index, Some(raw))),
                );
            }
            token = page.metadata.text("/continue").into();
            if token.is_empty() {
                settled.extend(wanted.into_values().map(|index| (index, None)));
                break;
            }
            if allowance == 0 || wanted.len() <= FEW {
                break;
            }
        }
        settled
    }

    /// The last lines that a container wrote, for the terminal only.
    pub fn log_tail(
        &self,
        namespace: &str,
        pod: &str,
        container: &str,
        previous: bool,
    ) -> Result<String, Fault> {
        let (namespace, pod, container) = (escape(namespace), escape(pod), escape(container));
        let path = format!(
            "/api/v1/namespaces/{namespace}/pods/{pod}/log?container={container}&previous={previous}&tailLines=15&limitBytes=8192"
        );
        let request = Request {
            accept: "*/*",
            timeout: std::time::Duration::from_secs(5),
            ..request(Method::Get, &path, None)
        };
        Ok(String::from_utf8_lossy(&self.reader.once(&request)?.body).into_owned())
    }
}
