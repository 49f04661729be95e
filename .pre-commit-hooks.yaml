# poolfix works on files in parallel by itself, hence require_serial.
- id: poolfix-check
  name: poolfix check
  description: Fail on ONNX models whose pools a runtime would misread.
  entry: poolfix check
  language: python
  files: (?i)\.onnx(\.gz)?$
  require_serial: true
- id: poolfix-fix
  name: poolfix fix
  description: Rewrite, in place, the pools of ONNX models that a runtime would misread.
  entry: poolfix fix --in-place
  language: python
  files: (?i)\.onnx(\.gz)?$
  require_serial: true
