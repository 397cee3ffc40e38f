// The three operations that array expressions do badly. Each thread makes one output element.
// backend.py has their NumPy twins.

__device__ inline long long thread() {
    return (long long)blockIdx.x * blockDim.x + threadIdx.x;
}

// SplitMix64 at position counter[t] of the stream key[t], as a number in (0, 1).
extern "C" __global__ void uniform(
    long long size, const unsigned long long* key, const long long* counter, double* out
) {
    const long long t = thread();
    if (t >= size) return;
    unsigned long long z = key[t] + (unsigned long long)counter[t] * 0x9E3779B97F4A7C15ULL;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
    out[t] = ((double)((z ^ (z >> 31)) >> 12) + 0.5) / 4503599627370496.0;
}

// A CSR matrix times x[column, width].
extern "C" __global__ void product(
    long long size, long long width, const long long* __restrict__ start,
    const int* __restrict__ column, const float* __restrict__ weight,
    const float* __restrict__ x, float* __restrict__ out
) {
    const long long t = thread();
    if (t >= size) return;
    const long long row = t / width, lane = t - row * width, end = start[row + 1];
    float sum = 0;
    for (long long e = start[row]; e < end; ++e) sum += weight[e] * x[column[e] * width + lane];
    out[t] = sum;
}

// The sums of values[entry, width] over each row's entries.
extern "C" __global__ void row_sums(
    long long size, long long width, const long long* __restrict__ start,
    const float* __restrict__ values, double* __restrict__ out
) {
    const long long t = thread();
    if (t >= size) return;
    const long long row = t / width, lane = t - row * width, end = start[row + 1];
    double sum = 0;
    for (long long e = start[row]; e < end; ++e) sum += values[e * width + lane];
    out[t] = sum;
}
