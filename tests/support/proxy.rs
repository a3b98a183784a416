//! A `kubectl proxy` of the tests' own. A request through it costs a fraction of starting kubectl or curl.

use std::{
    io::{Read, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use super::{Running, program, wait_until};

pub struct Proxy {
    pub socket: PathBuf,
    _running: Running,
    _dir: TempDir,
}

impl Proxy {
    pub fn start(kubeconfig: &[u8]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let (socket, config) = (dir.path().join("socket"), dir.path().join("kubeconfig"));
        std::fs::write(&config, kubeconfig).unwrap();
        let mut proxy = Command::new(program("kubectl"));
        proxy
            .args([
                "proxy",
                "--reject-paths=^$",
                "--accept-hosts=.*",
                "--unix-socket",
            ])
            .arg(&socket)
            .env_clear()
            .env("GOMAXPROCS", "1")
            .env("GOGC", "400")
            .env("KUBECONFIG", config);
        let running = Running::start(proxy);
        wait_until("the tests' proxy listens", || {
            UnixStream::connect(&socket).is_ok()
        });
        Self {
            socket,
            _running: running,
            _dir: dir,
        }
    }

    /// A POST if there is a body, and otherwise a GET. Returns the HTTP status and the answer.
    pub fn request(&self, path: &str, body: Option<Value>) -> (u16, Value) {
        let (method, body) = match body {
            Some(body) => ("POST", body.to_string()),
            None => ("GET", String::new()),
        };
        // In HTTP/1.0 an answer is not chunked, and ends with its connection.
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/json\r\n\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = UnixStream::connect(&self.socket).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        let body = serde_json::from_str(body).unwrap_or_else(|_| panic!("{path}: {answer}"));
        (status, body)
    }
}
