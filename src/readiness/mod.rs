//! The readiness layer.
