//! Where frames go: redrawn in place on a terminal, or one after another anywhere else.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use crossterm::cursor::{Hide, MoveTo, Show};
use crossterm::terminal::{self, Clear, ClearType, DisableLineWrap, EnableLineWrap};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{execute, queue};
use signal_hook::consts::{SIGTSTP, SIGWINCH};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::frame::{Frame, Line};

const LIVE_INTERVAL: Duration = Duration::from_millis(200);
const PLAIN_INTERVAL: Duration = Duration::from_secs(1);

pub struct Screen {
    live: Option<Live>,
    updated: Option<Instant>,
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        let is_dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
        let is_live = io::stdout().is_terminal() && !is_dumb;
        Ok(Self {
            live: is_live.then(Live::open).transpose()?,
            updated: None,
        })
    }

    pub fn is_live(&self) -> bool {
        self.live.is_some()
    }

    /// Shows a frame if one is due.
    pub fn update(&mut self, frame: impl FnOnce() -> Frame) -> io::Result<()> {
        let interval = match self.live {
            Some(_) => LIVE_INTERVAL,
            None => PLAIN_INTERVAL,
        };
        if self.updated.is_some_and(|time| time.elapsed() < interval) {
            return Ok(());
        }
        let (frame, earlier) = (frame(), self.updated.replace(Instant::now()));
        match (&mut self.live, earlier) {
            (Some(live), _) => {
                let footer = vec![Line::new(), frame.hint()];
                live.draw([frame.tables(), frame.attaching(), footer].concat())
            }
            (None, None) => print(&frame.attaching(), plain),
            (None, Some(_)) => print(&frame.tables(), plain),
        }
    }

    /// Gives the terminal back, and leaves the last frame in its history.
    pub fn close(self, frame: &Frame) -> io::Result<()> {
        let render = if self.is_live() { styled } else { plain };
        drop(self);
        print(&[frame.tables(), vec![frame.verdict()]].concat(), render)
    }
}

/// The terminal's alternate screen, for as long as this lives.
struct Live {
    shown: Vec<Line>,
    signals: Signals,
}

impl Live {
    fn open() -> io::Result<Self> {
        let signals = Signals::new([SIGTSTP, SIGWINCH])?;
        enter()?;
        let shown = Vec::new();
        Ok(Self { shown, signals })
    }

    fn draw(&mut self, mut lines: Vec<Line>) -> io::Result<()> {
        let mut output = Vec::new();
        for signal in self.signals.pending() {
            if signal == SIGTSTP {
                leave()?;
                emulate_default_handler(SIGTSTP)?;
                enter()?;
            }
            self.shown.clear();
        }
        if self.shown.is_empty() {
            queue!(output, Clear(ClearType::All))?;
        }
        // Some terminals report a size of zero.
        if let Ok(size @ terminal::WindowSize { rows: 1.., .. }) = terminal::window_size() {
            lines.truncate(size.rows.into());
        }
        // Lines that are the same are left alone, so that the command to attach can be selected.
        for (row, line) in lines.iter().enumerate() {
            if self.shown.get(row) != Some(line) {
                queue!(output, MoveTo(0, row as u16), Clear(ClearType::CurrentLine))?;
                write!(output, " {}", styled(line))?;
            }
        }
        // What is typed is echoed over the title, which the next frame replaces.
        queue!(output, MoveTo(0, 0))?;
        self.shown = lines;
        io::stdout().write_all(&output)?;
        io::stdout().flush()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        // A terminal that has gone needs no restoring.
        let _ = leave();
    }
}

fn enter() -> io::Result<()> {
    execute!(io::stdout(), EnterAlternateScreen, DisableLineWrap, Hide)
}

fn leave() -> io::Result<()> {
    execute!(io::stdout(), Show, EnableLineWrap, LeaveAlternateScreen)
}

/// Prints lines, after a blank one.
fn print(lines: &[Line], render: fn(&Line) -> String) -> io::Result<()> {
    let lines: Vec<_> = lines.iter().map(render).collect();
    writeln!(io::stdout(), "\n{}", lines.join("\n"))
}

fn plain(line: &Line) -> String {
    line.iter().map(|span| span.content().as_str()).collect()
}

fn styled(line: &Line) -> String {
    line.iter().map(ToString::to_string).collect()
}
