use std::{io::Write, os::unix::net::UnixListener, thread};

use super::*;
use crate::process::Scratch;

/// Gives these replies on one connection and closes it. Returns the requests, and whether another connection came.
fn exchange(replies: &[&str], talk: impl FnOnce(&Client)) -> (Vec<String>, bool) {
    let scratch = Scratch::new().unwrap();
    let socket = scratch.path().join("socket");
    let listener = UnixListener::bind(&socket).unwrap();
    let serve = || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let answer = |reply: &&str| {
            let mut request = String::new();
            while !request.ends_with("\r\n\r\n") {
                assert_ne!(stream.read_line(&mut request).unwrap(), 0);
            }
            let length = request
                .lines()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            stream
                .by_ref()
                .take(length.unwrap_or(0))
                .read_to_string(&mut request)
                .unwrap();
            stream.get_mut().write_all(reply.as_bytes()).unwrap();
            request
        };
        replies.iter().map(answer).collect()
    };
    let requests = thread::scope(|scope| {
        let server = scope.spawn(serve);
        talk(&Client::new(socket));
        server.join().unwrap()
    });
    listener.set_nonblocking(true).unwrap();
    (requests, listener.accept().is_ok())
}

fn request<'a>(method: Method, path: &'a str, body: Option<&'a str>) -> Request<'a> {
    let body = body.map(|text| ("application/json", text.as_bytes()));
    Request {
        method,
        path,
        accept: "application/json",
        body,
        timeout: Duration::from_secs(60),
    }
}

fn ok(body: &str) -> String {
    format!(
        "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

#[test]
fn the_longest_url_and_long_headers_fit_the_buffers() {
    let (path, warning) = (format!("/{}", "p".repeat(65_000)), "w".repeat(60_000));
    let reply =
        format!("HTTP/1.1 200 OK\r\nWarning: 299 - \"{warning}\"\r\nContent-Length: 0\r\n\r\n");
    let (requests, _) = exchange(&[&reply], |client| {
        let reply = client.send(&request(Method::Get, &path, None)).unwrap();
        assert_eq!(reply.warnings, [warning.as_str()]);
    });
    assert!(requests[0].contains(&path));
}

#[test]
fn replies_come_back_as_they_are_on_one_connection() {
    let busy = "HTTP/1.1 429 Busy\r\nRetry-After: 3\r\nWarning: 299 - \"a \\\"b\\\"\"\r\nContent-Length: 0\r\n\r\n";
    let moved = "HTTP/1.1 307 Moved\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n";
    let (requests, reconnected) = exchange(&[busy, &ok(&"x".repeat(11 << 20)), moved], |client| {
        let reply = client
            .send(&request(Method::Delete, "/a?dryRun=All", Some("{}")))
            .unwrap();
        assert_eq!(
            (reply.status, reply.retry_after),
            (429, Some(Duration::from_secs(3)))
        );
        assert_eq!(reply.warnings, [r#"a "b""#]);
        assert_eq!(
            client
                .send(&request(Method::Get, "/b", None))
                .unwrap()
                .body
                .len(),
            11 << 20
        );
        assert_eq!(
            client
                .send(&request(Method::Get, "/c", None))
                .unwrap()
                .status,
            307
        );
        assert_eq!(client.traffic().deletes, ["DELETE /a?dryRun=All 429"]);
    });
    assert!(
        requests[0].starts_with("DELETE /a?dryRun=All HTTP/1.1\r\n")
            && requests[0].ends_with("\r\n\r\n{}")
    );
    assert!(requests[0].contains("host: localhost\r\n") && !reconnected);
}

#[test]
fn a_lost_or_cut_reply_is_reported_and_never_asked_for_again() {
    let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\ncut\r\n";
    for cut in [
        "",
        "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut",
        chunked,
    ] {
        let (_, reconnected) = exchange(&[&ok(""), cut], |client| {
            client.send(&request(Method::Get, "/a", None)).unwrap();
            assert!(
                client
                    .send(&request(Method::Delete, "/a", Some("{}")))
                    .is_err(),
                "{cut}"
            );
            assert_eq!(client.traffic().deletes, ["DELETE /a unanswered"]);
        });
        assert!(!reconnected);
    }
}

#[test]
fn silence_times_out_and_an_unencoded_path_is_not_sent() {
    let scratch = Scratch::new().unwrap();
    let _silent = UnixListener::bind(scratch.path().join("socket")).unwrap();
    let client = Client::new(scratch.path().join("socket"));
    let send = |path| {
        client.send(&Request {
            timeout: Duration::from_millis(20),
            ..request(Method::Get, path, None)
        })
    };
    assert!(send("/a").unwrap_err().0.contains("in time"));
    assert!(
        send("/a#b?dryRun=All")
            .unwrap_err()
            .0
            .contains("not an encoded path")
    );
}

#[test]
fn digests_follow_bodies_and_never_those_of_secrets() {
    let digests = |path: &str, body: &str| {
        let mut traffic = None;
        exchange(&[&ok(body)], |client| {
            client
                .send(&request(Method::Patch, path, Some(body)))
                .unwrap();
            traffic = Some(client.traffic());
        });
        traffic
            .map(|traffic| (traffic.requests_digest, traffic.replies_digest))
            .unwrap()
    };
    let (plain, other) = (
        digests("/configmaps/a", "a1"),
        digests("/configmaps/a", "b1"),
    );
    assert!(plain.0 != other.0 && plain.1 != other.1);
    assert_eq!(plain, digests("/configmaps/a", "a1"));
    for path in ["/secrets/a", "/secrets?limit=1"] {
        assert_eq!(digests(path, "a"), digests(path, "b"));
    }
}

#[test]
fn a_stream_yields_its_lines_and_digests_them() {
    let reply =
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\na\nb\r\n2\r\nc\n\r\n0\r\n\r\n";
    exchange(&[reply], |client| {
        let (status, lines) = client.stream("/pods?watch=1", Box::new(())).unwrap();
        let before = client.traffic().replies_digest;
        assert_eq!(
            (status, lines.lines().map(Result::unwrap).collect()),
            (200, vec!["a".to_owned(), "bc".to_owned()])
        );
        assert_ne!(client.traffic().replies_digest, before);
    });
}
