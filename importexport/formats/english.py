"""Dictionary lookups that decide whether a line of notes needs its heading, subject or previous line."""

import re
from functools import lru_cache
from itertools import takewhile

from importexport.dates import is_date
from inference.keywords import STOP_WORDS
from retrieval.aliases import ROLES

WORD_PATTERN = re.compile(r"[^\W_]+")
MIN_WRAP_WIDTH = 50
# A heading that consists of these alone adds nothing to the lines below it.
GENERIC_PATTERN = re.compile(
    r"\b(?:(?:work|earlier) context|top of mind|brief history|recent months|long term background|\d+"
    r"|my|me|myself|self|i|s|you|user|owner|about|of|on|for|to|the|a|some|few|and|here|are|is|what|should"
    r"|know|remember|notes?|memory|memories|facts?|things|stuff|list|profile|info|information|details"
    r"|personal|general|misc|miscellaneous|other|random|more|saved|export|exported|important|basics|summary"
    r"|journal|diary|assistant|ai|chatgpt|claude|untitled|context|file|life|overview|knowledge base)\b"
)
# A heading that changes the meaning even of a full sentence: a negation, or a clause that ends in a colon.
QUALIFIER_PATTERN = re.compile(
    r"(?i)\b(?:no|not|never|used to|outdated)\b|n['’]t\b|^(?!.*\b(?:about|memories|remember)\b).* .* .*:$"
)
SENTENCE_BREAK_PATTERN = re.compile(
    r"(?<=[.!?])(?<![\s.(][A-Za-z]\.)(?<!\b(?:Dr|Mr|Ms|St|Jr|Sr|Mt|No|vs)\.)(?<!Mrs\.)(?<!Prof\.)"
    r"\s+(?=[^\Wa-z\d])|(?<=。)"
)
PRONOUN_PATTERN = re.compile(r"(?:He|She|They|It|His|Her|Their|Its|This|These|That|Those|Both)\b")
PLACE_PATTERN = re.compile(r"\b(?:in|at|from|near)(?: [A-Z]\S*)+")
SUBJECT_PRONOUNS = {"i", "we", "he", "she", "they", "it", "you", "user"}
POSSESSIVES = {"my", "our", "his", "her", "their", "your"}
AUXILIARIES = {"am", "is", "are", "was", "were", "has", "have", "had", "does", "will", "can", "been"}
SUBORDINATORS = {"who", "that", "which", "what", "when", "where", "how", "why", "if", "because", "being"}
PREPOSITIONS = {"in", "on", "at", "to", "of", "for", "from", "with", "by", "as", "about", "since", "into"}
NON_FINAL_WORDS = {"a", "an", "the", "my", "our", "their", "and", "or", "but", "than", "never", "very", "i"}
RARE_FINAL_WORDS = {"I", "we", "not", "his", "her", *AUXILIARIES, *SUBORDINATORS, *PREPOSITIONS}


@lru_cache(maxsize=10_000)
def get_lemmas(word: str) -> dict[str, tuple[str, ...]]:
    """Return the lemmas of `word` by part of speech; empty for a word that is not in the dictionary."""
    import lemminflect  # slow to import, and most formats do not need it

    return dict(lemminflect.getAllLemmas(word.lower()))


def is_word(word: str) -> bool:
    """Return whether `word` is in the dictionary, and so is probably not a name."""
    return word.lower() in STOP_WORDS or word.lower() in PREPOSITIONS or bool(get_lemmas(word))


def is_inflected_verb(word: str) -> bool:
    return not word.endswith("ing") and word.lower() not in get_lemmas(word).get("VERB", [word.lower()])


def starts_with_verb(text: str) -> bool:
    """Return whether `text` starts with a verb that a name can precede, such as "works" or "has"."""
    return (word := text.split()[0].lower()).endswith("s") and is_inflected_verb(word)


def split_words(text: str) -> list[str]:
    return WORD_PATTERN.findall(text[:200].casefold())


def is_sentence(text: str) -> bool:
    """Return whether `text` clearly has its own subject. "Bee stings" and "Lives in Porto" do not."""
    words = split_words(text)
    first, *rest = list(takewhile(lambda word: word not in SUBORDINATORS, words[:6])) or [""]
    if rest and (first in SUBJECT_PRONOUNS or "i" in rest):
        return first in {*SUBJECT_PRONOUNS, *PREPOSITIONS, "every", "last"} or rest[0] == "and"
    has_named_subject = first in POSSESSIVES or (len(words) > 2 and first.isalpha() and not is_word(first))
    return first not in AUXILIARIES and any(
        word in AUXILIARIES or (has_named_subject and is_inflected_verb(word)) for word in rest
    )


def is_terminated(text: str) -> bool:
    return bool(re.search(r"[.!?…:。！？][\"'”’)*_]*$", text[-10:]))


def is_continuation(line: str, next_line: str, width: int = 0) -> bool:
    """Return whether the sentence in `line` clearly continues in `next_line`, if wrapped at `width`."""
    last, first = line.split()[-1], next_line.split()[0]
    if is_terminated(line) or (last == "a" and first.lower() == "i"):  # a blood type
        return False
    is_unfinished = last in NON_FINAL_WORDS or (last.endswith(",") and first.islower())
    if is_unfinished or (width and SENTENCE_BREAK_PATTERN.search(line)):
        return True
    if is_sentence(next_line) or line.islower():
        return False
    if not first.islower():
        is_full = MIN_WRAP_WIDTH <= width < len(f"{line} {first}")
        is_likely = is_full or (last in RARE_FINAL_WORDS and is_terminated(next_line))
        return is_likely and not starts_with_verb(first)
    # A verb continues "My brother Sean", but not "I keep bees".
    is_new_predicate = starts_with_verb(next_line) and is_sentence(line)
    is_likely = line[0].isupper() and (width > 0 or len(line) >= MIN_WRAP_WIDTH)
    return last in RARE_FINAL_WORDS or (is_likely and not is_new_predicate)


def is_generic(heading: str, own_name: str) -> bool:
    """Return whether `heading` is like "About me" or "Ada's notes". A surname may follow the own name."""
    own_words = split_words(own_name)
    words = GENERIC_PATTERN.sub("", " ".join(split_words(heading))).split()
    has_surname = len(words) == 2 and words[0] in own_words and not is_word(words[1])
    return has_surname or all(word in own_words for word in words)


def names_other_person(text: str, own_name: str) -> bool:
    return any(
        word.lower() in ROLES or (word.istitle() and not is_word(word) and not is_generic(word, own_name))
        for word in WORD_PATTERN.findall(text[:1000])
    )


def add_headings(text: str, headings: list[str], own_name: str, is_complete: bool = False) -> str:
    """Prefix `text` with the headings that it needs: all for a fragment, few for a sentence."""
    headings = [item for item in headings if not (is_generic(item, own_name) or is_date(item.rstrip(":")))]
    if headings and (is_complete or is_sentence(text)):
        is_about_owner = {"i", "we", "my", "our", "user", *split_words(own_name)} & {*split_words(text)[:2]}
        people = [item for item in headings if not is_about_owner and names_other_person(item, own_name)]
        people = [item for item in people if item.rstrip(":") not in text]
        headings = [item for item in headings if item in people or QUALIFIER_PATTERN.search(item)]
    return ": ".join([*(heading.rstrip(".:") for heading in headings), text])


def attach_subject(name: str, text: str) -> str:
    if re.match(rf"{re.escape(name)}(?!\w)", text, re.IGNORECASE):
        return text
    return f"{name} {text[0].lower()}{text[1:]}" if starts_with_verb(text) else f"{name}: {text}"


def split_sentences(text: str, own_name: str) -> list[str]:
    """A sentence that starts with a pronoun stays with the previous one, if it may refer to someone there."""
    sentences: list[str] = []
    subject = ""  # of the previous sentence, if it mentions no other person
    for sentence in filter(None, SENTENCE_BREAK_PATTERN.split(text)):
        if subject in ("user", *split_words(own_name)):
            sentence = re.sub(r"^(?:She|He) ", "The user ", re.sub(r"^(?:Her|His) ", "The user's ", sentence))
        pronoun = PRONOUN_PATTERN.match(sentence)
        if sentences and pronoun and pronoun[0].lower() != subject:
            sentence = f"{sentences.pop()} {sentence}"
        sentences.append(sentence)
        has_others = names_other_person(PLACE_PATTERN.sub("", sentence), own_name)
        subject = "" if has_others else sentence.removeprefix("The ").split()[0].casefold()
    return sentences
