// Graphs, captured from streams and built node by node.
#include "show.h"

__global__ void mix(const int *in, int *out, int by) { out[threadIdx.x] = out[threadIdx.x] * by + in[threadIdx.x]; }
static void print_first(void *data) { printf("host node sees %d\n", *(int *)data); }

int main()
{
    int *a = upload<int>(32, [](int i) { return i + 1; }), *b = zeros<int>(32), *c = zeros<int>(32), *pinned, *scratch;
    cudaStream_t origin, side;
    cudaEvent_t fork, join;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCaptureStatus status;
    size_t count;
    cudaMallocHost(&pinned, 128), cudaStreamCreate(&origin), cudaStreamCreate(&side), cudaEventCreate(&fork), cudaEventCreate(&join);
    auto capture = [&](int by) {
        MUST(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
        MUST(cudaMemsetAsync(b, 1, 8, origin));
        MUST(cudaEventRecord(fork, origin));
        MUST(cudaStreamWaitEvent(side, fork));
        mix<<<1, 32, 0, origin>>>(a, b, by);
        mix<<<1, 32, 0, side>>>(a, c, 3);
        MUST(cudaStreamIsCapturing(side, &status));
        MUST(cudaEventRecord(join, side));
        MUST(cudaStreamWaitEvent(origin, join));
        mix<<<1, 32, 0, origin>>>(b, c, 5);
        MUST(cudaMemcpyAsync(pinned, c, 128, cudaMemcpyDeviceToHost, origin));
        MUST(cudaLaunchHostFunc(origin, print_first, pinned));
        MUST(cudaStreamEndCapture(origin, &graph));
    };
    capture(2);
    MUST(cudaGraphGetNodes(graph, nullptr, &count));
    printf("%zu nodes, status %d\n", count, status);
    show_memory("nothing has run", c, 128);
    MUST(cudaGraphInstantiate(&executable, graph));
    MUST(cudaGraphDestroy(graph));
    for (int i = 0; i < 3; i++) MUST(cudaGraphLaunch(executable, origin));
    MUST(cudaStreamSynchronize(origin));
    capture(7);
    cudaGraphExecUpdateResultInfo update;
    SHOW(cudaGraphExecUpdate(executable, graph, &update));
    MUST(cudaGraphLaunch(executable, origin));
    show_memory("captured", c, 128);
    MUST(cudaGraphExecDestroy(executable));

    MUST(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    MUST(cudaMallocAsync(&scratch, 128, origin));
    MUST(cudaMemcpyAsync(scratch, a, 128, cudaMemcpyDeviceToDevice, origin));
    mix<<<1, 32, 0, origin>>>(scratch, c, 2);
    MUST(cudaFreeAsync(scratch, origin));
    MUST(cudaStreamEndCapture(origin, &graph));
    MUST(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    for (int i = 0; i < 2; i++) MUST(cudaGraphLaunch(executable, origin));
    show_memory("with scratch", c, 128);

    // The nodes are added in another order than they run in.
    int by = 11;
    void *params[] = {&a, &b, &by};
    cudaKernelNodeParams kernel = {(void *)mix, 1, 32, 0, params};
    cudaMemsetParams fill = {b, 0, 0x1234, 2, 64, 1};
    cudaHostNodeParams host = {print_first, pinned};
    cudaGraphNode_t run, set, copy, print, empty;
    MUST(cudaGraphCreate(&graph, 0));
    MUST(cudaGraphAddKernelNode(&run, graph, nullptr, 0, &kernel));
    MUST(cudaGraphAddEmptyNode(&empty, graph, &run, 1));
    MUST(cudaGraphAddMemcpyNode1D(&copy, graph, &empty, 1, pinned, b, 128, cudaMemcpyDeviceToHost));
    MUST(cudaGraphAddHostNode(&print, graph, &copy, 1, &host));
    MUST(cudaGraphAddMemsetNode(&set, graph, nullptr, 0, &fill));
#if CUDART_VERSION < 13000
    MUST(cudaGraphAddDependencies(graph, &set, &run, 1));
#else
    MUST(cudaGraphAddDependencies(graph, &set, &run, nullptr, 1));
#endif
    MUST(cudaGraphInstantiate(&executable, graph));
    MUST(cudaGraphLaunch(executable, 0));
    by = 13;
    MUST(cudaGraphExecKernelNodeSetParams(executable, run, &kernel));
    MUST(cudaGraphLaunch(executable, 0));
    show_memory("built", b, 128);

    SHOW(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
    SHOW(cudaStreamEndCapture(origin, &graph));
    SHOW(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    SHOW(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    SHOW(cudaStreamSynchronize(origin));
    SHOW(cudaMemsetAsync(b, 0, 4, origin));
    SHOW(cudaStreamEndCapture(origin, &graph));
    SHOW(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    SHOW(cudaMemsetAsync(b, 0, 4, 0));
    SHOW(cudaStreamEndCapture(origin, &graph));
    SHOW(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    SHOW(cudaMalloc(&scratch, 4));
    SHOW(cudaStreamEndCapture(origin, &graph));
    SHOW(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaStreamEndCapture(origin, &graph));
}
