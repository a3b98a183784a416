//! The first signal stops dispatching. A second one, or the end of a grace period, kills what is still in flight.

use std::{sync::Once, thread, time::Duration};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ},
    iterator::Signals,
};

use crate::cluster::Stop;

const GRACE: Duration = Duration::from_secs(10);

pub fn catch(stop: &Stop) {
    static CAUGHT: Once = Once::new();
    CAUGHT.call_once(|| {
        // Under `nohup` a hang-up is meant to be ignored, and there is then no terminal.
        let hang_up = crate::render::Terminal::is_interactive().then_some(SIGHUP);
        let Ok(mut signals) = Signals::new([SIGINT, SIGTERM, SIGXFSZ].into_iter().chain(hang_up)) else { return };
        let stop = stop.clone();
        thread::spawn(move || {
            // A file size limit is to be a failed write like any other.
            let mut signals = signals.forever().filter(|signal| *signal != SIGXFSZ);
            signals.next();
            stop.ask();
            let impatient = stop.clone();
            thread::spawn(move || {
                thread::sleep(GRACE);
                impatient.force();
            });
            signals.for_each(|_| stop.force());
        });
    });
}
