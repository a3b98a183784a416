//! A list whose `continue` token has expired starts again.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use super::*;

/// Stands in front of the relay, cuts every list into pages of two, and lets a token expire when asked.
struct Pager {
    /// The collection whose next `continue` token is answered with a 410.
    expiring: Arc<Mutex<Option<&'static str>>>,
    _relay: Relay,
}

impl Pager {
    fn with_lab() -> (Self, Arc<Lab>) {
        let (relay, lab) = Relay::with_lab();
        let (listener, expiring) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::default());
        let mut upstream = String::new();
        lab.edit_kubeconfig(|config| {
            let server = &mut config["clusters"][0]["cluster"]["server"];
            upstream = server.as_str().unwrap().replace("http://", "");
            *server = json!(format!("http://{}", listener.local_addr().unwrap()));
        });
        let pager = Self {
            expiring: Arc::clone(&expiring),
            _relay: relay,
        };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (upstream, expiring) = (upstream.clone(), Arc::clone(&expiring));
                thread::spawn(move || serve(client, &upstream, &expiring));
            }
        });
        lab.ok(&format!(
            "init --repin --kubectl {}",
            program("kubectl").display()
        ));
        (pager, lab)
    }

    #[track_caller]
    fn expiring_once<T>(&self, collection: &'static str, work: impl FnOnce() -> T) -> T {
        *self.expiring.lock().unwrap() = Some(collection);
        let result = work();
        assert!(
            self.expiring.lock().unwrap().is_none(),
            "no second page of {collection} was asked for"
        );
        result
    }
}

/// The relay ends each connection after one answer, so only the first line is a request line.
fn serve(mut client: TcpStream, upstream: &str, expiring: &Mutex<Option<&str>>) -> io::Result<()> {
    let (mut reader, mut request) = (BufReader::new(client.try_clone()?), String::new());
    reader.read_line(&mut request)?;
    let continues = |collection: &mut &str| {
        request.contains(&format!("/{collection}?")) && request.contains("continue=")
    };
    if expiring.lock().unwrap().take_if(continues).is_some() {
        reader.lines().map_while(Result::ok).find(String::is_empty);
        let status = json!({
            "kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 410, "reason": "Expired",
            "message": "The provided continue parameter is too old to display a consistent list result.",
        });
        return write!(
            client,
            "HTTP/1.1 410 Gone\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n{status}"
        );
    }
    let mut server = TcpStream::connect(upstream)?;
    server.write_all(request.replace("limit=500", "limit=2").as_bytes())?;
    let mut towards_server = server.try_clone()?;
    thread::spawn(move || io::copy(&mut reader, &mut towards_server));
    io::copy(&mut server, &mut client)?;
    client.shutdown(std::net::Shutdown::Both)
}

#[test]
fn an_expired_token_among_the_records_does_not_stop_a_deploy() {
    let (pager, lab) = Pager::with_lab();
    for value in ["1", "2"] {
        lab.deploy(&configmap("a", value), "").exits(0);
    }
    pager
        .expiring_once("configmaps", || lab.deploy(&configmap("a", "3"), ""))
        .exits(0);
}

#[test]
fn an_expired_token_neither_hides_nor_repeats_a_dependant() {
    let (pager, lab) = Pager::with_lab();
    install(&lab, &configmap("owner", "1"), "").exits(0);
    let (owner, names) = (lab.get("cm/owner"), ["a", "b", "c"]);
    lab.kubectl_with(
        "create -f -",
        &names
            .map(|name| owned_by(&secret(name, "1"), &owner))
            .concat(),
    );
    let plan = pager.expiring_once("secrets", || {
        lab.json("retire web cm/owner --out owner.plan")
    });
    let dependants = plan["retirements"][0]["dependants"]
        .as_array()
        .into_iter()
        .flatten();
    let shown: Vec<&str> = dependants
        .map(|seen| seen["object"].as_str().unwrap())
        .collect();
    assert_eq!(
        shown,
        names.map(|name| format!("{}/Secret/{name}", lab.namespace)),
        "{}",
        plan["warnings"]
    );
    assert_eq!(plan["warnings"], json!([]));
}
