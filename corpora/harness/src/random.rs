//! The choices of a generator.

/// SplitMix64, so that a seed means the same program whatever the versions of our dependencies.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(seed.wrapping_mul(0xD6E8_FEB8_6659_FD93))
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.bits() as usize % limit
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn pick_any<T: Clone>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let choices: Vec<T> = choices.into_iter().collect();
        (!choices.is_empty()).then(|| self.pick(&choices))
    }

    /// Often small, or next to a power of two.
    pub fn number(&mut self) -> i64 {
        let power = 1i64 << self.pick(&[1, 2, 3, 7, 8, 15, 16, 31, 32, 63]);
        match self.below(12) {
            0..=5 => self.pick(&[0, 1, -1, 2, 3, 5, 7, 10]),
            6 => power,
            7 => power.wrapping_sub(1),
            8 => power.wrapping_neg(),
            _ => self.bits() as i64 >> self.below(64),
        }
    }

    /// A bag to pick from, in which each choice stands as often as its weight says, or three times
    /// as often, or not at all. Programs that each have much of a few things find more than
    /// programs that all have a little of everything ("swarm testing").
    pub fn swarm<T: Clone>(&mut self, weighted: &[(T, usize)]) -> Vec<T> {
        let mut bag = Vec::new();
        for (choice, weight) in weighted {
            let factor = self.pick(&[0, 0, 1, 1, 3]);
            bag.extend(std::iter::repeat_n(choice.clone(), weight * factor));
        }
        bag
    }
}
