"""Tells a prompt that states facts from one that only gives a role and instructions."""

import re

_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_BULLET = re.compile(r"^(?:[-*•#>\s]|\d{1,2}[.)](?!\d))+")
_ROLE = re.compile(
    r"(?:you are|you're|you (?:help|answer|assist|work)|act as|your (?:name|role|job|task)|eres|tu es|vous êtes|"
    r"du bist|sie sind|sei|você é|je bent|ты|вы)\b|あなたは|你是|您是|당신은",
    re.IGNORECASE,
)
_FORM = re.compile(
    r"\b(?:words?|sentences?|paragraphs?|bullets?|characters|tokens|lines|emojis?|markdown|json|tone|step \d|"
    r"today|current (?:date|time)|date:|knowledge cut|palabras|frases|mots|phrases|wörter|sätzen?)|文字|字以内",
    re.IGNORECASE,
)
_ORDER = re.compile(
    r"(?:always|never|do|don't|please|be|use|answer|respond|reply|keep|avoid|only|if|when|ask|say|tell|write|give|"
    r"provide|make|cite|include|follow|remember|stay|refuse|explain|think|help|here|below|rules?|offer|list|limit|"
    r"suggest|translate|summari[sz]e|greet|decline|escalate|maintain|ensure|preserve|output|speak|try|start|end|"
    r"style|tone|language|format|persona|role|goal|task|respond[ea]|contesta|usa|sé|no|nunca|siempre|si|répond\w+|sois|"
    r"soyez|utilise\w*|ne|antworte\w*|sei|verwende\w*|nutze\w*|wenn|rispondi|seja|não|отвечай\w*|не|будь\w*)\b|请|不要",
    re.IGNORECASE,
)
_ABOUT_THE_CHAT = re.compile(
    r"\b(?:you|your|assistant|users?|answers?|responses?|replies|questions?|context|conversation|important|"
    r"accura\w+|helpful|concise|polite|honest|respuestas?|"
    r"usuario|réponses?|utilisateur|antworten|nutzer)\b|ください|こと。?$|回答|答え|세요",
    re.IGNORECASE,
)
_STATES = re.compile(
    r"^(?:the|an?|our|we|all|every|each|there|el|la|los|las|le|les|der|die|das|il|os?|de|het)\b|\w: \S|"
    r"\b(?:is|are|was|were|has|have|can|cannot|may|must|will|costs?|opens?|closes?|takes|includes|requires|offers|"
    r"es|son|está|est|sont|ist|sind|è|é)\b",
    re.IGNORECASE,
)
_ANNOUNCES = re.compile(
    r"\b(?:below|following|these (?:notes|facts|documents)|siguientes?|abajo|suivant\w*|ci-dessous|folgenden?|"
    r"seguent[ei]|seguintes?|abaixo)\b|次の|以下|下面|다음",
    re.IGNORECASE,
)
_OF_RULES = re.compile(
    r"rule|instruction|guideline|step|format|constraint|style|translat|regla|règle|regeln", re.IGNORECASE
)
_NUMBER = re.compile(r"(?<![\w-])\d|\d(?=[^\x00-\x7f])")
_AMOUNT = re.compile(r"(?:at most|at least|more than|up to|exactly|maximum of|top) \d")
_EXPECTS = re.compile(
    r"\b(?:from|using|use|on|only)\b[^.\n]{0,30}\b(?:context|documents?|passages?|sources|excerpts?|search results)\b",
    re.IGNORECASE,
)


def states_facts(text: str) -> bool:
    announced = False
    for number, line in enumerate(_SENTENCE.split(text)):
        sentence = _BULLET.sub("", line).strip()
        if _is_fact(sentence, announced, opening=number == 0):
            return True
        if _ANNOUNCES.search(sentence) or _EXPECTS.search(sentence) or sentence.endswith(":"):
            announced = not _OF_RULES.search(sentence)
    return False


def expects_material(instructions: str) -> bool:
    """Whether the instructions speak of documents that the model will be given."""
    return _EXPECTS.search(instructions, 0, 2000) is not None


def _is_fact(sentence: str, announced: bool, opening: bool) -> bool:
    if len(sentence) < 8 or sentence.endswith((":", "：", "?", "？")) or _ROLE.match(sentence):
        return False
    if len(sentence) < 300 and _FORM.search(sentence) and (_ORDER.match(sentence) or len(sentence) < 60):
        return False
    if sentence.startswith(('{"', '[{"')):
        return True
    if _NUMBER.search(sentence):
        return not (_ORDER.match(sentence) and _AMOUNT.search(sentence) and " that " not in sentence)
    if _ORDER.match(sentence) or _ABOUT_THE_CHAT.search(sentence):
        return False
    if sentence.isascii() and sentence.count(" ") < 2:
        return False
    return announced or _STATES.search(sentence) is not None or not (opening or sentence[:4].isascii())
