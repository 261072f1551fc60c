"""The better-known names of CUTLASS that the package lacks, so that asking for one says why it is missing."""

UNPORTED = {
    "": (
        "ArrayPlanarComplex CommandLine DeviceAllocation Distribution HostTensorPlanarComplex "
        "KernelHardwareInfo Quaternion TensorRefPlanarComplex TensorViewPlanarComplex "
        "conv cute device_memory make_cute_packed_stride platform"
    ),
    "arch": "OpClassSparseTensorOp Sm100 Sm120 SparseMma cp_async",
    "epilogue": "TmaWarpSpecialized TmaWarpSpecializedCooperative collective fusion",
    "epilogue.thread": (
        "LinearCombinationBiasElementwise LinearCombinationBiasRelu LinearCombinationDGelu "
        "LinearCombinationDRelu LinearCombinationHardSwish LinearCombinationLeakyRelu "
        "LinearCombinationPlanarComplex LinearCombinationRelu0 LinearCombinationResidualBlock "
        "LinearCombinationWithElementwise"
    ),
    "epilogue.threadblock": "EpilogueWithBroadcast EpilogueWithReduction EpilogueWithVisitor",
    "gemm": (
        "KernelTma KernelTmaWarpSpecialized KernelTmaWarpSpecializedCooperative "
        "KernelTmaWarpSpecializedPingpong collective"
    ),
    "gemm.device": (
        "EllGemm GemmArray GemmLayernormMainloopFusion GemmSparseUniversal GemmUniversalAdapter "
        "GemmUniversalWithBroadcast GemmWithKReduction Gemv Rank2K Rank2KGrouped RankK SparseGemm Symm Trmm"
    ),
    "gemm.kernel": (
        "DefaultGemmPlanarComplexUniversal DefaultGemmUniversal DefaultGemmWithBroadcast "
        "DefaultGemmWithReduction DefaultSparseGemm GemmUniversal"
    ),
    "gemm.threadblock": "DefaultSparseMma MmaMultistage",
    "gemm.warp": "SparseMmaTensorOp",
    "layout": "Tensor4DPermute0213 Tensor5DPermute20314 TensorNDHWC",
    "reduction": "device",
    "reference": "device",
    "reference.host": (
        "BlockFillRandom Conv2d Conv2dFprop GemmComplex GemmPlanarComplex Gemm3x Symm TensorForEach "
        "TensorRelativeErrorMetric Trmm compute_gemm"
    ),
}
"""By namespace, separated by spaces."""
