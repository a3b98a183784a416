//! A table of releases by clusters.

use crate::{
    commands::{
        HeadPhase,
        project::{Cell, ContextStatus, left_warning},
    },
    document::{Outcome, Phase},
    model::{Code, Error, word},
    render::{Page, Tone},
};

pub fn project_status(releases: &[String], contexts: &[ContextStatus]) -> Page {
    let mut page = Page::default();
    let title = |it: &ContextStatus| match it.environment == it.context {
        true => it.context.clone(),
        false => format!("{}/{}", it.environment, it.context),
    };
    let titles: Vec<String> = contexts.iter().map(title).collect();
    let header: Vec<&str> = ["RELEASE"]
        .into_iter()
        .chain(titles.iter().map(String::as_str))
        .collect();
    let row = |name: &String| {
        let text = |context: &ContextStatus| match &context.cells {
            Ok(cells) => cells
                .iter()
                .find(|it| it.name == *name)
                .map_or("skipped".into(), text),
            Err(error) => unread(error),
        };
        (
            Tone::Plain,
            [name.clone()]
                .into_iter()
                .chain(contexts.iter().map(text))
                .collect(),
        )
    };
    page.table(&header, &releases.iter().map(row).collect::<Vec<_>>());

    let (mut notes, mut said) = (Page::default(), Vec::new());
    for ContextStatus {
        environment,
        context,
        cells,
        left,
    } in contexts
    {
        for Cell {
            name,
            status,
            waiting,
            ..
        } in cells.iter().flatten()
        {
            if let Err(error) = status {
                problem(&mut notes, &format!("{name} in {context}"), error);
            }
            let Some(waiting) = waiting else { continue };
            let next = match &waiting.held_by {
                Some(why) => format!("The gate holds it: {why}"),
                None => format!("`kubectl ceremony deploy --env {environment}` promotes it"),
            };
            let line = format!(
                "{name} {} is waiting to go from {} to {environment}. {next}.",
                waiting.label, waiting.from
            );
            if !said.contains(&line) {
                notes.line(Tone::Caution, &line);
                said.push(line);
            }
        }
        cells
            .as_ref()
            .err()
            .inspect(|error| problem(&mut notes, context, error));
        left.iter()
            .for_each(|release| notes.line(Tone::Caution, left_warning(release, context)));
    }
    if !notes.is_empty() {
        page.gap();
    }
    page.append(notes);
    page
}

fn problem(page: &mut Page, label: &str, error: &Error) {
    page.block(Tone::Bad, &format!("{label}: "), &error.message);
    error
        .hint
        .iter()
        .for_each(|hint| page.lines(Tone::Plain, "  hint: ", hint.lines()));
}

fn unread(error: &Error) -> String {
    match error.code {
        Code::ContextUnknown => "no such context".into(),
        code => code.to_string(),
    }
}

fn text(cell: &Cell) -> String {
    let running = match &cell.status {
        Err(error) => unread(error),
        Ok(None) => "-".into(),
        Ok(Some(status)) => match (&status.phase, status.outcome) {
            (HeadPhase::Sound(Phase::Applying), _) => format!("{} unfinished", status.label()),
            (_, Some(outcome)) if outcome != Outcome::Verified => {
                format!("{} {}", status.label(), word(&outcome))
            }
            _ if status.is_retired() => "retired".into(),
            _ => status.label(),
        },
    };
    match &cell.waiting {
        Some(waiting) => format!("{running} ({} waiting)", waiting.label),
        None => running,
    }
}
