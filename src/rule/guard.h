/* The "when" of a rule: a closed set of tests on what the pattern has bound. */
#ifndef POOLFIX_RULE_GUARD_H
#define POOLFIX_RULE_GUARD_H

#include "rule/binding.h"

pf_rule_guard pf_parse_guard(pf_scanner *scanner, const pf_rule_case *one);

/* False too if the model does not settle it. */
bool pf_rule_guard_holds(const pf_rule_guard *guard, const pf_bindings *bound);

/* Whether two attributes have one value. Either may be NULL, for one that is absent. */
bool pf_same_attribute_value(const Onnx__AttributeProto *left, const Onnx__AttributeProto *right,
                             pf_arena *arena);

#endif
