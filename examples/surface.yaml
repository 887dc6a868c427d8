# A surface of one's own: here, the kind of a fraud case, with its rarer classes weighted.
questions:
  case:
    instructions: What kind of case is this?
    options: [victim_fraud, account_takeover, scam_redirected, declined_legit]
    class_weights: [1, 2, 2, 1]
    label: type
hidden: 64
headline:
  probabilities:
    real_fraud: {question: case, option: declined_legit, complement: true}
