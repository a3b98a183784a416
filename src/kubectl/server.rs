//! One `kubectl proxy` child, with one filter and one set of credentials.

use std::{
    fs,
    os::unix::net::UnixStream,
    path::PathBuf,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use super::{
    filter::{ProxyScope, rejected_methods},
    http::Client,
    runner::Kubectl,
};
use crate::{
    document::step::Step,
    model::{Code, Error, Result},
    process::{Begun, Child, Finished, Handover, StepSink, Unmasked, not_started},
    safe_fs::{hint_for, out_of_descriptors},
};

const START_DEADLINE: Duration = Duration::from_secs(60);

/// A watch's thread may hold it while the program ends, so it keeps no temporary file or folder alive.
pub(super) struct Server {
    pub client: Client,
    pub kubeconfig: Weak<Handover>,
    child: Child,
    begun: Begun,
    socket: PathBuf,
    stopped: AtomicBool,
    sink: Arc<dyn StepSink>,
}

impl Server {
    /// Returns once it listens.
    pub fn start(
        kubectl: &Kubectl,
        scope: &ProxyScope,
        paths: &str,
        kubeconfig: Arc<Handover>,
    ) -> Result<Self> {
        let runner = kubectl.runner();
        let name = runner.scratch().fresh_name("socket");
        let args = [
            "proxy".to_owned(),
            format!("--unix-socket={name}"),
            // Without it, a server URL loses its path.
            "--append-server-path".to_owned(),
            format!("--accept-paths={paths}"),
            // The default refuses innocent names, such as ConfigMap `exec-config` in namespace `pods`.
            "--reject-paths=^$".to_owned(),
            format!("--reject-methods={}", rejected_methods(&scope.methods)),
        ];
        let (child, begun) = runner.start(
            &kubectl.launch(Some(&kubeconfig)),
            &scope.purpose,
            &args,
            b"",
        )?;
        let socket = runner.scratch().path().join(name);
        let server = Self {
            client: Client::new(socket.clone()),
            kubeconfig: Arc::downgrade(&kubeconfig),
            child,
            begun,
            socket,
            stopped: AtomicBool::new(false),
            sink: Arc::clone(runner.sink()),
        };
        let began = Instant::now();
        while let Err(cause) = UnixStream::connect(&server.socket) {
            if out_of_descriptors(&cause) {
                return Err(not_started("kubectl", &cause));
            }
            if !server.is_running() || began.elapsed() > START_DEADLINE {
                let said = server.stop()?;
                let said = if said.trim().is_empty() {
                    "it said nothing"
                } else {
                    said.trim()
                };
                return Err(Error::refused(
                    Code::ProxyFailed,
                    format!("kubectl proxy did not start: {said}"),
                )
                .hint(hint_for(
                    &said,
                    "check that `kubectl version` works with this context",
                )));
            }
            thread::sleep(Duration::from_millis(2));
        }
        Ok(server)
    }

    pub fn is_running(&self) -> bool {
        self.child.is_running()
    }

    /// `None` once its step has been recorded.
    pub fn step_so_far(&self) -> Option<Step> {
        (!self.stopped.load(Ordering::Relaxed)).then(|| self.step(&self.child.so_far()))
    }

    /// Kills, reaps and records it, the first time. Returns its stderr.
    pub fn stop(&self) -> Result<String> {
        if self.stopped.swap(true, Ordering::Relaxed) {
            return Ok(String::new());
        }
        let finished = self
            .child
            .stop()
            .map_err(|cause| not_started("kubectl", &cause))?;
        let _ = fs::remove_file(&self.socket);
        self.sink.record(self.step(&finished));
        Ok(String::from_utf8_lossy(&finished.stderr).into_owned())
    }

    fn step(&self, output: &Finished) -> Step {
        Step {
            traffic: Some(self.client.traffic()),
            ..self.begun.step(b"", output, &Unmasked)
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
