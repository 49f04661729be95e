poolfix(1)

# NAME

poolfix - make every runtime compute what PyTorch computed for an ONNX model

# SYNOPSIS

*poolfix fix* _PATH_... (*-o* _FILE_ | *--out-dir* _DIR_ | *--in-place* | *--dry-run*)

*poolfix check* _PATH_...

*poolfix reshape* _MODEL_ *--input-shape* _NAME_:_DIMS_... *-o* _FILE_

*poolfix verify* _ORIGINAL_ _FIXED_

*poolfix explain* (_MODEL_ [_NODE_] | _CODE_ | _OPERATOR_)

*poolfix targets*

*poolfix probe* _KIT_ [*--run* _NAME_ | *--runner* _COMMAND_] [*-o* _FILE.json_]

*poolfix learn* _KIT_ *-o* _FILE_

*poolfix compare* _MODEL_ [_OPTION_...]

# DESCRIPTION

Runtimes disagree on pooling and miscompute other operators, exporters bake in
the traced size, and old runtimes and devices refuse new opsets. poolfix
predicts what each target makes of a model, and writes one file that is right on
them, or says why not. Weights are untouched, unless a mend folds them into a
constant or *--guess* resizes a position table. A model that needs no change
comes out byte for byte.

_PATH_ is a model, a folder, or *-* for standard input. A folder is searched for
\*.onnx and \*.onnx.gz in any letter case, without following links to folders.
gzip input is recognised by its contents. Options may stand before or after
paths.

A finding has one of three levels. An _error_ is a wrong or likely wrong result
on any judged target, or a refusal by one that was named; its hint is the next
step. A _warning_ tells of a guess, a target that is left behind, or a node that
a named target leaves to the CPU or is not known to run. A _note_ is
information, such as a refusal by a default target, a fault that it only
sometimes has and that no mend avoids, or a node on the CPU of _rknn_.

A text report ends with a verdict for each model and target: _right_, _fixed_,
_fails_, _not known_, or after *--run* _ran right_. A cell with versions lists the releases that do not fail.

# COMMANDS

*fix*
	Rewrite a model so that every target computes what PyTorch did: rewrite pools,
	mend other operators, repair baked sizes, change the opset for a named target,
	sort the nodes and correct declared shapes. A pool's rewrite is proved before
	it is applied, and the rest is tested. The output is written even if an error
	remains, unless a change of opset or size was refused.

*check*
	Report which targets get a model wrong, and what *fix* with the same options
	would do. It needs no external data files.

*reshape*
	Change a model's input size, repair the constants into which the old size
	was baked, and fix the pools. If a constant cannot be repaired, name it and
	write nothing.

*verify*
	Prove that the pools of _FIXED_ compute what those of _ORIGINAL_ meant, and
	that all else, weights included, is unchanged. Mends, repairs and a change of
	opset are repeated and not proved, so give it the options that *fix* had.

*explain*
	Draw the windows of one pool of _MODEL_, or of all. Given a finding's _CODE_,
	describe its cause and cure. With no argument, describe every code. Given an
	_OPERATOR_ such as Resize, tell what each release of each runtime makes of it:
	element types, quirks with an example, and whether *fix* mends that. The word
	*operators* gives a table of all. Both take *--target* and *--format json*.

*targets*
	List the known runtimes, their versions and their quirks.

*probe*
	Write small models and their inputs into the folder _KIT_, with a script
	that runs them. Run each on a device, and save its outputs beside it as
	output\_0.npy, output\_1.npy. A case without them counts as refused.
	With *--run* or *--runner*, poolfix runs the cases that are still open, and
	puts the reason for each refusal into refused.txt. With *-o* it then measures
	every operator, and writes the target file. The same command resumes.

*learn*
	Make a target file for *--target* from the outputs in _KIT_, and print what
	the device gets wrong.

*compare*
	Run a model on real runtimes, and name the first node that goes wrong. It
	needs the Python module, and has options of its own, which
	*poolfix compare --help* lists.

# OPTIONS

## Where the result goes

*fix* and *reshape* take exactly one of the first four.

*-o*, *--output* _FILE_
	Write one model to _FILE_. A name that ends in .gz is compressed. With *-*
	the model goes to standard output, unless that is a terminal, and the report
	goes to standard error. For *learn* and *probe*, _FILE_ is the path of the target file.

*--out-dir* _DIR_
	Write into _DIR_. A folder's tree is mirrored, a single file keeps its name,
	and models that need no change are copied. Two inputs that would share an
	output are refused before any work. _DIR_ itself is never searched as part
	of a folder above it.

*--in-place*
	Replace each model that needs a change. The file keeps its mode, and reaches
	the disk before it takes the old one's name.

*--dry-run*
	Report what would be done, and write nothing.

*--tail* _FILE_
	Write only the largest front part that the named targets run, and the rest
	to _FILE_, for a CPU. The tail reads the front's outputs by name, and gives
	the model's. Both are written, or neither. With *--out-dir* it names a second
	folder.

*--replace-data*
	Replace an external data file beside the output that has other contents, as
	an earlier run on older weights leaves one. A file that another model in that
	folder uses is never replaced.

*--relative-to* _DIR_
	With *--out-dir*, give each output the path that its input has below _DIR_.

## What is done

*--strategy* auto|pad|opset19
	_auto_, the default, makes the least change that is right on the targets.
	_pad_ turns every ceil_mode pool into a Pad and an unpadded floor-mode pool.
	_opset19_ raises the model to opset 19, and uses pool attributes wherever
	they can be right.

*--target* _LIST_
	Runtimes, separated by commas. A bare name such as _openvino_ means all of
	its known versions that load the model's opset, _onnxruntime@1.20_ means one,
	and _onnxruntime@1.26+_ a range. The default is onnxruntime, openvino from
	2024.3, opencv from 4.8, and tvm. _all_ adds their older versions, and ncnn,
	mnn, tract and iree. *poolfix targets* lists the others, and _FILE.json_ is a
	target of your own. A wrong result is mended on any target. One that is named
	also gets the opset and the mends that it needs to load the model.

*--any-size*
	Use only forms that hold at any input size, even in a static model.

*--rules* _PATH_
	Use your own mends and quirks: a _.mend_ or _.quirk_ file, or a folder of
	them. A mend is tried on its examples first, and a mistake in a file is
	exit status 2. Give *verify* the same rules as *fix*. Repeatable.

*--opset* _N_
	Raise the model to opset _N_, from 19 to 22, if it is lower.

*--max-opset* _N_
	Lower the model to opset _N_, from 11 up, and to that opset's IR version. If
	a node cannot be lowered exactly, name it and write nothing.

*--guess*
	Act on likely faults that the file alone does not settle. Each guess is
	listed.

*--input-shape* _NAME_:_DIMS_
	A new shape for an input, for *reshape*, *check* and *verify*, such as
	_image:1,3,H,W_. A number pins an axis; a name, -1 or ? makes it dynamic.
	The name may be left out when there is one input. Repeat it for more inputs.

*--traced-shape* _NAME_:_DIMS_
	The shape at which an input was traced, where the file no longer says so.
	With *--guess* it lets *fix* repair the sizes baked into a dynamic model.

*--resample* bicubic|antialias|bilinear|continue|auto
	How *--guess* resizes a position table. The first three interpolate it,
	and _continue_ extends sinusoids by their rule. The default, _auto_, takes
	the likelier of _bicubic_ and _continue_ for each table.

*--keep* _NODE_
	Take the constants of _NODE_ literally, not as baked sizes, or let a Dropout
	or BatchNorm train. Repeatable.

*--tolerance* _X_
	For *learn* and *probe*: a cell is right within about _X_ times one more than its magnitude.
	The default is 0.001; take 0.01 for a device that computes in float16, and
	0.1 for one that computes in 8 bits. For *fix --run* it is that of *compare*.

## Running on a device

These need the Python module. With *--run* or *--runner*, *fix* takes one model,
and rewrites it until it runs right there: status 0 means that the file which was
written has run and agreed. *probe* runs its kit.

*--run* _NAME_[=_PYTHON_]
	Run on *onnxruntime*, *openvino*, *opencv*, *tvm*, *rknn*, *qnn*, *ncnn* or
	*litert*. _PYTHON_ is the interpreter that has it, if poolfix's own does not.

*--runner* _COMMAND_
	Run on any device. _COMMAND_ is split as a shell would split it, and started
	without one, in the current folder. It gets one more argument: a new folder
	with model.onnx, input\_0.npy, input\_1.npy and so on. It saves output\_0.npy
	and so on there. A status other than 0, a missing or damaged output and a
	timeout are refusals. *compare* takes it too.

*--timeout* _SECONDS_
	The time for one run, with any conversion. The default is 300.

*--data* _FILE.npz_
	Inputs and PyTorch's outputs, by name, as for *compare*. Without them the
	reference is the model itself, with only proved rewrites. Repeatable.

*--learn* _FILE.json_
	Write or extend a target file, with which *--target* repairs the same faults
	in other models. It is also written after an interrupt.

*--operators-of* _MODEL_
	*probe* measures only the operators that this model has, or that mends would
	write for it. Repeatable.

*--budget* _N_
	Stop after _N_ runs. The default is 400.

*--save* _DIR_
	Put a small model of a fault that stays here, and not beside the output.

## Batches

*--files-from* _FILE_
	Read more paths from _FILE_, one a line, or from standard input for *-*.
	Lists saved on Windows work.

*-0*, *--null*
	The paths of *--files-from* end in NUL, and are taken exactly as they are.

*-j*, *--jobs* _N_
	Work on _N_ models at once. The default is the number of cores. The report
	has the same order for any _N_.

## Reports

*--fail-on* note|warning|error
	The lowest level that makes the command exit 1. The default is _error_.

*--format* text|json|sarif
	The format of the report. *targets* takes _text_ and _json_.

*-q*, *--quiet*
	Print only the errors that remain, and no progress bar.

*-v*, *--verbose*
	Print notes too, and every finding by itself. Without it, findings of one
	kind are told once, and a batch shows the gravest kinds that fit on a screen.

*--color* auto|always|never
	Colour the report. The default, _auto_, colours on a terminal. Without a
	value it means _always_.

*-h*, *--help*
	Show the help, for one command if one is given.

*-V*, *--version*
	Show the version.

# EXIT STATUS

*0*
	Nothing is wrong, or all of it was fixed. The model gives PyTorch's outputs on
	every judged target that loads it, at any size that it declares. A named
	target also loads it, unless a warning says that this is not known. That
	excepts what the file cannot show, a wrong guess under *--guess*, and a
	runtime's fault that poolfix does not know. *compare* tests the model itself.

*1*
	An error was found or remains, or a finding of the level of *--fail-on*; or
	*verify* or *reshape* says no.

*2*
	Bad usage, unreadable input or a failed write. One bad file does not stop a
	batch.

# ENVIRONMENT

*NO_COLOR*
	If it is set and not empty, _auto_ does not colour.

*TMPDIR*
	Where gzip input and pipes are unpacked. The default is /tmp.

# FILES

An output is written beside its place and then renamed. A full disk, Ctrl-C or a
kill leaves the old file or the new one, whole. A device or a pipe is written
to, never replaced.

When the output is in another folder, the model's external data files are copied
there. A different file of the same name is overwritten only with
*--replace-data*.

# EXAMPLES

See what is wrong, fix it, and prove the result:

```
poolfix check model.onnx
poolfix fix model.onnx -o fixed.onnx
poolfix verify model.onnx fixed.onnx
```

Fix a tree of models for two runtimes:

```
poolfix fix models/ --out-dir fixed/ --target onnxruntime@1.20,openvino
```

Learn what a device gets wrong, and fix a model for it:

```
poolfix probe kit --runner "python my_board.py" -o device.json
poolfix learn kit -o device.json
poolfix fix model.onnx --target device.json -o fixed.onnx
```

Make the height and width dynamic:

```
poolfix reshape model.onnx --input-shape image:1,3,H,W -o any.onnx
```
