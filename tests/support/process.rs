//! Child processes that are killed when their handle is dropped.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::waiting::eventually;

const LINES_SHOWN_ON_FAILURE: usize = 40;

/// A loopback address that was free a moment ago.
pub fn free_address() -> SocketAddr {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| rand::random::<u32>().into());
    loop {
        // Stay below the ephemeral range, or an outgoing connection could take the port before a server binds it.
        let port = 10_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % 10_000) as u16;
        if let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
            return listener.local_addr().unwrap();
        }
    }
}

/// Sends a signal such as `TERM`, which the standard library cannot.
pub fn signal(pid: u32, name: &str) {
    assert!(Command::new("sh").arg("-c").arg(format!("kill -{name} {pid}")).status().unwrap().success());
}

/// A child process that is killed when dropped. If a test is failing then, the process's last output is shown.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let child = command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        Self { child, stdout, stderr }
    }

    /// Runs a command to its end.
    pub async fn run(command: &mut Command) -> ProcessOutput {
        Self::spawn(command).finish().await
    }

    /// Runs a command that may need longer than [`WAIT_TIMEOUT`].
    pub async fn run_for_up_to(longest: Duration, command: &mut Command) -> ProcessOutput {
        let (mut process, deadline) = (Self::spawn(command), Instant::now() + longest);
        while process.exit_status().is_none() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        process.finish().await
    }

    pub async fn finish(&mut self) -> ProcessOutput {
        let status = eventually(async || self.exit_status(), Option::is_some).await.unwrap();
        ProcessOutput { status, stdout: self.stdout(), stderr: self.stderr() }
    }

    /// Waits for a server to become ready, and fails at once if it exits instead.
    pub async fn wait_until(&mut self, is_ready: impl AsyncFn() -> bool) {
        let check = async || {
            assert_eq!(self.exit_status(), None, "the process ended before it was ready");
            is_ready().await
        };
        eventually(check, |&ready| ready).await;
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    pub fn terminate(&self) {
        signal(self.id(), "TERM");
    }

    /// Kills the process with SIGKILL, and waits for it to exit.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let output = self.stdout() + &self.stderr();
            let lines: Vec<_> = output.lines().collect();
            let last = lines[lines.len().saturating_sub(LINES_SHOWN_ON_FAILURE)..].join("\n");
            eprintln!("---- last output of process {} ----\n{last}", self.child.id());
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

#[derive(Debug)]
pub struct ProcessOutput {
    status: ExitStatus,
    stdout: String,
    stderr: String,
}

impl ProcessOutput {
    pub fn has_succeeded(&self) -> bool {
        self.status.success()
    }

    /// Asserts success, and returns the standard output.
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert!(self.status.success(), "{}\n{}{}", self.status, self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts an orderly failure, which excludes a panic, and returns both output streams.
    #[track_caller]
    pub fn failed(self) -> String {
        let output = self.stdout + &self.stderr;
        assert!(matches!(self.status.code(), Some(1..100)), "expected a failure; {}\n{output}", self.status);
        output
    }
}

/// Asserts that a program's output contains every phrase.
#[track_caller]
pub fn assert_contains_all(output: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(output.contains(phrase), "nothing about `{phrase}` in: {output}");
    }
}
