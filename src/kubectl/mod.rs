//! The kubectl layer.

pub fn become_child_if_asked() -> Option<std::process::ExitCode> {
    None
}
