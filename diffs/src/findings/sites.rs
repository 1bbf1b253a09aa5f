//! The costly places in machine code: calls by what they go to, and branches to the helper that
//! throws for an index out of range.

use jit_ee::record::Named;
use jit_ee::{ClassHandle, MethodHandle, Version, method_flag};

use super::calls::{CallSite, Value};
use super::facts::Facts;
use crate::isa::Flow;
use crate::machine::Machine;
use crate::score::Graph;

/// Where a delegate keeps the address of its code.
const DELEGATE_TARGET_OFFSET: i32 = 0x18;

/// What the machine code itself tells of a site. `None` is a class that is not a constant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cost {
    /// Of an object, an array or a box.
    Allocation(Option<ClassHandle>),
    Box(Option<ClassHandle>),
    BoundsCheck,
    /// Through an interface's cell, with the method if the cell is a constant.
    InterfaceCall(Option<MethodHandle>),
    /// Through memory: a method table's slot, or a delegate.
    IndirectCall {
        offset: i32,
        chunk: Option<i32>,
    },
    GenericVirtualCall,
    Cast(Option<ClassHandle>),
    /// A store into an array of references, which checks the element's class.
    ArrayStore,
    GenericLookup(Option<Named>),
    ClassInit(Option<ClassHandle>),
    DirectCall(MethodHandle),
}

pub struct Site {
    /// The index of the instruction.
    pub index: usize,
    pub cost: Cost,
    /// The header of that loop.
    pub innermost_loop: Option<usize>,
}

pub struct Sites<'a> {
    pub facts: &'a Facts,
    pub machine: &'a Machine<'a>,
    pub graph: &'a Graph,
    pub version: Version,
}

impl Sites<'_> {
    /// In the order of the code, without those on paths that only throw.
    pub fn find(&self, calls: &[CallSite]) -> Vec<Site> {
        let throws = self.throwing_blocks(calls);
        let mut sites = self.bounds_checks(calls);
        let costly = |call: &CallSite| Some(self.site(call.index, self.cost_of(call)?));
        sites.extend(calls.iter().filter_map(costly));
        sites.retain(|site| !throws[self.graph.block_of(site.index)]);
        sites.sort_by_key(|site| site.index);
        sites
    }

    fn site(&self, index: usize, cost: Cost) -> Site {
        Site {
            index,
            cost,
            innermost_loop: self.graph.loops_of(self.graph.block_of(index)).next(),
        }
    }

    fn meaning(&self, value: Value) -> Option<(&'static str, Named)> {
        self.facts.addresses.get(&value.address()?).copied()
    }

    /// Without its `CORINFO_HELP_`.
    fn helper(&self, call: &CallSite) -> Option<&'static str> {
        match self.meaning(call.target)? {
            (_, Named::Helper(helper)) => helper.name(self.version),
            _ => None,
        }
    }

    fn throwing_blocks(&self, calls: &[CallSite]) -> Vec<bool> {
        let blocks = &self.graph.blocks;
        let mut throws: Vec<bool> = blocks.iter().map(|block| block.traps).collect();
        for call in calls {
            let never_returns = self.helper(call).is_some_and(|name| {
                name.contains("THROW") || ["RNGCHKFAIL", "OVERFLOW", "FAIL_FAST"].contains(&name)
            });
            throws[self.graph.block_of(call.index)] |= never_returns;
        }
        for &number in self.graph.order.iter().rev() {
            let successors = &blocks[number].successors;
            throws[number] |= !successors.is_empty() && successors.iter().all(|&to| throws[to]);
        }
        throws
    }

    fn bounds_checks(&self, calls: &[CallSite]) -> Vec<Site> {
        let blocks = &self.graph.blocks;
        let mut sites = Vec::new();
        for call in calls
            .iter()
            .filter(|it| self.helper(it) == Some("RNGCHKFAIL"))
        {
            for &from in &blocks[self.graph.block_of(call.index)].predecessors {
                let index = blocks[from].instructions.end - 1;
                if matches!(self.machine.instructions[index].flow, Flow::Branch(_)) {
                    sites.push(self.site(index, Cost::BoundsCheck));
                }
            }
        }
        sites
    }

    fn cost_of(&self, call: &CallSite) -> Option<Cost> {
        if let Some(helper) = self.helper(call) {
            return self.cost_of_helper(helper, call);
        }
        match (call.target, self.meaning(call.target)) {
            (_, Some(("dispatch ", Named::Method(method)))) => {
                Some(Cost::InterfaceCall(Some(method)))
            }
            (_, Some((_, Named::Method(method)))) => {
                let is_native = self.facts.has_flag(method, method_flag::PINVOKE);
                (!is_native).then_some(Cost::DirectCall(method))
            }
            (Value::DispatchStub, _) => Some(Cost::InterfaceCall(None)),
            (Value::Loaded { offset, chunk }, _) => {
                let mut methods = self.facts.callees.keys();
                let is_known = methods.any(|&it| is_called_through(self.facts, it, offset, chunk));
                is_known.then_some(Cost::IndirectCall { offset, chunk })
            }
            _ => None,
        }
    }

    fn cost_of_helper(&self, helper: &str, call: &CallSite) -> Option<Cost> {
        let [first, second] = call.arguments.map(|value| Some(self.meaning(value)?.1));
        // In .NET 8 these take a module's statics, which every class of the module shares.
        let takes_a_module = helper.starts_with("GETSHARED_") || helper.contains("_SHARED_");
        let class = match first {
            Some(Named::Class(class)) if !takes_a_module => Some(class),
            _ => None,
        };
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| helper.starts_with(prefix));
        let runs_constructor = helper.contains("STATIC_BASE") && !helper.contains("NOCTOR");
        Some(match helper {
            _ if starts(&["BOX"]) => Cost::Box(class),
            _ if starts(&["NEW", "ALLOC_CONTINUATION"]) => Cost::Allocation(class),
            _ if starts(&["CHKCAST", "ISINSTANCEOF", "UNBOX"]) => Cost::Cast(class),
            "ARRADDR_ST" | "LDELEMA_REF" => Cost::ArrayStore,
            "VIRTUAL_FUNC_PTR" | "GVMLOOKUP_FOR_SLOT" => Cost::GenericVirtualCall,
            "INTERFACEDISPATCH_FOR_SLOT" | "INTERFACELOOKUP_FOR_SLOT" => Cost::InterfaceCall(None),
            _ if starts(&["RUNTIMEHANDLE_"]) => Cost::GenericLookup(second),
            _ if runs_constructor || starts(&["INITCLASS", "INITINSTCLASS", "CLASSINIT"]) => {
                Cost::ClassInit(class)
            }
            _ => return None,
        })
    }
}

/// Whether a call to a method would load its target from this offset. The load of the chunk may
/// be out of sight.
pub fn is_called_through(
    facts: &Facts,
    method: MethodHandle,
    offset: i32,
    chunk: Option<i32>,
) -> bool {
    if facts.has_flag(method, method_flag::DELEGATE_INVOKE) {
        return offset == DELEGATE_TARGET_OFFSET;
    }
    let slot = facts.vtable_slots.get(&method);
    slot.is_some_and(|slot| slot.1 == offset && chunk.is_none_or(|chunk| chunk == slot.0))
}
