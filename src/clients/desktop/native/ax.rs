//! Accessibility on macOS: AXUIElement.

use std::collections::{HashMap, HashSet};
use std::ptr::{self, NonNull};

use anyhow::{Context, Result, bail, ensure};
use objc2_application_services::{AXError, AXIsProcessTrusted, AXUIElement, AXValue, AXValueType};
use objc2_core_foundation::{CFArray, CFBoolean, CFNumber, CFRetained, CFString, CFType, CGRect, ConcreteType, Type};

use super::{number, parse_number, quartz, spaced};
use crate::clients::desktop::geometry::Rect;
use crate::clients::desktop::platform::{Accessibility, Element, Handle, Window};

const TIMEOUT_SECONDS: f32 = 3.0;
/// The actions that count as pressing, best first.
const PRESSES: [&str; 3] = ["AXPress", "AXOpen", "AXPick"];
/// Their value is 1 when they are on.
const SWITCHES: [&str; 3] = ["AXCheckBox", "AXRadioButton", "AXDisclosureTriangle"];
/// More windows, or children of a window, than any program has.
const MOST_WINDOWS: usize = 1000;

unsafe extern "C" {
    /// Undocumented, but the only exact link from an element to the window server's number for it.
    fn _AXUIElementGetWindow(element: &AXUIElement, number: &mut u32) -> AXError;
}

pub fn check_permission() -> Result<()> {
    // SAFETY: it takes nothing. Unlike its sibling with options, it never prompts.
    ensure!(unsafe { AXIsProcessTrusted() }, quartz::not_granted("Accessibility"));
    Ok(())
}

pub fn limit_waiting() {
    // SAFETY: no memory is involved. Set on this element, it holds for all.
    unsafe { AXUIElement::new_system_wide().set_messaging_timeout(TIMEOUT_SECONDS) };
}

/// The number of the window that takes keys, if one of these processes has it.
pub fn focused_window(processes: impl Iterator<Item = u32>) -> Option<u32> {
    let mut seen = HashSet::new();
    let front = processes.filter(|&pid| seen.insert(pid)).map(Node::program).find(|it| it.is("AXFrontmost"))?;
    Node(front.get("AXFocusedWindow")?).window_number()
}

pub fn activate(window: &Window) -> Result<()> {
    let (program, window) = Node::window(window)?;
    if window.is("AXMinimized") {
        window.set("AXMinimized", CFBoolean::new(false))?;
    }
    // A sheet or panel refuses these, and comes forward with its program.
    let _ = (window.set("AXMain", CFBoolean::new(true)), window.perform("AXRaise"));
    program.set("AXFrontmost", CFBoolean::new(true))
}

#[derive(Default)]
pub struct Ax {
    nodes: Vec<Node>,
    handles: HashMap<Node, Handle>,
}

impl Ax {
    pub fn connect() -> Result<Self> {
        check_permission().map(|()| Self::default())
    }

    fn handle(&mut self, node: Node) -> Handle {
        *self.handles.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            Handle(self.nodes.len() - 1)
        })
    }
}

impl Accessibility for Ax {
    fn windows(&mut self) -> Result<Vec<Window>> {
        quartz::windows()
    }

    fn probe(&mut self) -> Result<String> {
        check_permission().map(|()| "AXUIElement, with the Accessibility permission".into())
    }

    fn root(&mut self, window: &Window) -> Result<Handle> {
        let (program, window) = Node::window(window)?;
        // Electron builds its tree only once asked to. Other programs refuse this.
        let _ = program.set("AXManualAccessibility", CFBoolean::new(true));
        Ok(self.handle(window))
    }

    fn describe(&mut self, element: Handle) -> Result<Element> {
        let node = &self.nodes[element.0];
        let role = node.read("AXRole")?.downcast::<CFString>().map(|role| role.to_string()).unwrap_or_default();
        let is_password = node.text("AXSubrole").is_some_and(|it| it == "AXSecureTextField");
        let value = (!is_password).then(|| node.read("AXValue").ok()).flatten();
        let text = value.as_ref().and_then(|value| value.downcast_ref::<CFString>()).map(CFString::to_string);
        let amount = value.as_ref().and_then(|value| value.downcast_ref::<CFNumber>()?.as_f64());
        let is_switch = SWITCHES.contains(&&*role);
        let is_label = role == "AXStaticText";
        let name = (text.clone().filter(|_| is_label))
            .or_else(|| node.text("AXTitle"))
            .or_else(|| node.text("AXDescription"))
            .or_else(|| Node(node.get("AXTitleUIElement")?).text("AXValue"))
            .or_else(|| node.text("AXPlaceholderValue"));
        Ok(Element {
            role: spaced(role.trim_start_matches("AX")),
            name: name.unwrap_or_default(),
            bounds: node.bounds(),
            is_hidden: node.is("AXHidden"),
            is_disabled: node.get::<CFBoolean>("AXEnabled").is_some_and(|it| !it.as_bool()),
            is_focused: node.is("AXFocused"),
            is_editable: (text.is_some() || is_password) && node.can_set("AXValue"),
            is_on: (is_switch && amount == Some(1.0)) || node.is("AXSelected"),
            can_press: node.press_action().is_some() || node.can_set("AXSelected"),
            value: text.or(amount.map(|amount| amount.to_string())).filter(|_| !is_switch && !is_label),
        })
    }

    fn children(&mut self, element: Handle, most: usize) -> Result<Vec<Handle>> {
        let children = self.nodes[element.0].list("AXChildren", most)?;
        Ok(children.into_iter().map(|child| self.handle(child)).collect())
    }

    fn press(&mut self, element: Handle) -> Result<()> {
        let node = &self.nodes[element.0];
        match node.press_action() {
            // A button that opens a dialog may answer only when that closes.
            Some(action) => node
                .perform(action)
                .context("The program did not confirm the press. Look at the window before trying again"),
            None if node.can_set("AXSelected") => node.set("AXSelected", CFBoolean::new(true)),
            None => bail!("The element has no action. Click it instead."),
        }
    }

    fn set_value(&mut self, element: Handle, value: &str) -> Result<()> {
        let node = &self.nodes[element.0];
        // Some programs report success for what they cannot set.
        ensure!(node.can_set("AXValue"), "The element has no value to set");
        match node.get::<CFNumber>("AXValue") {
            Some(_) => node.set("AXValue", &CFNumber::new_f64(parse_number(value)?)),
            None => node.set("AXValue", &CFString::from_str(value)),
        }
    }

    fn insert(&mut self, element: Handle, text: &str) -> Result<()> {
        let node = &self.nodes[element.0];
        ensure!(node.can_set("AXSelectedText"), "This field takes no typing in the background");
        node.set("AXSelectedText", &CFString::from_str(text))
    }

    fn focus(&mut self, element: Handle) -> Result<()> {
        let node = &self.nodes[element.0];
        ensure!(node.can_set("AXFocused"), "The element does not take the focus");
        node.set("AXFocused", CFBoolean::new(true))
    }
}

/// Two are equal when they stand for the same element.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Node(CFRetained<AXUIElement>);

impl Node {
    fn program(pid: u32) -> Self {
        // SAFETY: any id will do. A wrong one gives an element that answers nothing.
        Self(unsafe { AXUIElement::new_application(pid.cast_signed()) })
    }

    /// The window's program, and the window.
    fn window(window: &Window) -> Result<(Self, Self)> {
        check_permission()?;
        let program = Self::program(window.pid.context("The window has no program")?);
        let wanted = number(window)?;
        let windows = program.list("AXWindows", MOST_WINDOWS)?;
        // A sheet is a window to the window server, and here a child of the one that it hangs from.
        let sheets = windows.iter().flat_map(|window| window.list("AXChildren", MOST_WINDOWS).unwrap_or_default());
        let found = windows.iter().cloned().chain(sheets).find(|node| node.window_number() == Some(wanted));
        Ok((program, found.context("The window is on another desktop, or its program does not expose it")?))
    }

    fn window_number(&self) -> Option<u32> {
        let mut number = 0;
        // SAFETY: only the number is written.
        (unsafe { _AXUIElementGetWindow(&self.0, &mut number) } == AXError::Success).then_some(number)
    }

    fn read(&self, attribute: &'static str) -> Result<CFRetained<CFType>> {
        // SAFETY: this is a call that copies.
        unsafe { copied(|value| self.0.copy_attribute_value(&CFString::from_static_str(attribute), value)) }
    }

    fn get<T: ConcreteType>(&self, attribute: &'static str) -> Option<CFRetained<T>> {
        self.read(attribute).ok()?.downcast().ok()
    }

    fn text(&self, attribute: &'static str) -> Option<String> {
        Some(self.get::<CFString>(attribute)?.to_string()).filter(|text| !text.is_empty())
    }

    fn is(&self, attribute: &'static str) -> bool {
        self.get::<CFBoolean>(attribute).is_some_and(|it| it.as_bool())
    }

    fn list(&self, attribute: &'static str, most: usize) -> Result<Vec<Self>> {
        let attribute = CFString::from_static_str(attribute);
        let mut count = 0;
        // SAFETY: only the count is written.
        match unsafe { self.0.attribute_value_count(&attribute, NonNull::from(&mut count)) } {
            AXError::AttributeUnsupported | AXError::NoValue => return Ok(Vec::new()),
            status => check(status)?,
        }
        let count = count.min(most.try_into().unwrap_or(isize::MAX));
        if count == 0 {
            return Ok(Vec::new());
        }
        // SAFETY: this is a call that copies.
        let list = unsafe { copied(|list| self.0.copy_attribute_values(&attribute, 0, count, list)) }?;
        Ok(items(list).map(Self).collect())
    }

    fn bounds(&self) -> Option<Rect> {
        let origin = self.get::<AXValue>("AXPosition")?;
        let size = self.get::<AXValue>("AXSize")?;
        let mut bounds = CGRect::default();
        // SAFETY: each place has the type that is named with it.
        let is_read = unsafe {
            origin.value(AXValueType::CGPoint, NonNull::from(&mut bounds.origin).cast())
                && size.value(AXValueType::CGSize, NonNull::from(&mut bounds.size).cast())
        };
        quartz::rect(bounds).filter(|_| is_read)
    }

    fn can_set(&self, attribute: &'static str) -> bool {
        let attribute = CFString::from_static_str(attribute);
        let mut can = 0;
        // SAFETY: only the answer is written.
        let status = unsafe { self.0.is_attribute_settable(&attribute, NonNull::from(&mut can)) };
        status == AXError::Success && can != 0
    }

    fn set(&self, attribute: &'static str, value: &CFType) -> Result<()> {
        // SAFETY: the value is sent to the program, which refuses one of a wrong type.
        check(unsafe { self.0.set_attribute_value(&CFString::from_static_str(attribute), value) })
    }

    fn press_action(&self) -> Option<&'static str> {
        // SAFETY: this is a call that copies.
        let names = unsafe { copied(|names| self.0.copy_action_names(names)) }.ok()?;
        let names: Vec<_> = items::<CFString>(names).map(|name| name.to_string()).collect();
        PRESSES.into_iter().find(|press| names.iter().any(|name| name == press))
    }

    fn perform(&self, action: &'static str) -> Result<()> {
        // SAFETY: no memory is involved.
        check(unsafe { self.0.perform_action(&CFString::from_static_str(action)) })
    }
}

/// # Safety
/// On success, `copy` must leave nothing, or an object that is ours to release.
unsafe fn copied<T: Type>(copy: impl FnOnce(NonNull<*const T>) -> AXError) -> Result<CFRetained<T>> {
    let mut object = ptr::null();
    check(copy(NonNull::from(&mut object)))?;
    let object = NonNull::new(object.cast_mut()).context("The program gave no answer")?;
    // SAFETY: the caller vouches for it.
    Ok(unsafe { CFRetained::from_raw(object) })
}

fn items<T: ConcreteType>(list: CFRetained<CFArray>) -> impl Iterator<Item = CFRetained<T>> {
    // SAFETY: the lists of this interface hold only objects.
    let list: CFRetained<CFArray<CFType>> = unsafe { CFRetained::cast_unchecked(list) };
    list.into_iter().filter_map(|item| item.downcast().ok())
}

fn check(status: AXError) -> Result<()> {
    match status {
        AXError::Success => Ok(()),
        AXError::InvalidUIElement => bail!("The element is gone"),
        AXError::CannotComplete => bail!("The program is busy, or does not answer"),
        AXError::APIDisabled => bail!(quartz::not_granted("Accessibility")),
        AXError(code) => bail!("The program refused, with accessibility error {code}"),
    }
}
