// What a kernel prints appears when the host next waits, in order with what the host prints.
#include "show.h"

__global__ void greet(int round) { printf("round %d, thread %d\n", round, threadIdx.x); }
__global__ void formats(const char *text, double x) { printf("%s|%8.3f|%e|%#x|%c|%lld|%-4u|\n", text, x, x, 255, 'w', -1LL << 40, 7); }
static void host_function(void *) { puts("host function"); }

int main()
{
    char *text = upload<char>(6, [](int i) { return "hello"[i]; }), first;
    greet<<<1, 3>>>(0);
    puts("launched");
    cudaDeviceSynchronize();
    puts("waited for the device");
    formats<<<1, 1>>>(text, 3.14159);
    cudaMemcpy(&first, text, 1, cudaMemcpyDeviceToHost);
    puts("copied");
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    greet<<<1, 2, 0, stream>>>(1);
    cudaLaunchHostFunc(stream, host_function, nullptr);
    cudaStreamSynchronize(stream);
    greet<<<1, 1, 0, stream>>>(2);
    cudaStreamSynchronize(stream);
    puts("waited for the stream");
    greet<<<1, 1>>>(3);
    cudaDeviceReset();
    puts("reset");
}
