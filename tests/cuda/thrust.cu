// Thrust's containers and algorithms, and its exception for a failed allocation.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

struct Scramble { __device__ int operator()(int i) const { return i * 7919 % 10007; } };
struct IsOdd { __device__ bool operator()(int i) const { return i & 1; } };

int main()
{
    const int n = 20000;
    thrust::device_vector<int> keys(n), kept(n);
    thrust::transform(thrust::counting_iterator<int>(0), thrust::counting_iterator<int>(n), keys.begin(), Scramble());
    thrust::sort(keys.begin(), keys.end());
    printf("median %d, sum %d\n", int(keys[n / 2]), thrust::reduce(keys.begin(), keys.end()));
    kept.erase(thrust::copy_if(keys.begin(), keys.end(), kept.begin(), IsOdd()), kept.end());
    thrust::inclusive_scan(kept.begin(), kept.end(), kept.begin());
    thrust::host_vector<int> sums = kept;
    printf("%zu odd, sums %d %d\n", sums.size(), sums[100], sums.back());
    try {
        thrust::device_vector<int> huge(size_t(1) << 40);
    } catch (const std::bad_alloc &error) {
        puts(error.what());
    }
}
