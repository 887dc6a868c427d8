# The Orchidia recipe's second run: 8,000 questions, from the first run's scorer.
out: runs/recipe-2-frozen-8k
start_from: runs/recipe-1-frozen-2k
trunk: Qwen/Qwen3.5-4B
ordinal_weight: 0 # The recipe's loss is cross-entropy alone.
data:
  train: ZefanCai/Open-Jev
  validation: ZefanCai/Open-Jev
  calibration: ZefanCai/Open-Jev
  max_questions: 8000
loop:
  steps: 500
  batch_size: 16
  accumulate: 8
  learning_rate: 1e-4
  precision: fp16
  validate_every: 100
