//! The `ask` tool: questions with options, put to the user one at a time.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::conversation::message::Arguments;
use crate::conversation::user_words::ASK_TOOL;
use crate::interfaces::tool::{BadArguments, Tier, Tool, ToolContext, ToolOutput, parse_arguments};
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Answer, Question};

pub struct Ask;

#[derive(Deserialize)]
struct Args {
    questions: Vec<Asked>,
}

#[derive(Deserialize)]
struct Asked {
    id: Option<String>,
    question: String,
    options: Option<Vec<Offered>>,
    multi: Option<bool>,
    recommended: Option<i64>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an option with a label")]
enum Offered {
    Full { label: String, description: Option<String> },
    Label(String),
}

impl From<Offered> for Choice {
    fn from(offered: Offered) -> Self {
        match offered {
            Offered::Full { label, description } => Self { label, description: description.unwrap_or_default() },
            Offered::Label(label) => Self { label, description: String::new() },
        }
    }
}

#[async_trait]
impl Tool for Ask {
    fn name(&self) -> &str {
        ASK_TOOL
    }

    fn description(&self) -> &str {
        include_str!("ask.md")
    }

    fn parameters(&self) -> Value {
        let text = json!({"type": "string"});
        let option =
            json!({"type": "object", "properties": {"label": text, "description": text}, "required": ["label"]});
        let question = json!({
            "type": "object",
            "properties": {
                "id": text,
                "question": text,
                "options": {"type": "array", "items": option},
                "multi": {"type": "boolean"},
                "recommended": {"type": "integer", "description": "An option's index, from 0"},
            },
            "required": ["question", "options"],
        });
        json!({"type": "object", "properties": {"questions": {"type": "array", "items": question}}, "required": ["questions"]})
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Read
    }

    fn is_parallel(&self, _: &Arguments) -> bool {
        false
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let Args { questions } = parse_arguments(args)?;
        ensure!(!questions.is_empty(), BadArguments("questions is empty".into()));
        let mut lines = Vec::new();
        let mut results = Vec::new();
        let mut is_error = false;
        for Asked { id, question: text, options, multi, recommended } in questions {
            let options: Vec<Choice> = options.into_iter().flatten().map(Choice::from).collect();
            let labels: Vec<_> = options.iter().map(|option| option.label.clone()).collect();
            let recommended = recommended.and_then(|index| index.try_into().ok()).filter(|&index| index < labels.len());
            let multi = multi.unwrap_or_default();
            let question = Question { text: text.clone(), options, multi, open: true, recommended };
            let answer = context.cancel.run_until_cancelled(context.events.ask(question));
            let (selected, typed): (Vec<_>, _) = match answer.await.flatten() {
                Some(Answer::Chosen(indexes)) => {
                    (indexes.iter().filter_map(|&i| labels.get(i).cloned()).collect(), None)
                }
                Some(Answer::Typed(typed)) => (Vec::new(), Some(typed)),
                None => {
                    lines.push(format!("{text}\nNo answer was given. Do not ask it again."));
                    is_error = true;
                    break;
                }
            };
            lines.push(match &typed {
                Some(typed) => format!("{text}\nThe user wrote: {typed}"),
                None if selected.is_empty() => format!("{text}\nThe user chose none of the options."),
                None => format!("{text}\nThe user chose: {}", selected.join("; ")),
            });
            results.push(json!({
                "id": id, "question": text, "options": labels, "multi": multi,
                "selectedOptions": selected, "customInput": typed,
            }));
        }
        Ok(ToolOutput { is_error, ..ToolOutput::text(lines.join("\n\n")).with_details(json!({"results": results})) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::message::text_of;
    use crate::hub::Events;

    use crate::protocol::dialog::{Asked, Dialog, QuestionId, Response};
    use crate::protocol::event::Event;

    async fn next_question(shown: &mut tokio::sync::mpsc::UnboundedReceiver<Event>) -> (QuestionId, Question) {
        match shown.recv().await {
            Some(Event::Asked(Asked { id, dialog: Dialog::Ask(question), .. })) => (id, question),
            other => panic!("no question: {other:?}"),
        }
    }

    #[tokio::test]
    async fn answers_so_far_survive_a_cancel_which_withdraws_the_question() {
        let (events, mut shown) = Events::channel();
        let context = ToolContext::new("1", Default::default(), events);
        let args = json!({"questions": [
            {"question": "Which?", "options": [{"label": "a"}, "b", "c"], "multi": true, "recommended": 7},
            {"question": "Name?", "options": []},
            {"question": "Sure?", "options": ["yes"]},
            {"question": "Never asked", "options": ["yes"]},
        ]});
        let user = async {
            for answer in [Answer::Chosen(vec![0, 2]), Answer::Typed("x".into())] {
                let (id, question) = next_question(&mut shown).await;
                assert_eq!(question.recommended, None);
                context.events.answer(id, Some(Response::Answer(answer)));
                assert_eq!(shown.recv().await, Some(Event::Closed(id)));
            }
            let (id, _) = next_question(&mut shown).await;
            context.cancel.cancel();
            id
        };
        let (output, withdrawn) = tokio::join!(Ask.run(args.as_object().unwrap(), &context), user);
        let output = output.unwrap();
        assert!(output.is_error && shown.try_recv() == Ok(Event::Closed(withdrawn)) && shown.is_empty());
        assert_eq!(
            text_of(&output.content),
            "Which?\nThe user chose: a; c\n\nName?\nThe user wrote: x\n\nSure?\nNo answer was given. Do not ask it again."
        );
    }
}
