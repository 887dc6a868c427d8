# LoRA with the data, seed and steps of the recipe's first run, to compare with it.
out: runs/recipe-lora
trunk: Qwen/Qwen3.5-4B
lora: {rank: 16, alpha: 32, dropout: 0.05}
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
