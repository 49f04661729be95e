/* Each row here was measured with scripts/conform, on the versions listed as measured. */
#include "target/runtimes.h"

#define V PF_VERSION
#define LIST(array) array, PF_COUNT(array)

static const pf_era onnxruntime_eras[] = {
    {V(1, 15), V(1, 15), 19, 9},  {V(1, 16), V(1, 16), 19, 9},  {V(1, 17), V(1, 17), 20, 9},
    {V(1, 18), V(1, 18), 21, 10}, {V(1, 19), V(1, 20), 21, 10}, {V(1, 21), V(1, 22), 22, 10},
    {V(1, 23), V(1, 23), 23, 11}, {V(1, 24), V(1, 24), 25, 13}, {V(1, 25), V(1, 25), 26, 13},
    {V(1, 26), V(1, 28), 26, 13}, {V(1, 29), V(1, 31), 26, 13}, {V(1, 32), PF_NEWEST, 28, 14},
};
static const pf_quirk_range onnxruntime_quirks[] = {
    {PF_MAX_KEEPS_LAST_WINDOW, V(1, 15), V(1, 20)},
    {PF_AVERAGE_KEEPS_LAST_WINDOW, V(1, 15), V(1, 20)},
    {PF_DIVIDES_BY_KERNEL, V(1, 15), V(1, 20)},
    {PF_DIVIDES_BY_KERNEL_BEFORE_19, V(1, 21), V(1, 28)},
    {PF_CLIPS_WITH_WRONG_PAD, V(1, 21), V(1, 24)},
    {PF_DIVIDES_BY_KERNEL_IF_BLOCKED, V(1, 25), V(1, 28)},
    {PF_DIVIDES_BY_KERNEL_IF_QUANTIZED, V(1, 21), PF_NEWEST},
    {PF_FUSES_PAD_INTO_MAX, V(1, 17), V(1, 31)},
    {PF_FUSES_PAD_INTO_AVERAGE, V(1, 19), V(1, 31)},
    {PF_FUSED_PAD_IS_NOT_COUNTED, V(1, 19), V(1, 20)},
    {PF_FUSES_ONLY_BEFORE_21, V(1, 18), V(1, 24)},
    {PF_SAME_IGNORES_DILATIONS, V(1, 15), PF_NEWEST},
    {PF_NO_LARGE_PAD, V(1, 15), PF_NEWEST},
    {PF_NO_OPSET_19_KERNELS, V(1, 15), V(1, 15)},
    {PF_NO_DOUBLE_AVERAGE, V(1, 15), PF_NEWEST},
    {PF_NO_BFLOAT16, V(1, 15), PF_NEWEST},
};
static const pf_version onnxruntime_measured[] = {
    V(1, 15), V(1, 16), V(1, 17), V(1, 18), V(1, 19), V(1, 20), V(1, 21), V(1, 22), V(1, 23),
    V(1, 24), V(1, 25), V(1, 26), V(1, 27), V(1, 28), V(1, 29), V(1, 30), V(1, 31), V(1, 32),
};

static const pf_era openvino_eras[] = {
    {V(2023, 1), V(2024, 1), PF_ANY, PF_ANY}, {V(2024, 2), V(2024, 2), PF_ANY, PF_ANY},
    {V(2024, 3), V(2025, 0), PF_ANY, PF_ANY}, {V(2025, 1), V(2025, 2), PF_ANY, PF_ANY},
    {V(2025, 3), V(2026, 3), PF_ANY, PF_ANY}, {V(2026, 4), PF_NEWEST, PF_ANY, PF_ANY},
};
static const pf_quirk_range openvino_quirks[] = {
    {PF_MAX_KEEPS_LAST_WINDOW, V(2023, 1), PF_NEWEST},
    {PF_AVERAGE_KEEPS_LAST_WINDOW, V(2023, 1), V(2026, 3)},
    {PF_DIVIDES_BY_KERNEL_IF_PADDED, V(2023, 1), PF_NEWEST},
    {PF_LP_FROM_AVERAGE, V(2026, 4), PF_NEWEST},
    {PF_PADS_WITH_RAW_ZERO, V(2023, 1), PF_NEWEST},
    {PF_QLINEAR_MISREADS_ZERO_POINT, V(2025, 1), V(2026, 3)},
    {PF_QLINEAR_MISREADS_UINT8_ZERO_POINT, V(2026, 4), PF_NEWEST},
    {PF_FUSES_PAD_INTO_AVERAGE, V(2023, 1), V(2026, 3)},
    {PF_FUSES_NEGATIVE_ZERO, V(2023, 1), V(2026, 3)},
    {PF_FUSES_DESPITE_AUTO_PAD, V(2023, 1), V(2026, 3)},
    {PF_AVERAGE_IGNORES_DILATIONS, V(2023, 1), V(2025, 2)},
    {PF_MISREADS_STORAGE_ORDER, V(2023, 1), PF_NEWEST},
    {PF_INDICES_MISREAD_DYNAMIC_SAME, V(2023, 1), PF_NEWEST},
    {PF_NO_LARGE_UNCOUNTED_PAD, V(2023, 1), PF_NEWEST},
    {PF_NO_SMALL_INPUT, V(2023, 1), PF_NEWEST},
    {PF_NO_SHORT_INPUT, V(2023, 1), V(2024, 1)},
    {PF_NO_LP_POOL, V(2023, 1), V(2026, 3)},
    {PF_NO_QLINEAR_AVERAGE_POOL, V(2023, 1), V(2025, 0)},
    {PF_NO_NHWC_MAX_POOL, V(2023, 1), PF_NEWEST},
    {PF_NO_REDUCE_MAX_18, V(2023, 1), V(2024, 1)},
    {PF_NO_REDUCE_MEAN_18, V(2023, 1), V(2024, 2)},
};
static const pf_version openvino_measured[] = {
    V(2023, 1), V(2023, 3), V(2024, 0), V(2024, 1), V(2024, 2), V(2024, 3), V(2024, 4),
    V(2024, 5), V(2024, 6), V(2025, 0), V(2025, 2), V(2025, 3), V(2025, 4), V(2026, 0),
    V(2026, 1), V(2026, 2), V(2026, 3), V(2026, 4), V(2026, 5),
};

static const pf_era opencv_eras[] = {
    {V(4, 7), V(4, 7), PF_ANY, PF_ANY},
    {V(4, 8), V(4, 14), PF_ANY, PF_ANY},
    {V(5, 0), V(5, 0), PF_ANY, PF_ANY},
    {V(5, 1), PF_NEWEST, PF_ANY, PF_ANY},
};
static const pf_quirk_range opencv_quirks[] = {
    {PF_MAX_KEEPS_LAST_WINDOW, V(4, 7), V(5, 0)},
    {PF_AVERAGE_KEEPS_LAST_WINDOW, V(4, 7), V(5, 0)},
    {PF_DROPS_BY_END_PAD, V(4, 7), V(4, 14)},
    {PF_VALID_IGNORES_CEIL, V(4, 7), V(4, 14)},
    {PF_QLINEAR_CEIL_BY_DEFAULT, V(4, 7), PF_NEWEST},
    {PF_IGNORES_COUNT_INCLUDE_PAD, V(4, 7), V(4, 14)},
    {PF_PYTORCH_COUNTS_PADS, V(4, 7), V(4, 14)},
    {PF_PYTORCH_COUNTS_PADS_BY_DEFAULT, V(5, 0), PF_NEWEST},
    {PF_QLINEAR_COUNTS_PADS, V(4, 7), PF_NEWEST},
    {PF_DIVIDES_BY_KERNEL, V(5, 0), V(5, 0)},
    {PF_GARBLES_PAD_OF_INTEGER_INPUT, V(4, 7), V(4, 14)},
    {PF_NO_NEGATIVE_FILL, V(5, 0), PF_NEWEST},
    {PF_IGNORES_DILATIONS, V(4, 7), V(4, 14)},
    {PF_MIRRORS_PAD_IN_1D, V(4, 7), V(4, 14)},
    {PF_SAME_PADS_EVENLY, V(4, 7), V(4, 14)},
    {PF_SAME_IGNORES_STRIDE, V(5, 0), V(5, 0)},
    {PF_INDICES_RESTART, V(4, 7), V(4, 14)},
    {PF_INDICES_RESTART_IN_BATCH, V(5, 0), V(5, 0)},
    {PF_MISREADS_STORAGE_ORDER, V(4, 7), V(5, 0)},
    {PF_INDICES_MISREAD_SAME, V(5, 0), PF_NEWEST},
    {PF_INDICES_ONLY_IN_2D, V(5, 0), PF_NEWEST},
    {PF_NO_SMALL_INPUT, V(4, 7), V(4, 14)},
    {PF_NO_SAME_IN_1D, V(4, 7), V(4, 14)},
    {PF_NO_LP_POOL, V(4, 7), V(5, 0)},
    {PF_NO_NHWC_MAX_POOL, V(4, 7), PF_NEWEST},
    {PF_NO_FLOAT16, V(4, 7), V(4, 7)},
    {PF_NO_BFLOAT16, V(5, 0), V(5, 0)},
    {PF_NO_DOUBLE_AVERAGE, V(5, 0), PF_NEWEST},
    {PF_NO_DOUBLE_CONSTANTS, V(4, 7), V(4, 7)},
    {PF_EDGE_PAD_ONLY_IN_2D, V(4, 7), V(4, 14)},
    {PF_NO_NARROW_MAX, V(4, 7), V(4, 7)},
    {PF_MAX_ONLY_OF_FLOATS, V(5, 0), V(5, 0)},
    {PF_NO_REDUCE_MAX_18, V(4, 7), V(4, 7)},
    {PF_NO_REDUCE_MEAN_18, V(4, 7), V(4, 7)},
    {PF_NO_DYNAMIC_REDUCE, V(4, 7), V(4, 7)},
    {PF_NO_INTEGER_WHERE, V(4, 7), V(4, 14)},
    {PF_NO_TOP_K, V(4, 7), V(4, 14)},
    {PF_NO_GLOBAL_POOL_IN_3D, V(4, 7), V(4, 14)},
    {PF_NO_GATHER_ND, V(4, 7), V(4, 14)},
    {PF_NO_COMPUTED_GATHER, V(4, 7), V(4, 14)},
};
static const pf_version opencv_measured[] = {
    V(4, 7), V(4, 8), V(4, 10), V(4, 12), V(4, 13), V(4, 14), V(5, 0), V(5, 1),
};

static const pf_era tvm_eras[] = {
    {V(0, 25), PF_NEWEST, PF_ANY, PF_ANY},
};
static const pf_quirk_range tvm_quirks[] = {
    {PF_LP_FROM_AVERAGE, V(0, 25), PF_NEWEST},
    {PF_SAME_IGNORES_DILATIONS, V(0, 25), PF_NEWEST},
    {PF_SAME_LOWER_ROUNDS_DOWN, V(0, 25), PF_NEWEST},
    {PF_NO_DYNAMIC_SAME, V(0, 25), PF_NEWEST},
    {PF_NO_INDICES, V(0, 25), PF_NEWEST},
    {PF_NO_DYNAMIC_MAX_IN_1D, V(0, 25), PF_NEWEST},
    {PF_NO_QLINEAR_AVERAGE_POOL, V(0, 25), PF_NEWEST},
    {PF_NO_NHWC_MAX_POOL, V(0, 25), PF_NEWEST},
    {PF_NO_COMPUTED_GATHER, V(0, 25), PF_NEWEST},
};
static const pf_version tvm_measured[] = {V(0, 25), V(0, 26), V(0, 27)};

static const pf_era ncnn_eras[] = {
    {V(1, 0), PF_NEWEST, PF_ANY, PF_ANY},
};
static const pf_quirk_range ncnn_quirks[] = {
    {PF_MAX_KEEPS_LAST_WINDOW, V(1, 0), PF_NEWEST},
    {PF_AVERAGE_KEEPS_LAST_WINDOW, V(1, 0), PF_NEWEST},
    {PF_SMALL_INPUT_ADDS_WINDOW, V(1, 0), PF_NEWEST},
    {PF_DIVIDES_BY_KERNEL, V(1, 0), PF_NEWEST},
    {PF_REPEATS_UNEVEN_PADS, V(1, 0), PF_NEWEST},
    {PF_GARBLES_SAME, V(1, 0), PF_NEWEST},
    {PF_NO_UNEVEN_AVERAGE, V(1, 0), PF_NEWEST},
    {PF_NO_DILATIONS, V(1, 0), PF_NEWEST},
    {PF_NO_INDICES, V(1, 0), PF_NEWEST},
    {PF_NO_INFINITE_FILL, V(1, 0), PF_NEWEST},
    {PF_NO_COMPUTED_DIVISORS_IN_3D, V(1, 0), PF_NEWEST},
    {PF_NO_LP_POOL, V(1, 0), PF_NEWEST},
    {PF_NO_QLINEAR_AVERAGE_POOL, V(1, 0), PF_NEWEST},
    {PF_NO_NHWC_MAX_POOL, V(1, 0), PF_NEWEST},
};
static const pf_version ncnn_measured[] = {V(1, 0)};

static const pf_era mnn_eras[] = {
    {V(3, 6), PF_NEWEST, PF_ANY, PF_ANY},
};
static const pf_quirk_range mnn_quirks[] = {
    {PF_MAX_KEEPS_LAST_WINDOW, V(3, 6), PF_NEWEST},
    {PF_AVERAGE_KEEPS_LAST_WINDOW, V(3, 6), PF_NEWEST},
    {PF_VALID_IGNORES_CEIL, V(3, 6), PF_NEWEST},
    {PF_IGNORES_CEIL_IN_3D, V(3, 6), PF_NEWEST},
    {PF_ALWAYS_ONE_WINDOW, V(3, 6), PF_NEWEST},
    {PF_CLIPS_WITH_BEGIN_PAD, V(3, 6), PF_NEWEST},
    {PF_FIXED_COUNTING_IN_3D, V(3, 6), PF_NEWEST},
    {PF_LP_FROM_AVERAGE, V(3, 6), PF_NEWEST},
    {PF_GARBLES_INTEGER_PAD, V(3, 6), PF_NEWEST},
    {PF_IGNORES_PAD_ATTRIBUTE, V(3, 6), PF_NEWEST},
    {PF_IGNORES_DILATIONS, V(3, 6), PF_NEWEST},
    {PF_MIRRORS_PAD_IN_3D, V(3, 6), PF_NEWEST},
    {PF_SAME_LOWER_AS_UPPER, V(3, 6), PF_NEWEST},
    {PF_MIXES_BATCH_IN_3D, V(3, 6), PF_NEWEST},
    {PF_GARBLES_INDICES, V(3, 6), PF_NEWEST},
    {PF_NO_AUTO_PAD_IN_3D, V(3, 6), PF_NEWEST},
    {PF_NO_BFLOAT16, V(3, 6), PF_NEWEST},
    {PF_NO_LP_POOL_IN_3D, V(3, 6), PF_NEWEST},
    {PF_NO_QLINEAR_AVERAGE_POOL, V(3, 6), PF_NEWEST},
    {PF_NO_NHWC_MAX_POOL, V(3, 6), PF_NEWEST},
    {PF_GARBLES_COMPUTED_GATHER, V(3, 6), PF_NEWEST},
};
static const pf_version mnn_measured[] = {V(3, 6)};

static const pf_era tract_eras[] = {
    {V(0, 23), PF_NEWEST, PF_ANY, PF_ANY},
};
static const pf_quirk_range tract_quirks[] = {
    {PF_VALID_IGNORES_CEIL, V(0, 23), PF_NEWEST}, {PF_NO_BFLOAT16, V(0, 23), PF_NEWEST},
    {PF_NO_LP_POOL, V(0, 23), PF_NEWEST},         {PF_NO_QLINEAR_AVERAGE_POOL, V(0, 23), PF_NEWEST},
    {PF_NO_NHWC_MAX_POOL, V(0, 23), PF_NEWEST},
};
static const pf_version tract_measured[] = {V(0, 23)};

static const pf_era iree_eras[] = {
    {V(3, 14), PF_NEWEST, PF_ANY, PF_ANY},
};
static const pf_quirk_range iree_quirks[] = {
    {PF_FOLLOWS_ONNX_SHAPE, V(3, 14), PF_NEWEST}, {PF_DIVIDES_BY_KERNEL, V(3, 14), PF_NEWEST},
    {PF_GARBLES_INDICES, V(3, 14), PF_NEWEST},    {PF_NO_DYNAMIC_UNEVEN_MAX, V(3, 14), PF_NEWEST},
    {PF_NO_LONE_WINDOW, V(3, 14), PF_NEWEST},     {PF_NO_OLD_POOLS, V(3, 14), PF_NEWEST},
    {PF_NO_DOUBLE, V(3, 14), PF_NEWEST},          {PF_MAX_ONLY_OF_FLOATS, V(3, 14), PF_NEWEST},
    {PF_NO_DYNAMIC_SAME, V(3, 14), PF_NEWEST},    {PF_NO_QLINEAR_AVERAGE_POOL, V(3, 14), PF_NEWEST},
    {PF_NO_NHWC_MAX_POOL, V(3, 14), PF_NEWEST},
};
static const pf_version iree_measured[] = {V(3, 14)};

#define TABLES(name) LIST(name##_eras), LIST(name##_quirks), LIST(name##_measured)

static const pf_runtime runtimes[] = {
    {"onnxruntime", "ONNX Runtime, CPU provider", "ort", true, TABLES(onnxruntime)},
    {"openvino", "OpenVINO, CPU plugin", "ov", true, TABLES(openvino)},
    {"opencv", "OpenCV DNN", "cv2", true, TABLES(opencv)},
    {"tvm", "Apache TVM, Relax front end and LLVM", "apache-tvm", true, TABLES(tvm)},
    {"ncnn", "ncnn 1.0.20261020, converted by pnnx", "pnnx", false, TABLES(ncnn)},
    {"mnn", "MNN, CPU back end", NULL, false, TABLES(mnn)},
    {"tract", "tract", NULL, false, TABLES(tract)},
    {"iree", "IREE, LLVM CPU back end", NULL, false, TABLES(iree)},
};

size_t pf_runtime_count(void)
{
    return PF_COUNT(runtimes);
}

const pf_runtime *pf_runtime_at(size_t index)
{
    return &runtimes[index];
}

pf_target_set pf_opset19_targets(void)
{
    return pf_runtime_targets(&runtimes[0], V(1, 26), PF_NEWEST);
}
