use jit_ee::PgoKind;
use jit_ee::profile::ProfileItem;
use jit_il::profile::*;
use jit_il::{BlockEnd, Clause, ClauseKind, FlowGraph, NextBranch};
use proptest::prelude::*;

fn graph(code: &[u8]) -> FlowGraph {
    FlowGraph::build(code, Vec::new(), NextBranch::Folded).unwrap()
}

fn edge(source: u32, target: u32, count: u64) -> ProfileItem {
    ProfileItem {
        kind: PgoKind::EDGE_INT_COUNT,
        il_offset: source as i32,
        other: target as i32,
        values: vec![count],
    }
}

fn starts(graph: &FlowGraph) -> Vec<u32> {
    graph
        .blocks
        .iter()
        .map(|block| block.offsets.start)
        .collect()
}

/// A diamond at 0, 0x07 and 0x16 that joins at 0x17, whose `br` at 0x37 goes to the next
/// instruction.
fn branch_to_next() -> Vec<u8> {
    let mut code = vec![0; 0x6a];
    code[4..7].copy_from_slice(&[0x02, 0x2c, 0x0f]);
    code[0x14..0x16].copy_from_slice(&[0x2b, 0x01]);
    code[0x37] = 0x2b;
    code[0x69] = 0x2a;
    code
}

#[test]
fn a_profile_fits_only_the_graph_that_it_was_taken_on() {
    let folded = graph(&branch_to_next());
    let kept = FlowGraph::build(&branch_to_next(), Vec::new(), NextBranch::Kept).unwrap();
    assert_eq!(starts(&folded), [0, 0x07, 0x16, 0x17]);
    assert_eq!(starts(&kept), [0, 0x07, 0x16, 0x17, 0x39]);
    let profile_of = |graph: &FlowGraph| -> Vec<ProfileItem> {
        let at = starts(graph);
        place_probes(graph)
            .iter()
            .map(|probe| edge(at[probe.source], at[probe.target], 5))
            .collect()
    };
    assert_eq!(profile_of(&folded), [edge(0x16, 0x17, 5), edge(0x17, 0, 5)]);
    assert_eq!(
        reconstruct(&folded, &profile_of(&folded), NegativeCounts::Repair)
            .unwrap()
            .blocks,
        [5.0, 0.0, 5.0, 5.0]
    );
    assert_eq!(
        reconstruct(&folded, &profile_of(&kept), NegativeCounts::Repair),
        Err(Rejection::NoSuchBlock(0x39))
    );
}

#[test]
fn a_negative_count_becomes_small_and_never_zero() {
    let graph = graph(&branch_to_next());
    let other_arm = |raced, negatives| {
        let counts = reconstruct(
            &graph,
            &[edge(0x16, 0x17, raced), edge(0x17, 0, 1000)],
            negatives,
        )
        .unwrap();
        Profile::synthesize(&graph, Some(&counts), SynthesisSettings::default()).counts[1]
    };
    assert!((0.9..1.1).contains(&other_arm(1003, NegativeCounts::Repair)));
    assert!((2.9..3.1).contains(&other_arm(997, NegativeCounts::Repair)));
    assert_eq!(other_arm(1003, NegativeCounts::Zero), 0.0);
}

#[test]
fn a_zero_means_never_only_if_no_race_could_have_changed_it() {
    let graph = graph(&branch_to_next());
    let arms = |counted| {
        let records = [edge(0x16, 0x17, counted), edge(0x17, 0, 1000)];
        let counts = reconstruct(&graph, &records, NegativeCounts::Repair).unwrap();
        assert_eq!(counts.negative, 0);
        let profile = Profile::synthesize(&graph, Some(&counts), SynthesisSettings::default());
        [profile.counts[1], profile.counts[2]].map(f64::round)
    };
    assert_eq!(arms(1000), [1.0, 999.0]);
    assert_eq!(arms(0), [1000.0, 0.0]);
}

#[test]
fn the_call_count_survives_when_the_entry_heads_a_loop() {
    let graph = graph(&[0x02, 0x2d, 0xfd, 0x2a]);
    for (entry_count, back, calls) in [(100.08, 0.000766, 100.0), (5000.0, 0.9, 500.0)] {
        let edges = vec![
            [entry_count * back, entry_count * (1.0 - back)].into(),
            Default::default(),
        ];
        let counts = Counts {
            blocks: vec![entry_count, calls],
            edges,
            negative: 0,
        };
        let profile = Profile::synthesize(&graph, Some(&counts), SynthesisSettings::default());
        assert!((profile.calls - calls).abs() < 0.01, "{}", profile.calls);
        assert!((profile.counts[0] - entry_count).abs() < 1e-6);
        let again = Profile::synthesize(
            &graph,
            Some(&profile.to_counts()),
            SynthesisSettings::default(),
        );
        assert!((again.calls - profile.calls).abs() < 1e-9);
        let naive = SynthesisSettings {
            retain_entry_weight: false,
            ..Default::default()
        };
        assert_eq!(
            Profile::synthesize(&graph, Some(&counts), naive).calls,
            100.0
        );
    }
}

#[test]
fn what_follows_a_loop_that_was_not_seen_to_end_still_runs() {
    let graph = graph(&[0x02, 0x2d, 0xfd, 0x2a]);
    let counts = Counts {
        blocks: vec![3e4, 0.0],
        edges: vec![[3e4, 0.0].into(), Default::default()],
        negative: 0,
    };
    let profile = Profile::synthesize(&graph, Some(&counts), SynthesisSettings::default());
    assert!(
        profile.weight(0) > 100.0 && (profile.weight(1) - 1.0).abs() < 1e-6,
        "{:?}",
        profile.counts
    );
    assert_eq!(profile.inconsistent_blocks(), []);
}

#[test]
fn an_osr_method_takes_its_weight_from_its_own_entry() {
    // A test at 0, a loop at 3, and a return at 6.
    let graph = graph(&[0x02, 0x2c, 0x03, 0x02, 0x2d, 0xfd, 0x2a]);
    let edges = vec![
        [30.0, 10.0].into(),
        [9990.0, 10.0].into(),
        Default::default(),
    ];
    let counts = Counts {
        blocks: vec![40.0, 10000.0, 40.0],
        edges,
        negative: 0,
    };
    let profile = Profile::synthesize(
        &graph,
        Some(&counts),
        SynthesisSettings {
            entry: 1,
            ..Default::default()
        },
    );
    assert!((profile.calls - 10.0).abs() < 1e-6 && (profile.counts[1] - 10000.0).abs() < 1e-6);
    assert_eq!(profile.counts[0], 0.0);
}

#[test]
fn the_checker_names_a_block_whose_count_is_wrong() {
    let mut profile = Profile::synthesize(
        &graph(&branch_to_next()),
        None,
        SynthesisSettings::default(),
    );
    assert_eq!(profile.inconsistent_blocks(), []);
    profile.counts[3] *= 2.0;
    assert_eq!(profile.inconsistent_blocks(), [3]);
}

#[test]
fn histograms_give_shares_and_skip_unknown_handles() {
    let table = ProfileItem {
        kind: PgoKind::HANDLE_HISTOGRAM_TYPES,
        il_offset: 9,
        other: 0,
        values: vec![64, 128, 128, 1, 0, 0],
    };
    let likely = likely_handles(
        std::slice::from_ref(&table),
        PgoKind::HANDLE_HISTOGRAM_TYPES,
        9,
    );
    assert_eq!(
        likely,
        [
            Likely {
                handle: 128,
                share: 0.5
            },
            Likely {
                handle: 64,
                share: 0.25
            }
        ]
    );
    assert_eq!(
        likely_handles(&[table], PgoKind::HANDLE_HISTOGRAM_METHODS, 9),
        []
    );
}

/// Blocks of six bytes that each branch anywhere or go on, and a final return: often irreducible.
fn any_graph() -> impl Strategy<Value = FlowGraph> {
    prop::collection::vec(any::<prop::sample::Index>(), 1..14).prop_map(|targets| {
        let mut code = Vec::new();
        for (index, target) in targets.iter().enumerate() {
            code.extend([0x02, 0x3a]);
            code.extend(
                (6 * (target.index(targets.len() + 1) as i32 - index as i32 - 1)).to_le_bytes(),
            );
        }
        code.push(0x2a);
        graph(&code)
    })
}

proptest! {
    #[test]
    fn sparse_counters_give_what_counters_on_every_block_do(graph in any_graph(), mut seed: u64) {
        let probes = place_probes(&graph);
        let mut hits = vec![0; probes.len()];
        let mut runs = vec![0.0; graph.blocks.len()];
        for _ in 0..20 {
            let mut block = 0;
            loop {
                runs[block] += 1.0;
                seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                let returns = graph.blocks[block].end == BlockEnd::Return;
                let next = if returns { 0 } else { graph.blocks[block].successors[usize::from(seed >> 62 != 0)] };
                if let Some(index) = probes.iter().position(|probe| (probe.source, probe.target) == (block, next)) {
                    hits[index] += 1;
                }
                block = next;
                if returns {
                    break;
                }
            }
        }
        let at = starts(&graph);
        let records: Vec<_> = probes.iter().zip(hits).map(|(it, hits)| edge(at[it.source], at[it.target], hits)).collect();
        let counts = reconstruct(&graph, &records, NegativeCounts::Repair).unwrap();
        prop_assert_eq!(&counts.blocks, &runs);
        let profile = Profile::synthesize(&graph, Some(&counts), SynthesisSettings::default());
        for (solved, run) in profile.counts.iter().zip(runs) {
            prop_assert!((solved - run).abs() <= 0.05 * run, "{:?} {:?}", profile.counts, counts.blocks);
        }
    }

    #[test]
    fn no_bytes_make_the_graph_builder_panic(code in prop::collection::vec(any::<u8>(), 0..40)) {
        if let Ok(graph) = FlowGraph::build(&code, Vec::new(), NextBranch::Folded) {
            prop_assert_eq!(graph.blocks.last().unwrap().offsets.end as usize, code.len());
        }
    }
}

#[test]
fn a_leave_from_each_kind_of_handler_is_keyed_as_ryujit_keys_it() {
    // A try at 0, a filter at 3 or padding, a handler at 7, and a return at 11.
    let code = [
        0x00, 0xde, 0x08, 0x26, 0x17, 0xfe, 0x11, 0x26, 0xde, 0x01, 0x00, 0x2a,
    ];
    for (kind, probe) in [
        (ClauseKind::Filter(3), edge(7, 7, 2)),
        (ClauseKind::Catch(0), edge(7, 11, 2)),
    ] {
        let clause = Clause {
            protected: 0..3,
            handler: 7..10,
            kind,
        };
        let graph = FlowGraph::build(&code, vec![clause], NextBranch::Folded).unwrap();
        let at = starts(&graph);
        assert!(
            place_probes(&graph)
                .iter()
                .any(|it| edge(at[it.source], at[it.target], 2) == probe)
        );
        let counts = reconstruct(&graph, &[probe, edge(11, 0, 5)], NegativeCounts::Repair).unwrap();
        assert_eq!(
            [7, 11].map(|offset| counts.blocks[graph.block_at(offset).unwrap()]),
            [2.0, 5.0]
        );
    }
}
