//! The language of scenarios. `docs/development.md` describes it.

use std::{str::FromStr, time::Duration};

use super::{
    cluster::{Edit, Effect, Fault, Trigger},
    manifest::{Manifest, kind, object_id},
};
use crate::{
    document::{Choices, policy::Span},
    model::{ObjectId, ObjectRef},
};

/// One line of a script.
pub enum Step {
    Run(Box<Command>, Expectation),
    Edit(Edit),
    /// It awaits the next command.
    Fault(Fault),
    /// The commands that follow use this machine's workspace.
    MoveTo(String),
    Assert(Assertion),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Deploy,
    Rollback,
    Retire,
    /// Applies the last plan that was made.
    Apply,
    Resume,
    Abort,
    Rebuild,
    Verify,
}

#[derive(Clone)]
pub struct Command {
    pub verb: Verb,
    pub manifests: Vec<Manifest>,
    pub absence_selector: Option<String>,
    pub choices: Choices,
    /// The objects that `retire` names.
    pub objects: Vec<ObjectId>,
    pub wait: bool,
    pub timeout: Duration,
    /// `--out`.
    pub only_plans: bool,
    /// `--plan` and `--lock`: the files are brought along from wherever they were made.
    pub brings_plan: bool,
    pub brings_lock: bool,
}

/// What follows `=>`. Without that, a command has to exit with 0.
pub enum Expectation {
    /// Only the checker judges.
    Any,
    Exactly {
        /// An exit code, or `crash`.
        ending: String,
        /// Each is the error's code or the receipt's outcome.
        words: Vec<String>,
        /// Each is somewhere in what the command said.
        quotes: Vec<String>,
        /// These follow `not`, and were not said.
        unsaid: Vec<String>,
    },
}

pub enum Assertion {
    /// These objects are in the cluster with this content.
    Present(Vec<Manifest>),
    Absent(Vec<ObjectId>),
    /// Exactly these, each as `OBJECT` or `OBJECT:STATE`.
    Inventory(Vec<String>),
    /// The outcome of each receipt, oldest first.
    History(Vec<String>),
    /// A field of the last receipt, by its JSON pointer.
    Receipt {
        pointer: String,
        value: String,
    },
}

impl FromStr for Step {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        let (action, expected) = line.split_once("=>").unwrap_or((line, "0"));
        let words: Vec<&str> = action.split_whitespace().collect();
        let owned = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect();
        Ok(match words[..] {
            ["on", machine] => Self::MoveTo(machine.into()),
            ["before" | "after", ..] => Self::Fault(fault(action)?),
            ["present", ref rest @ ..] => Self::Assert(Assertion::Present(each(rest, str::parse)?)),
            ["absent", ref rest @ ..] => Self::Assert(Assertion::Absent(each(rest, object_id)?)),
            ["inventory", ref rest @ ..] => Self::Assert(Assertion::Inventory(owned(rest))),
            ["receipt", pointer, value] => Self::Assert(Assertion::Receipt {
                pointer: pointer.into(),
                value: value.into(),
            }),
            ["history", ref rest @ ..] => Self::Assert(Assertion::History(owned(rest))),
            _ => match words.first().and_then(|word| verb(word)) {
                Some(verb) => {
                    Self::Run(Box::new(command(verb, &words[1..])?), expectation(expected))
                }
                None => Self::Edit(edit(&words)?),
            },
        })
    }
}

fn each<T>(words: &[&str], parse: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    words.iter().map(|word| parse(word)).collect()
}

fn verb(word: &str) -> Option<Verb> {
    Some(match word {
        "deploy" => Verb::Deploy,
        "rollback" => Verb::Rollback,
        "retire" => Verb::Retire,
        "apply" => Verb::Apply,
        "resume" => Verb::Resume,
        "abort" => Verb::Abort,
        "rebuild" => Verb::Rebuild,
        "verify" => Verb::Verify,
        _ => return None,
    })
}

fn command(verb: Verb, words: &[&str]) -> Result<Command, String> {
    let mut command = Command {
        verb,
        manifests: Vec::new(),
        absence_selector: None,
        choices: Choices::default(),
        objects: Vec::new(),
        wait: true,
        timeout: Duration::from_secs(6),
        only_plans: false,
        brings_plan: false,
        brings_lock: false,
    };
    let (choices, mut words) = (&mut command.choices, words.iter().copied());
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or_else(|| format!("{word} needs a value"));
        match word {
            "--absence" => command.absence_selector = Some(value()?.into()),
            "--adopt" => choices.adopt = true,
            "--all" => choices.retire_all = true,
            "--force-conflicts" => choices.force_conflicts = true,
            "--keep-removed" => choices.keep_removed = true,
            "--lock" => command.brings_lock = true,
            "--no-wait" => command.wait = false,
            "--orphan" => choices.orphan = true,
            "--out" => command.only_plans = true,
            "--plan" => command.brings_plan = true,
            "--replace" => choices.replace.push(reference(&object_id(value()?)?)?),
            "--retire-removed" => choices.retire_removed = true,
            "--rollback-on-failure" => choices.rollback_on_failure = true,
            "--timeout" => command.timeout = value()?.parse::<Span>()?.duration(),
            _ if verb == Verb::Deploy => command.manifests.push(word.parse()?),
            _ if verb == Verb::Retire => command.objects.push(object_id(word)?),
            _ => return Err(format!("{word} is no flag")),
        }
    }
    choices.retire = command
        .objects
        .iter()
        .map(reference)
        .collect::<Result<_, _>>()?;
    if verb == Verb::Retire || choices.retire_removed {
        // What is protected is tested on a real server.
        choices.allow_protected = each(
            &["Secret/*", "Namespace/*", "CustomResourceDefinition/*"],
            str::parse,
        )?;
    }
    Ok(command)
}

fn reference(id: &ObjectId) -> Result<ObjectRef, String> {
    id.to_string().parse()
}

fn expectation(text: &str) -> Expectation {
    let quotes = |text: &str| {
        text.split('"')
            .skip(1)
            .step_by(2)
            .map(String::from)
            .collect()
    };
    let (said, unsaid) = text.split_at(text.find(" not \"").unwrap_or(text.len()));
    let mut words = said
        .split('"')
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .map(String::from);
    match words.next().unwrap_or_default() {
        ending if ending == "any" => Expectation::Any,
        ending => Expectation::Exactly {
            ending,
            words: words.collect(),
            quotes: quotes(said),
            unsaid: quotes(unsaid),
        },
    }
}

fn edit(words: &[&str]) -> Result<Edit, String> {
    let create = |manifest: &str, owner| {
        Ok(Edit::Create {
            manifest: manifest.parse::<Manifest>()?.json(),
            owner,
        })
    };
    match *words {
        ["create", manifest] => create(manifest, None),
        ["create", manifest, "--owner", owner] => create(manifest, Some(object_id(owner)?)),
        ["patch", object] => object_id(object).map(Edit::Patch),
        ["delete", object] => object_id(object).map(Edit::Delete),
        ["delete", object, "--cascade=orphan"] => {
            object_id(object).map(Edit::DeleteLeavingDependants)
        }
        ["recreate", object] => object_id(object).map(Edit::Recreate),
        ["restore", object] => object_id(object).map(Edit::Restore),
        ["add-finalizer", object] => object_id(object).map(Edit::AddFinalizer),
        ["remove-finalizer", object] => object_id(object).map(Edit::RemoveFinalizer),
        ["damage", object] => object_id(object).map(Edit::Damage),
        ["clean-up"] => Ok(Edit::CleanUp),
        _ => Err("that is no command, edit, fault or assertion".into()),
    }
}

fn fault(text: &str) -> Result<Fault, String> {
    let (when, what) = text
        .split_once(':')
        .ok_or("a fault is written `before|after TRIGGER: EFFECT`")?;
    let when: Vec<&str> = when.split_whitespace().collect();
    let what: Vec<&str> = what.split_whitespace().collect();
    let count = |number: &str| number.parse().map_err(|_| format!("{number} is no number"));
    let trigger = match when[1..] {
        ["request", number] => Trigger::Request(count(number)?),
        ["write", number] => Trigger::Write(count(number)?),
        ["apply", object] => Trigger::Apply(object_id(object)?),
        ["delete", object] => Trigger::Delete(object_id(object)?),
        [time] => Trigger::Waited(time.parse::<Span>()?.duration()),
        _ => return Err("that is no trigger".into()),
    };
    let effect = match what[..] {
        ["crash"] => Effect::Crash,
        ["interrupt"] => Effect::Interrupt,
        ["disconnect"] => Effect::Disconnect,
        ["outage"] => Effect::Outage,
        ["forbid", short] => Effect::Forbid(kind(short)?),
        _ => Effect::Edit(edit(&what)?),
    };
    Ok(Fault {
        after: when[0] == "after",
        trigger,
        effect,
    })
}
