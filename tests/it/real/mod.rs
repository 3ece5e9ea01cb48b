//! Tests against real programs. `tests/real` installs those and runs these, with only loopback to talk to.

mod browser;
mod chromium;
mod clients;
mod clouds;
mod coverage;
mod debug;
mod desktop;
mod documents;
mod extension_ui;
mod extensions;
mod keep_alive;
mod kernels;
mod limits;
mod llama;
mod mcp;
mod mcp_stateless;
mod network;
mod ollama;
mod pages;
mod plugins;
mod proof;
mod reference;
mod sandbox;
mod schemas;
mod searx;
mod servers;
mod shells;
mod terminals;
mod tmux;
mod wayland;

use std::path::PathBuf;

/// Where `tests/real` put a component.
fn component(name: &str) -> PathBuf {
    let folder = std::env::var_os("OMP_COMPONENTS").expect("run this test through tests/real");
    let path = PathBuf::from(folder).join(name);
    assert!(path.exists(), "{} is missing", path.display());
    path
}
