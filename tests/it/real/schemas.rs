//! The schema builders and helpers that extensions get, compared under bun with the real ones.

use std::process::Command;

use super::component;
use crate::support::home::{Home, Run};

pub(super) fn passes_under_bun(file: &str) {
    let home = Home::new();
    let reference = component("reference");
    let mut bun = Command::new(reference.join("node_modules/.bin/bun"));
    bun.args(["test", "--no-install", file]).current_dir(env!("CARGO_MANIFEST_DIR"));
    bun.env_clear().envs(home.environment()).env("OMP_COMPONENTS", reference.parent().unwrap());
    let run = Run::from(bun.output().unwrap()).succeeds();
    assert!(run.stderr.contains("\n 0 fail") && !run.stderr.contains("\n 0 pass"), "{run:?}");
}

#[test]
#[ignore = "needs bun, zod and typebox"]
fn our_schema_builders_agree_with_the_real_ones() {
    passes_under_bun("./tests/host/schemas.test.ts");
}

#[test]
#[ignore = "needs bun and omp 18"]
fn our_helpers_agree_with_those_of_omp_18() {
    for name in ["helpers", "agent", "coding-agent", "templates", "terminal", "utils"] {
        passes_under_bun(&format!("./tests/host/{name}.test.ts"));
    }
}

#[test]
#[ignore = "needs bun and omp 18"]
fn all_that_omp_18_exports_is_supplied_or_an_internal() {
    passes_under_bun("./tests/host/exports.test.ts");
}
