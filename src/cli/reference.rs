//! `omp completions` and `omp man`, both made from the definitions of the arguments, and `omp licences`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::Cli;
use crate::frontends::stdio::print;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

pub fn completions(args: Args) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "omp", &mut script);
    print(script).map(|()| ExitCode::SUCCESS)
}

/// One page, so the subcommands are described in it and not referred to.
pub fn man() -> Result<ExitCode> {
    let command = Cli::command();
    let mut page = Vec::new();
    let man = Man::new(command.clone()).source(concat!("omp ", env!("CARGO_PKG_VERSION")));
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    for subcommand in command.get_subcommands() {
        let help = subcommand.clone().bin_name(format!("omp {}", subcommand.get_name())).render_long_help().to_string();
        // `\&` keeps a line that starts with a dot or a quote from being taken for a request.
        let lines: String =
            help.lines().map(|line| format!("\\&{}\n", line.replace('\\', r"\e").replace('-', r"\-"))).collect();
        writeln!(page, ".SS {}\n.nf\n{lines}.fi", subcommand.get_name())?;
    }
    print(page).map(|()| ExitCode::SUCCESS)
}

pub fn licences() -> Result<ExitCode> {
    let mut text = [
        concat!("# omp\n\n", include_str!("../../LICENSE")),
        concat!("# The model catalogue\n\n", include_str!("../provider/registry/catalogue/LICENSE")),
        concat!("# The pixel font\n\n", include_str!("../compaction/snapcompact/8x13.LICENSE")),
        concat!("# The token shapes\n\n", include_str!("../secrets/shapes.LICENSE")),
        concat!("# The themes' palettes\n\n", include_str!("../../themes/LICENSE")),
        concat!("# POM's ZIP library, zip.js\n\n", include_str!("../../examples/pom/vendor/LICENSE")),
        "# The grammars for highlighting\n\n",
    ]
    .join("\n");
    for licence in two_face::acknowledgement::listing().for_syntaxes().iter() {
        licence.write_md(&mut text);
    }
    print(text).map(|()| ExitCode::SUCCESS)
}
