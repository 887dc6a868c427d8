# The Orchidia recipe's third run: 16,000 questions in bf16, from the second run's scorer.
# The recipe gives no number of steps, so this is one pass over the questions.
out: runs/recipe-3-frozen-16k
start_from: runs/recipe-2-frozen-8k
trunk: Qwen/Qwen3.5-4B
ordinal_weight: 0 # The recipe's loss is cross-entropy alone.
data:
  train: ZefanCai/Open-Jev
  validation: ZefanCai/Open-Jev
  calibration: ZefanCai/Open-Jev
  max_questions: 16000
loop:
  steps: 1000
  batch_size: 16
  accumulate: 8
  learning_rate: 1e-4
  precision: bf16
  validate_every: 100
