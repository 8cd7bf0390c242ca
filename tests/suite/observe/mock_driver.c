// Stands in for the driver's UUID calls. The simulator's first device is a whole GPU. Its second and third are MIG slices:
// the runtime gives the second its GPU's UUID, and the third its own.
#include <string.h>

int cuDeviceGet(int* device, int ordinal) { return *device = 100 + ordinal, 0; }

static int name(char* uuid, int first_byte) { return memcpy(uuid, "?cuda-sim-device", 16), uuid[0] = first_byte, 0; }

int cuDeviceGetUuid(char* uuid, int device) { return name(uuid, device == 100 ? 0x00 : 0x01); }

int cuDeviceGetUuid_v2(char* uuid, int device) { return name(uuid, device == 100 ? 0x00 : device == 101 ? 0x51 : 0x02); }
