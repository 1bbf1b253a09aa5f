//! The arena as this program's allocator. There is one test, since which chunk is free is global.

use jit_core::arena::Arena;

#[global_allocator]
static ALLOCATOR: Arena = Arena;

/// Where the first small allocation of a new scope goes.
fn first_address() -> usize {
    Arena::scope(|| std::hint::black_box(Box::new(1u64)).as_ref() as *const u64 as usize)
}

/// Lists that grow, shrink and are freed in turns, far beyond one chunk.
fn churn(seed: usize) {
    let large = vec![seed; 3 << 17];
    let mut lists = vec![Vec::new(); 61];
    for step in 0..200_000 {
        let index = (step * step + seed) % lists.len();
        lists[index].push(index + seed);
        if step % 1009 == 0 {
            lists[index].truncate(step % 7);
            lists[index].shrink_to_fit();
        }
    }
    assert!(large.iter().all(|&item| item == seed));
    for (index, list) in lists.iter().enumerate() {
        assert!(list.iter().all(|&item| item == index + seed));
    }
}

#[test]
fn a_chunk_is_used_again_unless_something_in_it_outlives_the_scope() {
    let first = first_address();
    Arena::scope(|| {
        churn(0);
        Arena::scope(|| churn(1));
    });
    assert_eq!(first_address(), first);

    let large = Arena::scope(|| {
        let list = vec![1u8; 100_000];
        std::hint::black_box(&list).as_ptr() as usize
    });
    assert_eq!(large, first);

    let mut survivor = Arena::scope(|| vec![7u8; 100]);
    assert_eq!(survivor.as_ptr() as usize, first);
    assert_ne!(first_address(), first);
    std::thread::scope(|threads| {
        for seed in 0..4 {
            threads.spawn(move || Arena::scope(|| churn(seed)));
        }
    });
    survivor.resize(1000, 7);
    assert_eq!(survivor, [7; 1000]);

    // The chunk that the survivor has left is in use again, also when another thread frees its last piece.
    let kept: Vec<Box<u64>> = (0..8).map(|_| Arena::scope(|| Box::new(1))).collect();
    assert!(kept.iter().any(|it| &raw const **it as usize == first));
    std::thread::spawn(move || drop(kept)).join().unwrap();
    let again: Vec<Box<u64>> = (0..8).map(|_| Arena::scope(|| Box::new(1))).collect();
    assert!(again.iter().any(|it| &raw const **it as usize == first));
}
