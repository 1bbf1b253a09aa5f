#pragma once

class ICorDebugInfo
{
public:
    enum RegNum { REGNUM_RAX, REGNUM_RCX, REGNUM_FP_FIRST = 16, REGNUM_XMM0 = 16 };
    enum VarLocType { VLT_REG = EDITION == 1 ? 0 : 5, VLT_STK = 3 };

    struct Split
    {
        RegNum vlrsReg;
        struct
        {
            RegNum vlrssBaseReg;
            int vlrssOffset;
        } vlrsStk;
    };

    struct NativeVarInfo
    {
        uint32_t startOffset, endOffset;
#if EDITION > 1
        uint32_t returnedAt;
#endif
        uint32_t varNumber;
        struct
        {
            VarLocType vlType;
            union
            {
                RegNum vlReg;
                Split vlRegStk;
            };
        } loc;
    };

    struct AsyncInfo { uint32_t NumSuspensionPoints; };
    struct AsyncSuspensionPoint { uint32_t offset, variables; };
    struct AsyncContinuationVarInfo { uint32_t number, offset; };
};
