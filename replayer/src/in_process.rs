//! One side, loaded into this very process: for a debugger or a profiler.

use crate::batch::{check_version, job};
use crate::lending::{Borrower, Facts};
use crate::marks::{self, ContextMarks, Poll};
use crate::outcome::Replayed;
use crate::protocol::Setup;
use crate::selection::Item;
use crate::side::{Resolved, Side};
use crate::worker::{Compiler, Surroundings};
use anyhow::{Result, bail, ensure};
use jit_ee::Target;
use jit_ee::output::Outcome;
use std::time::Duration;

/// For the compiles, in workers, that find out which no-inline marks the JIT has.
const POLL_TIMEOUT: Duration = Duration::from_secs(10);

/// Its crash is this process's, and what it prints goes straight out. A library can be loaded with
/// only one set of options.
pub struct InProcess<'a> {
    side: &'a Side,
    loaded: Option<(Setup, Compiler)>,
    facts: Facts,
}

struct Local<'a> {
    item: &'a Item<'a>,
    facts: &'a Facts,
}

impl Surroundings for Local<'_> {
    fn borrow(&self, key: &[u8], _: Borrower) -> Option<Vec<u8>> {
        self.facts.lend(self.item, key).ok()?
    }

    /// Stops where a debugger can see the JIT's stack.
    fn assertion_failed(&self, detail: String) {
        eprintln!("assertion failed: {detail}");
        std::process::abort();
    }
}

impl<'a> InProcess<'a> {
    pub fn new(side: &'a Side) -> Self {
        InProcess {
            side,
            loaded: None,
            facts: Facts::default(),
        }
    }

    fn marks(
        facts: &Facts,
        item: &Item,
        resolved: &Resolved,
        target: Target,
    ) -> Result<ContextMarks> {
        let sees_any = |&jit: &u8| marks::seen(&item.context.record, jit).next().is_some();
        let Some(jit) = resolved.foreign_marks().filter(sees_any) else {
            return Ok(ContextMarks::default());
        };
        let poll = Poll {
            sample: item,
            resolved,
            target,
            facts,
            jobs: 1,
            timeout: POLL_TIMEOUT,
        };
        Ok(poll.run(&[item.position])?.apply(item, jit))
    }

    pub fn compile(&mut self, item: &Item, target: Target) -> Result<Outcome> {
        let resolved = self.side.resolve(&item.process, target)?;
        ensure!(
            resolved.setup.hosted.is_none(),
            "the JIT of a single-file app runs only in that app; `spmi replay --id` can use it"
        );
        let (setup, compiler) = match &mut self.loaded {
            Some(loaded) => loaded,
            unloaded => unloaded.insert((resolved.setup.clone(), Compiler::load(&resolved.setup)?)),
        };
        ensure!(
            *setup == resolved.setup,
            "these contexts were recorded with different JITs or options; select fewer"
        );
        check_version(compiler.jit.guid, &resolved, item)?;
        compiler.read.check(self.side.spec.options.keys())?;
        let marks = Self::marks(&self.facts, item, &resolved, target)?;
        let surroundings = Local {
            item,
            facts: &self.facts,
        };
        let result = compiler.compile(
            job(item, self.side, &resolved, target, &marks),
            &surroundings,
        );
        jit_platform::memory::flush_streams();
        if let Some(damage) = &result.damage {
            bail!("{} is damaged: {damage}", item.context.header.id);
        }
        Ok(Replayed::new(result, &marks).outcome)
    }
}
