//! The ceremony layer.
