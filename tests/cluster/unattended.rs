//! The unattended suite.
