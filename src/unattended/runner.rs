//! One run of one command file, and the checks that its parts belong together.

use std::{path::Path, time::Duration};

use crate::{
    cluster::{Rights, Stop},
    document::Kind,
    engine::{FindInheritance, Observer, RunOptions, Session},
    model::{Code, Digest, Error, Result},
    workspace::{Inputs, PinnedContext},
};

pub struct Runner<'a> {
    /// Of the command file.
    pub command: Digest,
    /// The files that have been read so far.
    pub inputs: Inputs,
    pub observer: &'a dyn Observer,
    pub stop: &'a Stop,
    pub find_inheritance: FindInheritance,
}

impl<'a> Runner<'a> {
    /// To be called once every input has been read.
    pub fn connect(
        &self,
        pinned_context: PinnedContext,
        rights: Rights<'_>,
    ) -> Result<Session<'a>> {
        let mut session = Session::connect(
            pinned_context,
            rights,
            self.observer,
            self.stop,
            self.find_inheritance,
        )?;
        session.inputs = self.inputs.clone();
        Ok(session)
    }
}

/// A command file is its own consent.
pub fn unasked() -> RunOptions {
    RunOptions {
        timeout: Duration::from_secs(300),
        wait: true,
        lease_seconds: 30,
        ask: false,
        full: false,
        commit: None,
        checkout: None,
        break_glass: None,
        approvals: Vec::new(),
        index: None,
        earlier: Vec::new(),
        signer: None,
        remarks: Default::default(),
    }
}

/// The folder may be reached through links, as `/tmp` is on macOS. The file itself may not be one.
pub fn in_real_folder(path: &Path) -> Result<std::path::PathBuf> {
    let missing = |cause: std::io::Error| {
        Error::input(
            Code::FileMissing,
            format!("cannot find the folder of {}: {cause}", path.display()),
        )
        .hint("check the path")
    };
    let path = std::path::absolute(path).map_err(missing)?;
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) => Ok(folder.canonicalize().map_err(missing)?.join(name)),
        None => Err(Error::input(
            Code::Usage,
            format!("{} does not name a file", path.display()),
        )
        .hint("check the path")),
    }
}

pub fn check_kind(noun: &str, kind: Kind, retirement: bool) -> Result<()> {
    let (is, wanted) = if retirement {
        ("deployment", "retirement")
    } else {
        ("retirement", "deployment")
    };
    require(
        (kind == Kind::Retire) == retirement,
        format!("the {noun} is of a {is}, and the operation of a {wanted}"),
    )
}

/// For a command whose parts do not belong together.
pub fn require(holds: bool, otherwise: impl Into<String>) -> Result<()> {
    if holds {
        return Ok(());
    }
    Err(Error::refused(Code::CommandMismatch, otherwise)
        .hint("make the command file again, from one preflight"))
}
