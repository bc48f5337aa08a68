// Adds up fractions exactly. Built with -G, so that variables have their names and calls stay calls.

struct Fraction {
    int numerator;
    int denominator;
};

constexpr int TERMS = 4;

__device__ int gcd(int a, int b)
{
    if (b == 0) {
        return a;
    }
    return gcd(b, a % b);
}

__device__ Fraction add(Fraction left, Fraction right)
{
    Fraction sum;
    sum.numerator = left.numerator * right.denominator + right.numerator * left.denominator;
    sum.denominator = left.denominator * right.denominator;
    int common = gcd(sum.numerator, sum.denominator);
    sum.numerator /= common;
    sum.denominator /= common;
    return sum;
}

// Thread i adds the TERMS fractions of row i.
__global__ void sum_rows(const Fraction *fractions, Fraction *sums, float *values, int rows)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= rows) {
        return;
    }
    Fraction terms[TERMS];
    for (int k = 0; k < TERMS; k++) {
        terms[k] = fractions[i * TERMS + k];
    }
    Fraction total = {0, 1};
    for (int k = 0; k < TERMS; k++) {
        total = add(total, terms[k]);
    }
    float value = (float)total.numerator / total.denominator;
    sums[i] = total;
    values[i] = value;
}
