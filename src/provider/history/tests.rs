use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::conversation::message::{ShellRun, StopReason};
use crate::conversation::repair::Repair;
use crate::provider::api::Prepared;
use crate::provider::fixtures::*;

/// One line a turn.
fn outline(messages: &[Arc<Message>], model: &Model) -> Vec<String> {
    let said = |pieces: &[Piece]| {
        let words = pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.to_string(),
            Piece::Image(image) => format!("<{}>", image.data),
        });
        words.collect::<Vec<_>>().join(" + ")
    };
    let item = |item: &Item| match item {
        Item::Text { text, .. } => text.to_string(),
        Item::Thinking { text, .. } | Item::Redacted(text) => format!("({text})"),
        Item::Call(call) => format!("{} -> {}", call.id, said(&call.result)),
    };
    let turns = prepare(messages, model, &Quirks::of(model, true));
    let lines = turns.iter().map(|turn| match turn {
        Turn::User(pieces) => format!("user: {}", said(pieces)),
        Turn::Assistant(items) => format!("model: {}", items.iter().map(item).collect::<Vec<_>>().join(", ")),
    });
    lines.collect()
}

fn claude() -> Model {
    model(Api::Messages, "anthropic/claude-opus-5")
}

#[test]
fn results_join_their_calls_in_call_order_and_the_rest_is_explained() {
    let model = claude();
    let messages = [
        user("go"),
        reply(&model, vec![call("a"), call("b"), call("c")]),
        result("c", vec![Part::text(" ")]),
        user("meanwhile"),
        result("a", vec![Part::text("first")]),
        result("lost", vec![Part::text("stray")]),
    ];
    assert_eq!(
        outline(&messages, &model),
        [
            "user: go",
            &format!("model: a -> first, b -> {UNANSWERED}, c -> (no output)"),
            "user: meanwhile + [Output of an earlier `bash` tool call:] + stray",
        ]
    );
}

#[test]
fn a_failed_reply_keeps_only_its_text() {
    let model = claude();
    let messages = [
        user("one"),
        stopped(&model, vec![thinking("hm", "sig"), text("Half"), call("a")], StopReason::Aborted),
        result("a", vec![Part::text("never ran")]),
        user("two"),
        stopped(&model, vec![], StopReason::Error),
        user("three"),
    ];
    assert_eq!(outline(&messages, &model), ["user: one", "model: Half", "user: two + three"]);
}

#[test]
fn reasoning_returns_to_its_author_alone_and_never_ends_a_turn() {
    let author = claude();
    let messages = [reply(&author, vec![thinking("hm", "sig"), text("Yes"), text("\n"), thinking("and", "sig")])];
    assert_eq!(outline(&messages, &author), ["user: Continue.", "model: (hm), Yes", "user: Continue."]);
    for other in [model(Api::Messages, "anthropic/claude-haiku-4-5"), model(Api::Messages, "proxy/claude-opus-5")] {
        assert_eq!(outline(&messages, &other)[1], "model: Yes");
    }
}

#[test]
fn ids_fit_the_target() {
    let author = model(Api::Chat, "moonshot/kimi");
    let stored = ["functions.read:0", "call_1|fc_1", "call_1", "", &"x".repeat(41)].map(call);
    let messages = [reply(&author, stored.into())];
    let ids = |model: &Model| {
        let turns = prepare(&messages, model, &Quirks::of(model, true));
        let Turn::Assistant(items) = &turns[1] else { panic!("{turns:?}") };
        calls(items).map(|call| call.id.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(ids(&author)[..2], ["functions.read:0", "call_1"]);
    assert_eq!(ids(&claude()).iter().map(String::len).collect::<Vec<_>>(), [29, 6, 29, 29, 29]);
    let mistral = ids(&model(Api::Chat, "mistral/devstral"));
    assert!(mistral.iter().all(|id| id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric())), "{mistral:?}");
}

#[test]
fn images_go_where_the_target_takes_them() {
    let messages =
        [user("look"), reply(&claude(), vec![call("a")]), result("a", vec![image("png"), image("blob:sha256:1")])];
    assert_eq!(outline(&messages, &claude())[1..], [format!("model: a -> <png> + {IMAGE_UNREADABLE}")]);
    assert_eq!(outline(&messages, &model(Api::Chat, "any/m"))[2], "user: [Image from the `bash` tool:] + <png>");
    let blind = Model { vision: false, ..claude() };
    assert_eq!(outline(&messages, &blind)[1..], [format!("model: a -> {IMAGE_UNSEEN} + {IMAGE_UNSEEN}")]);
}

#[test]
fn too_many_images_are_thinned_in_batches_sparing_the_newest() {
    let dropped = |counts: &[usize], limits| {
        let messages: Vec<_> = counts.iter().map(|&count| Message::user(vec![image("12"); count]).into()).collect();
        crowded_out(&messages, limits).len()
    };
    for limits in [ImageLimits { count: 8, bytes: 1000 }, ImageLimits { count: 1000, bytes: 16 }] {
        assert_eq!([8, 9, 13, 14].map(|count| dropped(&vec![1; count], limits)), [0, 5, 5, 10]);
        assert_eq!((dropped(&[3, 7], limits), dropped(&[10], limits)), (3, 2));
    }
}

#[test]
fn without_tools_calls_are_retold_as_text() {
    let messages = [user("go"), reply(&claude(), vec![call("a")]), result("a", vec![Part::text("done")])];
    for api in APIS {
        let model = model(api, "any/m");
        let sent =
            body(crate::provider::Request { tools: &[], allow_calls: false, ..request(&model, &messages) }).to_string();
        assert!(sent.contains("[I called the `bash` tool with {}]") && sent.contains("done"), "{sent}");
        assert!(!sent.contains("\"tool") && !sent.contains("\"function"), "{sent}");
    }
}

#[test]
fn repairing_old_images_spares_those_not_yet_answered() {
    let model = claude();
    let shown = |data| Arc::new(Message::user(vec![image(data)]));
    let mut messages = [shown("old"), reply(&model, vec![text("Seen")]), shown("new")];
    Repair::OldImages.apply(&mut messages);
    let turns = outline(&messages, &model);
    assert!(turns[0].contains("removed") && turns[2] == "user: <new>", "{turns:?}");
}

fn any_message() -> impl Strategy<Value = Arc<Message>> {
    let id = || select(vec!["a", "b", "", "x|y", "not plain"]);
    let parts = || prop::collection::vec(select(vec![Part::text("hi"), Part::text(" "), image("png")]), 0..3);
    let block =
        prop_oneof![id().prop_map(call), select(vec![text("ok"), text(""), thinking("hm", "{}"), thinking("", "")])];
    let stop = select(vec![StopReason::Stop, StopReason::Stop, StopReason::Aborted]);
    prop_oneof![
        parts().prop_map(|parts| Message::user(parts).into()),
        (id(), parts()).prop_map(|(id, parts)| result(id, parts)),
        any::<bool>().prop_map(|exclude_from_context| Message::Shell(ShellRun {
            exclude_from_context,
            ..Default::default()
        })
        .into()),
        (select(&APIS[..]), prop::collection::vec(block, 0..4), stop).prop_map(|(api, content, stop)| stopped(
            &model(api, "any/m"),
            content,
            stop
        )),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_history_becomes_valid(messages in prop::collection::vec(any_message(), 0..12), api in select(&APIS[..])) {
        let model = model(api, "any/m");
        let turns = prepare(&messages, &model, &Quirks::of(&model, true));
let mut ids = HashSet::new();
let mut awaits_reply = false;
        for turn in &turns {
            awaits_reply = match turn {
                Turn::User(pieces) => !pieces.is_empty(),
                Turn::Assistant(items) => {
                    prop_assert!(awaits_reply && !items.is_empty());
                    prop_assert!(calls(items).all(|call| !call.id.is_empty() && ids.insert(&call.id) && !call.result.is_empty()));
                    calls(items).next().is_some()
                }
            };
        }
        prop_assert!(awaits_reply);
    }

    #[test]
    fn each_body_extends_the_last(
        earlier in prop::collection::vec(any_message(), 0..8),
        later in prop::collection::vec(any_message(), 0..6),
        api in select(&APIS[..]),
    ) {
        let model = model(api, "any/m");
        let unmarked = |messages: &[Arc<Message>]| {
            let body = Prepared::new(request(&model, messages)).unwrap().body().to_vec();
            String::from_utf8(body).unwrap().replace(r#","cache_control":{"type":"ephemeral"}"#, "")
        };
        let before = unmarked(&earlier);
        let after = unmarked(&[earlier, vec![reply(&model, vec![text("Answer")])], later].concat());
        prop_assert!(after.starts_with(before.strip_suffix("]}").unwrap()), "{before}\n{after}");
    }

    #[test]
    fn a_repair_made_twice_changes_nothing_more(mut messages in prop::collection::vec(any_message(), 0..8)) {
        for repair in [Repair::OldImages, Repair::Images, Repair::Reasoning, Repair::Calls] {
            repair.apply(&mut messages);
            let once = messages.clone();
            repair.apply(&mut messages);
            prop_assert_eq!(&once, &messages);
        }
    }
}
