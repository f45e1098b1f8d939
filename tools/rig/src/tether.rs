//! Processes and directories that cannot outlive this process.
//!
//! Destructors do not run after Ctrl-C or `kill -9`, but the kernel still closes our pipes. So each of these is
//! watched by a shell that reads a pipe of ours, and cleans up when it closes.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

const STOP_TIMEOUT: Duration = Duration::from_secs(60);
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A child process whose output goes to a file. It is killed on drop.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts the program of `command` with its arguments and added environment variables, and empties `log`.
    pub fn spawn(command: &Command, log: &Path) -> Result<Self> {
        let output = File::create(log)?;
        let child = tethered(command).stdout(output.try_clone()?).stderr(output).spawn()?;
        Ok(Self { child, log: log.into() })
    }

    /// The program's process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// All that the program has printed.
    pub fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.log)?).into())
    }

    /// Fails, with the program's output, if it has exited.
    pub fn ensure_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("it ended with {status}:\n{}", self.log()?),
            None => Ok(()),
        }
    }

    /// Suspends the program with SIGSTOP. Its connections stay open.
    pub fn freeze(&self) -> Result<()> {
        self.signal("STOP")
    }

    /// Lets a frozen program go on.
    pub fn thaw(&self) -> Result<()> {
        self.signal("CONT")
    }

    /// Sends SIGTERM and waits for the program to exit.
    pub fn stop(mut self) -> Result<ExitStatus> {
        self.ensure_running()?;
        self.signal("TERM")?;
        let deadline = Instant::now() + STOP_TIMEOUT;
        loop {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            ensure!(Instant::now() < deadline, "it still ran {STOP_TIMEOUT:?} after SIGTERM:\n{}", self.log()?);
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn signal(&self, name: &str) -> Result<()> {
        let status = Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]).status()?;
        ensure!(status.success(), "cannot send SIG{name} to process {}", self.id());
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        end(&mut self.child);
    }
}

/// Runs `command` to its end with our own output, and then kills whatever it left running.
pub fn run_tethered(command: &Command) -> Result<ExitStatus> {
    let mut child = tethered(command).stdout(Stdio::inherit()).stderr(Stdio::inherit()).spawn()?;
    // `wait` would close the pipe first.
    let _pipe = child.stdin.take();
    Ok(child.wait()?)
}

/// A temporary directory. It is deleted on drop.
pub struct Scratch {
    dir: TempDir,
    janitor: Child,
}

impl Scratch {
    /// Creates an empty directory inside `parent`.
    pub fn new_in(parent: impl AsRef<Path>) -> Result<Self> {
        let dir = TempDir::with_prefix_in("twinlog-", parent).context("cannot create a temporary directory")?;
        // The pause lets the processes that write there die first.
        let janitor = watcher(r#"read -r _; sleep 1; rm -rf "$1""#).arg(dir.path()).spawn()?;
        Ok(Self { dir, janitor })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        end(&mut self.janitor);
    }
}

/// `exec` gives the program the shell's process id. The watcher's `kill 0` reaches only their process group.
/// It ignores the SIGHUP that the group gets if we die while the program is frozen.
fn tethered(command: &Command) -> Command {
    let mut shell = watcher(r#"exec 3<&0 </dev/null; (trap '' HUP; read -r _ <&3; kill -KILL 0) & exec "$@" 3<&-"#);
    shell.arg(command.get_program()).args(command.get_args());
    shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell
}

/// A shell that reads our pipe, in a process group of its own so that Ctrl-C does not end it before its work.
fn watcher(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script, "sh"]).process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}

fn end(child: &mut Child) {
    let _ = child.kill();
    let _ = child.wait();
}
