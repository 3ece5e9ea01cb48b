//! What the user says in a dialog. It reaches the model inside a tool result, but it is the user's own words, so
//! elision and compaction treat it as they treat a message.

use serde::Deserialize;
use serde_json::Value;

use super::message::{ToolResult, UserWords, text_of};

/// The tool that puts the model's questions to the user.
pub const ASK_TOOL: &str = "ask";

/// The error that stops a call which the user has refused with a reason.
#[derive(Debug, thiserror::Error)]
#[error("Denied by the user: {}", .0.answer)]
pub struct Refusal(pub UserWords);

/// One question in the details of an `ask` result, as omp 18 writes them too.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Answered {
    question: String,
    selected_options: Vec<String>,
    custom_input: Option<String>,
    note: Option<String>,
    /// omp 18 then chooses an option itself.
    timed_out: bool,
}

impl ToolResult {
    /// The user's answers that this result passes on to the model.
    pub fn answers(&self) -> Vec<UserWords> {
        let mut answers = self.user_words.clone();
        if self.tool_name == ASK_TOOL {
            answers.extend(answers_to_ask(self.details().questions()));
        }
        answers.retain(|words| self.passes_on(&words.answer));
        answers
    }

    pub fn has_answers(&self) -> bool {
        !self.answers().is_empty()
    }

    /// Whether the model was shown `answer`. What a hook has taken out of a result must not return with a compaction.
    pub fn passes_on(&self, answer: &str) -> bool {
        let shown = text_of(&self.content);
        // A result may indent an answer of several lines.
        !answer.trim().is_empty() && answer.lines().all(|line| shown.contains(line.trim()))
    }
}

fn answers_to_ask(questions: &[Value]) -> Vec<UserWords> {
    let mut answers = Vec::new();
    for json in questions {
        let answered = Answered::deserialize(json).unwrap_or_default();
        let mut lines = answered.selected_options;
        lines.extend(answered.custom_input);
        lines.extend(answered.note);
        if !answered.timed_out {
            answers.push(UserWords { question: answered.question, answer: lines.join("\n") });
        }
    }
    answers
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::conversation::message::Part;

    fn answers(tool: &str, shown: &str, details: &Value) -> Vec<String> {
        let content = vec![Part::text(shown)];
        let result = ToolResult { tool_name: tool.into(), content, details: details.clone(), ..ToolResult::default() };
        result.answers().into_iter().map(|words| words.answer).collect()
    }

    #[test]
    fn an_answer_is_what_the_user_gave_and_the_model_was_shown() {
        let single = json!({"question": "Which?", "selectedOptions": ["Oil"], "note": "never\nwax"});
        assert_eq!(answers("ask", "Oil, with a note:\n  never\n  wax", &single), ["Oil\nnever\nwax"]);
        assert_eq!(answers("ask", "[taken out by a hook]", &single), [""; 0]);
        assert_eq!(answers("read", "Oil never wax", &single), [""; 0]);

        let several = json!({"results": [
            {"question": "Name?", "selectedOptions": [], "customInput": "Lumen"},
            {"question": "Fuel?", "selectedOptions": ["Oil"], "timedOut": true},
            {"question": "Extras?", "selectedOptions": [], "customInput": null},
        ]});
        assert_eq!(answers("ask", "Lumen, Oil", &several), ["Lumen"]);
    }
}
