//! The help again, as a shell's completions and as a manual page.

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use longshore_core::{Error, Result};

use crate::{Cli, Exit, output};

pub fn completions(shell: Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "longshore", &mut script);
    output::result(&script).map(|()| Exit::Done)
}

/// One page, with a section for each command.
pub fn manual() -> Result<Exit> {
    let (mut page, mut all) = (Vec::new(), Cli::command().disable_help_subcommand(true));
    all.build();
    let mut render = |command: &Command| {
        let (man, mut section) = (Man::new(command.clone()), Vec::new());
        if command.has_subcommands() {
            man.render_title(&mut page).and_then(|()| man.render_name_section(&mut page))?;
        } else {
            page.extend(format!(".SH \"LONGSHORE {}\"\n", command.get_name().to_uppercase()).bytes());
            man.render_description_section(&mut section)?;
        }
        man.render_synopsis_section(&mut section).and_then(|()| man.render_options_section(&mut section))?;
        page.extend(String::from_utf8_lossy(&section).replace(".SH DESCRIPTION\n", "").replace(".SH ", ".SS ").bytes());
        let after = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        page.extend(
            format!(".PP\n.nf\n{}\n.fi\n", after.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq"))
                .bytes(),
        );
        Ok(())
    };
    [&all].into_iter().chain(all.get_subcommands()).try_for_each(&mut render).map_err(Error::of_stdout)?;
    output::result(&page).map(|()| Exit::Done)
}
