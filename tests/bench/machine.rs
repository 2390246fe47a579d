//! CPU time and memory, from Linux's `/proc`.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

/// `/proc` counts in hundredths of a second on every common architecture.
const TICKS_PER_SECOND: f64 = 100.0;

fn read(pid: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

fn seconds<'a>(ticks: impl Iterator<Item = &'a str>) -> f64 {
    ticks.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / TICKS_PER_SECOND
}

/// A process's user and system time. In `stat`, these come just before the times of its exited children.
fn cpu_seconds(pid: u32, with_children: bool) -> f64 {
    let stat = read(pid, "stat");
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    seconds(after_name.split_whitespace().skip(11).take(if with_children { 4 } else { 2 }))
}

/// Seconds of CPU time. Each service's figure covers every process of that kind on the machine.
#[derive(Clone, Copy, Default)]
pub struct Cpu {
    pub server: f64,
    pub broker: f64,
    pub postgres: f64,
    pub redis: f64,
    pub generator: f64,
    /// The whole machine's time, including the kernel's threads.
    pub machine: f64,
}

impl Cpu {
    pub fn so_far(servers: &[u32]) -> Self {
        let stat = fs::read_to_string("/proc/stat").unwrap_or_default();
        let columns: Vec<_> = stat.split_whitespace().skip(1).take(7).collect();
        let (idle, waiting_for_disk) = (3, 4);
        let busy = columns.iter().zip(0..).filter(|(_, column)| ![idle, waiting_for_disk].contains(column));
        let mut cpu = Self {
            server: servers.iter().map(|pid| cpu_seconds(*pid, false)).sum(),
            generator: cpu_seconds(std::process::id(), false),
            machine: seconds(busy.map(|(ticks, _)| *ticks)),
            ..Self::default()
        };
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
            match read(pid, "comm").trim() {
                "java" if read(pid, "cmdline").contains("kafka.Kafka") => {
                    cpu.broker += cpu_seconds(pid, true)
                }
                "postgres" => cpu.postgres += cpu_seconds(pid, true),
                "redis-server" => cpu.redis += cpu_seconds(pid, true),
                _ => {}
            }
        }
        cpu
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            server: self.server - earlier.server,
            broker: self.broker - earlier.broker,
            postgres: self.postgres - earlier.postgres,
            redis: self.redis - earlier.redis,
            generator: self.generator - earlier.generator,
            machine: self.machine - earlier.machine,
        }
    }

    /// The time of the server and all the services that it depends on.
    pub fn service(self) -> f64 {
        self.server + self.broker + self.postgres + self.redis
    }
}

/// Returns once the servers and the services use a tenth of a core or less, and the disk has nothing to write.
pub async fn wait_until_idle(servers: &[u32], longest: Duration) {
    const SAMPLE: Duration = Duration::from_millis(250);
    let (began, mut before) = (Instant::now(), Cpu::so_far(servers));
    while began.elapsed() < longest {
        sleep(SAMPLE).await;
        let now = Cpu::so_far(servers);
        if now.since(before).service() <= SAMPLE.as_secs_f64() / 10.0 {
            // If `sync` is missing, the kernel still flushes by itself.
            return drop(tokio::process::Command::new("sync").status().await);
        }
        before = now;
    }
    if !longest.is_zero() {
        eprintln!("  The services are still busy after {longest:?}, which may slow the next round");
    }
}

fn status_bytes(pid: u32, field: &str) -> Option<f64> {
    let status = read(pid, "status");
    let line = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0)
}

/// The process's resident memory, or NaN if the process is gone.
pub fn resident_bytes(pid: u32) -> f64 {
    status_bytes(pid, "VmRSS:").unwrap_or(f64::NAN)
}

/// The process's peak resident memory.
pub fn peak_resident_bytes(pid: u32) -> f64 {
    status_bytes(pid, "VmHWM:").unwrap_or(f64::NAN)
}

/// Makes [`peak_resident_bytes`] count from now.
pub fn reset_peak(pid: u32) -> std::io::Result<()> {
    std::fs::write(format!("/proc/{pid}/clear_refs"), "5")
}

pub struct Job {
    pub seconds: f64,
    pub peak_bytes: f64,
    pub output: String,
}

/// Runs a command, which must succeed, for as long as it takes.
pub async fn run_job(command: Command) -> Result<Job> {
    let name = format!("{:?}", command.get_args().next().unwrap_or_default());
    let (began, mut command) = (Instant::now(), tokio::process::Command::from(command));
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let pid = child.id().context("a new process has an id")?;
    let (mut finished, mut peak_bytes) = (std::pin::pin!(child.wait_with_output()), f64::NAN);
    let finished = loop {
        tokio::select! {
            finished = &mut finished => break finished?,
            () = sleep(Duration::from_millis(20)) => peak_bytes = status_bytes(pid, "VmHWM:").unwrap_or(peak_bytes),
        }
    };
    let output = String::from_utf8_lossy(&finished.stdout).into_owned();
    ensure!(finished.status.success(), "{name} ended with {}\n{output}", finished.status);
    Ok(Job { seconds: began.elapsed().as_secs_f64(), peak_bytes, output })
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
