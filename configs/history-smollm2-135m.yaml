# The same design, cut down to train in minutes on a CPU.
# First run `likelier simulate dispute --customers 1000 --out customers`.
data: customers
out: runs/history-smollm2-135m
fit:
  surface: dispute
  trunk: HuggingFaceTB/SmolLM2-135M-Instruct
  lora: {rank: 8, alpha: 16, dropout: 0}
  window: 8
loop:
  steps: 120
  batch_size: 16
  learning_rate: 2e-3
  validate_every: 120
