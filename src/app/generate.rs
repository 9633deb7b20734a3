//! The man page and shell completions, from the same definitions as `--help`.

use clap::CommandFactory;
use clap_mangen::Man;

use super::args::Cli;
use super::terminal::print;
use crate::error::{Error, Result};

/// `what` is a shell's name, or else `man`.
pub(super) fn run(what: &str) -> Result<()> {
    let (mut command, mut text) = (Cli::command().disable_help_subcommand(true), Vec::new());
    match what.parse::<clap_complete::Shell>() {
        Ok(shell) => clap_complete::generate(shell, &mut command, "pinna", &mut text),
        Err(_) => man_page(command, &mut text).map_err(|error| Error::System(error.to_string()))?,
    }
    print(&String::from_utf8_lossy(&text))
}

/// One page, with a section for each command.
fn man_page(mut command: clap::Command, text: &mut Vec<u8>) -> std::io::Result<()> {
    command.build();
    let page = Man::new(command.clone());
    page.render_title(text)?;
    page.render_name_section(text)?;
    page.render_synopsis_section(text)?;
    for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        let (page, mut section) = (Man::new(subcommand.clone()), Vec::new());
        page.render_synopsis_section(&mut section)?;
        page.render_description_section(&mut section)?;
        page.render_options_section(&mut section)?;
        let section = String::from_utf8_lossy(&section).replace(".SH", ".SS");
        text.extend(format!(".SH \"pinna {}\"\n{section}", subcommand.get_name()).bytes());
    }
    Ok(())
}
