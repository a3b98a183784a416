//! A real control plane, and its own record of what was asked of it.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use serde_json::Value;
use tempfile::TempDir;

use super::Running;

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
}

impl Plane {
    pub fn shared() -> Arc<Self> {
        Arc::new(Self {
            dir: variable("CEREMONY_TEST_CLUSTER"),
            own: None,
        })
    }

    /// The cluster whose pods really run.
    pub fn node() -> Arc<Self> {
        Arc::new(Self {
            dir: variable("CEREMONY_TEST_NODE"),
            own: None,
        })
    }

    /// For a test that needs a second cluster, or would disturb others.
    pub fn private() -> Arc<Self> {
        let own = tempfile::tempdir().unwrap();
        let plane = Self {
            dir: own.path().join("plane"),
            own: Some(own),
        };
        assert!(control("up", &plane.dir), "the control plane did not start");
        Arc::new(plane)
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

    /// One request as the administrator, which returns its HTTP status. curl starts in a fraction of kubectl's time.
    pub fn request(&self, path: &str, body: Option<Value>) -> u16 {
        let config: Value = serde_yaml::from_slice(&fs::read(self.kubeconfig()).unwrap()).unwrap();
        let server = config["clusters"][0]["cluster"]["server"].as_str().unwrap();
        let token = config["users"][0]["user"]["token"].as_str().unwrap();
        let mut curl = Command::new("curl");
        curl.args([
            "-qsS",
            "--noproxy",
            "*",
            "-o",
            "/dev/null",
            "-w",
            "%{http_code}",
            "--oauth2-bearer",
            token,
        ]);
        curl.arg("--cacert")
            .arg(self.dir.join("certs/apiserver.crt"))
            .arg(format!("{server}{path}"));
        if let Some(body) = body {
            curl.args([
                "-H",
                "Content-Type: application/json",
                "-d",
                &body.to_string(),
            ]);
        }
        Running::start(curl).wait().exits(0).stdout.parse().unwrap()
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
