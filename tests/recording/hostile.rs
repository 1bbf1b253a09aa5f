//! A collection whose checksums are right and whose answers are not: they must not overrun the JIT.

use crate::*;
use jit_ee::Call;
use jit_ee::record::{Put, Reader, Record, Token};
use spmi_store::{Collection, Writer};

const HUGE: usize = 1 << 20;

/// Copies a collection with each answer to a call rewritten. Gives the number of contexts changed.
fn rewrite(from: &Path, to: &Path, call: Call, change: fn(&[u8]) -> Option<Vec<u8>>) -> u64 {
    let collection = Collection::open(from).unwrap();
    let mut writer = Writer::create(&to.with_extension("partial"), collection.version).unwrap();
    let mut changed = 0;
    for number in collection.pages() {
        let page = collection.page(number).unwrap();
        for slot in 0..page.headers.len() {
            let mut context = page.context(slot);
            let mut record = Record::default();
            for entry in context.record.entries() {
                let answer = (entry.call() == Some(call)).then(|| change(entry.answer));
                record.push(
                    entry.key,
                    answer.flatten().as_deref().unwrap_or(entry.answer),
                );
            }
            changed += u64::from(record != context.record);
            context.record = record;
            writer.add(&page.process, context).unwrap();
        }
    }
    writer.finish(to).unwrap();
    changed
}

fn with_huge_bytes(answer: &[u8]) -> Option<Vec<u8>> {
    let mut grown = Vec::new();
    for token in Reader::new(answer) {
        match token {
            Token::Bytes(bytes) if !bytes.is_empty() => grown.put_token(Token::Bytes(&[1; HUGE])),
            _ => grown.put_token(token),
        }
    }
    Some(grown)
}

/// The second value of these answers counts the items of an array that the JIT has made room for.
fn with_huge_count(answer: &[u8]) -> Option<Vec<u8>> {
    let mut tokens: Vec<Token> = Reader::new(answer).collect();
    *tokens.get_mut(1)? = Token::Number(HUGE as u64);
    let mut grown = Vec::new();
    tokens.into_iter().for_each(|token| grown.put_token(token));
    Some(grown)
}

#[test]
fn an_answer_that_does_not_fit_its_buffer_is_damage() {
    let desk = Desk::new();
    desk.record("-o a.spmi --no-r2r", "features");
    for (call, change) in [
        (Call::getClassGClayout, with_huge_bytes as fn(&[u8]) -> _),
        (Call::getStringLiteral, with_huge_bytes),
        (Call::getStaticFieldContent, with_huge_bytes),
        (Call::getTypeLayout, with_huge_count),
    ] {
        let file = format!("{}.spmi", call.name());
        let changed = rewrite(&desk.path("a.spmi"), &desk.path(&file), call, change);
        let ran = desk
            .spmi(&format!("replay live --verify -c {file} --json -"))
            .expect(1);
        let side = ran.json();
        assert!(changed > 0, "no context has an answer to {}", call.name());
        assert_eq!(side["damaged"], changed, "{}", call.name());
        assert_eq!(side["failed"], 0);
        assert_eq!(side["same_as_live"], side["contexts"]);
        assert!(ran.stderr.contains(call.name()), "{}", ran.stderr);
    }
}
