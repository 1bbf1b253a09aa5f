#pragma once
#include "edition.h"
#include <stdint.h>

struct GUID
{
    uint32_t first;
    uint16_t second, third;
    uint8_t rest[8];
};

constexpr GUID JITEEVersionIdentifier = {0xf0000000 + EDITION, 0x1234, 0x5678, {1, 2, 3, 4, 5, 6, 7, 8}};
