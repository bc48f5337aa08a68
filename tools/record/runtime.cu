// Uses each kind of memory and launch that `wys record` handles. An argument chooses a way to end badly.
#include <cassert>
#include <cooperative_groups.h>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <thread>

constexpr int N = 256;
struct Node { int value; Node *next; };
struct View { int count; const int *data; };

__constant__ int bias;
__device__ int calls;
__device__ int *counter = &calls;

__global__ void add(const int *in, int *out, int by) { out[threadIdx.x] = in[threadIdx.x] + by + bias; }
__global__ void gather(View view, int *out) { out[threadIdx.x] = view.data[threadIdx.x % view.count]; }
__global__ void check(const int *in) { assert(in[threadIdx.x] < 0); }

__global__ void walk(const Node *node, int *out)
{
    for (*out = 0; node; node = node->next) *out += node->value;
    printf("walk %d, call %d\n", *out, ++*counter);
}

__global__ void swap_blocks(int *data)
{
    int other = data[(1 - blockIdx.x) * blockDim.x + threadIdx.x];
    cooperative_groups::this_grid().sync();
    data[blockIdx.x * blockDim.x + threadIdx.x] = other;
}

__global__ void ranks(int *out) { out[blockIdx.x] = cooperative_groups::this_cluster().block_rank(); }

static void show(const char *what, const int *data)
{
    int host[N], sum = 0;
    cudaDeviceSynchronize();
    cudaMemcpy(host, data, sizeof host, cudaMemcpyDefault);
    for (int i = 0; i < N; i++) sum += host[i] * (i % 7 + 1);
    printf("%s %d %s\n", what, sum, cudaGetErrorName(cudaGetLastError()));
}

int main(int argc, char **argv)
{
    static int registered[N];
    int *a, *b, *pinned, *managed, *pooled, three = 3;
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMalloc(&a, sizeof registered);
    cudaMalloc(&b, sizeof registered);
    cudaHostAlloc(&pinned, sizeof registered, cudaHostAllocMapped);
    cudaMallocManaged(&managed, sizeof registered);
    cudaHostRegister(registered, sizeof registered, cudaHostRegisterMapped);
    for (int i = 0; i < N; i++) pinned[i] = i;
    cudaMemcpyToSymbol(bias, &three, sizeof three);

    cudaMallocAsync(&pooled, sizeof registered, stream);
    add<<<1, N, 0, stream>>>(pinned, pooled, 1);
    add<<<1, N, 0, stream>>>(pooled, managed, 2);
    cudaFreeAsync(pooled, stream);
    add<<<1, N, 0, stream>>>(managed, registered, 3);
    add<<<1, N, 0, stream>>>(registered, a, 4);
    show("memory", a);
    std::thread([&] { gather<<<1, N, 0, cudaStreamPerThread>>>(View{10, a + 20}, b); show("thread", b); }).join();

    Node *nodes[2];
    for (int i = 0; i < 2; i++) {
        Node node = {10 + i, i ? nodes[0] : nullptr};
        cudaMalloc(&nodes[i], sizeof node);
        cudaMemcpy(nodes[i], &node, sizeof node, cudaMemcpyHostToDevice);
    }
    walk<<<1, 1>>>(nodes[1], b);
    walk<<<1, 1>>>(nodes[0], b + 1);
    void *params[] = {&a};
    cudaLaunchCooperativeKernel((void *)swap_blocks, 2, N / 2, params);
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {4, 1, 1};
    cudaLaunchConfig_t config = {8, 1, 0, 0, &cluster, 1};
    cudaLaunchKernelEx(&config, ranks, a);
    show("launches", a);

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    add<<<1, N, 0, stream>>>(a, b, 5);
    cudaMemsetAsync(b, 0, 16, stream);
    cudaMemcpyAsync(a, b, sizeof registered, cudaMemcpyDeviceToDevice, stream);
    add<<<1, N, 0, stream>>>(a, a, 6);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphDestroy(graph);
    for (int i = 0; i < 2; i++) cudaGraphLaunch(executable, stream);
    show("graph", a);

    const char *ending = argc > 1 ? argv[1] : "";
    fflush(stdout);
    if (!strcmp(ending, "kill")) raise(SIGKILL);
    if (!strcmp(ending, "assert")) check<<<1, 2>>>(a + 100);
    if (!strcmp(ending, "fault")) add<<<1, N>>>(a, nullptr, 0);
    if (cudaDeviceSynchronize() != cudaSuccess) return 7;

    cudaDeviceReset();
    cudaMalloc(&a, sizeof registered);
    cudaMemset(a, 1, sizeof registered);
    add<<<1, N>>>(a, a, -16843009);
    show("reset", a);
}
