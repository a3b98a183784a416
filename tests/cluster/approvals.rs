//! The approvals suite.
