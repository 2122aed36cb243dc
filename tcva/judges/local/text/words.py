"""Reduces English text to what can be compared: plain wording, words and their stems."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import snowballstemmer


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FUNCTION_WORDS = word_set("""
    a about above across after again all along already also although always am among an and another any anything are
    around as at be because been before being below between both but by can could did do does doing done down during
    each either else etc even ever every few for from further get gets got had has have having he her here hers herself
    him himself his how however i if in into is it its itself just least less let like many may me might more most much
    must my myself now of off on once one ones only onto or other others our ours out over own per please quite rather
    really s same several shall she should since so some something still such than that the their theirs them
    themselves then there these they this those though through throughout thus till to too toward towards under until
    up upon us very via was we well were what when where whereas whether which while who whom whose why will with within
    would yeah yes yet you your yours yourself
""")
NEGATIONS = word_set("no not never none nothing neither nor without nobody unable lack lacks lacking unavailable")
# Words with which writers steer a text. Evidence is not expected to hold them.
_STEERING = word_set("""
    according additionally addition article based context currently described describes discusses document documents
    example finally first following furthermore given include included includes including indicates information instance
    lastly meanwhile mention mentioned mentions moreover next note noted notes overall passage passages stated states
    step steps summary text therefore unfortunately various
""")
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
SPELLED = {word: value for value, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split())}
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
SPELLED |= {word: value * 10 for value, word in enumerate(_TENS, 2)}
_SAME = {"$": "dollar", "usd": "dollar", "€": "euro", "eur": "euro", "£": "pound", "gbp": "pound", "%": "percent"}
_SAME |= {"twice": "2", "dozen": "12", "midday": "noon", "hundred": "100", "thousand": "1000"}
_MONTHS = "January February March April May June July August September October November December"
MONTHS = _MONTHS.split()
_SAME |= {name[:3]: name for name in f"{_MONTHS} Monday Tuesday Thursday Friday".lower().split()}

# A masked value, an address or a code: it is right only if it was copied.
IDENTIFIER = re.compile(
    r"""\[(?:phone|email|card|key)-[0-9a-f]{4,}\]
      | (?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+
      | (?:https?://|\bwww\.)[^\s<>()\[\]"']*[^\s<>()\[\]"'.,;:!?/]
      | \b(?!USD|EUR|GBP|CHF|INR|JPY)[A-Z]{1,6}-?\d{3,}[A-Z\d]*\b
      | \b\d{3}-\d{3}-\d{4}\b""",
    re.VERBOSE,
)
TOKEN = re.compile(r"(?P<token>\d+(?:,\d{3})*(?:\.\d+)?|[^\W\d_]+|[$€£%])(?:'[a-z]{1,2}\b|(?<=\d)(?:st|nd|rd|th)\b)?")
_TENS_AND_UNITS = re.compile(rf"\b({'|'.join(_TENS)})[- ]({'|'.join(_UNITS.split()[1:10])})\b", re.IGNORECASE)
_LINK = re.compile(r"!?\[([^\[\]]*)\]\((\S{1,500}?)\)")
_MARKUP = re.compile(r"\*+|`+|~~|(?<!\w)_+|(?<!_)_++(?!\w)|</?(?:b|i|p|br|em|strong|li|ul|ol|div|span|td|tr)\s?/?>")
_LATEX = re.compile(r"\\[()\[\]]|\\(?=[$%])|\\(?:text|mathrm|mathbf)\b|\{(?=,\})|(?<=\{,)\}")
_COMPARISON = re.compile(r"(?<![-=])(<=|>=|[<>≤≥]) ?(?=[-$€£]?\d)")
_COMPARISONS = {"<": "less than", ">": "more than", "<=": "at most", "≤": "at most", ">=": "at least", "≥": "at least"}
_MINUS = re.compile(r"(?<![^\s(:=])[-−](?=[$€£]?\d)")
_CENTS = re.compile(r"(?<=\d)\.\d0\b(?!\.\d)")
_PRICE = re.compile(r"([€£]) ?(\d+(?:[,.]\d+)*(?: ?(?:million|billion|m|bn|k)\b)?)")
_DATE = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)(?:T|\b)")
_TIME = re.compile(r"(?<![\d:])([01]?\d|2[0-4]):([0-5]\d|0)(?::\d\d(?:\.\d+)?Z?)?(?![\d:])(?: ?([ap])\.?m\b)?", re.I)


def plain(text: str, *, clock_24: bool = False) -> str:
    """The text without Markdown, on one line, with dates, times and prices written in one way."""
    text = unicodedata.normalize("NFKC", text.encode(errors="replace").decode())
    text = text.replace("’", "'").replace("“", '"').replace("”", '"')
    text = _MARKUP.sub("", _LINK.sub(lambda link: f"{link[1]} ({link[2]})" if "//" in link[2] else link[1], text))
    # The model hardly sees a sign, so it is spelled out.
    text = _MINUS.sub("minus ", _COMPARISON.sub(lambda sign: f" {_COMPARISONS[sign[1]]} ", _LATEX.sub("", text)))
    text = _TENS_AND_UNITS.sub(lambda pair: str(sum(SPELLED.get(part.lower(), 0) for part in pair.groups())), text)
    text = _DATE.sub(lambda date: f"{MONTHS[int(date[2]) - 1]} {int(date[3])}, {date[1]} ", text)
    text = _CENTS.sub(lambda cents: cents[0].rstrip("0").rstrip("."), text)
    # The entailment model misreads "€512.5" against "512.5 EUR".
    text = _PRICE.sub(lambda price: f"{price[2]} {'EUR' if price[1] == '€' else 'GBP'}", text)
    return " ".join(_TIME.sub(lambda time: _twelve_hour(time, clock_24), text).split())


def plain_question(text: str) -> str:
    """Of a long message, the two ends: what is asked stands before or after what is pasted."""
    return plain(text if len(text) <= 1000 else f"{text[:500]}\n{text[-500:]}")


def _twelve_hour(time: re.Match[str], clock_24: bool) -> str:
    hour, minutes = int(time[1]), int(time[2])
    if time[3]:
        half = time[3].lower()
    elif clock_24 or hour > 12 or time[1].startswith("0"):
        half = "p" if 12 <= hour < 24 else "a"
    else:
        return f"{hour}:{minutes:02}"
    if hour % 12 == 0 and not minutes:
        return "noon" if half == "p" else "midnight"
    return f"{hour % 12 or 12}{f':{minutes:02}' if minutes else ''} {half}m"


@lru_cache(maxsize=50_000)
def stem(token: str) -> str:
    word = token.lower()[:40]
    if word[0].isdigit():
        whole, _, fraction = word.replace(",", "").partition(".")
        return f"{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".rstrip(".")
    if word in SPELLED:
        return str(SPELLED[word])
    word = "".join(letter for letter in unicodedata.normalize("NFKD", word) if not unicodedata.combining(letter))
    # A stemmer keeps state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(_SAME.get(word, word))) or token


def is_content(token: str) -> bool:
    word = token.lower()
    return not (word in FUNCTION_WORDS or word in NEGATIONS or word in _STEERING or (len(word) == 1 and word.isalpha()))


def content_words(text: str) -> Iterator[re.Match[str]]:
    return (word for word in TOKEN.finditer(text) if is_content(word["token"]))


class Wording:
    """Plain text, taken apart."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[str] = TOKEN.findall(text)
        self.stems = [stem(token) for token in self.tokens]
        self.content = {root: token for root, token in zip(self.stems, self.tokens, strict=True) if is_content(token)}
        """The stems that carry meaning, in order, each with a word that has it."""
