//! Many ceremonies at once: a live table on a terminal, and elsewhere plain lines that each name their ceremony.

use std::{collections::BTreeMap, sync::Mutex};

use super::run::state_of;
use crate::{
    commands::project::RunObserver,
    document::{
        Indexed, Plan, Stored,
        rollout::{Evidence, Verdict},
    },
    engine::{Diagnosis, Observer, Warn},
    model::{Result, locked},
    project::{Ended, Progress},
    render::{Page, Terminal, Tone},
};

/// More would push the table off the screen.
const ROWS: usize = 12;

pub struct RunDisplay<'a> {
    terminal: &'a Terminal,
    is_live: bool,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    heading: String,
    /// What each running ceremony is doing, by its label.
    running: BTreeMap<String, String>,
}

impl<'a> RunDisplay<'a> {
    pub fn new(terminal: &'a Terminal) -> Self {
        Self {
            terminal,
            is_live: Terminal::can_be_live(),
            table: Mutex::default(),
        }
    }

    fn update(&self, change: impl FnOnce(&mut Table)) {
        let mut table = locked(&self.table);
        change(&mut table);
        let rows = table.running.iter().take(ROWS);
        let rows: Vec<_> = rows
            .map(|(label, doing)| (Tone::Plain, vec![label.clone(), doing.clone()]))
            .collect();
        if rows.is_empty() {
            return self.terminal.clear();
        }
        let mut page = Page::default();
        page.table(&["RELEASE", "NOW"], &rows);
        self.terminal
            .show_live(&table.heading, page.plain().lines());
    }
}

impl RunObserver for RunDisplay<'_> {
    fn of_ceremony(&self, label: &str) -> Box<dyn Observer + '_> {
        Box::new(Ceremony {
            display: self,
            label: label.into(),
            log: self.terminal.for_context(label),
        })
    }

    fn progressed(&self, plans: &[Indexed], ends: &[Ended], place: usize) {
        let (plan, ended) = (&plans[place], &ends[place]);
        let is_running = ended.progress == Progress::Running;
        if !is_running || !self.is_live {
            let (tone, state) = state_of(ended);
            let mut page = Page::default();
            page.line(tone, format_args!("{plan}: {state}"));
            self.terminal.print(&page);
        }
        if !self.is_live {
            return;
        }
        let done = ends.iter().filter(|it| it.progress.has_succeeded()).count();
        let waves = plans.last().map_or(1, |last| last.wave);
        self.update(|table| {
            table.heading = format!(
                "wave {} of {waves}; {done} of {} done",
                plan.wave,
                plans.len()
            );
            match is_running {
                true => table
                    .running
                    .insert(plan.to_string(), "checking its plan".into()),
                false => table.running.remove(&plan.to_string()),
            };
        });
    }
}

struct Ceremony<'a> {
    display: &'a RunDisplay<'a>,
    label: String,
    log: Terminal,
}

impl Ceremony<'_> {
    /// Returns whether the table has a row for it. One that is resumed before the planning has none.
    fn show(&self, doing: &str) -> bool {
        let has_a_row = locked(&self.display.table)
            .running
            .contains_key(&self.label);
        if has_a_row {
            self.display
                .update(|table| drop(table.running.insert(self.label.clone(), doing.into())));
        }
        has_a_row
    }

    /// Prints above the table.
    fn print(&self, print: impl FnOnce(&Terminal)) {
        self.display.update(|_| {
            self.display.terminal.clear();
            print(&self.log);
        });
    }
}

impl Warn for Ceremony<'_> {
    fn warn(&self, text: &str) {
        self.print(|log| log.warn(text));
    }
}

impl Observer for Ceremony<'_> {
    fn note(&self, text: &str) {
        if !self.show(text) {
            self.log.note(text);
        }
    }

    fn rollouts(&self, evidence: &[Evidence]) {
        let pending = evidence.iter().find(|it| it.verdict == Verdict::Pending);
        let doing = pending.map_or("proving".into(), |it| {
            format!("{}: {}", it.object, it.summary)
        });
        if !self.show(&doing) {
            self.log.rollouts(evidence);
        }
    }

    fn diagnosis(&self, diagnosis: &Diagnosis) {
        self.print(|log| log.diagnosis(diagnosis));
    }

    /// The combined plan has been shown.
    fn review(&self, _: &Stored<Plan>, _: bool) {}

    /// The one question has been asked, so any other gets a no.
    fn confirm(&self, _: &str) -> Result<bool> {
        Ok(false)
    }
}
