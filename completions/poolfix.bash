# bash completion for poolfix

_poolfix_flags() {
    local common='--color --help --version'
    local reports="$common --target --guess --format --quiet --fail-on --keep --strategy --any-size"
    reports+=" --verbose --opset --max-opset --traced-shape --resample --rules"
    local batches="$reports --files-from --null --jobs"
    local writes="$batches --output --out-dir --in-place --dry-run --relative-to --replace-data"
    writes+=" --tail"
    case $1 in
    fix) echo "$writes --run --runner --timeout --data --learn --save --budget --tolerance" ;;
    check) echo "$batches --input-shape" ;;
    reshape) echo "$writes --input-shape" ;;
    verify) echo "$reports --input-shape" ;;
    explain) echo "$common --target --rules --guess --format" ;;
    targets) echo "$common --format --target --rules" ;;
    probe) echo "$common --run --runner --timeout --output --operators-of --tolerance" ;;
    learn) echo "$common --output --tolerance" ;;
    compare)
        echo --help --version --data --runtime --input-shape --tolerance --timeout --save \
            --runner --no-locate --format --quiet
        ;;
    *) echo "$common" ;;
    esac
}

_poolfix() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local commands='fix check reshape verify explain targets probe learn compare'
    local command='' word words prefix=''

    # bash makes three words of --flag=value.
    if [[ $current == = ]]; then
        current=''
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ -z $command && " $commands " == *" $word "* ]]; then
            command=$word
        fi
    done

    # With no words, bash goes on to file names.
    case $previous in
    --strategy) words='auto pad opset19' ;;
    --opset) words='19 20 21 22' ;;
    --max-opset) words='11 13 17 18' ;;
    --resample) words='bicubic antialias bilinear continue auto' ;;
    --fail-on) words='note warning error' ;;
    --format) [[ $command == compare ]] && words='text json' || words='text json sarif' ;;
    --run | --runtime) words='onnxruntime openvino opencv tvm rknn qnn ncnn litert' ;;
    --color) words='auto always never' ;;
    --target)
        words='onnxruntime openvino opencv tvm all'
        prefix=${current%"${current##*,}"}
        current=${current##*,}
        ;;
    -o | --output | --out-dir | --tail | --rules | --relative-to | --files-from | --runner) words='' ;;
    *)
        if [[ $current == -* ]]; then
            words=$(_poolfix_flags "$command")
        elif [[ -z $command ]]; then
            words=$commands
        fi
        ;;
    esac
    # shellcheck disable=SC2207  # none of the words has a blank
    COMPREPLY=($(compgen -P "$prefix" -W "$words" -- "$current"))
}

complete -o default -F _poolfix poolfix
