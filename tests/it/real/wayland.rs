//! The `computer` tool on real Wayland compositors, through their portals.

mod eis;
mod gnome;
mod session;

use std::path::Path;

use regex::Regex;
use reis::request::DeviceCapability;
use serde_json::json;

use self::session::Session;
use super::desktop::stage::Agent;
use crate::support::home::wait_until;

const RED: [u8; 3] = [255, 0, 0];
const BLUE: [u8; 3] = [0, 0, 255];
const BLACK: [u8; 3] = [0; 3];
const ALLOW: [(&str, &str); 2] = [("switch", "Allow remote interaction"), ("button", "Share")];

/// A red display, and lower down on its right a blue one at a scale of 1.5.
fn sway() -> Session {
    let mut session = Session::new("sway");
    let config = "xwayland disable
        output HEADLESS-1 mode 800x600 position 0 0 bg #ff0000 solid_color
        output HEADLESS-2 mode 900x600 scale 1.5 position 800 100 bg #0000ff solid_color\n";
    session.stage.home.write("sway.conf", config);
    // Sway refuses to run as root.
    let command = "env WLR_BACKENDS=headless WLR_RENDERER=pixman WLR_HEADLESS_OUTPUTS=2 \
                   unshare --map-user=1000 --map-group=1000 sway -c sway.conf";
    session.start("sway", command);
    session.use_display("wayland-1");
    // As Xwayland's would be, which must lose.
    session.stage.variables.push(("DISPLAY", "nonsense".into()));
    session
}

fn serve_sway_portals(session: &mut Session) {
    session.serve("org.freedesktop.impl.portal.desktop.wlr", "/usr/libexec/xdg-desktop-portal-wlr");
    session.serve("org.freedesktop.impl.portal.desktop.gtk", "/usr/libexec/xdg-desktop-portal-gtk");
    session.serve_portal();
}

#[test]
#[ignore = "needs sway and its portal; run tests/real"]
fn two_displays_of_different_scales_are_captured_under_sway() {
    let mut session = sway();
    let mut agent = session.stage.agent("");
    agent.does(json!({"action": "screenshot"}), "There is no Screenshot portal");
    assert!(session.stage.status().contains("Capture: unavailable"));
    serve_sway_portals(&mut session);
    let displays = agent.does(json!({"action": "displays"}), "800x600 at 0,0");
    assert!(displays.lines().any(|row| row.starts_with("HEADLESS-2") && row.ends_with("600x400 at 800,100")));

    let colours = |agent: &Agent| [(700, 500), (1500, 500), (1500, 50), (1500, 800)].map(|at| agent.picture()[at].0);
    wait_until("the backgrounds are drawn", || {
        agent.does(json!({"action": "screenshot"}), "2000x857 screenshot of the desktop");
        colours(&agent) == [RED, BLUE, BLACK, BLACK]
    });
    for (display, size, colour) in [("HEADLESS-1", "1200x900", RED), ("HEADLESS-2", "900x600", BLUE)] {
        agent.does(json!({"action": "screenshot", "display": display}), size);
        let picture = agent.picture();
        // The portal blends the outermost pixels of a display that it enlarges.
        let is_inside = |x, y| (1..picture.width() - 1).contains(&x) && (1..picture.height() - 1).contains(&y);
        assert!(picture.enumerate_pixels().all(|(x, y, pixel)| pixel.0 == colour || !is_inside(x, y)), "{display}");
    }
    assert!(!Path::new("/tmp/out.png").exists(), "the portal's file is still there");

    agent.does(json!({"action": "type", "text": "lost"}), "it has no RemoteDesktop portal");
    let status = session.stage.status();
    for fact in ["Back end: Wayland", "Capture: the Screenshot portal", "Input: unavailable"] {
        assert!(status.contains(fact), "{status}");
    }
}

#[test]
#[ignore = "needs sway and its portal; run tests/real"]
fn input_goes_to_the_libei_socket_as_text_or_as_the_keys_of_its_layout() {
    let mut session = sway();
    serve_sway_portals(&mut session);
    let socket = session.stage.home.root.join("eis-0");
    session.stage.variables.push(("LIBEI_SOCKET", "eis-0".into()));
    assert!(session.stage.status().contains("Input: unavailable: Cannot connect to LIBEI_SOCKET"));

    let server = eis::serve(&socket, DeviceCapability::Text);
    let mut agent = session.stage.agent("maxWidth: 700");
    agent.does(json!({"action": "screenshot"}), "700x300");
    agent.does(json!({"action": "click", "x": 100, "y": 50, "button": "right"}), "Clicked");
    agent.does(json!({"action": "click", "x": 500, "y": 100}), "no pointer that reaches there");
    agent.does(json!({"action": "scroll", "dy": -2}), "Scrolled");
    agent.does(json!({"action": "type", "text": "Zoë 界\n"}), "Typed 6");
    drop(agent);
    let expected = "start|move 201,101|button 273 Press|button 273 Released|scroll 0,-240|Z|o|ë| |界|\
                    keysym 0xff0d Press|keysym 0xff0d Released";
    assert_eq!(server.join().unwrap().join("|"), expected);

    std::fs::remove_file(&socket).unwrap();
    let server = eis::serve(&socket, DeviceCapability::Keyboard);
    let mut agent = session.stage.agent("");
    agent.does(json!({"action": "type", "text": "zZ€"}), "Typed 3");
    agent.does(json!({"action": "type", "text": "z界"}), "'界' is not on the keyboard layout");
    agent.does(json!({"action": "key", "keys": "shift+e"}), "Pressed");
    drop(agent);
    assert_eq!(server.join().unwrap().join(" "), "start +21 -21 +42 +21 -21 -42 +84 +18 -18 -84 +42 +18 -18 -42");
}

/// Makes a call that brings up the portal's dialog, and answers that.
#[track_caller]
fn asks(session: &Session, agent: &mut Agent, controls: &[(&str, &str)], expected: &str) {
    std::thread::scope(|scope| {
        scope.spawn(|| gnome::answer(session, controls));
        agent.does(json!({"action": "type", "text": "early"}), expected);
    });
    wait_until("the focus is back", || {
        session.log("wev").rsplit("configure: width").next().unwrap().contains("activated")
    });
}

/// Waits until the first groups of the pattern, over all that `wev` has logged, read as expected.
#[track_caller]
fn arrives(session: &Session, pattern: &str, expected: &str) {
    let pattern = Regex::new(pattern).unwrap();
    wait_until(expected, || {
        pattern.captures_iter(&session.log("wev")).map(|found| found[1].to_owned()).collect::<String>() == expected
    });
}

#[test]
#[ignore = "needs Mutter, GNOME's portal and wev; run tests/real"]
fn under_mutter_input_is_asked_for_and_only_what_can_arrive_is_typed() {
    let mut session = gnome::start(1);
    assert!(session.stage.status().contains("Input: the RemoteDesktop portal, which asks"));
    let mut agent = session.stage.agent("");
    asks(&session, &mut agent, &[("button", "Cancel")], "did not allow input");
    asks(&session, &mut agent, &[("button", "Share")], "left remote interaction off");
    asks(&session, &mut agent, &ALLOW, "has just allowed input");
    agent.does(json!({"action": "type", "text": "Zoë 界"}), "'ë' is not on the keyboard layout");
    wait_until("the window has a keyboard", || session.log("wev").contains("wl_keyboard] enter"));
    let text = String::from_iter((' '..='~').filter(|&character| character != '\''));
    agent.does(json!({"action": "type", "text": text}), "Typed 94");
    arrives(&session, "utf8: '(.)'", &text);
    for keys in ["pageup", "pagedown", "f5", "escape", "backspace", "delete", "menu", "ctrl+alt+home"] {
        agent.does(json!({"action": "key", "keys": keys}), "Pressed");
    }
    wait_until("the last key arrives", || session.log("wev").contains("sym: Home"));
    points(&session, &mut agent);
}

#[test]
#[ignore = "needs Mutter, GNOME's portal and wev; run tests/real"]
fn under_mutter_the_pointer_lands_on_a_scaled_display() {
    let mut session = gnome::start(2);
    let mut agent = session.stage.agent("");
    asks(&session, &mut agent, &ALLOW, "has just allowed input");
    points(&session, &mut agent);
}

fn points(session: &Session, agent: &mut Agent) {
    agent.does(json!({"action": "displays"}), "800x600 at 0,0");
    agent.does(json!({"action": "key", "keys": "super+up"}), "Pressed");
    wait_until("the window fills the display", || session.log("wev").contains("width: 800; height: 600"));
    agent.does(json!({"action": "screenshot"}), "800x600");
    assert!(!session.stage.home.root.join(gnome::SCREENSHOT).exists());
    wait_until("the window has moved into place", || {
        agent.does(json!({"action": "move", "x": 10, "y": 20}), "Moved");
        session.log("wev").contains("x, y: 10.000000, 20.000000")
    });
    agent.does(json!({"action": "click", "x": 700, "y": 500, "button": "right"}), "Clicked");
    agent.does(json!({"action": "drag", "x": 100, "y": 110, "to": {"x": 650, "y": 410}}), "Dragged");
    agent.does(json!({"action": "scroll", "dy": 1}), "Scrolled");
    // Where the pointer last was before each button that went down or, for the drag, came up.
    let place = r"x, y: (\S+ \S+)\n(?:.*frame\n)*.*button: ";
    arrives(session, place, "700.000000, 500.000000100.000000, 110.000000650.000000, 410.000000");
    arrives(session, r"button: \d+ \((\w+)\), state: 1", "rightleft");
    arrives(session, r"axis: 0 \(vertical\), discrete: (\S+)", "1");
}
