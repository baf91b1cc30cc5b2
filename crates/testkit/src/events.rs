//! A reply as the events of each wire format.

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use serde_json::{Value, json};

use crate::{Reply, Request};

const THOUGHT: &str = "Let me think.";

pub fn encode(reply: &Reply, request: &Request, serial: usize) -> Vec<Vec<u8>> {
    let signature = if reply.reasons { request.signature(request.history().len()) } else { String::new() };
    let encoder = Encoder { reply, serial, signature, tokens: reply.tokens.unwrap_or([1000, 0, 20]) };
    let path = request.route();
    let events = match path.rsplit('/').next().unwrap_or_default() {
        "converse-stream" if reply.events.is_empty() => return encoder.bedrock().iter().map(aws_frame).collect(),
        "chat" => return encoder.ollama().iter().map(|line| format!("{line}\n").into()).collect(),
        "converse-stream" => return reply.events.iter().map(aws_frame).collect(),
        _ if !reply.events.is_empty() => reply.events.clone(),
        "messages" if path.ends_with("/v1/messages") => encoder.anthropic(),
        "responses" => encoder.responses(),
        "completions" => encoder.chat(),
        last if last.ends_with(":streamGenerateContent") => encoder.gemini(),
        _ => panic!("no provider serves {path}"),
    };
    let data = |event: Value| event.as_str().map_or_else(|| event.to_string(), str::to_owned);
    events.into_iter().map(|event| format!("data: {}\n\n", data(event)).into()).collect()
}

/// `event` is an object whose one key is the event's type.
pub fn aws_frame(event: &Value) -> Vec<u8> {
    let (kind, payload) = event.as_object().and_then(|event| event.iter().next()).unwrap();
    let class = if kind.ends_with("Exception") { "exception" } else { "event" };
    let header = |name: String, value: &str| Header::new(name, HeaderValue::String(value.to_owned().into()));
    let headers = vec![header(":message-type".into(), class), header(format!(":{class}-type"), kind)];
    let mut frame = Vec::new();
    write_message_to(&Message::new_from_parts(headers, payload.to_string()), &mut frame).unwrap();
    frame
}

struct Encoder<'a> {
    reply: &'a Reply,
    serial: usize,
    signature: String,
    tokens: [u64; 3],
}

impl Encoder<'_> {
    fn pieces(&self, text: &str) -> Vec<String> {
        text.chars().collect::<Vec<_>>().chunks(self.reply.delta_size.unwrap_or(16)).map(String::from_iter).collect()
    }

    fn calls(&self) -> impl Iterator<Item = (String, &str, &str)> {
        let numbered = self.reply.calls.iter().enumerate();
        numbered.map(|(nth, (name, arguments))| (format!("call_{}_{nth}", self.serial), &**name, &**arguments))
    }

    fn anthropic(&self) -> Vec<Value> {
        let [input, cached, output] = self.tokens;
        let deltas = |kind: &str, field: &str, text| -> Vec<_> {
            self.pieces(text).into_iter().map(|piece| json!({"type": kind, field: piece})).collect()
        };
        let mut blocks = Vec::new();
        if self.reply.reasons {
            let signed = vec![json!({"type": "signature_delta", "signature": self.signature})];
            blocks.push((
                json!({"type": "thinking", "thinking": ""}),
                [deltas("thinking_delta", "thinking", THOUGHT), signed].concat(),
            ));
        }
        if !self.reply.text.is_empty() {
            blocks.push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", &self.reply.text)));
        }
        for (id, name, arguments) in self.calls() {
            let start = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
            blocks.push((start, deltas("input_json_delta", "partial_json", arguments)));
        }
        let usage = json!({"input_tokens": input, "cache_read_input_tokens": cached, "output_tokens": 1});
        let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}})];
        for (index, (block, deltas)) in blocks.into_iter().enumerate() {
            events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
            events.extend(
                deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
            );
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let finished = if self.reply.calls.is_empty() { "end_turn" } else { "tool_use" };
        let stop = json!({"stop_reason": if self.reply.hits_output_limit { "max_tokens" } else { finished }});
        events.push(json!({"type": "message_delta", "delta": stop, "usage": {"output_tokens": output}}));
        events.push(json!({"type": "message_stop"}));
        events
    }

    fn responses(&self) -> Vec<Value> {
        let [input, cached, output] = self.tokens;
        let done = |item| json!({"type": "response.output_item.done", "item": item});
        let mut events = vec![json!({"type": "response.created", "response": {}})];
        if self.reply.reasons {
            let summary = json!([{"type": "summary_text", "text": THOUGHT}]);
            let id = format!("rs_{}", self.serial);
            events.push(done(
                json!({"type": "reasoning", "id": id, "summary": summary, "encrypted_content": self.signature}),
            ));
        }
        if !self.reply.text.is_empty() {
            let pieces = self.pieces(&self.reply.text).into_iter();
            events.extend(pieces.map(|piece| json!({"type": "response.output_text.delta", "delta": piece})));
            let phase = if self.reply.calls.is_empty() { "final_answer" } else { "commentary" };
            let content = json!([{"type": "output_text", "text": self.reply.text}]);
            events.push(done(
                json!({"type": "message", "id": format!("msg_{}", self.serial), "phase": phase, "content": content}),
            ));
        }
        for (id, name, arguments) in self.calls() {
            let pieces = self.pieces(arguments).into_iter();
            events
                .extend(pieces.map(|piece| json!({"type": "response.function_call_arguments.delta", "delta": piece})));
            events.push(done(json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": arguments})));
        }
        let usage = json!({"input_tokens": input + cached, "input_tokens_details": {"cached_tokens": cached}, "output_tokens": output});
        let cut = self.reply.hits_output_limit.then(|| json!({"reason": "max_output_tokens"}));
        let kind = if cut.is_some() { "response.incomplete" } else { "response.completed" };
        events.push(json!({"type": kind, "response": {"usage": usage, "incomplete_details": cut}}));
        events
    }

    fn chat(&self) -> Vec<Value> {
        let [input, cached, output] = self.tokens;
        let chunk = |delta| json!({"choices": [{"index": 0, "delta": delta}]});
        let mut events = vec![chunk(json!({"role": "assistant"}))];
        events.extend(self.reply.reasons.then(|| chunk(json!({"reasoning_content": THOUGHT}))));
        events.extend(self.pieces(&self.reply.text).into_iter().map(|piece| chunk(json!({"content": piece}))));
        // As careless servers do, this numbers every call 0, and ends with `stop` also after calls.
        for (id, name, arguments) in self.calls() {
            events.push(chunk(json!({"tool_calls": [{"index": 0, "id": id, "function": {"name": name}}]})));
            let pieces = self.pieces(arguments).into_iter();
            events.extend(
                pieces.map(|piece| chunk(json!({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}))),
            );
        }
        let usage = json!({"prompt_tokens": input + cached, "prompt_tokens_details": {"cached_tokens": cached}, "completion_tokens": output});
        let finish = if self.reply.hits_output_limit { "length" } else { "stop" };
        events.push(json!({"choices": [{"delta": {}, "finish_reason": finish}], "usage": usage}));
        events.push("[DONE]".into());
        events
    }

    /// These formats give a call's arguments as an object, so broken ones arrive as none.
    fn whole_calls(&self) -> impl Iterator<Item = (String, &str, Value)> {
        self.calls().map(|(id, name, arguments)| (id, name, serde_json::from_str(arguments).unwrap_or(json!({}))))
    }

    fn gemini(&self) -> Vec<Value> {
        let [input, cached, output] = self.tokens;
        let texts = self.pieces(&self.reply.text).into_iter().map(|piece| json!({"text": piece}));
        let calls =
            self.whole_calls().map(|(id, name, args)| json!({"functionCall": {"id": id, "name": name, "args": args}}));
        let mut parts: Vec<_> = texts.chain(calls).collect();
        if let Some(last) = parts.last_mut().filter(|_| self.reply.reasons) {
            last["thoughtSignature"] = json!(self.signature);
        }
        let mut events: Vec<_> =
            parts.iter().map(|part| json!({"candidates": [{"content": {"parts": [part]}}]})).collect();
        let usage = json!({"promptTokenCount": input + cached, "cachedContentTokenCount": cached, "candidatesTokenCount": output});
        let finish = if self.reply.hits_output_limit { "MAX_TOKENS" } else { "STOP" };
        events.push(json!({"candidates": [{"finishReason": finish}], "usageMetadata": usage}));
        events
    }

    fn bedrock(&self) -> Vec<Value> {
        let [input, cached, output] = self.tokens;
        let delta = |index: usize, delta| json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}});
        let thought = [json!({"text": THOUGHT}), json!({"signature": self.signature})]
            .map(|part| delta(0, json!({"reasoningContent": part})));
        let mut events = vec![json!({"messageStart": {"role": "assistant"}})];
        events.extend(thought.into_iter().filter(|_| self.reply.reasons));
        events.extend(self.pieces(&self.reply.text).into_iter().map(|piece| delta(1, json!({"text": piece}))));
        for (index, (id, name, arguments)) in (2..).zip(self.calls()) {
            let start = json!({"toolUse": {"toolUseId": id, "name": name}});
            events.push(json!({"contentBlockStart": {"contentBlockIndex": index, "start": start}}));
            events.extend(
                self.pieces(arguments).into_iter().map(|piece| delta(index, json!({"toolUse": {"input": piece}}))),
            );
        }
        events.push(json!({"messageStop": {"stopReason": if self.reply.hits_output_limit { "max_tokens" } else { "end_turn" }}}));
        events.push(json!({"metadata": {"usage": {"inputTokens": input, "cacheReadInputTokens": cached, "outputTokens": output}}}));
        events
    }

    fn ollama(&self) -> Vec<Value> {
        let [input, cached, output] = self.tokens;
        let thought = self.reply.reasons.then(|| json!({"thinking": THOUGHT}));
        let texts = self.pieces(&self.reply.text).into_iter().map(|piece| json!({"content": piece}));
        let calls = self
            .whole_calls()
            .map(|(_, name, arguments)| json!({"tool_calls": [{"function": {"name": name, "arguments": arguments}}]}));
        let reason = if self.reply.hits_output_limit { "length" } else { "stop" };
        let last =
            json!({"done": true, "done_reason": reason, "prompt_eval_count": input + cached, "eval_count": output});
        thought
            .into_iter()
            .chain(texts)
            .chain(calls)
            .map(|message| json!({"message": message, "done": false}))
            .chain([last])
            .collect()
    }
}
