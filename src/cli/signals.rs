//! The first signal stops dispatching. A second one, or the end of a grace period, kills what is still in flight.
//! Before a command has a cluster to finish with, a signal ends it at once. Neither way leaves a scratch folder.

use std::{
    fs,
    io::{self, IsTerminal},
    sync::{Once, OnceLock},
    thread,
    time::Duration,
};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ},
    iterator::Signals,
    low_level::emulate_default_handler,
};

use crate::{cluster::Stop, process::Scratch};

const GRACE: Duration = Duration::from_secs(10);

/// Set once signals are to stop the command in good order.
static STOP: OnceLock<Stop> = OnceLock::new();

/// From here on, a signal asks `stop` and is no longer fatal.
pub fn catch(stop: &Stop) {
    STOP.get_or_init(|| stop.clone());
    listen();
}

/// From here on, a fatal signal removes the scratch folders first.
pub fn listen() {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| {
        // `nohup` and a shell's `&` ignore these for us, and that is to hold.
        let unless_ignored = [SIGHUP, SIGQUIT]
            .into_iter()
            .filter(|signal| !is_ignored(*signal));
        if let Ok(signals) =
            Signals::new([SIGINT, SIGTERM, SIGXFSZ].into_iter().chain(unless_ignored))
        {
            thread::spawn(move || handle(signals));
        }
    });
}

fn handle(mut signals: Signals) {
    let mut is_stopping = false;
    for signal in signals.forever() {
        match (signal, STOP.get()) {
            // A file size limit is to be a failed write like any other.
            (SIGXFSZ, _) => {}
            (SIGQUIT, _) | (_, None) => {
                Scratch::remove_all_before(|| drop(emulate_default_handler(signal)))
            }
            // When a terminal closes, both the shell and the kernel may say so.
            (SIGHUP, _) if is_stopping => {}
            (_, Some(stop)) if is_stopping => stop.force(),
            (_, Some(stop)) => {
                is_stopping = true;
                stop.ask();
                thread::spawn(move || {
                    thread::sleep(GRACE);
                    stop.force();
                });
            }
        }
    }
}

/// Without `unsafe`, only Linux tells. Elsewhere we go by `nohup` taking the output off the terminal.
fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    match mask {
        Some(mask) => mask & (1 << (signal - 1)) != 0,
        None => !io::stderr().is_terminal() && !io::stdout().is_terminal(),
    }
}
