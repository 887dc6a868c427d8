questions:
  dispute:
    instructions: How likely is it that this dispute is unfounded?
    options: [unlikely, ambiguous, likely]
hidden: 256
headline:
  probabilities:
    dispute_probability: {question: dispute, option: likely}
