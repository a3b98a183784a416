//! Recognising what SOPS writes.

use serde_json::Value;

/// Every encrypted value begins so.
pub const CIPHERTEXT: &str = "ENC[AES256_GCM,";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Yaml,
    Json,
    Dotenv,
    Ini,
    /// Any other file, which SOPS encrypts as one value.
    Binary,
}

impl Format {
    /// By where the file keeps SOPS's own metadata. `None` for one that SOPS did not write.
    pub fn of(name: &str, text: &str) -> Option<Self> {
        if !text.contains(CIPHERTEXT) {
            return None;
        }
        if let Ok(Value::Object(fields)) = serde_json::from_str(text) {
            fields.get("sops")?.get("mac")?;
            let is_wrapped = fields.len() == 2 && fields.get("data").is_some_and(Value::is_string);
            return Some(if is_wrapped && !name.ends_with(".json") {
                Self::Binary
            } else {
                Self::Json
            });
        }
        text.lines().find_map(|line| match line.trim_end() {
            "sops:" => Some(Self::Yaml),
            "[sops]" => Some(Self::Ini),
            line if line.starts_with("sops_mac=") => Some(Self::Dotenv),
            _ => None,
        })
    }

    /// As `--input-type` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Yaml => "yaml",
            Self::Json => "json",
            Self::Dotenv => "dotenv",
            Self::Ini => "ini",
            Self::Binary => "binary",
        }
    }
}

/// Whether a field's text has a value that nothing could decrypt any more. A whole encrypted file is not that: it
/// may be meant for a pod that has the key.
pub fn is_ciphertext(text: &str) -> bool {
    text.contains("ENC[AES256_GCM,data:")
        && text.contains(",tag:")
        && Format::of("", text).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_encrypted_file_inside_a_manifest_is_neither_a_sops_file_nor_stray_ciphertext() {
        let value = "ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]";
        let file = format!("a: {value}\nsops:\n  mac: {value}\n");
        let manifest = format!(
            "kind: ConfigMap\ndata:\n  file: |\n    {}",
            file.replace('\n', "\n    ")
        );
        assert_eq!(
            (Format::of("a", &file), Format::of("a", &manifest)),
            (Some(Format::Yaml), None)
        );
        assert!(is_ciphertext(value) && !is_ciphertext(&file));
    }
}
