//! The socket to a runner. `OMP_KERNEL` tells it where that is, and a token with which to greet us.

pub(super) use self::system::{Channel, Invitation};

/// It is inherited, since a runner in the sandbox cannot reach our loopback.
#[cfg(unix)]
mod system {
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use tokio::io::AsyncReadExt;
    pub use tokio::net::UnixStream as Channel;

    pub struct Invitation(Channel);

    impl Invitation {
        pub async fn give(command: &mut Command) -> io::Result<Self> {
            let (ours, theirs) = crate::base::process::descriptors::in_turn(std::os::unix::net::UnixStream::pair)?;
            ours.set_nonblocking(true)?;
            command.env("OMP_KERNEL", format!("{} !", theirs.as_raw_fd()));
            // SAFETY: `fcntl` neither allocates nor locks.
            unsafe {
                command.pre_exec(move || match libc::fcntl(theirs.as_raw_fd(), libc::F_SETFD, 0) {
                    -1 => Err(io::Error::last_os_error()),
                    _ => Ok(()),
                })
            };
            Channel::from_std(ours).map(Self)
        }

        pub async fn accepted(mut self) -> io::Result<Channel> {
            self.0.read_u8().await.map(|_| self.0)
        }
    }
}

/// Windows passes on nothing but the standard streams, so the runner connects over loopback.
#[cfg(windows)]
mod system {
    use std::io;
    use std::net::Ipv4Addr;
    use std::process::Command;

    use futures::StreamExt;
    use futures::stream::FuturesUnordered;
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;
    pub use tokio::net::TcpStream as Channel;

    pub struct Invitation(TcpListener, String);

    impl Invitation {
        pub async fn give(command: &mut Command) -> io::Result<Self> {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            let token = [uuid::Uuid::now_v7(), uuid::Uuid::now_v7()].map(|id| id.simple().to_string()).concat();
            command.env("OMP_KERNEL", format!("{} {token}", listener.local_addr()?.port()));
            Ok(Self(listener, token))
        }

        /// The first connection that presents the token. Any program on this machine can reach the port.
        pub async fn accepted(self) -> io::Result<Channel> {
            let token = self.1.as_bytes();
            let mut greetings = FuturesUnordered::new();
            loop {
                tokio::select! {
                    accepted = self.0.accept() => {
                        let (mut stream, _) = accepted?;
                        stream.set_nodelay(true)?;
                        greetings.push(async move {
                            let mut given = vec![0; token.len()];
                            stream.read_exact(&mut given).await.ok()?;
                            (given == token).then_some(stream)
                        });
                    }
                    Some(greeted) = greetings.next() => if let Some(stream) = greeted { return Ok(stream) },
                }
            }
        }
    }
}
