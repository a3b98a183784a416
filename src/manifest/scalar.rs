//! What a YAML scalar means to kubectl: YAML 1.1 booleans, Go's integers, and JSON's idea of a number.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Number, Value};

#[derive(Debug, Clone, PartialEq)]
pub enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
}

impl Scalar {
    /// An unquoted scalar without a tag.
    pub fn plain(text: String) -> Self {
        match text.as_str() {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off"
            | "OFF" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ => number(&text).unwrap_or(Self::Text(text)),
        }
    }

    /// A scalar tagged `!!tag`, or `None` if the text does not fit the tag. Quotes make no difference here.
    pub fn tagged(tag: &str, text: String) -> Option<Self> {
        match tag {
            "binary" => String::from_utf8(STANDARD.decode(text.replace('\n', "")).ok()?)
                .ok()
                .map(Self::Text),
            "null" | "bool" | "int" | "float" => match (tag, Self::plain(text)) {
                ("float", Self::Int(int)) => Some(Self::Float(int as f64)),
                ("null", fit @ Self::Null)
                | ("bool", fit @ Self::Bool(_))
                | ("int", fit @ Self::Int(_))
                | ("float", fit @ Self::Float(_)) => Some(fit),
                _ => None,
            },
            _ => Some(Self::Text(text)),
        }
    }

    /// JSON keys are strings, so `on` becomes "true" and `0644` becomes "420". Null is no key.
    pub fn to_key(&self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Bool(flag) => Some(flag.to_string()),
            Self::Int(int) => Some(int.to_string()),
            Self::Float(float) => Some(float_key(*float as f32)),
            Self::Text(text) => Some(text.clone()),
        }
    }

    pub fn fits_json(&self) -> bool {
        !matches!(self, Self::Float(float) if !float.is_finite())
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::from(*flag),
            Self::Int(int) => Value::from(*int),
            // kubectl prints `1.0` as `1`, and what reads that sees an integer.
            Self::Float(float) => float
                .to_string()
                .parse()
                .ok()
                .and_then(Number::from_i128)
                .map_or(Value::from(*float), Value::Number),
            Self::Text(text) => Value::from(text.as_str()),
        }
    }

    /// Its length as JSON, escapes aside.
    pub fn size(&self) -> u64 {
        match self {
            Self::Null | Self::Bool(_) => 4,
            Self::Int(int) => u64::from(int.unsigned_abs().checked_ilog10().unwrap_or(0)) + 1,
            Self::Float(_) => 3,
            Self::Text(text) => text.len() as u64 + 2,
        }
    }
}

/// Whether kubectl takes this for a string when it is not quoted.
pub fn is_plain_text(text: &str) -> bool {
    matches!(Scalar::plain(text.into()), Scalar::Text(_))
}

fn number(text: &str) -> Option<Scalar> {
    match text.bytes().next()? {
        b'.' if underscores_part_digits(text) => float(&text.replace('_', "")),
        b'0'..=b'9' | b'+' | b'-' => {
            let text = text.replace('_', "");
            integer(&text).or_else(|| float(&text))
        }
        _ => None,
    }
}

fn underscores_part_digits(text: &str) -> bool {
    let digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    text.match_indices('_')
        .all(|(at, _)| digit(at.wrapping_sub(1)) && digit(at + 1))
}

fn integer(text: &str) -> Option<Scalar> {
    // Binary is the one base in which go-yaml takes a sign after the prefix.
    if let Some(int) = text
        .strip_prefix("0b")
        .and_then(|digits| i64::from_str_radix(digits, 2).ok())
    {
        return Some(Scalar::Int(int));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    let signed = if text.starts_with('-') {
        -i128::from(magnitude)
    } else {
        i128::from(magnitude)
    };
    let beyond_i64 = || (unsigned.len() == text.len()).then_some(Scalar::Float(magnitude as f64));
    i64::try_from(signed)
        .ok()
        .map(Scalar::Int)
        .or_else(beyond_i64)
}

fn float(text: &str) -> Option<Scalar> {
    text.parse()
        .ok()
        .filter(|float: &f64| float.is_finite())
        .map(Scalar::Float)
}

/// Go's shortest `%g` of a 32-bit float.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((_, -4..=5)) => float.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None if float.is_nan() => ".nan".into(),
        None if float > 0.0 => ".inf".into(),
        None => "-.inf".into(),
    }
}
