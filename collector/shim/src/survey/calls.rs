//! The instructions that name a method. Each is covered both ways: as a call to emit, and as a
//! callee to inline.

use super::body::{Callee, Site, Use};
use super::members::{is_reference, is_type_desc};
use super::walk::{Operand, Walk};
use jit_ee::*;

const CALL_FLAGS: u32 = call_flag::ALLOWINSTPARAM | call_flag::SECURITYCHECKS;
const POINTER_FLAGS: u32 = call_flag::LDFTN | call_flag::SECURITYCHECKS;

impl Walk<'_, '_> {
    fn call_info(&mut self, token: &ResolvedToken, flags: u32) -> CallInfo {
        let constraint = self.constraint.take();
        let caller = self.body.callee.method;
        let mut info = CallInfo::default();
        self.surveyor.method(token.method);
        self.surveyor
            .asker
            .call_info(token, constraint.as_ref(), caller, flags, &mut info);
        self.surveyor.method(info.method);
        self.surveyor.signature(&info.sig);
        if let Some(constraint) = constraint.filter(|_| info.this_transform == ThisTransform::BOX) {
            self.boxing(&constraint);
        }
        info
    }

    /// What it takes to emit the call, if it is not inlined.
    fn emitted(&mut self, token: &ResolvedToken, info: &CallInfo) {
        match info.kind {
            CallKind::CALL => self.surveyor.entry_point(info.method),
            CallKind::VIRTUAL_VTABLE => {
                self.surveyor
                    .asker
                    .vtable_offset(info.method, &mut 0, &mut 0, &mut false)
            }
            CallKind::VIRTUAL_LDVIRTFTN => {
                self.embed(token, false);
                self.embed(token, true);
            }
            _ => {}
        }
        if info.class_flags & class_flag::ARRAY != 0 {
            self.surveyor.asker.array_intrinsic(info.method);
        }
        if info.sig.has_type_arg() {
            self.generic_context(token, info);
        }
        let mut at_site = SigInfo::default();
        let context = self.body.callee.context;
        if info.sig.is_vararg() {
            self.surveyor
                .asker
                .find_call_site_sig(self.scope, token.token, context, &mut at_site);
        }
    }

    /// The hidden argument of a call to shared code.
    fn generic_context(&mut self, token: &ResolvedToken, info: &CallInfo) {
        let exact_method = info.context_handle.as_method();
        if info.exact_context_needs_runtime_lookup {
            self.embed(token, exact_method.is_none());
        } else if let Some(method) = exact_method {
            self.surveyor
                .asker
                .embed_method(method, &mut Address::default());
        } else if let Some(class) = info.context_handle.as_class() {
            self.surveyor.class(class);
        }
    }

    /// Pops `count` arguments, and notes that they are the callee's from `first` on.
    fn pass(&mut self, site: u32, first: u16, count: u16) -> Vec<Operand> {
        let mut arguments: Vec<Operand> = (0..count).map(|_| self.pop()).collect();
        arguments.reverse();
        for (index, &argument) in (first..).zip(&arguments) {
            self.add_use(argument, Use::Argument { site, index });
        }
        arguments
    }

    fn site(&mut self, info: &CallInfo) -> u32 {
        self.add_site(Site {
            il_offset: self.il_offset,
            callee: Callee {
                method: info.method,
                context: info.context_handle,
            },
            is_virtual: matches!(info.kind, CallKind::VIRTUAL_STUB | CallKind::VIRTUAL_VTABLE),
            result: None,
        })
    }

    pub(super) fn call(&mut self, token: u32, is_callvirt: bool) {
        let resolved = self.resolve(token, TokenKind::METHOD);
        let constraint = self.constraint;
        let flags = CALL_FLAGS | if is_callvirt { call_flag::CALLVIRT } else { 0 };
        let info = self.call_info(&resolved, flags);
        self.emitted(&resolved, &info);
        if std::mem::take(&mut self.has_tail_prefix) {
            let is_direct = matches!(info.kind, CallKind::CALL | CallKind::CODE_POINTER);
            let exact = if is_direct {
                info.method
            } else {
                MethodHandle::NULL
            };
            self.surveyor
                .asker
                .can_tail_call(self.body.callee.method, info.method, exact, true);
        }
        let site = self.site(&info);
        let count = info.sig.num_args + u16::from(info.sig.has_implicit_this());
        let arguments = self.pass(site, 0, count);
        if let Some(constraint) = constraint.filter(|_| self.body.sites[site as usize].is_virtual) {
            // The receiver is a pointer to a value of the constraint's class.
            self.push_object(constraint.class, info.this_transform == ThisTransform::BOX);
            self.pass(site, 0, 1);
        }
        if info.method_flags & method_flag::INTRINSIC != 0 && self.intrinsic_call(&info, &arguments)
        {
            return;
        }
        let direct_site = self.direct_site(site, &arguments);
        if is_reference(info.sig.return_type()) {
            let result = self.push_object(info.sig.ret_type_sig_class, false);
            let approximate = self.surveyor.approximate_result(info.method);
            self.may_also_be(result, approximate);
            for site in [site].into_iter().chain(direct_site) {
                self.body.sites[site as usize].result = result;
            }
        } else if info.sig.return_type() != CorInfoType::VOID {
            self.push(Operand::Other);
        }
    }

    /// Adds a site for the target of a virtual call, if the receiver's own class decides it. The
    /// classes of the other arguments then reach that target.
    fn direct_site(&mut self, site: u32, arguments: &[Operand]) -> Option<u32> {
        let Site {
            callee,
            is_virtual: true,
            ..
        } = self.body.sites[site as usize]
        else {
            return None;
        };
        let &Operand::Reference(receiver) = arguments.first()? else {
            return None;
        };
        let known = self.body.places[receiver as usize].origin?;
        let callee = self.surveyor.devirtualize(callee, known)?;
        let site = self.add_site(Site {
            il_offset: self.il_offset,
            callee,
            is_virtual: false,
            result: None,
        });
        for (index, &argument) in (0..).zip(arguments) {
            self.add_use(argument, Use::Argument { site, index });
        }
        Some(site)
    }

    /// Follows the intrinsics that JITs fold by asking about classes. True if it pushed the result.
    fn intrinsic_call(&mut self, info: &CallInfo, arguments: &[Operand]) -> bool {
        let instantiation = self.surveyor.asker.instantiation(&info.sig);
        match (
            self.surveyor.asker.metadata_names(info.method).as_str(),
            arguments,
        ) {
            ("GetTypeFromHandle", &[handle @ Operand::Type(_)]) => {
                self.push(handle);
                return true;
            }
            ("GetType", &[Operand::Reference(place)]) => {
                self.push(Operand::TypeOf(place));
                return true;
            }
            (
                _,
                &[Operand::TypeOf(place), Operand::Type(class)]
                | &[Operand::Type(class), Operand::TypeOf(place)],
            ) => {
                self.add_use(
                    Operand::Reference(place),
                    Use::Cast {
                        to: class,
                        result: None,
                    },
                );
            }
            (_, &[Operand::Type(first), Operand::Type(second)]) => {
                self.surveyor.cast(first, second);
                self.surveyor.cast(second, first);
            }
            ("GetGenericTypeDefinition", &[Operand::Type(class)])
                if !is_type_desc(class)
                    && self.surveyor.asker.is_generic_type(class) == TypeCompare::MUST =>
            {
                self.surveyor.asker.type_definition(class);
            }
            ("get_Default", []) if instantiation.len() == 1 => {
                let declared = info.sig.ret_type_sig_class;
                let asker = &mut self.surveyor.asker;
                let ordering = asker.default_comparer_class(instantiation[0]);
                let equality = asker.default_equality_comparer_class(instantiation[0]);
                let fits = |class: &ClassHandle| {
                    !class.is_null()
                        && asker.compare_for_cast(*class, declared) == TypeCompare::MUST
                };
                if let Some(comparer) = [equality, ordering].into_iter().find(fits) {
                    self.surveyor.pair(declared, comparer);
                    self.push_object(comparer, true);
                    return true;
                }
            }
            _ => {}
        }
        false
    }

    pub(super) fn new_object(&mut self, token: u32) {
        let resolved = self.resolve(token, TokenKind::NEWOBJ);
        let info = self.call_info(&resolved, CALL_FLAGS);
        self.emitted(&resolved, &info);
        let site = self.site(&info);
        let arguments = self.pass(site, 1, info.sig.num_args);
        if info.class_flags & class_flag::VALUECLASS != 0 {
            return self.push(Operand::Other);
        }
        self.embed(&resolved, true);
        self.surveyor.allocation(resolved.class);
        if let [_, Operand::Function(target)] = arguments[..]
            && info.class_flags & class_flag::DELEGATE != 0
        {
            self.delegate(info.method, resolved.class, target);
        }
        if let Some(object) = self.push_object(resolved.class, true) {
            self.add_use(Operand::Reference(object), Use::Argument { site, index: 0 });
        }
    }

    fn delegate(&mut self, constructor: MethodHandle, class: ClassHandle, target: MethodHandle) {
        let mut arguments = DelegateCtorArgs {
            method: Address(self.body.callee.method.0),
            ..DelegateCtorArgs::default()
        };
        let faster =
            self.surveyor
                .asker
                .delegate_constructor(constructor, class, target, &mut arguments);
        if !faster.is_null() && faster != constructor {
            self.surveyor.method(faster);
            self.surveyor.entry_point(faster);
            let callee = Callee {
                method: faster,
                context: ContextHandle::of_method(faster),
            };
            self.add_site(Site {
                il_offset: self.il_offset,
                callee,
                is_virtual: false,
                result: None,
            });
        }
    }

    pub(super) fn function_pointer(&mut self, token: u32, is_virtual: bool) {
        let resolved = self.resolve(token, TokenKind::METHOD);
        let flags = POINTER_FLAGS | if is_virtual { call_flag::CALLVIRT } else { 0 };
        let info = self.call_info(&resolved, flags);
        if info.kind == CallKind::CALL {
            for is_unsafe in [false, true] {
                self.surveyor.asker.fixed_entry_point(
                    info.method,
                    is_unsafe,
                    &mut ConstLookup::default(),
                );
            }
        } else if is_virtual {
            self.embed(&resolved, false);
            self.embed(&resolved, true);
        }
        self.replace(usize::from(is_virtual), 0);
        self.push(if info.kind == CallKind::CALL {
            Operand::Function(info.method)
        } else {
            Operand::Other
        });
    }

    pub(super) fn indirect_call(&mut self, token: u32) {
        let mut sig = SigInfo::default();
        self.surveyor
            .asker
            .find_sig(self.scope, token, self.body.callee.context, &mut sig);
        self.surveyor.signature(&sig);
        let popped = usize::from(sig.num_args) + usize::from(sig.has_implicit_this()) + 1;
        self.replace(popped, usize::from(sig.return_type() != CorInfoType::VOID));
        self.has_tail_prefix = false;
    }
}
