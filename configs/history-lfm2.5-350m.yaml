# The published design: 64 pseudo-tokens and the note enter a frozen LFM2.5-350M with LoRA.
# For data to try it on, run `likelier simulate fraud --out customers`.
data: customers
out: runs/history-lfm2.5-350m
fit:
  surface: fraud
  trunk: LiquidAI/LFM2.5-350M
  lora: {rank: 16, alpha: 32, dropout: 0.05}
  window: 64
loop:
  steps: 1200
  batch_size: 32
  learning_rate: 1e-3 # Of the event encoder and the head. The adapter's is a fifth of it.
  validate_every: 200
