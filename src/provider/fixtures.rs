//! Models and messages for unit tests.
