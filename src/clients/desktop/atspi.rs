//! Accessibility on Linux, over the AT-SPI bus.

use std::collections::HashMap;
use std::time::Duration;

use ::atspi::proxy::accessible::AccessibleProxy;
use ::atspi::proxy::action::ActionProxy;
use ::atspi::proxy::bus::BusProxy;
use ::atspi::proxy::component::ComponentProxy;
use ::atspi::proxy::editable_text::EditableTextProxy;
use ::atspi::proxy::text::TextProxy;
use ::atspi::proxy::value::ValueProxy;
use ::atspi::{CoordType, Interface, ObjectRefOwned, RelationType, Role, State};
use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use zbus::Connection;
use zbus::proxy::{Builder, CacheProperties, Defaults};

use super::geometry::Rect;
use super::platform::{Accessibility, Element, Handle, Window};

/// A program that hangs never answers.
const PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_TEXT: i32 = 100_000;
const REGISTRY: (&str, &str) = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root");

/// A bus name and a path.
type Address = (String, String);

pub struct Atspi {
    bus: Connection,
    /// On Wayland a program does not know where its window is.
    has_positions: bool,
    addresses: Vec<Address>,
    handles: HashMap<Address, Handle>,
}

fn wait<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Handle::current().block_on(work)
}

fn address(object: &ObjectRefOwned) -> Option<Address> {
    Some((object.name_as_str()?.into(), object.path_as_str().into()))
}

impl Atspi {
    pub fn connect(has_positions: bool) -> Result<Self> {
        let bus = wait(async {
            let address = match std::env::var("AT_SPI_BUS_ADDRESS") {
                Ok(address) if !address.is_empty() => address,
                _ => {
                    let session = zbus::connection::Builder::session()?.method_timeout(PATIENCE).build().await?;
                    BusProxy::new(&session).await?.get_address().await?
                }
            };
            Ok(zbus::connection::Builder::address(&*address)?.method_timeout(PATIENCE).build().await?)
        });
        let bus = bus.context("No AT-SPI bus answers; it needs at-spi2-core and DBUS_SESSION_BUS_ADDRESS")?;
        Ok(Self { bus, has_positions, addresses: Vec::new(), handles: HashMap::new() })
    }

    fn handle(&mut self, address: Address) -> Handle {
        *self.handles.entry(address).or_insert_with_key(|address| {
            self.addresses.push(address.clone());
            Handle(self.addresses.len() - 1)
        })
    }

    async fn proxy<T: Defaults + From<zbus::Proxy<'static>>>(&self, (name, path): &Address) -> Result<T> {
        let builder = Builder::new(&self.bus).destination(name.clone())?.path(path.clone())?;
        Ok(builder.cache_properties(CacheProperties::No).build().await?)
    }

    async fn children_of(&self, parent: &Address, most: usize) -> Result<Vec<Address>> {
        let parent: AccessibleProxy = self.proxy(parent).await?;
        let count = parent.child_count().await?.min(most.try_into()?);
        let children = join_all((0..count).map(|index| parent.get_child_at_index(index))).await;
        Ok(children.iter().flatten().filter_map(address).collect())
    }

    async fn programs(&self) -> Result<Vec<(Address, Option<u32>)>> {
        let programs = self.children_of(&(REGISTRY.0.into(), REGISTRY.1.into()), 1000).await?;
        let bus = &self.bus;
        let pid = async |name: &str| {
            zbus::fdo::DBusProxy::new(bus).await.ok()?.get_connection_unix_process_id(name.try_into().ok()?).await.ok()
        };
        let pids = join_all(programs.iter().map(|(name, _)| pid(name))).await;
        Ok(programs.into_iter().zip(pids).collect())
    }

    /// Each with no id yet.
    async fn windows_of(&self, programs: &[(Address, Option<u32>)]) -> Vec<(Address, Window)> {
        let of_program = async |(program, pid): &(Address, Option<u32>)| {
            let app = self.proxy::<AccessibleProxy>(program).await?.name().await?;
            let mut windows = Vec::new();
            for address in self.children_of(program, 100).await? {
                let Element { name: title, bounds, is_hidden, .. } = self.element(&address).await?;
                let is_focused =
                    self.proxy::<AccessibleProxy>(&address).await?.get_state().await?.contains(State::Active);
                let window =
                    Window { id: String::new(), title, app: app.clone(), pid: *pid, bounds, is_focused, is_hidden };
                windows.push((address, window));
            }
            anyhow::Ok(windows)
        };
        join_all(programs.iter().map(of_program)).await.into_iter().flatten().flatten().collect()
    }

    async fn element(&self, address: &Address) -> Result<Element> {
        let it: AccessibleProxy = self.proxy(address).await?;
        let (role, mut name, state, interfaces) =
            tokio::try_join!(it.get_role(), it.name(), it.get_state(), it.get_interfaces())?;
        ensure!(!state.contains(State::Defunct), "The control has gone");
        if !state.contains(State::Showing) {
            return Ok(Element { role: role.name().into(), name, is_hidden: true, ..Element::default() });
        }
        if name.is_empty() && state.contains(State::Focusable) {
            name = self.label(&it).await.unwrap_or_default();
        }
        let value = if role == Role::PasswordText {
            None
        } else if interfaces.contains(Interface::Text) {
            let text: TextProxy = self.proxy(address).await?;
            // Browsers put a placeholder in a text for each of its child elements.
            Some(text.get_text(0, text.character_count().await?.min(LONGEST_TEXT)).await?.replace('\u{fffc}', ""))
        } else if interfaces.contains(Interface::Value) && role != Role::ScrollBar {
            self.proxy::<ValueProxy>(address).await?.current_value().await.ok().map(|number| number.to_string())
        } else {
            None
        };
        let has_place = self.has_positions && interfaces.contains(Interface::Component);
        let actions = async || self.proxy::<ActionProxy>(address).await.ok()?.n_actions().await.ok();
        Ok(Element {
            role: role.name().into(),
            name,
            value,
            bounds: if has_place { self.bounds(address).await } else { None },
            is_hidden: false,
            is_disabled: !state.contains(State::Sensitive) && !state.contains(State::Enabled),
            is_focused: state.contains(State::Focused),
            is_editable: state.contains(State::Editable),
            is_on: [State::Checked, State::Selected, State::Pressed].into_iter().any(|on| state.contains(on)),
            can_press: interfaces.contains(Interface::Action) && actions().await > Some(0),
        })
    }

    async fn label(&self, it: &AccessibleProxy<'_>) -> Result<String> {
        let relations = it.get_relation_set().await?;
        let labels = relations.iter().find(|(kind, _)| *kind == RelationType::LabelledBy);
        match labels.and_then(|(_, labels)| address(labels.first()?)) {
            Some(label) => Ok(self.proxy::<AccessibleProxy>(&label).await?.name().await?),
            None => Ok(it.description().await?),
        }
    }

    async fn bounds(&self, address: &Address) -> Option<Rect> {
        let (x, y, width, height) =
            self.proxy::<ComponentProxy>(address).await.ok()?.get_extents(CoordType::Screen).await.ok()?;
        // GTK 4 puts everything at the origin, and GTK 3 what is scrolled away at the lowest number.
        let is_known = (x, y) != (0, 0) && x != i32::MIN && width > 0 && height > 0;
        is_known.then(|| Rect { x, y, width: width.unsigned_abs(), height: height.unsigned_abs() })
    }
}

impl Accessibility for Atspi {
    fn windows(&mut self) -> Result<Vec<Window>> {
        let windows = wait(async { Ok(self.windows_of(&self.programs().await?).await) })?;
        Ok(windows
            .into_iter()
            .map(|(address, window)| Window { id: format!("w{}", self.handle(address).0), ..window })
            .collect())
    }

    fn probe(&mut self) -> Result<String> {
        Ok(format!("AT-SPI, with {} programs", wait(self.programs())?.len()))
    }

    fn root(&mut self, window: &Window) -> Result<Handle> {
        if let Some(number) = window.id.strip_prefix('w') {
            return Ok(Handle(number.parse()?));
        }
        let mut programs = wait(self.programs())?;
        // In a sandbox, a program's own idea of its process id is not the bus's.
        let is_known = programs.iter().any(|(_, pid)| *pid == window.pid);
        programs.retain(|(_, pid)| !is_known || *pid == window.pid);
        let mut candidates = wait(async { Ok(self.windows_of(&programs).await) })?;
        candidates.retain(|(_, it)| it.title == window.title || (is_known && !it.is_hidden));
        let distance = |it: &Window| {
            let (one, other) = it.bounds.zip(window.bounds).map(|(one, other)| (one.centre(), other.centre()))?;
            Some(one.x.abs_diff(other.x) + one.y.abs_diff(other.y))
        };
        let best = candidates.into_iter().min_by_key(|(_, it)| (it.title != window.title, distance(it)));
        Ok(self.handle(best.context("Its program does not offer AT-SPI")?.0))
    }

    fn describe(&mut self, Handle(index): Handle) -> Result<Element> {
        wait(self.element(&self.addresses[index]))
    }

    fn children(&mut self, Handle(index): Handle, most: usize) -> Result<Vec<Handle>> {
        let children = wait(self.children_of(&self.addresses[index], most))?;
        Ok(children.into_iter().map(|child| self.handle(child)).collect())
    }

    fn press(&mut self, Handle(index): Handle) -> Result<()> {
        wait(async { accepted(self.proxy::<ActionProxy>(&self.addresses[index]).await?.do_action(0).await?) })
    }

    fn set_value(&mut self, Handle(index): Handle, value: &str) -> Result<()> {
        let address = &self.addresses[index];
        wait(async {
            let interfaces = self.proxy::<AccessibleProxy>(address).await?.get_interfaces().await?;
            if interfaces.contains(Interface::Value) {
                let number = value.trim().parse().ok().context("That control takes a number")?;
                return Ok(self.proxy::<ValueProxy>(address).await?.set_current_value(number).await?);
            }
            ensure!(
                interfaces.contains(Interface::EditableText),
                "That control has no value to set. Use `press` or `type`."
            );
            accepted(self.proxy::<EditableTextProxy>(address).await?.set_text_contents(value).await?)
        })
    }

    fn insert(&mut self, Handle(index): Handle, text: &str) -> Result<()> {
        let address = &self.addresses[index];
        wait(async {
            let (field, editor): (TextProxy, EditableTextProxy) =
                (self.proxy(address).await?, self.proxy(address).await?);
            let mut caret = field.caret_offset().await?.max(0);
            if field.get_n_selections().await? > 0 {
                let (start, end) = field.get_selection(0).await?;
                accepted(editor.delete_text(start, end).await?)?;
                caret = start;
            }
            accepted(editor.insert_text(caret, text, text.len().try_into()?).await?)?;
            field.set_caret_offset(caret + i32::try_from(text.chars().count())?).await?;
            Ok(())
        })
    }

    fn focus(&mut self, Handle(index): Handle) -> Result<()> {
        wait(async { accepted(self.proxy::<ComponentProxy>(&self.addresses[index]).await?.grab_focus().await?) })
    }
}

fn accepted(answer: bool) -> Result<()> {
    ensure!(answer, "The program refused. Try `click` and `type`.");
    Ok(())
}
