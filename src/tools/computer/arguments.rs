//! What a call of `computer` asks for.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::clients::desktop::{Button, Chord, Delivery, Gesture, Query, Spot, Target};
use crate::interfaces::tool::{BadArguments, required};

const LONGEST_WAIT: f64 = 120.0;
const MOST_REPEATS: u32 = 100;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Displays,
    Windows,
    Screenshot,
    Tree,
    Find,
    Wait,
    #[serde(alias = "read_clipboard")]
    ClipboardRead,
    Press,
    SetValue,
    Click,
    Move,
    Drag,
    Scroll,
    Type,
    Key,
    Focus,
    #[serde(alias = "write_clipboard")]
    ClipboardWrite,
}

impl Action {
    pub fn only_looks(self) -> bool {
        use Action::{ClipboardRead, Displays, Find, Screenshot, Tree, Wait, Windows};
        matches!(self, Displays | Windows | Screenshot | Tree | Find | Wait | ClipboardRead)
    }
}

pub fn schema() -> Value {
    let text = json!({"type": "string"});
    let number = json!({"type": "number"});
    let whole = json!({"type": "integer"});
    let actions = "displays windows screenshot tree find wait clipboard_read press set_value click move drag scroll type key focus clipboard_write";
    json!({
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": Vec::from_iter(actions.split(' '))},
            "window": {"type": "string", "description": "Id, or part of the title"},
            "display": text, "ref": text, "x": number, "y": number,
            "region": {"type": "array", "items": number, "description": "x, y, width, height"},
            "to": {"type": "object", "properties": {"x": number, "y": number, "ref": text}},
            "text": text, "value": text, "role": text, "keys": text,
            "modifiers": {"type": "string", "description": "Held during a click, drag or scroll"},
            "button": {"type": "string", "enum": ["left", "middle", "right"]},
            "count": whole, "dx": whole, "dy": whole,
            "seconds": {"type": "number", "description": "To wait, or to hold keys"},
            "delivery": {"type": "string", "enum": ["background", "foreground"]},
        },
        "required": ["action"],
    })
}

/// Text that models also send as a number, as with an id.
#[derive(Deserialize)]
#[serde(from = "Value")]
pub struct Word(pub String);

impl From<Value> for Word {
    fn from(value: Value) -> Self {
        Self(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }
}

#[derive(Deserialize)]
struct Place {
    x: Option<f64>,
    y: Option<f64>,
    r#ref: Option<String>,
}

impl Place {
    fn spot(&self) -> Result<Option<Spot>, BadArguments> {
        match (self.r#ref.as_ref().filter(|name| !name.is_empty()), self.x, self.y) {
            (Some(name), ..) => Ok(Some(Spot::Ref(name.clone()))),
            (None, Some(x), Some(y)) => Ok(Some(Spot::Pixel(x, y))),
            (None, None, None) => Ok(None),
            _ => Err(BadArguments("a point needs both `x` and `y`".into())),
        }
    }
}

#[derive(Deserialize)]
pub struct Request {
    pub action: Action,
    window: Option<Word>,
    display: Option<Word>,
    #[serde(flatten)]
    at: Place,
    pub region: Option<[f64; 4]>,
    to: Option<Place>,
    pub text: Option<Word>,
    pub value: Option<Word>,
    role: Option<String>,
    keys: Option<String>,
    modifiers: Option<String>,
    #[serde(default)]
    button: Button,
    count: Option<u32>,
    #[serde(default)]
    dx: i32,
    #[serde(default)]
    dy: i32,
    seconds: Option<f64>,
    #[serde(default)]
    pub delivery: Delivery,
}

fn given(word: &Option<Word>) -> Option<&str> {
    word.as_ref().map(|word| &*word.0).filter(|text| !text.is_empty())
}

impl Request {
    pub fn window(&self) -> Option<&str> {
        given(&self.window)
    }

    pub fn element(&self) -> Option<&str> {
        self.at.r#ref.as_deref().filter(|name| !name.is_empty())
    }

    pub fn spot(&self) -> Result<Option<Spot>, BadArguments> {
        self.at.spot()
    }

    pub fn target(&self) -> Target {
        match (self.window(), given(&self.display).filter(|id| *id != "all")) {
            (Some(window), _) => Target::Window(window.into()),
            (None, Some(display)) => Target::Display(display.into()),
            (None, None) => Target::Desktop,
        }
    }

    pub fn query(&self) -> Query {
        Query { role: self.role.clone(), text: given(&self.text).map(str::to_owned) }
    }

    pub fn time(&self, default: f64) -> Result<Duration, BadArguments> {
        let seconds = Some(self.seconds.unwrap_or(default)).filter(|seconds| (0.0..=LONGEST_WAIT).contains(seconds));
        seconds
            .map(Duration::from_secs_f64)
            .ok_or_else(|| BadArguments(format!("`seconds` is from 0 to {LONGEST_WAIT}")))
    }

    pub fn gesture(&self) -> Result<Gesture> {
        let &Self { button, dx, dy, .. } = self;
        let count = self.count.unwrap_or(1).max(1);
        if count.max(dx.unsigned_abs()).max(dy.unsigned_abs()) > MOST_REPEATS {
            return Err(BadArguments(format!(
                "`count`, `dx` and `dy` are at most {MOST_REPEATS}; a notch is about 3 lines"
            ))
            .into());
        }
        let modifiers =
            self.modifiers.as_deref().filter(|keys| !keys.is_empty()).map_or(Ok(Chord::default()), str::parse)?;
        Ok(match self.action {
            Action::Click => Gesture::Click { button, count, modifiers },
            Action::Drag => {
                Gesture::Drag { to: required(required(self.to.as_ref(), "`to`")?.spot()?, "`to`")?, button, modifiers }
            }
            Action::Scroll => required((dx != 0 || dy != 0).then_some(Gesture::Scroll { dx, dy, modifiers }), "`dy`")?,
            Action::Type => Gesture::Type(required(given(&self.text), "`text`")?.into()),
            Action::Key => {
                let chord = required(self.keys.as_deref().or(given(&self.text)), "`keys`")?.parse()?;
                Gesture::Key { chord: modifiers.then(chord), count, hold: self.time(0.0)? }
            }
            _ => Gesture::Move,
        })
    }
}
