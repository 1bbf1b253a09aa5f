// Stands in for the runtime's own, which needs a configured build. patchpointinfo.h uses only this.
#pragma once
typedef uintptr_t PCODE;
typedef uintptr_t TADDR;
#define DPTR(type) type*
