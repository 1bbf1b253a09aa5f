#pragma once
#include "corinfo.h"

enum CorJitResult { CORJIT_OK, CORJIT_BADCODE = (int)0x80000001 };

class CORJIT_FLAGS
{
public:
    enum CorJitFlag { CORJIT_FLAG_FROZEN_ALLOC_ALLOWED = 9, CORJIT_FLAG_TIER1 = EDITION == 1 ? 27 : 40 };
    void Set(CorJitFlag flag) { corJitFlags |= 1ULL << flag; }
    uint64_t Raw() const { return corJitFlags + instructionSetFlags._flags[EDITION]; }
    void SetLastInstructionSets(uint64_t sets) { instructionSetFlags._flags[EDITION] = sets; }

private:
    uint64_t corJitFlags;
    struct { uint64_t _flags[EDITION + 1]; } instructionSetFlags;
};

#if EDITION == 1
struct AllocMemArgs
{
    uint32_t hotCodeSize, coldCodeSize, roDataSize, xcptnsCount, flag;
    void *hotCodeBlock, *hotCodeBlockRW, *coldCodeBlock, *coldCodeBlockRW, *roDataBlock, *roDataBlockRW;
};
#else
enum CorJitAllocMemFlag { CORJIT_ALLOCMEM_HOT_CODE = 1, CORJIT_ALLOCMEM_COLD_CODE = 2, CORJIT_ALLOCMEM_READONLY_DATA = 4 };
struct AllocMemChunk
{
    uint32_t alignment, size;
    CorJitAllocMemFlag flags;
    uint8_t *block, *blockRW;
};
struct AllocMemArgs
{
    AllocMemChunk* chunks;
    unsigned chunksCount;
};
#endif

class ICorJitInfo : public ICorDynamicInfo
{
public:
    virtual void allocMem(AllocMemArgs* request) = 0;
    virtual void recordRelocation(void* location, void* writable, void* target, CorInfoReloc kind, int32_t delta) = 0;
    virtual uint32_t getExpectedTargetArchitecture() = 0;
    virtual uint32_t getJitFlags(CORJIT_FLAGS* flags, uint32_t size) = 0;
    virtual int doAssert(const char* file, int line, const char* condition) = 0;
};

class ICorJitHost
{
public:
    virtual void* allocateMemory(size_t size) { return nullptr; }
    virtual void freeMemory(void* block) {}
    virtual int getIntConfigValue(const char* name, int otherwise) = 0;
    virtual const char* getStringConfigValue(const char* name) = 0;
    virtual void freeStringConfigValue(const char* value) {}
    virtual void* allocateSlab(size_t size, size_t* given) { return nullptr; }
    virtual void freeSlab(void* slab, size_t given) {}
};

class ICorJitCompiler
{
public:
    virtual CorJitResult compileMethod(ICorJitInfo*, CORINFO_METHOD_INFO*, unsigned, uint8_t** entry, uint32_t* size) = 0;
    virtual void ProcessShutdownWork(ICorStaticInfo*) {}
    virtual void getVersionIdentifier(GUID* guid) = 0;
    virtual void setTargetOS(int system) = 0;
};
