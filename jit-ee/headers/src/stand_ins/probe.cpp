// Compiled with debug information, from which spmi reads the interface.

#include <assert.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// What the runtime's build gives every file before it includes the interface.
#ifndef _WIN32
typedef char16_t WCHAR;
#define __stdcall
#define __cdecl
#define UNALIGNED
#else
typedef wchar_t WCHAR;
#endif
#define _ASSERTE(condition) ((void)0)
#define FORCEINLINE inline

#include "corinfo.h"
#include "corjit.h"
// corinfo.h usually includes this, which in .NET 8 has no guard against a second time.
#ifdef SPMI_LACKS_GUID
#include "jiteeversionguid.h"
#endif
#ifdef SPMI_HAS_PATCHPOINTS
#include "patchpointinfo.h"
#endif

#ifdef __clang__
typedef int spmi_compiled_by_clang;
#endif

// A constructor needs the vtable, and so every method is compiled, with the names of its parameters.
struct SpmiProbe : ICorJitInfo
{
    SpmiProbe();
};
SpmiProbe::SpmiProbe() {}

extern "C" const GUID spmiGuid = JITEEVersionIdentifier;
