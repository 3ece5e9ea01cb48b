//! Has the linker lay a Linux release out so that little of it is read at start-up or stays resident.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=generated/hot.ld");
    // `include_dir!` does not notice a new file.
    println!("cargo::rerun-if-changed=src/extensions/host");
    println!("cargo::rerun-if-changed=examples/pom");
    let target = variable("TARGET");
    // Windows gives the main thread, on which a session runs, an eighth of the stack that it has elsewhere.
    if target.ends_with("windows-msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:{}", 8 << 20);
    }
    if variable("PROFILE") != "release" || variable("HOST") != target || !target.contains("linux") {
        return;
    }
    let order = Path::new(&variable("CARGO_MANIFEST_DIR")).join("generated/hot.ld");
    let mut arguments = vec![format!("-T{}", order.display())];
    // With a sysroot the binary is for an older glibc than the one that would run the probe.
    if !variable("CARGO_ENCODED_RUSTFLAGS").contains("--sysroot") {
        arguments.push("-Wl,-z,pack-relative-relocs".into());
    }
    for argument in arguments {
        if works(&argument) {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

/// Whether an empty program links with it and runs. mold and gold refuse the script, and glibc before 2.36 the packing.
fn works(argument: &str) -> bool {
    let probe = Path::new(&variable("OUT_DIR")).join("probe");
    let source = probe.with_extension("rs");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).arg("-o").arg(&probe).arg(format!("-Clink-arg={argument}"));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    std::fs::write(&source, "fn main() {}").is_ok() && succeeds(&mut rustc) && succeeds(&mut Command::new(probe))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
