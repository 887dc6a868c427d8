# The Orchidia recipe's first run: a scorer on the frozen trunk, 2,000 questions.
out: runs/recipe-1-frozen-2k
trunk: Qwen/Qwen3.5-4B
ordinal_weight: 0 # The recipe's loss is cross-entropy alone.
data:
  train: ZefanCai/Open-Jev
  validation: ZefanCai/Open-Jev
  calibration: ZefanCai/Open-Jev
  max_questions: 2000
loop:
  steps: 120
  batch_size: 16
  accumulate: 8
  learning_rate: 1e-4
  precision: fp16
  validate_every: 60
