//! Progress and questions on stderr: a live display on a terminal, and elsewhere plain lines when something changes.

use std::{
    collections::HashMap,
    io::{IsTerminal, Write},
    sync::{Mutex, MutexGuard, mpsc},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use nix::sys::termios::{FlushArg, tcflush};

use super::{Page, Tone, page::escape, plan, receipt::verdict_tone, transfer::Transfer};
use crate::{
    bundle::Watcher,
    cluster::Stop,
    document::{
        Plan, Stored,
        rollout::{BlockerCode, Evidence, Verdict},
    },
    engine::{Diagnosis, Observer, Warn},
    model::{ObjectId, Result, locked},
};

const LIVE_INTERVAL: Duration = Duration::from_millis(200);
const LIVE_OBJECTS: usize = 8;
/// What is ready sooner than this was not worth mentioning.
const QUIET: Duration = Duration::from_secs(1);
/// With more objects than this, a log gets one line for them all, this often.
const FEW_OBJECTS: usize = 10;
const LOG_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Terminal {
    pub stop: Stop,
    /// Set where several contexts report side by side. It leads each line, and there is no live display.
    context: Option<String>,
    shown: Mutex<Shown>,
}

#[derive(Default)]
struct Shown {
    spinner: Option<ProgressBar>,
    lines: HashMap<ObjectId, String>,
    /// Since when something has been pending.
    waiting: Option<Instant>,
    /// When the last line for many objects was printed.
    summed_up: Option<Instant>,
    transfer: Transfer,
}

/// What the first pod or the cluster says beyond the summary.
fn detail(evidence: &Evidence) -> Option<&str> {
    let Evidence {
        summary, blockers, ..
    } = evidence;
    // Every pod is "not ready" on its way up.
    let telling = blockers
        .iter()
        .find(|blocker| blocker.message != *summary && blocker.code != BlockerCode::PodNotReady)?;
    Some(
        telling
            .message
            .strip_prefix(&format!("{summary}: "))
            .unwrap_or(&telling.message),
    )
}

/// An object's lines in the live display, where a scheduler's paragraph would push the others off the screen.
fn live_lines(evidence: &Evidence, columns: usize) -> String {
    let summary = format!("  {}: {}", evidence.object, evidence.summary);
    let lines =
        std::iter::once(summary).chain(detail(evidence).map(|detail| format!("    {detail}")));
    lines
        .map(|line| format!("\n{}", fitted(&escape(&line), columns)))
        .collect()
}

fn columns() -> usize {
    terminal_size::terminal_size_of(std::io::stderr()).map_or(80, |(width, _)| width.0.into())
}

fn fitted(line: &str, columns: usize) -> String {
    match line.chars().count() > columns {
        true => line
            .chars()
            .take(columns.saturating_sub(1))
            .chain(['…'])
            .collect(),
        false => line.into(),
    }
}

impl Terminal {
    /// A terminal for one of several contexts.
    pub fn for_context(&self, context: &str) -> Self {
        Self {
            stop: self.stop.clone(),
            context: Some(context.into()),
            shown: Mutex::default(),
        }
    }

    fn label(&self) -> String {
        self.context
            .as_ref()
            .map(|context| format!("{context}: "))
            .unwrap_or_default()
    }

    pub fn can_be_live() -> bool {
        std::io::stderr().is_terminal()
            && std::env::var_os("TERM").is_some_and(|term| term != "dumb")
    }

    fn is_live(&self) -> bool {
        Self::can_be_live() && self.context.is_none()
    }

    pub fn is_interactive() -> bool {
        std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
    }

    /// Once manifests have been read from a pipe, the answer to a question has to come from the terminal itself.
    pub fn reclaim_stdin_if(piped: bool) {
        if piped
            && std::io::stderr().is_terminal()
            && let Ok(keyboard) = std::fs::File::open("/dev/tty")
        {
            nix::unistd::dup2_stdin(keyboard).ok();
        }
    }

    fn shown(&self) -> MutexGuard<'_, Shown> {
        locked(&self.shown)
    }

    /// Takes the live display down.
    pub fn clear(&self) {
        self.shown()
            .spinner
            .take()
            .inspect(|spinner| spinner.finish_and_clear());
    }

    /// A closed stderr must not stop a ceremony, so errors are dropped.
    pub fn print(&self, page: &Page) {
        self.clear();
        anstream::stderr()
            .lock()
            .write_all(page.as_str().as_bytes())
            .ok();
    }

    fn say(&self, tone: Tone, label: &str, text: &str) {
        let mut page = Page::default();
        page.block(tone, label, text);
        self.print(&page);
    }

    fn live(&self, evidence: &[Evidence], waited: Duration) {
        let pending: Vec<&Evidence> = evidence
            .iter()
            .filter(|each| each.verdict == Verdict::Pending)
            .collect();
        if pending.is_empty() {
            return self.clear();
        }
        let mut text = format!(
            "rolling out: {} of {} done",
            evidence.len() - pending.len(),
            evidence.len()
        );
        text.extend(
            pending
                .iter()
                .take(LIVE_OBJECTS)
                .map(|each| live_lines(each, columns())),
        );
        if pending.len() > LIVE_OBJECTS {
            text += &format!("\n  and {} more", pending.len() - LIVE_OBJECTS);
        }
        self.spin(text, waited);
    }

    /// Replaces the live display.
    pub fn show_live<'a>(&self, heading: &str, lines: impl Iterator<Item = &'a str>) {
        let lines = lines.map(|line| format!("\n{}", fitted(&format!("  {line}"), columns())));
        self.spin(
            escape(heading) + &lines.collect::<String>(),
            self.started().elapsed(),
        );
    }

    fn started(&self) -> Instant {
        *self.shown().waiting.get_or_insert_with(Instant::now)
    }

    fn spin(&self, text: String, waited: Duration) {
        let new_spinner = || {
            let spinner = ProgressBar::new_spinner().with_elapsed(waited);
            ProgressStyle::with_template("{spinner} {elapsed} {msg}")
                .map(|style| spinner.set_style(style))
                .ok();
            spinner.enable_steady_tick(Duration::from_millis(120));
            spinner
        };
        self.shown()
            .spinner
            .get_or_insert_with(new_spinner)
            .set_message(text);
    }

    fn sum_up(&self, evidence: &[Evidence]) {
        let is_pending = |each: &&Evidence| each.verdict == Verdict::Pending;
        let pending: Vec<&Evidence> = evidence.iter().filter(is_pending).collect();
        let mut shown = self.shown();
        let last = shown.summed_up.max(shown.waiting);
        let Some(first) = pending.first() else { return };
        if last.is_none_or(|last| last.elapsed() < LOG_INTERVAL) {
            return;
        }
        shown.summed_up = Some(Instant::now());
        drop(shown);
        let detail = detail(first).map(|detail| format!("; {detail}"));
        self.note(&format!(
            "waiting for {} of {} objects, such as {}: {}{}",
            pending.len(),
            evidence.len(),
            first.object,
            first.summary,
            detail.unwrap_or_default()
        ));
    }

    fn changes(&self, evidence: &[Evidence]) {
        if evidence.len() > FEW_OBJECTS {
            return self.sum_up(evidence);
        }
        let (mut page, mut shown) = (Page::default(), self.shown());
        // A violation is about to be explained in full.
        for each in evidence
            .iter()
            .filter(|each| each.verdict != Verdict::Violated)
        {
            let detail = detail(each)
                .map(|detail| format!("; {detail}"))
                .unwrap_or_default();
            let line = format!("{}: {}{detail}", each.object, each.summary);
            // What is ready at first sight was never waited for.
            if shown
                .lines
                .get(&each.object)
                .map_or(each.verdict == Verdict::Pending, |last| *last != line)
            {
                page.line(
                    verdict_tone(each.verdict),
                    format_args!("{}{line}", self.label()),
                );
                shown.lines.insert(each.object.clone(), line);
            }
        }
        drop(shown);
        self.print(&page);
    }
}

impl Warn for Terminal {
    fn warn(&self, text: &str) {
        self.say(Tone::Caution, "warning: ", &(self.label() + text));
    }
}

impl Watcher for Terminal {
    fn transfer(&self, doing: &str, done: u64, total: u64) {
        let interval = if self.is_live() {
            LIVE_INTERVAL
        } else {
            LOG_INTERVAL
        };
        let Some(line) = self.shown().transfer.line(doing, done, total, interval) else {
            return;
        };
        match self.is_live() {
            true => self.show_live(&line, std::iter::empty()),
            false => self.note(&line),
        }
    }

    fn stop(&self) -> &Stop {
        &self.stop
    }
}

impl Observer for Terminal {
    fn note(&self, text: &str) {
        self.say(Tone::Faint, "", &(self.label() + text));
    }

    fn rollouts(&self, evidence: &[Evidence]) {
        let is_pending = evidence.iter().any(|each| each.verdict == Verdict::Pending);
        let mut shown = self.shown();
        shown.waiting = is_pending.then(|| shown.waiting.unwrap_or_else(Instant::now));
        let waited = shown.waiting.map(|since| since.elapsed());
        drop(shown);
        match waited {
            Some(waited) if waited < QUIET => {}
            _ if self.is_live() => self.live(evidence, waited.unwrap_or_default()),
            _ => self.changes(evidence),
        }
    }

    fn diagnosis(&self, diagnosis: &Diagnosis) {
        let mut page = Page::default();
        page.line(
            Tone::Bad,
            format_args!("{}{} is not ready:", self.label(), diagnosis.object),
        );
        diagnosis.pod.iter().for_each(|pod| page.field("pod", pod));
        diagnosis
            .container
            .iter()
            .for_each(|container| page.field("container", container));
        diagnosis
            .reason
            .lines()
            .for_each(|reason| page.field("reason", reason));
        diagnosis
            .events
            .iter()
            .for_each(|event| page.field("event", event));
        // Stack traces are indented with tabs.
        diagnosis
            .logs
            .iter()
            .for_each(|line| page.field("log", line.replace('\t', "    ")));
        self.print(&page);
    }

    fn review(&self, reviewed: &Stored<Plan>, full: bool) {
        self.print(&if reviewed.nothing_to_do {
            plan::brief(reviewed)
        } else {
            plan::plan(reviewed, full)
        });
    }

    fn confirm(&self, question: &str) -> Result<bool> {
        self.clear();
        // What was typed before the question was shown is no answer to it.
        tcflush(std::io::stdin(), FlushArg::TCIFLUSH).ok();
        write!(std::io::stderr(), "{} [y/N] ", escape(question)).ok();
        // Read on another thread, so that a signal can end the wait.
        let (sender, answers) = mpsc::channel();
        std::thread::spawn(move || {
            sender.send(
                std::io::stdin()
                    .lines()
                    .next()
                    .and_then(|line| line.ok())
                    .unwrap_or_default(),
            )
        });
        loop {
            match answers.recv_timeout(Duration::from_millis(50)) {
                Err(mpsc::RecvTimeoutError::Timeout) => self.stop.check()?,
                answer => {
                    return Ok(answer.is_ok_and(|answer| {
                        ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
                    }));
                }
            }
        }
    }
}
