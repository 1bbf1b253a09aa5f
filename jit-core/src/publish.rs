//! Between the back end and the runtime: what the code links to, and the finished method.

use jit_ee::{
    Address, EhClause, FuncKind, Helper, NativeVarInfo, OffsetMapping, RelocKind, VarLocType,
    alloc_flag, eh_flag, il_offset, jit_flag, source_type,
};

use rustc_hash::FxHashMap;

use crate::backend::{
    BackendHelper, Fragment, FragmentKind, Linker, MachineCode, Origin, Relocation,
    RelocationTarget, VariableHome, VariablePlace,
};
use crate::compilation::Compilation;
use crate::helpers::helper_callee;
use crate::ir::{Barrier, Callee, Clause, Function, HandlerKind, Region, Throw};
use crate::vm::{Output, OutputFragment, OutputRelocation, Runtime};

impl Linker for Runtime {
    fn helper(&self, helper: BackendHelper) -> Callee {
        helper_callee(
            self,
            match helper {
                BackendHelper::Throw(Throw::IndexOutOfRange) => Helper::RNGCHKFAIL,
                BackendHelper::Throw(Throw::Overflow) => Helper::OVERFLOW,
                BackendHelper::Throw(Throw::DivideByZero) => Helper::THROWDIVZERO,
                BackendHelper::Throw(Throw::NullReference) => Helper::THROWNULLREF,
                BackendHelper::Throw(Throw::ArgumentOutOfRange) => {
                    Helper::THROW_ARGUMENTOUTOFRANGEEXCEPTION
                }
                BackendHelper::WriteBarrier(Barrier::Heap) => Helper::ASSIGN_REF,
                BackendHelper::WriteBarrier(_) => Helper::CHECKED_ASSIGN_REF,
                BackendHelper::StopForGc => Helper::STOP_FOR_GC,
                BackendHelper::StackProbe => Helper::STACK_PROBE,
                BackendHelper::FailFast => Helper::FAIL_FAST,
                BackendHelper::ProfileEnter => Helper::PROF_FCN_ENTER,
                BackendHelper::ProfileLeave => Helper::PROF_FCN_LEAVE,
            },
        )
    }

    fn is_near(&self, address: u64) -> bool {
        self.get_reloc_type_hint(Address(address)) == RelocKind::REL32
    }
}

/// Gives the address of the code.
pub fn publish(compilation: &Compilation, function: &Function, code: &MachineCode) -> Address {
    let mut il_map = Vec::new();
    if compilation.flags().has(jit_flag::DEBUG_INFO) {
        let statement_starts = &function.contract().statement_starts;
        let entries = code.il_map.iter();
        il_map = entries
            .map(|&(offset, origin)| mapping(offset, origin, statement_starts))
            .collect();
    }
    let output = Output {
        code: &code.code,
        data: &code.data,
        alignment_flags: alignment_flags(code),
        relocations: code.relocations.iter().map(relocation).collect(),
        fragments: code.fragments.iter().map(fragment).collect(),
        il_map,
        variables: code.variables.iter().map(variable).collect(),
        clauses: native_clauses(code, function.clauses()),
        gc_info: &code.gc_info,
    };
    compilation
        .runtime()
        .publish(compilation.method().ftn, &output)
}

fn variable(home: &VariableHome) -> NativeVarInfo {
    let (location_type, location) = match home.place {
        VariablePlace::Register(number) => (VarLocType::REG, [number.into(), 0, 0, 0]),
        VariablePlace::Frame { base, offset } => {
            (VarLocType::STK, [base.into(), offset as u32, 0, 0])
        }
    };
    NativeVarInfo {
        start_offset: home.code.start,
        end_offset: home.code.end,
        var_number: home.number,
        location_type,
        location,
        ..NativeVarInfo::default()
    }
}

fn relocation(relocation: &Relocation) -> OutputRelocation {
    let (target, is_in_data) = match relocation.target {
        RelocationTarget::Address(address) => (address, false),
        RelocationTarget::Data(offset) => (offset.into(), true),
    };
    OutputRelocation {
        code_offset: relocation.offset,
        kind: RelocKind(relocation.kind),
        target,
        is_in_data,
        delta: relocation.delta,
    }
}

fn fragment(fragment: &Fragment) -> OutputFragment<'_> {
    let kind = match fragment.kind {
        FragmentKind::Root => FuncKind::ROOT,
        FragmentKind::Handler => FuncKind::HANDLER,
        FragmentKind::Filter => FuncKind::FILTER,
    };
    OutputFragment {
        kind,
        code: fragment.start..fragment.end,
        unwind_info: &fragment.unwind_info,
    }
}

fn alignment_flags(code: &MachineCode) -> u32 {
    let for_code = match code.code_alignment {
        32.. => alloc_flag::CODE_ALIGN_32,
        16.. => alloc_flag::CODE_ALIGN_16,
        _ => 0,
    };
    let for_data = match code.data_alignment {
        64.. => alloc_flag::DATA_ALIGN_64,
        32.. => alloc_flag::DATA_ALIGN_32,
        16.. => alloc_flag::DATA_ALIGN_16,
        _ => 0,
    };
    for_code | for_data
}

fn mapping(native_offset: u32, origin: Origin, statement_starts: &[u32]) -> OffsetMapping {
    let source = match origin {
        Origin::Il(offset) if statement_starts.binary_search(&offset).is_err() => {
            source_type::INVALID
        }
        _ => source_type::STACK_EMPTY,
    };
    let il_offset = match origin {
        Origin::Prolog => il_offset::PROLOG,
        Origin::Epilog => il_offset::EPILOG,
        Origin::Il(offset) => offset,
    };
    OffsetMapping {
        native_offset,
        il_offset,
        source,
    }
}

/// The handlers of one `try` must be neighbours: the runtime goes by that to keep an exception in one
/// of them from the others. In IL, the clauses inside a later handler may stand between them.
fn native_clauses(code: &MachineCode, clauses: &[Clause]) -> Vec<EhClause> {
    if clauses.is_empty() {
        return Vec::new();
    }
    let last_of_try: FxHashMap<Region, usize> = (0..)
        .zip(clauses)
        .map(|(index, clause)| (clause.protected, index))
        .collect();
    let mut order: Vec<usize> = (0..clauses.len()).collect();
    order.sort_by_key(|&index| last_of_try[&clauses[index].protected]);
    let mut previous_try = None;
    let native = |index: usize| {
        let clause = clauses[index];
        let same_try = previous_try.replace(clause.protected) == Some(clause.protected);
        native_clause(code, index, clause.kind, same_try)
    };
    order.into_iter().map(native).collect()
}

/// In a native clause, the two lengths are end offsets.
fn native_clause(code: &MachineCode, index: usize, kind: HandlerKind, same_try: bool) -> EhClause {
    let ranges = code.clauses[index];
    let (flags, class_token_or_filter_offset) = match kind {
        HandlerKind::Catch(token) => (eh_flag::NONE, token),
        HandlerKind::Filter(_) => (eh_flag::FILTER, ranges.filter_start),
        HandlerKind::Finally => (eh_flag::FINALLY, 0),
        HandlerKind::Fault => (eh_flag::FAULT, 0),
    };

    EhClause {
        flags: flags | if same_try { eh_flag::SAMETRY } else { 0 },
        try_offset: ranges.try_start,
        try_length: ranges.try_end,
        handler_offset: ranges.handler_start,
        handler_length: ranges.handler_end,
        class_token_or_filter_offset,
    }
}
