//! Text that is only partly generated, such as a configuration file with a random password in it. Keeping all of the
//! old text would drop the changes to the rest.

const SEPARATORS: [char; 13] = [
    ':', '=', ' ', '"', '\'', '@', '/', ',', ';', '\n', '-', '_', '.',
];

/// The text before, between and after the parts in which two renders differ. Empty if none of it means anything.
pub fn fixed_text(one: &str, other: &str) -> Vec<String> {
    let is_base64 = |letter: char| letter.is_ascii_alphanumeric() || "+/=\n".contains(letter);
    let is_opaque = one.chars().all(is_base64) && !one.trim_end_matches(['=', '\n']).contains('=');
    if is_opaque || one.starts_with("-----BEGIN") {
        return Vec::new();
    }
    let mut lines: Vec<(&str, &str)> = one
        .split_inclusive('\n')
        .zip(other.split_inclusive('\n'))
        .collect();
    if one.lines().count() != other.lines().count() {
        lines = vec![(one, other)];
    }
    let (mut pieces, mut piece) = (Vec::new(), String::new());
    for (line, other) in lines {
        if line == other {
            piece.push_str(line);
        } else {
            let (start, end) = common_ends(line, other);
            pieces.push(piece + start);
            piece = end.into();
        }
    }
    pieces.push(piece);
    let has_a_word = |piece: &String| {
        piece
            .split(|it: char| !it.is_lowercase())
            .any(|word| word.len() >= 2)
    };
    if pieces.iter().any(has_a_word) {
        pieces
    } else {
        Vec::new()
    }
}

/// Each ends at a separator, since two random words may begin with the same letter.
fn common_ends<'a>(one: &'a str, other: &str) -> (&'a str, &'a str) {
    let separators = |text: &'a str| text.match_indices(SEPARATORS).map(|(index, _)| index);
    let starts = separators(one).map(|index| &one[..=index]);
    let start = starts
        .take_while(|start| other.starts_with(start))
        .last()
        .unwrap_or_default();
    let (rest, other) = (&one[start.len()..], &other[start.len()..]);
    let end = separators(rest)
        .map(|index| &rest[index..])
        .find(|end| other.ends_with(end));
    (start, end.unwrap_or_default())
}

/// The `fixed` text of `new`, with the generated parts of `old`. `None` if they cannot be found for certain.
pub fn with_generated_parts_of(fixed: &[String], new: &str, old: &str) -> Option<String> {
    if fill(fixed, new)? != new {
        return None;
    }
    // Parts that are led up to alike are told apart only by their order, which holds while nothing else changes.
    let is_repeated = |piece: &String| {
        let before = piece.rsplit('\n').next().unwrap_or_default();
        let count = |text: &str| text.lines().filter(|it| it.starts_with(before)).count();
        count(new) > 1 || count(old) > 1
    };
    let is_ambiguous = fixed[..fixed.len() - 1].iter().any(is_repeated);
    fill(fixed, old).filter(|kept| !is_ambiguous || kept == old)
}

/// Finds each part by the text that leads up to it on its line.
fn fill(fixed: &[String], source: &str) -> Option<String> {
    let mut text = fixed.first()?.clone();
    let mut lines = source.lines();
    for pair in fixed.windows(2) {
        let before = pair[0].rsplit('\n').next().unwrap_or_default();
        let after = pair[1].split('\n').next().unwrap_or_default();
        if !before.contains(char::is_alphabetic) && source.lines().count() > 1 {
            return None;
        }
        let rest = lines.find_map(|line| line.strip_prefix(before))?;
        let part = match rest.strip_suffix(after) {
            Some(part) => part,
            None => {
                let end = after.chars().next()?;
                (rest.matches(end).count() == 1).then_some(rest.split(end).next()?)?
            }
        };
        text.extend([part, &pair[1]]);
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(render: impl Fn(&str) -> String, old: &str) -> Option<String> {
        let new = render("abXY12");
        with_generated_parts_of(&fixed_text(&new, &render("abZZ92")), &new, old)
    }

    #[test]
    fn the_rest_of_the_text_changes_and_the_generated_part_stays() {
        let file = |token: &str| format!("level: debug\nnew: 1\ntoken: \"{token}\"\n");
        assert_eq!(
            kept(file, "level: info\ntoken: \"old\"\ngone: 1\n"),
            Some(file("old"))
        );
        let url = |password: &str| format!("db://app:{password}@new-host/shop");
        assert_eq!(kept(url, "db://app:old@old-host/shop"), Some(url("old")));
        assert_eq!(kept(file, "secret: old\n"), None);
        assert_eq!(
            kept(
                |it| format!("key: fixed\nkey: {it}\n"),
                "key: fixed\nkey: old\n"
            ),
            None
        );
    }

    #[test]
    fn a_generated_part_never_moves_to_another_owner() {
        let users = |names: [&str; 2], token: &str| {
            names
                .map(|name| format!("- name: {name}\n  password: {token}{name}\n"))
                .concat()
        };
        let old = users(["ann", "bob"], "old");
        assert_eq!(
            kept(|it| users(["ann", "bob"], it), &old),
            Some(old.clone())
        );
        assert_eq!(kept(|it| users(["bob", "ann"], it), &old), None);
        assert_eq!(kept(|it| format!("bobby-{it}"), "alice-old"), None);
    }

    #[test]
    fn an_opaque_value_has_no_fixed_text() {
        for (one, other) in [
            ("ab/cdA==", "ab/cdQ=="),
            ("2026-01-01 10:00:01 UTC", "2026-01-01 10:00:02 UTC"),
        ] {
            assert_eq!(fixed_text(one, other), [""; 0]);
        }
        assert_eq!(fixed_text("token=abc", "token=abd"), ["token=", ""]);
    }
}
