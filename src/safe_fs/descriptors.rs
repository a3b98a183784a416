//! Running out of file descriptors, which can make any file, socket or child fail.

use std::fmt::Display;

pub const RAISE_THE_LIMIT: &str =
    "raise the limit on open files (`ulimit -n 4096`), or lower --concurrency";

/// It goes by the system's words, because that is all that a child process or a proxy passes on.
pub fn out_of_descriptors(cause: &impl Display) -> bool {
    let cause = cause.to_string().to_lowercase();
    // The second is musl's wording.
    cause.contains("too many open files") || cause.contains("no file descriptors available")
}

/// The next step after `cause`: the usual one, unless the real trouble is the limit on open files.
pub fn hint_for<'a>(cause: &impl Display, usual: &'a str) -> &'a str {
    if out_of_descriptors(cause) {
        RAISE_THE_LIMIT
    } else {
        usual
    }
}
