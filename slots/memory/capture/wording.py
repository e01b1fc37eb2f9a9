"""How people ask to have something remembered, or not stored, in eight languages. The patterns read lower case."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wording:
    """One language's patterns."""

    lead_in: str
    """Words that may stand before a request, such as "please"."""
    request: str
    """How a sentence starts that asks to remember. What follows is the thing to remember."""
    closing_request: str
    """How a sentence ends that asks to remember what was just said."""
    refusal: str
    """Anywhere in a text: it is not to be remembered or stored."""
    empty_words: str
    """The words of these requests, and the commonest others. They say nothing of a memory's subject."""
    polite_request: str = "(?!)"
    """A request in the form of a question."""


ENGLISH = Wording(
    lead_in="please|pls|also|and|but|so|oh|ok|okay|hey|now|just|btw|by the way|one more thing|important|no|actually"
    "|from now on|going forward|for the future",
    request=r"(?:(?:i (?:want|need|would like)|i'd like) you to )?(?:always )?(?:remember|memori[sz]e)(?=[\s,:])"
    r"(?! (?:when|how|what|why|where|who|me|the time|that time)\b)(?: this| that)?"
    r"|(?:keep|bear) (?:this )?in mind\b|(?:don't|do not|never) forget(?: that\b|(?: this)?[:,])"
    r"|(?:save|add|commit) (?:this )?to (?:your )?memory\b|make a note(?: that\b|:)",
    polite_request=r"(?:can|could|would|will) you (?:please )?remember(?: this)?(?::| that(?= (?:\S+ ){2}))",
    closing_request=r"(?:remember (?:that|this)|keep (?:that|this) in mind)"
    r"(?: for (?:later|next time|the future))?(?:,? please)?",
    refusal=r"(?:(?:^|[^\w\s'] ?|\n ?|\b(?:please|pls|and|but|so|just|also|now) )(?:don'?t|do not|never)"
    r"|\b(?:no need to|you not to|you (?:shouldn't|should not|must not)|don't (?:want you|need) to)) (?:ever )?"
    r"(?:(?:remember|memori[sz]e)\b|(?:(?:store|save|log|record|keep|retain)(?:,| or| and)? ){1,4}"
    r"(?:any of )?(?:this|that|it|these|the following|what (?:i|follows)|anything(?! (?!from|of|about|i\b)\w))\b"
    r"(?! (?:in|into|to|under|as|on) (?!(?:your |the |any )?(?:memor|notes|ariel))))"
    r"|\boff the record\b|\b(?:this|that|it) (?:should|must|is) not (?:to )?be (?:remembered|stored|saved|logged)"
    r"|(?<!n't )(?<!not )(?<!never )\bforget (?:this|that i (?:said|told))\b",
    empty_words="remember memorize memorise mind forget",
)
GERMAN = Wording(
    lead_in="bitte|und|aber|also|ach|übrigens|außerdem|noch (?:et)?was|wichtig|nein",
    request=r"merke? (?:es )?dir\b(?: bitte)?(?: das\b| folgendes)?|(?:zum )?merken:"
    r"|denke? (?:bitte |immer )?(?:daran|dran)\b"
    r"|vergiss (?:bitte )?(?:nicht|nie)(?:, dass|:)|behalte? (?:bitte )?im (?:hinter)?kopf",
    polite_request=r"(?:kannst|könntest|würdest) du dir (?:bitte )?merken(?:, dass|:)",
    closing_request=r"merke? dir das(?: bitte)?|bitte merken",
    refusal=r"\b(?:merke? (?:es )?dir|speicher[en]?|protokolliere?) "
    r"(?:(?:sie|das|dies\w*|es|folgendes|davon|bitte|aber|dir) ){0,4}(?:nichts?\b|(?:nie|auf keinen fall)\b(?! \w))"
    r"|(?:^|[^\w\s] ?|\n|\b(?:bitte|das|dies\w*|es|folgendes|dir|aber|soll|darf) )nicht "
    r"(?:merken|(?:ab)?speichern|protokollieren|gespeichert werden)\b",
    empty_words="merk merke merken dir denk denke daran dran vergiss dass bitte "
    "ich du wir uns der die das den dem ein eine ist sind und nicht mit auf für von zu im bei",
)
SPANISH = Wording(
    lead_in="por favor|y|pero|también|además|oye|ah",
    request=r"(?:recuerda|recuerde|recordá|acu[eé]rdate(?: de)?|memoriza)(?=[\s,:])"
    r"(?! (?:cuando|cuándo|cómo)\b)(?: esto| que\b)?|ten (?:en cuenta|presente)\b|no (?:te )?olvides (?:de )?que\b",
    polite_request=r"(?:puedes|podrías) recordar que\b",
    closing_request=r"recu[eé]rdalo|recuerda (?:esto|eso)",
    refusal=r"\bno (?:lo (?:recuerdes|guardes|almacenes|memorices|registres)|recuerdes|memorices"
    r"|(?:guardes?|guardar|almacenes?|registres?|recordar) (?:esto|eso|est[ae]|nada|lo siguiente))\b",
    empty_words="recuerda recuerde recuerdas acuérdate recuérdalo olvides que el la los las un una es de en por favor",
)
FRENCH = Wording(
    lead_in="s'il (?:te|vous) pla[iî]t|stp|svp|et|mais|aussi|au fait",
    request=r"(?:souviens[- ]toi|souvenez[- ]vous|rappelle[- ]toi|rappelez[- ]vous|retiens|retenez|mémorisez?)"
    r"(?=[\s,:])(?! (?:quand|comment)\b)(?: bien)?(?: ceci| que\b)?|n'oubliez? (?:pas|jamais) qu[e']"
    r"|gardez? (?:en tête|à l'esprit|en mémoire)",
    polite_request=r"(?:peux-tu|pouvez-vous) (?:retenir|mémoriser|(?:te|vous) souvenir) qu[e']",
    closing_request=r"retiens(?:-le| ça| cela)|souviens-t'en",
    refusal=r"\b(?:ne (?:le |la |te |t'en |vous )?(?:retiens|retenez|mémorisez?|souviens|souvenez) (?:pas|rien)"
    r"|(?:ne l'|ne le )(?:enregistre|stocke|garde|sauvegarde)z? pas|ne pas (?:retenir|mémoriser)"
    r"|ne pas enregistrer(?! (?:les?|la|des?)\b)"
    r"|(?:n'|ne )(?:enregistre|stocke|garde|sauvegarde|conserve)z? (?:rien|pas (?:ça|cela|ceci|ce|cette)))\b"
    r"(?<!je ne retiens pas)",
    empty_words="souviens souvenez toi rappelle rappelez retiens retenez mémorise oublie "
    "je tu nous le les est et du des pas",
)
PORTUGUESE = Wording(
    lead_in="por favor|e|mas|também|ah",
    request=r"(?:lembre(?:[- ]se)?|lembra[- ]te|lembra(?= que\b|:)|memorize)(?=[\s,:])(?! (?:quando|como)\b)"
    r"(?: disto| disso| (?:de )?que\b)?|n[ãa]o (?:se |te )?esqueças? (?:de )?que\b|tenha em mente",
    polite_request=r"(?:você )?pode (?:se )?lembrar (?:de )?que\b",
    closing_request=r"lembre(?:-se)? (?:disso|disto)",
    refusal=r"\bn[ãa]o (?:(?:se |te )?(?:lembres?|memorizes?)"
    r"|(?:guardes?|salves?|armazenes?|registr?es?|graves?|salvar|guardar) (?:isto|isso|es[st][ae]|nada|o seguinte))\b",
    empty_words="lembre lembra lembrar esqueça disso se em uma não",
)
RUSSIAN = Wording(
    lead_in="пожалуйста|и|но|а|ещ[её]|кстати|также",
    request=r"(?:запомни|помни)(?:те)?\b(?: это)?|не забы(?:вай|вайте), что|не забудь(?:те)?, что|имей(?:те)? в виду",
    polite_request=r"можешь запомнить,? что\b",
    closing_request=r"запомни(?:те)?(?: это)?",
    refusal=r"\bне (?:(?:надо|нужно) (?:это )?(?:запоминать|сохранять|записывать)|запоминай(?:те)?"
    r"|(?:сохраняй|записывай|храни)(?:те)?(?: (?:это\w*|эту|ничего|следующее)|(?! \w)))\b",
    empty_words="запомни запомните помни помнишь что я мы ты и в на не это",
)
_JAPANESE_ASKS = (
    r"(?:(?:覚え|おぼえ|記憶し)て(?:おいて|いて)?|覚えといて|忘れないで)(?:ください|下さい|ほしい|欲しい)?[ねよ]?"
)
JAPANESE = Wording(
    lead_in="あと|それと|それから",
    request=rf"(?:これを|以下を|次のことを)?{_JAPANESE_ASKS}(?=[\s、,:：])",
    closing_request=rf"(?:これを?|それを?)?{_JAPANESE_ASKS}",
    refusal=r"(?:覚え|おぼえ|記憶し|記録し|覚えておか)な(?:いで|くて)|オフレコ"
    r"|(?:(?:これ|それ|この\w{1,8}|以下)[はを]?|^|[、。 ])保存しないで",
    empty_words="覚えて 記憶 忘れ",
)
CHINESE = Wording(
    lead_in="请你?|請你?|另外|还有|還有|对了|對了|麻烦你?|帮我|幫我",
    request=r"(?:你要|一定要)?(?:[记記]住(?!了)|牢[记記]|[记記]一下|(?:别|別|不要)忘[了记記](?=[，,:：]))(?:[这這]一?[点點个個])?",
    closing_request=r"(?:请|請)?[记記]住(?:[这這]一?[点點个個])?",
    refusal=r"(?:不要|别|別|不用|勿|无需|無需|不必)(?:[记記](?:住|下|忆|憶)"
    r"|(?:保存|存储|儲存|储存|[记記][录錄])(?:[这這]|它|以下|(?!\w))|把[这這它]\w{0,8}(?:[记記]|保存|存))",
    empty_words="记住 記住 记得 記得",
)
LANGUAGES = (ENGLISH, GERMAN, SPANISH, FRENCH, PORTUGUESE, RUSSIAN, JAPANESE, CHINESE)


def in_any_language(part: str) -> str:
    """The pattern of one field of `Wording`, for all languages."""
    return "(?:" + "|".join(getattr(language, part) for language in LANGUAGES) + ")"


def lowered(text: str) -> str:
    return text.lower().replace("’", "'")
