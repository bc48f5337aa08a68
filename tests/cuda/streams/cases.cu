// `./cases NAME` runs a case with its defect, and `./cases NAME fixed` without it. `./cases` lists them.
//
// A comment `//~ KIND` marks each line that a finding of that kind must name. It belongs to the case that it is in
// or comes before, and a case without one is correct as it stands.
//
// Only the interpreter sees the host's own accesses, and unset managed memory; those cases start with `host_`.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <vector>

std::map<std::string, bool (*)(bool)> cases;
#define CASE(name)                                   \
  bool name(bool fixed);                             \
  const bool has_##name = (cases[#name] = name, 1); \
  bool name(bool fixed)

__global__ void fill(int* v, int value, int stride = 1) { v[threadIdx.x * stride] = value; }
__global__ void copy(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void count(int* total) { atomicAdd(total, 1); }
__constant__ int factor;
__global__ void scale(int* v) { v[threadIdx.x] = factor; }
__managed__ int managed_total;
__global__ void count_managed() { atomicAdd(&managed_total, 1); }

cudaStream_t one, two, apart;
cudaEvent_t event;
int *a, *b;

int at(const int* address) {
  int value;
  cudaDeviceSynchronize();
  cudaMemcpy(&value, address, 4, cudaMemcpyDefault);
  return value;
}

template <class... Params, class... Arguments>
void launch_early(void (*kernel)(Params...), int threads, Arguments... arguments) {
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{1, threads, 0, one, &early, 1};
  cudaLaunchKernelEx(&config, kernel, arguments...);
}

CASE(two_writers) {
  fill<<<1, 32, 0, one>>>(a, 1, 2);  //~ stream-race
  fill<<<1, 32, 0, two>>>(a + (fixed ? 1 : 2), 2, 2);  //~ stream-race
  return at(a) == 1;
}

CASE(overwritten_while_read) {
  copy<<<1, 32, 0, one>>>(a, b);  //~ stream-race
  if (fixed) cudaStreamSynchronize(one);
  cudaMemsetAsync(a, 1, 128, two);  //~ stream-race
  return at(b) == 0;
}

CASE(recorded_too_early) {
  cudaEventRecord(event, one);  //~ stream-race
  fill<<<1, 32, 0, one>>>(a, 5);  //~ stream-race
  if (fixed) cudaEventRecord(event, one);
  cudaStreamWaitEvent(two, event);  //~ stream-race
  copy<<<1, 32, 0, two>>>(a, b);
  return at(b) == 5;
}

CASE(default_stream_orders_blocking_ones) {
  fill<<<1, 32, 0, one>>>(a, 5);
  fill<<<1, 32>>>(b + 64, 0);
  copy<<<1, 32, 0, two>>>(a, b);
  return at(b) == 5;
}

CASE(per_thread_streams) {
  std::thread([&] {
    fill<<<1, 32, 0, cudaStreamPerThread>>>(a, 5);  //~ stream-race
    if (fixed) cudaStreamSynchronize(cudaStreamPerThread);
  }).join();
  copy<<<1, 32, 0, cudaStreamPerThread>>>(a, b);  //~ stream-race
  return at(b) == 5;
}

CASE(set_in_default_stream) {
  cudaMemset(a, 1, 128);  //~ stream-race
  copy<<<1, 32, 0, fixed ? one : apart>>>(a, b);  //~ stream-race
  return at(b) == 0x01010101;
}

CASE(copy_against_copy) {
  fill<<<1, 32>>>(a, 5);
  cudaMemcpyAsync(a + 32, a, 128, cudaMemcpyDeviceToDevice, one);  //~ stream-race
  cudaMemcpyAsync(b, a + 32, 128, cudaMemcpyDeviceToDevice, fixed ? one : two);  //~ stream-race
  return at(b) == 5;
}

CASE(columns_of_one_matrix) {
  fill<<<1, 8, 0, one>>>(a + (fixed ? 4 : 3), 7, 8);  //~ stream-race
  cudaMemset2DAsync(a, 32, 0, 16, 8, two);  //~ stream-race
  return at(a + 4) == 7;
}

CASE(constant_shared_by_streams) {
  const int factors[] = {2, 3};
  cudaMemcpyToSymbolAsync(factor, &factors[0], 4, 0, cudaMemcpyHostToDevice, one);
  scale<<<1, 32, 0, one>>>(a);  //~ stream-race
  if (fixed) cudaEventRecord(event, one), cudaStreamWaitEvent(two, event);
  cudaMemcpyToSymbolAsync(factor, &factors[1], 4, 0, cudaMemcpyHostToDevice, two);  //~ stream-race
  scale<<<1, 32, 0, two>>>(b);
  return at(a) == 2 && at(b) == 3;
}

CASE(atomics_from_two_streams) {
  count<<<1, 32, 0, one>>>(a);
  count<<<1, 32, 0, two>>>(a);
  return at(a) == 64;
}

CASE(queries_are_waits) {
  fill<<<1, 32, 0, one>>>(a, 5);
  cudaEventRecord(event, one);
  while (cudaEventQuery(event) == cudaErrorNotReady) {}
  copy<<<1, 32, 0, two>>>(a, b);
  while (cudaStreamQuery(two) == cudaErrorNotReady) {}
  fill<<<1, 32, 0, apart>>>(a, 6);
  return at(b) == 5;
}

CASE(free_of_ordered_memory_does_not_wait) {
  int* scratch;
  cudaMallocAsync(&scratch, 128, one);
  fill<<<1, 32, 0, one>>>(scratch, 5);  //~ stream-race
  if (fixed) cudaStreamSynchronize(one);
  return cudaFree(scratch) == cudaSuccess;  //~ stream-race
}

CASE(pool_hands_memory_on) {
  for (cudaStream_t stream : {one, two, apart}) {
    int* scratch;
    cudaMallocAsync(&scratch, 128, stream);
    fill<<<1, 32, 0, stream>>>(scratch, 5);
    cudaFreeAsync(scratch, stream);
  }
  return cudaDeviceSynchronize() == cudaSuccess;
}

CASE(captured_branches) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
  if (!fixed) cudaEventRecord(event, one);
  fill<<<1, 32, 0, one>>>(a, 5);
  if (fixed) cudaEventRecord(event, one);
  cudaStreamWaitEvent(two, event);
  cudaMemcpyAsync(b, a, 128, cudaMemcpyDeviceToDevice, two);
  cudaEventRecord(event, two);
  cudaStreamWaitEvent(one, event);
  cudaStreamEndCapture(one, &graph);
  cudaGraphInstantiate(&executable, graph);
  for (int round = 0; round < 2; round++) cudaGraphLaunch(executable, one);  //~ stream-race
  return at(b) == 5;
}

CASE(graph_against_stream) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
  fill<<<1, 32, 0, one>>>(a, 5);
  cudaStreamEndCapture(one, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, two);  //~ stream-race
  copy<<<1, 32, 0, fixed ? two : one>>>(a, b);  //~ stream-race
  return at(b) == 5;
}

__global__ void produce(int* v) {
  cudaTriggerProgrammaticLaunchCompletion();
  v[threadIdx.x] = v[64 + threadIdx.x] + 5;
}

__global__ void consume(const int* v, int* out, bool is_read_only) {
  cudaGridDependencySynchronize();
  out[threadIdx.x] = is_read_only ? __ldg(&v[threadIdx.x]) : __ldcg(&v[threadIdx.x]);
}

CASE(early_launch_reads_through_read_only_cache) {
  produce<<<1, 32, 0, one>>>(a);  //~ stream-race
  launch_early(consume, 32, a, b, !fixed);
  return at(b) == 5;
}

__global__ void clear_then_wait(int* v) {
  v[threadIdx.x] = 0;
  cudaGridDependencySynchronize();
}

CASE(early_launch_overwrites_an_input) {
  produce<<<1, 32, 0, one>>>(a);  //~ stream-race
  launch_early(clear_then_wait, 32, a + (fixed ? 96 : 64));
  return at(a) == 5;
}

__global__ void one_warp_waits(const int* v, int* out) {
  if (threadIdx.x >= 32) cudaGridDependencySynchronize();
  __syncthreads();
  out[threadIdx.x] = __ldcg(&v[threadIdx.x % 32]);
}

CASE(early_launch_passes_its_wait_on) {
  produce<<<1, 32, 0, one>>>(a);
  launch_early(one_warp_waits, 64, a, b);
  return at(b) == 5;
}

CASE(too_many_threads) {
  fill<<<1, 32>>>(a, 1);
  fill<<<1, fixed ? 64 : 2048>>>(a, 2);  //~ refused-call
  return at(a) == 2;
}

CASE(set_too_long) {
  fill<<<1, 32>>>(a, 1);
  cudaMemset(a, 0, fixed ? 128 : 1 << 22);  //~ refused-call
  return at(a) == 0;
}

CASE(freed_twice) {
  fill<<<1, 32>>>(a, 1);
  cudaFree(b);
  return cudaFree(fixed ? nullptr : b) == cudaSuccess;  //~ refused-call
}

CASE(probes_are_no_refusals) {
  void* huge;
  fill<<<1, 32>>>(a, 1);
  return cudaMalloc(&huge, 1ull << 42) == cudaErrorMemoryAllocation && cudaSetDevice(64) == cudaErrorInvalidDevice;
}

__global__ void sum(const int* v, int* total) { atomicAdd(total, v[threadIdx.x]); }  //~ uninitialised

CASE(unset_through_copies) {
  int *half_set, *between;
  cudaMalloc(&half_set, 256);
  cudaMalloc(&between, 256);
  fill<<<1, fixed ? 64 : 32>>>(half_set, 1);
  cudaMemcpy(between, half_set, 256, cudaMemcpyDeviceToDevice);
  cudaMemcpy(a, between, 256, cudaMemcpyDeviceToDevice);
  fill<<<1, 1>>>(a, 1);
  sum<<<1, 64>>>(a, b);
  return at(b) == 64;
}

CASE(unset_copy_is_set_later) {
  int* unset;
  cudaMalloc(&unset, 256);
  cudaMemcpy(a, unset, 256, cudaMemcpyDeviceToDevice);
  fill<<<1, 32>>>(a, 0);
  cudaMemset(a + 32, 0, 128);
  sum<<<1, 64>>>(a, b);
  return at(b) == 0;
}

__global__ void sum_rows(const int* v, int* total) { atomicAdd(total, v[threadIdx.x]); }  //~ uninitialised

CASE(unset_between_two_sets) {
  int* v;
  cudaMalloc(&v, 256);
  fill<<<1, 16>>>(v, 1);
  cudaMemset(v + 16, 1, 64);
  cudaMemset(v + (fixed ? 32 : 33), 1, fixed ? 128 : 124);
  sum_rows<<<1, 64>>>(v, b);
  return at(b) == 16 + 48 * 0x01010101;
}

CASE(host_reads_freed_pinned_memory) {
  int* v;
  cudaMallocHost(&v, 128);
  fill<<<1, 32>>>(v, 5);
  cudaDeviceSynchronize();
  if (!fixed) cudaFreeHost(v);  //~ use-after-free
  return v[3] == 5;  //~ use-after-free
}

__global__ void sum_managed(const int* v, int* total) { atomicAdd(total, v[threadIdx.x]); }  //~ uninitialised

CASE(host_unset_managed_page) {
  int* v;
  cudaMallocManaged(&v, 1 << 18);
  memset(v, 0, fixed ? 1 << 18 : 1 << 16);
  sum_managed<<<1, 32>>>(v + (1 << 15), b);
  return at(b) == 0;
}

CASE(host_reads_managed_result) {
  int* v;
  cudaMallocManaged(&v, 128);
  fill<<<1, 32>>>(v, 5);  //~ stream-race
  if (fixed) cudaDeviceSynchronize();
  return v[7] == 5;  //~ stream-race
}

__global__ void count_slowly(int* total) {
  if (threadIdx.x == 0) *total = 0;
  __syncthreads();
  for (int i = 0; i < 1000; i++) atomicAdd(total, 1);
}

CASE(host_reads_a_result_that_has_not_changed) {
  int* total;
  cudaMallocManaged(&total, 4);
  for (int round = 0; round < 4; round++) {
    cudaDeviceSynchronize();
    count_slowly<<<1, 1024>>>(total);  //~ stream-race
  }
  if (fixed) cudaDeviceSynchronize();
  return *total == 1024000;  //~ stream-race
}

__global__ void first(const int* from, int* to) { *to = *from; }  //~ use-after-free

CASE(freed_before_its_first_launch) {
  int* v;
  cudaMalloc(&v, 128);
  cudaMemset(v, 0, 128);
  if (!fixed) cudaFree(v);
  first<<<1, 1>>>(v, b);
  return at(b) == 0;
}

CASE(host_reads_managed_variable) {
  count_managed<<<1, 32, 0, one>>>();  //~ stream-race
  cudaStreamSynchronize(fixed ? one : two);
  return managed_total == 32;  //~ stream-race
}

CASE(host_changes_an_input) {
  int* v;
  cudaMallocManaged(&v, 256);
  memset(v, 0, 256);
  copy<<<1, 32, 0, one>>>(v + 32, b);  //~ stream-race
  int zero = v[40];
  for (int i = 0; i < (fixed ? 32 : 33); i++) v[i] = 1;  //~ stream-race
  return at(b) == zero;
}

CASE(host_reads_registered_memory) {
  std::vector<int> host(4096);
  cudaHostRegister(host.data(), 4 * host.size(), 0);
  fill<<<1, 32, 0, one>>>(a, 5);
  cudaMemcpyAsync(&host[2048], a, 128, cudaMemcpyDeviceToHost, one);  //~ stream-race
  if (fixed) cudaStreamSynchronize(one);
  int seen = host[2048];  //~ stream-race
  cudaHostUnregister(host.data());
  return seen == 5;
}

CASE(host_reads_a_file_into_pinned_memory) {
  int* staging;
  cudaMallocHost(&staging, 256);
  memset(staging, 0, 256);
  int ends[2], seven = 7;
  if (pipe(ends) || write(ends[1], &seven, 4) != 4) return false;
  cudaMemcpyAsync(a, staging, 128, cudaMemcpyHostToDevice, one);  //~ stream-race
  bool has_read = read(ends[0], staging + (fixed ? 32 : 31), 4) == 4;  //~ stream-race
  copy<<<1, 32, 0, one>>>(a, b);
  return has_read && at(b) == 0 && staging[32] == 7;
}

CASE(host_function_tells_the_host) {
  static std::atomic<bool> is_done;
  int* v;
  cudaMallocHost(&v, 128);
  fill<<<1, 32, 0, one>>>(v, 5);
  cudaLaunchHostFunc(one, [](void* v) { ++*(int*)v, is_done = true; }, v);
  while (!is_done) {}
  return v[0] + v[1] == 11;
}

__global__ void publish(int* data, volatile int* flag) {
  *data = 5;
  __threadfence_system();
  *flag = 1;
}

CASE(host_polls_a_flag) {
  int* v;
  cudaMallocHost(&v, 128);
  v[1] = 0;
  publish<<<1, 1, 0, one>>>(v, v + 1);
  while (!*(volatile int*)&v[1]) {}
  return v[0] == 5;
}

CASE(host_gets_an_answer_in_managed_memory) {
  int** slots;
  cudaMallocManaged(&slots, 256);
  fill<<<1, 32, 0, one>>>((int*)slots, 5);
  return cudaMalloc(&slots[20], 4) == cudaSuccess && slots[20] != nullptr;
}

int main(int count, char** arguments) {
  if (count < 2) {
    for (auto& [name, run] : cases) puts(name.c_str());
    return 0;
  }
  cudaStreamCreate(&one);
  cudaStreamCreate(&two);
  cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
  cudaEventCreate(&event);
  cudaMalloc(&a, 1024);
  cudaMalloc(&b, 1024);
  cudaMemset(a, 0, 1024);
  cudaMemset(b, 0, 1024);
  cudaDeviceSynchronize();
  printf("result %s\n", cases.at(arguments[1])(count > 2) ? "right" : "wrong");
  cudaDeviceSynchronize();
}
