use serde_json::Value;

use crate::base::sse::Parser;
use crate::conversation::message::Usage;
use crate::provider::api::Decoder;
use crate::provider::api::json::{Lenient, arguments_text};
use crate::provider::assembler::{Assembler, Ending, Kind};
use crate::provider::fault::Fault;

pub struct Lines;

impl Decoder for Lines {
    fn parser(&self) -> Parser {
        Parser::of_json_lines()
    }

    fn event(&mut self, line: &Value, reply: &mut Assembler) -> Result<bool, Fault> {
        let message = &line["message"];
        if !message["thinking"].text().is_empty() {
            let block = reply.extend(Kind::Thinking, message["thinking"].text());
            // The field in which `/v1` takes it back, should the session move there.
            reply.drafts[block].signature.get_or_insert_with(|| "reasoning".into());
        }
        if !message["content"].text().is_empty() {
            reply.extend(Kind::Text, message["content"].text());
        }
        for call in message["tool_calls"].items() {
            reply.close_last();
            let block = reply.open_call(call["id"].text(), call["function"]["name"].text());
            reply.append(block, &arguments_text(&call["function"]["arguments"]));
        }
        if line["done"] != true {
            return Ok(false);
        }
        reply.usage =
            Usage { input: line["prompt_eval_count"].count(), output: line["eval_count"].count(), ..Usage::default() };
        reply.ending = Some(if line["done_reason"] == "length" { Ending::Length } else { Ending::Finished });
        Ok(true)
    }

    fn whole(&mut self, body: &Value, reply: &mut Assembler) -> Result<(), Fault> {
        self.event(body, reply).map(drop)
    }
}
