// Operands of small integers, on which sums of products are exact in every type, and checksums.
#pragma once
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <tuple>
#include <type_traits>

template <class T>
constexpr bool is_complex = std::is_same_v<T, cuComplex> || std::is_same_v<T, cuDoubleComplex>;

template <class T> T number(double real, double imaginary = 0) {
    if constexpr (std::is_same_v<T, cuComplex>) return {float(real), float(imaginary)};
    else if constexpr (is_complex<T>) return {real, imaginary};
    else return T(float(real));
}

// Managed memory, filled from {-2, -1, 1, 2} by a seed.
template <class T> struct Array {
    T *data;
    int count;
    unsigned seed;

    Array(int count, unsigned seed) : count(count), seed(seed) {
        cudaMallocManaged(&data, count * sizeof(T));
        refill();
    }
    ~Array() { cudaFree(data); }
    operator T *() const { return data; }

    void refill() {
        unsigned state = seed;
        auto next = [&] {
            state = state * 1664525 + 1013904223;
            return (state >> 31 ? -1 : 1) * int(1 + (state >> 30 & 1));
        };
        for (int i = 0; i < count; i++) {
            int real = next(), imaginary = next();
            data[i] = number<T>(real, imaginary);
        }
    }

    // Prints a checksum of every element, written or not, and restores them.
    void show(const char *mark = "") {
        cudaDeviceSynchronize();
        double sums[2] = {};
        for (int i = 0; i < count; i++) {
            double weight = i % 61 + 1;
            if constexpr (is_complex<T>) sums[0] += weight * data[i].x, sums[1] += weight * data[i].y;
            else sums[0] += weight * float(data[i]);
        }
        for (int i = 0; i <= is_complex<T>; i++) printf(*mark ? " %s%.6e" : " %s%.12g", mark, sums[i]);
        refill();
    }
};

// Marks a checksum of results that were rounded.
constexpr const char *NEAR = "~";

// cuBLAS explains a bad argument on stdout, which no transcript should depend on.
template <class F> int quietly(F call) {
    fflush(stdout);
    int saved = dup(1), null = open("/dev/null", O_WRONLY);
    dup2(null, 1);
    int status = call();
    fflush(stdout);
    dup2(saved, 1), close(saved), close(null);
    return status;
}
