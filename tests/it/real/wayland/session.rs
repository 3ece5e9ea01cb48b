//! What every headless Wayland session needs: a bus of its own, and programs that are waited for.

use std::fs;

use tokio::runtime::Runtime;
use zbus::zvariant::DynamicType;

use crate::real::desktop::stage::Stage;
use crate::support::home::wait_until;

/// No service folders, so that no portal starts but those that the test chose.
const BUS: &str = r#"<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen><policy context="default">
    <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"#;

pub struct Session {
    pub stage: Stage,
    pub bus: zbus::Connection,
    pub runtime: Runtime,
}

impl Session {
    pub fn new(desktop: &str) -> Self {
        let (mut stage, runtime) = (Stage::empty(), Runtime::new().unwrap());
        stage.home.write("bus.conf", BUS);
        let address =
            stage.first_line("exec dbus-daemon --config-file bus.conf --print-address --address unix:path=$HOME/bus");
        let bus = runtime.block_on(async { zbus::connection::Builder::address(&*address)?.build().await }).unwrap();
        stage.variables.extend([
            ("XDG_CACHE_HOME", stage.home.root.display().to_string()),
            ("XDG_CURRENT_DESKTOP", desktop.into()),
            ("DBUS_SESSION_BUS_ADDRESS", address),
            ("DBUS_SYSTEM_BUS_ADDRESS", "unix:path=/nonexistent".into()),
            ("GSETTINGS_BACKEND", "keyfile".into()),
            ("GSK_RENDERER", "cairo".into()),
        ]);
        let mut session = Self { stage, bus, runtime };
        session.start("pipewire", "pipewire");
        session.await_socket("pipewire-0");
        session
    }

    /// Its output goes to `name.log`.
    pub fn start(&mut self, name: &str, command: &str) {
        self.stage.start(&format!("exec {command} > {name}.log 2>&1"));
    }

    pub fn log(&self, name: &str) -> String {
        fs::read_to_string(self.stage.home.project.join(format!("{name}.log"))).unwrap_or_default()
    }

    /// Starts a program, and waits until it has taken its name on the bus.
    pub fn serve(&mut self, name: &str, command: &str) {
        self.start(name, command);
        self.await_name(name);
    }

    /// It looks for its back ends only once, so they come first.
    pub fn serve_portal(&mut self) {
        self.serve("org.freedesktop.impl.portal.PermissionStore", "/usr/libexec/xdg-permission-store");
        self.serve("org.freedesktop.portal.Desktop", "/usr/libexec/xdg-desktop-portal");
    }

    pub fn await_name(&self, name: &str) {
        wait_until(name, || self.call("org.freedesktop.DBus", "NameHasOwner", &name).body().deserialize().unwrap());
    }

    pub fn await_socket(&self, name: &str) {
        wait_until(name, || self.stage.home.root.join(name).exists());
    }

    pub fn use_display(&mut self, socket: &str) {
        self.await_socket(socket);
        self.stage.variables.push(("WAYLAND_DISPLAY", socket.into()));
    }

    /// On the object and the interface that are named as the service is.
    pub fn call(&self, service: &str, method: &str, body: &(impl serde::Serialize + DynamicType)) -> zbus::Message {
        let path = format!("/{}", service.replace('.', "/"));
        self.runtime.block_on(self.bus.call_method(Some(service), &*path, Some(service), method, body)).unwrap()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let files = fs::read_dir(&self.stage.home.project).unwrap().map(|file| file.unwrap().path());
        for log in files.filter(|path| std::thread::panicking() && path.extension() == Some("log".as_ref())) {
            eprintln!("{}:\n{}", log.display(), fs::read_to_string(&log).unwrap_or_default());
        }
    }
}
