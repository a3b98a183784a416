//! The errors for a file that cannot be read or written.

use std::{io, path::Path};

use super::descriptors::hint_for;
use crate::model::{Code, Error};

pub fn unreadable(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => Error::input(
            Code::FileMissing,
            format!("{} does not exist", path.display()),
        )
        .hint("check the path"),
        _ => Error::input(
            Code::FileUnreadable,
            format!("cannot read {}: {cause}", path.display()),
        )
        .hint(hint_for(&cause, "check the path and its permissions")),
    }
}

pub fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::input(
        Code::FileUnwritable,
        format!("cannot write {}: {cause}", path.display()),
    )
    .hint(hint_for(
        &cause,
        "check that the folder exists, is writable and has free space",
    ))
}
