// A stand-in for CUDA 10.2's libcuda.so.1, with none of the symbols that came later.
//
// It runs no kernel, unless it is linked with emulator.cpp. It acts as the Jetson that its environment describes,
// and aborts on whatever a real driver would refuse or a careful program would never do. At the end it prints its counts.
//
//   REGISTERS    per block                  FREE_BYTES  of device memory
//   FAULT_AT     the run that faults        KERNELS     a file of "name registers shared_bytes" lines
//   LENDS        whether memory is handed   OWNER       of others' memory: 1 is another context,
//                to others after start-up               and 2 another GPU
//   MULTIPROCESSORS                        IS_SLOW     whether all work takes a millisecond

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK = 0, OUT_OF_MEMORY = 2, NOT_FOUND = 500, NOT_READY = 600, ILLEGAL_ADDRESS = 700 };

typedef struct {
    char name[64];
    int registers, shared_bytes;
} Kernel;

static __thread int depth;
static long retained, live_bytes, peak_bytes, launches, copies, runs;
static int fault, launched, primary;
static long* recording;  // the graph that is being captured: how many launches it has, and the emulator's

__attribute__((weak)) void* emulator_prepare(const char* name, unsigned x, unsigned y, unsigned z, unsigned threads, void** given) {
    return NULL;
}
__attribute__((weak)) void emulator_run(const void* launch) {}

static long setting(const char* name, long usual) { return getenv(name) ? atol(getenv(name)) : usual; }

static void require(int holds, const char* what) {
    if (!holds) fprintf(stderr, "stand-in driver: %s\n", what), abort();
}

#define IN_CONTEXT require(depth > 0, "no context is current"); if (fault) return fault

int cuInit(unsigned flags) { return OK; }
int cuGetErrorName(int error, const char** name) {
    return *name = error == OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_ILLEGAL_ADDRESS", OK;
}
int cuDriverGetVersion(int* version) { return *version = 10020, OK; }
int cuDeviceGet(int* device, int ordinal) { return *device = 0, OK; }
int cuDeviceGetName(char* name, int len, int device) { return snprintf(name, len, "Stand-in Tegra"), OK; }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
    switch (attribute) {
        case 1: return *value = 1024, OK;                          // threads per block
        case 5: return *value = INT32_MAX, OK;                     // grid x
        case 6: case 7: return *value = 65535, OK;                 // grid y and z
        case 8: return *value = 49152, OK;                         // shared bytes per block
        case 12: return *value = setting("REGISTERS", 32768), OK;
        case 16: return *value = setting("MULTIPROCESSORS", 1), OK;
        case 75: return *value = 5, OK;
        case 76: return *value = 3, OK;
    }
    return require(0, "an attribute that it does not know"), OK;
}

int cuDevicePrimaryCtxRetain(void** context, int device) { return ++retained, *context = &primary, OK; }
int cuCtxPushCurrent_v2(void* context) { return require(context == &primary, "another context"), ++depth, OK; }
int cuCtxPopCurrent_v2(void** context) { return require(depth-- > 0, "a pop too many"), OK; }

int cuDevicePrimaryCtxRelease(int device) {
    require(--retained >= 0 && depth == 0 && (fault || retained || live_bytes == 0), "released with something left");
    if (retained) return OK;
    fprintf(stderr, "stand-in driver: %ld runs, %ld launches, %ld copies, %ld bytes\n", runs, launches, copies, peak_bytes);
    return OK;
}

static int handle(void** made) { IN_CONTEXT; return *made = &primary, OK; }
static int nothing(void) { IN_CONTEXT; return OK; }

int cuStreamCreate(void** stream, unsigned flags) { return handle(stream); }
int cuEventCreate(void** event, unsigned flags) { return require(flags & 1, "a wait that spins"), handle(event); }
int cuStreamDestroy_v2(void* stream) { return nothing(); }
int cuEventDestroy_v2(void* event) { return nothing(); }
int cuModuleUnload(void* module) { return nothing(); }
int cuStreamSynchronize(void* stream) { return require(!recording, "a wait during a capture"), nothing(); }
int cuCtxSynchronize(void) { return nothing(); }
int cuEventRecord(void* event, void* stream) { return nothing(); }

static int finish(void) {
    if (launched && ++runs == setting("FAULT_AT", -1)) fault = ILLEGAL_ADDRESS;
    launched = 0;
    return nothing();
}

int cuStreamQuery(void* stream) {
    IN_CONTEXT;
    static int asked;
    return require(!setting("IS_SLOW", 0), "a wait that spins on a slow GPU"), ++asked % 3 ? NOT_READY : finish();
}

int cuEventSynchronize(void* event) {
    if (setting("IS_SLOW", 0)) usleep(1000);
    return finish();
}

int cuModuleLoadData(void** module, const char* ptx) {
    if (setting("NO_COMPILER", 0)) return 221;
    return require(strstr(ptx, ".version 6.5\n") != NULL, "PTX that is too new"), handle(module);
}

int cuModuleGetFunction(Kernel** kernel, void* module, const char* name) {
    IN_CONTEXT;
    *kernel = calloc(1, sizeof **kernel);
    FILE* table = getenv("KERNELS") ? fopen(getenv("KERNELS"), "r") : NULL;
    // With no table, so many registers that 512 threads do not fit.
    if (!table) return strcpy((*kernel)->name, name), (*kernel)->registers = 96, OK;
    while (fscanf(table, "%63s %d %d", (*kernel)->name, &(*kernel)->registers, &(*kernel)->shared_bytes) == 3) {
        if (strcmp((*kernel)->name, name) == 0) return fclose(table), OK;
    }
    return fclose(table), NOT_FOUND;
}

int cuFuncGetAttribute(int* value, int attribute, Kernel* kernel) {
    return *value = attribute == 0 ? 1024 : attribute == 1 ? kernel->shared_bytes : kernel->registers, OK;
}

int cuLaunchKernel(Kernel* kernel, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned block_y,
                   unsigned block_z, unsigned shared_bytes, void* stream, void** arguments, void** extra) {
    IN_CONTEXT;
    require(x && y && z && y <= 65535 && z <= 65535 && threads && threads <= 1024, "invalid value at launch");
    require((kernel->registers + 7) / 8 * 8 * threads <= setting("REGISTERS", 32768), "out of registers");
    require(kernel->shared_bytes + shared_bytes <= 49152, "out of shared memory");
    void* const launch = emulator_prepare(kernel->name, x, y, z, threads, arguments);
    if (recording) return recording[++*recording] = (long)launch, OK;
    return emulator_run(launch), ++launches, launched = 1, OK;
}

int cuStreamBeginCapture_v2(void* stream, int mode) {
    return require(mode != 0, "a capture that hinders other threads"), recording = calloc(1000, sizeof(long)), nothing();
}
int cuStreamEndCapture(void* stream, long** graph) { return *graph = recording, recording = NULL, nothing(); }
int cuGraphInstantiate(long** ready, long* graph, void* node, char* log, size_t len) { return *ready = graph, nothing(); }
int cuGraphDestroy(long* graph) { return nothing(); }
int cuGraphExecDestroy(long* ready) { return free(ready), nothing(); }

int cuGraphLaunch(long* ready, void* stream) {
    IN_CONTEXT;
    for (long launch = 1; launch <= *ready; ++launch) emulator_run((void*)ready[launch]);
    return launches += *ready, launched = 1, OK;
}

int cuMemGetInfo_v2(size_t* free, size_t* total) {
    IN_CONTEXT;
    return *total = 4e9, *free = setting("FREE_BYTES", 266e6) - live_bytes, OK;
}

int cuMemAlloc_v2(long** memory, size_t bytes) {
    IN_CONTEXT;
    require(launches == 0 || setting("LENDS", 0), "an allocation after start-up");
    if (live_bytes + (long)bytes > setting("FREE_BYTES", 266e6)) return OUT_OF_MEMORY;
    *memory = (long*)calloc(1, bytes + 16) + 2;
    live_bytes += (*memory)[-1] = bytes;
    if (live_bytes > peak_bytes) peak_bytes = live_bytes;
    return OK;
}

int cuMemFree_v2(long* memory) { IN_CONTEXT; return live_bytes -= memory[-1], free(memory - 2), OK; }
int cuMemHostAlloc(long** memory, size_t bytes, unsigned flags) { return cuMemAlloc_v2(memory, bytes); }
int cuMemFreeHost(long* memory) { return cuMemFree_v2(memory); }
int cuMemHostGetDevicePointer_v2(void** device, void* host, unsigned flags) { return *device = host, nothing(); }

int cuPointerGetAttribute(void* value, int attribute, void* memory) {
    if (attribute == 1) return *(void**)value = setting("OWNER", 0) == 1 ? &fault : &primary, nothing();
    return require(attribute == 9, "an attribute that it does not know"), *(int*)value = setting("OWNER", 0) == 2, nothing();
}

int cuMemsetD8Async(void* memory, unsigned char value, size_t bytes, void* stream) {
    return memset(memory, value, bytes), nothing();
}

static int copy(void* to, const void* from, size_t bytes) {
    IN_CONTEXT;
    return copies += launches > 0, memcpy(to, from, bytes), OK;
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, void* stream) { return copy(to, from, bytes); }
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, void* stream) { return copy(to, from, bytes); }
