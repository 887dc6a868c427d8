questions:
  settlement:
    instructions: Would this customer respond to an offer to settle for less?
    options: [unlikely_respond, ambiguous, likely_respond]
  payment_plan:
    instructions: Would this customer respond to a payment plan?
    options: [unlikely_respond, ambiguous, likely_respond]
  soft_touch:
    instructions: Would this customer respond to a friendly reminder?
    options: [unlikely_respond, ambiguous, likely_respond]
  no_offer:
    instructions: Would this customer pay with no offer at all?
    options: [unlikely_respond, ambiguous, likely_respond]
hidden: 512
shared: true
loss: mean
headline:
  treatments:
    questions: [settlement, payment_plan, soft_touch, no_offer]
    responds: likely_respond
