#!/bin/sh
# A CI step that fails when a runtime would misread a model. It prints the findings for the log, and
# writes them as SARIF for a code-scanning service.
#
#     ci_gate.sh REPORT.sarif PATH... [OPTION...]
#
# Options go to `poolfix check`, such as `--target onnxruntime@1.20 --fail-on warning`. Run it from
# the root of the repository, so that the report's paths are relative to that.
set -u

if [ $# -lt 2 ]; then
    echo "usage: $0 REPORT.sarif PATH... [OPTION...]" >&2
    exit 2
fi
report=$1
shift

# The report comes first, since it matters most when the gate fails.
poolfix check --format sarif "$@" >"$report"
[ -s "$report" ] || exit 2
exec poolfix check "$@"
