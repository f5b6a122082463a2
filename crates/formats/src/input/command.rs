//! A shell command's output, which ends well only if the command does.

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub struct Output {
    child: Child,
    stdout: super::Reader,
}

impl Output {
    pub fn of(command: &str, cancelled: Arc<AtomicBool>) -> io::Result<Self> {
        let mut child = Command::new("sh").arg("-c").arg(command).stdout(Stdio::piped()).spawn()?;
        let stdout = child.stdout.take().ok_or_else(|| io::Error::other("the command has no output"))?;
        Ok(Self { child, stdout: super::pipe::reader(OwnedFd::from(stdout).into(), cancelled) })
    }
}

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stdout.read(buffer)?;
        if count == 0 && !buffer.is_empty() {
            let status = self.child.wait()?;
            if !status.success() {
                return Err(io::Error::other(format!("the command failed ({status})")));
            }
        }
        Ok(count)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}
