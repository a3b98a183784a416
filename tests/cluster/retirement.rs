//! The retirement suite.
