#pragma once
#include <cstdio>
#include <cstdlib>
#include <vector>

// Prints a call with its status, and what it leaves for cudaGetLastError.
#define SHOW(...) show_status(#__VA_ARGS__, (__VA_ARGS__))
#define MUST(...) must(#__VA_ARGS__, (__VA_ARGS__))

inline void show_status(const char *call, cudaError_t status)
{
    printf("%s: %s, last %d\n", call, cudaGetErrorName(status), cudaGetLastError());
}

inline void must(const char *call, int status)
{
    if (status) printf("%s failed with %d\n", call, status), exit(1);
}

// Prints a hash of device memory.
inline void show_memory(const char *what, const void *data, size_t size)
{
    std::vector<unsigned char> bytes(size);
    MUST(cudaMemcpy(bytes.data(), data, size, cudaMemcpyDefault));
    unsigned hash = 2166136261;
    for (unsigned char byte : bytes) hash = (hash ^ byte) * 16777619;
    printf("%s %08x\n", what, hash);
}

// A new allocation that holds element(0), element(1) and so on.
template <class T, class F> T *upload(int count, F element)
{
    std::vector<T> host(count);
    for (int i = 0; i < count; i++) host[i] = element(i);
    T *device;
    MUST(cudaMalloc(&device, count * sizeof(T)));
    MUST(cudaMemcpy(device, host.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    return device;
}

template <class T> T *zeros(int count) { return upload<T>(count, [](int) { return T(); }); }
