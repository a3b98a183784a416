//! A signed approval of one plan.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::Digest;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Approval {
    #[cfg_attr(test, schemars(extend("const" = Approval::SCHEMA)))]
    pub schema: String,
    pub plan: Digest,
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub approved_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// An armoured SSH signature over the statement.
    pub signature: String,
}

impl Approval {
    pub const SCHEMA: &str = "ceremony/approval/v1";

    pub fn new(plan: Digest, at: Timestamp, reason: Option<String>, signature: String) -> Self {
        Self {
            schema: Self::SCHEMA.into(),
            plan,
            approved_at: at,
            reason,
            signature,
        }
    }

    /// What is signed: the document without its signature, as compact JSON with sorted keys.
    pub fn statement_bytes(plan: &Digest, at: Timestamp, reason: Option<&str>) -> Vec<u8> {
        let reason = reason
            .map(|reason| format!(r#""reason":{},"#, Value::from(reason)))
            .unwrap_or_default();
        format!(
            r#"{{"approvedAt":"{at}","plan":"{plan}",{reason}"schema":"{}"}}"#,
            Self::SCHEMA
        )
        .into_bytes()
    }

    pub fn statement(&self) -> Vec<u8> {
        Self::statement_bytes(&self.plan, self.approved_at, self.reason.as_deref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_statement_is_the_document_without_its_signature() {
        let at = "2030-01-02T03:04:05.5Z".parse().unwrap();
        for reason in [
            None,
            Some(String::new()),
            Some("a \"quoted\"\nréason".to_owned()),
        ] {
            let approval = Approval::new(Digest::of(b"plan"), at, reason, "signature".into());
            let mut document = serde_json::to_value(&approval).unwrap();
            assert_eq!(
                serde_json::from_value::<Approval>(document.clone()).unwrap(),
                approval
            );
            document.as_object_mut().unwrap().remove("signature");
            assert_eq!(approval.statement(), document.to_string().into_bytes());
        }
    }
}
