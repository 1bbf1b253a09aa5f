//! What the evaluation of an instruction may touch.

use crate::frontend::cursor::Cursor;
use crate::frontend::emitter::Emitter;
use crate::frontend::scope::Scope;
use crate::frontend::stack::Stack;

pub struct Evaluator<'e, 'a, 'b> {
    pub(super) code: &'e mut Emitter<'a>,
    pub(super) scope: Scope<'e>,
    pub(super) stack: &'e mut Stack,
    pub(super) cursor: &'e mut Cursor<'b>,
}

impl<'e, 'a, 'b> Evaluator<'e, 'a, 'b> {
    pub fn new(
        code: &'e mut Emitter<'a>,
        scope: Scope<'e>,
        stack: &'e mut Stack,
        cursor: &'e mut Cursor<'b>,
    ) -> Self {
        Evaluator {
            code,
            scope,
            stack,
            cursor,
        }
    }
}
