# Makes the adapter in the package, in about an hour on one core.
#   python -m teaching DATA --out runs/lessons
#   likelier train configs/default-adapter.yaml
out: runs/default-adapter
name: likelier-base-1
description: Answers any question about an English text or JSON state.
lora: {rank: 16, alpha: 32, dropout: 0}
blind_layers: 6
data:
  train: runs/lessons/train.jsonl.gz
  calibration: runs/lessons/calibration.jsonl.gz
  max_options: 6
  balance: 0.3
  # On a CPU, one state of 4,000 tokens takes 9 GB and as long as twenty ordinary steps.
  source_weights:
    {closeness: 2, inference: 0.7, emotions: 0.8, intents: 0.9, dialogues: 0.6, long_1k: 0.2, long_4k: 0, long_16k: 0}
loop: {steps: 1600, batch_size: 12, learning_rate: 4.0e-4, schedule: cosine, warmup: 0.05, checkpoint_every: 50}
