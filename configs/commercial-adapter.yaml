# Like default-adapter.yaml, for strict terms: a trunk trained on commercially usable data, and no
# ShareAlike lessons. No weights are shipped for it, and it has not been run on that trunk.
#   python -m teaching DATA --commercial --out runs/commercial-lessons
#   likelier train configs/commercial-adapter.yaml
out: runs/commercial-adapter
trunk: MoritzLaurer/deberta-v3-base-zeroshot-v2.0-c
lora: {rank: 16, alpha: 32, dropout: 0}
blind_layers: 6
data:
  train: runs/commercial-lessons/train.jsonl.gz
  calibration: runs/commercial-lessons/calibration.jsonl.gz
  max_options: 6
  balance: 0.3
  source_weights: {emotions: 0.8, intents: 0.9, long_1k: 0.2, long_4k: 0, long_16k: 0}
loop: {steps: 1600, batch_size: 12, learning_rate: 4.0e-4, schedule: cosine, warmup: 0.05, checkpoint_every: 50}
