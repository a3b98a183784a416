//! Progress and questions on stderr: a live display on a terminal, and elsewhere plain lines when something changes.

use std::{
    collections::HashMap,
    io::{IsTerminal, Write},
    sync::{Mutex, MutexGuard, PoisonError, mpsc},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};

use super::{Page, Tone, page::escape, plan, receipt::verdict_tone};
use crate::{
    ceremony::{Diagnosis, Observer},
    cluster::Stop,
    document::{
        Plan, Stored,
        rollout::{Evidence, Verdict},
    },
    model::{ObjectId, Result},
};

const LIVE_LINES: usize = 8;

#[derive(Default)]
pub struct Terminal {
    pub stop: Stop,
    shown: Mutex<Shown>,
}

#[derive(Default)]
struct Shown {
    spinner: Option<ProgressBar>,
    summaries: HashMap<ObjectId, String>,
}

impl Terminal {
    pub fn is_interactive() -> bool {
        std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
    }

    fn shown(&self) -> MutexGuard<'_, Shown> {
        self.shown.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the live display down.
    pub fn clear(&self) {
        self.shown().spinner.take().inspect(|spinner| spinner.finish_and_clear());
    }

    /// A closed stderr must not stop a ceremony, so errors are dropped.
    pub fn print(&self, page: &Page) {
        self.clear();
        anstream::stderr().lock().write_all(page.as_str().as_bytes()).ok();
    }

    fn say(&self, tone: Tone, label: &str, text: &str) {
        let mut page = Page::default();
        page.block(tone, label, text);
        self.print(&page);
    }

    fn live(&self, evidence: &[Evidence]) {
        let pending: Vec<&Evidence> = evidence.iter().filter(|each| each.verdict == Verdict::Pending).collect();
        if pending.is_empty() {
            return self.clear();
        }
        let mut text = format!("rolling out: {} of {} done", evidence.len() - pending.len(), evidence.len());
        text.extend(
            pending
                .iter()
                .take(LIVE_LINES)
                .map(|each| format!("\n  {}", escape(&format!("{}: {}", each.object, each.summary)))),
        );
        let new_spinner = || {
            let spinner = ProgressBar::new_spinner();
            ProgressStyle::with_template("{spinner} {elapsed} {msg}").map(|style| spinner.set_style(style)).ok();
            spinner.enable_steady_tick(Duration::from_millis(120));
            spinner
        };
        self.shown().spinner.get_or_insert_with(new_spinner).set_message(text);
    }

    fn changes(&self, evidence: &[Evidence]) {
        let (mut page, mut shown) = (Page::default(), self.shown());
        for each in evidence {
            // What is ready at first sight was never waited for.
            let is_news = shown
                .summaries
                .get(&each.object)
                .map_or(each.verdict == Verdict::Pending, |last| *last != each.summary);
            if is_news {
                page.line(verdict_tone(each.verdict), format_args!("{}: {}", each.object, each.summary));
                shown.summaries.insert(each.object.clone(), each.summary.clone());
            }
        }
        drop(shown);
        self.print(&page);
    }
}

impl Observer for Terminal {
    fn note(&self, text: &str) {
        self.say(Tone::Faint, "", text);
    }

    fn warn(&self, text: &str) {
        self.say(Tone::Caution, "warning: ", text);
    }

    fn rollouts(&self, evidence: &[Evidence]) {
        let is_live = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        if is_live { self.live(evidence) } else { self.changes(evidence) }
    }

    fn diagnosis(&self, diagnosis: &Diagnosis) {
        let mut page = Page::default();
        page.line(Tone::Bad, &diagnosis.object);
        diagnosis.pod.iter().for_each(|pod| page.field("pod", pod));
        diagnosis.container.iter().for_each(|container| page.field("container", container));
        page.field("reason", &diagnosis.reason);
        diagnosis.events.iter().for_each(|event| page.field("event", event));
        diagnosis.logs.iter().for_each(|line| page.field("log", line));
        self.print(&page);
    }

    fn review(&self, reviewed: &Stored<Plan>, whole: bool) {
        self.print(&if whole { plan::plan(reviewed, false) } else { plan::brief(reviewed) });
    }

    fn confirm(&self, question: &str) -> Result<bool> {
        self.clear();
        write!(std::io::stderr(), "{} [y/N] ", escape(question)).ok();
        // Read on another thread, so that a signal can end the wait.
        let (sender, answers) = mpsc::channel();
        std::thread::spawn(move || {
            sender.send(std::io::stdin().lines().next().and_then(|line| line.ok()).unwrap_or_default())
        });
        loop {
            match answers.recv_timeout(Duration::from_millis(50)) {
                Err(mpsc::RecvTimeoutError::Timeout) => self.stop.check()?,
                answer => {
                    return Ok(answer.is_ok_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())));
                }
            }
        }
    }
}
