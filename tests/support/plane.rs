//! A real control plane, and its own record of what was asked of it.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, OnceLock, Weak},
};

use serde_json::Value;
use tempfile::TempDir;

use super::proxy::Proxy;

/// Tests leave their releases and CRDs behind, and every later discovery, sweep and prune has to read those.
/// Past this many tests, a new plane is the cheaper one.
const TESTS_PER_PLANE: usize = 50;

pub fn variable(name: &str) -> PathBuf {
    std::env::var_os(name)
        .unwrap_or_else(|| panic!("{name} is not set: run the tests through scripts/test"))
        .into()
}

pub fn program(name: &str) -> PathBuf {
    variable("K8S_BIN").join(name)
}

/// The PATH of a program under test: the system's folders, and the links that `scripts/test` makes to what they may lack.
pub fn system_path() -> String {
    match std::env::var("CEREMONY_TEST_TOOLS") {
        Ok(tools) => format!("/usr/bin:/bin:{tools}"),
        Err(_) => "/usr/bin:/bin".into(),
    }
}

fn control(verb: &str, dir: &Path) -> bool {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/control-plane");
    Command::new(script)
        .arg(verb)
        .arg(dir)
        .stdout(std::process::Stdio::null())
        .status()
        .unwrap()
        .success()
}

pub struct Plane {
    pub dir: PathBuf,
    own: Option<TempDir>,
    proxy: OnceLock<Proxy>,
}

impl Plane {
    fn at(dir: PathBuf, own: Option<TempDir>) -> Arc<Self> {
        Arc::new(Self {
            dir,
            own,
            proxy: OnceLock::new(),
        })
    }

    /// One that other tests use too. It is the same throughout a test, since each test has a thread of its own.
    pub fn shared() -> Arc<Self> {
        thread_local!(static OF_THIS_TEST: Arc<Plane> = Plane::for_next_test());
        OF_THIS_TEST.with(Arc::clone)
    }

    fn for_next_test() -> Arc<Self> {
        static TESTS_AND_PLANE: Mutex<(usize, Weak<Plane>)> = Mutex::new((0, Weak::new()));
        let (tests, current) = &mut *TESTS_AND_PLANE.lock().unwrap();
        let plane = match current.upgrade() {
            Some(plane) if !tests.is_multiple_of(TESTS_PER_PLANE) => plane,
            _ if *tests < TESTS_PER_PLANE => Self::at(variable("CEREMONY_TEST_CLUSTER"), None),
            _ => Self::private(),
        };
        *tests += 1;
        *current = Arc::downgrade(&plane);
        plane
    }

    /// The cluster whose pods really run.
    pub fn node() -> Arc<Self> {
        Self::at(variable("CEREMONY_TEST_NODE"), None)
    }

    /// For a test that needs a second cluster, or would disturb others.
    pub fn private() -> Arc<Self> {
        // scripts/test looks here for the planes of tests that were interrupted.
        let own = TempDir::with_prefix_in("private-", variable("CEREMONY_TEST_CLUSTER")).unwrap();
        let plane = Self::at(own.path().to_owned(), Some(own));
        assert!(control("up", &plane.dir), "the control plane did not start");
        plane
    }

    pub fn restart_api_server(&self) {
        assert!(self.own.is_some() && control("restart-apiserver", &self.dir));
    }

    pub fn stop(&self) {
        assert!(self.own.is_some() && control("down", &self.dir));
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.join("kubeconfig")
    }

    /// One request as the administrator: see `Proxy::request`.
    pub fn request(&self, path: &str, body: Option<Value>) -> (u16, Value) {
        let start = || Proxy::start(&fs::read(self.kubeconfig()).unwrap());
        self.proxy.get_or_init(start).request(path, body)
    }

    pub fn audit_log(&self) -> PathBuf {
        self.dir.join("audit.log")
    }

    /// The whole events from byte `offset` on that mention `text`.
    pub fn events(&self, offset: u64, text: &str) -> Vec<Value> {
        let mut log = File::open(self.audit_log()).unwrap();
        log.seek(SeekFrom::Start(offset)).unwrap();
        let lines = BufReader::new(log)
            .lines()
            .map_while(Result::ok)
            .filter(|line| line.contains(text));
        lines
            .filter_map(|line| serde_json::from_str(&line).ok())
            .collect()
    }
}

impl Drop for Plane {
    fn drop(&mut self) {
        if self.own.is_some() {
            control("down", &self.dir);
        }
    }
}
