//! CIL instructions (ECMA-335, partition III), with the short and the numbered forms folded
//! together.

/// A decoded instruction. Branch targets are IL offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub offset: u32,
    pub il: Il,
}

/// The operand type in a `ldind`, `stind`, `ldelem`, `stelem` or `conv`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    I1,
    U1,
    I2,
    U2,
    I4,
    U4,
    I8,
    U8,
    R4,
    R8,
    Ref,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    DivUn,
    Rem,
    RemUn,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    ShrUn,
    AddOvf,
    AddOvfUn,
    MulOvf,
    MulOvfUn,
    SubOvf,
    SubOvfUn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Eq,
    Ge,
    Gt,
    Le,
    Lt,
    NeUn,
    GeUn,
    GtUn,
    LeUn,
    LtUn,
}

/// A `u32` operand is a token, unless the instruction is a branch. Both targets have 64-bit native
/// integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Il {
    Nop,
    Break,
    LdArg(u16),
    LdArgA(u16),
    StArg(u16),
    LdLoc(u16),
    LdLocA(u16),
    StLoc(u16),
    LdNull,
    LdcI4(i32),
    LdcI8(i64),
    LdcR4(u32),
    LdcR8(u64),
    Dup,
    Pop,
    Jmp(u32),
    Call(u32),
    CallI(u32),
    CallVirt(u32),
    NewObj(u32),
    Ret,
    Br(u32),
    BrFalse(u32),
    BrTrue(u32),
    BrCompare(Comparison, u32),
    /// With the number of cases. Their table follows the count in the IL.
    Switch(u32),
    Leave(u32),
    EndFinally,
    EndFilter,
    Throw,
    Rethrow,
    LdInd(Primitive),
    StInd(Primitive),
    Arithmetic(Arithmetic),
    Neg,
    Not,
    Compare(Comparison),
    Conv(Primitive),
    ConvRUn,
    ConvOvf(Primitive),
    ConvOvfUn(Primitive),
    CkFinite,
    CpObj(u32),
    LdObj(u32),
    StObj(u32),
    InitObj(u32),
    LdStr(u32),
    CastClass(u32),
    IsInst(u32),
    Box(u32),
    Unbox(u32),
    UnboxAny(u32),
    LdFld(u32),
    LdFldA(u32),
    StFld(u32),
    LdSFld(u32),
    LdSFldA(u32),
    StSFld(u32),
    NewArr(u32),
    LdLen,
    LdElemA(u32),
    LdElem(Primitive),
    StElem(Primitive),
    LdElemAny(u32),
    StElemAny(u32),
    RefAnyVal(u32),
    RefAnyType,
    MkRefAny(u32),
    LdToken(u32),
    ArgList,
    LdFtn(u32),
    LdVirtFtn(u32),
    LocAlloc,
    CpBlk,
    InitBlk,
    SizeOf(u32),
    Unaligned,
    Volatile,
    Tail,
    Constrained(u32),
    ReadOnly,
}

impl Il {
    #[inline]
    pub fn is_prefix(self) -> bool {
        matches!(
            self,
            Il::Unaligned | Il::Volatile | Il::Tail | Il::Constrained(_) | Il::ReadOnly
        )
    }

    /// The target of a branch or a `leave`.
    #[inline]
    pub fn target(self) -> Option<u32> {
        match self {
            Il::Br(to)
            | Il::BrFalse(to)
            | Il::BrTrue(to)
            | Il::BrCompare(_, to)
            | Il::Leave(to) => Some(to),
            _ => None,
        }
    }
}

/// IL that breaks a rule of ECMA-335.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidIl(pub &'static str);
