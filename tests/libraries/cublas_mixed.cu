// Mixed precision, cuBLASLt's epilogues, pointer modes, streams, graphs and bad arguments.
#include "common.h"

constexpr int M = 32, N = 16, K = 48;
constexpr auto PLAIN = CUBLAS_OP_N, TRANSPOSED = CUBLAS_OP_T;
cublasHandle_t h;
cublasLtHandle_t lt;

template <class In, class Out, class Scalar>
void mixed(const char *name, cudaDataType in, cudaDataType out, cublasComputeType_t compute) {
    Array<In> a(2 * M * K, 1), b(2 * K * N, 2);
    Array<Out> c(2 * M * N, 3);
    Scalar alpha = number<Scalar>(1), beta = number<Scalar>(-1);
    printf("%s: %d", name, cublasGemmEx(h, TRANSPOSED, PLAIN, M, N, K, &alpha, a, in, K, b, in, K, &beta, c, out, M, compute, CUBLAS_GEMM_DEFAULT));
    c.show();
    printf(" %d", cublasGemmStridedBatchedEx(h, TRANSPOSED, PLAIN, M, N, K, &alpha, a, in, K, M * K, b, in, K, K * N, &beta, c, out, M, M * N, 2, compute, CUBLAS_GEMM_DEFAULT));
    c.show(), printf("\n");
}

// A product of cuBLASLt's, whose descriptor the caller may change.
struct Matmul {
    cublasLtMatmulDesc_t descriptor;
    cublasLtMatrixLayout_t layouts[4];

    Matmul(cudaDataType in, cudaDataType addend, cudaDataType out, cublasOperation_t op_a = TRANSPOSED, cublasOperation_t op_b = PLAIN) {
        cublasLtMatmulDescCreate(&descriptor, CUBLAS_COMPUTE_32F, CUDA_R_32F);
        set(CUBLASLT_MATMUL_DESC_TRANSA, op_a), set(CUBLASLT_MATMUL_DESC_TRANSB, op_b);
        cublasLtMatrixLayoutCreate(layouts, in, op_a ? K : M, op_a ? M : K, op_a ? K : M);
        cublasLtMatrixLayoutCreate(layouts + 1, in, op_b ? N : K, op_b ? K : N, op_b ? N : K);
        cublasLtMatrixLayoutCreate(layouts + 2, addend, M, N, M);
        cublasLtMatrixLayoutCreate(layouts + 3, out, M, N, M);
    }
    template <class T> void set(cublasLtMatmulDescAttributes_t attribute, T value) {
        cublasLtMatmulDescSetAttribute(descriptor, attribute, &value, sizeof value);
    }
    template <class T> void set(int layout, cublasLtMatrixLayoutAttribute_t attribute, T value) {
        cublasLtMatrixLayoutSetAttribute(layouts[layout], attribute, &value, sizeof value);
    }
    void run(const char *name, float alpha, void *a, void *b, float beta, void *c, void *d) {
        static Array<char> workspace(1 << 20, 0);
        cublasLtMatmulPreference_t preference;
        cublasLtMatmulPreferenceCreate(&preference);
        size_t bytes = workspace.count;
        cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes, sizeof bytes);
        cublasLtMatmulHeuristicResult_t choice;
        int found = 0;
        auto *l = layouts;
        cublasLtMatmulAlgoGetHeuristic(lt, descriptor, l[0], l[1], l[2], l[3], preference, 1, &choice, &found);
        cublasLtMatmulPreferenceDestroy(preference);
        printf("%s: %d %d", name, found, found ? cublasLtMatmul(lt, descriptor, &alpha, a, l[0], b, l[1], &beta, c, l[2], d, l[3], &choice.algo, workspace, bytes, 0) : 0);
    }
};

void epilogues() {
    Array<half> a(M * K, 1), b(K * N, 2), c(M * N, 3), d(M * N, 4), bias(M, 5), inputs(M * N, 6);
    Array<unsigned char> mask(128 / 8 * N, 7);
    for (int epilogue : {4, 134, 164, 152, 208, 256, 512}) {
        bool sums_operand = epilogue >= 256, is_relu = epilogue & 10;
        Matmul matmul(CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, sums_operand ? PLAIN : TRANSPOSED, sums_operand ? TRANSPOSED : PLAIN);
        for (int i = 0; i < mask.count; i++) mask[i] = i * 37;
        matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
        matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data);
        matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, is_relu ? (void *)mask.data : inputs.data);
        matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t(is_relu ? 128 : M));
        printf("%d ", epilogue);
        matmul.run("epilogue", sums_operand ? 1 : 0.125, a, b, 0.5, c, d);
        const char *mark = epilogue & 96 ? NEAR : "";
        d.show(mark), bias.show(mark), inputs.show();
        // Only the bits of the product's own rows are defined.
        for (int i = 0; i < mask.count; i++) mask[i] *= i % 16 < M / 8;
        mask.show(), printf("\n");
    }
}

void layouts_and_scales() {
    Array<float> a(2 * M * K, 1), b(2 * K * N, 2), c(2 * M * N, 3), d(2 * M * N, 4), scales(16, 5);
    Matmul rows(CUDA_R_32F, CUDA_R_32F, CUDA_R_32F);
    int64_t leading[] = {M, N, N, N}, strides[] = {M * K, 0, M * N, M * N};
    for (int i = 0; i < 4; i++) {
        rows.set(i, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW), rows.set(i, CUBLASLT_MATRIX_LAYOUT_LD, leading[i]);
        rows.set(i, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2), rows.set(i, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, strides[i]);
    }
    rows.run("a batch in rows", 2, a, b, -1, c, d), d.show(), printf("\n");

    Array<__nv_fp8_e4m3> a8(M * K, 1), b8(K * N, 2), d8(M * N, 3);
    Array<nv_bfloat16> c16(M * N, 4), d16(M * N, 5), bias(M, 6);
    scales[0] = 0.5, scales[4] = 2, scales[8] = 0.25;
    for (auto out : {CUDA_R_16BF, CUDA_R_8F_E4M3}) {
        Matmul narrow(CUDA_R_8F_E4M3, CUDA_R_16BF, out);
        narrow.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scales + 0), narrow.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scales + 4);
        if (out != CUDA_R_16BF) narrow.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, scales + 8);
        narrow.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS), narrow.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data);
        narrow.run("8-bit floats", 1, a8, b8, 1, c16, out == CUDA_R_16BF ? (void *)d16.data : d8.data);
        d16.show(), d8.show(), printf("\n");
    }

    cublasLtMatrixTransformDesc_t transform;
    cublasLtMatrixTransformDescCreate(&transform, CUDA_R_32F);
    Matmul from(CUDA_R_32F, CUDA_R_32F, CUDA_R_32F);
    from.set(3, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW), from.set(3, CUBLASLT_MATRIX_LAYOUT_LD, int64_t(N));
    float two = 2, zero = 0;
    printf("transform: %d", cublasLtMatrixTransform(lt, transform, &two, c, from.layouts[2], &zero, nullptr, nullptr, d, from.layouts[3], 0));
    d.show(), printf("\n");
}

__global__ void set_late(float *value, float to) {
    for (long long start = clock64(); clock64() - start < 2000000;) {}
    *value = to;
}

void ordering() {
    Array<float> x(100, 1), y(100, 2), scalars(2, 3);
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cublasSetStream(h, stream);
    cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE);
    auto work = [&] {
        set_late<<<1, 1, 0, stream>>>(scalars, 3);
        cublasSaxpy(h, 100, scalars, x, 1, y, 1);
        cublasSdot(h, 100, x, 1, y, 1, scalars + 1);
    };
    work();
    printf("after a kernel:"), y.show(), scalars.show(), printf("\n");

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    work();
    cublasSetPointerMode(h, CUBLAS_POINTER_MODE_HOST);
    float alpha = 2;
    cublasSscal(h, 100, &alpha, y, 1);
    alpha = 5;
    printf("captured: %d", cudaStreamEndCapture(stream, &graph));
    y.show(), cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream), cudaGraphLaunch(executable, stream);
    y.show(), scalars.show(), printf("\n");
    cublasSetStream(h, 0);
}

void transfers_and_refusals() {
    Array<float> a(100, 1), b(100, 2);
    float host[100] = {}, one = 1, *device;
    cudaMalloc(&device, sizeof host), cudaMemset(device, 0, sizeof host);
    printf("transfers: %d", cublasSetMatrix(3, 4, 4, a, 5, device, 6));
    printf(" %d", cublasGetVector(10, 4, device, 2, host, 3));
    printf(" %d", cublasSetVectorAsync(30, 4, host, 1, b, 2, 0));
    b.show(), printf("\n");

    auto gemm = [&](cublasHandle_t handle, int op, int m, int lda) {
        return quietly([&] { return cublasSgemm(handle, cublasOperation_t(op), PLAIN, m, 4, 4, &one, a, lda, a, 4, &one, b, 4); });
    };
    printf("refusals: %d %d %d %d", gemm(nullptr, 0, 4, 4), gemm(h, 9, 4, 4), gemm(h, 0, -1, 4), gemm(h, 0, 4, 3));
    printf(" %d", quietly([&] { return cublasSgemv(h, PLAIN, 4, 4, &one, a, 4, a, 0, &one, b, 1); }));
    printf(" %d", cudaGetLastError());
    int version = 0;
    cublasGetVersion(h, &version);
    printf(" %d %s", version / 10000, cublasGetStatusName(CUBLAS_STATUS_INVALID_VALUE));
    b.show(), printf("\n");
}

int main() {
    cublasCreate(&h), cublasLtCreate(&lt);
    mixed<half, half, half>("f16", CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F);
    mixed<half, half, float>("f16 in f32", CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F);
    mixed<half, float, float>("f16 to f32", CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
    mixed<nv_bfloat16, nv_bfloat16, float>("bf16", CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F);
    mixed<float, float, float>("tf32", CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32);
    mixed<signed char, int, int>("i8", CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
    mixed<signed char, float, float>("i8 to f32", CUDA_R_8I, CUDA_R_32F, CUBLAS_COMPUTE_32F);
    mixed<cuComplex, cuComplex, cuComplex>("c32", CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F);
    epilogues();
    layouts_and_scales();
    ordering();
    transfers_and_refusals();
}
