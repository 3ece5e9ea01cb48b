//! A local socket that only its user can open: a Unix socket in a private folder, or a named pipe on Windows.

use std::io;
use std::path::{Path, PathBuf};

use tokio::io::{AsyncRead, AsyncWrite};

use crate::base::dirs::Dirs;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

#[cfg(unix)]
pub struct Listener(tokio::net::UnixListener);

#[cfg(unix)]
impl Listener {
    /// Also returns its address. `name` must be short, and used by no other.
    pub fn bind(dirs: &Dirs, name: &str) -> io::Result<(Self, PathBuf)> {
        use std::os::unix::fs::MetadataExt;

        let folder = dirs.sockets();
        crate::base::private::create_folder(&folder)?;
        // In the temporary folder, anybody could have made it first.
        let found = folder.symlink_metadata()?;
        if !found.is_dir() || found.uid() != crate::base::private::user_id() || found.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!("{} is not a folder of yours alone", folder.display())));
        }
        let address = folder.join(format!("{name}.sock"));
        Ok((Self(tokio::net::UnixListener::bind(&address)?), address))
    }

    pub async fn accept(&mut self) -> io::Result<Stream> {
        loop {
            let (stream, _) = self.0.accept().await?;
            if is_our_users(&stream) {
                return Ok(Box::new(stream));
            }
        }
    }
}

#[cfg(unix)]
pub async fn connect(address: &Path) -> io::Result<Stream> {
    let stream = tokio::net::UnixStream::connect(address).await?;
    if is_our_users(&stream) { Ok(Box::new(stream)) } else { Err(io::Error::other("it is another user's")) }
}

#[cfg(unix)]
fn is_our_users(stream: &tokio::net::UnixStream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == crate::base::private::user_id())
}

/// By default only a pipe's owner can write to it, and we say nothing to a client that has not written.
#[cfg(windows)]
pub struct Listener {
    address: PathBuf,
    next: tokio::net::windows::named_pipe::NamedPipeServer,
}

#[cfg(windows)]
impl Listener {
    pub fn bind(_: &Dirs, name: &str) -> io::Result<(Self, PathBuf)> {
        let address = PathBuf::from(format!(r"\\.\pipe\omp-{name}"));
        let next = tokio::net::windows::named_pipe::ServerOptions::new().first_pipe_instance(true).create(&address)?;
        Ok((Self { address: address.clone(), next }, address))
    }

    pub async fn accept(&mut self) -> io::Result<Stream> {
        self.next.connect().await?;
        let next = tokio::net::windows::named_pipe::ServerOptions::new().create(&self.address)?;
        Ok(Box::new(std::mem::replace(&mut self.next, next)))
    }
}

#[cfg(windows)]
pub async fn connect(address: &Path) -> io::Result<Stream> {
    use windows::Win32::Foundation::ERROR_PIPE_BUSY;

    loop {
        match tokio::net::windows::named_pipe::ClientOptions::new().open(address) {
            Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY.0 as i32) => {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
            opened => return Ok(Box::new(opened?)),
        }
    }
}
