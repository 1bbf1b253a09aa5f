//! Finding the IL instruction that a site came from.
//!
//! The JIT's map gives a site's statement, and that is not enough for a source line. An inlinee
//! that is a single expression has no statement of its own, and optimisations move code out of its
//! statement. So each site is matched with an instruction that can cause it: first within the
//! stretch that the map gives, then within the whole statement, then as near as there is one.

use jit_ee::record::Named;
use jit_ee::{CallKind, ClassHandle, MethodHandle};
use jit_il::{Il, Primitive};

use super::facts::{Facts, Resolved};
use super::inlined::{Inlined, Position};
use super::sites::{Cost, Site, is_called_through};

/// The indexers that the JIT expands itself, each with a bounds check.
const INDEXERS: [&str; 5] = ["get_Item", "get_Chars", "Get", "Set", "Address"];

#[derive(Clone, Copy)]
pub struct Origin {
    pub position: Position,
    /// What the instruction's token stood for, if it has one.
    pub token: Resolved,
}

pub struct Matcher<'a> {
    pub facts: &'a Facts,
    pub inlined: &'a Inlined<'a>,
}

/// Where a site's origin is looked for, from the narrowest to the widest.
#[derive(Clone, Copy)]
enum Scope {
    Stretch,
    Statement,
    Method,
}

impl Matcher<'_> {
    /// For each site, its origin if one was found.
    pub fn origins(&self, sites: &[Site]) -> Vec<Option<Origin>> {
        // While IL is missing, a far match is more likely a namesake of the true origin.
        let scopes: &[Scope] = if !self.inlined.is_whole {
            &[Scope::Stretch]
        } else if self.inlined.frames.iter().any(Option::is_none) {
            &[Scope::Stretch, Scope::Statement]
        } else {
            &[Scope::Stretch, Scope::Statement, Scope::Method]
        };
        let mut origins = vec![None; sites.len()];
        // One instruction causes a site in each copy of its loop.
        let mut taken = Vec::new();
        for &scope in scopes {
            for (site, origin) in sites.iter().zip(&mut origins) {
                if origin.is_some() {
                    continue;
                }
                let claim = |it: &Origin| (it.position, site.cost, site.innermost_loop);
                let fitting = self.candidates(site, sites, scope);
                let free = fitting.iter().find(|it| !taken.contains(&claim(it)));
                *origin = free.or(fitting.first()).copied();
                taken.extend(origin.as_ref().map(claim));
            }
        }
        origins
    }

    /// The instructions that can have caused a site, the likeliest first.
    fn candidates(&self, site: &Site, sites: &[Site], scope: Scope) -> Vec<Origin> {
        let inlined = self.inlined;
        let start = inlined.statement_of[site.index];
        let range = match (scope, start) {
            (Scope::Stretch, Some(start)) => inlined.stretch(start),
            (Scope::Statement, Some(start)) => inlined.whole_statement(start),
            (Scope::Method, _) => 0..inlined.operations.len(),
            (_, None) => 0..0,
        };
        let mut fitting: Vec<Origin> = range.filter_map(|it| self.fit(site.cost, it)).collect();
        fitting.sort_by_key(|it| it.position.abs_diff(start.unwrap_or(0)));

        let is_alike = |other: &&Site| {
            other.cost == site.cost
                && other.innermost_loop == site.innermost_loop
                && inlined.statement_of[other.index] == start
        };
        if site.cost == Cost::BoundsCheck && sites.iter().filter(is_alike).count() < fitting.len() {
            fitting.sort_by_cached_key(|it| inlined.is_indexed_by_its_loop(it.position));
        }
        fitting
    }

    /// The instruction at a position as an origin, if it can cause this cost.
    fn fit(&self, cost: Cost, position: Position) -> Option<Origin> {
        let operation = &self.inlined.operations[position];
        let il = operation.il;
        let origin = |token| Origin { position, token };
        let is_plain_fit = match cost {
            Cost::BoundsCheck => matches!(
                il,
                Il::LdElem(_)
                    | Il::StElem(_)
                    | Il::LdElemA(_)
                    | Il::LdElemAny(_)
                    | Il::StElemAny(_)
            ),
            Cost::ArrayStore => matches!(
                il,
                Il::StElem(Primitive::Ref) | Il::StElemAny(_) | Il::LdElemA(_)
            ),
            _ => false,
        };
        if is_plain_fit {
            return Some(origin(Resolved::default()));
        }
        let mut meanings = self
            .inlined
            .resolve(position, token_of(il)?)
            .iter()
            .copied();
        let found =
            meanings.find(|&token| self.token_fits(cost, il, operation.is_inlined_call, token));
        found.map(origin)
    }

    fn token_fits(&self, cost: Cost, il: Il, is_inlined: bool, token: Resolved) -> bool {
        let facts = self.facts;
        let is_class = |class: Option<ClassHandle>| class.is_none_or(|it| it == token.class);
        let is_call = matches!(il, Il::Call(_) | Il::CallVirt(_) | Il::NewObj(_));
        let is_box = matches!(il, Il::Box(_) | Il::Constrained(_))
            && facts.value_classes.contains(&token.class);
        let is_virtual = |kind: CallKind| {
            let callee = facts.callees.get(&token.method);
            matches!(il, Il::CallVirt(_) | Il::LdVirtFtn(_))
                && callee.is_some_and(|it| it.kind == kind)
        };
        match cost {
            Cost::Box(class) => is_box && is_class(class),
            Cost::Allocation(class) => {
                let is_object =
                    matches!(il, Il::NewObj(_)) && !facts.value_classes.contains(&token.class);
                (is_box || is_object || matches!(il, Il::NewArr(_))) && is_class(class)
            }
            Cost::BoundsCheck => {
                is_call && !is_inlined && INDEXERS.contains(&facts.member_name(token.method))
            }
            Cost::InterfaceCall(Some(method)) => {
                matches!(il, Il::CallVirt(_)) && method == token.method
            }
            Cost::InterfaceCall(None) => is_virtual(CallKind::VIRTUAL_STUB),
            Cost::IndirectCall { offset, chunk } => {
                is_call && is_called_through(facts, token.method, offset, chunk)
            }
            Cost::GenericVirtualCall => is_virtual(CallKind::VIRTUAL_LDVIRTFTN),
            Cost::Cast(class) => {
                let is_cast = matches!(
                    il,
                    Il::CastClass(_) | Il::IsInst(_) | Il::Unbox(_) | Il::UnboxAny(_)
                );
                is_cast && is_class(class)
            }
            Cost::ArrayStore => false,
            Cost::GenericLookup(Some(Named::Class(class))) => {
                class == token.class && !is_instance_field(il)
            }
            Cost::GenericLookup(Some(Named::Method(method))) => method == token.method,
            Cost::GenericLookup(_) => {
                let names = [token.class.0, token.method.0].map(|handle| facts.name(handle));
                !is_instance_field(il) && names.iter().any(|name| name.contains("__Canon"))
            }
            Cost::ClassInit(class) => {
                let field = facts.fields.get(&token.field);
                let is_guarded_static = field.is_some_and(|field| field.needs_helper);
                is_guarded_static && is_class(class) || is_call && class == Some(token.class)
            }
            Cost::DirectCall(method) => is_call && !is_inlined && self.may_call(il, token, method),
        }
    }

    /// The JIT may have found the override, or the entry that takes an unboxed value.
    fn may_call(&self, il: Il, token: Resolved, method: MethodHandle) -> bool {
        let facts = self.facts;
        let may_be_replaced = matches!(il, Il::CallVirt(_)) || !facts.callees.contains_key(&method);
        method == token.method || may_be_replaced && facts.are_namesakes(method, token.method)
    }
}

pub fn is_instance_field(il: Il) -> bool {
    matches!(il, Il::LdFld(_) | Il::LdFldA(_) | Il::StFld(_))
}

pub fn token_of(il: Il) -> Option<u32> {
    match il {
        Il::Call(token)
        | Il::CallVirt(token)
        | Il::NewObj(token)
        | Il::NewArr(token)
        | Il::Box(token)
        | Il::Constrained(token)
        | Il::Unbox(token)
        | Il::UnboxAny(token)
        | Il::CastClass(token)
        | Il::IsInst(token)
        | Il::LdFld(token)
        | Il::LdFldA(token)
        | Il::StFld(token)
        | Il::LdSFld(token)
        | Il::LdSFldA(token)
        | Il::StSFld(token)
        | Il::LdToken(token)
        | Il::LdFtn(token)
        | Il::LdVirtFtn(token) => Some(token),
        _ => None,
    }
}
