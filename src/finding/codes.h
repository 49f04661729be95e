/* The codes of findings. Their names are released: add to them, and never rename one. */
#ifndef POOLFIX_FINDING_CODES_H
#define POOLFIX_FINDING_CODES_H

#define PF_CODES(X)                         \
    /* A runtime misreads a pool. */        \
    X(EXTRA_WINDOW, "extra-window")         \
    X(MISSING_WINDOW, "missing-window")     \
    X(WRONG_DIVISOR, "wrong-divisor")       \
    X(FUSED_PAD, "fused-pad")               \
    X(IGNORED_DILATION, "ignored-dilation") \
    X(MISREAD_PADS, "misread-pads")         \
    X(WRONG_INDICES, "wrong-indices")       \
    X(LARGE_PAD, "large-pad")               \
    X(REFUSED, "refused")                   \
    X(MISCOMPUTED, "miscomputed")           \
    X(CPU_FALLBACK, "cpu-fallback")         \
    X(UNKNOWN_SUPPORT, "unknown-support")   \
    X(LEFT_BEHIND, "left-behind")           \
    X(NO_TARGET, "no-target")               \
    X(TAIL, "tail")                         \
    X(DEAD_CLAUSE, "dead-clause")           \
    /* The file itself is at fault. */      \
    X(LOST_DIVISOR, "lost-divisor")         \
    X(BAKED_POOL, "baked-pool")             \
    X(STALE_SIZE, "stale-size")             \
    X(ATEN_POOL, "aten-pool")               \
    X(BULKY_POOL, "bulky-pool")             \
    X(DECLARED_SHAPE, "declared-shape")     \
    X(NODE_ORDER, "node-order")             \
    X(RUINED_SCALE, "ruined-scale")         \
    X(TRAINING_MODE, "training-mode")       \
    /* Nothing is known to be wrong. */     \
    X(CEIL_MODE, "ceil-mode")               \
    X(UNREADABLE_POOL, "unreadable-pool")   \
    X(TARGET_LEFT_OUT, "target-left-out")   \
    X(OTHER_RUNTIMES, "other-runtimes")     \
    X(INFERRED_TARGET, "inferred-target")   \
    X(MISSING_DATA, "missing-data")         \
    /* Opsets. */                           \
    X(OPSET_RAISED, "opset-raised")         \
    X(OPSET_LOWERED, "opset-lowered")       \
    X(NEWER_OPSET, "newer-opset")           \
    X(MENDED, "mended")                     \
    X(OPSET_REFUSED, "opset-refused")       \
    /* Sizes baked into constants. */       \
    X(BAKED_SIZE, "baked-size")             \
    X(LEAKED_SIZE, "leaked-size")           \
    X(UNFIT_SIZE, "unfit-size")             \
    /* How the runs of --run have ended. */ \
    X(RAN_RIGHT, "ran-right")               \
    X(UNREPAIRED, "unrepaired")             \
    X(OVERFLOW, "overflow")                 \
    X(ROUNDING, "rounding")                 \
    X(NO_REFERENCE, "no-reference")         \
    /* Proof and verification. */           \
    X(PROOF_FAILED, "proof-failed")         \
    X(VERIFIED, "verified")                 \
    X(UNCHANGED_POOL, "unchanged-pool")     \
    X(POOL_DIFFERS, "pool-differs")         \
    X(OTHER_CHANGE, "other-change")         \
    X(UNVERIFIABLE, "unverifiable")

typedef enum pf_code {
#define PF_ENUMERATE(id, name) PF_CODE_##id,
    PF_CODES(PF_ENUMERATE)
#undef PF_ENUMERATE
    PF_CODE_COUNT
} pf_code;

const char *pf_code_name(pf_code code);

#endif
