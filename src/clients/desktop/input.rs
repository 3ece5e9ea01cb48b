//! Getting pointer and keyboard input to where it was meant for, or saying that it did not get there.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use xkeysym::Keysym;

use super::chord::Chord;
use super::connection::DesktopConnection;
use super::elements::Node;
use super::geometry::Point;
use super::platform::{Button, Input, Stroke, Window};
use super::screenshot::{Target, topmost};

const FOCUS_WAIT: Duration = Duration::from_secs(2);
/// For a program to take in a press before the pointer or the focus moves on.
const BEAT: Duration = Duration::from_millis(30);
/// Toolkits start a drag only after several moves.
const DRAG_STEPS: i32 = 12;
/// Typed between two looks at the focus.
const BURST: usize = 16;

#[derive(Clone, Debug)]
pub enum Spot {
    Pixel(f64, f64),
    Ref(String),
}

#[derive(Clone, Debug)]
pub enum Gesture {
    Click { button: Button, count: u32, modifiers: Chord },
    Move,
    Drag { to: Spot, button: Button, modifiers: Chord },
    Scroll { dx: i32, dy: i32, modifiers: Chord },
    Type(String),
    Key { chord: Chord, count: u32, hold: Duration },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    #[default]
    Background,
    Foreground,
}

pub(super) enum Held {
    Key(Keysym),
    Button(Button),
}

/// Where a gesture goes.
#[derive(Default)]
struct Aim {
    /// `None` for the desktop.
    window: Option<Window>,
    node: Option<Node>,
    point: Option<Point>,
    end: Option<Point>,
}

impl DesktopConnection {
    pub fn perform(
        &mut self,
        gesture: &Gesture,
        target: &Target,
        at: Option<&Spot>,
        delivery: Delivery,
    ) -> Result<String> {
        let aim = self.aim(gesture, target, at)?;
        let Some(window) = &aim.window else { return self.for_real(gesture, &aim) };
        let is_in_front = window.is_focused && self.covering(&aim).is_none();
        let can_point =
            aim.point.is_some() || aim.node.is_none() || matches!(gesture, Gesture::Type(_) | Gesture::Key { .. });
        if !can_point || (!is_in_front && delivery == Delivery::Background) {
            return self.in_background(gesture, window, &aim);
        }
        let before = self.focused_window();
        let pointer = self.platform.pointer();
        let outcome =
            (if is_in_front { Ok(()) } else { self.bring_up(window) }).and_then(|()| match self.covering(&aim) {
                Some(other) => bail!("That point is covered by {}. Nothing was sent.", other.label()),
                None => self.for_real(gesture, &aim),
            });
        // What follows is owed to the user even after Esc.
        self.let_go();
        let cancel = std::mem::take(&mut self.cancel);
        std::thread::sleep(BEAT);
        if let Some(pointer) = pointer.filter(|_| aim.point.is_some() && !matches!(gesture, Gesture::Move)) {
            self.platform.send(Input::Move(pointer)).ok();
        }
        let restored = match before.filter(|before| before.id != window.id) {
            Some(before) if self.bring_up(&before).is_ok() => {
                " That was in the foreground; the focus is back where it was."
            }
            Some(_) => " That was in the foreground, and the focus could not be put back.",
            None => "",
        };
        self.cancel = cancel;
        Ok(outcome? + restored)
    }

    pub fn focus(&mut self, window: Option<&str>, element: Option<&str>) -> Result<String> {
        let (node, window) = match element {
            Some(name) => self.resolve(name).map(|(node, window)| (Some(node), window))?,
            None => (None, self.window(window.context("`focus` needs a `window` or a `ref`")?)?),
        };
        if !window.is_focused {
            self.bring_up(&window)?;
        }
        node.map(|node| self.focus_node(&node)).transpose()?;
        Ok(format!("The focus is in {}.", window.label()))
    }

    fn aim(&mut self, gesture: &Gesture, target: &Target, at: Option<&Spot>) -> Result<Aim> {
        let mut aim = Aim::default();
        let target = match target {
            Target::Window(wanted) => Target::Window(aim.window.insert(self.window(wanted)?).id.clone()),
            other => other.clone(),
        };
        let centre = |node: &Node| node.element.bounds.map(|bounds| bounds.centre());
        let uses_keys = matches!(gesture, Gesture::Type(_) | Gesture::Key { .. });
        match at {
            Some(Spot::Pixel(..)) if uses_keys => bail!("Keys go to the focus, not to a point. `click` there first."),
            Some(Spot::Pixel(x, y)) => aim.point = Some(self.locate(&target, *x, *y)?),
            Some(Spot::Ref(name)) => {
                let (node, window) = self.resolve(name)?;
                ensure!(!node.element.is_disabled, "{name} is disabled. Nothing was sent.");
                let is_inside = |point: &Point| window.bounds.is_some_and(|bounds| bounds.contains(*point));
                aim.point = centre(&node).filter(|point| !uses_keys && is_inside(point));
                aim.node = Some(node);
                aim.window = Some(window);
            }
            None if matches!(gesture, Gesture::Scroll { .. }) => {
                aim.point = aim.window.as_ref().and_then(|window| window.bounds).map(|bounds| bounds.centre());
            }
            None => ensure!(uses_keys, "Give `x` and `y`, or a `ref`."),
        }
        aim.end = match gesture {
            Gesture::Drag { to: Spot::Pixel(x, y), .. } => Some(self.locate(&target, *x, *y)?),
            Gesture::Drag { to: Spot::Ref(name), .. } => {
                Some(centre(&self.resolve(name)?.0).with_context(|| format!("{name} has no known place. Use pixels"))?)
            }
            _ => None,
        };
        Ok(aim)
    }

    /// Another window, which would get a press at the point.
    fn covering(&mut self, aim: &Aim) -> Option<Window> {
        let windows = self.platform.windows().ok()??;
        let own = aim.window.as_ref()?;
        topmost(&windows, aim.point?).filter(|window| window.id != own.id).cloned()
    }

    fn bring_up(&mut self, window: &Window) -> Result<()> {
        self.platform.activate(window)?;
        self.retry(FOCUS_WAIT, |connection| {
            ensure!(
                connection.has_focus(window),
                "The desktop did not give {} the focus. Nothing was sent.",
                window.label()
            );
            Ok(())
        })
    }

    fn has_focus(&mut self, window: &Window) -> bool {
        self.focused_window().is_some_and(|focused| focused.id == window.id)
    }

    fn focus_node(&mut self, node: &Node) -> Result<()> {
        if node.element.is_focused {
            return Ok(());
        }
        self.accessibility()?.focus(node.handle)?;
        self.retry(FOCUS_WAIT, |connection| {
            ensure!(
                connection.accessibility()?.describe(node.handle)?.is_focused,
                "That control did not take the focus."
            );
            Ok(())
        })
    }

    /// Programs ignore events that are merely addressed to their window, and never say so. Accessibility answers.
    fn in_background(&mut self, gesture: &Gesture, window: &Window, aim: &Aim) -> Result<String> {
        let mut controls = || match &aim.node {
            Some(node) => vec![node.clone()],
            None => self.root(Some(&window.id)).and_then(|(_, root)| self.walk(root)).unwrap_or_default().0,
        };
        match gesture {
            Gesture::Click { button: Button::Left, count: 1, modifiers } if modifiers.0.is_empty() => {
                let is_at = |node: &Node| node.element.bounds.zip(aim.point).is_some_and(|(it, at)| it.contains(at));
                let innermost = controls().into_iter().rfind(|node| aim.node.is_some() || is_at(node));
                // The action of a field is to submit it.
                if let Some(node) = innermost.filter(|node| node.element.can_press && !node.element.is_editable) {
                    return Ok(self.press_node(&node)? + " That was in the background.");
                }
            }
            Gesture::Type(text) if !text.contains(char::is_control) => {
                let fields: Vec<_> = controls().into_iter().filter(|node| node.element.is_editable).collect();
                if let Some(field) = fields.iter().find(|field| field.element.is_focused || fields.len() == 1) {
                    return Ok(self.insert(field, text)? + " That was in the background.");
                }
            }
            _ => {}
        }
        ensure!(
            !window.is_focused || aim.point.is_some(),
            "That control has no known place. Use a screenshot's pixels."
        );
        bail!(
            "Nothing was sent: {} is not in front, and cannot take this input in the background. Use `press` or \
             `set_value` on a ref, or repeat it with delivery: \"foreground\", which borrows the user's focus.",
            window.label()
        )
    }

    /// With the real pointer and keyboard.
    fn for_real(&mut self, gesture: &Gesture, aim: &Aim) -> Result<String> {
        let receiver =
            match aim.point.or_else(|| matches!(gesture, Gesture::Scroll { .. }).then(|| self.platform.pointer())?) {
                Some(point) => topmost(&self.platform.windows()?.unwrap_or_default(), point).cloned(),
                None => self.focused_window(),
            };
        match (aim.point, &aim.node) {
            (Some(point), _) => self.move_to(point)?,
            (None, Some(node)) => self.focus_node(node)?,
            (None, None) => {}
        }
        let done = match gesture {
            Gesture::Move => "Moved the pointer".into(),
            Gesture::Click { button, count, modifiers } => {
                self.hold(modifiers)?;
                for _ in 0..*count {
                    self.hold_button(*button)?;
                    self.release(1)?;
                }
                "Clicked".into()
            }
            Gesture::Drag { button, modifiers, .. } => {
                let (from, to) = aim.point.zip(aim.end).context("A drag needs a start and an end")?;
                self.hold(modifiers)?;
                self.hold_button(*button)?;
                for step in 1..=DRAG_STEPS {
                    self.pause(BEAT)?;
                    let along = |from: i32, to: i32| from + (to - from) * step / DRAG_STEPS;
                    self.platform.send(Input::Move(Point { x: along(from.x, to.x), y: along(from.y, to.y) }))?;
                }
                self.pause(BEAT)?;
                "Dragged".into()
            }
            Gesture::Scroll { dx, dy, modifiers } => {
                self.hold(modifiers)?;
                self.platform.send(Input::Scroll { dx: *dx, dy: *dy })?;
                "Scrolled".into()
            }
            Gesture::Key { chord, count, hold } => {
                for _ in 0..*count {
                    self.check_cancel()?;
                    self.hold(chord)?;
                    self.pause(*hold)?;
                    self.release(chord.0.len())?;
                }
                "Pressed the keys".into()
            }
            Gesture::Type(text) => {
                let is_ours = |window: &Window| std::env::var("WINDOWID").is_ok_and(|own| own == window.id);
                ensure!(
                    aim.window.is_some() || !receiver.as_ref().is_some_and(is_ours),
                    "The focus is in omp's own terminal, so nothing was typed. Name the `window`, or `click` it first."
                );
                format!("Typed {} characters", self.type_text(text, aim.window.as_ref())?)
            }
        };
        self.release(self.held.len())?;
        Ok(receiver
            .map_or_else(|| format!("{done} on the desktop."), |window| format!("{done} in {}.", window.label())))
    }

    fn move_to(&mut self, point: Point) -> Result<()> {
        self.platform.send(Input::Move(point))?;
        self.retry(BEAT * 10, |connection| {
            let is_there = |now: Point| now.x.abs_diff(point.x).max(now.y.abs_diff(point.y)) <= 1;
            ensure!(
                connection.platform.pointer().is_none_or(is_there),
                "The pointer did not get there, so nothing was pressed."
            );
            Ok(())
        })
    }

    fn type_text(&mut self, text: &str, window: Option<&Window>) -> Result<usize> {
        let text = text.replace("\r\n", "\n");
        if let Some(control) = text.chars().find(|it| it.is_control() && !matches!(it, '\n' | '\r' | '\t')) {
            bail!("Nothing was typed: the text holds the control character {control:?}. Use `key` for keys.");
        }
        let characters: Vec<_> = text.chars().collect();
        let runs = characters.chunk_by(|one, next| !one.is_control() && !next.is_control());
        let mut typed = 0;
        for burst in runs.flat_map(|run| run.chunks(BURST)) {
            let mut send = || {
                self.check_cancel()?;
                ensure!(window.is_none_or(|window| self.has_focus(window)), "The window lost the focus");
                match burst {
                    [control] if control.is_control() => {
                        self.hold(&Chord(vec![if *control == '\t' { Keysym::Tab } else { Keysym::Return }]))?;
                        self.release(1)
                    }
                    _ => self.platform.send(Input::Text(&String::from_iter(burst))),
                }
            };
            send().with_context(|| format!("Typed only the first {typed} of {} characters", characters.len()))?;
            typed += burst.len();
        }
        Ok(typed)
    }

    fn hold(&mut self, Chord(keys): &Chord) -> Result<()> {
        for &key in keys {
            self.platform.send(Input::Key(key, Stroke::Down))?;
            self.held.push(Held::Key(key));
        }
        Ok(())
    }

    fn hold_button(&mut self, button: Button) -> Result<()> {
        self.platform.send(Input::Button(button, Stroke::Down))?;
        self.held.push(Held::Button(button));
        Ok(())
    }

    /// The last `count` that went down, each of them even if another fails.
    fn release(&mut self, count: usize) -> Result<()> {
        let mut outcome = Ok(());
        for held in self.held.split_off(self.held.len() - count).into_iter().rev() {
            outcome = outcome.and(self.platform.send(match held {
                Held::Key(key) => Input::Key(key, Stroke::Up),
                Held::Button(button) => Input::Button(button, Stroke::Up),
            }));
        }
        outcome
    }

    /// After a failure or an interruption, which is what gets reported.
    pub(super) fn let_go(&mut self) {
        self.release(self.held.len()).ok();
    }
}
