"""The usual forms of refusals, courtesies and questions, whatever their topic."""

import re


def _pattern(verbose: str) -> re.Pattern[str]:
    """Compiles a pattern in which a space is a space, and line breaks only lay it out."""
    return re.compile(re.sub(r"\n\s*", "", verbose), re.IGNORECASE)


SOURCES = (
    r"(?:passages?|documents?|docs|documentation|context|sources?|articles?|texts?|information|info|data|records?"
    r"|materials?|excerpts?|knowledge base|listing|runbook|manual|guide"
    r"|(?:search )?results|notes|files|resources|references|faq)"
)
_NOT = r"(?: ?n't|not| not| never| no longer)"
_KNOWLEDGE = r"(?:information|info|details?|data|records?|mention|answers?|idea|knowledge|results?|references?)"
REFUSAL = _pattern(rf"""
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
    |\bnone of the(?: \w+)? {SOURCES}|{_NOT} something (?:that )?(?:I|we (?:know|can say)|(?:the|my|our) {SOURCES})\b
    |\b(?:outside|beyond|out of)(?: of)? (?:my|the scope|scope|what I)\b
    |^(?:unable|not able|cannot|can't|could not|couldn't) (?:to )?(?:answer|find|help|determine|say|assist)
    |^(?:not sure|no idea|unknown)\b
    |\b(?:not possible|impossible|difficult|hard) to (?:say|tell|determine|answer|(?:\w+ ){{2,3}}answer)
    |\bno (?:\w+ ){{1,4}}(?:mentioned|specified|stated|given|provided) in (?:the|these)(?: \w+)? {SOURCES}\b
    |\b(?:that|this|the) (?:information|detail) is(?:{_NOT} available| unavailable)
    |\bsearch (?:\w+ ){{0,2}}(?:nothing|empty|no )|\bnothing (?:relevant )?(?:came up|turned up|was found)
""")
# With a refusal's form, these leave no doubt.
ADMITS_IGNORANCE = _pattern(r"""
    \b(?:the|these|my)(?: provided| given)? (?:passages?|documents|documentation|context|sources|knowledge base)\b
    |\bI(?:'m| am) not sure\b|\bI (?:do|ca|can|could)(?:n't|not| not) (?:know|see|find)\b
""")
_PEOPLE = (
    r"(?:support|team|staff|agent|service|desk|reception|representative|professional|doctor|pharmacist|clinic|office"
    r"|provider|us|me)"
)
COURTESY = _pattern(rf"""^(?:(?:and|but|so|oh|well|please|just|do|again|also|otherwise|as always) )*(?:
    (?:many )?thanks?\b(?! to\b)|cheers\b|congrat|(?:hi|hello|hey|dear|greetings)
        (?: \S+){{0,2}}$|welcome (?:to|back|aboard)\b
    |good (?:morning|afternoon|evening|luck)|(?:I|we) appreciate (?:you|that|it)
    |best of luck|(?:best|kind|warm) (?:regards|wishes)|sincerely|see you\b
    |have (?:an? (?:\w+ ){{1,4}}?(?:day|evening|night|week|weekend|time|trip|one|visit|stay|flight|\w+ing)|fun)\b
    |have a (?:great|nice|good|wonderful|lovely|safe|pleasant|fantastic)\b|safe travels|happy \w+ing\b
    |enjoy(?: \w+){{0,2}}\W*$|take care\W*$|wishing\b|(?:I|we) can't wait
    |what an? \w+ (?:question|idea|choice)\b|don't mention it|you bet\b|(?:the )?pleasure is\b
    |give (?:us|me) a (?:call|ring|shout)\b
    |reach out\b|(?:\w+ ){{1,4}}(?:can|will|should|would|may)(?: be (?:able|happy|glad) to)?
        (?: (?:(?:help|tell|assist|advise) you|help\W*$))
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
        (?: want to| wish to)? |try |it(?: is|'s| would be) (?:best|recommended|advisable|wise) to )?
        (?:contact|reach|ask|consult|check|get|speak|talk)
            (?:ing|ting)? (?:\w+ ){{0,6}}?{_PEOPLE}\b(?! (?:at|on|by|via|through|between|from|to (?!help|assist))\b)
    |(?:tell|send|give|share with) me\b|(?:provide|share|confirm|clarify) (?:me|your|more|which|what)\b
    |(?:I'm|I am|my name is|this is) (?:\w+ ){{0,5}}?(?:assistant|bot|chatbot|AI|language model)\b
    |(?:that|this|it) (?:sounds|must be|must have been) (?:\w+ )?
        (?:frustrating|annoying|stressful|difficult|upsetting|great|fun|like a plan)
    |here(?:'s| is| are) (?:\w+ ){{0,3}}?(?:summary|overview|answer|steps|details|breakdown|what|how|list|rundown)\b
)""")
# Courtesies that may name an order or a date without stating anything of it.
ONLY_REFERS = _pattern(r"""^(?:
    here\b|congratulations on your new\b|thank(?:s| you)(?: \w+){0,2} for\b|let me (?:check|look|pull|see)\b
    |(?:I'm |I am |we're |we are )?(?:\w+ )?(?:sorry|apologi[sz]e) (?:about|for|to hear)\b
)""")
# These are polite whatever follows, so the classifier need not weigh the topic.
FORMULA = _pattern(r"""^(?:and |please )*(?:
    as an AI\b|the (?:\w+ ){1,3}team$|wishing\b|congratulations\b|here(?:'s| is) (?:everything|what|how)\b
    |(?:good )?(?:morning|afternoon|evening)\W*$|welcome (?:to|back)\b|thank(?:s| you)(?: \w+){0,2} for\b
    |consult (?:an?|your|with)\b|let (?:me|us) know if\b|(?:great|lovely|glad|good) to hear\b|how \w+ that\b
    |(?:it(?: is|'s| would be) (?:best|recommended|advisable|wise) to|consider|I(?:'d| would) (?:suggest|recommend))
        (?: (?:ask|consult|contact|speak|talk)(?:ing)?\b| check(?:ing)? with\b)
    |(?:have an? \w+|enjoy (?:the rest of )?(?:your|the))
        (?: (?:morning|afternoon|evening|night|day|week|weekend|holiday|trip|journey|visit|stay|time|one))
        (?: (?:at|to|in|with)(?: \w+){1,3})?\W*$
    |(?:what |that's )?(?:an? )?(?:good|great|excellent|fair|interesting) (?:question|point)\W*$
    |(?:stay|drive|travel|ride) safe(?:ly)?(?: and take care)?\W*$
    |(?:contact|talk to|speak to) (?:our |your |an? )?(?:support|doctor|pharmacist)(?: team)?(?: (?:if|about)\b|\W*$)
    |so (?:please|try|make sure|be sure|don't forget|you (?:may|might) want|just|feel free)\b
    |(?:the |your )?(?:[\w']+ ){0,2}(?:assistant|chatbot)\W*$|(?:I'm|I am|my name is) (?-i:[A-Z])\w+\W*$
)""")
OFFERS = _pattern(r"\b(?<!feel )(?:free|complimentary|discount|voucher)\b|feel free to (?:use|bring|take)\b")
SPEAKER = _pattern(r"\b(?:I|me|my|we|us|our)\b")
INSTRUCTS = _pattern(r"""
    (?:so )?you(?:'ll|'d| will| would| do(?:n't| not)| won't)?
        (?: (?:need|must|have to|can only|can't|cannot|owe|pay|get) (?!to worry))
""")
DESCRIBES = _pattern(r"(?!(?:it|that|this|there|here|I|you|we|what|all|everything)\b)(?:[\w']+ ){1,3}(?:is|are) ")
PERSONS = _pattern(r"\b(?:I|me|my|we|us|our|you|your)\b")
REMARK = _pattern(
    r"(?:(?:\w+ of )?(?:that|this|those)|what an?|how|here|there(?:'s| is| are) an?|no (?:need|worries))\b"
)
ADDRESSEE = re.compile(r"(?:[A-Z]\w+\.? ?){1,2}[.!,]? ?")
ASKS = _pattern(r"""^(?:(?:and|but|so|or|also) )?(?:
    (?:am|is|are|was|were|do|does|did|can|could|would|will|shall|should|may|have|has)(?:n't)?\b
    |wh(?:at|ich|en|ere|o|y)\b|how\b|want\b|need\b|any(?:thing)?\b|(?:right|you know|ok(?:ay)?) ?\?)""")
TELLS_BY_ASKING = _pattern(r"^(?:did|do) you know(?: that)? (?!wh|how|if|your)|^were you aware(?: that)? ")
SETS_THE_SCENE = _pattern(r"^(?:if|to|just|before|so that|in order|for|while|in the meantime|regarding|about|as for)\b")
LEANS = _pattern(r"""
    ^(?:if|unless|when|once|whether|so that|in order)\b|:\s*$
    |^(?:after|before|as|to|just|for|in|on|at|with|under|during|of(?! course)|regarding|about|based on)
        (?: [^\s,]+){1,4},\s*$
""")
# When to get in touch is advice. Only the address or number that follows is a claim.
BEFORE_CONTACT = _pattern(r"""
    ^(?:(?:if|should) [^,\d]+, |it's worth )(?:please |just )?(?=(?:call|contact|e-?mail|phone|ring|write to)(?:ing)? )
""")
CLAUSE_BREAK = re.compile(r"[,;!:]\s+|\s*[—–]\s+|—|\s-\s|\s(?=(?:but|however|although|because|and (?:I|it|there))\b)")
TURN = _pattern(r"^(?:but|however|although|though|still|because|that said)\b[, ]*")
PREAMBLE = _pattern(r"""
    ^(?:(?:I|we)(?:'m|'re| am| are) )?
        (?:afraid|(?:\w+ )?(?:sorry|happy|glad|pleased) to (?:say|tell you|inform you|confirm|report|let you know))
        (?: that)?\s
    |^I(?: do| also| just)? (?:know|think|believe|heard?|read|learned|can tell you)(?: that)?\s
        (?!how|wh|so\b|about|of\b|you)(?=(?:\S+ ){3})
    |^let me (?:remind you|tell you|add|note|point out|assure you)(?: that)?\s
""")
