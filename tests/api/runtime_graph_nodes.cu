// Nodes from one structure, conditional nodes, node attributes, edge data, user objects and graph memory.
// nvcc: -O2 -std=c++17 -arch=sm_90 -lcuda
#include <string>

#include "driver.h"

__global__ void add(int* p, int amount) { atomicAdd(p, amount); }
__global__ void choose(cudaGraphConditionalHandle handle, const int* p) { cudaGraphSetConditional(handle, *p); }
__global__ void count_down(cudaGraphConditionalHandle handle, int* p) { cudaGraphSetConditional(handle, --*p > 0); }
__global__ void cluster_size(int* p) { asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(*p)); }

static cudaGraph_t empty_graph() {
  cudaGraph_t graph;
  OK(cudaGraphCreate(&graph, 0));
  return graph;
}

static cudaGraphNodeParams kernel_params(const void* kernel, void** args, int blocks = 1) {
  cudaGraphNodeParams p = {cudaGraphNodeTypeKernel};
  p.kernel.func = (void*)kernel, p.kernel.gridDim = blocks, p.kernel.blockDim = 1, p.kernel.kernelParams = args;
  return p;
}

static cudaGraphNode_t append(cudaGraph_t graph, cudaGraphNode_t after, cudaGraphNodeParams& params) {
  cudaGraphNode_t node;
  OK(cudaGraphAddNode(&node, graph, &after, nullptr, after != nullptr, &params));
  return node;
}

template <class... T> cudaGraphNode_t append_kernel(cudaGraph_t graph, cudaGraphNode_t after, void (*kernel)(T...), T... values) {
  void* args[] = {&values...};
  cudaGraphNodeParams params = kernel_params((void*)kernel, args);
  return append(graph, after, params);
}

static cudaGraphExec_t instantiate(cudaGraph_t graph, int flags = 0) {
  cudaGraphExec_t exec;
  OK(cudaGraphInstantiate(&exec, graph, flags));
  return exec;
}

static cudaError_t run(cudaGraphExec_t exec) {
  cudaError_t status = cudaGraphLaunch(exec, 0);
  return status ? status : cudaDeviceSynchronize();
}

static void general_nodes() {
  int *d = zeroed<int>(2), amount = 5, calls = 0;
  cudaGraph_t graph = empty_graph(), child = empty_graph();
  cudaGraphNode_t node;
  cudaGraphNodeParams fill = {cudaGraphNodeTypeMemset}, copy = {cudaGraphNodeTypeMemcpy}, host = {cudaGraphNodeTypeHost};
  cudaGraphNodeParams nested = {cudaGraphNodeTypeGraph}, nothing = {cudaGraphNodeTypeEmpty}, record = {cudaGraphNodeTypeEventRecord};
  fill.memset = {d, 0, 100, 4, 1, 1};
  void* args[] = {&d, &amount};
  cudaGraphNodeParams kernel = kernel_params((void*)add, args);
  copy.memcpy.copyParams.srcPtr = make_cudaPitchedPtr(d, 4, 4, 1);
  copy.memcpy.copyParams.dstPtr = make_cudaPitchedPtr(d + 1, 4, 4, 1);
  copy.memcpy.copyParams.extent = make_cudaExtent(4, 1, 1);
  copy.memcpy.copyParams.kind = cudaMemcpyDeviceToDevice;
  host.host = {[](void* calls) { ++*(int*)calls; }, &calls};
  append_kernel(child, nullptr, add, d, 1000);
  nested.graph.graph = child;
  OK(cudaEventCreate(&record.eventRecord.event));
  cudaGraphNode_t filling = append(graph, nullptr, fill), adding = append(graph, filling, kernel), copying = append(graph, adding, copy);
  node = copying;
  for (auto* params : {&host, &nested, &nothing, &record}) node = append(graph, node, *params);
  cudaGraphExec_t exec = instantiate(graph);
  SHOW("seven types", run(exec), fetch(d, 2), calls);
  // GCC evaluates the last argument first, so a line shows the memory from before its own launch.
  amount = 7;
  SHOW("set in the instance", cudaGraphExecNodeSetParams(exec, adding, &kernel), run(exec), fetch(d, 2));
  fill.memset.value = 200;
  SHOW("set in the graph", cudaGraphNodeSetParams(filling, &fill), run(instantiate(graph)), fetch(d, 2));
  SHOW("set to another type", cudaGraphNodeSetParams(filling, &kernel));
  SHOW("null parameters", cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, nullptr));
  nothing.type = (cudaGraphNodeType)99;
  SHOW("unknown type", cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &nothing));
  CUDA_MEMCPY3D described;
  SHOW("the driver's view of a copy", cuGraphMemcpyNodeGetParams(copying, &described), described.WidthInBytes,
       described.dstDevice - described.srcDevice);

  TempFile file("", 0);
  SHOW("dot", cudaGraphDebugDotPrint(graph, file.path.c_str(), 0), std::string(slurp(file.path.c_str()).data(), 7).c_str());
  SHOW("dot to nowhere", cudaGraphDebugDotPrint(graph, "/nowhere/graph.dot", 0));
}

static cudaGraphNodeParams conditional(cudaGraphConditionalHandle handle, cudaGraphConditionalNodeType type, unsigned bodies) {
  cudaGraphNodeParams p = {cudaGraphNodeTypeConditional};
  p.conditional.handle = handle, p.conditional.type = type, p.conditional.size = bodies;
  return p;
}

static void conditional_nodes() {
  int* d = zeroed<int>(2);
  cudaGraphConditionalHandle handle, inner;
  cudaGraphNode_t node;
  auto from = [&](int value, cudaGraphExec_t exec) {
    const int start[] = {value, 0};
    OK(cudaMemcpy(d, start, sizeof start, cudaMemcpyHostToDevice));
    OK(run(exec));
    return fetch(d, 2)[1];
  };
  for (auto [type, bodies] : {std::pair{cudaGraphCondTypeIf, 1}, {cudaGraphCondTypeIf, 2}, {cudaGraphCondTypeSwitch, 3}}) {
    cudaGraph_t graph = empty_graph();
    OK(cudaGraphConditionalHandleCreate(&handle, graph));
    cudaGraphNodeParams p = conditional(handle, type, bodies);
    node = append(graph, append_kernel(graph, nullptr, choose, handle, (const int*)d), p);
    for (int i = 0; i < bodies; i++) append_kernel(p.conditional.phGraph_out[i], nullptr, add, d + 1, 10 * (i + 1));
    append_kernel(graph, node, add, d + 1, 1);
    cudaGraphExec_t exec = instantiate(graph);
    put("type, bodies; for 0 to 3", type, bodies, from(0, exec), from(1, exec), from(2, exec), from(3, exec));
  }

  cudaGraph_t graph = empty_graph(), copy;
  OK(cudaGraphConditionalHandleCreate(&handle, graph, 1, cudaGraphCondAssignDefault));
  cudaGraphNodeParams loop = conditional(handle, cudaGraphCondTypeWhile, 2);
  SHOW("a loop with two bodies", cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  loop.conditional.size = 1;
  cudaGraphNodeType type;
  SHOW("node type", cudaGraphNodeGetType(append(graph, nullptr, loop), &type), type);
  cudaGraph_t body = loop.conditional.phGraph_out[0];
  OK(cudaGraphConditionalHandleCreate(&inner, body));
  node = append_kernel(body, append_kernel(body, nullptr, count_down, handle, d), choose, inner, (const int*)d);
  cudaGraphNodeParams unless_last = conditional(inner, cudaGraphCondTypeIf, 1);
  append(body, node, unless_last);
  append_kernel(unless_last.conditional.phGraph_out[0], nullptr, add, d + 1, 3);
  cudaGraphExec_t exec = instantiate(graph);
  put("a branch in a loop of 1, 5 and 5000 trips", from(1, exec), from(5, exec), from(5000, exec));
  SHOW("a second instance", cudaGraphInstantiate(&exec, graph, 0));
  SHOW("a clone", cudaGraphClone(&copy, graph));
  SHOW("a handle used twice", cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  SHOW("unknown handle flag", cudaGraphConditionalHandleCreate(&handle, graph, 0, 2));
}

static void attributes_and_edges() {
  int* d = zeroed<int>(1);
  void* args[] = {&d};
  cudaGraph_t graph = empty_graph(), copy;
  cudaGraphNodeParams params = kernel_params((void*)cluster_size, args, 4);
  cudaGraphNode_t first = append(graph, nullptr, params), second = append(graph, nullptr, params), from, to;
  cudaKernelNodeAttrValue value = {}, got;
  SHOW("cooperative at first", cudaGraphKernelNodeGetAttribute(first, cudaLaunchAttributeCooperative, &got), got.cooperative);
  SHOW("priority at first", cudaGraphKernelNodeGetAttribute(first, cudaLaunchAttributePriority, &got), got.priority);
  value.priority = -1;
  OK(cudaGraphKernelNodeSetAttribute(first, cudaLaunchAttributePriority, &value));
  SHOW("priority", cudaGraphKernelNodeGetAttribute(first, cudaLaunchAttributePriority, &got), got.priority);
  value.clusterDim = {2, 1, 1};
  SHOW("set a cluster", cudaGraphKernelNodeSetAttribute(second, cudaLaunchAttributeClusterDimension, &value));
  SHOW("get it", cudaGraphKernelNodeGetAttribute(second, cudaLaunchAttributeClusterDimension, &got), got.clusterDim.x);
  SHOW("unknown attribute", cudaGraphKernelNodeGetAttribute(first, (cudaLaunchAttributeID)99, &got));

  cudaGraphEdgeData data = {cudaGraphKernelNodePortProgrammatic, 0, cudaGraphDependencyTypeProgrammatic}, seen = {};
  size_t count = 1;
  SHOW("a programmatic edge", cudaGraphAddDependencies(graph, &first, &second, &data, 1));
  OK(cudaGraphClone(&copy, graph));
  SHOW("in a clone", cudaGraphGetEdges(copy, &from, &to, &seen, &count), seen.from_port, seen.type);
  SHOW("asked without its data", cudaGraphGetEdges(graph, &from, &to, nullptr, &count));
  SHOW("removed", cudaGraphRemoveDependencies(graph, &first, &second, &data, 1));
  OK(cudaGraphAddDependencies(graph, &first, &second, nullptr, 1));
  SHOW("the cluster in a launch", run(instantiate(graph)), fetch(d, 1));
  OK(cudaGraphNodeSetParams(second, &params));
  SHOW("after new parameters", run(instantiate(graph)), fetch(d, 1));
  SHOW("copy attributes", cudaGraphKernelNodeCopyAttributes(first, second));
  for (cudaGraphNode_t node : {first, second})
    SHOW("cluster of each", cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributeClusterDimension, &got), got.clusterDim.x);
}

static std::atomic<int> destroyed;

static int destroyed_soon() {
  for (int ms = 0; ms < 100 && !destroyed; ms++) usleep(1000);
  return destroyed.exchange(0);
}

static int destroyed_at_last() {
  for (int ms = 0; ms < 10000 && !destroyed; ms++) usleep(1000);
  return destroyed.exchange(0);
}

static void user_objects() {
  cudaHostFn_t destroy = [](void*) { destroyed++; };
  cudaUserObject_t object;
  SHOW("no references", cudaUserObjectCreate(&object, nullptr, destroy, 0, cudaUserObjectNoDestructorSync));
  SHOW("no flag", cudaUserObjectCreate(&object, nullptr, destroy, 1, 0));
  OK(cudaUserObjectCreate(&object, nullptr, destroy, 2, cudaUserObjectNoDestructorSync));
  OK(cudaUserObjectRetain(object, 1));
  SHOW("two of three released", cudaUserObjectRelease(object, 2), destroyed_soon());
  SHOW("the last released", cudaUserObjectRelease(object, 1), destroyed_at_last());

  cudaGraph_t graph = empty_graph(), copy;
  append_kernel(graph, nullptr, add, zeroed<int>(1), 1);
  OK(cudaUserObjectCreate(&object, nullptr, destroy, 1, cudaUserObjectNoDestructorSync));
  OK(cudaGraphRetainUserObject(graph, object, 2, 0));
  OK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  SHOW("the graph releases one", cudaGraphReleaseUserObject(graph, object, 1), destroyed_soon());
  OK(cudaGraphClone(&copy, graph));
  SHOW("a clone holds it", cudaGraphDestroy(graph), destroyed_soon());
  cudaGraphExec_t exec = instantiate(copy);
  SHOW("an instance holds it", cudaGraphDestroy(copy), destroyed_soon());
  OK(run(exec));
  Gate gate;
  gate.hold(0);
  OK(cudaGraphLaunch(exec, 0));
  SHOW("a launch holds it", cudaGraphExecDestroy(exec), destroyed_soon());
  gate.open();
  SHOW("until it ends", cudaDeviceSynchronize(), destroyed_at_last());
}

static void graph_memory() {
  auto counters = [] {
    std::vector<int> enough;
    for (auto which : {cudaGraphMemAttrUsedMemCurrent, cudaGraphMemAttrUsedMemHigh, cudaGraphMemAttrReservedMemCurrent, cudaGraphMemAttrReservedMemHigh}) {
      uint64_t bytes;
      OK(cudaDeviceGetGraphMemAttribute(0, which, &bytes));
      enough.push_back(bytes >= 8 << 20);
    }
    return enough;
  };
  cudaGraph_t graph = empty_graph();
  cudaGraphNodeParams allocate = {cudaGraphNodeTypeMemAlloc};
  allocate.alloc.poolProps.allocType = cudaMemAllocationTypePinned;
  allocate.alloc.poolProps.location = {cudaMemLocationTypeDevice, 0};
  allocate.alloc.bytesize = 8 << 20;
  append(graph, nullptr, allocate);
  cudaGraphExec_t exec = instantiate(graph);
  put("used, its peak, reserved, its peak", counters());
  SHOW("launched", run(exec), counters());
  SHOW("launched again with no free", run(exec));
  SHOW("trimmed while live", cudaDeviceGraphMemTrim(0), counters());
  SHOW("freed", cudaFree(allocate.alloc.dptr), counters()[2]);
  SHOW("trimmed", cudaDeviceGraphMemTrim(0), counters());
  uint64_t value = 1;
  SHOW("a peak set to one", cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &value));
  value = 0;
  SHOW("a peak reset", cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &value), counters());
  OK(cudaGraphExecDestroy(exec));
  exec = instantiate(graph, cudaGraphInstantiateFlagAutoFreeOnLaunch);
  SHOW("twice, freeing by itself", run(exec), run(exec));
}

int main() {
  general_nodes();
  conditional_nodes();
  attributes_and_edges();
  user_objects();
  graph_memory();
}
