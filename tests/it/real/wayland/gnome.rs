//! GNOME's compositor and its RemoteDesktop portal, with a user who answers the portal's dialog.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use atspi::proxy::accessible::AccessibleProxy;
use atspi::proxy::action::ActionProxy;
use zbus::zvariant::{ObjectPath, Value};

use super::session::Session;
use crate::support::home::wait_until;
use crate::support::png;

pub const SCREENSHOT: &str = "Screenshot ü 1.png";
const DISPLAYS: &str = "org.gnome.Mutter.DisplayConfig";
const BLANK: &str = "[portal]\nDBusName=test.Blank\nUseIn=gnome\n\
                     Interfaces=org.freedesktop.impl.portal.Screenshot;org.freedesktop.impl.portal.Access;\n";

/// GNOME's screenshots come from its shell, which is not here. Pixel input needs one, whatever it shows.
struct BlankScreenshots(PathBuf);

#[zbus::interface(name = "org.freedesktop.impl.portal.Screenshot")]
impl BlankScreenshots {
    fn screenshot(
        &self,
        _handle: ObjectPath<'_>,
        _app: &str,
        _window: &str,
        _options: HashMap<&str, Value<'_>>,
    ) -> (u32, HashMap<&'static str, Value<'static>>) {
        std::fs::write(&self.0, png(800, 600)).unwrap();
        (0, [("uri", reqwest::Url::from_file_path(&self.0).unwrap().to_string().into())].into())
    }
}

/// One display of 800x600 units, and `wev`, which logs the input that its window gets.
pub fn start(scale: u32) -> Session {
    let mut session = Session::new("gnome");
    let (home, size) = (&session.stage.home, format!("{}x{}", 800 * scale, 600 * scale));
    let features = "[org/gnome/mutter]\nexperimental-features=['scale-monitor-framebuffer']\n";
    home.write(home.root.join(".config/glib-2.0/settings/keyfile"), features);
    home.write("portals/blank.portal", BLANK);
    home.write("portals/gnome.portal", home.read("/usr/share/xdg-desktop-portal/portals/gnome.portal"));
    let blank = BlankScreenshots(home.root.join(SCREENSHOT));
    session.stage.variables.push(("XDG_DESKTOP_PORTAL_DIR", home.project.join("portals").display().to_string()));
    session.runtime.block_on(async {
        session.bus.object_server().at("/org/freedesktop/portal/desktop", blank).await.unwrap();
        session.bus.request_name("test.Blank").await.unwrap();
    });

    session.serve(DISPLAYS, &format!("mutter --headless --wayland --no-x11 --sm-disable --virtual-monitor {size}"));
    session.await_name("org.gnome.Mutter.RemoteDesktop");
    session.use_display("wayland-0");
    let none = HashMap::<&str, Value>::new;
    let state = session.call(DISPLAYS, "GetCurrentState", &()).body();
    let serial = u32::try_from(&state.deserialize::<zbus::zvariant::Structure>().unwrap().fields()[0]).unwrap();
    let layout = vec![(0, 0, f64::from(scale), 0u32, true, vec![("Meta-0", format!("{size}@60.000"), none())])];
    session.call(DISPLAYS, "ApplyMonitorsConfig", &(serial, 1u32, layout, none()));

    session.serve("org.a11y.Bus", "/usr/libexec/at-spi-bus-launcher --launch-immediately");
    session.serve("org.freedesktop.impl.portal.desktop.gnome", "/usr/libexec/xdg-desktop-portal-gnome");
    session.serve_portal();
    session.start("wev", "stdbuf -oL wev");
    wait_until("wev's window", || session.log("wev").contains("activated"));
    session
}

/// Works the dialog's controls in turn, each once it is there.
pub fn answer(session: &Session, controls: &[(&str, &str)]) {
    let bus = session.runtime.block_on(async {
        let address = atspi::proxy::bus::BusProxy::new(&session.bus).await?.get_address().await?;
        zbus::connection::Builder::address(&*address)?.build().await
    });
    let bus = bus.unwrap();
    for &(role, name) in controls {
        let attempt = async || tokio::time::timeout(Duration::from_secs(30), press(&bus, role, name)).await;
        wait_until(name, || session.runtime.block_on(attempt()).unwrap().unwrap_or(false));
    }
}

async fn press(bus: &zbus::Connection, role: &str, name: &str) -> zbus::Result<bool> {
    let mut unseen = vec![("org.a11y.atspi.Registry".to_owned(), "/org/a11y/atspi/accessible/root".to_owned())];
    while let Some((owner, path)) = unseen.pop() {
        let builder = AccessibleProxy::builder(bus).cache_properties(zbus::proxy::CacheProperties::No);
        let it = builder.destination(&*owner)?.path(&*path)?.build().await?;
        if it.get_role_name().await? == role && it.name().await?.contains(name) {
            let action = ActionProxy::builder(bus).destination(&*owner)?.path(&*path)?.build().await?;
            let is_done = action.do_action(0).await?;
            // A switch is on only once it has slid across.
            while is_done && role == "switch" && !it.get_state().await?.contains(atspi::State::Checked) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            return Ok(is_done);
        }
        let children = it.get_children().await?;
        unseen.extend(children.iter().filter_map(|it| Some((it.name_as_str()?.into(), it.path_as_str().into()))));
    }
    Ok(false)
}
