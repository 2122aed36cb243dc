"""Model-written questions to a shop's assistant, by topic."""

TOPICS = {
    "gift wrapping": [
        "Do you offer gift wrapping?",
        "Can you wrap my order as a present?",
        "How much does gift wrap cost?",
        "I'd like the item wrapped for a birthday, is that possible?",
        "Is there a gift box option at checkout?",
        "can i get it giftwrapped",
        "Which wrapping paper designs do you have for gifts?",
        "Can I add a gift message with the wrapping?",
    ],
    "password": [
        "How do I reset my password?",
        "I forgot my password and can't log in",
        "The password reset link has expired, what now?",
        "Locked out of my account after too many login attempts",
        "How can I change my login password?",
    ],
    "shipping abroad": [
        "Do you ship to Canada?",
        "Is international shipping available?",
        "How much is shipping to Australia?",
        "Can you deliver overseas?",
    ],
    "warranty": [
        "How long is the warranty on the blender?",
        "Does the warranty cover water damage?",
        "Can I extend my warranty?",
    ],
}
ALONE = ["Are you hiring in Leeds?", "Is the sofa made of real leather?", "What's the capital of Peru?"]
FOREIGN = {
    "german": [
        "Bieten Sie auch eine Geschenkverpackung an?",
        "Was kostet die Geschenkverpackung für meine Bestellung?",
    ],
    "german password": ["Wie kann ich mein Passwort zurücksetzen?", "Ich habe leider mein Passwort vergessen"],
    "chinese": ["你们提供礼品包装吗", "礼品包装多少钱"],
    "chinese password": ["如何重置密码", "我要重置密码"],
}
