//! The interactive terminal interface.
