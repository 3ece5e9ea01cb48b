//! Which models can be used here, and choosing among them.
