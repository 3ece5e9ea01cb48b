//! A child and its descendants as a Windows job. The system ends a job when our handle closes, however we die.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use tokio::process::Child;
use tokio::sync::oneshot;
use windows::Win32::Foundation::{ERROR_BROKEN_PIPE, HANDLE};
use windows::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicAccountingInformation,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows::Win32::System::Pipes::{CreatePipe, PeekNamedPipe};
use windows::Win32::System::Threading::{
    CREATE_NO_WINDOW, CREATE_SUSPENDED, OpenThread, ResumeThread, THREAD_SUSPEND_RESUME,
};
use windows::core::Owned;

use super::Exit;

/// The longest wait for ended processes to be gone.
pub const GRACE: Duration = Duration::from_secs(1);

/// A child with a hidden console of its own, and all that it starts. Dropping it ends them.
pub struct Process {
    job: Job,
    leader: Child,
    has_exited: bool,
}

impl Process {
    pub fn spawn(command: Command) -> io::Result<Self> {
        let job = Job::new()?;
        let mut command = tokio::process::Command::from(command);
        // Suspended, so that it starts nothing before it is in the job.
        let leader = command.creation_flags((CREATE_SUSPENDED | CREATE_NO_WINDOW).0).kill_on_drop(true).spawn()?;
        let (handle, id) = leader.raw_handle().zip(leader.id()).expect("it has not been waited for");
        // SAFETY: both handles are open.
        unsafe { AssignProcessToJobObject(raw(&job.0), HANDLE(handle)) }?;
        resume(id)?;
        Ok(Self { job, leader, has_exited: false })
    }

    /// The id of the child, until it has exited.
    pub fn id(&self) -> Option<u32> {
        self.leader.id()
    }

    /// Waits for the child itself, whatever it leaves running.
    pub async fn exited(&mut self) -> io::Result<Exit> {
        let status = self.leader.wait().await?;
        self.has_exited = true;
        Ok(Exit::Code(status.code().expect("Windows has no other ending")))
    }

    /// Whether [`Self::exited`] has returned and no descendant is left.
    pub fn is_over(&mut self) -> bool {
        self.has_exited && self.job.is_empty()
    }

    /// Always false: Ctrl+C reaches only the processes that share our console.
    pub fn interrupt(&self) -> bool {
        false
    }

    /// Ends them at once, awaited or not: Windows has no TERM. The future is ready when they are gone.
    pub fn end(self) -> impl Future<Output = ()> {
        let job = self.job;
        let (done, ended) = oneshot::channel();
        // SAFETY: the handle is open. If this fails, closing it does the same.
        let _ = unsafe { TerminateJobObject(raw(&job.0), 1) };
        thread::spawn(move || {
            let limit = Instant::now() + GRACE;
            while !job.is_empty() && Instant::now() < limit {
                thread::sleep(Duration::from_millis(10));
            }
            done.send(())
        });
        async { ended.await.unwrap_or_default() }
    }
}

struct Job(OwnedHandle);

impl Job {
    fn new() -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let class = JobObjectExtendedLimitInformation;
        let size = size_of_val(&limits) as u32;
        // SAFETY: the new handle is ours alone, and the structure is the one that the class names.
        unsafe {
            let job = OwnedHandle::from_raw_handle(CreateJobObjectW(None, None)?.0);
            SetInformationJobObject(raw(&job), class, (&raw const limits).cast(), size)?;
            Ok(Self(job))
        }
    }

    fn is_empty(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let class = JobObjectBasicAccountingInformation;
        let size = size_of_val(&counts) as u32;
        // SAFETY: the handle is open, and the structure is the one that the class names.
        let asked =
            unsafe { QueryInformationJobObject(Some(raw(&self.0)), class, (&raw mut counts).cast(), size, None) };
        asked.is_ok() && counts.ActiveProcesses == 0
    }
}

/// The standard library keeps the handle of a child's first thread to itself, so its threads are looked up.
fn resume(process: u32) -> io::Result<()> {
    let mut entry = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    let mut outcome = Err(io::Error::other("the new process has no thread to start"));
    // SAFETY: the new handles are ours alone, and the entry states its size.
    unsafe {
        let threads = Owned::new(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)?);
        let mut found = Thread32First(*threads, &mut entry);
        while found.is_ok() {
            if entry.th32OwnerProcessID == process {
                let thread = Owned::new(OpenThread(THREAD_SUSPEND_RESUME, false, entry.th32ThreadID)?);
                if ResumeThread(*thread) == u32::MAX {
                    return Err(io::Error::last_os_error());
                }
                outcome = Ok(());
            }
            found = Thread32Next(*threads, &mut entry);
        }
    }
    outcome
}

fn raw(handle: &impl AsRawHandle) -> HANDLE {
    HANDLE(handle.as_raw_handle())
}

/// Our end of a pipe that children write to.
///
/// It is polled. Windows announces no readiness, and what a waiting read had taken, [`Self::read_now`] would miss.
pub struct OutputPipe(PipeReader);

impl OutputPipe {
    /// Enough that a flood does not stall between two looks.
    const CAPACITY: u32 = 1 << 20;
    const LONGEST_PAUSE: Duration = Duration::from_millis(30);

    pub fn new() -> io::Result<(Self, PipeWriter)> {
        let mut reader = HANDLE::default();
        let mut writer = HANDLE::default();
        // SAFETY: once the call succeeds, both handles are open and ours alone.
        unsafe {
            CreatePipe(&mut reader, &mut writer, None, Self::CAPACITY)?;
            Ok((Self(PipeReader::from_raw_handle(reader.0)), PipeWriter::from_raw_handle(writer.0)))
        }
    }

    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut pause = Duration::from_millis(1);
        loop {
            match self.read_now(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => tokio::time::sleep(pause).await,
                read => return read,
            }
            pause = (pause * 2).min(Self::LONGEST_PAUSE);
        }
    }

    /// Fails with `WouldBlock` if nothing has been written.
    pub fn read_now(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut waiting = 0;
        // SAFETY: the handle is open, and only the count is written.
        match unsafe { PeekNamedPipe(raw(&self.0), None, 0, None, Some(&mut waiting), None) } {
            Err(error) if error.code() == ERROR_BROKEN_PIPE.to_hresult() => Ok(0),
            Err(error) => Err(error.into()),
            Ok(()) if waiting == 0 => Err(ErrorKind::WouldBlock.into()),
            Ok(()) => self.0.read(buffer),
        }
    }
}
