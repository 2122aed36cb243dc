"""Tells a prompt that states facts from one that only gives a role and instructions."""

import re
from enum import Enum, auto

_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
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
    r"suggest|return a|translate|summari[sz]e|greet|decline|escalate|maintain|ensure|preserve|output|speak|try|start|"
    r"style|tone|language|format|persona|role|goal|task|respond[ea]|contesta|usa|sé|no|nunca|siempre|si|répond\w+|sois|"
    r"soyez|utilise\w*|ne|antworte\w*|sei|verwende\w*|nutze\w*|wenn|rispondi|seja|não|отвечай\w*|не|будь\w*)\b|请|不要",
    re.IGNORECASE,
)
_ABOUT_THE_CHAT = re.compile(
    r"\b(?:assistant|answers?|respon(?:d|ses?)|repl(?:y|ies)|questions?|context|conversation|cite|polite|concise|"
    r"respuestas?|réponses?|antworten)\b|回答|答え",
    re.IGNORECASE,
)
_ABOUT_CONDUCT = re.compile(
    r"\b(?:you|your|users?|should|must|never|always|important|accura\w+|helpful|honest|friendly|witty|usuario|"
    r"utilisateur|nutzer)\b|ください|こと。?$|세요",
    re.IGNORECASE,
)
_STATES = re.compile(
    r"^(?:the|an?|our|we|all|every|each|there|el|la|los|las|le|les|der|die|das|il|os?|de|het)\b|\w: \S|"
    r"\b(?:is|are|was|were|has|have|can|cannot|may|must|will|costs?|opens?|closes?|takes|includes|requires|offers|"
    r"es|son|está|est|sont|ist|sind|è|é)\b",
    re.IGNORECASE,
)
_ANNOUNCES = re.compile(
    r"\b(?:below|following|this:|these|siguientes?|abajo|suivant\w*|ci-dessous|folgenden?|seguent[ei]|seguintes?|abaixo)"
    r"|次の|以下|下面|다음|^<?(?:context|documents?|notes|polic(?:y|ies)|faq|knowledge|facts|sources)\b[^.]{0,20}$",
    re.IGNORECASE,
)
_OF_RULES = re.compile(
    r"rule|instruction|guideline|step|format|output|constraint|style|translat|example|conversation|regla|règle|regeln",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"(?<![\w-])(?<![A-Z]{3} )\d|\d(?=[^\x00-\x7f])")
_AMOUNT = re.compile(r"(?:at most|at least|more than|up to|exactly|maximum of|list of|top) \d")
_ADMITS = re.compile(
    r"(?:not|n't) (?:know|make|invent|guess)|say so|unsure|^(?:be|keep|stay) |^no .*found", re.IGNORECASE
)
_EXPECTS = re.compile(
    r"\b(?:from|using|use|on|only)\b[^.\n]{0,30}\b(?:context|documents?|passages?|sources|excerpts?|search results)\b",
    re.IGNORECASE,
)


class _Section(Enum):
    UNMARKED = auto()
    RULES = auto()
    MATERIAL = auto()


def states_facts(text: str) -> bool:
    section = _Section.UNMARKED
    for number, line in enumerate(filter(str.strip, text.split("\n"))):
        sentences = [_BULLET.sub("", sentence).strip() for sentence in _SENTENCE.split(line)]
        if any(_is_fact(each, section, opening=number == at == 0) for at, each in enumerate(sentences)):
            return True
        heads = line.startswith(("#", "<")) or line.rstrip().endswith((":", "："))
        announcement = next(filter(_ANNOUNCES.search, sentences), sentences[-1] if heads else "")
        if _OF_RULES.search(announcement):
            section = _Section.RULES
        elif announcement:
            section = _Section.MATERIAL if _ANNOUNCES.search(announcement) else _Section.UNMARKED
    return False


def gives_role(text: str) -> bool:
    """Whether it opens as a system prompt does."""
    return _ROLE.match(text) is not None


def expects_material(instructions: str) -> bool:
    """Whether the instructions speak of documents that the model will be given."""
    return _EXPECTS.search(instructions, 0, 2000) is not None


def _is_fact(sentence: str, section: _Section, opening: bool) -> bool:
    if len(sentence) < 8 or sentence.endswith((":", "：", "?", "？")) or _ROLE.match(sentence):
        return False
    if len(sentence) < 300 and _FORM.search(sentence) and (_ORDER.match(sentence) or len(sentence) < 60):
        return False
    if sentence.startswith(('{"', '[{"')):
        return section is not _Section.RULES
    if _NUMBER.search(sentence):
        return not (_ORDER.match(sentence) and _AMOUNT.search(sentence) and " that " not in sentence)
    if (
        section is _Section.RULES
        or _ABOUT_THE_CHAT.search(sentence)
        or (sentence.isascii() and sentence.count(" ") < 3)
    ):
        return False
    if section is _Section.MATERIAL:
        return not _ADMITS.search(sentence)
    if _ORDER.match(sentence) or _ABOUT_CONDUCT.search(sentence):
        return False
    return _STATES.search(sentence) is not None or not (opening or sentence[:4].isascii())
