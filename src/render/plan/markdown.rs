//! A plan as a comment on a pull request.
//!
//! Whatever came from a manifest or a cluster is inside a code block, where no link, mention or HTML takes effect.

use super::{entry::Entry, fold::Review, frame};
use crate::{
    document::{Plan, Stored},
    model::word,
    render::{Page, Tone, markdown::literal},
};

/// GitHub refuses a comment of more than 65,536 characters, and a job may want to add a few lines.
const LIMIT: usize = 60_000;
/// For the headings, the fences, the counts and the words on what is left out.
const RESERVED: usize = 2_500;
const LONGEST_FENCE: usize = 32;

/// An entry as plain lines, and how much of it there is room for.
struct Piece {
    title: String,
    details: String,
    has_title: bool,
    has_details: bool,
}

impl Piece {
    fn new(title: String, details: String) -> Self {
        Self {
            title,
            details,
            has_title: false,
            has_details: false,
        }
    }

    fn of(entry: Entry) -> Self {
        Self::new(entry.title.plain(), entry.details.plain())
    }

    fn each_line_of(page: &Page) -> Vec<Self> {
        page.plain()
            .split_inclusive('\n')
            .map(|line| Self::new(line.into(), String::new()))
            .collect()
    }
}

/// Takes the room that `text` needs, if it is there.
fn take(room: &mut usize, text: &str) -> bool {
    let fits = text.len() <= *room;
    if fits {
        *room -= text.len();
    }
    fits
}

fn fit_titles(pieces: &mut [Piece], room: &mut usize) {
    pieces
        .iter_mut()
        .for_each(|piece| piece.has_title = take(room, &piece.title));
}

fn fit_details(pieces: &mut [Piece], room: &mut usize) {
    pieces
        .iter_mut()
        .for_each(|piece| piece.has_details = piece.has_title && take(room, &piece.details));
}

pub(super) struct Comment {
    /// In markdown already.
    pub title: String,
    /// What `show` takes to print it all.
    pub noun: &'static str,
    pub target: Page,
    pub review: Review,
    pub warnings: Page,
    pub totals: Page,
}

pub fn plan_comment(plan: &Stored<Plan>, full: bool) -> Page {
    let (mut target, mut warnings, mut totals) =
        (Page::default(), Page::default(), Page::default());
    frame::target(&mut target, plan);
    frame::rules(&mut target, plan);
    frame::attention(&mut warnings, plan);
    frame::totals(&mut totals, plan);
    let title = format!(
        "Plan to {} {}",
        word(&plan.kind),
        literal(&plan.release.to_string())
    );
    comment(Comment {
        title,
        noun: "PLAN",
        target,
        review: Review::of_plan(plan, full),
        warnings,
        totals,
    })
}

pub(super) fn comment(comment: Comment) -> Page {
    let Comment {
        title,
        noun,
        target,
        review,
        warnings,
        totals,
    } = comment;
    let Review {
        risky,
        others,
        is_folded,
    } = review;
    let (mut target, mut warnings) = (Piece::each_line_of(&target), Piece::each_line_of(&warnings));
    let mut risky: Vec<Piece> = risky.into_iter().map(Piece::of).collect();
    let mut others: Vec<Piece> = others.into_iter().map(Piece::of).collect();

    let room = &mut (LIMIT - RESERVED);
    for pieces in [&mut target, &mut risky, &mut warnings] {
        fit_titles(pieces, room);
    }
    for pieces in [&mut target, &mut risky, &mut warnings] {
        fit_details(pieces, room);
    }
    fit_titles(&mut others, room);
    fit_details(&mut others, room);

    let mut page = Page::default();
    page.line(Tone::Plain, format_args!("## {title}"));
    for line in totals.plain().lines().rev() {
        page.gap();
        page.line(Tone::Plain, format_args!("**{line}**"));
    }
    let sections = [
        ("", "line(s) on the target and the rules", &target),
        ("Review these first", "RISKY change(s)", &risky),
        ("Warnings", "warning(s)", &warnings),
        (
            if risky.is_empty() {
                "Changes"
            } else {
                "Other changes"
            },
            "other change(s)",
            &others,
        ),
    ];
    let left_out: Vec<String> = sections
        .iter()
        .flat_map(|(_, noun, pieces)| left_out(noun, pieces))
        .collect();
    if !left_out.is_empty() {
        page.gap();
        page.line(
            Tone::Plain,
            format_args!(
                "> **This plan is too long for a comment.** Left out: {}. Read it all with `kubectl ceremony show {noun}` before you approve.",
                left_out.join("; ")
            ),
        );
    }
    sections
        .iter()
        .for_each(|(heading, _, pieces)| section(&mut page, heading, pieces));
    if is_folded {
        page.gap();
        page.line(Tone::Plain, format_args!("New objects, repeated changes and long diffs are folded. `kubectl ceremony show {noun} --full` prints them."));
    }
    page
}

fn left_out(noun: &str, pieces: &[Piece]) -> Vec<String> {
    let whole = pieces.iter().filter(|piece| !piece.has_title).count();
    let details = pieces
        .iter()
        .filter(|piece| piece.has_title && !piece.has_details)
        .count();
    let counts = [(whole, ""), (details, "the details of ")];
    counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, part)| format!("{part}{count} {noun}"))
        .collect()
}

fn section(page: &mut Page, heading: &str, pieces: &[Piece]) {
    let mut text = String::new();
    for piece in pieces.iter().filter(|piece| piece.has_title) {
        text += &piece.title;
        if piece.has_details {
            text += &piece.details;
        }
    }
    if text.is_empty() {
        return;
    }
    if !heading.is_empty() {
        page.gap();
        page.line(Tone::Plain, format_args!("### {heading}"));
    }
    // No line can close the block: each begins with a sign or a label of ours, or is indented by four spaces or more.
    // The fence still outgrows the backticks inside it, for readers that are less strict.
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest + 1).clamp(3, LONGEST_FENCE));
    page.gap();
    page.line(Tone::Plain, format_args!("{fence}diff"));
    text.lines().for_each(|line| page.line(Tone::Plain, line));
    page.line(Tone::Plain, fence);
}
