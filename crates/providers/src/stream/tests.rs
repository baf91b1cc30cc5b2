use lathe_protocol::{Block, Usage};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::Stop;

type Decoded = (Result<Reply, ProviderError>, Usage, String);

fn decode_chunks(format: Format, chunks: Vec<&[u8]>) -> Decoded {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let (mut tally, mut shown) = (Tally::default(), String::new());
    let bytes = stream::iter(chunks).map(|chunk| Ok(Bytes::copy_from_slice(chunk)));
    let reply = runtime.block_on(decode(format, bytes, &mut tally, |text| shown += &text));
    (reply, tally.usage, shown)
}

fn framed(format: Format, events: &[Value], line_end: &str) -> Vec<u8> {
    if format == Format::Bedrock {
        return events.iter().flat_map(lathe_testkit::aws_frame).collect();
    }
    if format == Format::Ollama {
        return events.iter().flat_map(|event| format!("{event}\n").into_bytes()).collect();
    }
    let frame = |event: &Value| {
        let data = event.as_str().map_or_else(|| event.to_string(), str::to_owned);
        format!(": keep-alive{line_end}data: {data}{line_end}{line_end}")
    };
    events.iter().map(frame).collect::<String>().into_bytes()
}

fn decode_events(format: Format, events: &[Value]) -> Decoded {
    decode_chunks(format, vec![&framed(format, events, "\n")])
}

fn calls(reply: &Reply) -> Vec<(&str, &str, &str)> {
    let calls = reply.blocks.iter().filter_map(Block::as_call);
    calls.map(|call| (&*call.id, &*call.name, &*call.arguments)).collect()
}

fn chat(delta: Value, finish: Option<&str>) -> Value {
    json!({"choices": [{"delta": delta, "finish_reason": finish}]})
}

fn chat_call(call: Value) -> Value {
    chat(json!({"tool_calls": [call]}), None)
}

/// A reply with reasoning, `pieces` of text and one call, for 70 uncached and 30 cached tokens in and 9 out.
fn sample(format: Format, pieces: &[String]) -> Vec<Value> {
    let (head, text, tail): (_, Vec<Value>, _) = match format {
        Format::Anthropic => {
            let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
            let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
            let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 30, "output_tokens": 1});
            let last_usage = json!({"input_tokens": 70, "cache_read_input_tokens": null, "output_tokens": 9});
            let head = vec![
                json!({"type": "message_start", "message": {"usage": usage}}),
                json!({"type": "message_start", "message": {"usage": usage}}),
                start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
                delta(0, json!({"type": "thinking_delta", "thinking": "hm"})),
                delta(0, json!({"type": "signature_delta", "signature": "sig"})),
                start(1, json!({"type": "text", "text": ""})),
            ];
            let tail = vec![
                start(2, json!({"type": "tool_use", "id": "c1", "name": "read_file", "input": {}})),
                delta(2, json!({"type": "input_json_delta", "partial_json": "{\"path\":"})),
                delta(2, json!({"type": "input_json_delta", "partial_json": "\"é\"}"})),
                json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": last_usage}),
            ];
            (head, pieces.iter().map(|text| delta(1, json!({"type": "text_delta", "text": text}))).collect(), tail)
        }
        Format::Responses => {
            let done = |item| json!({"type": "response.output_item.done", "item": item});
            let usage = json!({"input_tokens": 100, "input_tokens_details": {"cached_tokens": 30}, "output_tokens": 9});
            let reasoning = json!({"type": "reasoning", "id": "r1", "encrypted_content": "sig"});
            let tail = vec![
                done(json!({"type": "message", "phase": "commentary", "content": [{"text": pieces.concat()}]})),
                done(
                    json!({"type": "function_call", "call_id": "c1", "name": "read_file", "arguments": "{\"path\":\"é\"}"}),
                ),
                json!({"type": "response.completed", "response": {"usage": usage, "output": [reasoning]}}),
            ];
            let text = pieces.iter().map(|text| json!({"type": "response.output_text.delta", "delta": text}));
            (vec![done(json!({"type": "reasoning", "id": "r1"}))], text.collect(), tail)
        }
        Format::Gemini => {
            let chunk = |part| json!({"candidates": [{"content": {"parts": [part]}}]});
            let mut last = chunk(json!({"functionCall": {"id": "c1", "name": "read_file", "args": {"path": "é"}}}));
            last["candidates"][0]["finishReason"] = "STOP".into();
            last["usageMetadata"] = json!({"promptTokenCount": 100, "cachedContentTokenCount": 30, "candidatesTokenCount": 5, "thoughtsTokenCount": 4});
            let head = vec![chunk(json!({"text": "hm", "thought": true, "thoughtSignature": "sig"}))];
            (head, pieces.iter().map(|text| chunk(json!({"text": text}))).collect(), vec![last])
        }
        Format::Ollama => {
            let call = json!({"id": "c1", "function": {"index": 0, "name": "read_file", "arguments": {"path": "é"}}});
            let tail = vec![
                json!({"message": {"tool_calls": [call]}}),
                json!({"done": true, "prompt_eval_count": 70, "eval_count": 9}),
            ];
            let text = pieces.iter().map(|text| json!({"message": {"content": text}, "done": false}));
            (vec![json!({"message": {"content": "", "thinking": "sig"}})], text.collect(), tail)
        }
        Format::Bedrock => {
            let delta = |index, delta| json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}});
            let tail = vec![
                json!({"contentBlockStart": {"contentBlockIndex": 2, "start": {"toolUse": {"toolUseId": "c1", "name": "read_file"}}}}),
                delta(2, json!({"toolUse": {"input": "{\"path\":"}})),
                delta(2, json!({"toolUse": {"input": "\"é\"}"}})),
                json!({"metadata": {"usage": {"inputTokens": 70, "cacheReadInputTokens": 30, "outputTokens": 9}}}),
                json!({"messageStop": {"stopReason": "tool_use"}}),
            ];
            let head = vec![delta(0, json!({"reasoningContent": {"signature": "sig"}}))];
            (head, pieces.iter().map(|text| delta(1, json!({"text": text}))).collect(), tail)
        }
        Format::Chat => {
            let mut last = chat(json!({}), Some("stop"));
            last["usage"] = json!({"prompt_tokens": 100, "prompt_cache_hit_tokens": 30, "completion_tokens": 9});
            let tail = vec![
                chat_call(
                    json!({"index": 0, "id": "c1", "function": {"name": "read_file", "arguments": "{\"path\":"}}),
                ),
                chat_call(json!({"index": 0, "function": {"arguments": "\"é\"}"}})),
                last,
            ];
            let head = vec![json!({"choices": []}), chat(json!({"reasoning_content": "sig"}), None)];
            (head, pieces.iter().map(|text| chat(json!({"content": text}), None)).collect(), tail)
        }
    };
    [head, text, tail].concat()
}

fn formats() -> impl Strategy<Value = Format> {
    prop::sample::select(vec![
        Format::Anthropic,
        Format::Responses,
        Format::Chat,
        Format::Gemini,
        Format::Bedrock,
        Format::Ollama,
    ])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_split_into_chunks_decodes_the_same(
        format in formats(),
        pieces in prop::collection::vec("[a-c \n\r\"\\\\:é日🦀]{1,8}", 1..6),
        line_end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        sizes in prop::collection::vec(1..40usize, 1..20),
    ) {
        let bytes = framed(format, &sample(format, &pieces), line_end);
        let (mut rest, mut sizes) = (&bytes[..], sizes.into_iter().cycle());
        let chunks = std::iter::from_fn(|| rest.split_off(..sizes.next()?.min(rest.len().max(1)))).collect();
        let split = decode_chunks(format, chunks);
        prop_assert_eq!(&split, &decode_chunks(format, vec![&bytes]));

        let (reply, usage, shown) = (split.0.unwrap(), split.1, split.2);
        let cache_read = if format == Format::Ollama { 0 } else { 30 };
 prop_assert_eq!(usage, Usage { uncached: 70, cache_read, output: 9, ..Usage::default() });
        prop_assert_eq!(reply.blocks[1].as_text(), Some(&*pieces.concat()));
        prop_assert_eq!(shown, pieces.concat());
        prop_assert_eq!(calls(&reply), [("c1", "read_file", "{\"path\":\"é\"}")]);
        prop_assert!(matches!(&reply.blocks[0], Block::Opaque(fields) if json!(fields).to_string().contains("\"sig\"")));
    }

    #[test]
    fn a_stream_cut_anywhere_is_an_error_to_retry(format in formats(), cut in any::<prop::sample::Index>()) {
        let bytes = framed(format, &sample(format, &["some text".into()]), "\n");
        let cut = cut.index(if format == Format::Bedrock { bytes.len() } else { bytes.trim_ascii_end().len() });
        prop_assert_eq!(decode_chunks(format, vec![&bytes[..cut]]).0.unwrap_err().kind, ErrorKind::Transient);
    }
}

#[test]
fn chat_calls_are_told_apart_however_the_server_numbers_them() {
    let piece = |index: Value, id: &str, name: &str, arguments: &str| {
        chat_call(json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}}))
    };
    let (zero, one, none) = (|| json!(0), || json!(1), || Value::Null);
    let same_index = [piece(zero(), "a", "f", "{\"x\""), piece(zero(), "", "", ":1}"), piece(zero(), "b", "g", "{}")];
    let interleaved = [piece(zero(), "a", "f", "{\"x\""), piece(one(), "b", "g", "{}"), piece(zero(), "", "", ":1}")];
    let no_index = [piece(none(), "a", "f", "{\"x\""), piece(none(), "a", "f", ":1}"), piece(none(), "b", "g", "{}")];
    for events in [same_index, interleaved, no_index] {
        let reply = decode_events(Format::Chat, &[&events[..], &["[DONE]".into()]].concat()).0.unwrap();
        assert_eq!(calls(&reply), [("a", "f", "{\"x\":1}"), ("b", "g", "{}")]);
    }
    let no_ids = [piece(zero(), "", "f", "{}"), piece(zero(), "", "g", "{}"), "[DONE]".into()];
    assert_eq!(calls(&decode_events(Format::Chat, &no_ids).0.unwrap()), [("", "f", "{}"), ("", "g", "{}")]);
    assert!(decode_events(Format::Chat, &[piece(zero(), "a", "f", "{\"x\""), "[DONE]".into()]).0.is_err());
}

#[test]
fn chat_reasoning_in_parts_or_details_is_kept_whole_and_out_of_the_text() {
    let thought = |text| json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]});
    let detail =
        |field: &str, text| json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, field: text}]});
    let deltas = [thought("a"), thought("b"), detail("text", "c"), detail("text", "d"), detail("signature", "s")];
    let mut events: Vec<_> = deltas.into_iter().map(|delta| chat(delta, None)).collect();
    events.push(chat(json!({"content": [{"type": "text", "text": "4"}]}), Some("stop")));
    let details = json!([{"type": "reasoning.text", "index": 0, "text": "cd", "signature": "s"}]);
    let reasoning = serde_json::from_value(json!({"content": "ab", "reasoning_details": details})).unwrap();
    assert_eq!(decode_events(Format::Chat, &events).0.unwrap().blocks, [Block::Opaque(reasoning), Block::text("4")]);
}

#[test]
fn errors_and_refusals_inside_a_stream_are_not_answers() {
    let kind = |format, event| decode_events(format, &[event]).0.unwrap_err().kind;
    assert_eq!(
        kind(Format::Anthropic, json!({"type": "error", "error": {"type": "overloaded_error"}})),
        ErrorKind::Transient
    );
    assert_eq!(kind(Format::Responses, json!({"type": "error", "code": "insufficient_quota"})), ErrorKind::Quota);
    let failed = json!({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}});
    assert_eq!(kind(Format::Responses, failed), ErrorKind::Overflow);
    assert_eq!(kind(Format::Chat, json!({"error": {"code": 401, "message": "no"}})), ErrorKind::Credentials);
    assert_eq!(kind(Format::Chat, chat(json!({}), Some("error"))), ErrorKind::Transient);

    let refusal =
        json!({"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": {"explanation": "no"}}});
    assert_eq!(decode_events(Format::Anthropic, &[refusal]).0.unwrap().stop, Stop::Refused("no".into()));
}

#[test]
fn the_providers_own_patch_call_becomes_a_call_of_apply_patch() {
    let operation = json!({"type": "create_file", "path": "a.md", "diff": "+hi\n"});
    let item = json!({"type": "apply_patch_call", "call_id": "c1", "operation": operation});
    let reply =
        decode_events(Format::Responses, &[json!({"type": "response.completed", "response": {"output": [item]}})]);
    let patch = json!({"input": "*** Begin Patch\n*** Add File: a.md\n+hi\n*** End Patch\n"}).to_string();
    assert_eq!(calls(&reply.0.unwrap()), [("c1", "apply_patch", &*patch)]);
}
