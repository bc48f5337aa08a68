// Each file here is compiled twice, by tools/checks/compile.sh: with BUG as 1 and as 0.
//
// A kernel's comment gives its launch. With BUG, its findings must be just those that its `//~` comments give, each
// by its kind and some of its summary, on one of its lines. Without BUG, it must have none.
//
// `in` holds 0 to 4095, `out` holds as many zeros and lies straight after `in`, and nothing has written `fresh`.
#define KERNEL(name) extern "C" __global__ void name(int* in, int* out, int* fresh)
#define T threadIdx.x
#define B blockIdx.x
#define ALL 0xffffffffu
#define SHARED(pointer) unsigned(__cvta_generic_to_shared(pointer))
#define PTX(...) ({ asm volatile(__VA_ARGS__ : "memory"); })
