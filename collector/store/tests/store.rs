//! What goes into the store comes out, and what is damaged never comes out as good.

use jit_ee::output::*;
use jit_ee::record::{Kind, Put, Reader, Record, Token};
use jit_ee::*;
use proptest::collection::vec;
use proptest::prelude::*;
use spmi_store::spool::{Event, SpoolReader, put_frame};
use spmi_store::*;
use std::path::Path;
use std::sync::Arc;

fn process(uid: u64) -> Arc<Process> {
    let jit = RecordedJit {
        path: "jit.so".into(),
        content: [0; 16],
        is_core: false,
        options: Default::default(),
        target: Target::X64,
    };
    Arc::new(Process {
        uid,
        name: "test".into(),
        version: Version::Net10,
        options: Default::default(),
        jits: vec![jit],
        origin: Origin::default(),
    })
}

fn read_all(path: &Path) -> Vec<Context> {
    let collection = Collection::open(path).unwrap();
    let pages = collection
        .pages()
        .map(|number| collection.page(number).unwrap());
    pages
        .flat_map(|page| (0..page.headers.len()).map(move |slot| page.context(slot)))
        .collect()
}

/// Well-formed values, from small pools so that they repeat, or any bytes at all.
fn values() -> impl Strategy<Value = Vec<u8>> {
    let word = prop_oneof![
        0..4_u64,
        0x0A00_0001..0x0A00_0040_u64,
        0x7F00_0000_0000..0x7F00_0000_0040_u64,
        any::<u64>()
    ];
    let encode = |values: Vec<(usize, u64)>| {
        let mut bytes = Vec::new();
        for (kind, word) in values {
            match kind {
                0..8 => bytes.put_handle(Kind::ALL[kind], word),
                8 => bytes.put_bytes(&word.to_le_bytes()[..word as usize % 9]),
                _ => bytes.put_number(word),
            }
        }
        bytes
    };
    prop_oneof![4 => vec((0..14_usize, word), 0..6).prop_map(encode), 1 => vec(any::<u8>(), 0..12)]
}

fn context() -> impl Strategy<Value = Context> {
    (
        ".{0,20}",
        vec(
            (prop_oneof![0..3_u8, any::<u8>()], values(), values()),
            0..40,
        ),
        any::<u64>(),
    )
        .prop_map(|(method, entries, flags)| {
            let mut record = Record::default();
            entries.iter().for_each(|(tag, key, answer)| {
                record.push(&[&[*tag], key.as_slice()].concat(), answer)
            });
            Context {
                header: Header {
                    method,
                    flags,
                    ..Header::default()
                },
                record,
                ..Context::default()
            }
        })
}

fn outputs() -> impl Strategy<Value = Outputs> {
    let word = || prop_oneof![0..300_u32, u32::MAX - 4..=u32::MAX, any::<u32>()];
    (
        vec(any::<u8>(), 0..50),
        vec(proptest::array::uniform6(word()), 0..8),
    )
        .prop_map(|(bytes, rows)| {
            let target = |w: &[u32; 6]| {
                [
                    RelocTarget::Code(w[4]),
                    RelocTarget::Data(w[4]),
                    RelocTarget::External(u64::from(w[4]) << (w[5] % 33)),
                ][w[3] as usize % 3]
            };
            let section = |w: &[u32; 6]| [Section::Code, Section::Data][w[5] as usize % 2];
            let rows = || rows.iter();
            let mut further = Record::default();
            for row in rows() {
                let mut key = vec![calls::NEW_CALL];
                key.put_number(row[0].into());
                further.push(&key, &[]);
            }
            Outputs {
                target: Target::ALL[bytes.len() % 2],
                data: bytes.iter().copied().step_by(2).collect(),
                gc: bytes.iter().copied().step_by(3).collect(),
                patchpoints: bytes.iter().copied().skip(40).collect(),
                alignment: bytes.len() as u32,
                further,
                relocations: rows()
                    .map(|w| Relocation {
                        section: section(w),
                        offset: w[0],
                        kind: RelocKind(w[1] as u16),
                        addend: w[2] as i32,
                        target: target(w),
                    })
                    .collect(),
                unwind: rows()
                    .map(|w| Unwind {
                        kind: FuncKind(w[0]),
                        start: w[1],
                        end: w[2],
                        bytes: bytes.clone(),
                    })
                    .collect(),
                eh: rows()
                    .map(|w| EhClause {
                        flags: w[0],
                        try_offset: w[1],
                        try_length: w[2],
                        handler_offset: w[3],
                        handler_length: w[4],
                        class_token_or_filter_offset: w[5],
                    })
                    .collect(),
                boundaries: rows()
                    .map(|w| OffsetMapping {
                        native_offset: w[0],
                        il_offset: w[1],
                        source: w[2],
                    })
                    .collect(),
                variables: rows()
                    .map(|w| Variable {
                        start: w[0],
                        end: w[1],
                        number: w[2] as i32,
                        location_type: VarLocType(w[3]),
                        location: [w[4] as i32, w[5] as i32, 0],
                    })
                    .collect(),
                inline_tree: rows()
                    .map(|w| InlineTreeNode {
                        method: MethodHandle(w[0].into()),
                        il_offset: w[1],
                        child: w[2],
                        sibling: w[3],
                    })
                    .collect(),
                rich_mappings: rows()
                    .map(|w| RichOffsetMapping {
                        native_offset: w[0],
                        inlinee: w[1],
                        il_offset: w[2],
                        source: w[3],
                    })
                    .collect(),
                probes: rows()
                    .map(|w| Probe {
                        kind: PgoKind(w[0]),
                        il_offset: w[1] as i32,
                        count: w[2] as i32,
                        other: w[3] as i32,
                    })
                    .collect(),
                code: bytes,
            }
        })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn values_are_canonical_if_writing_them_again_gives_the_same_bytes(
        bytes in vec(proptest::sample::select(&[0, 0, 0, 1, 2, 0xC0, 0xC1, 0xC7, 0xC8, 0xD1, 0xD8, 0xE7, 0xF0]), 0..12),
    ) {
        let mut again = Vec::new();
        Reader::new(&bytes).for_each(|token| match token {
            Token::Number(number) => again.put_number(number),
            Token::Handle(kind, handle) => again.put_handle(kind, handle),
            Token::Bytes(bytes) => again.put_bytes(bytes),
        });
        prop_assert_eq!(Reader::new(&bytes).is_canonical(), again == bytes);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn live_outputs_come_back(outputs in outputs()) {
        prop_assert_eq!(LiveOutputs::new(&outputs).outputs(), outputs);
    }

    #[test]
    fn any_contexts_come_back_from_a_collection(mut contexts in vec(context(), 1..12)) {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Writer::create(&folder.path().join("scratch"), Version::Net10).unwrap();
        for (index, context) in contexts.iter_mut().enumerate() {
            context.header.assembly = format!("{index:02}");
            writer.add(&process(index as u64 % 3), context.clone()).unwrap();
            writer.add(&process(7), context.clone()).unwrap();
        }
        prop_assert_eq!((writer.added, writer.duplicates), (contexts.len(), contexts.len()));
        writer.finish(&folder.path().join("a.spmi")).unwrap();
        let mut read = read_all(&folder.path().join("a.spmi"));
        read.sort_by_key(|context| context.header.assembly.clone());
        for context in &mut read {
            context.record.symbols(Version::Net10);
            (context.header.id, context.header.content) = Default::default();
        }
        prop_assert_eq!(read, contexts);
    }

    #[test]
    fn a_spool_loses_only_the_damaged_frame(contexts in vec(context(), 1..6), hit: prop::sample::Index, piece in 1..500_usize, cut: bool) {
        let mut bytes = Vec::new();
        let mut ends = Vec::new();
        let mut events: Vec<Event> = contexts.into_iter().map(|context| Event::Context(Box::new(context))).collect();
        for event in &events {
            put_frame(event, &mut bytes);
            ends.push(bytes.len());
        }
        let at = hit.index(bytes.len());
        let frame = ends.partition_point(|&end| end <= at);
        if cut {
            bytes.truncate(at);
            events.truncate(frame);
        } else {
            bytes[at] ^= 1 << (piece % 8);
            events.remove(frame);
        }
        let mut reader = SpoolReader::default();
        let mut read = Vec::new();
        for (mut piece, is_last) in bytes.chunks(piece).map(|piece| (piece, false)).chain([(&[][..], true)]) {
            read.extend(std::iter::from_fn(|| reader.next(&mut piece, is_last).unwrap()));
        }
        prop_assert_eq!(read, events);
        prop_assert_eq!(reader.damaged, u64::from(!(cut && (at == 0 || ends.contains(&at)))));
    }
}

#[test]
fn the_content_hash_ignores_addresses_but_not_their_pattern() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::create(&folder.path().join("scratch"), Version::Net10).unwrap();
    for (handles, added) in [
        ([0x10, 0x20, 0x10], 1),
        ([0x7700, 0x30, 0x7700], 1),
        ([0x10, 0x20, 0x20], 2),
        ([0x10, 0, 0x10], 3),
    ] {
        let mut context = Context::default();
        let mut answer = Vec::new();
        handles
            .into_iter()
            .for_each(|handle| answer.put_handle(Kind::Class, handle));
        context.record.push(&[Call::getBuiltinClass as u8], &answer);
        writer.add(&process(1), context).unwrap();
        assert_eq!(writer.added, added, "{handles:x?}");
    }
}

#[test]
fn no_flipped_bit_turns_into_a_good_context() {
    // Several processes, so that there are several pages.
    let folder = tempfile::tempdir().unwrap();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1.spmi");
    let path = folder.path().join("a.spmi");
    let mut writer = Writer::create(&folder.path().join("scratch"), Version::Net10).unwrap();
    (0..)
        .zip(read_all(&sample))
        .for_each(|(index, context)| writer.add(&process(index % 5), context).unwrap());
    writer.finish(&path).unwrap();
    let whole = std::fs::read(&path).unwrap();
    let good = read_all(&path);

    let mut refused = 0;
    let mut lost_some = 0;
    for flip in 0..1000 {
        let mut bytes = whole.clone();
        let bit = xxhash_rust::xxh3::xxh3_64(&[flip as u8, (flip >> 8) as u8]) as usize
            % (8 * whole.len());
        bytes[bit / 8] ^= 1 << (bit % 8);
        std::fs::write(&path, bytes).unwrap();
        let Ok(collection) = Collection::open(&path) else {
            refused += 1;
            continue;
        };
        let mut read = 0;
        for (page, listing) in collection
            .pages()
            .filter_map(|number| Some((collection.page(number).ok()?, collection.listing(number))))
        {
            assert_eq!(listing.headers, page.headers, "bit {bit}");
            assert!(
                (0..page.headers.len()).all(|slot| good.contains(&page.context(slot))),
                "bit {bit}"
            );
            read += page.headers.len();
        }
        assert!(
            read == good.len() || collection.context_count() > read || collection.totals_damaged,
            "bit {bit}: a loss was not counted"
        );
        lost_some += usize::from(read < good.len());
    }
    // Only SQLite's header and schema are needed to read anything at all.
    assert!(
        refused < 15 && lost_some > 200,
        "{refused} refused, {lost_some} lost contexts"
    );
}

#[test]
fn what_is_over_a_limit_is_refused() {
    let mut bomb = zstd::bulk::compress(&[0; 70_000], 1).unwrap();
    assert_eq!(bomb[4] >> 6, 2, "a four-byte size follows");
    bomb[5..9].copy_from_slice(&u32::MAX.to_le_bytes());
    assert!(
        Page::decode(1, &bomb)
            .err()
            .unwrap()
            .to_string()
            .contains("over the limit of 256 MiB")
    );

    // One large entry, referred to many times, packs into almost nothing.
    let mut context = Context::default();
    let mut answer = Vec::new();
    answer.put_bytes(&vec![0; 1 << 20]);
    (0..65).for_each(|_| context.record.push(&[1], &answer));
    let page = Page::encode(1, &process(1), std::slice::from_ref(&context)).unwrap();
    assert!(
        page.len() < 2000
            && Page::decode(1, &page)
                .err()
                .unwrap()
                .to_string()
                .contains("over the limit of 64 MiB")
    );
    let folder = tempfile::tempdir().unwrap();
    let refusal = Writer::create(&folder.path().join("scratch"), Version::Net10)
        .unwrap()
        .add(&process(1), context);
    assert!(
        refusal
            .unwrap_err()
            .to_string()
            .contains("over the limit of 64 MiB")
    );
}

#[test]
fn a_collection_carries_an_interface_that_is_not_built_in() {
    let mut description = Version::Net10.interface().description().into_owned();
    description.guid.0 += 1;
    description.calls.swap(0, 1);
    let version = Version::described(description).unwrap();
    let process = Arc::new(Process {
        version,
        ..Process::clone(&process(1))
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.spmi");
    let mut writer = Writer::create(&folder.path().join("partial"), version).unwrap();
    writer.add(&process, Context::default()).unwrap();
    writer.finish(&path).unwrap();
    assert_eq!(Collection::open(&path).unwrap().version, version);
    assert_eq!(read_all(&path).len(), 1);
}
