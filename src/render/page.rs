//! Lines of text. Everything printed goes through here, so text from manifests or the cluster stays text.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Caution,
    Bad,
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Caution => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        }
    }
}

/// Control characters, line breaks, and characters that reorder or hide text.
pub fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// One line, with visible escapes for what is hidden, and for what a CI runner would take for a command to itself.
pub fn escape(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| {
        if is_hidden(c) {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
    });
    if shown.trim_start().starts_with("::") {
        shown = shown.replacen(':', r"\u{3a}", 1);
    }
    if shown.contains("##") {
        shown = shown
            .replace("##[", r"##\u{5b}")
            .replace("##vso[", r"##vso\u{5b}");
    }
    shown
}

/// Holds colour codes; the stream that prints it strips them where they are not wanted.
#[derive(Debug, Clone, Default)]
pub struct Page(String);

impl Page {
    pub fn line(&mut self, tone: Tone, text: impl Display) {
        let style = tone.style();
        writeln!(self.0, "{style}{}{style:#}", escape(&text.to_string())).ok();
    }

    /// A message after a label. It may quote a server or a webhook, so it breaks only before the items of a list,
    /// which are indented below it. Any other line break is shown as `\n`, and cannot begin a line of its own.
    pub fn block(&mut self, tone: Tone, label: &str, text: &str) {
        let mut lines: Vec<String> = Vec::new();
        for line in text.lines() {
            let is_item = line.starts_with("  ") && line.trim_start_matches(' ').starts_with("- ");
            match lines.last_mut() {
                Some(last) if !is_item => last.extend(["\n", line]),
                _ => lines.push(line.into()),
            }
        }
        self.lines(tone, label, lines);
    }

    /// `label` leads the first line, and as many spaces the others.
    pub fn lines(
        &mut self,
        tone: Tone,
        label: &str,
        lines: impl IntoIterator<Item = impl Display>,
    ) {
        for (index, line) in lines.into_iter().enumerate() {
            let lead = if index == 0 { label } else { "" };
            self.line(
                tone,
                format_args!("{lead:width$}{line}", width = label.len()),
            );
        }
    }

    /// For a file format whose writer has escaped its strings in that format's own way.
    pub(super) fn verbatim(text: String) -> Self {
        Self(text)
    }

    pub fn field(&mut self, label: &str, value: impl Display) {
        self.line(Tone::Plain, format_args!("  {label:<10} {value}"));
    }

    pub fn append(&mut self, other: Self) {
        self.0.push_str(&other.0);
    }

    pub fn gap(&mut self) {
        self.0.push('\n');
    }

    pub fn table(&mut self, header: &[&str], rows: &[(Tone, Vec<String>)]) {
        let header = (
            Tone::Strong,
            header
                .iter()
                .map(|title| (*title).to_owned())
                .collect::<Vec<_>>(),
        );
        let all = || std::iter::once(&header).chain(rows);
        let width = |column: usize| {
            all()
                .filter_map(|(_, row)| row.get(column))
                .map(|cell| cell.chars().count())
                .max()
                .unwrap_or(0)
                .min(200)
        };
        let widths: Vec<usize> = (0..header.1.len()).map(width).collect();
        for (tone, row) in all() {
            let cells: Vec<String> = row
                .iter()
                .zip(&widths)
                .map(|(cell, width)| format!("{cell:width$}"))
                .collect();
            self.line(*tone, cells.join("  ").trim_end());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn line_count(&self) -> usize {
        self.0.lines().count()
    }

    pub fn each_line(&self) -> impl Iterator<Item = Self> {
        self.0.split_inclusive('\n').map(|line| Self(line.into()))
    }

    pub fn truncate(&mut self, lines: usize) {
        let length = self.0.split_inclusive('\n').take(lines).map(str::len).sum();
        self.0.truncate(length);
    }

    /// Without colour codes.
    pub fn plain(&self) -> String {
        anstream::adapter::strip_str(&self.0).to_string()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_line_breaks_and_bidirectional_overrides_but_not_ordinary_text() {
        assert_eq!(
            escape("a\x1b[2J\r\nb\u{202e}c\u{9b}"),
            r"a\u{1b}[2J\r\nb\u{202e}c\u{9b}"
        );
        assert_eq!(escape("größe \"日本\" \\"), "größe \"日本\" \\");
    }

    #[test]
    fn a_message_breaks_only_before_the_items_of_a_list() {
        let mut page = Page::default();
        page.block(
            Tone::Plain,
            "error: ",
            "2 problems:\n  - a\nhint: b\n  - c\r::error::d",
        );
        assert_eq!(
            page.as_str(),
            "error: 2 problems:\n         - a\\nhint: b\n         - c\\r::error::d\n"
        );
    }
}
