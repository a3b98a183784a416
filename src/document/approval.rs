//! A signed approval of one plan.
