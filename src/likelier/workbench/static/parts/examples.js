// Requests to start from.

export const examplesFor = ({ sees }) => (sees ? FOR_IMAGES : FOR_TEXT);

const FOR_IMAGES = [
  {
    name: "Your own photo",
    state: "",
    questions: [
      {
        id: "subject",
        type: "choice",
        instructions: "What does the picture show?",
        criteria: { animal: null, clothing: null, document: null, food: null, landscape: null },
      },
    ],
  },
];

const FOR_TEXT = [
  {
    name: "Support ticket",
    state:
      "I was charged twice for my March subscription. My rent is due tomorrow, so I need the " +
      "money back today. I have been a happy customer until now.",
    questions: [
      {
        id: "team",
        type: "choice",
        instructions: "Which team should handle this?",
        criteria: {
          billing: "Charges, invoices and refunds",
          technical: "Bugs and outages",
          sales: "Plans and upgrades",
        },
      },
      { id: "urgent", type: "noul", instructions: "Is it urgent?" },
    ],
  },
  {
    name: "Product review",
    state:
      "The kettle boils fast and looks lovely. Sadly the lid broke after a week. " +
      "I would not buy it again.",
    questions: [
      {
        id: "rating",
        type: "score",
        instructions: "How does the customer feel about the product?",
        criteria: ["very negative", "negative", "mixed", "positive", "very positive"],
      },
      { id: "fault", type: "noul", instructions: "Does the review report a fault?" },
    ],
  },
  {
    name: "Order as JSON",
    json: true,
    state: JSON.stringify(
      {
        order: { item: "standing desk", status: "delivered" },
        message: "The box was soaked and the top is cracked. Please send another.",
      },
      null,
      2,
    ),
    questions: [
      {
        id: "wants",
        type: "choice",
        instructions: "What does the customer want?",
        criteria: { replacement: null, refund: null, information: null },
      },
      { id: "damaged", type: "noul", instructions: "Did the item arrive damaged?" },
    ],
  },
];
