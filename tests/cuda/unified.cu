// Memory that the host and the device both reach: managed, pinned and registered.
#include "show.h"

struct Node { int value; Node *next; };
__managed__ int total = 5;

__global__ void walk(Node *node) { for (; node; node = node->next) total += node->value++; }
__global__ void add(const int *in, int *out) { out[threadIdx.x] += in[threadIdx.x] + total; }

static void describe(const char *what, const void *pointer)
{
    cudaPointerAttributes about;
    MUST(cudaPointerGetAttributes(&about, pointer));
    printf("%s: type %d, device %d, %d %d\n", what, about.type, about.device, about.devicePointer == pointer, about.hostPointer == pointer);
}

int main()
{
    Node *head = nullptr;
    for (int i = 0; i < 10; i++) {
        Node *node;
        MUST(cudaMallocManaged(&node, sizeof *node));
        *node = {i, head}, head = node;
    }
    total += 100;
    walk<<<1, 1>>>(head);
    cudaDeviceSynchronize();
    printf("total %d, head %d\n", total, head->value);

    static int registered[1024];
    int *pinned, *mapped, *managed, *device = zeros<int>(64), local = 0;
    MUST(cudaHostAlloc(&pinned, 256, cudaHostAllocMapped | cudaHostAllocPortable));
    MUST(cudaMallocManaged(&managed, 256));
    SHOW(cudaHostRegister(registered, sizeof registered, cudaHostRegisterMapped));
    SHOW(cudaHostRegister(registered, sizeof registered, 0));
    SHOW(cudaHostGetDevicePointer(&mapped, registered, 0));
    SHOW(cudaHostGetDevicePointer(&mapped, &local, 0));
    MUST(cudaHostGetDevicePointer(&mapped, registered, 0));
    unsigned flags;
    SHOW(cudaHostGetFlags(&flags, pinned));
    printf("flags %u\n", flags);
    for (int i = 0; i < 64; i++) pinned[i] = i, managed[i] = -3 * i, registered[i] = i * i;
#if CUDART_VERSION < 13000
    int where = 0;
    MUST(cudaMemPrefetchAsync(managed, 256, where));
#else
    cudaMemLocation where = {cudaMemLocationTypeDevice, 0};
    MUST(cudaMemPrefetchAsync(managed, 256, where, 0));
#endif
    SHOW(cudaMemAdvise(managed, 256, cudaMemAdviseSetPreferredLocation, where));
    SHOW(cudaStreamAttachMemAsync(0, managed, 0, cudaMemAttachGlobal));
    for (int round = 0; round < 2; round++) {
        add<<<1, 64>>>(pinned, managed);
        add<<<1, 64>>>(managed, mapped);
        add<<<1, 64>>>(mapped, pinned);
        cudaDeviceSynchronize();
        printf("%d %d %d\n", pinned[9]++, managed[9]++, registered[9]++);
    }
    MUST(cudaMemcpyAsync(device, registered, 256, cudaMemcpyHostToDevice));
    MUST(cudaMemset(managed, 1, 16));
    MUST(cudaMemcpy(registered, managed, 64, cudaMemcpyDefault));
    show_memory("device", device, 256), show_memory("registered", registered, 256);
    describe("pinned", pinned + 1), describe("managed", managed), describe("registered", registered);
    describe("device", device + 3), describe("ordinary", &local), describe("variable", &total);
    SHOW(cudaFree(pinned));
    SHOW(cudaFreeHost(device));
    SHOW(cudaFreeHost(pinned));
    SHOW(cudaFree(managed));
    SHOW(cudaHostUnregister(registered));
    SHOW(cudaHostUnregister(registered));
}
