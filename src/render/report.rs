//! A report, as text, markdown or CSV.

use super::{Page, Tone, markdown::literal, page::escape};
use crate::{
    audit::{Attention, Ceremony, Evidence, Period, Row},
    model::word,
};

/// A column's title in CSV, and its cell.
type Column = (&'static str, fn(&Row) -> String);

fn of(row: &Row, cell: impl Fn(&Ceremony) -> String) -> String {
    row.ceremony.as_ref().map(cell).unwrap_or_default()
}

fn text_of(value: Option<impl ToString>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}

const CSV: [Column; 27] = [
    ("attention", |row| text_of(row.attention.as_ref().map(word))),
    ("time", |row| text_of(row.time.map(|it| format!("{it:.0}")))),
    ("context", |row| row.context.clone()),
    ("cluster", |row| text_of(row.cluster.as_ref())),
    ("namespace", |row| {
        text_of(row.release.as_ref().map(|it| &it.namespace))
    }),
    ("release", |row| {
        text_of(row.release.as_ref().map(|it| &it.name))
    }),
    ("generation", |row| of(row, |it| it.generation.to_string())),
    ("kind", |row| of(row, |it| word(&it.kind))),
    ("version", |row| of(row, |it| text_of(it.version.as_ref()))),
    ("commit", |row| of(row, |it| text_of(it.commit.as_ref()))),
    ("actor", |row| of(row, |it| it.actor.clone())),
    ("signer", |row| of(row, |it| text_of(it.signer.as_ref()))),
    ("approvers", |row| of(row, |it| it.approvers.join(", "))),
    ("approved_by_another", |row| of(row, by_another)),
    ("ticket", |row| of(row, |it| text_of(it.ticket.as_ref()))),
    ("reason", |row| of(row, |it| text_of(it.reason.as_ref()))),
    ("outcome", |row| of(row, |it| word(&it.outcome))),
    ("created", |row| of(row, |it| it.counts.created.to_string())),
    ("updated", |row| of(row, |it| it.counts.updated.to_string())),
    ("retired", |row| of(row, |it| it.counts.retired.to_string())),
    ("objects", |row| of(row, |it| it.counts.objects.to_string())),
    ("break_glass", |row| {
        of(row, |it| {
            text_of(it.break_glass.as_ref().map(|it| &it.reason))
        })
    }),
    ("waived", |row| {
        of(row, |it| {
            text_of(it.break_glass.as_ref().map(|it| it.waived.join("; ")))
        })
    }),
    ("reviewers", |row| of(row, |it| it.reviewers.join(", "))),
    ("rests_on", |row| of(row, |it| word(&it.rests_on))),
    ("receipt", |row| of(row, |it| it.receipt.to_string())),
    ("problem", |row| text_of(row.problem.as_ref())),
];

/// For people. A column that is empty throughout is left out.
const TABLE: [Column; 18] = [
    ("Attention", |row| text_of(row.attention.map(attention))),
    ("Time", |row| text_of(row.time.map(|it| format!("{it:.0}")))),
    ("Cluster", |row| row.context.clone()),
    ("Release", |row| text_of(row.release.as_ref())),
    ("Ceremony", |row| {
        of(row, |it| format!("{} {}", it.generation, word(&it.kind)))
    }),
    ("Version", |row| of(row, |it| text_of(it.version.as_ref()))),
    ("Commit", |row| {
        of(row, |it| {
            text_of(it.commit.as_ref().map(|it| format!("{it:.12}")))
        })
    }),
    ("Applied by", |row| of(row, |it| it.actor.clone())),
    ("Signed by", |row| of(row, |it| names(it.signer.as_slice()))),
    ("Approved by", |row| of(row, |it| names(&it.approvers))),
    ("By another", |row| {
        of(row, |it| {
            if it.approvers.is_empty() {
                String::new()
            } else {
                by_another(it)
            }
        })
    }),
    ("Outcome", |row| of(row, |it| word(&it.outcome))),
    ("Changes", |row| {
        of(row, |it| {
            format!(
                "+{} ~{} -{}",
                it.counts.created, it.counts.updated, it.counts.retired
            )
        })
    }),
    ("Rests on", |row| {
        of(row, |it| word(&it.rests_on).replace('_', " "))
    }),
    ("Ticket", |row| of(row, |it| text_of(it.ticket.as_ref()))),
    ("Reason", |row| of(row, |it| text_of(it.reason.as_ref()))),
    ("Break-glass", |row| of(row, break_glass)),
    ("Problem", |row| text_of(row.problem.as_ref())),
];

fn attention(attention: Attention) -> &'static str {
    match attention {
        Attention::OpenBreakGlass => "open break-glass",
        Attention::AuditFinding => "audit finding",
        Attention::Failure => "failure",
        Attention::Gap => "gap",
    }
}

fn by_another(ceremony: &Ceremony) -> String {
    ceremony
        .approved_by_another
        .map_or("unknown", |it| if it { "yes" } else { "no" })
        .into()
}

/// Without the fingerprints of their keys.
pub(super) fn names(people: &[String]) -> String {
    let names = people
        .iter()
        .map(|it| it.split(" (").next().unwrap_or_default());
    names.collect::<Vec<_>>().join(", ")
}

fn break_glass(ceremony: &Ceremony) -> String {
    match (&ceremony.break_glass, &ceremony.reviewers[..]) {
        (None, _) => String::new(),
        (Some(glass), []) => format!("not reviewed: {}", glass.reason),
        (Some(glass), reviewers) => format!("reviewed by {}: {}", names(reviewers), glass.reason),
    }
}

fn columns(rows: &[Row]) -> Vec<Column> {
    let is_used = |(_, cell): &Column| rows.iter().any(|row| !cell(row).is_empty());
    TABLE.into_iter().filter(is_used).collect()
}

fn summary(rows: &[Row], period: Period) -> String {
    let ceremonies = || rows.iter().filter_map(|row| row.ceremony.as_ref());
    let since = text_of(period.since.map(|it| format!(" since {it:.0}")));
    let until = text_of(period.until.map(|it| format!(" before {it:.0}")));
    let count = |evidence| ceremonies().filter(|it| it.rests_on == evidence).count();
    format!(
        "{} ceremonies{since}{until}: {} with a signed receipt, {} with an unsigned one, and {} with only a summary. {} row(s) need attention.",
        ceremonies().count(),
        count(Evidence::SignedReceipt),
        count(Evidence::UnsignedReceipt),
        count(Evidence::Summary),
        rows.iter().filter(|row| row.attention.is_some()).count()
    )
}

pub fn text(rows: &[Row], period: Period) -> Page {
    let (mut page, columns) = (Page::default(), columns(rows));
    let titles: Vec<String> = columns
        .iter()
        .map(|(title, _)| title.to_uppercase())
        .collect();
    let line = |row: &Row| {
        let cell = |(_, cell): &Column| {
            Some(escape(&cell(row)))
                .filter(|it| !it.is_empty())
                .unwrap_or("-".into())
        };
        let tone = if row.attention.is_some() {
            Tone::Caution
        } else {
            Tone::Plain
        };
        (tone, columns.iter().map(cell).collect())
    };
    if !rows.is_empty() {
        page.table(
            &titles.iter().map(String::as_str).collect::<Vec<_>>(),
            &rows.iter().map(line).collect::<Vec<_>>(),
        );
        page.gap();
    }
    page.line(Tone::Strong, summary(rows, period));
    page
}

pub fn markdown(rows: &[Row], period: Period) -> Page {
    let (mut text, columns) = (
        format!("# Ceremonies\n\n{}\n", summary(rows, period)),
        columns(rows),
    );
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    if !rows.is_empty() {
        text += "\n";
        text += &line(columns.iter().map(|(title, _)| title.to_string()).collect());
        text += &line(vec!["---".into(); columns.len()]);
    }
    for row in rows {
        // In a table, a `|` would end even a code span.
        let cell = |(_, cell): &Column| match escape(&cell(row)) {
            empty if empty.is_empty() => empty,
            text => literal(&text).replace('|', r"\|"),
        };
        text += &line(columns.iter().map(cell).collect());
    }
    Page::verbatim(text)
}

pub fn csv(rows: &[Row]) -> Page {
    let mut text = CSV.map(|(title, _)| title).join(",") + "\n";
    for row in rows {
        text += &CSV.map(|(_, cell)| csv_cell(&cell(row))).join(",");
        text += "\n";
    }
    Page::verbatim(text)
}

/// A spreadsheet runs what begins like a formula, quoted or not, unless an apostrophe stands before it.
fn csv_cell(text: &str) -> String {
    let text = escape(text).replace('"', "\"\"");
    let is_a_formula = text
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    match (text.is_empty(), is_a_formula) {
        (true, _) => text,
        (false, true) => format!("\"'{text}\""),
        (false, false) => format!("\"{text}\""),
    }
}
