//! The five tools, called as a model calls them, on real folders.
