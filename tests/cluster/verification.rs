//! The verification suite.
