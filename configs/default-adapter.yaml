# The adapter that ships in the package. Make its data first:
#   python -m teaching DATA --out runs/lessons
out: runs/default-adapter
name: likelier-base-1
description: Answers any question about an English text or JSON state.
lora: {rank: 16, alpha: 32, dropout: 0}
data:
  train: runs/lessons/train.jsonl.gz
  validation: runs/lessons/validation.jsonl.gz
  calibration: runs/lessons/calibration.jsonl.gz
  max_validation_questions: 256
  max_options: 6
  balance: 0.35
  # On a CPU, one state of 4,000 tokens takes 9 GB and as long as twenty ordinary steps.
  source_weights:
    {closeness: 1.6, inference: 0.7, dialogues: 0.6, long_1k: 0.35, long_4k: 0, long_16k: 0}
loop:
  steps: 1600
  batch_size: 12
  learning_rate: 4.0e-4
  schedule: cosine
  warmup: 0.04
  precision: bf16
  validate_every: 400
  checkpoint_every: 25
