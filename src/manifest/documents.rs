//! Splits a YAML stream by lines, as kubectl does, so that one broken document does not hide the next.

pub struct Document<'a> {
    pub text: &'a str,
    /// The line of the file on which `text` starts.
    pub line: usize,
    /// It follows a `...` with no `---` between them. kubectl drops such a document without a word.
    pub after_end: bool,
}

/// The documents that hold more than comments, without their markers and `%YAML` directives.
pub fn split(text: &str, first_line: usize) -> impl Iterator<Item = Document<'_>> {
    let (mut rest, mut line, mut ended) = (text, first_line, false);
    std::iter::from_fn(move || {
        let mut start: Option<(&str, usize)> = None;
        loop {
            let current = rest.split_inclusive('\n').next();
            // Joining files leaves the byte order mark of each at the start of a line.
            let bare = current.unwrap_or_default().trim_start_matches('\u{FEFF}');
            let marker = ["---", "..."]
                .into_iter()
                .find(|marker| starts_with_marker(bare, marker));
            let directive =
                bare.starts_with("%YAML ") && (start.is_none() || is_followed_by_start(rest));
            let boundary = current.is_none() || marker.is_some() || directive;
            if let Some((from, line)) = start
                && boundary
            {
                return Some(Document {
                    text: from.get(..from.len() - rest.len())?,
                    line,
                    after_end: ended,
                });
            }
            let current = current?;
            if let Some(marker) = marker {
                ended = marker == "...";
            }
            let content =
                marker.map_or(bare, |marker| bare.get(marker.len()..).unwrap_or_default());
            if start.is_none() && !directive && !is_blank_or_comment(content) {
                start = Some((rest.get(current.len() - content.len()..)?, line));
            }
            rest = rest.get(current.len()..)?;
            line += 1;
        }
    })
}

fn starts_with_marker(line: &str, marker: &str) -> bool {
    line.strip_prefix(marker)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\n', '#']))
}

fn is_followed_by_start(text: &str) -> bool {
    text.lines()
        .nth(1)
        .is_some_and(|next| starts_with_marker(next, "---"))
}

fn is_blank_or_comment(line: &str) -> bool {
    matches!(
        line.trim_start_matches([' ', '\t']).bytes().next(),
        None | Some(b'\n' | b'#')
    )
}
