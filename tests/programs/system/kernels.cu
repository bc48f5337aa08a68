// Calls of the driver's functions, and the calls that C++ makes.
#include <cstdarg>
#include <cstdio>
#include "../mix.h"

extern "C" __device__ void *__nv_aligned_device_malloc(size_t size, size_t align);

// launch formats bytes=16 block=1
KERNEL formats(int *out)
{
    double zero = out[3];
    out[0] = printf("%d %5d|%-5d|%05d %+d % d %.3d %.0d|%i\n", -1, 2, 3, -4, 5, 6, 7, 0, 8);
    out[1] = printf("no arguments, 100%%\n");
    printf("%u %x %#X %#o %#x %hu %hd %lld %llx %lu\n", -1, 255, 255, 8, 0, 70000, 40000, -1ll << 40, ~0ull, 1ul << 63);
    printf("%f %.0f %#.0f %10.3f|%-10.2e|%E %g %g %#g %G\n", 1.5, 2.5, 3., -3.14159, 12345.678, 1e-300, 1e5, 1e6, 1., 1e-5);
    printf("%f %F %e %5g|%+f %.20f %f\n", 1 / zero, -1 / zero, -zero, 1 / zero, zero, .1, 1e22);
    printf("%a %A %.2a %a\n", 1., -.1, 1.999, zero);
    printf("%c%3c|%-3c|%s %8s|%-8s|%.2s %s\n", 'a', 'b', 'c', "text", "right", "left", "cut", "é");
    printf("%p %p %20p|\n", (void *)0, (void *)0x1234, (void *)0xabcdef012345);
    printf("%f %f %c%c\n", __longlong_as_double(0x7ff8ll << 48), __longlong_as_double(0xfff8ull << 48), 0xc3, 0xa9);
}

// launch odd_formats bytes=16 block=1
KERNEL odd_formats(int *out)
{
    printf("%*d|%-*d|%.*f\n", 4, 1, 4, 2, 2, 3.14159);
    printf("%y %d\n", 1, 2);
    printf("%lf %5%|%s\n", 1.5, (char *)0);
    printf("%*d|%.*f\n", -4, 1, -1, 2.5);
    printf("ends in %");
    printf("\n");
}

struct Shape
{
    __device__ virtual int area() const = 0;
    __device__ virtual ~Shape() {}
};

struct Square : Shape
{
    int side;
    __device__ Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};

struct Stack : Shape
{
    Shape *lower, *upper;
    __device__ Stack(Shape *lower, Shape *upper) : lower(lower), upper(upper) {}
    __device__ int area() const override { return lower->area() + 2 * upper->area(); }
    __device__ ~Stack() { delete lower, delete upper; }
};

__device__ __noinline__ Shape *build(unsigned seed, int depth)
{
    if (depth == 0 || seed % 3 == 0) return new Square(seed % 10);
    return new Stack(build(mix(seed), depth - 1), build(mix(seed + 1), depth - 1));
}

// launch heap bytes=512 grid=2
KERNEL heap(int *out)
{
    Shape *shape = build(mix(thread()), 3);
    size_t align = 16 << threadIdx.x % 6;
    char *aligned = (char *)__nv_aligned_device_malloc(40, align);
    out[2 * thread()] = shape->area();
    out[2 * thread() + 1] = (size_t)aligned % align + 2 * !aligned + 4 * !malloc(1ull << 40);
    delete shape;
    free(aligned);
}

struct Record
{
    char tag;
    double weight;
    short parts[5];
};

__device__ __noinline__ Record changed(Record record, int index)
{
    record.parts[index % 5] += record.tag;
    record.weight += record.parts[(index + 1) % 5];
    return record;
}

__device__ __noinline__ double total(int count, ...)
{
    va_list terms;
    va_start(terms, count);
    double sum = 0;
    for (int i = 0; i < count; i++) sum += i % 2 ? va_arg(terms, double) : va_arg(terms, int);
    va_end(terms);
    return sum;
}

// launch passing bytes=256
KERNEL passing(double *out)
{
    int t = threadIdx.x, count = t % 7 + 1;
    Record record = changed(changed({char(t), .5, {1, 2, 3, 4, 5}}, t), t + 4);
    int *scratch = (int *)alloca(4 * count);
    for (int i = 0; i < count; i++) scratch[i] = mix(t + i) % 100;
    out[t] = total(t % 5, scratch[mix(t) % count], record.weight, record.parts[t % 5], .25);
}
