//! The proxies of one run, each with no more rights than its work needs.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use super::{
    Backend, Clock, Discovery, Fault, Probe, Resource, Stop,
    api::{Api, json, request},
    parallel::both,
    resource::escape,
};
use crate::{
    diff::Redactor,
    document::{Capabilities, ClusterIdentity, Document, step::Step},
    kubectl::{Method, Paths, ProxyScope},
    model::{Code, Error, Json, Release, Result, locked},
};

pub(super) const IDENTITY_REVIEWS: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
pub(super) const ACCESS_REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

/// The most that a command may do.
#[derive(Debug, Clone, Copy)]
pub enum Rights<'a> {
    Read,
    DryRun,
    /// Permission reviews as well.
    Plan,
    /// This release's head and records as well.
    Write(&'a Release),
}

pub struct Cluster {
    pub(super) backend: Box<dyn Backend>,
    pub(super) reader: Arc<Api>,
    head_api: Option<Arc<Api>>,
    discovery: Mutex<Option<Arc<Discovery>>>,
    version: OnceLock<String>,
    pub(super) actor: OnceLock<String>,
    pub clock: Clock,
    /// Knows the values of every Secret that this run has locked or read, and hides them in the server's messages.
    pub secrets: Arc<Redactor>,
    /// How many requests may be in flight.
    pub concurrency: usize,
}

fn reader_scope(rights: Rights<'_>) -> ProxyScope {
    let (purpose, methods) = match rights {
        Rights::Read => ("read", vec![Method::Get]),
        _ => ("read and dry-run", vec![Method::Get, Method::Patch]),
    };
    ProxyScope {
        purpose: purpose.into(),
        methods,
        paths: Paths::Any,
    }
}

fn head_scope(rights: Rights<'_>) -> Option<ProxyScope> {
    let mut exact = vec![IDENTITY_REVIEWS.to_owned(), ACCESS_REVIEWS.to_owned()];
    match rights {
        Rights::Read | Rights::DryRun => None,
        Rights::Plan => Some(ProxyScope {
            purpose: "review rights".into(),
            methods: vec![Method::Post],
            paths: Paths::Only {
                exact,
                prefixes: vec![],
            },
        }),
        Rights::Write(release) => {
            let configmaps = Resource::configmaps().path(&release.namespace);
            let head = format!("{configmaps}/{}", release.head_name());
            let prefixes = vec![format!("{head}.")];
            exact.extend([
                configmaps,
                head,
                Resource::secrets().path(&release.namespace),
            ]);
            // No DELETE: the collections' paths are allowed here, and deleting one would take all that is in it.
            let methods = vec![Method::Get, Method::Post, Method::Put];
            Some(ProxyScope {
                purpose: "keep the head".into(),
                methods,
                paths: Paths::Only { exact, prefixes },
            })
        }
    }
}

impl Cluster {
    pub fn connect(
        backend: Box<dyn Backend>,
        rights: Rights<'_>,
        concurrency: usize,
        stop: Stop,
    ) -> Result<Self> {
        let (clock, secrets) = (Clock::new(backend.time(), stop), Arc::default());
        // A proxy never digests the bodies of Secrets, so the rest needs no mask.
        let open = |scope| {
            backend
                .open(scope)
                .map(|channel| Arc::new(Api::new(channel, &clock, &secrets)))
        };
        let (reader, head_api) = both(
            concurrency,
            || open(reader_scope(rights)),
            || head_scope(rights).map(open),
        );
        let (reader, head_api) = (reader?, head_api.transpose()?);
        Ok(Self {
            reader,
            head_api,
            discovery: Mutex::default(),
            version: OnceLock::new(),
            actor: OnceLock::new(),
            backend,
            clock,
            secrets,
            concurrency,
        })
    }

    /// A proxy for these paths alone. It goes at the pace that the reader has learnt; the head's proxy keeps its
    /// own, so that the lease never waits in a queue.
    pub(super) fn proxy_for(
        &self,
        purpose: &str,
        methods: &[Method],
        exact: Vec<String>,
    ) -> Result<Api> {
        let paths = Paths::Only {
            exact,
            prefixes: vec![],
        };
        let channel = self.backend.open(ProxyScope {
            purpose: purpose.into(),
            methods: methods.to_vec(),
            paths,
        })?;
        let mut api = Api::new(channel, &self.clock, &self.secrets);
        api.throttle = self.reader.throttle.clone();
        Ok(api)
    }

    /// Does two things at once, which saves a round trip where both ask the server.
    pub fn both<A: Send, B>(
        &self,
        first: impl Fn() -> A + Sync,
        second: impl FnOnce() -> B,
    ) -> (A, B) {
        both(self.concurrency, first, second)
    }

    /// Fails once a signal has asked the command to stop.
    pub fn check_stop(&self) -> Result<()> {
        self.clock.stop.check()
    }

    pub fn probe(&self, probe: &Probe<'_>) -> Result<Option<i32>> {
        self.backend.probe(probe, &self.clock.stop)
    }

    /// Without one, the reader's own filter refuses whatever is tried.
    pub(super) fn head_api(&self) -> &Arc<Api> {
        self.head_api.as_ref().unwrap_or(&self.reader)
    }

    pub fn discovery(&self) -> Result<Arc<Discovery>> {
        let mut cached = locked(&self.discovery);
        let discovery = cached.take().map_or_else(
            || Discovery::fetch(&self.reader, self.concurrency).map(Arc::new),
            Ok,
        )?;
        Ok(cached.insert(discovery).clone())
    }

    pub fn rediscover(&self) -> Result<Arc<Discovery>> {
        locked(&self.discovery).take();
        self.discovery()
    }

    /// The uid of a namespace, or `None` if there is none of that name. As the first contact, it gives up quickly.
    pub fn namespace_uid(&self, name: &str, patience: Duration) -> Result<Option<String>> {
        let path = format!("/api/v1/namespaces/{}", escape(name));
        let mut request = request(Method::Get, &path, None);
        request.timeout = patience.max(Duration::from_secs(15));
        match self.reader.call_within(&request, patience) {
            Ok(reply) => Ok(Some(json(&reply)?.uid().to_owned())),
            Err(fault)
                if fault
                    .status()
                    .is_some_and(|status| status.is_absence_of("namespaces", name)) =>
            {
                Ok(None)
            }
            Err(fault) => Err(fault.into()),
        }
    }

    /// Only when the server says so: someone who may not read a namespace is not told.
    pub fn lacks_namespace(&self, name: &str) -> bool {
        self.namespace_uid(name, Duration::from_secs(3))
            .is_ok_and(|uid| uid.is_none())
    }

    pub fn check_identity(&self, expected: &ClusterIdentity, patience: Duration) -> Result<()> {
        let ClusterIdentity { namespace, uid } = expected;
        match self.namespace_uid(namespace, patience)? {
            Some(found) if found == *uid => Ok(()),
            found => {
                let found =
                    found.map_or("does not exist".into(), |found| format!("has uid {found}"));
                Err(Error::refused(Code::WrongCluster, format!("this is another cluster: namespace {namespace} {found}, not uid {uid}"))
                    .hint("check --context and the kubeconfig; if the cluster was really rebuilt, run `kubectl ceremony init --repin`"))
            }
        }
    }

    pub fn server_version(&self) -> Result<String> {
        if let Some(version) = self.version.get() {
            return Ok(version.clone());
        }
        let version = self.reader.get("/version")?.text("/gitVersion").to_owned();
        Ok(self.version.get_or_init(|| version).clone())
    }

    pub fn capabilities(&self) -> Result<Capabilities> {
        let (version, discovery) = self.both(|| self.server_version(), || self.discovery());
        Ok(Capabilities {
            schema: Capabilities::SCHEMA.into(),
            version: version?,
            apis: discovery?.apis(),
        })
    }

    /// A GET that another program has asked for. `path` is percent-encoded already.
    pub fn get_for_another(&self, path: &str) -> Result<serde_json::Value, Fault> {
        self.reader.get(path)
    }

    /// How many kubectl may write at once. A write costs the server more than a read or a dry run.
    pub fn writers(&self) -> usize {
        self.concurrency
            .div_ceil(4)
            .min(self.reader.throttle.width().unwrap_or(usize::MAX))
            .max(1)
    }

    pub fn round_trip(&self) -> Duration {
        self.reader.round_trip()
    }

    /// The steps of the proxies that are still serving.
    pub fn steps_so_far(&self) -> Vec<Step> {
        std::iter::once(&self.reader)
            .chain(&self.head_api)
            .flat_map(|api| api.steps_so_far())
            .collect()
    }
}

/// How someone gets to read the uid of a namespace, and nothing in it.
pub fn grant_to_read(namespace: &str) -> String {
    format!(
        "have an administrator let you read it:\n\
         kubectl create role ceremony-identity -n {namespace} --verb get --resource namespaces\n\
         kubectl create rolebinding ceremony-identity -n {namespace} --role ceremony-identity --user USER"
    )
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.both(|| self.reader.close(), || self.head_api().close());
    }
}
