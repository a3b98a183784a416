//! Becomes the kubectl that `KUBECTL` named when this was compiled. `mod.rs` says why.

use std::{env, os::unix::process::CommandExt, process::Command};

fn main() {
    let mut arguments = env::args_os();
    let name = arguments.next().unwrap();
    let error = Command::new(env!("KUBECTL")).arg0(name).args(arguments).exec();
    panic!("kubectl did not start: {error}");
}
