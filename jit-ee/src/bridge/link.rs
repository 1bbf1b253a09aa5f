//! From a description to the form of each of its calls.

use super::adapter::{Adapter, Misfit, patchpoint_layout};
use super::allocator::Allocator;
use super::arguments;
use super::mapping::Mapping;
use super::new_call::NewCall;
use super::numbers::Renumbering;
use crate::calls::{Call, Class, MAX_SLOTS};
use crate::codec::irregular::PatchpointLayout;
use crate::description::{CallKind, Description, Direction, Signature};
use crate::model::{Enumeration, Row, Struct};

/// How one slot is served.
#[derive(Debug)]
pub enum Form {
    Same(Call),
    Adapted(Adapter),
    New(NewCall),
    /// It is passed on while a program runs, and cannot be replayed.
    Unsupported {
        name: String,
        why: String,
    },
}

impl Form {
    /// The row of the table, if it has one.
    pub fn call(&self) -> Option<Call> {
        match self {
            Form::Same(call) => Some(*call),
            Form::Adapted(adapter) => Some(adapter.call),
            Form::New(_) | Form::Unsupported { .. } => None,
        }
    }
}

/// What it takes to serve an interface.
#[derive(Debug)]
pub(crate) struct Linked {
    /// By slot.
    pub forms: Vec<Form>,
    /// For `CORINFO_METHOD_INFO`, if it differs from ours.
    pub root: Option<Mapping>,
    pub allocator: Allocator,
    pub patchpoints: PatchpointLayout,
}

impl Linked {
    pub(crate) fn new(description: &Description) -> Result<Linked, String> {
        let calls = &description.calls;
        if calls.len() > MAX_SLOTS {
            return Err(format!("it has over {MAX_SLOTS} calls"));
        }
        let results = Enumeration::named("JitResult").expect("it has a spelling");
        if Renumbering::of(results, description).is_some() {
            return Err("CorJitResult has other numbers, which needs a newer spmi".into());
        }
        let allocator = Allocator::of(description).ok_or(
            "AllocMemArgs has neither three blocks nor a list of chunks, which needs a newer spmi",
        )?;
        let method = Struct::named("MethodInfo").expect("it has a spelling");
        let mut forms = Vec::new();
        for (slot, signature) in calls.iter().enumerate() {
            let name = &signature.name;
            if calls[..slot].iter().any(|other| other.name == *name) {
                return Err(format!("the call {name} has two slots"));
            }
            let form = form(signature, description);
            forms.push(form.map_err(|why| {
                format!("{name} cannot be passed on, as {why}; use a pointer there")
            })?);
        }
        check_gc_layout(&mut forms);
        Ok(Linked {
            forms,
            root: Mapping::of(method, description)?,
            allocator,
            patchpoints: patchpoint_layout(description).unwrap_or(PatchpointLayout::NET10),
        })
    }
}

/// The rows that a call may be, the newest first.
fn rows(signature: &Signature, description: &Description) -> Vec<Call> {
    let layout = patchpoint_layout(description);
    let has_layout = |call: &Call| match call {
        Call::getOSRInfo => layout == Some(PatchpointLayout::NET10),
        Call::getOSRInfo_9 | Call::setPatchpointInfo_9 => layout == Some(PatchpointLayout::NET9),
        Call::setPatchpointInfo => layout != Some(PatchpointLayout::NET9),
        _ => true,
    };
    let named = Call::all().filter(|call| call.name() == signature.name);
    named.filter(has_layout).collect()
}

/// Fails for a call that could not even be passed on.
fn form(signature: &Signature, description: &Description) -> Result<Form, String> {
    arguments::check_can_pass_on(signature, description)?;
    let unsupported = |why: String| Form::Unsupported {
        name: signature.name.clone(),
        why,
    };
    let rows = rows(signature, description);
    let mut adapters = Vec::new();
    for &call in &rows {
        match Adapter::new(call, signature, description) {
            Ok(adapter) => adapters.push(adapter),
            Err(Misfit::Differs) => {}
            Err(Misfit::Unsupported(why)) => return Ok(unsupported(why)),
        }
    }
    let likeness = |it: &Adapter| (!it.has_our_layouts(), it.has_unknown_inputs());
    if let Some(adapter) = adapters.into_iter().min_by_key(likeness) {
        return Ok(match adapter.changes_nothing() {
            true => Form::Same(adapter.call),
            false => Form::Adapted(adapter),
        });
    }
    let signature = match rows.first() {
        Some(call) if matches!(call.class(), Class::Output | Class::Computed) => {
            let why = "its parameters have changed, which needs a newer spmi";
            return Ok(unsupported(why.into()));
        }
        Some(&call) => with_hints_of_row(signature, call),
        None => signature.clone(),
    };
    let locations = arguments::locate(&signature, description);
    let call = locations.and_then(|locations| NewCall::new(&signature, &locations, description));
    Ok(call.map_or_else(unsupported, Form::New))
}

/// A call that no longer fits its row is still of the same kind. If only a struct has changed, its
/// pointers also go the same way.
fn with_hints_of_row(signature: &Signature, call: Call) -> Signature {
    let mut signature = signature.clone();
    let kind = match call.class() {
        Class::Fact => Some(CallKind::Fact),
        Class::Notice if signature.result.is_void() => Some(CallKind::Notice),
        _ => None,
    };
    signature.kind = signature.kind.or(kind);
    let row = Row::of(call).parameters;
    let mut pairs = row.iter().zip(&signature.parameters);
    let is_alike = pairs.all(|(ours, theirs)| ours.1.fits(&theirs.ty));
    if is_alike && row.len() == signature.parameters.len() {
        for ((_, ours, _), theirs) in row.iter().zip(&mut signature.parameters) {
            let direction = match ours.is_mutable {
                true => Direction::Out,
                false => Direction::In,
            };
            if ours.pointers > 0 {
                theirs.hint.direction.get_or_insert(direction);
            }
        }
    }
    signature
}

/// The extent of the buffer of `getClassGClayout` comes from other calls.
fn check_gc_layout(forms: &mut [Form]) {
    let sizes = [
        Call::isValueClass,
        Call::getClassSize,
        Call::getHeapClassSize,
    ];
    let is_served = |call: &Call| forms.iter().any(|form| form.call() == Some(*call));
    let Some(lacking) = sizes.into_iter().find(|call| !is_served(call)) else {
        return;
    };
    let call = Call::getClassGClayout;
    for form in forms.iter_mut().filter(|form| form.call() == Some(call)) {
        *form = Form::Unsupported {
            name: call.name().into(),
            why: format!("the extent of its buffer needs {}", lacking.name()),
        };
    }
}
