//! What kubectl runs for `kubectl taintgate`. It hands over to the `taintgate` beside it, because
//! cargo installs no links and krew unpacks none.

use std::{
    env, io,
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    let own = env::current_exe().and_then(|path| path.canonicalize());
    let name = format!("taintgate{}", env::consts::EXE_SUFFIX);
    let program = own.unwrap_or_default().with_file_name(name);
    hand_over(Command::new(&program).args(env::args_os().skip(1))).unwrap_or_else(|error| {
        let program = program.display();
        eprintln!("error: cannot run {program}: {error}; keep taintgate beside kubectl-taintgate");
        ExitCode::from(2)
    })
}

#[cfg(unix)]
fn hand_over(command: &mut Command) -> io::Result<ExitCode> {
    use std::os::unix::process::CommandExt;
    Err(command.arg0("kubectl-taintgate").exec())
}

#[cfg(not(unix))]
fn hand_over(command: &mut Command) -> io::Result<ExitCode> {
    let code = command.status()?.code();
    Ok(ExitCode::from(code.map_or(2, |code| code as u8)))
}
