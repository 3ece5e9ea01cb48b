//! Accessibility on Windows: UI Automation.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use uiautomation::core::UICacheRequest;
use uiautomation::patterns::{
    UIExpandCollapsePattern, UIInvokePattern, UIPatternType, UIRangeValuePattern, UISelectionItemPattern,
    UITextPattern, UITogglePattern, UIValuePattern,
};
use uiautomation::types::{
    ControlType, ExpandCollapseState, TextPatternRangeEndpoint, TextUnit, ToggleState, UIProperty,
};
use uiautomation::{UIAutomation, UIElement, UITreeWalker};
use unicode_segmentation::UnicodeSegmentation;
use windows::Win32::Foundation::RECT;
use windows::Win32::System::Com::{CLSCTX_INPROC_SERVER, COINIT_MULTITHREADED, CoCreateInstance, CoInitializeEx};
use windows::Win32::UI::Accessibility::{CUIAutomation8, IUIAutomation, IUIAutomation2};

use super::{parse_number, spaced, win32};
use crate::clients::desktop::geometry::Rect;
use crate::clients::desktop::platform::{Accessibility, Element, Handle, Window};

const TIMEOUT_MS: u32 = 3000;
const GONE: &str = "The element is gone, or its program does not answer";

const PATTERNS: [UIPatternType; 6] = {
    use UIPatternType::*;
    [Invoke, Toggle, SelectionItem, ExpandCollapse, Value, RangeValue]
};

const PROPERTIES: [UIProperty; 13] = [
    UIProperty::ControlType,
    UIProperty::Name,
    UIProperty::BoundingRectangle,
    UIProperty::IsOffscreen,
    UIProperty::IsEnabled,
    UIProperty::HasKeyboardFocus,
    UIProperty::IsPassword,
    UIProperty::ValueValue,
    UIProperty::ValueIsReadOnly,
    UIProperty::RangeValueValue,
    UIProperty::ToggleToggleState,
    UIProperty::SelectionItemIsSelected,
    UIProperty::ExpandCollapseExpandCollapseState,
];

pub struct Uia {
    automation: UIAutomation,
    walker: UITreeWalker,
    /// All that describes an element, fetched in one exchange with its program.
    description: UICacheRequest,
    elements: Vec<UIElement>,
    by_runtime_id: HashMap<Vec<i32>, Handle>,
}

impl Uia {
    pub fn connect() -> Result<Self> {
        let automation = start().context("UI Automation does not start")?;
        let description = automation.create_cache_request()?;
        PATTERNS.into_iter().try_for_each(|pattern| description.add_pattern(pattern))?;
        PROPERTIES.into_iter().try_for_each(|property| description.add_property(property))?;
        let walker = automation.get_control_view_walker()?;
        Ok(Self { automation, walker, description, elements: Vec::new(), by_runtime_id: HashMap::new() })
    }

    fn handle(&mut self, element: UIElement) -> Handle {
        let id = element.get_runtime_id().ok().filter(|id| !id.is_empty());
        // The id of an element that is gone may be given to another.
        let known = id.as_ref().and_then(|id| self.by_runtime_id.get(id));
        if let Some(&known) = known.filter(|known| self.elements[known.0].is_enabled().is_ok()) {
            return known;
        }
        let handle = Handle(self.elements.len());
        self.elements.push(element);
        self.by_runtime_id.extend(id.map(|id| (id, handle)));
        handle
    }
}

fn start() -> windows::core::Result<UIAutomation> {
    // SAFETY: COM is started on this thread first, and stays so.
    unsafe {
        CoInitializeEx(None, COINIT_MULTITHREADED).ok()?;
        let automation: IUIAutomation2 = CoCreateInstance(&CUIAutomation8, None, CLSCTX_INPROC_SERVER)?;
        // Otherwise pressing a control brings its window forward.
        automation.SetAutoSetFocus(false)?;
        automation.SetTransactionTimeout(TIMEOUT_MS)?;
        Ok(IUIAutomation::from(automation).into())
    }
}

impl Accessibility for Uia {
    fn windows(&mut self) -> Result<Vec<Window>> {
        win32::windows()
    }

    fn probe(&mut self) -> Result<String> {
        self.automation.get_root_element().and_then(|root| root.get_name()).context("UI Automation does not answer")?;
        Ok("UI Automation".into())
    }

    fn root(&mut self, window: &Window) -> Result<Handle> {
        let root = self.automation.element_from_handle(win32::handle(window)?.into());
        Ok(self.handle(root.context("The window has closed, or does not answer")?))
    }

    fn describe(&mut self, element: Handle) -> Result<Element> {
        let it = self.elements[element.0].build_updated_cache(&self.description).context(GONE)?;
        let text = it.get_cached_pattern::<UIValuePattern>().ok();
        let range = it.get_cached_pattern::<UIRangeValuePattern>().ok();
        let toggle = it.get_cached_pattern::<UITogglePattern>().ok();
        let item = it.get_cached_pattern::<UISelectionItemPattern>().ok();
        let unfolds = it.get_cached_pattern::<UIExpandCollapsePattern>().and_then(|it| it.get_cached_state());
        let value = text.as_ref().and_then(|text| text.get_cached_value().ok());
        let value = value.or_else(|| Some(range?.get_cached_value().ok()?.to_string()));
        let RECT { left, top, right, bottom } = it.get_cached_bounding_rectangle()?.into();
        let bounds = Rect { x: left, y: top, width: right.abs_diff(left), height: bottom.abs_diff(top) };
        let bounds = (left < right && top < bottom).then_some(bounds);
        Ok(Element {
            role: it.get_cached_control_type().map_or_else(|_| "custom".into(), |kind| spaced(&format!("{kind:?}"))),
            name: it.get_cached_name().unwrap_or_default(),
            value: value.filter(|_| it.is_cached_password().is_ok_and(|is_password| !is_password)),
            bounds,
            // What is only scrolled out of view is off the screen too, but has a place.
            is_hidden: it.is_cached_offscreen()? && bounds.is_none(),
            is_disabled: !it.is_cached_enabled()?,
            is_focused: it.has_cached_keyboard_focus()?,
            is_editable: text.is_some_and(|text| matches!(text.cached_is_readonly(), Ok(false))),
            is_on: toggle.as_ref().is_some_and(|it| matches!(it.get_cached_toggle_state(), Ok(ToggleState::On)))
                || item.as_ref().is_some_and(|it| matches!(it.is_cached_selected(), Ok(true))),
            can_press: it.get_cached_pattern::<UIInvokePattern>().is_ok()
                || toggle.is_some()
                || item.is_some()
                || unfolds.is_ok_and(|state| state != ExpandCollapseState::LeafNode),
        })
    }

    fn children(&mut self, element: Handle, most: usize) -> Result<Vec<Handle>> {
        // The walker reports the end of a list as an error.
        let first = self.walker.get_first_child(&self.elements[element.0]).ok();
        let children = std::iter::successors(first, |child| self.walker.get_next_sibling(child).ok());
        let children: Vec<_> = children.take(most).collect();
        Ok(children.into_iter().map(|child| self.handle(child)).collect())
    }

    fn press(&mut self, element: Handle) -> Result<()> {
        let it = &self.elements[element.0];
        let pressed = if let Ok(toggle) = it.get_pattern::<UITogglePattern>() {
            toggle.toggle()
        } else if let Ok(button) = it.get_pattern::<UIInvokePattern>() {
            button.invoke()
        } else if let Ok(item) = it.get_pattern::<UISelectionItemPattern>() {
            item.select()
        } else if let Ok(fold) = it.get_pattern::<UIExpandCollapsePattern>() {
            if fold.get_state()? == ExpandCollapseState::Expanded { fold.collapse() } else { fold.expand() }
        } else {
            bail!("The element has no action. Click it instead.");
        };
        // A button that opens a dialog may answer only when that closes.
        pressed.context("The program did not confirm the press. Look at the window before trying again")
    }

    fn set_value(&mut self, element: Handle, value: &str) -> Result<()> {
        let it = &self.elements[element.0];
        let set = match it.get_pattern::<UIRangeValuePattern>() {
            Ok(range) => range.set_value(parse_number(value)?),
            Err(_) => it.get_pattern::<UIValuePattern>().context("The element has no value to set")?.set_value(value),
        };
        set.context("The program refused the value")
    }

    /// UI Automation cannot insert, so the whole value is written, with the text in place of the selection.
    fn insert(&mut self, element: Handle, text: &str) -> Result<()> {
        use TextPatternRangeEndpoint::{End, Start};
        const UNABLE: &str = "This field takes no typing in the background";
        let it = &self.elements[element.0];
        // A document would lose its formatting, and a password cannot be read.
        ensure!(it.get_control_type()? == ControlType::Edit && !it.is_password()?, UNABLE);
        let field = it.get_pattern::<UIValuePattern>().context(UNABLE)?;
        let content = it.get_pattern::<UITextPattern>().context(UNABLE)?;
        let selection = content.get_selection()?.into_iter().next().context(UNABLE)?;
        let before = content.get_document_range()?;
        let after = content.get_document_range()?;
        before.move_endpoint_by_range(End, &selection, Start)?;
        after.move_endpoint_by_range(Start, &selection, End)?;
        let before = before.get_text(-1)?;
        let selected = selection.get_text(-1)?;
        let after = after.get_text(-1)?;
        ensure!(format!("{before}{selected}{after}") == field.get_value()?, UNABLE);
        field.set_value(&format!("{before}{text}{after}")).context("The program refused the text")?;
        // Writing moves the caret, and more may be typed. Not every field lets it be put back.
        let _ = content.get_document_range().and_then(|caret| {
            caret.move_endpoint_by_unit(End, TextUnit::Character, -(after.graphemes(true).count() as i32))?;
            caret.move_endpoint_by_range(Start, &caret, End)?;
            caret.select()
        });
        Ok(())
    }

    fn focus(&mut self, element: Handle) -> Result<()> {
        self.elements[element.0].set_focus().context("The element does not take the focus")
    }
}
