// For a sparse checkout. It is no part of the interface.
#pragma once
template <typename T>
struct cdac_data;
