//! Flags in, text or JSON out.

pub fn main() -> std::process::ExitCode {
    crate::kubectl::become_child_if_asked().unwrap_or(std::process::ExitCode::from(2))
}
