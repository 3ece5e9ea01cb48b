//! The `computer` tool on a real X11 desktop.

pub mod stage;

use serde_json::json;
use x11rb::protocol::xkb::{ConnectionExt, Group, ID};
use x11rb::protocol::xproto::ModMask;

use self::stage::{Stage, middle_of, ref_of};
use crate::support::home::wait_until;
use crate::support::server::Reply;

const FORM: &str = "zenity --forms --title Ledger --add-entry Keeper --add-password Secret > answer; touch exited";
const RED: [u8; 3] = [255, 0, 0];
const GREEN: [u8; 3] = [0, 255, 0];
const BLUE: [u8; 3] = [0, 0, 255];

fn xterm(name: &str, options: &str) -> String {
    format!("exec xterm -u8 -T {name} {options} -e sh -c 'cat > {name}'")
}

#[test]
#[ignore = "needs Xvfb, Openbox, AT-SPI and zenity; run tests/real"]
fn a_dialog_behind_another_window_is_filled_in_by_accessibility_alone() {
    let mut stage = Stage::new();
    let mut agent = stage.agent("");
    stage.start(FORM);
    agent.does(json!({"action": "wait", "window": "ledger", "text": "OK", "seconds": 60}), "button \"OK\"");
    stage.start(&xterm("front", "-geometry 200x60+0+0"));
    agent.does(json!({"action": "wait", "window": "front", "seconds": 60}), "is open");
    agent.does(json!({"action": "focus", "window": "front"}), "The focus is in");
    agent.does(json!({"action": "tree"}), "use a screenshot");

    let tree = agent.does(json!({"action": "tree", "window": "Ledger"}), "label \"Keeper\"");
    assert!(["Keeper", "text = ", "Secret", "password"].map(|row| tree.find(row)).is_sorted(), "{tree}");
    let (name, secret, ok) = (ref_of(&tree, "text = "), ref_of(&tree, "password"), ref_of(&tree, "\"OK\""));
    agent.does(json!({"action": "set_value", "ref": name, "value": "Zoë"}), "now holds \"Zoë\"");
    agent.does(json!({"action": "set_value", "ref": secret, "value": "wick"}), "cannot be read back");
    agent.does(json!({"action": "type", "ref": name, "text": "界"}), "in the background");
    assert!(!agent.does(json!({"action": "tree", "window": "Ledger"}), "界").contains("wick"));
    agent.does(json!({"action": "key", "window": "Ledger", "keys": "enter"}), "Nothing was sent");
    assert!(
        agent
            .does(json!({"action": "windows"}), "")
            .lines()
            .any(|row| row.contains("front") && row.contains("focused"))
    );
    agent.does(json!({"action": "press", "ref": ok}), "Pressed");
    let answer = stage.written("answer", "|wick\n");
    assert!(answer.contains("Zoë") && answer.contains('界'), "{answer}");
    // zenity prints its answer before it exits.
    stage.written("exited", "");
    agent.does(json!({"action": "press", "ref": ok}), "is stale");
    let status = stage.status();
    assert!(status.contains("Accessibility: AT-SPI") && !status.contains("unavailable"), "{status}");
}

#[test]
#[ignore = "needs Xvfb, Openbox and zenity; run tests/real"]
fn a_dialog_is_filled_in_by_the_pixels_of_a_screenshot_at_half_size() {
    let mut stage = Stage::new();
    // Colours by which a scripted model can find the controls.
    let style = "entry {background: #f00; transition: none} button:last-child {background: #0f0; transition: none}";
    stage.home.write(stage.home.root.join(".config/gtk-3.0/gtk.css"), style);
    let mut agent = stage.agent("maxWidth: 640");
    agent.does(json!({"action": "click", "x": 5, "y": 5}), "there is none of the desktop");
    stage.start("NO_AT_BRIDGE=1 zenity --entry --title Ledger > answer");
    agent.does(json!({"action": "wait", "window": "Ledger", "seconds": 60}), "is open");
    wait_until("the dialog is drawn", || {
        agent.does(json!({"action": "screenshot"}), "640x400");
        [RED, GREEN].iter().all(|colour| agent.picture().pixels().any(|pixel| pixel.0 == *colour))
    });
    let ((x, y), ok) = (middle_of(&agent.picture(), RED), middle_of(&agent.picture(), GREEN));
    agent.does(json!({"action": "click", "x": 640, "y": y}), "outside the screenshot");
    agent.does(json!({"action": "click", "x": x, "y": y}), "Clicked in window");
    agent.does(json!({"action": "type", "text": "wrong"}), "Typed 5");
    agent.does(json!({"action": "key", "keys": "Ctrl+A"}), "Pressed");
    agent.does(json!({"action": "type", "text": "Two Lamps!"}), "Typed 10");
    agent.does(json!({"action": "click", "x": ok.0, "y": ok.1}), "Clicked");
    assert_eq!(stage.written("answer", "\n"), "Two Lamps!\n");
    wait_until("the dialog has gone", || agent.does(json!({"action": "windows"}), "").contains("No windows"));
    agent.does(json!({"action": "click", "x": ok.0, "y": ok.1}), "The screenshot is stale");
}

#[test]
#[ignore = "needs Xvfb, Openbox and xterm; run tests/real"]
fn any_text_is_typed_on_any_layout_and_the_focus_comes_back() {
    let mut stage = Stage::new();
    let mut agent = stage.agent("");
    stage.start(&xterm("first", ""));
    // The window can come before the program in it has made its file.
    stage.written("first", "");
    agent.does(json!({"action": "wait", "window": "first", "seconds": 60}), "is open");
    agent.does(json!({"action": "focus", "window": "first"}), "The focus");
    // More characters than a keyboard has spare codes for.
    let line = format!("Zoë 界 yz@{{1}} Ж 🕯 {}\n", String::from_iter('一'..'丨'));
    let (mut expected, keyboard) = (String::new(), ID::USE_CORE_KBD.into());
    let (server, _) = x11rb::connect(Some(&stage.run("printf $DISPLAY"))).unwrap();
    server.xkb_use_extension(1, 0).unwrap().reply().unwrap();
    for (layout, caps, group) in
        [("us", 0u16, Group::M1), ("fr", 0, Group::M1), ("de", 2, Group::M1), ("us,ru", 0, Group::M2)]
    {
        stage.run(&format!("setxkbmap -layout {layout}"));
        server
            .xkb_latch_lock_state(keyboard, ModMask::LOCK, caps.into(), true, group, 0u16.into(), false, 0)
            .unwrap()
            .check()
            .unwrap();
        agent.does(json!({"action": "type", "text": line}), "characters in window");
        expected += &line;
        wait_until("the line arrives", || stage.home.read("first").lines().count() == expected.lines().count());
        let locks = server.xkb_get_state(keyboard).unwrap().reply().unwrap();
        assert_eq!(
            (stage.home.read("first"), locks.locked_mods, locks.locked_group),
            (expected.clone(), caps.into(), group)
        );
    }

    stage.start(&xterm("second", ""));
    agent.does(json!({"action": "wait", "window": "second", "seconds": 60}), "is open");
    agent.does(json!({"action": "focus", "window": "first"}), "The focus");
    agent.does(json!({"action": "type", "window": "second", "text": "lost\n"}), "Nothing was sent");
    agent.does(
        json!({"action": "type", "window": "second", "text": "there\n", "delivery": "foreground"}),
        "focus is back",
    );
    agent.does(json!({"action": "type", "text": "here\n"}), "\"first\"");
    assert_eq!(
        (stage.written("second", "\n"), stage.written("first", "here\n")),
        ("there\n".into(), expected + "here\n")
    );
}

#[test]
#[ignore = "needs Xvfb, Openbox and xterm; run tests/real"]
fn one_monitor_of_two_a_covered_window_and_a_region_are_captured() {
    let mut stage = Stage::new();
    stage.run(
        "xrandr --setmonitor LEFT 800/200x800/200+0+0 screen && xrandr --setmonitor RIGHT 480/100x600/150+800+0 none",
    );
    let mut agent = stage.agent("");
    for (name, options) in
        [("red", "20x9+900+100 -bg red"), ("blue", "30x16+880+60 -bg blue"), ("green", "20x9+50+50 -bg green")]
    {
        stage.start(&xterm(name, &format!("-geometry {options}")));
        agent.does(json!({"action": "wait", "window": name, "seconds": 60}), "is open");
        agent.does(json!({"action": "focus", "window": name}), "The focus");
    }
    let has = |agent: &stage::Agent| [RED, GREEN, BLUE].map(|it| agent.picture().pixels().any(|pixel| pixel.0 == it));
    agent.does(json!({"action": "displays"}), "RIGHT 480x600 at 800,0");
    agent.does(json!({"action": "screenshot", "window": "red"}), "screenshot of window");
    assert_eq!(has(&agent), [true, false, false]);
    agent.does(json!({"action": "screenshot", "display": "RIGHT"}), "480x600 screenshot of display RIGHT");
    assert_eq!(has(&agent), [false, false, true]);
    let (x, y) = middle_of(&agent.picture(), BLUE);
    agent.does(json!({"action": "screenshot", "region": [x, y, 20, 10]}), "80x40 screenshot of a region");
    agent.does(json!({"action": "click", "x": 79, "y": 39}), "\"blue\"");

    let mut counts = Vec::new();
    for _ in 0..10 {
        agent.does(json!({"action": "screenshot", "window": "green"}), "screenshot");
        counts.push(agent.0.last.images());
    }
    assert_eq!(counts, [4, 5, 6, 7, 8, 9, 10, 3, 4, 5]);

    let mut agent = stage.agent("display: LEFT");
    agent.does(json!({"action": "screenshot"}), "800x800");
    assert_eq!(has(&agent), [false, true, false]);
    agent.does(json!({"action": "screenshot", "display": "RIGHT"}), "allows only display LEFT");
    agent.does(json!({"action": "screenshot", "window": "blue"}), "allows only display LEFT");
}

#[test]
#[ignore = "needs Xvfb and xclip; run tests/real"]
fn the_clipboard_is_read_and_written() {
    let mut stage = Stage::new();
    let mut agent = stage.agent("");
    agent.does(json!({"action": "clipboard_read"}), "holds no text");
    agent.does(json!({"action": "clipboard_write", "text": "Zoë\n界"}), "on the clipboard");
    assert_eq!(stage.run("xclip -o -selection clipboard"), "Zoë\n界");
    stage.start("printf 'from elsewhere' | xclip -quiet -selection clipboard");
    wait_until("xclip owns it", || stage.run("xclip -o -selection clipboard || :") == "from elsewhere");
    agent.does(json!({"action": "clipboard_read"}), "from elsewhere");
}

#[test]
#[ignore = "needs Xvfb and xev; run tests/real"]
fn drags_and_scrolls_arrive_and_an_interruption_lets_go_of_held_keys() {
    let mut stage = Stage::new();
    let mut agent = stage.agent("");
    stage.start("exec stdbuf -oL xev -name pad -geometry 300x300 -event button -event keyboard > events");
    agent.does(json!({"action": "wait", "window": "pad", "seconds": 60}), "is open");
    agent.does(json!({"action": "focus", "window": "pad"}), "The focus");
    agent.does(json!({"action": "screenshot", "window": "pad"}), "300x300");
    agent.does(json!({"action": "drag", "window": "pad", "x": 100, "y": 110, "to": {"x": 250, "y": 200}}), "Dragged");
    agent.does(json!({"action": "scroll", "window": "pad", "dy": 2}), "Scrolled");
    agent.0.begin(Reply::call("computer", json!({"action": "key", "keys": "ctrl+shift", "seconds": 100})));
    let seen = |text: &str| stage.home.read("events").matches(text).count();
    wait_until("the keys are down", || seen("KeyPress") == 2);
    // SAFETY: the process is the stage's child, which has not been waited for.
    unsafe { libc::kill(agent.0.pid() as i32, libc::SIGINT) };
    wait_until("the keys are up", || seen("KeyRelease") == 2);
    assert!(
        seen("button 1,") == 2 && seen("button 5,") == 4 && seen(", (250,200)") == 1,
        "{}",
        stage.home.read("events")
    );
}
