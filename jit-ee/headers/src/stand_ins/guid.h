// For a sparse checkout without src/native. It is no part of the interface.
#pragma once
struct GUID
{
    uint32_t Data1;
    uint16_t Data2;
    uint16_t Data3;
    uint8_t Data4[8];
};
