/* Enough of NVIDIA's driver and libraries for onnxruntime's real CUDA provider to run a graph.
 *
 * No kernel runs, and whatever is copied back from the "device" is zeros. Every function that the
 * provider imports and that is not defined here returns 0, which is success.
 *
 * STUB_INIT, STUB_DRIVER and STUB_CAPABILITY set what the driver says. STUB_MEMORY is the largest
 * allocation in bytes. Kernels fail with STUB_ERROR while the file STUB_ERROR_FILE exists.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long setting(const char *name, long otherwise) {
  const char *value = getenv(name);
  return value ? atol(value) : otherwise;
}

static int create(void **handle) { *handle = calloc(1, 64); return 0; }

/* The driver */

static int attribute(int *value, int which) {
  int capability = setting("STUB_CAPABILITY", 90);
  *value = which == 75 ? capability / 10 : which == 76 ? capability % 10 : 1024;
  return 0;
}

int cuInit(unsigned flags) { return setting("STUB_INIT", 0); }
int cuDriverGetVersion(int *version) { *version = setting("STUB_DRIVER", 13000); return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strncpy(name, "Stub GPU", size); return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { return attribute(value, which); }

/* The runtime */

int cudaDriverGetVersion(int *version) { return cuDriverGetVersion(version); }
int cudaRuntimeGetVersion(int *version) { *version = 13000; return 0; }
int cudaGetDeviceCount(int *count) { *count = 1; return 0; }
int cudaGetDevice(int *device) { *device = 0; return 0; }
int cudaDeviceGetAttribute(int *value, int which, int device) { return attribute(value, which); }

int cudaGetDeviceProperties(void *properties, int device) {
  int *fields = properties; /* the name, then every limit up to the compute capability */
  memset(properties, 0, 1008);
  strcpy(properties, "Stub GPU");
  for (int i = 77; i < 90; i++) fields[i] = 1024;
  attribute(&fields[90], 75);
  attribute(&fields[91], 76);
  fields[96] = 64; /* multiprocessors */
  return 0;
}

int cudaMemGetInfo(size_t *available, size_t *total) { *available = *total = 1L << 34; return 0; }
int cudaMallocHost(void **memory, size_t size) { return posix_memalign(memory, 256, size) ? 2 : 0; }
int cudaFreeHost(void *memory) { free(memory); return 0; }
int cudaFree(void *memory) { free(memory); return 0; }

int cudaMalloc(void **memory, size_t size) {
  return size > setting("STUB_MEMORY", 1L << 34) ? 2 : cudaMallocHost(memory, size);
}

int cudaMemcpy(void *to, const void *from, size_t size, int kind) {
  if (kind == 2) memset(to, 0, size); /* from the device to the host */
  return 0;
}

int cudaMemcpyAsync(void *to, const void *from, size_t size, int kind, void *stream) {
  return cudaMemcpy(to, from, size, kind);
}

int cudaStreamCreateWithFlags(void **stream, unsigned flags) { return create(stream); }
int cudaEventCreateWithFlags(void **event, unsigned flags) { return create(event); }
int cudaStreamIsCapturing(void *stream, int *status) { *status = 0; return 0; }

int cudaGetLastError(void) {
  const char *file = getenv("STUB_ERROR_FILE");
  return file && access(file, F_OK) == 0 ? setting("STUB_ERROR", 0) : 0;
}

const char *cudaGetErrorName(int error) { return "cudaError"; }

const char *cudaGetErrorString(int error) {
  if (error == 2) return "out of memory";
  if (error == 209) return "no kernel image is available for execution on the device";
  return "an illegal memory access was encountered";
}

/* cuBLAS and cuDNN */

int cublasCreate_v2(void **handle) { return create(handle); }
int cublasLtCreate(void **handle) { return create(handle); }
int cudnnCreate(void **handle) { return create(handle); }
size_t cudnnGetVersion(void) { return 92000; }
const char *cudnnGetErrorString(int status) { return "stub"; }
void cudnnGetLastErrorString(char *text, size_t size) { *text = 0; }
int cudnnBackendCreateDescriptor(int type, void **descriptor) { return create(descriptor); }
int cudnnBackendDestroyDescriptor(void *descriptor) { free(descriptor); return 0; }

/* One engine for every convolution, with no notes, knobs or workspace. */
int cudnnBackendGetAttribute(void *descriptor, int name, int type, int64_t room, int64_t *count,
                             void *values) {
  enum { INT64 = 3, INT32 = 23, CONFIGURATIONS = 202, ENGINE = 300 };
  if (count) *count = name == CONFIGURATIONS || name == ENGINE || type == INT64;
  if (values && room && type == INT64) *(int64_t *)values = 0;
  if (values && room && type == INT32) *(int32_t *)values = 0;
  return 0;
}
