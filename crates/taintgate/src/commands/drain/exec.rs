//! Runs the command of `--exec` for one node, and never while another drain does.
//!
//! The node's annotation names the process that runs it, and that process counts a heartbeat up. A
//! command is stopped before its claim can lapse, and as soon as its drain dies, even by SIGKILL.

use std::{
    env,
    fs::{self, File},
    io,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use taintgate_analysis::drain::{NodeRecord, Phase};
use taintgate_cluster::Api;
use taintgate_model::{Str, object::Node};
use tokio::time::{Instant, sleep, timeout_at};

const HEARTBEAT: Duration = Duration::from_secs(3);
/// A command is stopped if its claim could not be renewed for this long.
const GIVE_UP: Duration = Duration::from_secs(45);
/// A claim lapses once its heartbeat has been seen to stand still for this long.
pub(super) const LAPSE: Duration = Duration::from_secs(60);

/// It leads the command's process group, and ends it when its input is closed.
const WATCHDOG: &str = "trap '' TERM; read -r _; kill -TERM 0; sleep 2; kill -KILL 0";

/// One process's right to run the command for one node.
pub(super) struct Claim {
    pub(super) holder: Str,
    /// Locked for as long as the command may be running, so that a drain on this machine need not wait for a lapse.
    lock: File,
}

fn lock_path(holder: &str) -> Option<PathBuf> {
    let is_ours = holder.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_ours.then(|| env::temp_dir().join(format!("taintgate-drain-{holder}.lock")))
}

/// Whether the holder ran on this machine, and both it and its command have ended.
pub(super) fn has_died_here(holder: &str) -> bool {
    lock_path(holder).is_some_and(|path| File::open(path).is_ok_and(|file| file.try_lock().is_ok()))
}

/// Removes what a holder has left on this machine.
pub(super) fn forget(holder: &str) {
    lock_path(holder)
        .into_iter()
        .for_each(|path| drop(fs::remove_file(path)));
}

impl Claim {
    pub(super) fn new() -> Result<Self> {
        let holder = format!("{:016x}", fastrand::u64(..));
        let path = lock_path(&holder).unwrap_or_default();
        let lock =
            File::create_new(&path).with_context(|| format!("cannot create {}", path.display()))?;
        lock.lock()?;
        Ok(Self {
            holder: holder.into(),
            lock,
        })
    }

    /// Runs the command for a node whose annotation has this claim, and records how it ended.
    pub(super) async fn run(self, api: Api, node: Str, command: String) -> Result<()> {
        let status = self.supervise(&api, &node, &command).await?;
        let phase = if status.success() {
            Phase::Returning
        } else {
            Phase::Empty
        };
        let ended = |record: NodeRecord| NodeRecord {
            phase,
            holder: None,
            heartbeat: None,
            ..record
        };
        self.amend(&api, &node, ended, Instant::now() + GIVE_UP)
            .await?;
        forget(&self.holder);
        match status.success() {
            true => Ok(()),
            false => Err(anyhow!(
                "the command failed for node {node}, with {status}, and the node stays cordoned"
            )),
        }
    }

    async fn supervise(&self, api: &Api, node: &Str, command: &str) -> Result<ExitStatus> {
        let mut watchdog = shell(WATCHDOG)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(self.lock.try_clone()?)
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start sh")?;
        let mut child = (shell(command)
            .env("NODE", node)
            .process_group(i32::try_from(watchdog.id())?))
        .stdin(Stdio::null())
        .stdout(io::stderr())
        .spawn()
        .context("cannot start sh")?;
        let renew = async {
            loop {
                let deadline = Instant::now() + GIVE_UP;
                sleep(HEARTBEAT).await;
                let beat = |record: NodeRecord| NodeRecord {
                    heartbeat: Some(record.heartbeat.unwrap_or(0).wrapping_add(1)),
                    ..record
                };
                if let Err(error) = self.amend(api, node, beat, deadline).await {
                    return error.context(format!(
                        "the --exec command for node {node} was stopped, because this drain could not renew its claim on the node and another drain might run the command too"
                    ));
                }
            }
        };
        let status = tokio::select! {
            status = exit_of(&mut child) => status?,
            error = renew => return Err(error),
        };
        // What the command has left running on purpose is not ours to stop.
        watchdog.kill()?;
        watchdog.wait()?;
        Ok(status)
    }

    /// Changes the node's record, trying until the deadline. A node that has gone, or has none, needs no change.
    async fn amend(
        &self,
        api: &Api,
        name: &Str,
        change: impl Fn(NodeRecord) -> NodeRecord,
        deadline: Instant,
    ) -> Result<()> {
        let attempt = async {
            loop {
                let written = match api.node(name).await {
                    Ok(object) => {
                        let node = Node::deserialize(object)?;
                        match NodeRecord::of(&node)? {
                            None => return Ok(()),
                            Some(record) if record.holder.as_ref() != Some(&self.holder) => {
                                bail!("another drain has taken node {name} over")
                            }
                            Some(record) => {
                                api.write_drain(
                                    &node,
                                    &node.taints,
                                    node.unschedulable,
                                    Some(change(record).text()),
                                    false,
                                )
                                .await
                            }
                        }
                    }
                    Err(error) => Err(error),
                };
                match written.as_ref().map_err(|error| error.code()) {
                    Ok(()) | Err(Some(404)) => return Ok(()),
                    Err(_) => sleep(Duration::from_millis(200)).await,
                }
            }
        };
        timeout_at(deadline, attempt).await.map_err(|_| {
            anyhow!(
                "cannot update node {name} after trying for {} s; check that the API server is reachable and that you may patch nodes",
                GIVE_UP.as_secs()
            )
        })?
    }
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]);
    command
}

async fn exit_of(child: &mut Child) -> io::Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        sleep(Duration::from_millis(20)).await;
    }
}
