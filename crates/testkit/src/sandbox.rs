//! A folder and some processes that go away together, however their owner ends.

use std::{
    fs::{self, File},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
};

use rustix::process::{Pid, Signal, kill_process};

/// Leads a process group of its own, which every process of the sandbox joins. Its input closes
/// when the owner ends, even by SIGKILL; it then kills that one group.
const GROUP_LEADER: &str = "trap '' HUP; read _; kill -KILL 0";
/// Outside that group, with the leader's output as its input. So it removes the folder only once
/// nothing can write to it again; the second try is for a write that was already under way.
const CLEANER: &str = r#"trap '' HUP; read _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#;

/// A temporary folder, and the processes started in it.
pub struct Sandbox {
    folder: PathBuf,
    leader: Child,
    cleaner: Child,
    spawned: AtomicUsize,
}

/// A running program. Dropping it kills it.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Default for Sandbox {
    fn default() -> Self {
        // It holds an administrator's credentials.
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix("taintgate-")
            .permissions(private)
            .tempdir();
        let folder = folder.expect("create a temporary folder").keep();
        let shell = |script, input: Stdio, output: Stdio| {
            let mut sh = Command::new("sh");
            sh.args(["-c", script]).arg(&folder).process_group(0);
            sh.stdin(input).stdout(output).stderr(Stdio::null());
            sh.spawn().expect("start sh")
        };
        let mut leader = shell(GROUP_LEADER, Stdio::piped(), Stdio::piped());
        let leader_output = leader.stdout.take().expect("a pipe");
        let cleaner = shell(CLEANER, leader_output.into(), Stdio::null());
        Self {
            folder,
            leader,
            cleaner,
            spawned: AtomicUsize::new(0),
        }
    }
}

impl Sandbox {
    /// The folder.
    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// Writes a file into the folder, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.join(name);
        fs::write(&path, contents).expect("write to the sandbox");
        path
    }

    /// A command that runs in the folder, with no kubeconfig, proxy or other setting of the user's.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .env("HOME", &self.folder)
            .current_dir(&self.folder);
        command
            .stdin(Stdio::null())
            .process_group(self.leader.id() as i32);
        command
    }

    /// Starts the command, with its output going to a file.
    pub fn spawn(&self, command: &mut Command) -> Process {
        let log = self.folder.join(format!(
            "{}.log",
            self.spawned.fetch_add(1, Ordering::Relaxed)
        ));
        let file = File::create(&log).expect("create a log");
        command
            .stdout(file.try_clone().expect("share a log"))
            .stderr(file);
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Process { child, log }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.leader.wait();
        let _ = self.cleaner.wait();
    }
}

impl Process {
    /// Its process ID.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The file that its output goes to.
    pub fn log_path(&self) -> &Path {
        &self.log
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("ask after a child")
    }

    /// Sends SIGTERM, and waits for the end.
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        crate::wait::eventually("the process exits", || self.exit_status().is_some());
        self.child.wait().expect("wait for a child")
    }

    /// Sends SIGKILL, and waits for the end.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Sends SIGSTOP.
    pub fn pause(&mut self) {
        self.signal(Signal::STOP);
    }

    /// Sends SIGCONT.
    pub fn resume(&mut self) {
        self.signal(Signal::CONT);
    }

    fn signal(&mut self, signal: Signal) {
        // Once reaped, its ID may be another process's.
        assert!(
            self.exit_status().is_none(),
            "the process has ended:\n{}",
            self.log()
        );
        kill_process(Pid::from_child(&self.child), signal).expect("signal a child");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs the command to its end. Returns its exit code, stdout and stderr.
#[track_caller]
pub fn run(command: &mut Command) -> (i32, String, String) {
    let output = command.output().expect("start the command");
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).expect("UTF-8"));
    (
        output.status.code().expect("an exit code, and no signal"),
        stdout,
        stderr,
    )
}
