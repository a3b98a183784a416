//! The change layer.
