#compdef poolfix

local models='_files -g "(#i)*.onnx(|.gz)"'
local runtimes='(onnxruntime openvino opencv tvm rknn qnn ncnn litert)'
local -a actions common analysis format reports batches writes shape tolerance device search repair comparison

actions=(
  'fix:rewrite pools so that every target computes what PyTorch did'
  'check:report which targets get the pools wrong'
  'reshape:change the input size'
  'verify:prove a fixed model against its original'
  'explain:draw the windows of a pool, or describe a finding or an operator'
  'targets:list the known runtimes'
  'probe:write a kit of models to run on a device'
  'learn:make a target file from the answers to a kit'
  'compare:run a model on real runtimes'
)
common=(
  '--color=-[colour the report]::when:(auto always never)'
  {-h,--help}'[show the help]'
  {-V,--version}'[show the version]'
)
analysis=(
  '*--target=[runtimes to be right on]:runtimes:_sequence compadd - onnxruntime openvino opencv tvm all'
  '*--rules=[your own mends and quirks]:file or folder:_files'
  '--guess[act on likely faults]'
)
format=('--format=[format of the report]:format:(text json sarif)')
reports=(
  $common $analysis $format
  {-q,--quiet}'[print only the errors that remain]'
  {-v,--verbose}'[print notes too, and every finding by itself]'
  '--fail-on=[lowest level that exits 1]:level:(note warning error)'
  '--strategy=[how pools are rewritten]:strategy:(auto pad opset19)'
  '--any-size[use only forms that hold at any size]'
  '--opset=[raise the model to this opset]:opset:(19 20 21 22)'
  '--max-opset=[lower the model to this opset]:opset:(11 13 17 18)'
  '*--traced-shape=[the shape at which an input was traced]:shape: '
  '--resample=[how position tables are resized]:way:(bicubic antialias bilinear continue auto)'
  '*--keep=[take the constants of a node literally]:node: '
)
batches=(
  $reports
  '--files-from=[read more paths from a file]:list:_files'
  {-0,--null}'[those paths end in NUL]'
  {-j+,--jobs=}'[models to work on at once]:count: '
  "*:model:$models"
)
writes=(
  $batches
  {-o+,--output=}'[write to this file]:file:_files'
  '--out-dir=[write into this folder]:folder:_files -/'
  '--in-place[replace each model that needs a change]'
  '--dry-run[write nothing]'
  '--tail=[cut off what the targets cannot run]:file:_files'
  '--replace-data[replace a stale data file]'
  '--relative-to=[mirror the paths below this folder]:folder:_files -/'
)
shape=('*--input-shape=[a new shape for an input]:shape: ')
tolerance=('--tolerance=[the error that is allowed]:number: ')
device=(
  "--run=[the runtime to run on]:runtime:$runtimes"
  '--runner=[a command that runs a model on a device]:command:_cmdstring'
  '--timeout=[seconds for one run]:seconds: '
)
search=(
  '*--data=[inputs and the right outputs]:file:_files -g "*.npz"'
  '--save=[write a small model for each fault]:folder:_files -/'
)
repair=(
  $device $search $tolerance
  '--learn=[keep what the runs show in this target file]:file:_files -g "*.json"'
  '--budget=[stop after so many runs]:count: '
)
comparison=(
  $common[2,-1] $shape $tolerance $device[2,-1] $search
  "*--runtime=[a runtime to run on]:runtime:$runtimes"
  '--no-locate[do not search for the first wrong node]'
  '--format=[format of the report]:format:(text json)'
  {-q,--quiet}'[print no progress]'
)

if (( CURRENT == 2 )); then
  if [[ $PREFIX == -* ]]; then
    _arguments $common
  else
    _describe command actions
  fi
  return
fi

shift words
(( CURRENT-- ))
case $words[1] in
  fix) _arguments -s $writes $repair ;;
  check) _arguments -s $batches $shape ;;
  reshape) _arguments -s $writes $shape ;;
  verify) _arguments -s $reports $shape "1:original:$models" "2:fixed:$models" ;;
  explain) _arguments -s $common $analysis $format "1:model, code or operator:$models" '2:node: ' ;;
  targets) _arguments -s $common $format $analysis[1,2] ;;
  probe)
    _arguments -s $common $device $tolerance {-o+,--output=}'[the target file]:file:_files' \
      '*--operators-of=[measure only what this model needs]:model:_files' '1:kit:_files -/'
    ;;
  learn) _arguments -s $common $tolerance {-o+,--output=}'[the target file]:file:_files' '1:kit:_files -/' ;;
  compare) _arguments -s $comparison "1:model:$models" ;;
esac
