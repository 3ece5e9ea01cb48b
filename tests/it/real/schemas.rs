//! The schema builders that extensions get, compared under bun with the real zod and TypeBox.

use std::process::Command;

use super::component;
use crate::support::home::{Home, Run};

#[test]
#[ignore = "needs bun, zod and typebox"]
fn our_schema_builders_agree_with_the_real_ones() {
    let (home, schemas) = (Home::new(), component("schemas"));
    let mut bun = Command::new(component("reference").join("node_modules/.bin/bun"));
    bun.args(["test", "--no-install", "./tests/host/schemas.test.ts"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    bun.env_clear().envs(home.environment()).env("OMP_COMPONENTS", schemas.parent().unwrap());
    let run = Run::from(bun.output().unwrap()).succeeds();
    assert!(run.stderr.contains("\n 0 fail") && !run.stderr.contains("\n 0 pass"), "{run:?}");
}
