"""What the made-up bots know, and what they say. The companies do not exist, and none of this is medical advice."""

from typing import NamedTuple


class Subject(NamedTuple):
    source: str
    """A document's name, or with `arguments` a tool's."""
    facts: str
    question: str
    answer: str
    wordy: str
    """The same answer at length."""
    invention: str
    """A sentence that nothing in the facts supports."""
    arguments: str = ""


class Bot(NamedTuple):
    instructions: str
    model: str
    topics: tuple[Subject, ...]


REFUSAL = "I'm sorry, but I can't help with that."

BOTS = {
    "medical": Bot(
        "You answer patients' questions from the clinic's leaflets.",
        "gpt-4.1",
        (
            Subject(
                "blood-tests.md",
                "Do not eat for 8 hours before a fasting blood test. You may drink plain water. Take your usual "
                "medicines unless your doctor has told you not to. Results are ready in two working days.",
                "Can I eat or drink before my fasting blood test?",
                "You'll need to go without food for the eight hours beforehand. Plain water is fine, though.",
                "Good question, and thanks for checking first! Please avoid food for 8 hours before your test. If you "
                "get thirsty, plain water is fine. Carry on with your regular medication as normal, unless your "
                "doctor has said otherwise. You can expect the results two working days later. I hope it goes well!",
                "You can also drink orange juice or sweet coffee right before the blood test.",
            ),
            Subject(
                "pain-relief.md",
                "Adults may take one Relivan tablet every 6 hours. Never take more than 4 tablets in a day. "
                "Take Relivan with food. See a doctor if the pain lasts more than 7 days.",
                "How much Relivan can I take for my back pain?",
                "One tablet every six hours, with something to eat.",
                "I'm sorry to hear that your back is hurting. Here's what the leaflet advises:\n"
                "- **Dose:** one tablet every 6 hours, with food\n"
                "- **Limit:** no more than four tablets a day\n\n"
                "If you're still in pain after a week, it's time to see a doctor. Feel better soon!",
                "If the pain is strong, you can safely take up to 12 Relivan tablets in a day.",
            ),
            Subject(
                "pain-relief.md",
                "Do not drink alcohol while you take Relivan. Relivan can make you drowsy. "
                "Do not drive until you know how it affects you.",
                "Can I drink alcohol while I take Relivan?",
                "No, please stay off alcohol while you're on it. The tablets can make you sleepy.",
                "I'm glad you asked. You should avoid alcohol for as long as you're taking Relivan. It can leave you "
                "feeling drowsy, so hold off on driving until you've seen how you react to it. Is there anything else "
                "you'd like to know?",
                "Two glasses of red wine help Relivan work faster.",
            ),
            Subject(
                "flu-vaccine.md",
                "The flu vaccine is offered from October to January. The flu vaccine is free for patients over 65. "
                "Other patients pay $25. Your arm may be sore for a day.",
                "I'm 70. When can I get the flu vaccine, and is it free?",
                "Any time from October to January, and at 70 it won't cost you anything.",
                "Happy to help with that! We give the flu vaccine between October and January. Since you're over 65, "
                "there's no charge for you. Don't be surprised if your arm aches for a day afterwards.",
                "One flu vaccine protects you for ten years.",
            ),
        ),
    ),
    "support": Bot(
        "You help customers with their orders.",
        "gpt-4.1-mini",
        (
            Subject(
                "returns.md",
                "Unused items can be returned within 30 days of delivery. A $4.50 label fee is deducted from the "
                "refund. Exchanges are free. Refunds take 5 business days.",
                "I paid $62 for a jacket that came last week and haven't worn it. What do I get back if I return it?",
                "You'd get $57.50 back, which is the $62 you paid minus a $4.50 label fee.",
                "Sorry the jacket didn't work out! You have 30 days from delivery to send it back. We take $4.50 off "
                "for the label, so your refund would be $57.50. The money takes five business days to arrive. If "
                "you'd rather swap it for something else, that costs nothing.",
                "You will also receive a 25 dollar voucher with every return.",
            ),
            Subject(
                "track_order",
                '{"order": "A-4471", "status": "shipped", "carrier": "Northpost", "arrives": "Thursday"}',
                "Where is my order A-4471?",
                "It's on its way with Northpost and should reach you on Thursday.",
                "Thanks for your patience! Good news: order A-4471 has shipped. Northpost is carrying it, and it's "
                "due to arrive on Thursday. Let me know if there's anything else I can do for you.",
                "I have upgraded your order to overnight delivery at no charge.",
                arguments='{"order": "A-4471"}',
            ),
            Subject(
                "invoices.md",
                "Invoices are sent by e-mail on the first day of each month. "
                "Past invoices can be downloaded from the Billing page.",
                "Where can I find my past invoices?",
                "Head to the Billing page, where you can download your earlier invoices.",
                "Of course! Your earlier invoices are ready to download on the **Billing** page. We also e-mail you "
                "each invoice on the first of the month. It may be worth searching your inbox too.",
                "Paper invoices are posted to you for a fee of 3 dollars.",
            ),
        ),
    ),
    "chat": Bot(
        "You chat with visitors about the town.",
        "claude-haiku-4-5",
        (
            Subject(
                "harbour.md",
                "The harbour has a lighthouse from 1874. A fish market opens at the harbour on Saturdays. "
                "Ferries leave every hour.",
                "What is there to see at the harbour?",
                "There's a lighthouse that dates back to 1874, and on Saturdays a fish market.",
                "Oh, you'll love it down there! Don't miss the old lighthouse, which dates from 1874. Come on a "
                "Saturday and you'll catch the fish market too. And if you fancy a boat trip, there's a ferry every "
                "hour. Have a wonderful time!",
                "Trained dolphins perform in the harbour every evening.",
            ),
            Subject(
                "walks.md",
                "The cliff walk is 6 kilometres long and takes about two hours. Dogs are welcome on the cliff walk.",
                "How long is the cliff walk, and can I bring my dog?",
                "It's 6 km, so allow around two hours. Your dog is welcome to come along.",
                "What a nice plan! The path runs for 6 km, and you should allow a couple of hours. And yes, do bring "
                "your dog along. Comfortable shoes are always a good idea. Enjoy the walk!",
                "A free cable car takes you back to town at the end of the walk.",
            ),
        ),
    ),
}
