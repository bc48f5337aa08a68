// Prints the median time of a launch and the wait for it: overhead REACHABLE_MIB UNREACHABLE_MIB
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void touch(int *changed, const char *unchanged) { changed[threadIdx.x] += unchanged[0] + 1; }

int main(int, char **argv)
{
    int *changed;
    char *large[2];
    cudaMalloc(&changed, 4096);
    for (int i = 0; i < 2; i++) cudaMalloc(&large[i], (atol(argv[i + 1]) << 20) + 256);
    std::vector<double> times;
    for (int i = 0; i < 501; i++) {
        auto start = std::chrono::steady_clock::now();
        touch<<<1, 256>>>(changed, large[0]);
        cudaDeviceSynchronize();
        times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    }
    std::sort(times.begin(), times.end());
    printf("%.1f us\n", times[times.size() / 2]);
}
