//! The proxies of one run, each with no more rights than its work needs.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use super::{
    Discovery, Stop,
    address::escape,
    api::{Api, json, request},
    both,
    head::configmaps,
    reviews,
};
use crate::{
    document::{ClusterIdentity, step::Step},
    kubectl::{Kubectl, Method, Paths, ProxyScope},
    model::{Error, Json, Release, Result, locked},
};

/// The most that a command may do.
#[derive(Debug, Clone, Copy)]
pub enum Rights<'a> {
    Read,
    DryRun,
    /// Permission reviews as well.
    Plan,
    /// This release's head and records as well.
    Conduct(&'a Release),
}

pub struct Cluster {
    pub(super) kubectl: Kubectl,
    pub(super) reader: Arc<Api>,
    clerk: Option<Arc<Api>>,
    discovery: Mutex<Option<Arc<Discovery>>>,
    pub stop: Stop,
    /// How many requests may be in flight.
    pub concurrency: usize,
}

fn start(kubectl: &Kubectl, stop: &Stop, purpose: &str, methods: &[Method], paths: Paths) -> Result<Api> {
    // A proxy never digests the bodies of Secrets, so the rest needs no mask.
    let scope = ProxyScope { purpose: purpose.into(), methods: methods.to_vec(), paths };
    Ok(Api::new(kubectl.proxy(scope)?, stop))
}

impl Cluster {
    pub fn connect(kubectl: Kubectl, rights: Rights<'_>, concurrency: usize, stop: Stop) -> Result<Self> {
        let reader = || match rights {
            Rights::Read => start(&kubectl, &stop, "read", &[Method::Get], Paths::Any),
            _ => start(&kubectl, &stop, "read and dry-run", &[Method::Get, Method::Patch], Paths::Any),
        };
        let clerk = || {
            let mut exact = vec![reviews::IDENTITY.to_owned(), reviews::ACCESS.to_owned()];
            let Rights::Conduct(release) = rights else {
                return start(
                    &kubectl,
                    &stop,
                    "review rights",
                    &[Method::Post],
                    Paths::Only { exact, prefixes: vec![] },
                );
            };
            let head = format!("{}/{}", configmaps(&release.namespace), release.head_name());
            let prefixes = vec![format!("{head}.")];
            exact.extend([configmaps(&release.namespace), head]);
            // No DELETE: the collection's path is allowed here, and deleting that would take every ConfigMap.
            start(
                &kubectl,
                &stop,
                "keep the head",
                &[Method::Get, Method::Post, Method::Put],
                Paths::Only { exact, prefixes },
            )
        };
        let (reader, clerk) = match rights {
            Rights::Read | Rights::DryRun => (reader(), None),
            _ => both(reader, || Some(clerk())),
        };
        let (reader, clerk) = (Arc::new(reader?), clerk.transpose()?.map(Arc::new));
        Ok(Self { reader, clerk, discovery: Mutex::default(), kubectl, stop, concurrency })
    }

    /// A proxy for these paths alone. It goes at the pace that the reader has learnt; the clerk keeps its own, so
    /// that the lease never waits in a queue.
    pub(super) fn proxy_for(&self, purpose: &str, methods: &[Method], exact: Vec<String>) -> Result<Api> {
        let mut api = start(&self.kubectl, &self.stop, purpose, methods, Paths::Only { exact, prefixes: vec![] })?;
        api.throttle = self.reader.throttle.clone();
        Ok(api)
    }

    /// Without one, the reader's own filter refuses whatever is tried.
    pub(super) fn clerk(&self) -> &Arc<Api> {
        self.clerk.as_ref().unwrap_or(&self.reader)
    }

    pub fn kubectl(&self) -> &Kubectl {
        &self.kubectl
    }

    pub fn discovery(&self) -> Result<Arc<Discovery>> {
        let mut cached = locked(&self.discovery);
        let discovery = cached.take().map_or_else(|| Discovery::fetch(&self.reader).map(Arc::new), Ok)?;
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
            Err(fault) if fault.status().is_some_and(|status| status.is_absence_of("namespaces", name)) => Ok(None),
            Err(fault) => Err(fault.into()),
        }
    }

    /// Only when the server says so: someone who may not read a namespace is not told.
    pub fn lacks_namespace(&self, name: &str) -> bool {
        self.namespace_uid(name, Duration::from_secs(3)).is_ok_and(|uid| uid.is_none())
    }

    pub fn check_identity(&self, expected: &ClusterIdentity, patience: Duration) -> Result<()> {
        let ClusterIdentity { namespace, uid } = expected;
        match self.namespace_uid(namespace, patience)? {
            Some(found) if found == *uid => Ok(()),
            found => {
                let found = found.map_or("does not exist".into(), |found| format!("has uid {found}"));
                Err(Error::refused("wrong_cluster", format!("this is another cluster: namespace {namespace} {found}, not uid {uid}"))
                    .hint("check --context and the kubeconfig; if the cluster was really rebuilt, run `kubectl ceremony init --repin`"))
            }
        }
    }

    pub fn server_version(&self) -> Result<String> {
        Ok(self.reader.get("/version")?.text("/gitVersion").to_owned())
    }

    /// How many kubectl may write at once. A write costs the server more than a read or a dry run.
    pub fn writers(&self) -> usize {
        self.concurrency.div_ceil(4).min(self.reader.throttle.width().unwrap_or(usize::MAX)).max(1)
    }

    pub fn round_trip(&self) -> Duration {
        self.reader.round_trip()
    }

    /// The steps of the proxies that are still serving.
    pub fn steps_so_far(&self) -> Vec<Step> {
        std::iter::once(&self.reader).chain(&self.clerk).flat_map(|api| api.steps_so_far()).collect()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        both(|| self.reader.close(), || self.clerk().close());
    }
}
