//! Shows a long job's progress on standard error.

use std::convert::Infallible;
use std::io::{IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tillroll_infra::Progress;
use tokio::time::sleep;

const REDRAW_INTERVAL: Duration = Duration::from_millis(200);
const LINE_INTERVAL: Duration = Duration::from_secs(5);

/// Runs `job` under a bar on a terminal, and with an occasional plain line anywhere else.
pub async fn with_progress<T>(label: &'static str, job: impl AsyncFnOnce(&Progress) -> T) -> T {
    let progress = Progress::default();
    // The display has its own task, since a job may go a long time without yielding.
    let display = tokio::spawn(show(label, progress.clone()));
    let outcome = job(&progress).await;
    display.abort();
    let _cancelled = display.await;
    outcome
}

async fn show(label: &'static str, progress: Progress) -> Infallible {
    if std::io::stderr().is_terminal() {
        let style = ProgressStyle::with_template("{prefix}: {msg} {wide_bar} {percent}% ({eta} left)")
            .expect("the template is well formed");
        let bar =
            ProgressBar::new(0).with_style(style).with_prefix(label).with_finish(ProgressFinish::AndClear);
        loop {
            sleep(REDRAW_INTERVAL).await;
            bar.set_message(progress.stage());
            bar.set_length(progress.total());
            bar.set_position(progress.done());
        }
    }
    loop {
        sleep(LINE_INTERVAL).await;
        let (done, total) = (progress.done(), progress.total());
        let counts = format!("{} {}% ({done} of {total})", progress.stage(), done * 100 / total.max(1));
        let _ = writeln!(std::io::stderr(), "{label}: {}", counts.trim_start());
    }
}
