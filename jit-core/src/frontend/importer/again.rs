//! Importing a call again, when a pass has found its target.

use super::state::{Importer, KeptSite, Shared};
use crate::frontend::emitter::Emitter;
use crate::frontend::operand::{Fact, Operand};
use crate::frontend::scope::{InlineeContext, Scope};
use crate::frontend::struct_value::{Hold, StructValue};
use crate::ir::{DirectCall, KnownTarget, Location, SiteId, Value};
use crate::metrics::Metric;

/// See `Inliner::call_directly` in the passes.
pub fn import_again(
    code: &mut Emitter,
    shared: &mut Shared,
    site: SiteId,
    target: KnownTarget,
    args: &[Value],
) -> Option<DirectCall> {
    let KeptSite {
        mut site,
        caller,
        caller_context,
        chain,
        is_in_loop,
    } = shared.sites[site].clone();
    for (operand, &value) in site.this.iter_mut().chain(&mut site.args).zip(args) {
        *operand = match &*operand {
            // What was known of a type names a value that may be gone.
            Operand::Scalar(_, Fact::Type { .. }) => value.into(),
            Operand::Scalar(_, fact) => Operand::Scalar(value, *fact),
            Operand::Struct(old) => Operand::Struct(StructValue::new(
                Location::known(value),
                &old.layout,
                Hold::Owned,
            )),
        };
    }
    let inlinee = (chain.len() > 1).then(InlineeContext::default);
    let scope = Scope::new(code.compilation(), &caller, caller_context, inlinee);
    shared.is_late = true;
    shared.chain = chain.into_vec();
    let inlined = shared.inlined.len();
    let checkpoint = code.checkpoint();
    let mut importer = Importer::new(code, shared, scope);
    importer.called_in_loop = is_in_loop;
    let Ok(Some(result)) = importer.call_known_target(site, target) else {
        shared.inlined.truncate(inlined);
        code.roll_back(checkpoint);
        return None;
    };
    code.count(Metric::DevirtualizedCall, 1);
    Some(match result {
        None => DirectCall::Void,
        Some(Operand::Scalar(value, _)) => DirectCall::Scalar(value),
        Some(Operand::Struct(value)) => {
            DirectCall::Struct(value.layout.class.0, code.owned(&value).at().address)
        }
    })
}
