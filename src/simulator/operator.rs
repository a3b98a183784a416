//! Runs one command through the engine, as the command line would.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    rc::Rc,
    sync::{Arc, Mutex},
};

use super::{
    cluster::{Connection, Server},
    documents::{Documents, head},
    manifest::{lock, release},
    script::{Command, Verb},
};
use crate::{
    cluster::{Cluster, Rights},
    commands,
    document::{
        ClusterIdentity, Document, Kind, Lock, Pin, Plan, Receipt, Remarks, Stored,
        rollout::Evidence,
    },
    engine::{
        self, Conclusion, Diagnosis, Observer, Request, ResumeFrom, RunOptions, Session, Warn,
    },
    model::{Code, Digest, Error, ErrorKind, ObjectId, Result, locked},
    workspace::Workspace,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exit(u8),
    Crash,
    Panic,
}

/// What a command told the person who ran it.
pub struct Run {
    pub ending: Ending,
    pub error: Option<Error>,
    pub receipt: Option<Rc<Stored<Receipt>>>,

    /// `--rollback-on-failure` went on to a second ceremony.
    pub rolled_back: bool,
    /// The plan that it showed.
    pub plan: Option<Digest>,
    /// The lock that a deploy or a rollback asked for.
    pub lock: Option<Rc<Stored<Lock>>>,
    /// Its warnings, its error and its hint, and what its receipt calls unproved.
    pub said: String,
}

impl Run {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exit(0)
    }

    pub fn code(&self) -> Option<Code> {
        self.error.as_ref().map(|error| error.code)
    }
}

pub struct Operator<'a> {
    pub server: &'a Arc<Mutex<Server>>,
    pub documents: &'a mut Documents,
    /// Each machine has a workspace in it, and files are carried between machines through it.
    pub folder: &'a Path,
    pub machine: &'a str,
}

impl Operator<'_> {
    pub fn run(&mut self, command: &Command) -> Run {
        let workspace =
            Workspace::open(Some(&self.folder.join(self.machine))).expect("a workspace");
        let (screen, mut lock) = (Screen::default(), None);
        let result = catch_unwind(AssertUnwindSafe(|| {
            let session = self.connect(command, workspace.clone(), &screen)?;
            self.dispatch(command, &session, &mut lock)
        }));
        let mut said = std::mem::take(&mut *locked(&screen.warnings));
        let plan = locked(&screen.plans).last().map(Stored::digest);
        for plan in locked(&screen.plans).drain(..) {
            said.extend(plan.warnings.iter().cloned());
            self.documents.reviewed.push(plan.digest());
            self.documents.plans.insert(plan.digest(), Rc::new(plan));
        }
        self.collect_plans(&workspace);

        let mut run = Run {
            ending: Ending::Exit(0),
            error: None,
            receipt: None,

            rolled_back: false,
            plan,
            lock,
            said: String::new(),
        };
        match result {
            Ok(Ok(None)) => {}
            Ok(Ok(Some(conclusion))) => {
                let receipt = Rc::new(conclusion.receipt);
                said.extend(receipt.unproved.iter().cloned());
                self.documents
                    .receipts
                    .insert(receipt.digest(), receipt.clone());
                run.receipt = Some(receipt);

                run.rolled_back = conclusion.rollback.is_some();
                run.error = conclusion.error;
            }
            Ok(Err(error)) => run.error = Some(error),
            Err(_) if locked(self.server).client.has_crashed => run.ending = Ending::Crash,
            Err(_) => run.ending = Ending::Panic,
        }
        if let Some(error) = &run.error {
            run.ending = Ending::Exit(exit_code(error.kind));
            said.push(error.message.clone());
            said.extend(error.hint.clone());
        }
        run.said = said.join("\n");
        run
    }

    fn connect<'a>(
        &self,
        command: &Command,
        workspace: Workspace,
        observer: &'a Screen,
    ) -> Result<Session<'a>> {
        let release = release();
        let server = locked(self.server);
        let home = server
            .store
            .get(&ObjectId::of_namespace(&release.namespace))
            .expect("a home namespace");
        let pin = Pin {
            schema: Pin::SCHEMA.into(),
            context: "simulated".into(),
            access: Default::default(),
            cluster: ClusterIdentity {
                namespace: release.namespace.clone(),
                uid: home.uid.clone(),
            },
            kubectl: Digest::default(),
            kubectl_fingerprint: String::new(),
            kubectl_version: String::new(),
            probes: Default::default(),
        };
        let stop = server.client.stop.clone();
        drop(server);
        let rights = match command.verb {
            Verb::Verify => Rights::DryRun,
            _ if command.only_plans => Rights::Plan,
            _ => Rights::Write(&release),
        };
        let cluster = Cluster::connect(
            Box::new(Connection::new(self.server.clone())),
            rights,
            1,
            stop,
        )?;
        Ok(Session {
            workspace,
            pin,
            cluster,
            steps: Arc::default(),
            observer,
            inputs: Default::default(),
            find_inheritance: |_, _, _, _| Ok(None),
        })
    }

    /// `wanted` is given the lock before anything can crash.
    fn dispatch(
        &mut self,
        command: &Command,
        session: &Session<'_>,
        wanted: &mut Option<Rc<Stored<Lock>>>,
    ) -> Result<Option<Conclusion>> {
        let (release, options) = (release(), options(command));
        let kind = match command.verb {
            Verb::Deploy => {
                *wanted = Some(Rc::new(lock(
                    &command.manifests,
                    command.absence_selector.as_deref(),
                )));
                Kind::Deploy
            }
            Verb::Rollback => {
                *wanted = Some(Rc::new(
                    commands::rollback_target(session, &release, None, None)?.lock,
                ));
                Kind::Rollback
            }
            Verb::Retire => Kind::Retire,
            Verb::Apply => return self.apply(command, session, &options).map(Some),
            Verb::Resume => return self.resume(command, session, &options).map(Some),
            Verb::Abort => return engine::abort(session, &release, None, &options).map(Some),
            Verb::Rebuild => return engine::rebuild(session, &release, &options).map(Some),
            Verb::Verify => return verify(session).map(|()| None),
        };
        self.documents
            .locks
            .extend(wanted.iter().map(|lock| (lock.digest(), lock.clone())));
        let request = Request::new(kind, wanted.as_deref(), &command.choices);
        if command.only_plans {
            session
                .observer
                .review(&engine::plan(session, &release, request)?, true);
            return Ok(None);
        }
        engine::plan_and_apply(session, &release, request, &options).map(Some)
    }

    fn apply(
        &self,
        command: &Command,
        session: &Session<'_>,
        options: &RunOptions,
    ) -> Result<Conclusion> {
        let digest = self
            .documents
            .reviewed
            .last()
            .ok_or_else(|| Error::input(Code::Usage, "no plan was made"))?;
        let plan = &self.documents.plans[digest];
        engine::apply(
            session,
            plan,
            self.bring_lock(command, plan).as_deref(),
            options,
        )
    }

    fn resume(
        &mut self,
        command: &Command,
        session: &Session<'_>,
        options: &RunOptions,
    ) -> Result<Conclusion> {
        let server = locked(self.server);
        let unfinished = head(&server.store)
            .and_then(|head| self.documents.plan_holding(&head, &server.store).ok()?);
        drop(server);
        let plan = unfinished.map(|digest| &self.documents.plans[&digest]);
        let plan_file = plan
            .filter(|_| command.brings_plan)
            .map(|plan| self.carry(plan));
        let lock_file = plan.and_then(|plan| self.bring_lock(command, plan));
        let from = ResumeFrom {
            ceremony: None,
            plan: plan_file.as_deref(),
            lock: lock_file.as_deref(),
        };
        engine::resume(session, &release(), &from, options)
    }

    fn bring_lock(&self, command: &Command, plan: &Plan) -> Option<PathBuf> {
        let wanted = plan.lock.as_ref()?;
        command
            .brings_lock
            .then(|| self.carry(&self.documents.locks[&wanted.digest]))
    }

    fn carry<T: Document>(&self, document: &Stored<T>) -> PathBuf {
        let path = self.folder.join(format!("carried.{}", T::NOUN));
        std::fs::write(&path, document.bytes()).expect("room for a file");
        path
    }

    /// The plan of an automatic rollback is shown to nobody, but it is kept.
    fn collect_plans(&mut self, workspace: &Workspace) {
        if self
            .documents
            .plans
            .values()
            .all(|plan| plan.fallback.is_none())
        {
            return;
        }
        for digest in workspace.digests::<Plan>().expect("a readable workspace") {
            let read = || {
                Rc::new(
                    workspace
                        .find(digest)
                        .expect("a sound plan")
                        .expect("a listed plan"),
                )
            };
            self.documents.plans.entry(digest).or_insert_with(read);
        }
    }
}

fn options(command: &Command) -> RunOptions {
    RunOptions {
        full: false,
        commit: None,
        checkout: None,
        timeout: command.timeout,
        wait: command.wait,
        lease_seconds: 15,
        ask: false,
        break_glass: None,
        approvals: Vec::new(),
        index: None,
        earlier: Vec::new(),
        signer: None,
        remarks: Remarks {
            reason: (command.verb == Verb::Abort).then(|| "it died".into()),
            ..Remarks::default()
        },
    }
}

fn verify(session: &Session<'_>) -> Result<()> {
    let found = commands::verify(session, &release(), &commands::VerifyOptions::default())?;
    found
        .notes
        .iter()
        .for_each(|note| session.observer.warn(note));
    if found.is_sound() {
        return Ok(());
    }
    let drift = found
        .drift
        .iter()
        .map(|drifted| format!("{} has drifted", drifted.object));
    Err(Error::finding(
        Code::VerifyFailed,
        drift
            .chain(found.problems.clone())
            .collect::<Vec<_>>()
            .join("\n"),
    ))
}

fn exit_code(kind: ErrorKind) -> u8 {
    match kind {
        ErrorKind::Finding => 1,
        ErrorKind::Input => 2,
        ErrorKind::Refused => 3,
        ErrorKind::Failed => 4,
        ErrorKind::Unfinished => 5,
    }
}

#[derive(Default)]
struct Screen {
    warnings: Mutex<Vec<String>>,
    plans: Mutex<Vec<Stored<Plan>>>,
}

impl Warn for Screen {
    fn warn(&self, text: &str) {
        locked(&self.warnings).push(text.into());
    }
}

impl Observer for Screen {
    fn note(&self, _: &str) {}

    fn rollouts(&self, _: &[Evidence]) {}

    fn diagnosis(&self, _: &Diagnosis) {}

    fn review(&self, plan: &Stored<Plan>, _: bool) {
        locked(&self.plans).push(plan.clone());
    }

    fn confirm(&self, question: &str) -> Result<bool> {
        panic!("consent was given beforehand, and the engine asked: {question}")
    }
}
