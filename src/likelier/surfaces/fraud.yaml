questions:
  stage:
    instructions: What stage has an attack on this account reached?
    options: [pre_attack, probing, monetization, exfiltration, dormant]
  type:
    instructions: What kind of case is this?
    options: [victim_fraud, account_takeover, scam_redirected, declined_legit]
hidden: 256
loss: sum
headline:
  probabilities:
    attack_probability: {question: stage, option: dormant, complement: true}
  distributions: [stage, type]
