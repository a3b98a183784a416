//! The cases suite.
