state: >-
  Hi, I upgraded to the Pro plan on Monday and my card was charged twice, $49 each time. I wrote
  about this three days ago and nobody has replied. Please refund the second payment by Friday,
  or I will have to cancel.

questions:
  team:
    type: choice
    instructions: Which team should handle this?
    criteria:
      billing: Charges, invoices and refunds
      technical: Bugs and outages
      sales: Prices and new contracts
  refund:
    type: noul
    instructions: Does the customer ask for money back?
  mood:
    type: score
    instructions: How does the customer feel?
    criteria: [calm, annoyed, furious]
