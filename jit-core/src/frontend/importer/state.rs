//! The importer of one body, and what it shares with those of the other bodies in the method.

use std::rc::Rc;

use cranelift_entity::PrimaryMap;
use jit_ee::{ContextHandle, MethodHandle};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::paths::{Arrival, Walk};
use crate::frontend::body::Body;
use crate::frontend::cursor::Cursor;
use crate::frontend::emitter::Emitter;
use crate::frontend::evaluate::Evaluator;
use crate::frontend::intrinsics::Expander;
use crate::frontend::invoke::Invoker;
use crate::frontend::probes::Probes;
use crate::frontend::regions::Regions;
use crate::frontend::root_frame::RootFrame;
use crate::frontend::scope::Scope;
use crate::frontend::site::Site;
use crate::frontend::stack::Stack;
use crate::frontend::variables::Variables;
use crate::ir::{InstBuilder, SiteId};
use crate::types::Ty;

/// What the root and all its inlinees share.
#[derive(Default)]
pub struct Shared {
    /// The types of stack entries at loop headers, where an earlier attempt found them wider than
    /// on first arrival: by method, block and depth.
    pub(super) widened: FxHashMap<(MethodHandle, usize, usize), Ty>,
    /// An earlier attempt found that the runtime has no counters for this method.
    pub(super) uninstrumented: bool,
    /// The callees that have been read; none for one that can never be inlined.
    pub(super) bodies: FxHashMap<(MethodHandle, ContextHandle), Option<Rc<Body>>>,
    /// The root, and the inlinees that are being imported.
    pub(super) chain: Vec<MethodHandle>,
    /// One entry for each call that has been inlined.
    pub(super) inlined: Vec<Rc<Body>>,
    /// How often the root was called, if that was measured.
    pub(super) root_calls: Option<f64>,
    pub(super) root_runs_once: bool,
    /// The import is over, and a pass is asking for more.
    pub(super) is_late: bool,
    pub(super) has_inlined_clauses: bool,
    pub(super) sites: PrimaryMap<SiteId, KeptSite>,
    /// The methods that delegates have been made for, by the address of their code.
    pub(super) delegate_targets: FxHashMap<u64, MethodHandle>,
}

impl Shared {
    /// Forgets all about the code so far, but not what has been learnt from making it.
    pub fn restart(&mut self, root: MethodHandle) {
        self.chain = vec![root];
        self.inlined.clear();
        self.sites.clear();
    }

    pub fn has_inlined_clauses(&self) -> bool {
        self.has_inlined_clauses
    }

    pub fn inlined(&self) -> &[Rc<Body>] {
        &self.inlined
    }
}

/// An indirect call, with as much of its surroundings as importing it again needs.
#[derive(Clone)]
pub struct KeptSite {
    pub site: Site,
    pub caller: Rc<Body>,
    pub caller_context: ContextHandle,
    pub chain: SmallVec<[MethodHandle; 4]>,
    pub is_in_loop: bool,
}

/// Imports one body: the root's, or an inlinee's at one call.
pub struct Importer<'i, 'a> {
    pub(super) code: &'i mut Emitter<'a>,
    pub(super) shared: &'i mut Shared,
    pub(super) scope: Scope<'i>,
    pub(super) cursor: Cursor<'i>,
    pub(super) stack: Stack,
    pub(super) variables: Variables<'i>,
    pub(super) walk: Walk,
    pub(super) regions: Regions,
    pub(super) probes: Probes,
    /// The returns that go to one place: those of an inlinee, or of a root with something to do
    /// before it returns.
    pub(super) returns: Vec<Arrival>,
    /// For an inlinee, whether its call site is in a loop.
    pub(super) called_in_loop: bool,
}

impl<'i, 'a> Importer<'i, 'a> {
    pub fn new(code: &'i mut Emitter<'a>, shared: &'i mut Shared, scope: Scope<'i>) -> Self {
        Importer {
            regions: Regions::within(code.region()),
            code,
            shared,
            scope,
            cursor: Cursor::new(&scope.body().graph),
            stack: Stack::new(),
            variables: Variables::new(scope),
            walk: Walk::default(),
            probes: Probes::default(),
            returns: Vec::new(),
            called_in_loop: false,
        }
    }

    pub(super) fn evaluator(&mut self) -> Evaluator<'_, 'a, 'i> {
        Evaluator::new(self.code, self.scope, &mut self.stack, &mut self.cursor)
    }

    pub(super) fn invoker(&mut self) -> Invoker<'_, 'a> {
        let is_tail = self.cursor.prefixes().tail && self.stack.is_empty();
        Invoker::new(self.code, self.scope, is_tail)
    }

    pub(super) fn expander(&mut self) -> Expander<'_, 'a> {
        Expander::new(self.code, self.scope, self.cursor.prefixes().tail)
    }

    pub(super) fn root_frame(&mut self) -> RootFrame<'_, 'a, 'i> {
        RootFrame::new(self.code, self.scope, &mut self.variables)
    }

    pub(super) fn is_in_loop(&self) -> bool {
        let estimate = self.scope.body().estimate();
        self.called_in_loop || estimate.is_some_and(|it| it.in_loop[self.cursor.block()])
    }
}
