//! Holding, killing and inspecting a running ceremony from outside.

use std::{
    collections::BTreeMap,
    fs,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
};

use nix::sys::signal::{Signal, kill};
use serde_json::Value;

use crate::support::*;

/// Keeps one request from the server until it is dropped.
pub struct Hold {
    reached: Arc<AtomicBool>,
    _release: mpsc::Sender<()>,
}

impl Hold {
    pub fn first(relay: &Relay, wanted: impl Fn(&Call) -> bool + Send + Sync + 'static) -> Self {
        let (release, released) = mpsc::channel();
        let wait = move || released.recv().map_or(Reaction::Pass, |()| Reaction::Pass);
        Self {
            reached: relay.once(wanted, wait),
            _release: release,
        }
    }

    pub fn reached(&self) {
        wait_until("the request is held", || self.reached.load(SeqCst));
    }
}

pub struct Child {
    pub argv: Vec<String>,
    pub environment: Vec<String>,
    pub program: String,
    pub folder: std::path::PathBuf,
}

/// Every process that works in this lab's scratch folders, whoever its parent is by now.
pub fn children(lab: &Lab) -> Vec<Child> {
    let child = |process: std::path::PathBuf| {
        let folder = fs::read_link(process.join("cwd"))
            .ok()
            .filter(|folder| folder.starts_with(lab.path("tmp")))?;
        let strings = |name| {
            Some(
                String::from_utf8_lossy(&fs::read(process.join(name)).ok()?)
                    .split_terminator('\0')
                    .map(String::from)
                    .collect(),
            )
        };
        let program = fs::read_link(process.join("exe"))
            .ok()?
            .display()
            .to_string();
        Some(Child {
            argv: strings("cmdline")?,
            environment: strings("environ")?,
            program,
            folder,
        })
    };
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| child(entry.path()))
        .collect()
}

/// Runs `line` and kills it with SIGKILL at a request, before or after the server has taken that.
/// Returns whether it got that far.
pub fn kill_at(
    relay: &Relay,
    lab: &Lab,
    line: &str,
    after: bool,
    wanted: impl Fn(&Call) -> bool + Send + Sync + 'static,
) -> bool {
    let (pid, dead) = (Arc::new(OnceLock::new()), Arc::new(AtomicBool::new(false)));
    let (victim, flag) = (pid.clone(), dead.clone());
    relay.rule(move |call| {
        // A child that has not yet been told of its parent's death gets nothing more through.
        if flag.load(SeqCst) {
            return Reaction::Drop;
        }
        if !wanted(call) {
            return Reaction::Pass;
        }
        flag.store(true, SeqCst);
        let victim = *victim.wait();
        let strike = move || kill(victim, Signal::SIGKILL).unwrap();
        if after {
            return Reaction::LoseReply(Box::new(strike));
        }
        strike();
        Reaction::Drop
    });
    let running = lab.start(line);
    pid.set(running.pid()).unwrap();
    let run = running.wait();
    wait_until("no child is left", || children(lab).is_empty());
    relay.pass_all();
    assert_eq!(
        run.code,
        if dead.load(SeqCst) { None } else { Some(0) },
        "{run}"
    );
    dead.load(SeqCst)
}

/// Picks the write with this index, counting from 0. Storing a plan or a lock does not count.
pub fn nth_write(index: usize) -> impl Fn(&Call) -> bool + Send + Sync {
    let count = AtomicUsize::new(0);
    move |call| {
        call.is_write() && !call.writes("POST", "/secrets") && count.fetch_add(1, SeqCst) == index
    }
}

/// The release's ConfigMaps, Secrets and Deployments in the cluster, after checking that they are the receipt's inventory.
#[track_caller]
pub fn live_objects_as_inventoried(lab: &Lab, release: &str, receipt: &Value) -> Vec<Value> {
    let (all, manager) = (
        lab.get("cm,secret,deployment"),
        format!("ceremony:{}/{release}", lab.namespace),
    );
    let is_ours = |object: &&Value| {
        object["metadata"]["managedFields"]
            .as_array()
            .is_some_and(|all| all.iter().any(|entry| entry["manager"] == manager))
    };
    let live: Vec<Value> = all["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(is_ours)
        .cloned()
        .collect();
    let by_uid = |uid: &Value, name: &Value| {
        (
            uid.to_string(),
            name.as_str()
                .unwrap()
                .rsplit('/')
                .next()
                .unwrap()
                .to_owned(),
        )
    };
    let listed: BTreeMap<_, _> = receipt["inventory"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|entry| by_uid(&entry["uid"], &entry["object"]))
        .collect();
    assert_eq!(
        listed,
        live.iter()
            .map(|object| by_uid(&object["metadata"]["uid"], &object["metadata"]["name"]))
            .collect()
    );
    live
}

/// Ends a killed ceremony with `resume`, or with the `apply` that it names if the ceremony never began.
#[track_caller]
pub fn resume(lab: &Lab, release: &str) -> Value {
    let run = lab.run(&format!("resume {release} -o json"));
    let answer = run.json();
    if answer["error"]["code"] != "never_began" {
        return run.exits(0).json();
    }
    let hint = answer["error"]["hint"].as_str().unwrap();
    lab.json(&format!(
        "{} --yes",
        hint.trim_start_matches("run `kubectl ceremony ")
            .trim_end_matches('`')
    ))
}
