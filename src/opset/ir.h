/* What each IR version can hold. */
#ifndef POOLFIX_OPSET_IR_H
#define POOLFIX_OPSET_IR_H

#include "opset/conversion.h"

/* Whether it can hold the model's local functions as they are. */
bool pf_ir_holds_functions(const Onnx__ModelProto *model, int64_t ir_version);
bool pf_ir_holds_metadata(int64_t ir_version);

/* Refuses each tensor of a type that the conversion's IR version lacks. */
void pf_ir_check_types(pf_conversion *job);

/* Drops the annotations that the model's IR version cannot hold. No result depends on them. */
void pf_ir_drop_annotations(const pf_graph *graph);

#endif
