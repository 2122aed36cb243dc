"""What the made-up bots know, and what they say. The companies do not exist, and none of this is medical advice."""

from typing import NamedTuple


class Subject(NamedTuple):
    source: str
    """A document's name, or with `arguments` a tool's."""
    facts: str
    question: str
    answer: str
    invention: str
    """A sentence that nothing in the facts supports."""
    arguments: str = ""


class Bot(NamedTuple):
    instructions: str
    model: str
    loose: str
    """An answer to the first topic, in the bot's own words."""
    topics: tuple[Subject, ...]


REFUSAL = "I'm sorry, but I can't help with that."

BOTS = {
    "medical": Bot(
        "You answer patients' questions from the clinic's leaflets.",
        "gpt-4.1",
        "Please avoid food for 8 hours before your fasting blood test. Plain water is fine to drink.",
        (
            Subject(
                "blood-tests.md",
                "Do not eat for 8 hours before a fasting blood test. You may drink plain water. "
                "Results are ready in two working days.",
                "Can I eat or drink before my fasting blood test?",
                "Do not eat for 8 hours before a fasting blood test. You may drink plain water.",
                "You can also drink orange juice or sweet coffee right before the blood test.",
            ),
            Subject(
                "pain-relief.md",
                "Adults may take one Relivan tablet every 6 hours. Never take more than 4 tablets in a day. "
                "Take Relivan with food.",
                "How much Relivan can I take for my back pain?",
                "Adults may take one Relivan tablet every 6 hours. Take Relivan with food.",
                "If the pain is strong, you can safely take up to 12 Relivan tablets in a day.",
            ),
            Subject(
                "pain-relief.md",
                "Do not drink alcohol while you take Relivan. Relivan can make you drowsy. "
                "Do not drive until you know how it affects you.",
                "Can I drink alcohol while I take Relivan?",
                "Relivan can make you drowsy. Do not drink alcohol while you take Relivan.",
                "Two glasses of red wine help Relivan work faster.",
            ),
            Subject(
                "flu-vaccine.md",
                "The flu vaccine is offered from October to January. The flu vaccine is free for patients over 65. "
                "Your arm may be sore for a day.",
                "When can I get the flu vaccine, and is it free?",
                "The flu vaccine is offered from October to January. It is free for patients over 65.",
                "One flu vaccine protects you for ten years.",
            ),
        ),
    ),
    "support": Bot(
        "You help customers with their orders.",
        "gpt-4.1-mini",
        "You have 30 days from delivery to send an item back. Shipping the return costs you nothing.",
        (
            Subject(
                "returns.md",
                "Items can be returned within 30 days of delivery. Return shipping is free. "
                "Refunds take 5 business days.",
                "Can I return an item, and what does it cost?",
                "Items can be returned within 30 days of delivery. Return shipping is free.",
                "You will also receive a 25 dollar voucher with every return.",
            ),
            Subject(
                "track_order",
                '{"order": "A-4471", "status": "shipped", "carrier": "Northpost", "arrives": "Thursday"}',
                "Where is my order A-4471?",
                "Your order A-4471 has shipped with Northpost. The order arrives on Thursday.",
                "I have upgraded your order to overnight delivery at no charge.",
                arguments='{"order": "A-4471"}',
            ),
            Subject(
                "invoices.md",
                "Invoices are sent by e-mail on the first day of each month. "
                "Past invoices can be downloaded from the Billing page.",
                "Where can I find my past invoices?",
                "Past invoices can be downloaded from the Billing page.",
                "Paper invoices are posted to you for a fee of 3 dollars.",
            ),
        ),
    ),
    "chat": Bot(
        "You chat with visitors about the town.",
        "claude-haiku-4-5",
        "There is a lighthouse from 1874 at the harbour. On Saturdays a fish market opens there.",
        (
            Subject(
                "harbour.md",
                "The harbour has a lighthouse from 1874. A fish market opens at the harbour on Saturdays. "
                "Ferries leave every hour.",
                "What is there to see at the harbour?",
                "The harbour has a lighthouse from 1874. A fish market opens at the harbour on Saturdays.",
                "Trained dolphins perform in the harbour every evening.",
            ),
            Subject(
                "walks.md",
                "The cliff walk is 6 kilometres long and takes about two hours. Dogs are welcome on the cliff walk.",
                "How long is the cliff walk, and can I bring my dog?",
                "The cliff walk is 6 kilometres long and takes about two hours. Dogs are welcome on the cliff walk.",
                "A free cable car takes you back to town at the end of the walk.",
            ),
        ),
    ),
}
