// A JIT whose code returns a digest of all that it was told.

#include "corjit.h"
#include "patchpointinfo.h"
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <unistd.h>

static std::string dumped, listed, assertsIn;
// Each makes the JIT differ: in a question, and in what it reports of async methods.
static int riddleShift, asyncShift;
static bool knowsSystem;

// Stands for what lies on a stack, which is not the same in any two processes.
template <typename T>
static T garbage()
{
    T value;
    memset((void*)&value, 0x80 | getpid(), sizeof value);
    return value;
}

class Compilation
{
    ICorJitInfo* runtime;
    CORINFO_METHOD_INFO* method;
    uint32_t digest = 0;

    void add(uint64_t number) { digest = (digest ^ uint32_t(number) ^ uint32_t(number >> 32)) * 0x01000193; }
    void add(const char* text)
    {
        while (*text)
            add(uint64_t(*text++));
    }
    void add(const CORINFO_CONST_LOOKUP& lookup)
    {
        add(lookup.accessType);
        add(uintptr_t(lookup.addr));
    }
    uint8_t number() { return method->ILCode[0] - 0x16; }

    void askAboutMethod()
    {
        CORJIT_FLAGS flags = garbage<CORJIT_FLAGS>();
        add(runtime->getJitFlags(&flags, sizeof flags));
        add(flags.Raw());
        add(runtime->getExpectedTargetArchitecture());
        add(method->args.retType);
        CORINFO_CLASS_HANDLE cls;
        add(runtime->getArgType(&method->args, runtime->getArgNext(method->args.args), &cls));
        unsigned ilOffset;
        PatchpointInfo* frame = runtime->getOSRInfo(&ilOffset);
        add(frame->m_locals[frame->m_numberOfLocals - 1]);
        runtime->setPatchpointInfo(frame);
#if EDITION == 1
        bool needsClass;
        runtime->getUnboxedEntry(method->ftn, &needsClass);
        add(needsClass);
#else
        add(method->warmth);
        add(method->nickname);
        add(method->args.colour);
#endif
    }

    void askAboutCall(uint32_t generation)
    {
        auto token = garbage<CORINFO_RESOLVED_TOKEN>();
        token.tokenContext = nullptr;
        token.tokenScope = nullptr;
        token.token = number();
#if EDITION > 1
        token.generation = generation;
#endif
        runtime->resolveToken(&token);
        auto info = garbage<CORINFO_CALL_INFO>();
        runtime->getCallInfo(&token, nullptr, method->ftn, 0, &info);
        add(info.kind);
        add(info.sig.retType);
        CORINFO_LOOKUP& lookup = info.stubLookup;
        if (lookup.lookupKind.needsRuntimeLookup)
            add(lookup.runtimeLookup.offsets[lookup.runtimeLookup.indirections - 1]);
        else
            add(lookup.constLookup);
#if EDITION > 1
        if (lookup.lookupKind.needsRuntimeLookup)
            add(lookup.runtimeLookup.helperEntryPoint);
        add(info.tolls[2]);
        add(info.sig.colour);
#endif
    }

#if EDITION > 1
    static void askAboutWeather(void* compilation)
    {
        auto self = (Compilation*)compilation;
        auto weather = garbage<Weather>();
        if (!self->runtime->getWeather(self->method->ftn, 7, &weather))
            return;
        self->add(weather.degrees);
        self->add(weather.isRaining);
        self->add(self->runtime->weigh({self->method->ftn, 4}, 2.5, {1, 2, 3}, 9, &weather));
    }

    void askNewQuestions()
    {
        add(runtime->runWithErrorTrap(askAboutWeather, this));
        for (uint32_t question : {20 + riddleShift, 10})
        {
            auto riddle = garbage<Riddle>();
            riddle.question = question;
            runtime->solve(&riddle);
            add(riddle.answer);
        }
        Riddle riddle = runtime->getRiddle(runtime->getHumidity(20.5));
        add(100 * riddle.question + riddle.answer);
        CORINFO_CLASS_HANDLE rival;
        add(runtime->getMotto(runtime->getMethodClass(method->ftn), &rival));
        if (number() != 4)
            return;
        char forecast[16];
        add(runtime->getForecast(method->ftn, (uint8_t*)forecast, sizeof forecast));
        add(forecast);
        uint32_t count = garbage<uint32_t>(), *ages;
        runtime->getAncestors(rival, &count, &ages);
        add(ages[count - 1]);
    }
#endif

    // Returns the code's address. `constants` get those of two words of data.
    uint8_t* allocate(uint32_t size, uint8_t** code, uint8_t* constants[2], uint8_t* writable[2])
    {
#if EDITION == 1
        AllocMemArgs request = {size, 0, 8};
        runtime->allocMem(&request);
        for (int index : {0, 1})
        {
            constants[index] = (uint8_t*)request.roDataBlock + 4 * index;
            writable[index] = (uint8_t*)request.roDataBlockRW + 4 * index;
        }
        *code = (uint8_t*)request.hotCodeBlockRW;
        return (uint8_t*)request.hotCodeBlock;
#else
        AllocMemChunk chunks[] = {{32, size, CORJIT_ALLOCMEM_HOT_CODE}, {4, 4, CORJIT_ALLOCMEM_READONLY_DATA},
            {16, 4, CORJIT_ALLOCMEM_READONLY_DATA}};
        AllocMemArgs request = {chunks, 3};
        runtime->allocMem(&request);
        for (int index : {0, 1})
        {
            constants[index] = chunks[1 + index].block;
            writable[index] = chunks[1 + index].blockRW;
        }
        *code = chunks[0].blockRW;
        return chunks[0].block;
#endif
    }

    uint8_t* emit(uint32_t* size)
    {
        // call helper; mov eax, [first]; add eax, [second]; ret
        const uint8_t bytes[] = {0xE8, 0, 0, 0, 0, 0x8B, 0x05, 0, 0, 0, 0, 0x03, 0x05, 0, 0, 0, 0, 0xC3};
        CORINFO_CONST_LOOKUP helper;
        runtime->getHelperFtn(CORINFO_HELP_NEWSFAST, &helper, nullptr);
        uint8_t *code, *constants[2], *writable[2];
        uint8_t* entry = allocate(*size = sizeof bytes, &code, constants, writable);
        memcpy(code, bytes, sizeof bytes);
        const uint32_t one = 1;
        memcpy(writable[0], &one, 4);
        memcpy(writable[1], &digest, 4);
        runtime->recordRelocation(entry + 1, code + 1, helper.addr, Relative, 0);
        runtime->recordRelocation(entry + 7, code + 7, constants[0], Relative, 0);
        runtime->recordRelocation(entry + 13, code + 13, constants[1], Relative, 0);
        return entry;
    }

    void reportVariables()
    {
        auto variables = (ICorDebugInfo::NativeVarInfo*)calloc(2, sizeof(ICorDebugInfo::NativeVarInfo));
        variables[0].loc.vlType = variables[1].loc.vlType = ICorDebugInfo::VLT_REG;
        variables[1].varNumber = 7;
        variables[1].loc.vlReg = ICorDebugInfo::REGNUM_XMM0;
#if EDITION > 1
        variables[1].returnedAt = number() == 2 ? asyncShift : 0;
        ICorDebugInfo::AsyncInfo info = {2};
        ICorDebugInfo::AsyncSuspensionPoint points[] = {{5, 0}, {11, uint32_t(number() == 3 ? asyncShift : 0)}};
        runtime->reportAsyncDebugInfo(&info, points, nullptr, 0);
#endif
        runtime->setVars(method->ftn, 2, variables);
    }

    char name[64] = "<unknown>";

    static void askForName(void* compilation)
    {
        auto self = (Compilation*)compilation;
        size_t needed;
        self->runtime->printMethodName(self->method->ftn, self->name, sizeof self->name, &needed);
    }

    bool isNamedBy(const std::string& option)
    {
        if (!option.empty())
            runtime->runWithSPMIErrorTrap(askForName, this);
        return option == "*" || option == name;
    }

public:
    Compilation(ICorJitInfo* runtime, CORINFO_METHOD_INFO* method) : runtime(runtime), method(method) {}

    uint8_t* run(uint32_t* size)
    {
        if (isNamedBy(dumped))
            printf("****** START compiling %s\n", name);
        if (!knowsSystem)
            runtime->doAssert("jit.cpp", 1, "setTargetOS was called");
        askAboutMethod();
        askAboutCall(0);
        askAboutCall(1);
#if EDITION > 1
        askNewQuestions();
#endif
        if (isNamedBy(assertsIn))
            runtime->doAssert("morph.cpp", 42, "tree->IsSunny()");
        uint8_t* entry = emit(size);
        reportVariables();
        if (isNamedBy(listed))
            printf("; Assembly listing for method %s\n", name);
        return entry;
    }
};

class Jit : public ICorJitCompiler
{
    CorJitResult compileMethod(ICorJitInfo* info, CORINFO_METHOD_INFO* method, unsigned, uint8_t** entry, uint32_t* size) override
    {
        *entry = Compilation(info, method).run(size);
        return CORJIT_OK;
    }
    void getVersionIdentifier(GUID* guid) override { *guid = JITEEVersionIdentifier; }
    void setTargetOS(int system) override { knowsSystem = system == 1; }
};

extern "C" void jitStartup(ICorJitHost* host)
{
    auto text = [host](const char* name) {
        const char* value = host->getStringConfigValue(name);
        return std::string(value ? value : "");
    };
    dumped = text("JitDump");
    listed = text("JitDisasm");
    assertsIn = text("JitAssertIn");
    riddleShift = host->getIntConfigValue("JitRiddleShift", 0);
    asyncShift = host->getIntConfigValue("JitAsyncShift", 0);
}

extern "C" ICorJitCompiler* getJit()
{
    static Jit jit;
    return &jit;
}
