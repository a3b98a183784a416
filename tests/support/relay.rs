//! Faults from outside: plain HTTP on loopback, relayed to a real API server, with a say in every request.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use super::{Lab, Plane, proxy::Proxy};

pub struct Call {
    pub method: String,
    /// With its query.
    pub path: String,
    pub body: String,
}

impl Call {
    pub fn is_write(&self) -> bool {
        self.method != "GET"
            && !self.path.contains("dryRun=All")
            && !self.path.contains("selfsubject")
    }

    /// A real write with this method, to a path that ends so.
    pub fn writes(&self, method: &str, end: &str) -> bool {
        self.is_write()
            && self.method == method
            && self.path.split('?').next().unwrap().ends_with(end)
    }
}

pub enum Reaction {
    Pass,
    /// Answers in the server's place, with a Status of this code and message.
    Refuse(u16, &'static str),
    /// Closes the connection without passing the request on.
    Drop,
    /// Passes it on, waits for the server's answer, calls this, and closes the connection unanswered.
    LoseReply(Box<dyn FnOnce() + Send>),
}

type Rule = Arc<dyn Fn(&Call) -> Reaction + Send + Sync>;

struct Shared {
    rule: Mutex<Rule>,
    socket: Mutex<PathBuf>,
    closed: AtomicBool,
}

pub struct Relay {
    shared: Arc<Shared>,
    port: u16,
    upstreams: Vec<Proxy>,
}

impl Relay {
    /// A lab on the shared plane whose context goes through a relay.
    pub fn with_lab() -> (Self, Arc<Lab>) {
        Self::on(&Plane::shared())
    }

    pub fn on(plane: &Arc<Plane>) -> (Self, Arc<Lab>) {
        let (lab, listener) = (
            Lab::unpinned(plane),
            TcpListener::bind("127.0.0.1:0").unwrap(),
        );
        let pass: Rule = Arc::new(|_| Reaction::Pass);
        let shared = Arc::new(Shared {
            rule: Mutex::new(pass),
            socket: Mutex::default(),
            closed: AtomicBool::new(false),
        });
        let mut relay = Self {
            shared: shared.clone(),
            port: listener.local_addr().unwrap().port(),
            upstreams: Vec::new(),
        };
        relay.aim_at(&lab, plane);
        thread::spawn(move || {
            for client in listener
                .incoming()
                .flatten()
                .take_while(|_| !shared.closed.load(Ordering::SeqCst))
            {
                let shared = shared.clone();
                thread::spawn(move || serve(client, &shared));
            }
        });
        let server = format!("http://127.0.0.1:{}", relay.port);
        lab.edit_kubeconfig(|config| {
            config["clusters"][0]["cluster"] = serde_json::json!({"server": server});
            config["users"][0]["user"] = serde_json::json!({});
        });
        (relay, Arc::new(lab.pinned_like_others()))
    }

    /// From now on the same address leads to `plane`.
    pub fn aim_at(&mut self, lab: &Lab, plane: &Plane) {
        let upstream = Proxy::start(lab.kubeconfig_for(plane).to_string().as_bytes());
        *self.shared.socket.lock().unwrap() = upstream.socket.clone();
        self.upstreams.push(upstream);
    }

    /// The rule runs before the request is passed on, and may block to hold it.
    pub fn rule(&self, rule: impl Fn(&Call) -> Reaction + Send + Sync + 'static) {
        *self.shared.rule.lock().unwrap() = Arc::new(rule);
    }

    /// Reacts to the first request that `wanted` picks. Returns whether that has happened.
    pub fn once(
        &self,
        wanted: impl Fn(&Call) -> bool + Send + Sync + 'static,
        react: impl FnOnce() -> Reaction + Send + 'static,
    ) -> Arc<AtomicBool> {
        let (react, happened) = (Mutex::new(Some(react)), Arc::new(AtomicBool::new(false)));
        let flag = happened.clone();
        self.rule(move |call| {
            let react = wanted(call).then(|| react.lock().unwrap().take()).flatten();
            react
                .inspect(|_| flag.store(true, Ordering::SeqCst))
                .map_or(Reaction::Pass, |react| react())
        });
        happened
    }

    pub fn pass_all(&self) {
        self.rule(|_| Reaction::Pass);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        TcpStream::connect(("127.0.0.1", self.port)).ok();
    }
}

/// One request a connection, so that an answer ends where its connection does.
fn serve(mut client: TcpStream, shared: &Shared) -> std::io::Result<()> {
    let mut reader = BufReader::new(client.try_clone()?);
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Ok(());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).unwrap();
    let header = |name: &str| {
        request
            .headers
            .iter()
            .find(|header| header.name.eq_ignore_ascii_case(name))
            .map(|header| String::from_utf8_lossy(header.value))
    };
    assert!(
        header("transfer-encoding").is_none(),
        "the relay does not read chunked requests"
    );
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let call = Call {
        method: request.method.unwrap().into(),
        path: request.path.unwrap().into(),
        body: String::from_utf8_lossy(&body).into(),
    };

    let rule = shared.rule.lock().unwrap().clone();
    let reaction = rule(&call);
    let socket = shared.socket.lock().unwrap().clone();
    match reaction {
        Reaction::Drop => Ok(()),
        Reaction::Pass => {
            std::io::copy(&mut pass_on(&socket, &head, &body)?, &mut client).map(drop)
        }
        Reaction::LoseReply(then) => pass_on(&socket, &head, &body)?
            .read_to_end(&mut Vec::new())
            .map(|_| then()),
        Reaction::Refuse(code, message) => {
            let reason = [
                (403, "Forbidden"),
                (429, "TooManyRequests"),
                (503, "ServiceUnavailable"),
            ]
            .iter()
            .find(|(known, _)| *known == code)
            .map_or("InternalError", |(_, reason)| reason);
            let status = serde_json::json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": message}).to_string();
            write!(
                client,
                "HTTP/1.1 {code} X\r\nContent-Type: application/json\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{status}",
                status.len()
            )
        }
    }
}

fn pass_on(socket: &Path, head: &[u8], body: &[u8]) -> std::io::Result<UnixStream> {
    let mut upstream = UnixStream::connect(socket)?;
    upstream.write_all(&[&head[..head.len() - 2], b"Connection: close\r\n\r\n", body].concat())?;
    Ok(upstream)
}
