//! Enumerations and flag words.
//!
//! An enumeration is a transparent integer with named constants, since the other side may send any
//! value. Flags are plain integers, named in one module per word.

use serde::{Deserialize, Serialize};
use std::fmt;

/// An enumeration of at most 32 bits.
pub trait Enumeration: Copy {
    fn number(self) -> u32;
    fn from_number(number: u32) -> Self;
}

macro_rules! enumeration {
    ($name:ident($repr:ty)) => {
        impl Enumeration for $name {
            #[inline]
            fn number(self) -> u32 {
                self.0 as u32
            }

            #[inline]
            fn from_number(number: u32) -> Self {
                Self(number as $repr)
            }
        }
    };
}
pub(crate) use enumeration;

/// The name of each enumeration or flag word, with the name and the number of each of its items.
pub(crate) type Numbers = &'static [(&'static str, &'static [(&'static str, i64)])];

macro_rules! enumerations {
    ($($(#[$doc:meta])* $name:ident($repr:ty) { $($item:ident = $value:expr),* $(,)? })*) => {
        pub(crate) const ENUMERATIONS: Numbers =
            &[$((stringify!($name), &[$((stringify!($item), $name::$item.0 as i64)),*])),*];
        $(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[repr(transparent)]
        pub struct $name(pub $repr);

        impl $name {
            $(pub const $item: Self = Self($value);)*
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match *self {
                    $(Self::$item => f.write_str(stringify!($item)),)*
                    Self(other) => write!(f, "{}({other:#x})", stringify!($name)),
                }
            }
        }

        enumeration!($name($repr));
    )*};
}

macro_rules! flags {
    ($($(#[$doc:meta])* $name:ident: $repr:ty { $($item:ident = $value:expr),* $(,)? })*) => {
        pub(crate) const FLAGS: Numbers =
            &[$((stringify!($name), &[$((stringify!($item), $name::$item as i64)),*])),*];
        $(
        $(#[$doc])*
        pub mod $name {
            $(pub const $item: $repr = $value;)*
        }
    )*};
}

enumerations! {
    /// `CorJitResult`
    JitResult(u32) {
        OK = 0, BADCODE = 0x8000_0001, OUTOFMEM = 0x8000_0002, INTERNALERROR = 0x8000_0003, SKIPPED = 0x8000_0004,
        RECOVERABLEERROR = 0x8000_0005, IMPLLIMITATION = 0x8000_0006, R2R_UNSUPPORTED = 0x8000_0007,
    }
    /// `CorInfoType`. `BYTE` is signed.
    CorInfoType(u32) {
        UNDEF = 0, VOID = 1, BOOL = 2, CHAR = 3, BYTE = 4, UBYTE = 5, SHORT = 6, USHORT = 7, INT = 8, UINT = 9,
        LONG = 10, ULONG = 11, NATIVEINT = 12, NATIVEUINT = 13, FLOAT = 14, DOUBLE = 15, STRING = 16, PTR = 17,
        BYREF = 18, VALUECLASS = 19, CLASS = 20, REFANY = 21, VAR = 22,
    }
    /// `InfoAccessType`: how many loads lie between an address and the value.
    AccessType(u32) { VALUE = 0, PVALUE = 1, PPVALUE = 2, RELPVALUE = 3 }
    /// `CorInfoTokenKind`
    TokenKind(u32) {
        CLASS = 1, METHOD = 2, FIELD = 4, LDTOKEN = 0x17, CASTING = 0x21, NEWARR = 0x41, BOX = 0x81,
        CONSTRAINED = 0x101, NEWOBJ = 0x202, LDVIRTFTN = 0x402, DEVIRTUALIZED_METHOD = 0x802, AWAIT = 0x2002,
    }
    /// `CORINFO_CALL_KIND`
    CallKind(u32) { CALL = 0, CODE_POINTER = 1, VIRTUAL_STUB = 2, VIRTUAL_LDVIRTFTN = 3, VIRTUAL_VTABLE = 4 }
    /// `CORINFO_THIS_TRANSFORM`
    ThisTransform(u32) { NONE = 0, BOX = 1, DEREF = 2 }
    /// `CORINFO_RUNTIME_LOOKUP_KIND`: where shared code finds its generic context.
    RuntimeLookupKind(u32) { THISOBJ = 0, METHODPARAM = 1, CLASSPARAM = 2, NOT_SUPPORTED = 3 }
    /// `CorInfoGenericHandleType`
    GenericHandleType(u32) { UNKNOWN = 0, CLASS = 1, METHOD = 2, FIELD = 3 }
    /// `CorInfoAccessAllowedHelperArgType`
    HelperArgType(u32) { INVALID = 0, FIELD = 1, METHOD = 2, CLASS = 3, MODULE = 4, CONST = 5 }
    /// `CorInfoIsAccessAllowedResult`
    AccessAllowed(u32) { ALLOWED = 0, ILLEGAL = 1 }
    /// `CORINFO_FIELD_ACCESSOR`
    FieldAccessor(u32) {
        INSTANCE = 0, INSTANCE_WITH_BASE = 1, INSTANCE_HELPER = 2, INSTANCE_ADDR_HELPER = 3, STATIC_ADDRESS = 4,
        STATIC_RVA_ADDRESS = 5, STATIC_SHARED_STATIC_HELPER = 6, STATIC_GENERICS_STATIC_HELPER = 7,
        STATIC_ADDR_HELPER = 8, STATIC_TLS = 9, STATIC_TLS_MANAGED = 10, STATIC_READYTORUN_HELPER = 11,
        STATIC_RELOCATABLE = 12, INTRINSIC_ZERO = 13, INTRINSIC_EMPTY_STRING = 14, INTRINSIC_ISLITTLEENDIAN = 15,
    }
    /// `CorInfoClassId`
    ClassId(u32) {
        SYSTEM_OBJECT = 0, TYPED_BYREF = 1, TYPE_HANDLE = 2, FIELD_HANDLE = 3, METHOD_HANDLE = 4, STRING = 5,
        ARGUMENT_HANDLE = 6, RUNTIME_TYPE = 7,
    }
    /// `CorInfoInline`. Negative values refuse.
    InlineResult(i32) {
        PASS = 0, PREJIT_SUCCESS = 1, CHECK_CAN_INLINE_SUCCESS = 2, CHECK_CAN_INLINE_VMFAIL = 3, FAIL = -1, NEVER = -2,
    }
    /// `CorInfoTailCall`
    TailCallResult(i32) { OPTIMIZED = 0, RECURSIVE = 1, HELPER = 2, FAIL = -1 }
    /// `TypeCompareState`
    TypeCompare(i32) { MUST_NOT = -1, MAY = 0, MUST = 1 }
    /// `GetTypeLayoutResult`
    TypeLayoutResult(u32) { SUCCESS = 0, PARTIAL = 1, FAILURE = 2 }
    /// `CorInfoArrayIntrinsic`
    ArrayIntrinsic(u32) { GET = 0, SET = 1, ADDRESS = 2, ILLEGAL = 3 }
    /// `CorInfoCallConvExtension`
    UnmanagedCallConv(u32) {
        MANAGED = 0, C = 1, STDCALL = 2, THISCALL = 3, FASTCALL = 4, C_MEMBER_FUNCTION = 5,
        STDCALL_MEMBER_FUNCTION = 6, FASTCALL_MEMBER_FUNCTION = 7, SWIFT = 8,
    }
    /// `CorInfoHFAElemType`
    HfaType(u32) { NONE = 0, FLOAT = 1, DOUBLE = 2, VECTOR64 = 3, VECTOR128 = 4 }
    /// `CorJitFuncKind`
    FuncKind(u32) { ROOT = 0, HANDLER = 1, FILTER = 2 }
    /// `SystemVClassificationType`
    SysVClass(u8) {
        UNKNOWN = 0, STRUCT = 1, NO_CLASS = 2, MEMORY = 3, INTEGER = 4, INTEGER_REFERENCE = 5, INTEGER_BYREF = 6, SSE = 7,
    }
    /// `IMAGE_REL_*`: the type of a relocation. `NONE` is what `getRelocTypeHint` says of a distant address.
    RelocKind(u16) {
        ARM64_BRANCH26 = 3, ARM64_PAGEBASE_REL21 = 4, ARM64_PAGEOFFSET_12A = 6, ARM64_PAGEOFFSET_12L = 7, DIR64 = 10,
        REL32 = 0x10, NONE = 0xFFFF,
    }
    /// `PgoSource`
    PgoSource(u32) { UNKNOWN = 0, STATIC = 1, DYNAMIC = 2, BLEND = 3, TEXT = 4, IBC = 5, SAMPLING = 6, SYNTHESIS = 7 }
    /// `PgoInstrumentationKind`
    PgoKind(u32) {
        NONE = 0, BLOCK_INT_COUNT = 0x41, BLOCK_LONG_COUNT = 0x42, HANDLE_HISTOGRAM_INT_COUNT = 0xB1,
        HANDLE_HISTOGRAM_LONG_COUNT = 0x82, HANDLE_HISTOGRAM_TYPES = 0xC3, HANDLE_HISTOGRAM_METHODS = 0xC4,
        VERSION = 0x100, NUM_RUNS = 0x140, EDGE_INT_COUNT = 0x181, EDGE_LONG_COUNT = 0x182, GET_LIKELY_CLASS = 0x1C3,
        GET_LIKELY_METHOD = 0x1C4, VALUE_HISTOGRAM_INT_COUNT = 0x231, VALUE_HISTOGRAM_LONG_COUNT = 0x202,
        VALUE_HISTOGRAM = 0x242,
    }
    /// `ICorDebugInfo::VarLocType`
    VarLocType(u32) {
        REG = 0, REG_BYREF = 1, REG_FP = 2, STK = 3, STK_BYREF = 4, REG_REG = 5, REG_STK = 6, STK_REG = 7, STK2 = 8,
        FPSTK = 9, FIXED_VA = 10, INVALID = 12,
    }
}

/// `CorInfoTypeWithMod`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct CorInfoTypeWithMod(pub u32);
enumeration!(CorInfoTypeWithMod(u32));

impl CorInfoTypeWithMod {
    pub const fn strip(self) -> CorInfoType {
        CorInfoType(self.0 & 0x3F)
    }

    pub const fn is_pinned(self) -> bool {
        self.0 & 0x40 != 0
    }
}

impl PgoKind {
    /// Bytes per element.
    pub const fn element_size(self) -> usize {
        match self.0 & 0xF {
            0 => 0,
            1 => 4,
            _ => 8,
        }
    }

    pub const fn alignment(self) -> usize {
        if self.0 & 0x20 != 0 || self.element_size() == 8 {
            8
        } else {
            4
        }
    }

    pub const fn holds_classes(self) -> bool {
        self.0 & 0xF == 3
    }

    pub const fn holds_methods(self) -> bool {
        self.0 & 0xF == 4
    }
}

flags! {
    /// Masks over [`crate::JitFlags::flags`].
    jit_flag: u64 {
        SPEED_OPT = 1 << 0, SIZE_OPT = 1 << 1, DEBUG_CODE = 1 << 2, DEBUG_ENC = 1 << 3, DEBUG_INFO = 1 << 4,
        MIN_OPT = 1 << 5, ENABLE_CFG = 1 << 6, OSR = 1 << 7, ALT_JIT = 1 << 8, FROZEN_ALLOC_ALLOWED = 1 << 9,
        AOT = 1 << 11, PROF_ENTERLEAVE = 1 << 12, PROF_NO_PINVOKE_INLINE = 1 << 13, RELOC = 1 << 15, IL_STUB = 1 << 16,
        PROCSPLIT = 1 << 17, BBINSTR = 1 << 18, BBINSTR_IF_LOOPS = 1 << 19, BBOPT = 1 << 20, FRAMED = 1 << 21,
        PUBLISH_SECRET_PARAM = 1 << 22, USE_PINVOKE_HELPERS = 1 << 23, REVERSE_PINVOKE = 1 << 24,
        TRACK_TRANSITIONS = 1 << 25, TIER0 = 1 << 26, TIER1 = 1 << 27, NO_INLINING = 1 << 28, ASYNC = 1 << 31,
    }
    /// `CorInfoFlag`, as `getMethodAttribs` answers.
    method_flag: u32 {
        STATIC = 0x8, FINAL = 0x10, SYNCH = 0x20, VIRTUAL = 0x40, ABSTRACT = 0x400, ENC = 0x800, FORCEINLINE = 0x1_0000,
        SHAREDINST = 0x2_0000, DELEGATE_INVOKE = 0x4_0000, PINVOKE = 0x8_0000, NOGCCHECK = 0x20_0000,
        INTRINSIC = 0x40_0000, CONSTRUCTOR = 0x80_0000, AGGRESSIVE_OPT = 0x100_0000,
        DISABLE_TIER0_FOR_LOOPS = 0x200_0000, DONT_INLINE = 0x1000_0000, DONT_INLINE_CALLER = 0x2000_0000,
    }
    /// `CorInfoFlag`, as `getClassAttribs` answers.
    class_flag: u32 {
        FINAL = 0x10, INTRINSIC_TYPE = 0x200, ABSTRACT = 0x400, VALUECLASS = 0x1_0000, SHAREDINST = 0x2_0000,
        VAROBJSIZE = 0x4_0000, ARRAY = 0x8_0000, OVERLAPPING_FIELDS = 0x10_0000, INTERFACE = 0x20_0000,
        CONTAINS_GC_PTR = 0x100_0000, DELEGATE = 0x200_0000, INDEXABLE_FIELDS = 0x400_0000, BYREF_LIKE = 0x800_0000,
        BEFOREFIELDINIT = 0x2000_0000, GENERIC_TYPE_VARIABLE = 0x4000_0000, UNSAFE_VALUECLASS = 0x8000_0000,
    }
    /// `CORINFO_FIELD_FLAGS`
    field_flag: u32 { STATIC = 1, UNMANAGED = 2, FINAL = 4, STATIC_IN_HEAP = 8, INITCLASS = 0x20 }
    /// `CorInfoMethodRuntimeFlags`, for `setMethodAttribs`.
    runtime_flag: u32 { BAD_INLINEE = 1, SWITCHED_TO_MIN_OPT = 8, SWITCHED_TO_OPTIMIZED = 0x10 }
    /// `CORINFO_ACCESS_FLAGS`
    access_flag: u32 {
        ANY = 0, THIS = 1, PREFER_SLOT_OVER_TEMPORARY_ENTRYPOINT = 2, NONNULL = 4, LDFTN = 0x10, GET = 0x100,
        SET = 0x200, ADDRESS = 0x400, INIT_ARRAY = 0x800, INLINECHECK = 0x8000,
    }
    /// `CORINFO_CALLINFO_FLAGS`
    call_flag: u32 { NONE = 0, ALLOWINSTPARAM = 1, CALLVIRT = 2, DISALLOW_STUB = 8, SECURITYCHECKS = 0x10, LDFTN = 0x20 }
    /// `CorInfoCallConv`. The bits under `MASK` are one value.
    call_conv: u32 {
        DEFAULT = 0, C = 1, STDCALL = 2, THISCALL = 3, FASTCALL = 4, VARARG = 5, FIELD = 6, LOCAL_SIG = 7, PROPERTY = 8,
        UNMANAGED = 9, NATIVEVARARG = 0xB, MASK = 0xF, GENERIC = 0x10, HASTHIS = 0x20, EXPLICITTHIS = 0x40,
        PARAMTYPE = 0x80, ASYNCCALL = 0x100,
    }
    /// `CorInfoSigInfoFlags`
    sig_flag: u8 { IS_LOCAL_SIG = 1, IL_STUB = 2, FAT_CALL = 8 }
    /// `CorInfoOptions`
    method_option: u32 {
        INIT_LOCALS = 0x10, GENERICS_CTXT_FROM_THIS = 0x20, GENERICS_CTXT_FROM_METHODDESC = 0x40,
        GENERICS_CTXT_FROM_METHODTABLE = 0x80, GENERICS_CTXT_MASK = 0xE0, GENERICS_CTXT_KEEP_ALIVE = 0x100,
    }
    /// `CorInfoInitClassResult`
    init_class: u32 { NOT_REQUIRED = 0, INITIALIZED = 1, USE_HELPER = 2, DONT_INLINE = 4 }
    /// `CORINFO_EH_CLAUSE_FLAGS`. A clause with none of the first three is a typed catch.
    eh_flag: u32 { NONE = 0, FILTER = 1, FINALLY = 2, FAULT = 4, DUPLICATE = 8, SAMETRY = 0x10 }
    /// `CorJitAllocMemFlag`
    alloc_flag: u32 { CODE_ALIGN_16 = 1, DATA_ALIGN_16 = 2, CODE_ALIGN_32 = 4, DATA_ALIGN_32 = 8, DATA_ALIGN_64 = 0x10 }
    /// `CorInfoGCType`: one byte per pointer-sized slot from `getClassGClayout`.
    gc_type: u8 { NONE = 0, REF = 1, BYREF = 2, OTHER = 3 }
    /// `CORINFO_GET_TAILCALL_HELPERS_FLAGS`, and `STORE_TARGET` of the answer.
    tail_call_flag: u32 { IS_CALLVIRT = 1, THIS_ARG_IS_BYREF = 2, STORE_TARGET = 1 }
    /// The IL offsets of a debug map that are not offsets.
    il_offset: u32 { NO_MAPPING = u32::MAX, PROLOG = u32::MAX - 1, EPILOG = u32::MAX - 2 }
    /// `ICorDebugInfo::SourceTypes`
    source_type: u32 {
        INVALID = 0, SEQUENCE_POINT = 1, STACK_EMPTY = 2, CALL_SITE = 4, NATIVE_END_OFFSET_UNKNOWN = 8,
        CALL_INSTRUCTION = 0x10,
    }
    /// `ICorDebugInfo::BoundaryTypes`
    boundary: u32 { STACK_EMPTY = 1, NOP = 2, CALL_SITE = 4 }
    /// Flags in [`crate::PgoSchema::other`] of a handle histogram.
    histogram_flag: u32 { CLASS = 0x8000_0000, INTERFACE = 0x4000_0000, DELEGATE = 0x2000_0000 }
}
