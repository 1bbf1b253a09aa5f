#pragma once
#include "jiteeversionguid.h"
#include <stddef.h>

#include "cordebuginfo.h"

typedef struct OpaqueClass* CORINFO_CLASS_HANDLE;
typedef struct OpaqueMethod* CORINFO_METHOD_HANDLE;
typedef struct OpaqueModule* CORINFO_MODULE_HANDLE;
typedef struct OpaquePosition* CORINFO_ARG_LIST_HANDLE;
typedef struct OpaqueContext* CORINFO_CONTEXT_HANDLE;
struct PatchpointInfo;

#if EDITION == 1
enum CorInfoType { CORINFO_TYPE_VOID = 1, CORINFO_TYPE_INT = 8, CORINFO_TYPE_DOUBLE = 15, CORINFO_TYPE_CLASS = 20 };
enum CorInfoHelpFunc { CORINFO_HELP_UNDEF, CORINFO_HELP_NEWSFAST, CORINFO_HELP_COUNT };
enum CORINFO_CALL_KIND { CORINFO_CALL, CORINFO_CALL_CODE_POINTER };
typedef uint16_t CorInfoReloc;
const CorInfoReloc Relative = 0x10;
#else
enum CorInfoType { CORINFO_TYPE_INT = 1, CORINFO_TYPE_CLASS, CORINFO_TYPE_VOID = 8, CORINFO_TYPE_DOUBLE = 20 };
enum CorInfoHelpFunc { CORINFO_HELP_UNDEF, CORINFO_HELP_TELEPORT, CORINFO_HELP_NEWSFAST, CORINFO_HELP_COUNT };
enum CORINFO_CALL_KIND { CORINFO_CALL_CODE_POINTER, CORINFO_CALL };
enum class CorInfoReloc { NONE, DIRECT, RELATIVE32 };
const CorInfoReloc Relative = CorInfoReloc::RELATIVE32;
enum CorInfoArch { CORINFO_ARCH_X86, CORINFO_ARCH_X64 };
#endif
enum CorInfoTypeWithMod { CORINFO_TYPE_MASK = 0x3F };
enum InfoAccessType { IAT_VALUE, IAT_PVALUE };

struct CORINFO_SIG_INFO
{
#if EDITION > 1
    uint64_t colour;
#endif
    CorInfoType retType : 8;
    unsigned numArgs : 16;
    CORINFO_ARG_LIST_HANDLE args;
};

struct CORINFO_METHOD_INFO
{
    CORINFO_METHOD_HANDLE ftn;
#if EDITION > 1
    uint16_t warmth;
    const char* nickname;
#endif
    uint8_t* ILCode;
    unsigned ILCodeSize;
    CORINFO_SIG_INFO args;
};

struct CORINFO_RESOLVED_TOKEN
{
    CORINFO_CONTEXT_HANDLE tokenContext;
    CORINFO_MODULE_HANDLE tokenScope;
    uint32_t token;
#if EDITION > 1
    uint32_t generation;
#endif
    CORINFO_CLASS_HANDLE hClass;
    CORINFO_METHOD_HANDLE hMethod;
};

struct CORINFO_CONST_LOOKUP
{
    InfoAccessType accessType;
    union
    {
        void* handle;
        void* addr;
    };
};

struct CORINFO_LOOKUP_KIND { bool needsRuntimeLookup; };

struct CORINFO_RUNTIME_LOOKUP
{
    uint16_t indirections;
    size_t offsets[4];
#if EDITION > 1
    CORINFO_CONST_LOOKUP helperEntryPoint;
#endif
};

struct CORINFO_LOOKUP
{
    CORINFO_LOOKUP_KIND lookupKind;
    union
    {
        CORINFO_RUNTIME_LOOKUP runtimeLookup;
        CORINFO_CONST_LOOKUP constLookup;
    };
};

struct CORINFO_CALL_INFO
{
    CORINFO_CALL_KIND kind;
    CORINFO_METHOD_HANDLE hMethod;
    CORINFO_SIG_INFO sig;
    CORINFO_LOOKUP stubLookup;
#if EDITION > 1
    int32_t tolls[3];
#endif
};

struct Weather
{
    int32_t degrees;
    bool isRaining;
    CORINFO_CLASS_HANDLE cloud;
};

// The JIT fills in the question, and the runtime the answer.
struct Riddle { uint32_t question, answer; };
struct Pair { CORINFO_METHOD_HANDLE method; int32_t number; };
struct Triple { uint64_t first, second, third; };

class ICorStaticInfo
{
public:
    typedef void (*Trapped)(void*);
#if EDITION > 1
    virtual bool getWeather(CORINFO_METHOD_HANDLE ftn, uint32_t day, Weather* weather) = 0;
    virtual void solve(Riddle* riddle, uint32_t flags = 0) = 0;
    virtual int64_t weigh(Pair pair, double scale, Triple triple, int last, const Weather* weather) = 0;
    virtual float getHumidity(float degrees) = 0;
    virtual Riddle getRiddle(double level) = 0;
    virtual const char* getMotto(CORINFO_CLASS_HANDLE cls, CORINFO_CLASS_HANDLE* rival) = 0;
    virtual uint32_t getForecast(CORINFO_METHOD_HANDLE ftn, uint8_t* buffer, size_t bufferSize) = 0;
    virtual void getAncestors(CORINFO_CLASS_HANDLE cls, uint32_t* count, uint32_t** ages) = 0;
    virtual void reportAsyncDebugInfo(ICorDebugInfo::AsyncInfo* asyncInfo,
        ICorDebugInfo::AsyncSuspensionPoint* suspensionPoints, ICorDebugInfo::AsyncContinuationVarInfo* vars,
        uint32_t numVars) = 0;
    virtual void resolveToken(CORINFO_RESOLVED_TOKEN* token) = 0;
#endif
    virtual CORINFO_CLASS_HANDLE getMethodClass(CORINFO_METHOD_HANDLE ftn) = 0;
    virtual void getMethodSig(CORINFO_METHOD_HANDLE ftn, CORINFO_SIG_INFO* sig, CORINFO_CLASS_HANDLE = nullptr) = 0;
    virtual size_t printMethodName(CORINFO_METHOD_HANDLE ftn, char* buffer, size_t size, size_t* needed) = 0;
    virtual size_t printClassName(CORINFO_CLASS_HANDLE cls, char* buffer, size_t size, size_t* needed) = 0;
    virtual unsigned getArrayRank(CORINFO_CLASS_HANDLE cls) { return 0; }
    virtual CORINFO_CLASS_HANDLE getTypeInstantiationArgument(CORINFO_CLASS_HANDLE, unsigned) { return nullptr; }
    virtual CORINFO_ARG_LIST_HANDLE getArgNext(CORINFO_ARG_LIST_HANDLE position) = 0;
    virtual CorInfoTypeWithMod getArgType(CORINFO_SIG_INFO*, CORINFO_ARG_LIST_HANDLE, CORINFO_CLASS_HANDLE*) = 0;
    virtual CORINFO_CLASS_HANDLE getArgClass(CORINFO_SIG_INFO*, CORINFO_ARG_LIST_HANDLE) { return nullptr; }
    virtual bool runWithErrorTrap(Trapped function, void* parameter) = 0;
    virtual bool runWithSPMIErrorTrap(Trapped function, void* parameter) = 0;
    virtual PatchpointInfo* getOSRInfo(unsigned* ilOffset) = 0;
    virtual void setPatchpointInfo(PatchpointInfo* info) = 0;
    virtual void setVars(CORINFO_METHOD_HANDLE ftn, uint32_t count, ICorDebugInfo::NativeVarInfo* vars) = 0;
#if EDITION == 1
    virtual void resolveToken(CORINFO_RESOLVED_TOKEN* token) = 0;
    virtual CORINFO_METHOD_HANDLE getUnboxedEntry(CORINFO_METHOD_HANDLE ftn, bool* needsClass) = 0;
#endif
};

class ICorDynamicInfo : public ICorStaticInfo
{
public:
    virtual void getHelperFtn(CorInfoHelpFunc helper, CORINFO_CONST_LOOKUP* entry, CORINFO_METHOD_HANDLE* method) = 0;
    virtual void getCallInfo(CORINFO_RESOLVED_TOKEN* token, CORINFO_RESOLVED_TOKEN* constraint,
        CORINFO_METHOD_HANDLE caller, unsigned flags, CORINFO_CALL_INFO* info) = 0;
};
