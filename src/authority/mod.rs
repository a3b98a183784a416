//! The authority layer.
