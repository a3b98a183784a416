//! Becomes the program that `PROGRAM` named when this was compiled. `mod.rs` says why.

use std::{env, os::unix::process::CommandExt, process::Command};

fn main() {
    let mut arguments = env::args_os();
    let name = arguments.next().unwrap();
    let error = Command::new(env!("PROGRAM")).arg0(name).args(arguments).exec();
    panic!("the program did not start: {error}");
}
