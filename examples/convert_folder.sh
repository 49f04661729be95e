#!/bin/sh
# Fixes every model under SOURCE into the same place under DESTINATION, and keeps a JSON report.
#
#     convert_folder.sh SOURCE DESTINATION [OPTION...]
#
# Options go to `poolfix fix`, such as `--target openvino`. A file that cannot be read does not stop
# the others. The exit status is poolfix's.
set -u

if [ $# -lt 2 ]; then
    echo "usage: $0 SOURCE DESTINATION [OPTION...]" >&2
    exit 2
fi
source=$1
destination=$2
shift 2
report=$destination/poolfix.json

mkdir -p -- "$destination" || exit 2
poolfix fix --out-dir "$destination" --format json "$@" -- "$source" >"$report"
status=$?

case $status in
0) echo "Every model is in $destination, and no error remains." ;;
1) echo "Some errors could not be fixed: see \"findings\" in $report." >&2 ;;
*) echo "Some files were not converted: see \"failures\" in $report." >&2 ;;
esac
exit $status
