#pragma once
#include "edition.h"
#include <stdint.h>

struct PatchpointInfo
{
    uint64_t m_saved[EDITION == 1 ? 2 : 3];
    uint32_t m_numberOfLocals;
    int32_t m_frame[EDITION == 1 ? 5 : 7];
    int32_t m_locals[];
};
