# Goes on teaching the default model. These invented rows are too few to improve it.
out: runs/shop
start_from: default
data:
  train: examples/labelled.jsonl
  validation: examples/labelled.jsonl
  calibration: examples/labelled.jsonl
loop:
  steps: 3
  batch_size: 8
