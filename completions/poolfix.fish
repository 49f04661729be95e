# fish completion for poolfix

set -l first 'not __fish_seen_subcommand_from fix check reshape verify explain targets probe learn compare'
set -l writes '__fish_seen_subcommand_from fix reshape'
set -l compare '__fish_seen_subcommand_from compare'
set -l batches "$writes check"
set -l reports "$batches verify"

complete -c poolfix -n $first -f -a fix -d 'Rewrite pools to compute what PyTorch did'
complete -c poolfix -n $first -f -a check -d 'Report which targets get the pools wrong'
complete -c poolfix -n $first -f -a reshape -d 'Change the input size'
complete -c poolfix -n $first -f -a verify -d 'Prove a fixed model against its original'
complete -c poolfix -n $first -f -a explain -d 'Draw a pool, or describe a finding'
complete -c poolfix -n $first -f -a targets -d 'List the known runtimes'
complete -c poolfix -n $first -f -a probe -d 'Write a kit of models to run on a device'
complete -c poolfix -n $first -f -a learn -d 'Make a target file from the answers to a kit'
complete -c poolfix -n $first -f -a compare -d 'Run a model on real runtimes'

complete -c poolfix -n "$writes learn" -s o -l output -r -d 'Write to this file'
complete -c poolfix -n $writes -l out-dir -x -a '(__fish_complete_directories)' -d 'Write into this folder'
complete -c poolfix -n $writes -l in-place -d 'Replace each model that needs a change'
complete -c poolfix -n $writes -l dry-run -d 'Write nothing'
complete -c poolfix -n $writes -l replace-data -d 'Replace a stale data file'
complete -c poolfix -n $writes -l relative-to -x -a '(__fish_complete_directories)' -d 'Mirror the paths below this folder'
complete -c poolfix -n $reports -l strategy -x -a 'auto pad opset19' -d 'How pools are rewritten'
complete -c poolfix -n $reports -l opset -x -a '19 20 21 22' -d 'Raise the model to this opset'
complete -c poolfix -n $reports -l max-opset -x -a '11 13 17 18' -d 'Lower the model to this opset'
complete -c poolfix -n $reports -l any-size -d 'Use only forms that hold at any size'

complete -c poolfix -n "$reports explain targets" -l target -x -a 'onnxruntime openvino opencv tvm all' -d 'Runtimes to be right on'
complete -c poolfix -n "$reports explain" -l guess -d 'Act on likely faults'
complete -c poolfix -n '__fish_seen_subcommand_from reshape check verify compare' -l input-shape -x -d 'A new shape for an input'
complete -c poolfix -n $reports -l traced-shape -x -d 'The shape at which an input was traced'
complete -c poolfix -n $reports -l resample -x -a 'bicubic antialias bilinear' -d 'How position tables are resized'
complete -c poolfix -n $reports -l keep -x -d 'Take the constants of a node literally'

complete -c poolfix -n $batches -l files-from -r -d 'Read more paths from a file'
complete -c poolfix -n $batches -s 0 -l null -d 'Those paths end in NUL'
complete -c poolfix -n $batches -s j -l jobs -x -d 'Models to work on at once'

complete -c poolfix -n "$compare learn" -l tolerance -x -d 'The error that is allowed'
complete -c poolfix -n $compare -l data -r -d 'Inputs and the right outputs'
complete -c poolfix -n $compare -l runtime -x -a 'onnxruntime openvino opencv tvm' -d 'A runtime to run on'
complete -c poolfix -n $compare -l timeout -x -d 'Seconds for one run'
complete -c poolfix -n $compare -l save -x -a '(__fish_complete_directories)' -d 'Write a small model for each fault'
complete -c poolfix -n $compare -l no-locate -d 'Do not search for the first wrong node'
complete -c poolfix -n $compare -l format -x -a 'text json' -d 'Format of the report'

complete -c poolfix -n $reports -l fail-on -x -a 'note warning error' -d 'Lowest level that exits 1'
complete -c poolfix -n "$reports targets" -l format -x -a 'text json sarif' -d 'Format of the report'
complete -c poolfix -n "$reports compare" -s q -l quiet -d 'Print only the errors that remain'
complete -c poolfix -n "not $compare" -l color -x -a 'auto always never' -d 'Colour the report'
complete -c poolfix -s h -l help -d 'Show the help'
complete -c poolfix -s V -l version -d 'Show the version'
