// Stands in for NVML. It lists the simulator's first device as a GPU, and its second as a MIG instance of another GPU.
// -DSLICE="NN" gives that instance a UUID that starts so, and its GPU the second device's.
// -DINIT=N makes starting fail with that code.
#include <stdio.h>
#include <string.h>

#ifndef INIT
#define INIT 0
#endif

#ifndef SLICE
#define SLICE "01"
#endif

enum { OK = 0, INVALID = 2, UNSUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, TOO_SMALL = 7, WRONG_VERSION = 25 };

typedef struct { unsigned version; unsigned long long total, reserved, free, used; } Memory;
typedef struct { unsigned gpu, memory; } Rates;
typedef struct { unsigned pid; unsigned long long memory; unsigned gpu_instance, compute_instance; } Process;
typedef struct { unsigned long long used_mb; unsigned degrees, processes; } Device;

static Device gpu = {1000, 41, 2}, instance = {30, 0, 100}, parent = {7000, 63, 0};

int nvmlInit_v2(void) { return INIT; }

int nvmlShutdown(void) { return OK; }

int nvmlSystemGetDriverVersion(char* text, unsigned len) { return snprintf(text, len, "555.44.03") < 0; }

int nvmlSystemGetProcessName(unsigned pid, char* text, unsigned len) {
  return pid == 100 ? snprintf(text, len, "a \"b\"\n") < 0 : NOT_FOUND;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, Device** device) {
  if (!strcmp(uuid, "GPU-00637564-612d-7369-6d2d-646576696365")) return *device = &gpu, OK;
  if (!strcmp(uuid, "MIG-" SLICE "637564-612d-7369-6d2d-646576696365")) return *device = &instance, OK;
  if (strcmp(SLICE, "01") && !strcmp(uuid, "GPU-01637564-612d-7369-6d2d-646576696365")) return *device = &parent, OK;
  return NOT_FOUND;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Device* device, Device** whole) {
  return device == &instance ? (*whole = &parent, OK) : INVALID;
}

int nvmlDeviceGetMemoryInfo_v2(Device* device, Memory* memory) {
  if (memory->version != 0x02000028) return WRONG_VERSION;
  *memory = (Memory){memory->version, 8192ull << 20, 192ull << 20, (8000 - device->used_mb) << 20, device->used_mb << 20};
  return OK;
}

int nvmlDeviceGetUtilizationRates(Device* device, Rates* rates) {
  return device == &gpu ? (*rates = (Rates){87, 12}, OK) : UNSUPPORTED;
}

int nvmlDeviceGetTemperature(Device* device, int sensor, unsigned* degrees) {
  return sensor == 0 ? (*degrees = device->degrees, OK) : INVALID;
}

int nvmlDeviceGetPowerUsage(Device* device, unsigned* milliwatts) {
  return device == &gpu ? (*milliwatts = 123456, OK) : NO_PERMISSION;
}

int nvmlDeviceGetEnforcedPowerLimit(Device* device, unsigned* milliwatts) {
  return device == &instance ? INVALID : (*milliwatts = 700000, OK);
}

int nvmlDeviceGetMigMode(Device* device, unsigned* now, unsigned* pending) {
  return device == &instance ? INVALID : (*now = device == &parent, *pending = !*now, OK);
}

int nvmlDeviceGetComputeRunningProcesses_v2(Device* device, unsigned* count, Process* list) {
  const unsigned room = *count;
  *count = device->processes;
  if (room < *count) return TOO_SMALL;
  for (unsigned i = 0; i < *count; i++) list[i] = (Process){100 + i, i == 1 ? -1ull : 500ull << 20, -1u, -1u};
  return OK;
}

// The first process also draws.
int nvmlDeviceGetGraphicsRunningProcesses_v2(Device* device, unsigned* count, Process* list) {
  if (device != &gpu) return UNSUPPORTED;
  return *count = 1, list ? (*list = (Process){100, 500ull << 20, -1u, -1u}, OK) : TOO_SMALL;
}
