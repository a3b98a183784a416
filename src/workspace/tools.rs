//! The programs other than kubectl that a workspace pins, and running them.

use std::{collections::BTreeMap, env, ffi::OsString, sync::Arc};

use super::Workspace;
use crate::{
    document::{Document, Pin, Stored, ToolPin},
    model::{Code, Error, Result, limits},
    process::{
        Child, Finished, Handover, Invocation, Launch, PinnedProgram, Runner, Scratch, StepSink,
        Stream,
    },
};

/// A pinned program, verified and ready to run.
pub struct Tool {
    pub pin: ToolPin,
    program: PinnedProgram,
    runner: Runner,
}

impl Workspace {
    pub fn tool_pin(&self, name: &str) -> Result<Option<ToolPin>> {
        let Some(folder) = self.existing_subfolder(Pin::NOUN)? else {
            return Ok(None);
        };
        let Some(bytes) = folder.read(&file_name(name), limits::MIB)? else {
            return Ok(None);
        };
        let pin = Stored::<ToolPin>::parse(bytes).map_err(|error| error.hint(pin_again(name)))?;
        Ok(Some(ToolPin::clone(&pin)))
    }

    pub fn keep_tool_pin(&self, pin: &Stored<ToolPin>) -> Result<()> {
        self.subfolder(Pin::NOUN)?
            .replace(&file_name(&pin.name), pin.bytes())
            .map(drop)
    }

    pub fn tool(&self, name: &str, sink: Arc<dyn StepSink>) -> Result<Tool> {
        let pin = self.tool_pin(name)?.ok_or_else(|| {
            Error::refused(
                Code::Unpinned,
                format!("{name} is not pinned in this workspace"),
            )
            .hint(format!("run `kubectl ceremony init --tool {name}`"))
        })?;
        Tool::new(self, pin, sink)
    }
}

fn file_name(tool: &str) -> String {
    format!("{tool}.json")
}

fn pin_again(name: &str) -> String {
    format!("find out why, then run `kubectl ceremony init --repin --tool {name}`")
}

impl Tool {
    /// The workspace must have a copy of the program.
    pub fn new(workspace: &Workspace, pin: ToolPin, sink: Arc<dyn StepSink>) -> Result<Self> {
        let program = PinnedProgram::verify_once(
            &workspace.program(pin.digest)?,
            &pin.digest,
            &pin.fingerprint,
        )
        .map_err(|error| {
            error
                .about(format!("the pinned {}", pin.name))
                .hint(pin_again(&pin.name))
        })?;
        Ok(Self {
            pin,
            program,
            runner: Runner::new(sink)?,
        })
    }

    pub fn program(&self) -> PinnedProgram {
        self.program.clone()
    }

    /// The caller's values of the `usual` variables and of those that the pin names.
    pub fn variables(&self, usual: &[&str]) -> BTreeMap<String, OsString> {
        let names = usual
            .iter()
            .copied()
            .chain(self.pin.env.iter().map(String::as_str));
        names
            .filter_map(|name| Some((name.into(), env::var_os(name)?)))
            .collect()
    }

    /// A private folder that goes when the tool does. It is the program's home, unless `variables` has another.
    pub fn scratch(&self) -> &Arc<Scratch> {
        self.runner.scratch()
    }

    /// With a kubeconfig it runs in the scratch folder, and otherwise in the caller's.
    pub fn run(
        &self,
        variables: BTreeMap<String, OsString>,
        kubeconfig: Option<&Handover>,
        invocation: &Invocation<'_>,
    ) -> Result<Finished> {
        self.runner
            .run(&self.launch(variables, kubeconfig), invocation)
    }

    pub fn stream(
        &self,
        variables: BTreeMap<String, OsString>,
        args: &[String],
        stream: Stream,
    ) -> Result<Child> {
        self.runner
            .stream(&self.launch(variables, None), args, stream)
    }

    fn launch<'a>(
        &'a self,
        variables: BTreeMap<String, OsString>,
        kubeconfig: Option<&'a Handover>,
    ) -> Launch<'a> {
        Launch {
            program: &self.program,
            name: &self.pin.name,
            variables,
            kubeconfig,
            in_scratch: kubeconfig.is_some(),
            may_have_children: true,
        }
    }
}
