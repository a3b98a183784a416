//! Bytes, as editors and shells save them, to text.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use crate::model::{Code, Error, Result, limits};

/// Reads UTF-8 or UTF-16. The result has no byte order mark, and its lines end in `\n`.
pub fn decode_text(name: &str, bytes: &[u8]) -> Result<String> {
    // A byte order mark overrules this. Without one, YAML tells UTF-16 by the zero halves of its first characters.
    let assumed = match bytes {
        [1..=0x7F, 0, 1..=0x7F, 0, ..] => UTF_16LE,
        [0, 1..=0x7F, 0, 1..=0x7F, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (text, encoding, is_malformed) = assumed.decode(bytes);
    let text = unix_line_ends(text.into_owned());
    if is_malformed && let Some((before, _)) = text.split_once(char::REPLACEMENT_CHARACTER) {
        return Err(unreadable(
            name,
            before,
            &format!("this line is not valid {}", encoding.name()),
        ));
    }
    if let Some((before, _)) = text.split_once('\0') {
        return Err(unreadable(
            name,
            before,
            "a NUL byte: this is not UTF-8 or UTF-16 text",
        ));
    }
    Ok(text)
}

/// The text of a policy, signers or images file.
pub fn small_text(code: Code, name: &str, bytes: &[u8]) -> Result<String> {
    if bytes.len() as u64 > limits::POLICY_BYTES {
        let limit = limits::POLICY_BYTES / limits::MIB;
        return Err(
            Error::input(code, format!("{name} is over the limit of {limit} MiB"))
                .hint("check that it is the right file"),
        );
    }
    decode_text(name, bytes)
}

/// `\r\r\n`, which converting a file twice leaves behind, is one line end to kubectl too.
fn unix_line_ends(text: String) -> String {
    if !text.contains('\r') {
        return text;
    }
    text.replace("\r\r\n", "\n")
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

fn unreadable(name: &str, before: &str, cause: &str) -> Error {
    let line = 1 + before.matches('\n').count();
    Error::input(Code::BadEncoding, format!("{name}:{line}: {cause}"))
        .hint("save the file as UTF-8; if it is an archive, unpack it first")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_saved_form_gives_the_same_text() {
        let clean = "a: Zoë 🚀\nb: 2\n";
        let windows = clean.replace('\n', "\r\n");
        let marked = format!("\u{FEFF}{windows}");
        let forms: [Vec<u8>; 7] = [
            windows.clone().into(),
            marked.clone().into(),
            clean.replace('\n', "\r").into(),
            clean.replace('\n', "\r\r\n").into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ];
        for form in forms {
            assert_eq!(decode_text("f", &form).unwrap(), clean);
        }
    }

    #[test]
    fn other_bytes_are_refused_with_their_line() {
        for (bytes, message) in [
            (
                &b"a: 1\nb: Zo\xEB\n"[..],
                "f:2: this line is not valid UTF-8",
            ),
            (
                b"a\n\nb\0",
                "f:3: a NUL byte: this is not UTF-8 or UTF-16 text",
            ),
            (
                b"\xFF\xFE\n\0\x00\xD8a\0",
                "f:2: this line is not valid UTF-16LE",
            ),
            (b"\xFF\xFEa\0b", "f:1: this line is not valid UTF-16LE"),
            (
                b"\xFF\xFE\0\0a\0\0\0",
                "f:1: a NUL byte: this is not UTF-8 or UTF-16 text",
            ),
            (b"\x1F\x8B\x08", "f:1: this line is not valid UTF-8"),
        ] {
            assert_eq!(decode_text("f", bytes).unwrap_err().message, message);
        }
    }
}
