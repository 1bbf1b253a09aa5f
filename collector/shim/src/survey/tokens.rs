//! The instructions that name a class or a field.

use super::body::{Place, Use};
use super::members::is_type_desc;
use super::walk::{Operand, Walk};
use jit_ee::*;

impl Walk<'_, '_> {
    pub(super) fn resolve(&mut self, token: u32, kind: TokenKind) -> ResolvedToken {
        let mut resolved = ResolvedToken {
            token_context: self.body.callee.context,
            token_scope: self.scope,
            token,
            token_type: kind,
            ..ResolvedToken::default()
        };
        self.surveyor.asker.resolve_token(&mut resolved);
        self.surveyor.class(resolved.class);
        resolved
    }

    pub(super) fn type_token(&mut self, token: u32, kind: TokenKind) -> ResolvedToken {
        let resolved = self.resolve(token, kind);
        let caller = self.body.callee.method;
        self.surveyor
            .asker
            .can_access_class(&resolved, caller, &mut HelperDesc::default());
        resolved
    }

    /// The handle that a token names, or that of its class, as a value in the code.
    pub(super) fn embed(&mut self, token: &ResolvedToken, of_parent: bool) {
        let asker = &mut self.surveyor.asker;
        let mut result = GenericHandleResult::default();
        asker.embed_generic_handle(token, of_parent, self.body.callee.method, &mut result);
        asker.embed_generic_handle_8(token, of_parent, &mut result);
    }

    fn note_cast(&mut self, object: Operand, to: ClassHandle, result: Option<Place>) {
        self.add_use(object, Use::Cast { to, result });
        self.body.casts.push((self.il_offset, to));
    }

    fn checked_reference(&mut self, token: &ResolvedToken, throws: bool) {
        self.surveyor.asker.casting_helper(token, throws);
        let object = self.pop();
        let result = self.push_object(token.class, false);
        self.note_cast(object, token.class, result);
    }

    pub(super) fn cast(&mut self, token: u32, throws: bool) {
        let resolved = self.type_token(token, TokenKind::CASTING);
        if is_type_desc(resolved.class) {
            return self.replace(1, 1);
        }
        self.embed(&resolved, false);
        self.surveyor.asker.is_nullable_type(resolved.class);
        self.checked_reference(&resolved, throws);
    }

    pub(super) fn box_value(&mut self, token: u32) {
        let resolved = self.type_token(token, TokenKind::BOX);
        // A reference stays as it is.
        if is_type_desc(resolved.class) || !self.surveyor.asker.is_value(resolved.class) {
            return;
        }
        let boxed = self.boxing(&resolved);
        self.replace(1, 0);
        self.push_object(boxed, true);
    }

    /// Gives the class of the box.
    pub(super) fn boxing(&mut self, token: &ResolvedToken) -> ClassHandle {
        let asker = &mut self.surveyor.asker;
        let boxed = asker.type_for_box(token.class);
        asker.is_nullable_type(token.class);
        // The runtime throws if it is asked how to box what cannot be.
        if asker.class_flags(token.class) & class_flag::BYREF_LIKE == 0 {
            asker.box_helper(token.class);
            self.embed(token, false);
            self.embed(token, true);
            self.surveyor.allocation(token.class);
        }
        self.surveyor.class(boxed);
        boxed
    }

    pub(super) fn unbox(&mut self, token: u32) {
        let resolved = self.type_token(token, TokenKind::CLASS);
        if is_type_desc(resolved.class) {
            return self.replace(1, 1);
        }
        self.embed(&resolved, false);
        if !self.surveyor.asker.is_value(resolved.class) {
            return self.checked_reference(&resolved, true);
        }
        self.surveyor.asker.unbox_helper(resolved.class);
        let boxed = self.surveyor.asker.type_for_box(resolved.class);
        self.surveyor.class(boxed);
        let object = self.pop();
        self.note_cast(object, resolved.class, None);
        self.push(Operand::Other);
    }

    pub(super) fn new_array(&mut self, token: u32) {
        let resolved = self.type_token(token, TokenKind::NEWARR);
        self.embed(&resolved, false);
        self.surveyor.asker.new_array_helper(resolved.class);
        self.replace(1, 0);
        self.push_object(resolved.class, true);
    }

    pub(super) fn load_token(&mut self, token: u32) {
        let resolved = self.resolve(token, TokenKind::LDTOKEN);
        let handle_class = self.surveyor.asker.token_type(&resolved);
        self.surveyor.class(handle_class);
        self.embed(&resolved, false);
        if !resolved.field.is_null() {
            self.surveyor.initial_data(resolved.field, resolved.class);
        }
        if resolved.field.is_null() && resolved.method.is_null() {
            self.surveyor.type_object(resolved.class);
            self.push(Operand::Type(resolved.class));
        } else {
            self.push(Operand::Other);
        }
    }

    /// `flags` says how the field is accessed, and `popped` how many operands that takes.
    pub(super) fn field(&mut self, token: u32, flags: u32, popped: usize) {
        let resolved = self.resolve(token, TokenKind::FIELD);
        let declared = self.surveyor.field(resolved.field, resolved.class);
        let caller = self.body.callee.method;
        let mut current = ClassHandle::NULL;
        if self.surveyor.asker.is_static(resolved.field) {
            self.embed(&resolved, true);
            current = self.surveyor.static_field(&resolved, caller, flags);
        } else {
            let mut info = FieldInfo::default();
            self.surveyor
                .asker
                .field_info(&resolved, caller, flags, &mut info);
            self.surveyor.class(info.struct_type);
        }
        self.replace(popped, 0);
        match flags {
            access_flag::GET if current.is_null() => _ = self.push_object(declared, false),
            access_flag::GET => _ = self.push_object(current, true),
            access_flag::ADDRESS => self.push(Operand::Other),
            _ => {}
        }
    }
}
