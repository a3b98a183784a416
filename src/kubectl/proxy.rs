//! A filtered way to the API server that outlasts its children: it starts another for new credentials.

use std::{
    io::BufRead,
    sync::{Arc, Mutex, Weak},
};

use super::{
    filter::{ProxyScope, Shards},
    http::{Disconnected, Method, Reply, Request, decoded_path},
    runner::Kubectl,
    server::Server,
};
use crate::{
    document::step::Step,
    model::{Error, Result, locked},
};

const UNAUTHORIZED: u16 = 401;

pub struct Proxy {
    kubectl: Kubectl,
    scope: ProxyScope,
    shards: Shards,
    /// The child of each shard, started when it is first needed.
    serving: Vec<Mutex<Option<Arc<Server>>>>,
    /// Also the replaced ones, which live until their last request or watch has ended.
    started: Mutex<Vec<Weak<Server>>>,
}

impl Proxy {
    /// Returns once the proxy listens.
    pub fn start(kubectl: Kubectl, scope: ProxyScope) -> Result<Self> {
        let shards = Shards::of(&scope.paths);
        let serving = shards.patterns.iter().map(|_| Mutex::default()).collect();
        let proxy = Self {
            kubectl,
            scope,
            shards,
            serving,
            started: Mutex::default(),
        };
        proxy.server(0)?;
        Ok(proxy)
    }

    /// Sends it once, or twice when a 401 to the first brought new credentials.
    ///
    /// A patch or a delete does not follow a login, which can outlast the lease. It comes back as unsent, and its
    /// caller confirms the head before the next try. The head's own writes are compare-and-swaps.
    pub fn send(&self, request: &Request) -> Result<Reply, Disconnected> {
        let needs_head = matches!(request.method, Method::Patch | Method::Delete)
            && !request.path.contains("dryRun=All");
        self.authenticated(
            request.path,
            needs_head,
            |server| server.client.send(request),
            |reply| reply.status,
        )
    }

    /// A GET with no timeout, for watches. The stream ends when the proxy is dropped.
    pub fn stream(&self, path: &str) -> Result<(u16, Box<dyn BufRead + Send>), Disconnected> {
        self.authenticated(
            path,
            false,
            |server| server.client.stream(path, Box::new(Arc::clone(server))),
            |(status, _)| *status,
        )
    }

    /// The children that the sink has not been told of yet.
    pub fn steps_so_far(&self) -> Vec<Step> {
        self.alive()
            .iter()
            .filter_map(|server| server.step_so_far())
            .collect()
    }

    fn authenticated<T>(
        &self,
        path: &str,
        needs_head: bool,
        call: impl Fn(&Arc<Server>) -> Result<T, Disconnected>,
        status: impl Fn(&T) -> u16,
    ) -> Result<T, Disconnected> {
        let credentials = self.kubectl.credentials().map_err(unsent)?;
        let shard = self.shards.route(&decoded_path(path));
        let after_login = || match needs_head {
            true => Err(Disconnected(
                "the credentials had to be renewed first".into(),
            )),
            false => Ok(()),
        };
        let logs_in = credentials.is_due();
        let mut server = self.server(shard).map_err(unsent)?;
        logs_in.then(after_login).transpose()?;
        let mut answer = call(&server)?;
        // Credentials that are gone have been replaced already.
        let renew = || {
            server
                .kubeconfig
                .upgrade()
                .map_or(Ok(true), |refused| credentials.renew(&refused))
        };
        if status(&answer) == UNAUTHORIZED && renew().map_err(unsent)? {
            server = self.server(shard).map_err(unsent)?;
            after_login()?;
            answer = call(&server)?;
        }
        if status(&answer) < 400 {
            credentials.accepted();
        }
        Ok(answer)
    }

    fn server(&self, shard: usize) -> Result<Arc<Server>> {
        let mut serving = locked(&self.serving[shard]);
        let kubeconfig = self.kubectl.credentials()?.current()?;
        if let Some(server) = serving
            .as_ref()
            .filter(|old| old.kubeconfig.ptr_eq(&Arc::downgrade(&kubeconfig)) && old.is_running())
        {
            return Ok(Arc::clone(server));
        }
        let server = Arc::new(Server::start(
            &self.kubectl,
            &self.scope,
            &self.shards.patterns[shard],
            kubeconfig,
        )?);
        locked(&self.started).push(Arc::downgrade(&server));
        *serving = Some(Arc::clone(&server));
        Ok(server)
    }

    fn alive(&self) -> Vec<Arc<Server>> {
        locked(&self.started)
            .iter()
            .filter_map(Weak::upgrade)
            .collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        for server in self.alive() {
            let _ = server.stop();
        }
    }
}

fn unsent(error: Error) -> Disconnected {
    Disconnected(match error.hint {
        Some(hint) => format!("{} ({hint})", error.message),
        None => error.message,
    })
}
