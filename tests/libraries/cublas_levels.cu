// cuBLAS's levels 1 to 3 in the four types, with every triangle, operation, side and diagonal.
#include "common.h"

template <class T> constexpr int place = std::is_same_v<T, float> ? 0 : std::is_same_v<T, double> ? 1 : std::is_same_v<T, cuComplex> ? 2 : 3;
#define ONE_OF(s, d, c, z) std::get<place<T>>(std::make_tuple(cublas##s, cublas##d, cublas##c, cublas##z))
#define ANY(name) ONE_OF(S##name, D##name, C##name, Z##name)
#define EITHER(real, complex) ONE_OF(S##real, D##real, C##complex, Z##complex)

// Makes a call for each value that the loops give, and prints a checksum of `out` after each.
#define CHECK(name, loops, out, mark, call)        \
    printf("%c %s:", "SDCZ"[place<T>], name);      \
    loops {                                        \
        if (int status = call) printf(" status %d", status); \
        out.show(mark);                            \
    }                                              \
    printf("\n");
#define HALVES for (auto half : {CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER})
#define OPS(op) for (auto op : {CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C})
#define MIRRORS(mirror) for (auto op : {CUBLAS_OP_N, mirror})
#define SIDES for (auto side : {CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT})
#define DIAGONALS for (auto diagonal : {CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT})
#define TRIANGLES HALVES OPS(op) DIAGONALS
#define STEPS for (int step : {1, 3, -2})

template <class T, class Real> void check(cublasHandle_t h) {
    Array<T> a(400, 1), b(400, 2), c(400, 3), x(100, 4), y(100, 5), one(1, 6);
    Array<Real> real(1, 7);
    Array<int> index(1, 8);
    const T alpha = number<T>(2, -1), beta = number<T>(-3, 2), zero = number<T>(0);
    const Real real_alpha = 2, real_beta = -3;
    const auto adjoint = is_complex<T> ? CUBLAS_OP_C : CUBLAS_OP_T;
    const int m = 5, n = 6, k = 4, ld = 9;

    CHECK("axpy", STEPS, y, "", ANY(axpy)(h, 11, &alpha, x, step, y, 2))
    CHECK("axpy_64", STEPS, y, "", ANY(axpy_64)(h, 11, &alpha, x, 2, y, step))
    CHECK("scal", STEPS, x, "", ANY(scal)(h, 11, &alpha, x, step))
    CHECK("real scal", , x, "", ONE_OF(Sscal, Dscal, Csscal, Zdscal)(h, 11, &real_alpha, x, 2))
    CHECK("copy", STEPS, y, "", ANY(copy)(h, 11, x, step, y, 2))
    CHECK("swap", STEPS, x, "", (y.refill(), ANY(swap)(h, 11, x, step, y, 2)))
    CHECK("rot", STEPS, x, "", (y.refill(), ANY(rot)(h, 11, x, step, y, 2, &real_alpha, &beta)))
    CHECK("rot's y", , y, "", (y.refill(), ANY(rot)(h, 11, x, 1, y, 2, &real_alpha, &beta)))
    x.refill();
    CHECK("dotu", STEPS, one, "", EITHER(dot, dotu)(h, 11, x, step, y, 2, one))
    CHECK("dotc", STEPS, one, "", EITHER(dot, dotc)(h, 11, x, step, y, 2, one))
    CHECK("nrm2", for (int step : {1, 3}), real, NEAR, ONE_OF(Snrm2, Dnrm2, Scnrm2, Dznrm2)(h, 11, x, step, real))
    CHECK("asum", STEPS, real, "", ONE_OF(Sasum, Dasum, Scasum, Dzasum)(h, 11, x, step, real))
    CHECK("amax", STEPS, index, "", ONE_OF(Isamax, Idamax, Icamax, Izamax)(h, 11, y, step, index))
    CHECK("amin", STEPS, index, "", ONE_OF(Isamin, Idamin, Icamin, Izamin)(h, 11, y, step, index))
    if constexpr (!is_complex<T>) {
        CHECK("rotm", for (T flag : {-2, -1, 0, 1}), x, "", (y.refill(), b[0] = flag, ONE_OF(Srotm, Drotm, Srotm, Drotm)(h, 11, x, 1, y, 2, b)))
        y.refill(), b.refill();
        CHECK("rotg", for (T first : {3, -5, 0}), x, NEAR, (x[0] = first, x[1] = 4, ONE_OF(Srotg, Drotg, Srotg, Drotg)(h, x, x + 1, x + 2, x + 3)))
    }

    CHECK("gemv", OPS(op) STEPS, y, "", ANY(gemv)(h, op, m, n, &alpha, a, ld, x, step, &beta, y, -step))
    CHECK("empty gemv", , y, "", ANY(gemv)(h, CUBLAS_OP_N, m, 0, &alpha, a, ld, x, 1, &beta, y, 1))
    CHECK("gemv batch", OPS(op), y, "", ANY(gemvStridedBatched)(h, op, m, n, &alpha, a, ld, 60, x, 1, 7, &beta, y, 2, 20, 3))
    CHECK("gbmv", OPS(op), y, "", ANY(gbmv)(h, op, m, n, 1, 2, &alpha, a, ld, x, 2, &beta, y, 1))
    CHECK("symv", HALVES, y, "", ANY(symv)(h, half, n, &alpha, a, ld, x, 2, &beta, y, 1))
    CHECK("hemv", HALVES, y, "", EITHER(symv, hemv)(h, half, n, &alpha, a, ld, x, 2, &beta, y, 1))
    CHECK("hbmv", HALVES, y, "", EITHER(sbmv, hbmv)(h, half, n, 2, &alpha, a, ld, x, 2, &beta, y, 1))
    CHECK("hpmv", HALVES, y, "", EITHER(spmv, hpmv)(h, half, n, &alpha, a, x, 2, &beta, y, 1))
    CHECK("trmv", TRIANGLES, x, "", ANY(trmv)(h, half, op, diagonal, n, a, ld, x, -2))
    CHECK("tbmv", TRIANGLES, x, "", ANY(tbmv)(h, half, op, diagonal, n, 2, a, ld, x, 2))
    CHECK("tpmv", TRIANGLES, x, "", ANY(tpmv)(h, half, op, diagonal, n, a, x, 2))
    CHECK("trsv", TRIANGLES, x, NEAR, ANY(trsv)(h, half, op, diagonal, n, a, ld, x, -2))
    CHECK("tbsv", TRIANGLES, x, NEAR, ANY(tbsv)(h, half, op, diagonal, n, 2, a, ld, x, 2))
    CHECK("tpsv", TRIANGLES, x, NEAR, ANY(tpsv)(h, half, op, diagonal, n, a, x, 2))
    CHECK("geru", STEPS, a, "", EITHER(ger, geru)(h, m, n, &alpha, x, step, y, 2, a, ld))
    CHECK("gerc", STEPS, a, "", EITHER(ger, gerc)(h, m, n, &alpha, x, step, y, 2, a, ld))
    CHECK("syr", HALVES, a, "", ANY(syr)(h, half, n, &alpha, x, 2, a, ld))
    CHECK("her", HALVES, a, "", EITHER(syr, her)(h, half, n, &real_alpha, x, 2, a, ld))
    CHECK("hpr", HALVES, a, "", EITHER(spr, hpr)(h, half, n, &real_alpha, x, 2, a))
    CHECK("syr2", HALVES, a, "", ANY(syr2)(h, half, n, &alpha, x, 2, y, 1, a, ld))
    CHECK("her2", HALVES, a, "", EITHER(syr2, her2)(h, half, n, &alpha, x, 2, y, 1, a, ld))
    CHECK("hpr2", HALVES, a, "", EITHER(spr2, hpr2)(h, half, n, &alpha, x, 2, y, 1, a))

    CHECK("gemm", OPS(op) OPS(other), c, "", ANY(gemm)(h, op, other, m, n, k, &alpha, a, ld, b, 7, &beta, c, 8))
    CHECK("empty gemm", , c, "", ANY(gemm)(h, CUBLAS_OP_N, CUBLAS_OP_N, m, n, 0, &alpha, a, ld, b, 7, &beta, c, 8))
    CHECK("gemm over NaN", , c, "", (c[1] = number<T>(NAN), ANY(gemm_64)(h, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &alpha, a, ld, b, 7, &zero, c, 8)))
    CHECK("gemm batch", OPS(op), c, "", ANY(gemmStridedBatched)(h, op, CUBLAS_OP_T, m, n, k, &alpha, a, ld, 70, b, 7, 0, &beta, c, 8, 50, 4))
    CHECK("symm", SIDES HALVES, c, "", ANY(symm)(h, side, half, m, n, &alpha, a, ld, b, 7, &beta, c, 8))
    CHECK("hemm", SIDES HALVES, c, "", EITHER(symm, hemm)(h, side, half, m, n, &alpha, a, ld, b, 7, &beta, c, 8))
    CHECK("syrk", HALVES MIRRORS(CUBLAS_OP_T), c, "", ANY(syrk)(h, half, op, n, k, &alpha, a, ld, &beta, c, 8))
    CHECK("herk", HALVES MIRRORS(adjoint), c, "", EITHER(syrk, herk)(h, half, op, n, k, &real_alpha, a, ld, &real_beta, c, 8))
    CHECK("syr2k", HALVES MIRRORS(CUBLAS_OP_T), c, "", ANY(syr2k)(h, half, op, n, k, &alpha, a, ld, b, 7, &beta, c, 8))
    CHECK("her2k", HALVES MIRRORS(adjoint), c, "", EITHER(syr2k, her2k)(h, half, op, n, k, &alpha, a, ld, b, 7, &real_beta, c, 8))
    CHECK("syrkx", HALVES MIRRORS(CUBLAS_OP_T), c, "", ANY(syrkx)(h, half, op, n, k, &alpha, a, ld, b, 7, &beta, c, 8))
    CHECK("trmm", SIDES TRIANGLES, c, "", ANY(trmm)(h, side, half, op, diagonal, m, n, &alpha, a, ld, b, 7, c, 8))
    CHECK("trmm in place", SIDES, b, "", ANY(trmm)(h, side, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_UNIT, m, n, &alpha, a, ld, b, 7, b, 7))
    CHECK("trsm", SIDES TRIANGLES, b, NEAR, ANY(trsm)(h, side, half, op, diagonal, m, n, &alpha, a, ld, b, 7))
    CHECK("geam", OPS(op) OPS(other), c, "", ANY(geam)(h, op, other, m, n, &alpha, a, ld, &beta, b, 7, c, 8))
    CHECK("dgmm", SIDES STEPS, c, "", ANY(dgmm)(h, side, m, n, a, ld, x, step, c, 8))
    CHECK("tpttr", HALVES, c, "", ANY(tpttr)(h, half, n, a, c, 8))
    CHECK("trttp", HALVES, c, "", ANY(trttp)(h, half, n, a, ld, c))

    T **lists;
    cudaMallocManaged(&lists, 9 * sizeof(T *));
    T **as = lists, **bs = lists + 3, **cs = lists + 6;
    for (int i = 0; i < 3; i++) as[i] = a + 200 - 100 * i, bs[i] = b + 70 * i, cs[i] = c + 90 * i;
    CHECK("gemm list", OPS(op), c, "", ANY(gemmBatched)(h, op, CUBLAS_OP_N, m, n, k, &alpha, as, ld, bs, 7, &beta, cs, 8, 3))
    CHECK("gemv list", OPS(op), c, "", ANY(gemvBatched)(h, op, m, n, &alpha, as, ld, bs, 2, &beta, cs, 1, 3))
    CHECK("trsm list", SIDES HALVES, b, NEAR, ANY(trsmBatched)(h, side, half, CUBLAS_OP_C, CUBLAS_DIAG_NON_UNIT, m, n, &alpha, as, ld, bs, 7, 3))

    // No two candidates for a pivot may tie, and the last matrix of the batch is singular.
    Array<int> pivots(3 * n, 9), statuses(3, 10);
    auto factor = [&] {
        cudaDeviceSynchronize();
        for (int i = 0; i < a.count; i++) a[i] = number<T>(i * i % 1009 - 500.5, i * 7 % 11);
        for (int row = 0; row < n; row++) as[2][2 * ld + row] = zero;
        return ANY(getrfBatched)(h, n, as, ld, pivots, statuses, 3);
    };
    int bad_argument;
    CHECK("getrf", , a, NEAR, factor())
    CHECK("getrf's statuses", , statuses, "", factor())
    CHECK("getrf's pivots", , pivots, "", factor())
    CHECK("getrs", OPS(op), b, NEAR, (factor(), ANY(getrsBatched)(h, op, n, 3, as, ld, pivots, bs, 7, &bad_argument, 2)))
    CHECK("getri", , c, NEAR, (factor(), ANY(getriBatched)(h, n, as, ld, pivots, cs, 8, statuses, 2)))
    cudaFree(lists);

    Array<T> wide_a(300 * 600, 1), wide_b(600 * 270, 2), wide_c(300 * 270, 3);
    CHECK("gemm of many tiles", OPS(op), wide_c, "", ANY(gemm)(h, op, CUBLAS_OP_N, 300, 270, 600, &alpha, wide_a, op ? 600 : 300, wide_b, 600, &beta, wide_c, 300))
}

int main() {
    cublasHandle_t h;
    printf("create: %d\n", cublasCreate(&h));
    check<float, float>(h);
    check<double, double>(h);
    check<cuComplex, float>(h);
    check<cuDoubleComplex, double>(h);
    printf("destroy: %d\n", cublasDestroy(h));
}
