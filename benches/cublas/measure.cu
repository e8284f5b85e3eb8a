// Times cuBLAS on a real GPU over seeded shapes, and prints a CSV for fit.py.
//
// Each call is captured eight times in one graph, so that no time of the host's is counted, and
// the least of three launches is kept. The caches are warm.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <random>

constexpr size_t BYTES = 1 << 30;
constexpr int REPEATS = 8;
cudaStream_t stream;
std::mt19937 generator(1);

// These bits are modest numbers in every floating-point type.
__global__ void fill(unsigned short *data) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    data[i] = 0x3000 | (i * 2654435761u >> 13 & 0x8737);
}

// Spread evenly in the logarithm, and rounded to a multiple of 16 or to a power of two.
int size(double low, double high) {
    double exact = low * pow(high / low, generator() / 4294967296.0);
    return generator() % 2 ? std::max(1, int(exact / 16)) * 16 : 1 << int(round(log2(exact)));
}

void measure(const char *function, const char *type, int m, int n, int k, int batch, std::function<int()> call) {
    if (call() != 0) return;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaEvent_t start, end;
    cudaEventCreate(&start), cudaEventCreate(&end);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    for (int i = 0; i < REPEATS; i++) call();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    float least = INFINITY, milliseconds = INFINITY;
    for (int i = 0; i < 3; i++) {
        // The first launch hides the host's time in starting the second.
        cudaGraphLaunch(executable, stream), cudaEventRecord(start, stream);
        cudaGraphLaunch(executable, stream), cudaEventRecord(end, stream);
        cudaEventSynchronize(end), cudaEventElapsedTime(&milliseconds, start, end);
        least = std::min(least, milliseconds);
    }
    printf("%s,%s,%d,%d,%d,%d,%.2f\n", function, type, m, n, k, batch, least * 1000 / REPEATS);
    cudaGraphExecDestroy(executable), cudaGraphDestroy(graph);
}

int main() {
    float *a, *b, *c, *workspace;
    for (float **buffer : {&a, &b, &c, &workspace}) {
        cudaMalloc(buffer, BYTES);
        fill<<<BYTES / 2 / 256, 256>>>((unsigned short *)*buffer);
    }
    cudaStreamCreate(&stream);
    cublasHandle_t h;
    cublasCreate(&h), cublasSetStream(h, stream), cublasSetWorkspace(h, workspace, 32 << 20);
    const float one = 1, zero = 0;
    const double wide_one = 1, wide_zero = 0;
    const int whole_one = 1;
    puts("function,type,m,n,k,batch,microseconds");

    struct { const char *name; cudaDataType in, out; cublasComputeType_t compute; const void *one; double most; } types[] = {
        {"f16", CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, &one, 2e11},
        {"bf16", CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F, &one, 2e11},
        {"tf32", CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, &one, 1e11},
        {"f32", CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, &one, 3e10},
        {"f64", CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, &wide_one, 3e10},
        {"i8", CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, &whole_one, 1e11},
    };
    for (auto type : types) {
        for (int done = 0; done < 160;) {
            int batch = done % 8 < 6 ? 1 : size(4, 256), most = batch == 1 ? 8192 : 1024;
            int m = size(16, most), n = size(8, most), k = size(16, most);
            if (1.0 * m * n * k * batch > type.most || 8.0 * batch * std::max({m * n, m * k, n * k}) > BYTES) continue;
            bool is_fixed = type.in == CUDA_R_8I;
            auto op_a = cublasOperation_t(is_fixed || generator() % 2), op_b = cublasOperation_t(!is_fixed && generator() % 2);
            measure("gemm", type.name, m, n, k, batch, [&] {
                return cublasGemmStridedBatchedEx(h, op_a, op_b, m, n, k, type.one, a, type.in, op_a ? k : m, m * k, b, type.in, op_b ? n : k, n * k, &wide_zero, c, type.out, m, m * n, batch, type.compute, CUBLAS_GEMM_DEFAULT);
            });
            done++;
        }
    }
    cublasSetPointerMode(h, CUBLAS_POINTER_MODE_HOST);
    for (int i = 0; i < 60; i++) {
        int m = size(32, 12000), k = size(32, 12000), length = size(256, 1 << 26);
        bool transposes = generator() % 2;
        measure("gemv", "f32", m, 1, k, 1, [&] { return cublasSgemv(h, cublasOperation_t(transposes), transposes ? k : m, transposes ? m : k, &one, a, transposes ? k : m, b, 1, &zero, c, 1); });
        measure("axpy", "f32", length, 1, 1, 1, [&] { return cublasSaxpy(h, length, &one, a, 1, c, 1); });
        int order = size(16, 2048), columns = size(16, 2048);
        measure("trsm", "f32", order, columns, order, 1, [&] { return cublasStrsm(h, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_UNIT, order, columns, &one, a, order, c, order); });
    }
    cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE);
    for (int i = 0; i < 60; i++) {
        int length = size(256, 1 << 26);
        measure("dot", "f32", length, 1, 1, 1, [&] { return cublasSdot(h, length, a, 1, b, 1, c); });
    }
    return cudaDeviceSynchronize();
}
