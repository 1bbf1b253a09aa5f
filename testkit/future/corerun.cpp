// A runtime with a few methods. It compiles each, runs it, and prints its result.

#include "corjit.h"
#include "patchpointinfo.h"
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <string>
#include <sys/mman.h>

struct OpaqueClass { const char* name; };
struct OpaqueMethod { const char* name; uint8_t number; };

OpaqueClass planet = {"Future.Planet"}, cloud = {"Future.Cloud"};
static OpaqueMethod methods[] = {{"Calm", 1}, {"Windy", 2}, {"Stormy", 3}, {"Forecast", 4}, {"Broken", 5}};
static const uint8_t parameterTypes[] = {CORINFO_TYPE_INT, CORINFO_TYPE_DOUBLE};
static const uint64_t Colour = 0xC0100;
// One mapping holds the helper and all code, so that each can reach the other.
static uint8_t *helper, *unused;

struct Failure {};

static uint8_t* allocate(size_t size)
{
    uint8_t* block = unused;
    unused += (size + 127) / 64 * 64;
    return block;
}

static size_t print(const char* name, char* buffer, size_t size, size_t* needed)
{
    *needed = snprintf(buffer, size, "%s", name) + 1;
    return strlen(buffer);
}

class Runtime : public ICorJitInfo
{
public:
    OpaqueMethod* current;

    CORINFO_CLASS_HANDLE getMethodClass(CORINFO_METHOD_HANDLE) override { return &planet; }
    size_t printMethodName(CORINFO_METHOD_HANDLE ftn, char* buffer, size_t size, size_t* needed) override
    {
        return print(ftn->name, buffer, size, needed);
    }
    size_t printClassName(CORINFO_CLASS_HANDLE cls, char* buffer, size_t size, size_t* needed) override
    {
        return print(cls->name, buffer, size, needed);
    }
    void getMethodSig(CORINFO_METHOD_HANDLE, CORINFO_SIG_INFO* sig, CORINFO_CLASS_HANDLE) override
    {
        sig->retType = CORINFO_TYPE_INT;
        sig->numArgs = sizeof parameterTypes;
        sig->args = (CORINFO_ARG_LIST_HANDLE)parameterTypes;
#if EDITION > 1
        sig->colour = Colour;
#endif
    }
    CORINFO_ARG_LIST_HANDLE getArgNext(CORINFO_ARG_LIST_HANDLE position) override
    {
        return (CORINFO_ARG_LIST_HANDLE)((uint8_t*)position + 1);
    }
    CorInfoTypeWithMod getArgType(CORINFO_SIG_INFO* sig, CORINFO_ARG_LIST_HANDLE at, CORINFO_CLASS_HANDLE* cls) override
    {
#if EDITION > 1
        // Nobody may pass a signature that has lost a field.
        if (sig->colour != Colour)
            abort();
#endif
        *cls = nullptr;
        return (CorInfoTypeWithMod) * (uint8_t*)at;
    }
    bool runWithErrorTrap(Trapped function, void* parameter) override
    {
        try
        {
            function(parameter);
            return true;
        }
        catch (Failure&)
        {
            return false;
        }
    }
    bool runWithSPMIErrorTrap(Trapped function, void* parameter) override { return runWithErrorTrap(function, parameter); }
    PatchpointInfo* getOSRInfo(unsigned* ilOffset) override
    {
        auto info = (PatchpointInfo*)calloc(1, sizeof(PatchpointInfo) + 3 * sizeof(int32_t));
        *ilOffset = 0;
        info->m_numberOfLocals = 3;
        info->m_locals[2] = 77 + current->number;
        return info;
    }
    void setPatchpointInfo(PatchpointInfo*) override {}
    void setVars(CORINFO_METHOD_HANDLE, uint32_t count, ICorDebugInfo::NativeVarInfo* vars) override
    {
        if (count != 2 || vars[1].varNumber != 7)
            abort();
        free(vars);
    }
    void resolveToken(CORINFO_RESOLVED_TOKEN* token) override
    {
        uint32_t row = token->token;
#if EDITION > 1
        row += token->generation;
#endif
        token->hClass = &planet;
        token->hMethod = &methods[row % 3];
    }
    void getHelperFtn(CorInfoHelpFunc number, CORINFO_CONST_LOOKUP* entry, CORINFO_METHOD_HANDLE*) override
    {
        entry->accessType = IAT_VALUE;
        entry->addr = number == CORINFO_HELP_NEWSFAST ? helper : nullptr;
    }
    void getCallInfo(CORINFO_RESOLVED_TOKEN* token, CORINFO_RESOLVED_TOKEN*, CORINFO_METHOD_HANDLE, unsigned,
        CORINFO_CALL_INFO* info) override
    {
        uint8_t number = token->hMethod->number;
        info->kind = CORINFO_CALL_CODE_POINTER;
        info->hMethod = token->hMethod;
        getMethodSig(token->hMethod, &info->sig, nullptr);
        info->stubLookup.lookupKind.needsRuntimeLookup = number % 2;
        if (number % 2)
            info->stubLookup.runtimeLookup = {2, {8, 40u + number}};
        else
            info->stubLookup.constLookup = {IAT_PVALUE, {(void*)0x5000}};
#if EDITION > 1
        if (number % 2)
            info->stubLookup.runtimeLookup.helperEntryPoint = {IAT_PVALUE, {(void*)0x6000}};
        info->tolls[2] = -number;
#endif
    }
    void recordRelocation(void* location, void* writable, void* target, CorInfoReloc kind, int32_t delta) override
    {
        if (kind != Relative)
            abort();
        int32_t distance = (uint8_t*)target - ((uint8_t*)location + 4) + delta;
        memcpy(writable, &distance, 4);
    }
    uint32_t getJitFlags(CORJIT_FLAGS* flags, uint32_t size) override
    {
        if (size != sizeof *flags)
            abort();
        *flags = {};
        flags->Set(CORJIT_FLAGS::CORJIT_FLAG_TIER1);
        flags->Set(CORJIT_FLAGS::CORJIT_FLAG_FROZEN_ALLOC_ALLOWED);
        flags->SetLastInstructionSets(0x51);
        return size;
    }
    int doAssert(const char*, int, const char*) override { abort(); }

#if EDITION == 1
    uint32_t getExpectedTargetArchitecture() override { return 0x8664; }
    CORINFO_METHOD_HANDLE getUnboxedEntry(CORINFO_METHOD_HANDLE ftn, bool* needsClass) override
    {
        *needsClass = ftn->number % 2;
        return ftn;
    }
    void allocMem(AllocMemArgs* request) override
    {
        request->hotCodeBlock = request->hotCodeBlockRW = allocate(request->hotCodeSize);
        request->roDataBlock = request->roDataBlockRW = allocate(request->roDataSize);
    }
#else
    uint32_t getExpectedTargetArchitecture() override { return CORINFO_ARCH_X64; }
    void allocMem(AllocMemArgs* request) override
    {
        for (unsigned index = request->chunksCount; index-- > 0;)
            request->chunks[index].block = request->chunks[index].blockRW = allocate(request->chunks[index].size);
    }
    bool getWeather(CORINFO_METHOD_HANDLE ftn, uint32_t day, Weather* weather) override
    {
        if (ftn->number == 5)
            throw Failure();
        if (ftn->number == 1)
            return false;
        *weather = {int32_t(ftn->number - day), ftn->number == 3, &cloud};
        return true;
    }
    void solve(Riddle* riddle, uint32_t) override { riddle->answer = 3 * riddle->question + 1; }
    int64_t weigh(Pair pair, double scale, Triple triple, int last, const Weather* weather) override
    {
        return int64_t(scale * (pair.method->number + pair.number)) + 5 * triple.first + 7 * triple.third
            + weather->degrees + 11 * last;
    }
    float getHumidity(float degrees) override { return degrees * current->number; }
    Riddle getRiddle(double level) override { return {uint32_t(level), current->number}; }
    const char* getMotto(CORINFO_CLASS_HANDLE, CORINFO_CLASS_HANDLE* rival) override
    {
        *rival = &cloud;
        return current->name;
    }
    uint32_t getForecast(CORINFO_METHOD_HANDLE, uint8_t* buffer, size_t bufferSize) override
    {
        return snprintf((char*)buffer, bufferSize, "sunny");
    }
    void getAncestors(CORINFO_CLASS_HANDLE, uint32_t* count, uint32_t** ages) override
    {
        static uint32_t known[] = {30, 60, 90};
        *count = 3;
        *ages = known;
    }
    void reportAsyncDebugInfo(ICorDebugInfo::AsyncInfo*, ICorDebugInfo::AsyncSuspensionPoint*,
        ICorDebugInfo::AsyncContinuationVarInfo*, uint32_t) override
    {
    }
#endif
};

class Host : public ICorJitHost
{
    int getIntConfigValue(const char*, int otherwise) override { return otherwise; }
    const char* getStringConfigValue(const char*) override { return nullptr; }
};

static ICorJitCompiler* loadJit(const char* program)
{
    static Host host;
    std::string own = program;
    const char* named = getenv("CORE_ROOT");
    std::string folder = named ? named : own.substr(0, own.rfind('/'));
    void* library = dlopen((folder + "/libclrjit.so").c_str(), RTLD_NOW);
    if (!library)
        return nullptr;
    ((void (*)(ICorJitHost*))dlsym(library, "jitStartup"))(&host);
    ICorJitCompiler* jit = ((ICorJitCompiler * (*)()) dlsym(library, "getJit"))();
    GUID guid;
    jit->getVersionIdentifier(&guid);
    jit->setTargetOS(1);
    return memcmp(&guid, &JITEEVersionIdentifier, sizeof guid) == 0 ? jit : nullptr;
}

int main(int, char** arguments)
{
    ICorJitCompiler* jit = loadJit(arguments[0]);
    if (!jit)
        return 9;
    unused = (uint8_t*)mmap(nullptr, 1 << 16, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    helper = allocate(1);
    *helper = 0xC3; // ret
    for (OpaqueMethod& method : methods)
    {
        Runtime runtime;
        runtime.current = &method;
        uint8_t il[] = {uint8_t(0x16 + method.number), 0x2A};
        CORINFO_METHOD_INFO info = {&method};
        info.ILCode = il;
        info.ILCodeSize = sizeof il;
        runtime.getMethodSig(&method, &info.args, nullptr);
#if EDITION > 1
        info.warmth = 300 + method.number;
        info.nickname = method.name + 1;
#endif
        uint8_t* entry;
        uint32_t size;
        if (jit->compileMethod(&runtime, &info, ~0u, &entry, &size) != CORJIT_OK)
            return 8;
        printf("%s %u\n", method.name, ((unsigned (*)())entry)());
    }
}
