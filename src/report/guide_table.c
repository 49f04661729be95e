/* After a change here, run scripts/write_findings.py. */
#include "report/guide.h"

#define GITHUB(path) "https://github.com/" path

static const pf_guide guides[PF_CODE_COUNT] = {
    [PF_CODE_EXTRA_WINDOW] =
        {
            .title = "a runtime keeps a window that PyTorch drops",
            .cause = "With ceil_mode, PyTorch drops a last window that would start past the input. "
                     "ONNX took over that rule only in opset 22, and many runtimes still keep the "
                     "window. Their output has one more row or column, made of padding alone.",
            .cure = "`poolfix fix` writes the pool in floor mode, with end pads that give "
                    "PyTorch's windows.",
            .links = {GITHUB("microsoft/onnxruntime/issues/15446"), GITHUB("onnx/onnx/issues/5711"),
                      GITHUB("onnx/onnx/pull/5741"), GITHUB("pytorch/pytorch/issues/71549"),
                      GITHUB("openvinotoolkit/openvino/issues/18731")},
        },
    [PF_CODE_MISSING_WINDOW] =
        {
            .title = "a runtime computes too few windows",
            .cause = "The runtime rounds the number of windows down where PyTorch rounds it up, "
                     "for instance because it ignores ceil_mode beside auto_pad. The output lacks "
                     "its last row or column.",
            .cure = "`poolfix fix` writes the pool in floor mode, with explicit pads.",
        },
    [PF_CODE_WRONG_DIVISOR] =
        {
            .title = "an average divides its border windows by another number",
            .cause =
                "PyTorch counts a window's input cells, and with count_include_pad its pads too, "
                "but never the cells that ceil_mode adds. Some runtimes count those as well, and "
                "some ignore count_include_pad. The shape is right, so nothing complains.",
            .cure = "`poolfix fix` writes an average whose divisors all targets agree on, and "
                    "rescales the border where they are not PyTorch's.",
            .links = {GITHUB("pytorch/pytorch/issues/183528"),
                      GITHUB("microsoft/onnxruntime/issues/16203"),
                      GITHUB("microsoft/onnxscript/pull/754"),
                      GITHUB("apple/coremltools/pull/2844")},
        },
    [PF_CODE_FUSED_PAD] =
        {
            .title = "an optimiser merges a Pad into the pool behind it",
            .cause = "The zeros of a Pad node are data. Once merged into the pool's own pads they "
                     "are not: a MaxPool overlooks them, which shows wherever the input is "
                     "negative, and an average may stop counting them.",
            .cure = "`poolfix fix` writes the pool in a form that keeps the two nodes apart.",
            .links = {GITHUB("microsoft/onnxruntime/pull/18136"),
                      GITHUB("onnxsim/onnxsim/issues/290"), GITHUB("onnx/optimizer/pull/318")},
        },
    [PF_CODE_IGNORED_DILATION] =
        {
            .title = "a runtime ignores the dilations",
            .cause = "The runtime reads neighbouring cells where the pool skips some, so its "
                     "values and usually its shape are wrong.",
            .cure = "For a MaxPool, `poolfix fix` takes the maximum of shifted slices, which needs "
                    "no dilations.",
            .links = {GITHUB("sonos/tract/pull/2847")},
        },
    [PF_CODE_MISREAD_PADS] =
        {
            .title = "a runtime pads by other amounts",
            .cause = "The runtime uses the begin pad at both ends, or works out auto_pad in its "
                     "own way. Its windows then lie elsewhere.",
            .cure = "`poolfix fix` states the pads explicitly, in a Pad node where attributes "
                    "would be misread.",
        },
    [PF_CODE_WRONG_INDICES] =
        {
            .title = "a MaxPool's indices are numbered in another way",
            .cause = "ONNX numbers the cells of the whole tensor through, in the order that "
                     "storage_order names. Some runtimes start again in each channel or image, or "
                     "misread the order.",
            .cure = "`poolfix fix` asks for row-major indices and renumbers them, where that "
                    "helps. Otherwise use another runtime for this model.",
        },
    [PF_CODE_LARGE_PAD] =
        {
            .title = "a runtime refuses a pad as large as the kernel",
            .cause = "ONNX allows any pad, but some runtimes demand one below the kernel's size. "
                     "Dilation, pads that an exporter baked in, and a fused Pad can each break "
                     "that limit.",
            .cure = "`poolfix fix` moves the padding into a Pad node.",
            .links = {GITHUB("microsoft/onnxruntime/issues/23088"),
                      GITHUB("microsoft/onnxruntime/issues/801")},
        },
    [PF_CODE_REFUSED] =
        {
            .title = "a runtime cannot load or run a node",
            .cause =
                "The runtime lacks the operator, an element type, an attribute or an output, "
                "rejects this size, or is too old for the model's opset. The finding says which. "
                "This is an error on a target that you named, and a note on a default one.",
            .cure = "Name the runtime with `--target`, and `poolfix fix` lowers the opset or "
                    "writes the node in another way where it can. Otherwise follow the hint, add a "
                    "mend with `--rules`, or leave the runtime out.",
        },
    [PF_CODE_MISCOMPUTED] =
        {
            .title = "a runtime runs a node, and gets it wrong",
            .cause = "The runtime loads the model and raises no error, but this operator gives "
                     "other values or another shape than PyTorch did. That is an error on every "
                     "judged target that loads the model, named or not.",
            .cure = "`poolfix fix` writes the node in another way, if that harms no other target. "
                    "Otherwise the hint names the `--target` that settles it, or says why no mend "
                    "applies. `--rules` takes a mend of your own.",
        },
    [PF_CODE_CPU_FALLBACK] =
        {
            .title = "a node runs, but on the CPU",
            .cause = "The accelerator lacks the node as it is written, and its runtime hands it to "
                     "the CPU. The result is right, but data moves back and forth.",
            .cure = "`poolfix fix --target NAME` chooses a form or a mend that stays on the "
                    "device, where there is one.",
        },
    [PF_CODE_UNKNOWN_SUPPORT] =
        {
            .title = "it is not known whether a target runs a node",
            .cause = "The target's file says nothing of this operator, so poolfix cannot promise "
                     "that the model loads there.",
            .cure = "Run the model on the target, as `poolfix compare` does. In a target file of "
                    "your own, add a clause for the operator.",
        },
    [PF_CODE_TAIL] =
        {
            .title = "the model is cut into a front and a tail",
            .cause =
                "A named target cannot run this node, and no mend helps. With --tail, the node "
                "and all that depends on it go into a second model, for a CPU.",
            .cure = "Run the front on the device, and give its outputs to the tail, by name. If "
                    "no front is left, nothing is written: run the whole model on a CPU.",
        },
    [PF_CODE_LEFT_BEHIND] =
        {
            .title = "a change that was asked for costs a target",
            .cause = "`--opset`, `--max-opset`, `--strategy` or a dynamic size was asked for and "
                     "made. Some targets loaded the model before, and refuse it now.",
            .cure = "Nothing, if you do not use those targets. Name yours with `--target`, and "
                    "poolfix avoids the harm or makes it an error.",
        },
    [PF_CODE_NO_TARGET] =
        {
            .title = "no target can load the model",
            .cause = "The model's opset or IR version is beyond every version of the chosen "
                     "runtimes, so there is nothing to judge it on.",
            .cure = "Lower it with `--max-opset`, export it at an older opset, or choose other "
                    "targets.",
        },
    [PF_CODE_DEAD_CLAUSE] =
        {
            .title = "a clause of a target file can never match",
            .cause = "It names an operator or an attribute that ONNX does not have, asks for a "
                     "fact that its operator lacks, or has an empty range. What it was meant to "
                     "catch would pass in silence.",
            .cure = "Correct the file. The finding names the key, and the nearest valid name.",
        },
    [PF_CODE_INFERRED_TARGET] =
        {
            .title = "a target was not measured",
            .cause = "What poolfix knows of this target comes from its source and its documents. "
                     "Nothing was run on it.",
            .cure = "Compare the model's outputs on the device once.",
        },
    [PF_CODE_OPSET_LOWERED] =
        {
            .title = "the opset or IR version was lowered",
            .cause =
                "`--max-opset` asked for it, or a named target cannot load the model as it was.",
            .cure = "Nothing is wrong.",
        },
    [PF_CODE_NEWER_OPSET] =
        {
            .title = "the model is newer than poolfix",
            .cause = "The opset or IR version is newer than the schemas that poolfix was built "
                     "from. Operators are read as in the newest opset that it knows, so no rewrite "
                     "counts as proved.",
            .cure = "Update poolfix, or export the model at an older opset.",
        },
    [PF_CODE_MENDED] =
        {
            .title = "a node was written with other operators",
            .cause = "The opset or a named target lacks the operator, or some target gets it "
                     "wrong. Such a mend is tested, and not proved. The finding says if it came "
                     "from `--rules`.",
            .cure = "Nothing is wrong.",
        },
    [PF_CODE_LOST_DIVISOR] =
        {
            .title = "the exporter dropped divisor_override",
            .cause = "AveragePool has no such attribute. The exporter wrote an ordinary average, "
                     "and the divisor survives only in the node's metadata. Every runtime computes "
                     "the wrong values.",
            .cure = "`poolfix fix` rescales the average to the divisor that the metadata names.",
            .links = {GITHUB("pytorch/pytorch/issues/105349")},
        },
    [PF_CODE_BAKED_POOL] =
        {
            .title = "the exporter fitted a pool to the size that it traced",
            .cause =
                "Some exporters replace ceil_mode by end pads, or an adaptive pool by a fixed "
                "kernel. The result can be wrong at other sizes, and sometimes at the traced one. "
                "Where the file does not settle what was meant, it is an error until you do.",
            .cure = "`poolfix fix` restores the pool where the file settles it. Otherwise compare "
                    "the finding with the PyTorch code, and add what its hint names: `--guess`, "
                    "`--traced-shape` or `--keep`.",
            .links = {GITHUB("pytorch/pytorch/pull/87892")},
        },
    [PF_CODE_STALE_SIZE] =
        {
            .title = "a pool was fixed for another input size",
            .cause = "poolfix rewrote this pool for a static size, and the input's size has been "
                     "edited since. The pads or the rescale no longer fit.",
            .cure = "`poolfix fix` writes the pool again from its record. `poolfix reshape` "
                    "changes the size and the pools in one step.",
        },
    [PF_CODE_ATEN_POOL] =
        {
            .title = "an adaptive pool is an ATen operator",
            .cause = "ONNX has no adaptive pool. Where the output size does not divide the "
                     "input's, the TorchScript exporter can only write PyTorch's own operator, "
                     "which runtimes do not have.",
            .cure = "`poolfix fix` writes the same windows with standard operators.",
            .links = {GITHUB("pytorch/pytorch/issues/42653"),
                      GITHUB("pytorch/pytorch/issues/64806"),
                      GITHUB("pytorch/pytorch/issues/74034")},
        },
    [PF_CODE_BULKY_POOL] =
        {
            .title = "an adaptive pool takes many nodes",
            .cause = "The exporter wrote the pool out as a long chain of gathers and sums. That is "
                     "right, but large and slow.",
            .cure = "`poolfix fix` writes it with fewer nodes.",
        },
    [PF_CODE_DECLARED_SHAPE] =
        {
            .title = "a tensor is declared with a shape that it does not have",
            .cause = "Below opset 22, ONNX's shape inference keeps a window that PyTorch drops, "
                     "and exporters store its result in the file. Runtimes that trust the "
                     "declaration warn or fail.",
            .cure =
                "`poolfix fix` corrects the declarations behind each pool, graph outputs included. "
                "For a named target that needs them, it also declares the static shapes that are "
                "left out.",
            .links = {GITHUB("pytorch/pytorch/issues/71549"), GITHUB("onnx/onnx/pull/5741")},
        },
    [PF_CODE_NODE_ORDER] =
        {
            .title = "the nodes are out of order",
            .cause = "ONNX wants each node after those that it reads from. Some tools, such as a "
                     "converter to float16, add nodes at the end. One runtime sorts them as it "
                     "loads, and most others refuse the model.",
            .cure = "`poolfix fix` sorts them.",
        },
    [PF_CODE_RUINED_SCALE] =
        {
            .title = "a quantization scale is not finite",
            .cause = "The quantizer met an infinity while it calibrated, as in a Pad of minus "
                     "infinity. poolfix 0.1 wrote those for dilated max pools, and still may for a "
                     "device or with `--strategy pad`. Every value that passes the node is lost.",
            .cure = "Run `poolfix fix` on the original export and quantize the result, or quantize "
                    "first. Leave a Pad of the model's own out of quantization.",
        },
    [PF_CODE_TRAINING_MODE] =
        {
            .title = "a Dropout or BatchNorm trains in the file",
            .cause = "The module was exported in training mode. A Dropout then drops random cells "
                     "in each run, and a BatchNorm goes by the statistics of each batch. A runtime "
                     "either does the same, ignores the mode or refuses the node.",
            .cure = "Call `.eval()` on the module and export it again. `F.dropout` needs "
                    "`training=self.training` too. If the node is meant to train, as for Monte "
                    "Carlo dropout, name it with `--keep NODE`.",
        },
    [PF_CODE_CEIL_MODE] =
        {
            .title = "the pool is right on the targets, but not portable",
            .cause = "Some back ends, such as those for phones and accelerators, refuse ceil_mode "
                     "or uneven pads.",
            .cure = "`poolfix fix` removes ceil_mode where that adds no node. `--strategy pad` "
                    "always removes it.",
        },
    [PF_CODE_UNREADABLE_POOL] =
        {
            .title = "a pool was not checked",
            .cause = "The node is valid ONNX, but poolfix cannot tell its windows: it pools more "
                     "than three axes, has both pads and auto_pad, or takes attributes from a call "
                     "that does not give them.",
            .cure = "Compare this pool with PyTorch on the runtime itself. `poolfix fix` leaves it "
                    "as it is.",
        },
    [PF_CODE_TARGET_LEFT_OUT] =
        {
            .title = "some versions of a target cannot load the model",
            .cause = "The model's opset or IR version is newer than they are, so they were not "
                     "judged, and exit 0 says nothing of them.",
            .cure = "If they matter, name one, as in `--target NAME@VERSION`, and `poolfix fix` "
                    "lowers the model for it.",
        },
    [PF_CODE_OTHER_RUNTIMES] =
        {
            .title = "runtimes outside the targets will fail",
            .cause = "The opset19 strategy aims at recent releases of one runtime. The finding "
                     "names the other known runtimes that will refuse or misread the result.",
            .cure = "Add those that matter with `--target`, or use the default strategy.",
        },
    [PF_CODE_MISSING_DATA] =
        {
            .title = "an external data file is missing",
            .cause = "The model keeps its weights in a file that is not where it says. Its graph "
                     "can be checked, and fixed within its folder, but the model cannot run.",
            .cure = "Put the data file beside the model, under the name in the finding.",
        },
    [PF_CODE_OPSET_RAISED] =
        {
            .title = "the model is raised to a newer opset",
            .cause = "`--opset`, the opset19 strategy or a named target needs it. Operators whose "
                     "meaning "
                     "changed on the way are rewritten. `poolfix verify` raises the original in "
                     "the same way before it compares.",
            .cure = "None is needed. Make sure that your runtime loads the new opset.",
        },
    [PF_CODE_OPSET_REFUSED] =
        {
            .title = "the model cannot be raised or lowered to that opset",
            .cause = "The node that the finding names has no exact equal at that opset, or its "
                     "equal depends on a type or a shape that is unknown. Nothing is written.",
            .cure = "Export at that opset, or choose one that has the node. For lowering, "
                    "`--rules` takes a mend of your own.",
        },
    [PF_CODE_BAKED_SIZE] =
        {
            .title = "a constant holds the size at which the model was traced",
            .cause = "The tracer turned a size into a number, in a Reshape, a Resize or the like. "
                     "The model then fails, or is silently wrong, at another input size. In a "
                     "dynamic model, a number that is likely such a size is an error too.",
            .cure =
                "`poolfix reshape` repairs what the file settles. For the rest, add what the hint "
                "names: `--guess` treats the number as a size, `--traced-shape` gives a dynamic "
                "model's shape at the export, and `--keep NODE` treats the number as a literal.",
        },
    [PF_CODE_LEAKED_SIZE] =
        {
            .title = "a pool's wrongly declared shape has got into a constant",
            .cause = "The exporter believed in a window that PyTorch drops, and computed a later "
                     "constant from that shape. Once the pool is right, the constant is wrong.",
            .cure = "`poolfix fix` repairs the constant along with the pool. Where the file does "
                    "not settle it, both stay until you add what the hint names.",
        },
    [PF_CODE_UNFIT_SIZE] =
        {
            .title = "the network does not run at every size",
            .cause =
                "A node needs its operands to agree, as where a skip connection meets an upsampled "
                "tensor, or needs an input as large as its window. As an error, the model's size "
                "or the new one breaks that. As a warning, some sizes of a dynamic axis will.",
            .cure =
                "Choose a size that fits, mostly a multiple of the network's stride. If PyTorch "
                "runs at that size, the exporter dropped a Pad, Slice or Resize that did nothing "
                "at the traced one: export at an odd size, and reshape that file.",
        },
    [PF_CODE_RAN_RIGHT] =
        {
            .title = "the fixed model was run, and agreed",
            .cause = "`--run` or `--runner` ran the file that was written. It gave the reference's "
                     "outputs, also on a sample that the search had not used.",
            .cure = "None is needed. With `--learn`, the next model needs no device.",
        },
    [PF_CODE_UNREPAIRED] =
        {
            .title = "no rewrite made the model run right",
            .cause = "The runtime refuses or miscomputes a node in every way that poolfix can "
                     "write it, or the budget of runs is spent.",
            .cure = "Send the small model to the vendor, add a mend of your own with `--rules`, "
                    "or export the model without this node.",
        },
    [PF_CODE_OVERFLOW] =
        {
            .title = "a value does not fit into float16",
            .cause = "The device computes in float16, a tensor passes 65,504, and no mend "
                     "avoids it.",
            .cure = "Scale the model's weights down, or have the device run this part in float32.",
        },
    [PF_CODE_ROUNDING] =
        {
            .title = "rounding adds up beyond the tolerance",
            .cause = "No node is wrong by itself. Each adds a little to the error, which in the "
                     "end is larger than the tolerance.",
            .cure = "Allow the error with `--tolerance`, or have the device compute in more bits.",
        },
    [PF_CODE_NO_REFERENCE] =
        {
            .title = "there is nothing to hold a run against",
            .cause = "Nothing that can serve as a reference runs the model, or it has random "
                     "nodes, or the export has lost what PyTorch computed.",
            .cure = "Give inputs and PyTorch's outputs with `--data`, in two files.",
        },
    [PF_CODE_PROOF_FAILED] =
        {
            .title = "a rewrite was dropped because its proof failed",
            .cause = "Before it writes new nodes, poolfix checks them against PyTorch's "
                     "definition. These differed, or were beyond the proof's limits, so the next "
                     "best form was tried.",
            .cure = "The output is safe, though the pool may be unfixed. If the finding names a "
                    "cell that differs, that is a fault in poolfix and worth reporting.",
        },
    [PF_CODE_VERIFIED] =
        {
            .title = "a rewritten pool computes what PyTorch did",
            .cause = "`poolfix verify` ran the new nodes under ONNX's rules and found PyTorch's "
                     "windows and divisors. The line `proof` says for which sizes.",
            .cure = "None is needed. `poolfix check` says whether each runtime follows ONNX's "
                    "rules on those nodes.",
        },
    [PF_CODE_UNCHANGED_POOL] =
        {
            .title = "a pool is the same in both models",
            .cause = "`poolfix verify` found nothing to prove here. It warns if the pool, run "
                     "under ONNX's rules, is not what PyTorch computed.",
            .cure = "`poolfix check` says whether any of your targets gets the pool wrong.",
        },
    [PF_CODE_POOL_DIFFERS] =
        {
            .title = "a rewritten pool does not compute what PyTorch did",
            .cause = "`poolfix verify` found an input size at which the new nodes give another "
                     "shape, read other cells or weigh them otherwise. The finding names that size "
                     "and the cell.",
            .cure = "Do not deploy the fixed model. Run `poolfix fix` on the original; `poolfix "
                    "explain` draws the windows that a fix must have.",
        },
    [PF_CODE_OTHER_CHANGE] =
        {
            .title = "something has changed that poolfix would not change",
            .cause = "`poolfix verify` found another weight, node, input, output or field. It does "
                     "not judge whether the result is still the same. A change that can affect no "
                     "result is only a warning.",
            .cure =
                "Make sure that the two files belong together, and give `verify` the options and "
                "rules that `fix` or `reshape` had. Verify first, and run optimisers afterwards.",
        },
    [PF_CODE_UNVERIFIABLE] =
        {
            .title = "verify cannot judge the fixed model",
            .cause = "The new nodes use an operator that the proof cannot follow, the opset has "
                     "changed in a way that it cannot retrace, or a weight cannot be read. The fix "
                     "may be right or wrong.",
            .cure = "Compare the outputs with PyTorch's on a runtime, or fix the original with "
                    "`poolfix fix`.",
        },
};

const pf_guide *pf_guide_for(pf_code code)
{
    return &guides[code];
}
