//! Kubernetes quantities, such as `500m` and `2Gi`.

use serde_json::Value;

const SUFFIXES: [(&str, f64); 13] = [
    ("Ki", 1024.0),
    ("Mi", 1_048_576.0),
    ("Gi", 1_073_741_824.0),
    ("Ti", 1_099_511_627_776.0),
    ("Pi", 1_125_899_906_842_624.0),
    ("n", 1e-9),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
];

/// In thousandths, which is as fine as the server keeps them.
pub fn quantity(value: &Value) -> Option<i128> {
    let amount = match value {
        Value::String(text) => {
            let scaled =
                |(suffix, factor): &(&str, f64)| Some((text.strip_suffix(suffix)?, *factor));
            let (number, factor) = SUFFIXES.iter().find_map(scaled).unwrap_or((text, 1.0));
            number.parse::<f64>().ok()? * factor
        }
        other => other.as_f64()?,
    };
    amount
        .is_finite()
        .then(|| (amount * 1000.0).round() as i128)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (a, b) in [
            (json!("1000m"), json!(1)),
            (json!("0.5Gi"), json!("512Mi")),
            (json!("1e3"), json!("1k")),
        ] {
            assert!(quantity(&a).is_some() && quantity(&a) == quantity(&b));
        }
        assert!(quantity(&json!("1G")) < quantity(&json!("1Gi")));
        assert_eq!(quantity(&json!("nan")), None);
        assert_eq!(quantity(&json!("large")), None);
    }
}
