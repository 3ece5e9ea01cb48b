//! What the compositor tells any client: its outputs and its keymap. Each question has a fresh connection, so that no
//! answer is out of date and no events pile up in between.

use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Result, ensure};
use tokio::io::Interest;
use tokio::net::UnixStream;
use wayland_client::backend::{ReadEventsGuard, WaylandError};
use wayland_client::protocol::{wl_callback, wl_keyboard, wl_output, wl_registry, wl_seat};
use wayland_client::{Connection, Dispatch, EventQueue, QueueHandle, WEnum, delegate_noop};
use wayland_protocols::xdg::xdg_output::zv1::client::zxdg_output_manager_v1::ZxdgOutputManagerV1;
use wayland_protocols::xdg::xdg_output::zv1::client::zxdg_output_v1::{self, ZxdgOutputV1};

use super::keymap::Keymap;
use super::{PROGRAM_LIMIT, within};
use crate::clients::desktop::geometry::Rect;
use crate::clients::desktop::platform::Display;

pub struct Output {
    pub display: Display,
    pixels: u64,
    proxy: wl_output::WlOutput,
}

impl Output {
    /// Whether a unit of the desktop is other than one pixel here.
    pub fn is_scaled(&self) -> bool {
        self.pixels != u64::from(self.display.bounds.width) * u64::from(self.display.bounds.height)
    }
}

/// At least one. Wayland has no primary output, so none is marked.
pub fn outputs() -> Result<Vec<Output>> {
    within(PROGRAM_LIMIT, "The Wayland compositor", async {
        let mut client = Client::connect().await?;
        let manager =
            client.told.manager.as_ref().context("The compositor lacks xdg-output, which places displays.")?;
        for (index, output) in client.told.outputs.iter().enumerate() {
            manager.get_xdg_output(&output.proxy, &client.queue.handle(), index);
        }
        client.round_trip().await?;
        let mut outputs = client.told.outputs;
        outputs.retain(|output| output.display.bounds.width > 0 && output.display.bounds.height > 0);
        ensure!(!outputs.is_empty(), "The Wayland compositor has no display switched on.");
        Ok(outputs)
    })
}

/// `None` while there is no keyboard.
pub fn keymap() -> Result<Option<Keymap>> {
    within(PROGRAM_LIMIT, "The Wayland compositor", async {
        let mut client = Client::connect().await?;
        // One for the seat's devices, and one for the keyboard's map.
        client.round_trip().await?;
        client.round_trip().await?;
        client.told.keymap.map(|(file, size)| Keymap::read(file.as_fd(), size)).transpose()
    })
}

struct Client {
    connection: Connection,
    /// The connection's own, only to wait on.
    socket: UnixStream,
    queue: EventQueue<Told>,
    told: Told,
}

#[derive(Default)]
struct Told {
    outputs: Vec<Output>,
    manager: Option<ZxdgOutputManagerV1>,
    keymap: Option<(OwnedFd, u32)>,
    is_waiting: bool,
}

impl Client {
    async fn connect() -> Result<Self> {
        let connection = Connection::connect_to_env()
            .context("Cannot reach the Wayland compositor; check WAYLAND_DISPLAY and XDG_RUNTIME_DIR")?;
        let queue = connection.new_event_queue();
        connection.display().get_registry(&queue.handle(), ());
        let socket = std::os::unix::net::UnixStream::from(connection.as_fd().try_clone_to_owned()?);
        socket.set_nonblocking(true)?;
        let mut client = Self { connection, socket: UnixStream::from_std(socket)?, queue, told: Told::default() };
        client.round_trip().await?;
        Ok(client)
    }

    /// The library's own blocks for as long as the compositor hangs.
    async fn round_trip(&mut self) -> Result<()> {
        self.told.is_waiting = true;
        self.connection.display().sync(&self.queue.handle(), ());
        self.connection.flush()?;
        while self.told.is_waiting {
            let read = || match self.queue.prepare_read().map_or(Ok(0), ReadEventsGuard::read) {
                Err(WaylandError::Io(error)) => Err(error),
                outcome => Ok(outcome),
            };
            self.socket.async_io(Interest::READABLE, read).await??;
            self.queue.dispatch_pending(&mut self.told)?;
        }
        Ok(())
    }
}

/// Implements `Dispatch` without its six parameters.
macro_rules! on_event {
    ($interface:ty, $data:ty, |$told:pat, $proxy:pat, $event:pat, $value:pat, $queue:pat_param| $body:expr) => {
        impl Dispatch<$interface, $data> for Told {
            fn event(
                $told: &mut Self,
                $proxy: &$interface,
                $event: <$interface as wayland_client::Proxy>::Event,
                $value: &$data,
                _: &Connection,
                $queue: &QueueHandle<Self>,
            ) {
                $body
            }
        }
    };
}

delegate_noop!(Told: ZxdgOutputManagerV1);

on_event!(wl_callback::WlCallback, (), |told, _, _, _, _| told.is_waiting = false);

on_event!(wl_registry::WlRegistry, (), |told, registry, event, _, queue| {
    let wl_registry::Event::Global { name, interface, version } = event else { return };
    match interface.as_str() {
        "wl_output" => {
            let proxy = registry.bind(name, version.min(4), queue, told.outputs.len());
            let id = name.to_string();
            let display = Display { name: id.clone(), id, bounds: Rect::default(), is_primary: false };
            told.outputs.push(Output { display, pixels: 0, proxy });
        }
        "zxdg_output_manager_v1" => told.manager = Some(registry.bind(name, version.min(3), queue, ())),
        "wl_seat" => drop(registry.bind::<wl_seat::WlSeat, _, _>(name, 1, queue, ())),
        _ => {}
    }
});

on_event!(wl_output::WlOutput, usize, |told, _, event, &index, _| {
    let output = &mut told.outputs[index];
    match event {
        wl_output::Event::Mode { flags: WEnum::Value(flags), width, height, .. }
            if flags.contains(wl_output::Mode::Current) =>
        {
            output.pixels = u64::from(width.unsigned_abs()) * u64::from(height.unsigned_abs());
        }
        wl_output::Event::Name { name } => output.display.id = name,
        wl_output::Event::Description { description } => output.display.name = description,
        _ => {}
    }
});

on_event!(ZxdgOutputV1, usize, |told, _, event, &index, _| {
    let Display { id, name, bounds, .. } = &mut told.outputs[index].display;
    match event {
        zxdg_output_v1::Event::LogicalPosition { x, y } => (bounds.x, bounds.y) = (x, y),
        zxdg_output_v1::Event::LogicalSize { width, height } => {
            bounds.width = width.unsigned_abs();
            bounds.height = height.unsigned_abs();
        }
        zxdg_output_v1::Event::Name { name } => *id = name,
        zxdg_output_v1::Event::Description { description } => *name = description,
        _ => {}
    }
});

on_event!(wl_seat::WlSeat, (), |_, seat, event, _, queue| {
    if let wl_seat::Event::Capabilities { capabilities: WEnum::Value(devices) } = event
        && devices.contains(wl_seat::Capability::Keyboard)
    {
        seat.get_keyboard(queue, ());
    }
});

on_event!(wl_keyboard::WlKeyboard, (), |told, _, event, _, _| {
    if let wl_keyboard::Event::Keymap { format: WEnum::Value(wl_keyboard::KeymapFormat::XkbV1), fd, size } = event {
        told.keymap.get_or_insert((fd, size));
    }
});
