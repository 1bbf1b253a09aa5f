//! Importing a call again, when a pass has found its target.

use super::state::{Importer, KeptSite, Shared};
use crate::frontend::emitter::Emitter;
use crate::frontend::operand::{Fact, Operand};
use crate::frontend::scope::{InlineeContext, Scope};
use crate::ir::{DirectCall, KnownTarget, SiteId, Value};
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
    // What was known of the arguments may have named values that are gone.
    for (operand, &value) in site.this.iter_mut().chain(&mut site.args).zip(args) {
        let fact = match operand.fact() {
            Fact::Type { .. } => Fact::None,
            fact => fact,
        };
        *operand = Operand::Scalar(value, fact);
    }
    let inlinee = (chain.len() > 1).then(InlineeContext::default);
    let scope = Scope::new(code.compilation(), &caller, caller_context, inlinee);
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
    Some(DirectCall {
        result: result.and_then(|operand| operand.value().ok()),
    })
}
