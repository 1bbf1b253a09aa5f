#pragma once
#include "needs-a-configured-build.h"

#define GCINFO_VERSION 5
