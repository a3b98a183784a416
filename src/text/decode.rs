//! Bytes, as editors and shells save them, to text.

use crate::model::{Code, Error, Result, limits};

const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";

/// Reads UTF-8 or UTF-16. The result has no byte order mark, and its lines end in `\n`.
pub fn decode_text(name: &str, bytes: &[u8]) -> Result<String> {
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => return Err(unreadable(name, b"", "this is UTF-32 text")),
        [0x1F, 0x8B, ..] => {
            return Err(Error::input(Code::BadEncoding, format!("{name}:1: this is a gzip archive, not text"))
                .hint("unpack it first"));
        }
        [0xFF, 0xFE, rest @ ..] => utf16(name, rest, u16::from_le_bytes)?,
        [0xFE, 0xFF, rest @ ..] => utf16(name, rest, u16::from_be_bytes)?,
        // Without a mark, UTF-16 shows in the zero halves of its first ASCII characters.
        [1..=0x7F, 0, 1..=0x7F, 0, ..] => utf16(name, bytes, u16::from_le_bytes)?,
        [0, 1..=0x7F, 0, 1..=0x7F, ..] => utf16(name, bytes, u16::from_be_bytes)?,
        _ => utf8(name, bytes.strip_prefix(UTF8_BOM).unwrap_or(bytes))?,
    };
    if let Some((before, _)) = text.split_once('\0') {
        return Err(unreadable(name, before.as_bytes(), "a NUL byte: this is not a text file"));
    }
    Ok(unix_line_ends(text))
}

/// The text of a policy, signers or images file.
pub fn small_text(code: Code, name: &str, bytes: &[u8]) -> Result<String> {
    if bytes.len() as u64 > limits::POLICY_BYTES {
        let limit = limits::POLICY_BYTES / limits::MIB;
        return Err(Error::input(code, format!("{name} is over the limit of {limit} MiB"))
            .hint("check that it is the right file"));
    }
    decode_text(name, bytes)
}

fn utf8(name: &str, bytes: &[u8]) -> Result<String> {
    std::str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
        let before = bytes.get(..error.valid_up_to()).unwrap_or_default();
        unreadable(name, before, "this line is not valid UTF-8")
    })
}

fn utf16(name: &str, bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| unreadable(name, text.as_bytes(), "this line is not valid UTF-16"))?);
    }
    if !odd.is_empty() {
        return Err(unreadable(name, text.as_bytes(), "the UTF-16 text ends in the middle of a character"));
    }
    Ok(text)
}

/// `\r\r\n`, which converting a file twice leaves behind, is one line end to kubectl too.
fn unix_line_ends(text: String) -> String {
    if !text.contains('\r') {
        return text;
    }
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}

fn unreadable(name: &str, before: &[u8], cause: &str) -> Error {
    let line = 1 + before.iter().filter(|byte| **byte == b'\n').count();
    Error::input(Code::BadEncoding, format!("{name}:{line}: {cause}")).hint("save the file as UTF-8")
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
            (&b"a: 1\nb: Zo\xEB\n"[..], "f:2: this line is not valid UTF-8"),
            (b"a\n\nb\0", "f:3: a NUL byte: this is not a text file"),
            (b"\xFF\xFE\n\0\x00\xD8a\0", "f:2: this line is not valid UTF-16"),
            (b"\xFF\xFEa\0b", "f:1: the UTF-16 text ends in the middle of a character"),
            (b"\xFF\xFE\0\0a\0\0\0", "f:1: this is UTF-32 text"),
            (b"\x1F\x8B\x08", "f:1: this is a gzip archive, not text"),
        ] {
            assert_eq!(decode_text("f", bytes).unwrap_err().message, message);
        }
    }
}
