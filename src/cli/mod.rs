//! The command line: arguments, and one file a subcommand.

mod config;

mod models;

use std::process::ExitCode;

use clap::Parser;

/// A terminal coding agent.
#[derive(Parser)]
#[command(name = "omp", version)]
struct Cli {}

pub fn main() -> ExitCode {
    Cli::parse();
    ExitCode::SUCCESS
}
