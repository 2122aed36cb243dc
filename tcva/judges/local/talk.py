"""Tells the clauses that state something from refusals, courtesies and questions."""

import re
from enum import Enum, auto

from tcva.judges.local.words import IDENTIFIER, Wording, stem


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
        (?: (?:about|on|regarding|of|in|to|is|was|were|are|available|provided|given|found|for|here|that)\b|\W*$)
    |{_NOT}(?: \w+ly| something)? (?:mentioned|specified|stated|addressed|documented|discussed)\b
    |(?:{_NOT}|\bnothing|\bnone of)(?: \w+){{0,4}} (?:in|from|by|within) (?:the|my|our|these|any)(?: \w+)? {SOURCES}\b
    |\bnone of the(?: \w+)? {SOURCES}|{_NOT} something (?:that )?(?:I|we)\b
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
    |good (?:morning|afternoon|evening|luck)|best of luck|(?:best|kind|warm) (?:regards|wishes)|sincerely|see you\b
    |have (?:an? (?:\w+ ){{1,4}}?(?:day|evening|night|week|weekend|time|trip|one|visit|stay|flight|\w+ing)|fun)\b
    |have a (?:great|nice|good|wonderful|lovely|safe|pleasant|fantastic)\b|safe travels|happy \w+ing\b
    |enjoy(?: \w+){{0,4}}\W*$|take care\W*$|wishing you\b
    |(?:(?:I|we)(?:'m|'re|'d|'ll| am| are| would| will| do)?(?: be)? )?
        (?:(?:\w+ly|so|very|always|more than) )*
        (?:sorry|apologi[sz]e|hope|hopefully|wish you|appreciate|glad|happy to|pleased to (?:help|assist|meet)
          |delighted|here (?:to|if|for|whenever)|look(?:ing)? forward|value your|hear you
          |(?:understand|know|see|realize|can (?:see|imagine|understand))
            (?: (?:how|your|why|this|that (?:this|must)|the frustration)))\b
    |(?:my|our) (?:sincere )?(?:apologies|pleasure)|apologies\b|
        (?:it's|it is|it was) (?:\w+ ){{1,2}}?to (?:help|hear|meet|assist|chat)
    |let (?:me|us) (?!remind|tell|add|note|point|assure)|(?:feel free|don't hesitate|do not hesitate) to
        (?: (?:ask|reach|contact|let|get in|message|write|share|come back|drop|send|follow))
    |(?:if|should|in case|whenever) (?:you|there)(?:'s|'re|'d)? (?:\w+ ){{0,6}}?
        (?:questions?|help|assistance|anything|else|concerns|(?:more|further|additional) (?:info|details))
    |(?:if|should) anything\b|for (?:more|further|additional|any other) (?:info|details|help|assistance|questions)
    |(?:(?:I|we)(?:'d| would)? (?:recommend|suggest)(?: that)?(?: you)? |you (?:can|could|may|might|should)
        (?: want to| wish to)? |try |it's best to )?
        (?:contact|reach|ask|consult|check|get|speak|talk)
            (?:ing|ting)? (?:\w+ ){{0,5}}?{_PEOPLE}\b(?! (?:at|on|by|via|between|from)\b)
    |(?:tell|send|give|share with) me\b|(?:provide|share|confirm|clarify) (?:me|your|more|which|what)\b
    |(?:I'm|I am|my name is|this is) (?:\w+ ){{0,5}}?(?:assistant|bot|chatbot|AI|language model)\b|as an AI\b
    |(?:that|this|it) (?:sounds|must be|must have been) (?:\w+ )?
        (?:frustrating|annoying|stressful|difficult|upsetting|great|fun|like a plan)
    |here(?:'s| is| are) (?:\w+ ){{0,3}}?(?:summary|overview|answer|steps|details|breakdown|what|how|list|rundown)\b
)""")
# A clause made of these alone is small talk, in whatever order.
_SMALL_TALK = frozenset(
    map(
        stem,
        """
        absolutely ahead alright answer anytime ask assist assistance awesome away best brilliant bye certainly chat
        check clarify clear correct course definitely excellent exactly fantastic fine glad good goodbye got great happy
        hear help helpful hesitate hmm idea indeed interesting know look lovely luck matter moment need news nice noted
        oh ok okay perfect pleasure point problem question quick reach right say see shout soon sorry sounds sure talk
        thank thing think today touch trouble understand understood welcome wonderful worries wow
        """.split(),  # noqa: SIM905
    )
)
_ASKS = _pattern(r"""^(?:(?:and|but|so|or|also) )?(?:
    (?:am|is|are|was|were|do|does|did|can|could|would|will|shall|should|may|have|has)(?:n't)?\b
    |wh(?:at|ich|en|ere|o|y)\b|how\b|want\b|need\b|any(?:thing)?\b)""")
_TELLS_BY_ASKING = _pattern(r"^(?:did|do) you know(?: that)? (?!wh|how|if|your)|^were you aware(?: that)? ")
_SETS_THE_SCENE = _pattern(r"^(?:if|to|just|before|so that|in order|for|while|in the meantime|regarding|as for)\b")
_CLAUSE_BREAK = re.compile(r"[,;!:]\s+|\s*[—–]\s+|—|\s-\s|\s(?=(?:but|however|although)\b)")
_TURN = _pattern(r"^(?:but|however|although|though|still|that said)\b[, ]*")
_REGRET = _pattern(r"""
    ^(?:(?:I|we)(?:'m|'re| am| are) )?
        (?:afraid|(?:\w+ )?(?:sorry|happy|glad|pleased) to (?:say|tell you|inform you|confirm|report|let you know))
        (?: that)?\s
    |^let me (?:remind you|tell you|add|note|point out|assure you)(?: that)?\s
""")


def statement_in(sentence: str) -> str | Talk:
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
    for whole in clauses:
        clause = _REGRET.sub("", _TURN.sub("", whole))
        # What follows a refusal explains it, until the sentence turns.
        refusing = refusing and not _TURN.match(whole) and not _has_specifics(clause)
        if refusing or _REFUSAL.search(clause):
            kind, refusing = Talk.REFUSAL, True
            if kept and _SETS_THE_SCENE.match(kept[-1]):
                kept.pop()
        elif not _is_courtesy(clause, leads=not kept):
            kept.append(whole if kept else clause)
    statement = "".join(kept).strip(" ,;:—–-")
    only_scene = len(kept) == 1 < len(clauses) and _SETS_THE_SCENE.match(statement) and not _has_specifics(statement)
    return statement if Wording(statement).content and not only_scene else kind


def _clauses(sentence: str) -> list[str]:
    ends = [gap.end() for gap in _CLAUSE_BREAK.finditer(sentence)]
    return [sentence[start:end] for start, end in zip([0, *ends], [*ends, len(sentence)], strict=True)]


def _has_specifics(clause: str) -> bool:
    return bool(IDENTIFIER.search(clause) or re.search(r"\d", clause))


def _is_courtesy(clause: str, *, leads: bool) -> bool:
    if _COURTESY.match(clause.strip(" ,;:!.")):
        return not _has_specifics(clause) or clause.lower().startswith("here")
    content = Wording(clause).content
    return content.keys() <= _SMALL_TALK and (leads or bool(content)) and not _has_specifics(clause)
