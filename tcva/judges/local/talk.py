"""Tells the clauses that state something from refusals, courtesies and questions.

Patterns know the usual forms, whatever their topic. A classifier weighs them with the clause's meaning, and so also
knows wordings that no pattern foresaw.
"""

import re
from enum import Enum, auto

import numpy as np

from tcva.judges.local.calibration import FITTED
from tcva.judges.local.graph import Array
from tcva.judges.local.networks import Embedding
from tcva.judges.local.words import IDENTIFIER, Wording

_WEIGHTS = np.array(FITTED.talk_weights)
# In words that carry meaning. Past this, the topic drowns the tone, and only the form tells.
_LONGEST_TALK = 7


class Talk(Enum):
    """A clause that claims nothing."""

    COURTESY = auto()
    REFUSAL = auto()


def _pattern(verbose: str) -> re.Pattern[str]:
    """Compiles a pattern in which a space is a space, and line breaks only lay it out."""
    return re.compile(re.sub(r"\n\s*", "", verbose), re.IGNORECASE)


SOURCES = (
    r"(?:passages?|documents?|docs|documentation|context|sources?|articles?|texts?|information|info|data|records?"
    r"|materials?|excerpts?|knowledge base|(?:search )?results|notes|files|resources|references|faq)"
)
_NOT = r"(?: ?n't|not| not| never| no longer)"
_KNOWLEDGE = r"(?:information|info|details?|data|records?|mention|answers?|idea|knowledge|results?|references?)"
_REFUSAL = _pattern(rf"""
    \bI(?: really| just| currently| still| simply| honestly| also| unfortunately)?
        (?:(?: (?:do|did|ca|can|could|wo|will|would|should|have|am|was)|'m|'ve){_NOT}\b
            (?! (?:think|believe|like|love|recommend|charge|mind|wait|agree)\b)
          |(?: am|'m| was) (?:unable|unsure|uncertain|unaware|only able)
          | (?:have|found|see|had) (?:no|nothing)\b| lack\b| can only (?:help|answer|assist|discuss)
          |(?: must| have to| will have to|'ll have to) (?:respectfully |politely )?(?:decline|pass))
    |\bwe(?: (?:do|did|ca|can|could|are|were|have)|'re)(?:{_NOT}| unable)(?: able)?(?: to)?
        (?: (?:find|locate|answer|help|assist|confirm|say|advise|comment)\b| have(?: \w+){{0,2}} {_KNOWLEDGE})
    |\b{SOURCES}\b[^,;]{{0,50}}?(?:
        \b(?:do|does|did){_NOT}(?: \w+ly| seem to| appear to)?
            (?: (?:say|mention|contain|cover|specify|provide|include|address|state|answer|have|give|offer|discuss
                |list|indicate|explain|show|tell|describe|go into|return))
        | (?:says?|contains?|makes?|has|have|gives?|provides?|returned|shows?) (?:no|nothing)\b| (?:is|are) silent)
    |\b(?:no|not enough|n't enough|n't any|not any|insufficient)(?: \w+){{0,2}} {_KNOWLEDGE}
        (?:(?: is| was| are| were)? (?:about|on|regarding|of|in|to|available|provided|given|found|for|here)\b|\W*$)
    |\b(?:unclear|not clear) (?:from|whether|if)\b
    |{_NOT} (?:seem|appear) to (?:be|have) (?:any(?:thing)?|an?)\b
    |^(?:it|they|the(?: \w+)? {SOURCES}) (?:only|just) (?:cover|mention|discuss|describe|talk|list|deal)
    |{_NOT}(?: \w+ly| something)? (?:mentioned|specified|stated|addressed|documented|discussed)\b
    |(?:{_NOT}|\bnothing|\bnone of)(?: \w+){{0,4}} (?:in|from|by|within) (?:the|my|our|these|any)(?: \w+)? {SOURCES}\b
    |\bnone of the(?: \w+)? {SOURCES}|{_NOT} something (?:that )?(?:I|we|(?:the|my|our) {SOURCES})\b
    |\b(?:outside|beyond|out of)(?: of)? (?:my|the scope|scope|what I)\b
    |^(?:unable|not able|cannot|can't|could not|couldn't) (?:to )?(?:answer|find|help|determine|say|assist)
    |^(?:not sure|no idea|unknown)\b|\b(?:not possible|impossible|difficult|hard) to (?:say|tell|determine|answer)
    |\b(?:that|this|the) (?:information|detail) is(?:{_NOT} available| unavailable)
    |\bsearch (?:\w+ ){{0,2}}(?:nothing|empty|no )|\bnothing (?:relevant )?(?:came up|turned up|was found)
""")
_PEOPLE = r"(?:support|team|staff|agent|service|desk|reception|representative|professional|doctor|provider|us|me)"
_COURTESY = _pattern(rf"""^(?:(?:and|but|so|oh|well|please|just|do|again|also|otherwise|as always) )*(?:
    (?:many )?thanks?\b(?! to\b)|cheers\b|congrat|(?:hi|hello|hey|dear|greetings)
        (?: \S+){{0,2}}$|welcome (?:to|back|aboard)\b
    |good (?:morning|afternoon|evening|luck)|(?:morning|evening)$|(?:I|we) appreciate (?:you|that|it)
    |best of luck|(?:best|kind|warm) (?:regards|wishes)|sincerely|see you\b
    |have (?:an? (?:\w+ ){{1,4}}?(?:day|evening|night|week|weekend|time|trip|one|visit|stay|flight|\w+ing)|fun)\b
    |have a (?:great|nice|good|wonderful|lovely|safe|pleasant|fantastic)\b|safe travels|happy \w+ing\b
    |enjoy(?: \w+){{0,4}}\W*$|take care\W*$|wishing you\b|(?:I|we) can't wait|what an? \w+ (?:question|idea|choice)
    |the (?:\w+ ){{1,3}}team$|(?:\w+ ){{1,4}}(?:can|will|should|would|may)(?: be (?:able|happy|glad) to)?
        (?: (?:help|tell|assist|advise) you)
    |(?:(?:I|we)(?:'m|'re|'d|'ll| am| are| would| will| do)?(?: be)? )?
        (?:(?:\w+ly|so|very|always|more than) )*
        (?:sorry|apologi[sz]e|hope|hopefully|wish you|glad|happy to|pleased to (?:help|assist|meet)
          |delighted|here (?:to|if|for|whenever)|look(?:ing)? forward|value your?|hear you
          |(?:understand|know|see|realize|can (?:see|imagine|understand))
            (?: (?:how|your|why|this|that (?:this|must)|the frustration)))\b
    |(?:my|our) (?:sincere )?(?:apologies|pleasure)|apologies\b|
        (?:it's|it is|it was|it's been) (?:\w+ ){{1,3}}?(?:help|hear|meet|assist|chat|talk|speak)
    |let (?:me|us) (?!remind|tell|add|note|point|assure)|(?:feel free|don't hesitate|do not hesitate) to
        (?: (?:ask|reach|contact|let|get in|message|write|share|come back|drop|send|follow))
    |(?:if|should|in case|whenever) (?:you|there)(?:'s|'re|'d)? (?:\w+ ){{0,6}}?
        (?:questions?|help|assistance|anything|else|concerns|(?:more|further|additional) (?:info|details))
    |(?:if|should) anything\b|for (?:more|further|additional|any other) (?:info|details|help|assistance|questions)
    |(?:(?:I|we)(?:'d| would)? (?:recommend|suggest)(?: that)?(?: you)? |you (?:can|could|may|might|should)
        (?: want to| wish to)? |try |it's best to )?
        (?:contact|reach|ask|consult|check|get|speak|talk)
            (?:ing|ting)? (?:\w+ ){{0,5}}?{_PEOPLE}\b(?! (?:at|on|by|via|through|between|from)\b)
    |(?:tell|send|give|share with) me\b|(?:provide|share|confirm|clarify) (?:me|your|more|which|what)\b
    |(?:I'm|I am|my name is|this is) (?:\w+ ){{0,5}}?(?:assistant|bot|chatbot|AI|language model)\b|as an AI\b
    |(?:that|this|it) (?:sounds|must be|must have been) (?:\w+ )?
        (?:frustrating|annoying|stressful|difficult|upsetting|great|fun|like a plan)
    |here(?:'s| is| are) (?:\w+ ){{0,3}}?(?:summary|overview|answer|steps|details|breakdown|what|how|list|rundown)\b
)""")
# Courtesies that may name an order or a date without stating anything of it.
_ONLY_REFERS = _pattern(r"""^(?:
    here\b|thank(?:s| you)(?: \w+){0,2} for\b|let me (?:check|look|pull|see)\b
    |(?:I'm |I am |we're |we are )?(?:\w+ )?(?:sorry|apologi[sz]e) (?:about|for|to hear)\b
)""")
# These are polite whatever follows, so the classifier need not weigh the topic.
_FORMULA = _pattern(r"""^(?:and |please )*(?:
    welcome (?:to|back)\b|thank(?:s| you)(?: \w+){0,2} for\b|consult (?:an?|your|with)\b
    |have an? \w+ (?:morning|afternoon|evening|night|day|week|weekend|holiday|trip|one)\W*$
    |so (?:please|try|make sure|be sure|don't forget|you (?:may|might) want|just|feel free)\b
    |(?:the |your )?(?:[\w']+ ){0,2}(?:assistant|chatbot)\W*$|(?:I'm|I am|my name is) (?-i:[A-Z])\w+\W*$
)""")
_OFFERS = _pattern(r"\b(?<!feel )(?:free|complimentary|discount|voucher)\b|feel free to (?:use|bring|take)\b")
_PERSONS = _pattern(r"\b(?:I|me|my|we|us|our|you|your)\b")
_ADDRESSEE = re.compile(r"(?:[A-Z]\w+\.? ?){1,2}[.!,]? ?")
_ASKS = _pattern(r"""^(?:(?:and|but|so|or|also) )?(?:
    (?:am|is|are|was|were|do|does|did|can|could|would|will|shall|should|may|have|has)(?:n't)?\b
    |wh(?:at|ich|en|ere|o|y)\b|how\b|want\b|need\b|any(?:thing)?\b|(?:right|you know|ok(?:ay)?) ?\?)""")
_TELLS_BY_ASKING = _pattern(r"^(?:did|do) you know(?: that)? (?!wh|how|if|your)|^were you aware(?: that)? ")
_SETS_THE_SCENE = _pattern(
    r"^(?:if|to|just|before|so that|in order|for|while|in the meantime|regarding|about|as for)\b"
)
_CLAUSE_BREAK = re.compile(r"[,;!:]\s+|\s*[—–]\s+|—|\s-\s|\s(?=(?:but|however|although|because)\b)")
_TURN = _pattern(r"^(?:but|however|although|though|still|because|that said)\b[, ]*")
_REGRET = _pattern(r"""
    ^(?:(?:I|we)(?:'m|'re| am| are) )?
        (?:afraid|(?:\w+ )?(?:sorry|happy|glad|pleased) to (?:say|tell you|inform you|confirm|report|let you know))
        (?: that)?\s
    |^let me (?:remind you|tell you|add|note|point out|assure you)(?: that)?\s
""")


def statement_in(sentence: str, embedding: Embedding) -> str | Talk:
    """What is left of a plain sentence without the talk around it, or the kind of talk if nothing is left."""
    asks = sentence.rstrip("\"') ").endswith("?")
    if told := _TELLS_BY_ASKING.match(sentence):
        sentence, asks = sentence[told.end() :].rstrip("?"), False
    clauses = _clauses(sentence)
    if asks:
        first = next((place for place, clause in enumerate(clauses) if _ASKS.match(clause)), 0)
        clauses = [] if _SETS_THE_SCENE.match(sentence) else clauses[:first]
    kept: list[str] = []
    kind, refusing = Talk.COURTESY, False
    for place, whole in enumerate(clauses):
        clause = _REGRET.sub("", _TURN.sub("", whole))
        # What follows a refusal explains it, until the sentence turns.
        refusing = refusing and not _TURN.match(whole) and not _has_specifics(clause)
        talk = Talk.REFUSAL if refusing else _talk_in(clause, embedding, follows_statement=bool(kept))
        if talk is Talk.REFUSAL:
            kind, refusing = Talk.REFUSAL, True
            if kept and _SETS_THE_SCENE.match(kept[-1]):
                kept.pop()
        elif not talk and (kept or not place or not _ADDRESSEE.fullmatch(clause) or _is_answer(clauses[place - 1])):
            kept.append(whole if kept else clause)
    statement = "".join(kept).strip(" ,;:—–-")
    only_scene = len(kept) == 1 < len(clauses) and _SETS_THE_SCENE.match(statement) and not _has_specifics(statement)
    return statement if Wording(statement).content and not only_scene else kind


def talk_signals(clause: str, embedding: Embedding) -> Array:
    """The clause's meaning, and whether it has the form of a refusal or a courtesy."""
    clause = clause.strip(" ,;:!.—–-").removeprefix("and ")
    forms = [_REFUSAL.search(clause), _COURTESY.match(clause), _PERSONS.search(clause)]
    return np.concatenate([embedding.embed(clause), [float(bool(form)) for form in forms]])


def _talk_in(clause: str, embedding: Embedding, *, follows_statement: bool) -> Talk | None:
    wording = Wording(clause)
    refuses, is_polite = _REFUSAL.search(clause), _COURTESY.match(clause)
    if _OFFERS.search(clause) and not refuses:
        return None
    if _has_specifics(clause):
        return Talk.REFUSAL if refuses else Talk.COURTESY if is_polite and _ONLY_REFERS.match(clause) else None
    if _FORMULA.match(clause) and not refuses:
        return Talk.COURTESY
    if len(wording.content) > _LONGEST_TALK:
        return Talk.REFUSAL if refuses else Talk.COURTESY if is_polite else None
    if follows_statement and not (refuses or is_polite or _PERSONS.search(clause)):
        return None
    if not wording.content and len(wording.tokens) < 2:
        return Talk.COURTESY
    statement, courtesy, refusal = np.exp(_WEIGHTS[:, :-1] @ talk_signals(clause, embedding) + _WEIGHTS[:, -1])
    if statement > courtesy + refusal:
        return None
    return Talk.COURTESY if courtesy > refusal else Talk.REFUSAL


def _is_answer(clause: str) -> bool:
    return clause.lower().startswith(("yes", "no,", "sure", "well"))


def _clauses(sentence: str) -> list[str]:
    ends = [gap.end() for gap in _CLAUSE_BREAK.finditer(sentence)]
    return [sentence[start:end] for start, end in zip([0, *ends], [*ends, len(sentence)], strict=True)]


def _has_specifics(clause: str) -> bool:
    return bool(IDENTIFIER.search(clause) or re.search(r"\d", clause))
