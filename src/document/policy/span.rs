//! A length of time as people write it.

use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};

const HOUR: u64 = 3_600_000;
const DAY: u64 = 24 * HOUR;
const UNITS: [(&str, u64); 5] = [
    ("d", DAY),
    ("h", HOUR),
    ("m", 60_000),
    ("s", 1000),
    ("ms", 1),
];
/// Short enough that adding a span to any clock cannot overflow.
const LONGEST_DAYS: u64 = 3650;

/// Written like `500ms`, `90s`, `1h30m` or `7d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span {
    milliseconds: u64,
}

impl Span {
    pub fn duration(&self) -> Duration {
        Duration::from_millis(self.milliseconds)
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || format!("{text:?} is not a duration such as 500ms, 90s, 5m or 1h30m");
        let numeric = |c: char| c.is_ascii_digit() || c == '.';
        let mut total = 0.0;
        let mut rest = text;
        loop {
            let (number, tail) = rest.split_at(rest.find(|c| !numeric(c)).ok_or_else(malformed)?);
            let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
            let (_, size) = UNITS
                .iter()
                .find(|(name, _)| *name == unit)
                .ok_or_else(malformed)?;
            total += number.parse::<f64>().map_err(|_| malformed())? * *size as f64;
            rest = tail;
            if rest.is_empty() {
                break;
            }
        }
        if total > (LONGEST_DAYS * DAY) as f64 {
            return Err(format!(
                "{text:?} is longer than the limit of {LONGEST_DAYS}d"
            ));
        }
        Ok(Self {
            milliseconds: total.round() as u64,
        })
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.milliseconds == 0 {
            return f.write_str("0s");
        }
        let mut rest = self.milliseconds;
        for (name, size) in UNITS.into_iter().filter(|(_, size)| *size <= HOUR) {
            if rest >= size {
                write!(f, "{}{name}", rest / size)?;
                rest %= size;
            }
        }
        Ok(())
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_durations_and_writes_them_back() {
        for (text, milliseconds, written) in [
            ("500ms", 500, "500ms"),
            ("90s", 90_000, "1m30s"),
            ("1h30m", 5_400_000, "1h30m"),
            ("1.5h", 5_400_000, "1h30m"),
            ("1d", 86_400_000, "24h"),
            ("0s", 0, "0s"),
            ("3650d", 315_360_000_000, "87600h"),
        ] {
            let span: Span = text.parse().unwrap();
            assert_eq!(
                (span.duration().as_millis(), span.to_string().as_str()),
                (milliseconds, written)
            );
            assert_eq!(written.parse(), Ok(span));
        }
    }

    #[test]
    fn refuses_the_malformed_and_the_endless() {
        let endless = format!("{}h", "9".repeat(400));
        for wrong in [
            "", "5", "s", "-5s", "5 s", "5x", "1h30", "1e3s", "..s", "5é", "3651d", &endless,
        ] {
            assert!(wrong.parse::<Span>().is_err(), "{wrong}");
        }
    }
}
