/* What a Rust program for x86_64-pc-windows-msvc needs of Visual Studio's start-up library, which Linux does not have.
   scripts/cross.sh links this in its place. The C library and the unwinder are still Microsoft's DLLs. */
#include <windows.h>

int main(int count, char **arguments);
void exit(int status);
int _crt_atexit(void (*work)(void));

#ifdef EXECUTABLE
/* Rust reads the command line by itself. */
void mainCRTStartup(void) { exit(main(0, NULL)); }
#else
BOOL WINAPI _DllMainCRTStartup(HINSTANCE library, DWORD reason, void *reserved) { return TRUE; }

int atexit(void (*work)(void)) { return _crt_atexit(work); }

int _fltused;

/* MinGW's headers make SQLite call a few functions of MinGW's own. */
__asm__(".section .drectve\n.ascii \" /defaultlib:mingwex\"\n.text");
void __mingw_raise_matherr(void) {}

/* The linker sorts sections by what follows the dollar, so these enclose the thread-locals and their destructors. */
ULONG _tls_index;
__attribute__((section(".tls"))) char tls_start = 0;
__attribute__((section(".tls$ZZZ"))) char tls_end = 0;
__attribute__((section(".CRT$XLA"))) const PIMAGE_TLS_CALLBACK callbacks_start = NULL;
__attribute__((section(".CRT$XLZ"))) const PIMAGE_TLS_CALLBACK callbacks_end = NULL;
const IMAGE_TLS_DIRECTORY _tls_used = {
    .StartAddressOfRawData = (ULONGLONG)&tls_start,
    .EndAddressOfRawData = (ULONGLONG)&tls_end,
    .AddressOfIndex = (ULONGLONG)&_tls_index,
    .AddressOfCallBacks = (ULONGLONG)&callbacks_start + sizeof callbacks_start,
};
#endif
