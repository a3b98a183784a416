//! The recovery suite.
