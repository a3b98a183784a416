//! How a context reaches its server.
