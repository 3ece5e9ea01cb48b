//! The windows of programs, as the window manager lists them or, without one, as the server does.

use anyhow::Result;
use x11rb::CURRENT_TIME;
use x11rb::protocol::xproto::{
    self, AtomEnum, ClientMessageEvent, ConfigureWindowAux, ConnectionExt as _, EventMask, InputFocus, MapState,
    StackMode,
};

use super::X11;
use crate::clients::desktop::platform::Window;

x11rb::atom_manager! {
    pub Atoms: AtomsCookie { _NET_ACTIVE_WINDOW, _NET_CLIENT_LIST_STACKING, _NET_SUPPORTING_WM_CHECK, _NET_WM_NAME, _NET_WM_PID, }
}

/// Window managers take this source for the user's own wish, and do not guard the focus against it.
const FROM_A_PAGER: u32 = 2;

impl X11 {
    pub(super) fn list_windows(&self) -> Result<Vec<Window>> {
        let is_managed = self.is_managed()?;
        let back_to_front = match is_managed {
            true => self.numbers(self.root, self.atoms._NET_CLIENT_LIST_STACKING)?,
            false => self.connection.query_tree(self.root)?.reply()?.children,
        };
        // The server knows where keys go; the window manager's hint can lag behind.
        let mut focus = vec![self.connection.get_input_focus()?.reply()?.focus];
        while let Some(tree) = focus.last().and_then(|&it| self.connection.query_tree(it).ok()?.reply().ok()) {
            focus.push(tree.parent);
        }
        // One may close meanwhile.
        let windows = back_to_front.into_iter().rev().filter_map(|id| self.describe(id, focus.contains(&id)).ok());
        Ok(windows.filter(|window| is_managed || !window.is_hidden).collect())
    }

    pub(super) fn ask_to_activate(&self, window: xproto::Window) -> Result<()> {
        if self.is_managed()? {
            let wish = ClientMessageEvent::new(
                32,
                window,
                self.atoms._NET_ACTIVE_WINDOW,
                [FROM_A_PAGER, CURRENT_TIME, 0, 0, 0],
            );
            let to_the_manager = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
            self.connection.send_event(false, self.root, to_the_manager, wish)?.check()?;
        } else {
            self.connection.configure_window(window, &ConfigureWindowAux::new().stack_mode(StackMode::ABOVE))?;
            self.connection.set_input_focus(InputFocus::POINTER_ROOT, window, CURRENT_TIME)?.check()?;
        }
        Ok(())
    }

    fn is_managed(&self) -> Result<bool> {
        Ok(!self.numbers(self.root, self.atoms._NET_SUPPORTING_WM_CHECK)?.is_empty())
    }

    fn describe(&self, id: xproto::Window, is_focused: bool) -> Result<Window> {
        let title = match self.property(id, self.atoms._NET_WM_NAME)?.value {
            title if title.is_empty() => {
                self.property(id, AtomEnum::WM_NAME.into())?.value.into_iter().map(char::from).collect()
            }
            title => String::from_utf8_lossy(&title).into_owned(),
        };
        let class = self.property(id, AtomEnum::WM_CLASS.into())?.value;
        Ok(Window {
            id: id.to_string(),
            title,
            app: String::from_utf8_lossy(&class).split('\0').nth(1).unwrap_or_default().into(),
            pid: self.numbers(id, self.atoms._NET_WM_PID)?.first().copied(),
            bounds: Some(self.bounds(id)?),
            is_focused,
            is_hidden: self.connection.get_window_attributes(id)?.reply()?.map_state != MapState::VIEWABLE,
        })
    }

    fn numbers(&self, window: xproto::Window, name: xproto::Atom) -> Result<Vec<u32>> {
        Ok(self.property(window, name)?.value32().into_iter().flatten().collect())
    }

    fn property(&self, window: xproto::Window, name: xproto::Atom) -> Result<xproto::GetPropertyReply> {
        Ok(self.connection.get_property(false, window, name, AtomEnum::ANY, 0, 4096)?.reply()?)
    }
}
