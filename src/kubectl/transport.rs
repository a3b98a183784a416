//! Lets ureq speak to one unix socket, and to nothing else.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::SocketAddr,
    os::unix::net::UnixStream,
    path::PathBuf,
    time::{Duration, Instant},
};

use ureq::{
    Agent,
    config::Config,
    http::Uri,
    unversioned::{
        resolver::{ResolvedSocketAddrs, Resolver},
        transport::{Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport},
    },
};

const KEPT_CONNECTIONS: usize = 64;
/// Each connection fills two buffers with zeros. They need hold no more than the longest URL, or a reply's headers.
const BUFFER_BYTES: usize = 65 * 1024;

pub(super) fn agent(socket: PathBuf) -> Agent {
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .user_agent(concat!("kubectl-ceremony/", env!("CARGO_PKG_VERSION")))
        .max_response_header_size(1 << 20)
        .input_buffer_size(BUFFER_BYTES)
        .output_buffer_size(BUFFER_BYTES)
        .max_idle_connections(KEPT_CONNECTIONS)
        .max_idle_connections_per_host(KEPT_CONNECTIONS)
        .build();
    Agent::with_parts(config, Socket(socket), NoLookup)
}

#[derive(Debug)]
struct NoLookup;

impl Resolver for NoLookup {
    /// ureq wants an address. The connector ignores it.
    fn resolve(
        &self,
        _: &Uri,
        _: &Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut addresses = self.empty();
        addresses.push(SocketAddr::from(([0, 0, 0, 0], 0)));
        Ok(addresses)
    }
}

#[derive(Debug)]
struct Socket(PathBuf);

impl Connector for Socket {
    type Out = Connection;

    fn connect(
        &self,
        details: &ConnectionDetails,
        _: Option<()>,
    ) -> Result<Option<Connection>, ureq::Error> {
        let buffers = LazyBuffers::new(
            details.config.input_buffer_size(),
            details.config.output_buffer_size(),
        );
        Ok(Some(Connection {
            stream: UnixStream::connect(&self.0)?,
            buffers,
        }))
    }
}

#[derive(Debug)]
struct Connection {
    stream: UnixStream,
    buffers: LazyBuffers,
}

impl Transport for Connection {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream
            .set_write_timeout(remaining(timeout, Instant::now())?)?;
        let output = self
            .buffers
            .output()
            .get(..amount)
            .ok_or(io::Error::from(ErrorKind::InvalidInput))?;
        self.stream
            .write_all(output)
            .map_err(|cause| failure(cause, timeout))
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        let began = Instant::now();
        loop {
            // macOS refuses this once the peer has closed, when the read cannot block and may still find data.
            let _ = self.stream.set_read_timeout(remaining(timeout, began)?);
            match self.stream.read(self.buffers.input_append_buf()) {
                Ok(amount) => {
                    self.buffers.input_appended(amount);
                    return Ok(amount > 0);
                }
                // A read with a timeout is not restarted after a signal, and every child's end is one.
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(failure(cause, timeout)),
            }
        }
    }

    fn is_open(&mut self) -> bool {
        self.stream.set_nonblocking(true).is_ok()
            && self
                .stream
                .read(&mut [0])
                .is_err_and(|cause| cause.kind() == ErrorKind::WouldBlock)
            && self.stream.set_nonblocking(false).is_ok()
    }
}

fn remaining(timeout: NextTimeout, since: Instant) -> Result<Option<Duration>, ureq::Error> {
    if timeout.after.is_not_happening() {
        return Ok(None);
    }
    let left = timeout.after.saturating_sub(since.elapsed());
    if left.is_zero() {
        Err(ureq::Error::Timeout(timeout.reason))
    } else {
        Ok(Some(left))
    }
}

fn failure(cause: io::Error, timeout: NextTimeout) -> ureq::Error {
    match cause.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => ureq::Error::Timeout(timeout.reason),
        _ => cause.into(),
    }
}
