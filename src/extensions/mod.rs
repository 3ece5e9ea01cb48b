//! Users' own code in the loop: TypeScript modules in a bun sidecar, and scripts.

mod embedded;
mod link;
mod ui;
