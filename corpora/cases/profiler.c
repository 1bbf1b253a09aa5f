// A profiler that hooks every method. After Watch, it prints the arguments and results that the runtime finds for the
// methods of one module. Interfaces and slots are those of corprof.idl.
#include <stdint.h>
#include <stdio.h>

typedef intptr_t Word;
typedef int (*Method)(void *self, Word, Word, Word, Word, Word);
typedef struct { void **table; } Com;
typedef struct { const uint8_t *start; uint32_t length; } Range;

enum { QUERY_INTERFACE = 0, CREATE_INSTANCE = 3, INITIALIZE = 3, CALLBACK_SLOTS = 128 };
enum { GET_FUNCTION_INFO = 15, SET_EVENT_MASK = 16, SET_HOOKS = 62, GET_ENTER_INFO = 63, GET_LEAVE_INFO = 64 };
enum { ENTER_LEAVE = 0x1000, ARGUMENTS = 0x2000000, RESULTS = 0x4000000, FRAMES = 0x8000000 };
// The first word of each interface's identifier.
static const uint32_t CALLBACK = 0x176FBED1, CALLBACK_2 = 0x8A8CC829, CALLBACK_3 = 0x4FD2ED52, NO_INTERFACE = 0x80004002;
static const uint32_t INFO_3[4] = {0xB555ED4F, 0x4E54452A, 0x36B5398B, 0xA032AD0B};

static void *factory_table[5], *profiler_table[CALLBACK_SLOTS];
static Com factory = {factory_table}, profiler = {profiler_table}, *info;
static Word watched;

static int call(Com *object, int slot, Word a, Word b, Word c, Word d, Word e) {
    return ((Method)object->table[slot])(object, a, b, c, d, e);
}

static Word module_of(Word function) {
    Word type = 0, module = 0, token = 0;
    call(info, GET_FUNCTION_INFO, function, (Word)&type, (Word)&module, (Word)&token, 0);
    return module;
}

void Watch(Word function) { watched = function ? module_of(function) : 0; }

static void print(const char *event, const Range *ranges, uint32_t count) {
    printf("%s", event);
    for (const Range *range = ranges; range < ranges + count; range++) {
        printf(" ");
        for (uint32_t at = range->length; at > 0; at--) printf("%02x", range->start[at - 1]);
    }
    printf("\n");
    fflush(stdout);
}

static void enter(Word function, Word details) {
    if (!watched || module_of(function) != watched) return;
    struct { uint32_t count, total; Range ranges[16]; } arguments = {0};
    Word frame, size = sizeof arguments;
    call(info, GET_ENTER_INFO, function, details, (Word)&frame, (Word)&size, (Word)&arguments);
    print("enter", arguments.ranges, arguments.count);
}

static void leave(Word function, Word details) {
    if (!watched || module_of(function) != watched) return;
    Range result = {0};
    Word frame;
    call(info, GET_LEAVE_INFO, function, details, (Word)&frame, (Word)&result, 0);
    print("leave", &result, 1);
}

static int succeed(void) { return 0; }

static int query(Com *self, const uint32_t *id, Com **result) {
    *result = self == &factory || *id == CALLBACK || *id == CALLBACK_2 || *id == CALLBACK_3 ? self : NULL;
    return *result ? 0 : (int)NO_INTERFACE;
}

static int create(Com *self, Com *outer, const uint32_t *id, Com **result) { return query(&profiler, id, result); }

static int initialize(Com *self, Com *runtime) {
    call(runtime, QUERY_INTERFACE, (Word)INFO_3, (Word)&info, 0, 0, 0);
    call(info, SET_EVENT_MASK, ENTER_LEAVE | ARGUMENTS | RESULTS | FRAMES, 0, 0, 0, 0);
    return call(info, SET_HOOKS, (Word)enter, (Word)leave, (Word)succeed, 0, 0);
}

int DllGetClassObject(const void *class, const void *id, Com **result) {
    for (int slot = 0; slot < CALLBACK_SLOTS; slot++) profiler_table[slot] = succeed;
    factory_table[1] = factory_table[2] = factory_table[4] = succeed;
    factory_table[QUERY_INTERFACE] = profiler_table[QUERY_INTERFACE] = query;
    factory_table[CREATE_INSTANCE] = create;
    profiler_table[INITIALIZE] = initialize;
    *result = &factory;
    return 0;
}
