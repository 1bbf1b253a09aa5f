//! What a program has much of.
//!
//! Most wrong code needs three or four things to meet in one method, such as a loop, a guard, an
//! inlined constant and a load. Among all that C# has, they seldom do. So most programs keep to one
//! theme, with few types and few kinds of statement and expression.

use crate::random::Random;

#[derive(Clone, Copy, PartialEq)]
pub enum Theme {
    Anything,
    /// Copies of one struct, into and out of the struct around it.
    Copies,
    /// Casts, type tests and stores into covariant arrays.
    Casts,
    /// The same in shared generic code.
    Generics,
    /// Loops without calls, over arrays and objects that may be null.
    Loops,
    /// Stores in a `try` that is left half way, and what they leave behind.
    Handlers,
}

#[derive(Clone, Copy)]
pub enum Statement {
    Assign,
    Declare,
    Show,
    /// Shows an expression.
    Evaluate,
    /// Declares a struct, and sets only one of its fields.
    PartlySet,
    /// Stores into an array that need not be in a variable.
    StoreElement,
    /// Casts a known object to other types and back, and uses the result.
    CastChain,
    Call,
    Update,
    /// A branch that is never taken, and would throw.
    Dormant,
    Swap,
    Jump,
    RefLocal,
    StackAlloc,
    SpanOperation,
    Atomic,
    /// A call of the framework's that a JIT is likely to expand in place.
    Idiom,
    If,
    Guard,
    Switch,
    Loop,
    ForEach,
    Goto,
    Try,
    Scoped,
    Fixed,
}

/// The kinds of expression that have others inside them.
#[derive(Clone, Copy)]
pub enum Form {
    Call,
    Conditional,
    Assignment,
    Field,
    /// A new value, from its parts.
    Fresh,
    Operation,
    /// A call that now and then throws.
    Failing,
}

/// Bags to pick from, and odds: one in so many.
pub struct Taste {
    pub theme: Theme,
    /// Without and with statements inside them.
    pub simple_statements: Vec<Statement>,
    pub compound_statements: Vec<Statement>,
    pub forms: Vec<Form>,
    /// How deeply a method's statements nest.
    pub sizes: &'static [u32],
    /// That a reference is null.
    pub null_odds: usize,
    /// That a method is generic.
    pub generic_odds: usize,
    /// That there is a class whose constructor has effects.
    pub lazy_odds: usize,
    /// That a method, or a loop, calls nothing.
    pub quiet_odds: usize,
}

const SIMPLE_STATEMENTS: [(Statement, usize); 15] = [
    (Statement::Declare, 2),
    (Statement::Show, 2),
    (Statement::Evaluate, 1),
    (Statement::PartlySet, 1),
    (Statement::CastChain, 1),
    (Statement::StoreElement, 1),
    (Statement::Call, 3),
    (Statement::Update, 3),
    (Statement::Swap, 1),
    (Statement::Jump, 2),
    (Statement::RefLocal, 1),
    (Statement::StackAlloc, 1),
    (Statement::SpanOperation, 1),
    (Statement::Atomic, 1),
    (Statement::Idiom, 3),
];
const COMPOUND_STATEMENTS: [(Statement, usize); 9] = [
    (Statement::If, 2),
    (Statement::Guard, 2),
    (Statement::Switch, 1),
    (Statement::Loop, 4),
    (Statement::ForEach, 2),
    (Statement::Goto, 1),
    (Statement::Try, 3),
    (Statement::Scoped, 1),
    (Statement::Fixed, 1),
];
const FORMS: [(Form, usize); 5] = [
    (Form::Call, 3),
    (Form::Conditional, 1),
    (Form::Assignment, 1),
    (Form::Field, 2),
    (Form::Operation, 7),
];

fn bag<T: Clone>(weighted: &[(T, usize)]) -> Vec<T> {
    let copies = |(choice, weight): &(T, usize)| vec![choice.clone(); *weight];
    weighted.iter().flat_map(copies).collect()
}

impl Taste {
    pub fn new(random: &mut Random) -> Taste {
        use Statement::*;
        let theme = random.pick(&bag(&[
            (Theme::Anything, 4),
            (Theme::Copies, 2),
            (Theme::Casts, 1),
            (Theme::Generics, 1),
            (Theme::Loops, 2),
            (Theme::Handlers, 2),
        ]));
        let plain = Taste {
            theme,
            simple_statements: [random.swarm(&SIMPLE_STATEMENTS), vec![Assign; 5]].concat(),
            compound_statements: [random.swarm(&COMPOUND_STATEMENTS), vec![If]].concat(),
            forms: bag(&FORMS),
            sizes: &[0, 1, 1, 2, 2, 3],
            null_odds: random.pick(&[3, 12, 100, 100]),
            generic_odds: 6,
            lazy_odds: 5,
            quiet_odds: 4,
        };
        match theme {
            Theme::Anything => plain,
            Theme::Copies => Taste {
                simple_statements: bag(&[
                    (Assign, 4),
                    (Call, 3),
                    (PartlySet, 2),
                    (Swap, 1),
                    (RefLocal, 1),
                ]),
                compound_statements: bag(&[(Assign, 3), (Try, 1), (If, 1), (Loop, 1)]),
                forms: bag(&[
                    (Form::Call, 4),
                    (Form::Field, 5),
                    (Form::Assignment, 1),
                    (Form::Conditional, 1),
                ]),
                sizes: &[0, 0, 1, 1, 2],
                lazy_odds: 3,
                generic_odds: 20,
                ..plain
            },
            Theme::Casts | Theme::Generics => Taste {
                simple_statements: bag(&[
                    (Evaluate, 5),
                    (StoreElement, 2),
                    (CastChain, 4),
                    (Assign, 3),
                    (Call, 1),
                    (Declare, 1),
                ]),
                compound_statements: bag(&[(Evaluate, 2), (Try, 2), (Guard, 2), (Loop, 1)]),
                forms: bag(&[
                    (Form::Operation, 10),
                    (Form::Call, 1),
                    (Form::Conditional, 1),
                ]),
                sizes: &[1, 1, 2, 2],
                null_odds: 30,
                generic_odds: if theme == Theme::Generics { 1 } else { 20 },
                quiet_odds: 12,
                ..plain
            },
            Theme::Handlers => Taste {
                simple_statements: bag(&[(Assign, 6), (Update, 2), (RefLocal, 2), (Call, 1)]),
                compound_statements: bag(&[(Assign, 4), (Try, 1), (If, 1), (Scoped, 1)]),
                forms: bag(&[
                    (Form::Failing, 3),
                    (Form::Fresh, 2),
                    (Form::Operation, 3),
                    (Form::Call, 1),
                ]),
                sizes: &[2, 3],
                null_odds: random.pick(&[3, 100]),
                generic_odds: 20,
                quiet_odds: 100,
                ..plain
            },
            Theme::Loops => Taste {
                simple_statements: bag(&[(Update, 6), (Dormant, 2), (Assign, 2), (Jump, 1)]),
                compound_statements: bag(&[(Loop, 5), (ForEach, 2), (If, 3), (Guard, 1), (Try, 1)]),
                sizes: &[2, 2, 3],
                null_odds: random.pick(&[2, 4, 100]),
                generic_odds: 20,
                quiet_odds: 2,
                ..plain
            },
        }
    }
}
