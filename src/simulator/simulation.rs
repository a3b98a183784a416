//! One cluster and its operators' machines, taken through a script line by line.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::Value;
use tempfile::TempDir;

use super::{
    checker::{self, Checker, Violation, require},
    cluster::{Fault, Server},
    documents::{Documents, head},
    manifest::{Manifest, release, short_name},
    operator::{Ending, Operator, Run},
    script::{Assertion, Command, Expectation, Step, Verb},
};
use crate::{
    document::State,
    model::{Json, locked, word},
    project::{self, Progress},
};

const EXPECTED: &str = "the script's expectations hold";

pub struct Simulation {
    server: Arc<Mutex<Server>>,
    documents: Documents,
    checker: Checker,
    folder: TempDir,
    machine: String,
    /// They await the next command.
    faults: Vec<Fault>,
    /// What the last deploy asked for.
    pub manifests: Vec<Manifest>,
    /// Each line so far, with how it really ended.
    pub transcript: Vec<String>,
    /// How many faults have struck.
    pub faults_struck: usize,
}

impl Simulation {
    pub fn new() -> Self {
        Self {
            server: Arc::new(Mutex::new(Server::new(&release()))),
            documents: Documents::default(),
            checker: Checker::default(),
            folder: temporary_folder(),
            machine: "laptop".into(),
            faults: Vec::new(),
            manifests: Vec::new(),
            transcript: Vec::new(),
            faults_struck: 0,
        }
    }

    /// A copy that goes its own way. The journals are copies, so no ceremony may be unfinished.
    pub fn fork(&self) -> Self {
        let folder = temporary_folder();
        copy_contents(self.folder.path(), folder.path()).expect("room for a workspace");
        Self {
            server: Arc::new(Mutex::new(locked(&self.server).clone())),
            documents: self.documents.clone(),
            checker: self.checker.clone(),
            folder,
            machine: self.machine.clone(),
            faults: self.faults.clone(),
            manifests: self.manifests.clone(),
            transcript: self.transcript.clone(),
            faults_struck: self.faults_struck,
        }
    }

    /// Returns how the line ended, if it is a command.
    pub fn play(&mut self, line: &str) -> Result<Option<Run>, Violation> {
        let step: Step = line
            .parse()
            .unwrap_or_else(|why| panic!("cannot read `{line}`: {why}"));
        self.transcript
            .push(line.split("=>").next().unwrap_or_default().trim().into());
        let mut run = None;
        match step {
            Step::Run(command, expected) => run = Some(self.run(&command, &expected)?),
            Step::Edit(edit) => edit.make(&mut locked(&self.server).store),
            Step::Fault(fault) => self.faults.push(fault),
            Step::MoveTo(machine) => self.machine = machine,
            Step::Assert(assertion) => self.assert(&assertion)?,
        }
        locked(&self.server).pass_time(Duration::from_secs(1));
        Ok(run)
    }

    /// Forgets the faults that no command has met.
    pub fn disarm(&mut self) {
        self.faults.clear();
    }

    pub fn generation(&self) -> u64 {
        head(&locked(&self.server).store).map_or(0, |head| head.generation)
    }

    /// Where a project would find it.
    pub fn progress_of_the_last_plan(&mut self) -> crate::model::Result<Progress> {
        let (store, documents) = (&locked(&self.server).store, &mut self.documents);
        let (head, chain) = (head(store), documents.chain(store).expect("a whole chain"));
        let holding = head
            .as_ref()
            .and_then(|head| documents.plan_holding(head, store).ok()?);
        let plan = &documents.plans[documents.reviewed.last().expect("a plan")];
        project::progress_of(
            plan,
            head.as_ref(),
            chain.last().map(|last| &***last),
            holding,
        )
    }

    pub fn audit(&mut self) -> Result<(), Violation> {
        checker::audit(
            &locked(&self.server).store,
            &mut self.documents,
            &self.folder.path().join("export"),
        )
    }

    fn run(&mut self, command: &Command, expected: &Expectation) -> Result<Run, Violation> {
        if command.verb == Verb::Deploy {
            self.manifests.clone_from(&command.manifests);
        }
        let armed = self.faults.len();
        locked(&self.server).begin_command(std::mem::take(&mut self.faults));
        let (folder, machine) = (self.folder.path(), &self.machine);
        let run = Operator {
            server: &self.server,
            documents: &mut self.documents,
            folder,
            machine,
        }
        .run(command);

        let ending = match run.ending {
            Ending::Exit(code) => code.to_string(),
            Ending::Crash => "crash".into(),
            Ending::Panic => "panic".into(),
        };
        let outcome = run.receipt.as_ref().map(|receipt| word(&receipt.outcome));
        let words: Vec<String> = run
            .code()
            .map(|code| word(&code))
            .into_iter()
            .chain(outcome)
            .collect();
        if let Some(line) = self.transcript.last_mut() {
            *line = format!("{line} => {ending} {}", words.join(" "))
                .trim_end()
                .into();
        }
        self.transcript
            .extend(run.said.lines().map(|line| format!("    # {line}")));

        let server = locked(&self.server);
        self.faults_struck += armed - server.client.faults.len();
        self.checker
            .judge(command, &run, &server, &mut self.documents)?;
        if let Expectation::Exactly {
            ending: wanted,
            words: wanted_words,
            quotes,
            unsaid,
        } = expected
        {
            require(server.client.faults.is_empty(), EXPECTED, || {
                "a fault never struck".into()
            })?;
            require(ending == *wanted, EXPECTED, || {
                format!("it should have ended with {wanted}")
            })?;
            for wanted in wanted_words {
                require(words.contains(wanted), EXPECTED, || {
                    format!("it should have ended with {wanted}")
                })?;
            }
            for quote in unsaid {
                require(!run.said.contains(quote), EXPECTED, || {
                    format!("it should not have said {quote:?}")
                })?;
            }
            for quote in quotes {
                require(run.said.contains(quote), EXPECTED, || {
                    format!("it should have said {quote:?}")
                })?;
            }
        }
        Ok(run)
    }

    fn assert(&mut self, assertion: &Assertion) -> Result<(), Violation> {
        let store = &locked(&self.server).store;
        let chain = self.documents.chain(store).map_err(|detail| Violation {
            promise: EXPECTED,
            detail,
        })?;
        match assertion {
            Assertion::Present(manifests) => manifests.iter().try_for_each(|wanted| {
                let revision = store
                    .get(&wanted.id)
                    .and_then(|live| live.body.label("revision"));
                require(revision == Some(&wanted.revision), EXPECTED, || {
                    format!("{} has revision {revision:?}", wanted.id)
                })
            }),
            Assertion::Absent(ids) => ids.iter().try_for_each(|id| {
                require(store.get(id).is_none(), EXPECTED, || {
                    format!("{id} is there")
                })
            }),
            Assertion::Inventory(wanted) => {
                let entries = chain
                    .last()
                    .into_iter()
                    .flat_map(|receipt| &receipt.inventory);
                let listed: Vec<String> = entries
                    .map(|entry| match entry.state {
                        State::Active => short_name(&entry.object),
                        state => format!("{}:{}", short_name(&entry.object), word(&state)),
                    })
                    .collect();
                let is_same = listed.len() == wanted.len()
                    && wanted.iter().all(|entry| listed.contains(entry));
                require(is_same, EXPECTED, || {
                    format!("the inventory is: {}", listed.join(" "))
                })
            }
            Assertion::Receipt { pointer, value } => {
                let receipt = chain
                    .last()
                    .and_then(|last| serde_json::from_slice::<Value>(last.bytes()).ok());
                let found = receipt.unwrap_or_default().at(pointer).to_string();
                require(found.trim_matches('"') == value, EXPECTED, || {
                    format!("{pointer} is {found}")
                })
            }
            Assertion::History(wanted) => {
                let outcomes: Vec<String> =
                    chain.iter().map(|receipt| word(&receipt.outcome)).collect();
                require(outcomes == *wanted, EXPECTED, || {
                    format!("the history is: {}", outcomes.join(" "))
                })
            }
        }
    }
}

/// A workspace syncs every file, which costs nothing in memory.
fn temporary_folder() -> TempDir {
    let memory = Path::new("/dev/shm");
    let folder = if memory.is_dir() {
        tempfile::tempdir_in(memory)
    } else {
        tempfile::tempdir()
    };
    folder.expect("a temporary folder")
}

fn copy_contents(from: &Path, to: &Path) -> io::Result<()> {
    for entry in from.read_dir()? {
        let entry = entry?;
        let copy = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            DirBuilder::new().mode(0o700).create(&copy)?;
            copy_contents(&entry.path(), &copy)?;
        } else {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}
