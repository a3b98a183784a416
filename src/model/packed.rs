//! JSON that is kept for long and seldom looked into.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::parse_json;

/// A value as shared, compact text: parsed, it would take about ten times the memory for each copy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Packed(Arc<str>);

impl Packed {
    pub fn unpack(&self) -> Value {
        parse_json(self.0.as_bytes()).unwrap_or_default()
    }
}

impl From<Value> for Packed {
    /// Keys are sorted, so equal values have equal text.
    fn from(value: Value) -> Self {
        Self(value.to_string().into())
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.unpack().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::limits::DEPTH;

    #[test]
    fn it_is_stored_as_the_value_itself_at_the_greatest_depth() {
        let deep = (0..DEPTH).fold(
            json!([9_007_199_254_740_993_u64, 0.1, "\u{2028}"]),
            |inner, _| json!({"a": inner}),
        );
        let stored = serde_json::to_string_pretty(&Packed::from(deep.clone())).unwrap();
        assert_eq!(stored, serde_json::to_string_pretty(&deep).unwrap());
        assert_eq!(
            parse_json::<Packed>(stored.as_bytes()).unwrap().unpack(),
            deep
        );
    }
}
