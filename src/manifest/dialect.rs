//! Respells a document in go-yaml's dialect, which is kubectl's, so that a YAML 1.2 parser reads the same from it.
//!
//! go-yaml lets quoted scalars and flow collections continue at any indentation, takes a comment or a tab where the
//! standard wants a space, knows the escape `\'`, and ends anchors and flow scalars at other characters. This pass
//! follows just enough of the structure to know where it is. It never adds or removes a line, and leaves whatever is
//! malformed for the parser to report.

use super::problem::{Parsed, Problem};
use crate::model::limits;

pub struct Respelled {
    pub text: String,
    /// The first line on which `{{` stands outside any scalar or comment.
    pub template: Option<usize>,
}

pub fn respell(text: &str, first_line: usize) -> Parsed<Respelled> {
    let out = String::with_capacity(text.len() + 8);
    let mut pass = Pass {
        text,
        at: 0,
        copied: 0,
        line: first_line,
        out,
        indents: Vec::new(),
        template: None,
    };
    while pass.at < text.len() {
        pass.block_line()?;
    }
    pass.insert("");
    Ok(Respelled {
        text: pass.out,
        template: pass.template,
    })
}

struct Pass<'a> {
    text: &'a str,
    at: usize,
    /// `out` holds the text up to here.
    copied: usize,
    line: usize,
    out: String,
    /// The columns of the open block collections.
    indents: Vec<usize>,
    template: Option<usize>,
}

impl Pass<'_> {
    /// The end of the text reads as a line end.
    fn peek(&self, ahead: usize) -> u8 {
        self.text
            .as_bytes()
            .get(self.at + ahead)
            .copied()
            .unwrap_or(b'\n')
    }

    fn blank(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), b' ' | b'\t' | b'\n')
    }

    fn run(&self, wanted: impl Fn(u8) -> bool) -> usize {
        self.text
            .as_bytes()
            .get(self.at..)
            .unwrap_or_default()
            .iter()
            .take_while(|byte| wanted(**byte))
            .count()
    }

    fn blanks(&self) -> usize {
        self.run(|byte| matches!(byte, b' ' | b'\t'))
    }

    fn insert(&mut self, text: &str) {
        let upto = self.at.min(self.text.len());
        self.out
            .push_str(self.text.get(self.copied..upto).unwrap_or_default());
        self.out.push_str(text);
        self.copied = upto;
    }

    fn replace(&mut self, bytes: usize, with: &str) {
        self.insert(with);
        self.at += bytes;
        self.copied = self.at.min(self.text.len());
    }

    fn skip_to_line_end(&mut self) {
        self.at += self.run(|byte| byte != b'\n');
    }

    fn next_line(&mut self) {
        self.skip_to_line_end();
        self.at += 1;
        self.line += 1;
    }

    /// The least indentation of a line that continues the current node.
    fn inner_column(&self) -> usize {
        self.indents.last().map_or(0, |column| column + 1)
    }

    fn block_line(&mut self) -> Parsed<()> {
        let line_start = self.at;
        self.at += self.blanks();
        if !matches!(self.peek(0), b'#' | b'\n') {
            let column = self.at - line_start;
            self.indents
                .truncate(self.indents.partition_point(|open| *open <= column));
        }
        let mut node_column = None;
        loop {
            self.at += self.blanks();
            let column = self.at - line_start;
            match self.peek(0) {
                b'\n' => break,
                b'#' => break self.comment(),
                b'-' | b'?' | b':' if self.blank(1) => {
                    let column = node_column.take().unwrap_or(column);
                    if column >= self.inner_column() {
                        self.indents.push(column);
                    }
                    if self.indents.len() > limits::DEPTH {
                        return Err(Problem::too_deep(self.line));
                    }
                    self.at += 1;
                    if self.peek(0) == b'\t' {
                        self.replace(1, " ");
                    }
                    continue;
                }
                b'|' | b'>' => {
                    self.block_scalar();
                    return Ok(());
                }
                b'"' | b'\'' => self.quoted()?,
                b'[' | b'{' => self.flow()?,
                b'&' | b'*' | b'!' => self.property(),
                _ => {
                    self.plain();
                    if self.peek(0) == b'\n' {
                        self.skip_continuation();
                        return Ok(());
                    }
                }
            }
            node_column.get_or_insert(column);
        }
        self.next_line();
        Ok(())
    }

    fn comment(&mut self) {
        if !matches!(
            self.text.as_bytes().get(self.at.wrapping_sub(1)),
            None | Some(b' ' | b'\t' | b'\n')
        ) {
            self.insert(" ");
        }
        self.skip_to_line_end();
    }

    fn property(&mut self) {
        if self.peek(0) == b'!' {
            self.at += self.run(|byte| !byte.is_ascii_whitespace());
            return;
        }
        self.at += 1;
        self.at += self.run(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
        if matches!(self.peek(0), b'?' | b':' | b'%' | b'@' | b'`') {
            self.insert(" ");
        }
    }

    fn plain(&mut self) {
        loop {
            self.at += 1;
            self.at += self.run(|byte| !matches!(byte, b'\n' | b':' | b' ' | b'\t'));
            match self.peek(0) {
                b'\n' => return,
                b':' if self.blank(1) => return,
                b' ' | b'\t' if self.peek(1) == b'#' => return,
                _ => {}
            }
        }
    }

    fn block_scalar(&mut self) {
        self.at += 1;
        self.at += self.run(|byte| matches!(byte, b'+' | b'-' | b'0'..=b'9'));
        if self.peek(0) == b'#' {
            self.comment();
        }
        self.skip_continuation();
    }

    /// Passes over the further lines of a plain or block scalar, in which nothing is syntax.
    fn skip_continuation(&mut self) {
        self.next_line();
        while self.at < self.text.len() {
            if self.run(|byte| byte == b' ') < self.inner_column()
                && self.peek(self.blanks()) != b'\n'
            {
                break;
            }
            self.next_line();
        }
    }

    /// Steps over a line end inside quotes or brackets, where indentation means nothing, and indents what follows.
    fn indent_next_line(&mut self) -> Parsed<()> {
        self.next_line();
        let (blanks, needed) = (self.blanks(), self.inner_column() + 1);
        if self.peek(blanks) == b'\n' {
            self.replace(blanks, "");
        } else if self.run(|byte| byte == b' ') < needed.max(blanks) {
            self.replace(blanks, &" ".repeat(needed));
        }
        if self.out.len() as u64 > 2 * self.text.len() as u64 + limits::ALIAS_FLOOR_BYTES {
            return Err(Problem::too_large(self.line));
        }
        Ok(())
    }

    fn quoted(&mut self) -> Parsed<()> {
        let quote = self.peek(0);
        self.at += 1;
        while self.at < self.text.len() {
            match (self.peek(0), self.peek(1)) {
                (b'\n', _) => self.indent_next_line()?,
                (b'\\', b'\'') if quote == b'"' => self.replace(1, ""),
                (b'\\', b'\\' | b'"') if quote == b'"' => self.at += 2,
                (b'\'', b'\'') if quote == b'\'' => self.at += 2,
                (byte, _) => {
                    self.at += 1;
                    if byte == quote {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    fn flow(&mut self) -> Parsed<()> {
        let (first_line, mut depth, mut tokens) = (self.line, 0, 0);
        while self.at < self.text.len() {
            match self.peek(0) {
                b'\n' => self.indent_next_line()?,
                b' ' => self.at += 1,
                b'\t' => self.replace(1, " "),
                b'#' => self.comment(),
                b'"' | b'\'' => self.quoted()?,
                b'&' | b'*' | b'!' => self.property(),
                bracket @ (b'[' | b'{') => {
                    if bracket == b'{' && self.peek(1) == b'{' {
                        self.template.get_or_insert(self.line);
                    }
                    (self.at, depth, tokens) = (self.at + 1, depth + 1, tokens + 1);
                }
                b']' | b'}' => (self.at, depth) = (self.at + 1, depth - 1),
                indicator @ (b',' | b'?' | b':') => {
                    (self.at, tokens) = (self.at + 1, tokens + 1);
                    if indicator != b',' && !self.blank(0) {
                        self.insert(" ");
                    }
                }
                _ => self.flow_plain()?,
            }
            match depth {
                0 => break,
                _ if depth > limits::DEPTH => return Err(Problem::too_deep(self.line)),
                // The parser holds a whole flow collection before it reports any of it, so the bound comes here.
                _ if tokens > limits::OBJECT_BYTES / 2 => {
                    return Err(Problem::too_large(first_line));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// To go-yaml a final `:` or `-` is part of the scalar even before a bracket or comma. Quotes make that so.
    fn flow_plain(&mut self) -> Parsed<()> {
        self.insert("");
        let start = self.out.len();
        loop {
            let after_blank = self.blank(0);
            if self.peek(0) == b'\n' {
                self.indent_next_line()?;
            } else {
                self.at += 1;
            }
            match self.peek(0) {
                _ if self.at >= self.text.len() => return Ok(()),
                b',' | b'[' | b']' | b'{' | b'}' => break,
                b':' if self.blank(1) => return Ok(()),
                b'#' if after_blank => return Ok(()),
                _ => {}
            }
        }
        self.insert("");
        if self.out.ends_with([':', '-']) {
            let scalar = self.out.split_off(start).replace('\'', "''");
            self.out.extend(["'", &scalar, "'"]);
        }
        Ok(())
    }
}
