"""How people ask to have something remembered, or not stored, in eight languages.

The patterns read lower case. Those that search a whole prompt repeat nothing without a bound, so they take linear time.
"""

import re
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Wording:
    """One language's patterns."""

    lead_in: str
    """Words that may stand before a request, such as "please"."""
    conjunction: str
    """What joins a request to the clause before it, as a comma does."""
    request: str
    """How a clause starts that asks to remember. It reads on far enough to tell a statement from a feature's name."""
    polite_request: str
    """A request in the form of a question."""
    bare_request: str
    """A clause that asks to remember what stands before or after it."""
    reminder: str
    """A request to do something. It is of the task in hand, unless it is `lasting`."""
    passing: str
    """Words that tie a request to the moment, unless it is `lasting`."""
    lasting: str
    question_tag: str
    """A last word that makes no question of a request, such as "ok?"."""
    list_heading: str
    """Words that announce the person's own list, and not a paste."""
    possible_refusal: str
    """A negation near a verb of remembering or storing, or an idiom of secrecy. It may be a rule about code."""
    refusal: str
    """What can only mean that the person's words are not to be stored."""
    empty_words: str
    """The words of these requests, and the commonest others. They say nothing of a memory's subject."""


_NEAR = r"(?:,[^,.!?]{1,40},|[^,.;:!?]{0,20}, (?:dass|wenn|чтобы?|если)\b)?[^,.;:!?]{0,60}?"
"""From a negation to its verb: the same clause, but for an aside or the comma of "I do not want, that you"."""
_END = r"(?=\s{0,3}(?:[,;:!)–—，。；：！、]|[.?？](?!\w)|- |\n|$))"
"""A clause ends here."""
_PAUSE = r"(?= ?[,:：，、–—]| - )"

_ENGLISH_NOT = r"(?:do ?n'?t|not|never|didn'?t|shouldn'?t|mustn'?t|no need to)"
_ENGLISH_STORE = r"(?:remember|memori[sz]e|store|save|log|record|keep|retain)"
_ENGLISH_THIS = r"(?:(?:any of )?(?:this|that|it)(?: message| prompt| conversation| info| information)?|the following)"
_ENGLISH_MEMORY = r"(?:your (?:long[- ]term )?(?:memory|memories|notes)|long[- ]term memory|ariel)\b"
_ENGLISH_THAT = (
    r" that(?= \S+ \S)(?! (?:\w+ )?(?:bug|issue|error|problem|crash|time|day|thing|test|file|function|choice|setting"
    r"|value|selection|state)(?:,| (?:from|we|i|you|with|where|when|in|about|that|for|across)\b))"
    r"(?! \w+ from (?:yesterday|last|earlier|before)\b)"
)
_ENGLISH_STATEMENT = (
    rf"(?:{_ENGLISH_THAT}|{_PAUSE}|(?= (?:we|i|you|it's|always|never)\b)|(?= (?:the|my|our) (?:\S+ ){{1,3}}(?:is|are) )"
    r"|(?= (?:this|that|these|the following|for|how|where)\b[^:.]{0,40}:))"
)
ENGLISH = Wording(
    lead_in="please|pls|also|and|but|so|oh|ok|okay|hey|now|just|btw|by the way|one more thing|important|no|actually"
    "|yes|thanks|fyi|from now on|going forward|for the future|for future reference",
    conjunction=" (?:and|but) ",
    request=r"(?:(?:i (?:want|need|would like)|i'd like) you to |(?:one (?:more )?thing|something) to )?(?:always )?"
    rf"(?:remember|memori[sz]e|(?:don'?t|do not|never) forget){_ENGLISH_STATEMENT}"
    r"|(?:keep|bear) (?:this )?in mind\b"
    rf"|(?:save|add|commit) (?:this )?to (?:your )?memory(?:{_PAUSE}| that\b)|make a note(?: that\b|:)"
    r"|note for (?:the future|later|next time):",
    polite_request=rf"(?:can|could|would|will) you (?:please )?remember(?:(?: this)?:|{_ENGLISH_THAT}| (?:i|we)\b)",
    bare_request=r"(?:(?:remember|memori[sz]e) (?:that|this|the following)|keep (?:that|this) in mind"
    r"|(?:save|add|commit) (?:this|that) to (?:your )?memory)(?: for (?:later|next time|the future))?(?:,? please)?",
    reminder=r"(?:always )?(?:remember|(?:don'?t|do not|never) forget)[,:]? (?:not |never )?to\b",
    passing=r"\b(?:(?:already|just) (?:told|said|asked)|i told you|yesterday|today|(?:right|for) now|this time"
    r"|before you (?:finish|stop)|only have \w+ (?:minutes|hours?)|in the (?:docstring|comment))\b",
    lasting=r"\b(?:always|never|from now on|going forward|in (?:the )?future|every time|whenever)\b",
    question_tag="ok|okay|alright|got it|will you|please",
    list_heading=r"\b(?:things|points|notes|tasks|requests|also)\b",
    possible_refusal=r"\b(?:\w{2,6}n't|dont|doesnt|didnt|shouldnt|mustnt|wont|cannot|not|never|no(?=\s)|none|nothing"
    rf"|without|avoid|stop|skip|refrain)\b(?! forget){_NEAR}\b(?:remember\w*|memor[iy]\w*|stor(?:e[sd]?|ing|age)"
    r"|sav(?:e[sd]?|ing)|log(?:s|ged|ging)?(?! ?(?:in|out)\b)|record\w*|retain\w*|keep\w*|kept|persist\w*|archiv\w*"
    r"|notes?|trace|(?:writ|jot)\w* (?:\w+ ){0,3}down|hold on ?to)\b"
    rf"|\b{_ENGLISH_STORE} (?:none|nothing)\b|\b(?:keep|leave|stays?|exclude|omit|wipe|erase|delete)\b{_NEAR}"
    r"\b(?:out of|off|from) (?:\S+ ){0,2}(?:memory|notes|logs?|records?|history)\b"
    r"|\boff[- ]the[- ]record\b|\bconfidential|\bin confidence\b"
    r"|\bbetween (?:us|you and me)\b|\b(?:this|that|it) to yourself\b|\bthis (?:is|stays) private\b"
    r"|(?<!n't )(?<!dont )(?<!not )(?<!never )\bforget (?:this|that|it|what|i|about)\b",
    refusal=r"(?:(?:^|[^\w\s'] ?|\n ?|\b(?:please|pls|and|but|so|just|also|now|btw|ok|okay|hey|actually) )"
    r"(?:don'?t|do not|never)|\b(?:no need to|you (?:not(?: to)?|didn't|shouldn't|should not|must not)"
    r"|don't (?:want you|need) to)) (?:ever )?"
    rf"(?:(?:{_ENGLISH_STORE}(?:,| or| and)? ){{0,3}}{_ENGLISH_STORE}(?: {_ENGLISH_THIS}| anything| my \w+)?"
    rf"(?:{_END}| (?:please|but|anywhere|under any|in any way|what i|what follows)\b)"
    rf"|(?:{_ENGLISH_STORE}|put|add|write|commit) (?:{_ENGLISH_THIS} (?:down|(?:in|into|to) memory){_END}"
    rf"|(?:\w+ ){{0,4}}(?:in|into|to) {_ENGLISH_MEMORY}))"
    rf"|\b(?:keep|leave) {_ENGLISH_THIS} out of (?:memory{_END}|{_ENGLISH_MEMORY})"
    rf"|\boff[- ]the[- ]record(?:{_END}| (?:i|but|please)\b)"
    rf"|\b(?:(?:this|that) (?:should|must|is)(?: not|n't) (?:to )?be|don'?t want {_ENGLISH_THIS}(?: to be)?) "
    rf"(?:remembered|stored|saved|logged){_END}"
    rf"|(?<!n't )(?<!dont )(?<!not )(?<!never )\bforget (?:this{_END}|(?:that )?i (?:said|told)\b)",
    empty_words="remember memorize memorise mind forget",
)

_GERMAN_NOT = r"(?:nichts?|nie(?:mals)?|kein\w{0,8}|nirgend\w{1,5})"
_GERMAN_FILLERS = (
    r"(?:(?:sie|sich|das|dies\w{0,2}|es|folgendes|davon|bitte|aber|dir|lieber|besser|bloß|nachricht) ){0,5}"
)
GERMAN = Wording(
    lead_in="bitte|und|aber|also|ach|übrigens|außerdem|noch (?:et)?was|wichtig|nein|ja|danke|ab jetzt",
    conjunction=" (?:und|aber) ",
    request=r"(?:merke? (?:es )?dir|merken sie sich)\b|(?:zum )?merken?:|nicht vergessen:"
    r"|denke? (?:bitte |immer )?(?:daran|dran)\b"
    r"|vergiss (?:bitte )?(?:nicht|nie)(?:,? dass|:)|behalte? (?:bitte )?im (?:hinter)?kopf",
    polite_request=r"(?:(?:kannst|könntest|würdest) du dir|könnt?en sie sich) (?:bitte )?merken(?:,? dass|:)",
    bare_request=r"(?:merke? dir|merken sie sich)(?: bitte)?(?: das| folgendes)?(?: bitte| gut)?|bitte merken",
    reminder=r"(?:denke? (?:bitte |immer )?(?:daran|dran)|vergiss (?:bitte )?(?:nicht|nie))\b(?!,? dass)"
    r".{0,200}(?:\bzu |\wzu)\w+n\W*$",
    passing=r"\b(?:gestern|heute|schon gesagt|diesmal|vorerst)\b",
    lasting=r"\b(?:immer|nie|niemals|ab (?:jetzt|sofort|heute)|künftig|in zukunft|jedes mal)\b",
    question_tag="ja|bitte",
    list_heading=r"\b(?:dinge|sachen|punkte|aufgaben)\b",
    possible_refusal=rf"\b{_GERMAN_NOT}\b(?! vergessen){_NEAR}"
    r"(?:speicher|merk(?:en|st)\b|gemerkt|protokoll|notier|behalt|gedächtnis|erinner|logg"
    r"|auf(?:zu|ge)?(?:schr|zeichn|bew))"
    r"|\b(?:merk|speicher|protokollier|notier|behalt|logg|schreib(?=[^.,]{1,40} auf\b))(?:e|en|t)?\b"
    rf"(?:(?!dass)[^,.;:!?]){{0,60}}?\b{_GERMAN_NOT}\b"
    r"|\bunter uns\b|\bvertraulich|\bfür dich behalten|\bvergiss (?:das|es)\b(?! nicht)",
    refusal=rf"\b(?:merke? (?:es )?dir|merken sie sich|speicher[en]?|protokolliere?) {_GERMAN_FILLERS}"
    rf"(?:nichts?(?: ab)?|nie|auf keinen fall){_END}"
    rf"|(?:^|[^\w\s] ?|\n){_GERMAN_FILLERS}(?:(?:soll|darf|sollst|brauchst|musst) (?:du )?{_GERMAN_FILLERS})?"
    rf"(?:nicht|auf keinen fall) (?:zu )?(?:merken|(?:ab)?speichern|protokollieren|gespeichert werden){_END}",
    empty_words="merk merke merken dir denk denke daran dran vergiss dass bitte "
    "ich du wir uns der die das den dem ein eine ist sind und nicht mit auf für von zu im bei",
)

_SPANISH_REMEMBER = r"(?:recuerda|recuerde|recordá|acu[eé]rdate|acordate|memoriza|no (?:te )?olvides)"
_SPANISH_STORE = r"(?:recuerdes|guardes?|almacenes?|memorices|registres?|guardar|recordar)"
SPANISH = Wording(
    lead_in="por favor|y|pero|también|además|oye|ah|vale|gracias|sí",
    conjunction=" (?:y|pero) ",
    request=rf"(?:{_SPANISH_REMEMBER}|(?:quiero|necesito) que recuerdes)(?: siempre)?"
    rf"(?: (?:de )?que\b|(?: esto| lo siguiente)?{_PAUSE})|ten (?:en cuenta|presente)\b",
    polite_request=r"(?:puedes|podrías) recordar que\b",
    bare_request=r"recu[eé]rdalo|recuerda (?:esto|eso|lo siguiente)",
    reminder=rf"{_SPANISH_REMEMBER}(?: de)?(?: siempre| nunca| no)? \w+[aei]r(?:l[oa]s?)?\b",
    passing=r"\b(?:ayer|hoy|ya te (?:lo )?dije|por ahora|esta vez)\b",
    lasting=r"\b(?:siempre|nunca|jamás|a partir de ahora|de ahora en adelante|cada vez)\b",
    question_tag="vale|de acuerdo|por favor",
    list_heading=r"\b(?:cosas|puntos|tareas)\b",
    possible_refusal=rf"\b(?:no(?=\s)|nunca|jam[aá]s|nada|ni|sin|evita\w?)\b(?! (?:te )?olvides){_NEAR}"
    r"\b(?:recuerd|record|acuerd|guard|almacen|memori|registr|anot|apunt|conserv|reteng|reten|grab|conste|rastro)"
    r"|\bentre (?:nosotros|t[uú] y yo)\b|\bconfidencial|\bextraoficial|\bolv[ií]da(?:lo| es[t]?o)\b",
    refusal=rf"\bno (?:quiero que )?(?:l[oa]s? {_SPANISH_STORE}{_END}|{_SPANISH_STORE}"
    rf"(?:(?: esto| eso| nada(?: de esto)?| lo siguiente| est[eoa]s? (?:datos?|mensaje|información))?{_END}"
    r"| lo que (?:te|voy|sigue)\b| (?:\w+ ){0,2}en tu memoria))",
    empty_words="recuerda recuerde recuerdas acuérdate recuérdalo olvides que el la los las un una es de en por favor",
)

_FRENCH_REMEMBER = (
    r"(?:souviens[- ]toi|souvenez[- ]vous|rappelle[- ]toi|rappelez[- ]vous|retiens|retenez|mémorisez?"
    r"|merci de retenir|n'oubliez? (?:pas|jamais))"
)
_FRENCH_STORE = r"(?:retiens|retenez|retenir|(?:m[ée]moris|enregistr|stock|gard|sauvegard|conserv|not)e[zr]?)"
_FRENCH_THIS = r"(?:[çc]a|cela|ceci|ce message|ces (?:infos|informations|données)|cette info(?:rmation)?|en mémoire)"
FRENCH = Wording(
    lead_in="s'il (?:te|vous) pla[iî]t|stp|svp|et|mais|aussi|au fait|merci|oui",
    conjunction=" (?:et|mais) ",
    request=rf"{_FRENCH_REMEMBER}(?: bien)?(?: qu(?:e\b|')|(?: ceci| ça| cela)?{_PAUSE})|notez? bien qu[e']"
    r"|gardez? (?:en tête|à l'esprit|en mémoire)(?: qu[e']| ?:)",
    polite_request=r"(?:peux-tu|pouvez-vous) (?:retenir|mémoriser|(?:te|vous) souvenir) qu[e']",
    bare_request=r"(?:retiens|retenez)(?:-le|(?: bien)? (?:ça|cela|ceci))|souviens-t'en",
    reminder=rf"{_FRENCH_REMEMBER} d(?:e |')",
    passing=r"\b(?:hier(?=\W*$|,)|aujourd'hui|déjà dit|pour l'instant|cette fois)\b",
    lasting=r"\b(?:toujours|jamais|désormais|dorénavant|à partir de maintenant|chaque fois)\b",
    question_tag="d'accord|stp",
    list_heading=r"\b(?:choses|tâches)\b",
    possible_refusal=r"\b(?:n'|(?:ne|pas|jamais|rien|sans|aucune?|inutile|[ée]vitez?)\b)"
    rf"(?!oublie)(?<!oublie pas)(?<!oubliez pas){_NEAR}"
    r"\b(?:retien|reten|m[ée]mo[ri]|enregistr|stock|gard|sauvegard|conserv|not[eé]|souv[ie]en|souven|consign)"
    rf"|\b(?:{_FRENCH_STORE}|souviens)(?:[- ](?:le|la|les|toi|surtout|donc)){{0,2}} (?:pas|rien|jamais)\b"
    r"|\bentre nous\b|\bgarde[- ](?:[çc]a|le|cela) pour toi|\bconfidentiel|\boubliez? (?:[çc]a|ce que)\b",
    refusal=rf"(?<!je )(?<!je ne )(?<!je n')\b(?:ne (?:l[ea] |l')?|n')?(?:{_FRENCH_STORE} (?:surtout )?(?:pas|rien)"
    rf"|pas (?:retenir|mémoriser|enregistrer|sauvegarder))(?: {_FRENCH_THIS}){{1,2}}{_END}"
    rf"|(?<!je )\b(?:ne (?:l[ea] |l')?|n')(?:{_FRENCH_STORE} (?:surtout )?(?:pas|rien)|pas {_FRENCH_STORE}){_END}",
    empty_words="souviens souvenez toi rappelle rappelez retiens retenez mémorise oublie "
    "je tu nous le les est et du des pas",
)

_PORTUGUESE_REMEMBER = r"(?:lembr[ea](?:[- ][st]e)?|memorize|n[ãa]o (?:se |te )?esque(?:ças?|ce))"
PORTUGUESE = Wording(
    lead_in="por favor|e|mas|também|ah|obrigad[oa]|sim",
    conjunction=" (?:e|mas) ",
    request=rf"(?:quero que (?:você )?(?:se )?)?{_PORTUGUESE_REMEMBER}(?: sempre)?"
    rf"(?: (?:de )?que\b|(?: disto| disso| do seguinte)?{_PAUSE})|tenha em mente|guarde is[st]o:",
    polite_request=r"(?:você )?pode (?:se )?lembrar (?:de )?que\b",
    bare_request=r"lembr[ea](?:-se)? (?:disso|disto|do seguinte)",
    reminder=rf"{_PORTUGUESE_REMEMBER}(?: sempre)? de (?:sempre |nunca |não )?\w+[aei]r\b",
    passing=r"\b(?:ontem|hoje|já (?:te )?(?:disse|falei)|por enquanto|desta vez)\b",
    lasting=r"\b(?:sempre|nunca|jamais|a partir de agora|de agora em diante|toda vez)\b",
    question_tag="t[áa]|beleza",
    list_heading=r"\b(?:coisas|pontos|tarefas)\b",
    possible_refusal=rf"\b(?:n[ãa]o(?=\s)|nunca|jamais|nada|nem|sem|evite)\b(?! (?:se |te )?esque){_NEAR}"
    r"\b(?:lembr|mem[oó]ri|guard|salv|armazen|regist|grav|anot)"
    r"|\bentre n[óo]s\b|\bem off\b|\bsigilo|\besque(?:ça|ce) (?:isso|isto|o que)\b",
    refusal=r"\bn[ãa]o (?:quero que (?:você )?)?(?:se |te )?(?:lembr|memoriz|guard|salv|armazen|registr?|grav)"
    r"(?:es?|ar?)"
    r"(?:(?: d?is[st]o| nada(?: disso)?| o seguinte| es[st][ae]s? (?:dados|mensagem|informação)| na memória){1,2}"
    rf"{_END}| (?:\w+ ){{0,2}}na [st]ua memória)",
    empty_words="lembre lembra lembrar esqueça disso se em uma não",
)

_RUSSIAN_THIS = r"(?: (?:это|этого|ничего|следующее|эти данные|это сообщение|пожалуйста|в память|в памяти)){0,3}"
RUSSIAN = Wording(
    lead_in="пожалуйста|и|но|а|ещ[её]|кстати|также|спасибо|да",
    conjunction=" (?:и|но) ",
    request=rf"(?:запомни|помни)(?:те)?(?: это| пожалуйста| следующее| на будущее)?(?:{_PAUSE}| (?:что|мы|я|у нас)\b)"
    r"|не заб(?:ывай|удь)(?:те)?(?:,? что\b|:)|имей(?:те)? в виду|учти(?:те)?,? что\b",
    polite_request=r"може(?:шь|те) запомнить,? что\b",
    bare_request=r"запомни(?:те)?(?: это| следующее)?",
    reminder=r"не заб(?:ывай|удь)(?:те)? (?:всегда )?\w+ть(?:ся)?\b",
    passing=r"\b(?:вчера|сегодня|уже говорила?|на этот раз)\b",
    lasting=r"\b(?:всегда|никогда|отныне|впредь|каждый раз)\b",
    question_tag="ладно|хорошо|ок",
    list_heading=r"\b(?:вещи|пункта|задачи|момента)\b",
    possible_refusal=rf"\b(?:не|нельзя|никогда|без|незачем)\b(?! заб[уы]){_NEAR}"
    r"\b(?:запом|помн|сохран|хран|запис|запиш|памят|логир|фиксир)"
    r"|\b(?:запоминать|сохранять|записывать|хранить)\b[^,.;:!?]{0,40}?\b(?:не|нельзя)\b"
    r"|\bмежду нами\b|\bконфиденциальн|\bпо секрету|\bне для протокола|(?<!не )\bзабудь",
    refusal=rf"\bне (?:(?:надо|нужно|стоит) (?:это )?)?(?:(?:запомина|сохраня|записыва)(?:й|йте|ть)|храни(?:те)?)"
    rf"{_RUSSIAN_THIS}{_END}",
    empty_words="запомни запомните помни помнишь что я мы ты и в на не это",
)

_JAPANESE_PLEASE = r"(?:ください|下さい|ほしい|欲しい)?[ねよ]?"
_JAPANESE_REMEMBER = r"(?:(?:覚え|おぼえ|記憶し)て(?:おいて|いて)?|覚えといて)"
_JAPANESE_ASKS = rf"(?:{_JAPANESE_REMEMBER}|忘れないで){_JAPANESE_PLEASE}"
_JAPANESE_CLAUSE = r".{1,600}?(?:こと[をは]?|のを|って|と|から|ので)"
JAPANESE = Wording(
    lead_in="あと|それと|それから",
    conjunction="、",
    request=rf"(?:これを|以下を|次のことを)?{_JAPANESE_ASKS}(?=[\s、,:：])"
    rf"|^{_JAPANESE_CLAUSE}{_JAPANESE_REMEMBER}{_JAPANESE_PLEASE}\W*$",
    polite_request=rf"{_JAPANESE_CLAUSE}{_JAPANESE_REMEMBER}(?:もらえ|くれ|いただけ)",
    bare_request=rf"(?:これを?|それを?|以下を|次のことを)?{_JAPANESE_ASKS}",
    reminder=rf"^.{{1,600}}?[をは]忘れないで{_JAPANESE_PLEASE}\W*$",
    passing="昨日|今日|今回|今だけ",
    lasting="常に|いつも|必ず|毎回|今後|これから",
    question_tag="いい",
    list_heading=r"\d[つ点]|お願い",
    possible_refusal=r"(?:覚え|おぼえ|記憶|記録|保存|保管|保持|メモ|履歴|残[さし]|書き留め)[^忘,.:，。：！？、]{0,12}?"
    r"(?:な[いく]|ません|ず|不要|禁止|無用|だめ|ダメ|やめ|控え)|オフレコ|内緒|ここだけの話|秘密に|忘れて",
    refusal=r"オフレコ|(?:覚え|おぼえ|記憶し|覚えておか|記憶に残さ)な(?:いで|くて)"
    r"|(?:(?:これ|それ|以下|(?:この|今の)(?:話|内容|情報|メッセージ|会話))[はを]?|^|[、。 ])"
    r"(?:メモリー?に|記憶に)?(?:絶対に?)?(?:保存|記録)しないで",
    empty_words="覚えて 記憶 忘れ",
)

_CHINESE_REMEMBER = r"(?:[记記]住(?!了)|牢[记記]|[记記]一下)"
_CHINESE_THIS = r"(?:[这這](?:[个個些]|[条條段](?:消息|信息|[话話])?)?|它|以下[内內]容)"
_CHINESE_STORE = r"(?:[记記](?:住|下来?|[录錄])?|保存|存[储儲]?|[储儲]存)"
CHINESE = Wording(
    lead_in="请你?|請你?|另外|还有|還有|对了|對了|麻烦你?|帮我|幫我|好的|以[后後]",
    conjunction="[并並]且?",
    request=rf"(?:(?<=[请請你])|(?<=[帮幫]我)|(?<=以[后後])|你要|一定要){_CHINESE_REMEMBER}"
    rf"|{_CHINESE_REMEMBER}(?:[这這]一?[点點个個])?(?=[，,:：\s]|[我咱][们們]|我[是用喜叫在不]|以[后後]|永[远遠]|不要)"
    r"|(?:别|別|不要)忘[了记記](?=[，,:：]|我[们們])",
    polite_request=r"你?(?:能|可以)(?:[帮幫]我)?[记記]住我[们們]",
    bare_request=r"[记記]住(?:[这這]一?[点點个個]|以下[内內]容)?",
    reminder=r"(?:别|別|不要)忘[了记記](?![，,:：]|我[们們])|[记記]得(?=要|每次|以[后後])",
    passing="昨天|今天|[这這]次|[暂暫][时時]",
    lasting="永[远遠]|[总總]是|每次|以[后後]|今[后後]|始[终終]",
    question_tag="好[吗嗎]|行[吗嗎]|可以[吗嗎]",
    list_heading="件事|[几幾两兩三][点點]",
    possible_refusal=r"(?:不|(?<![特分区區识識级級类類])[别別]|勿|[无無][需须須]|禁止|避免)(?!要?忘)[^,.;:!?，。；：！？、]{0,20}?"
    r"(?:[记記]|存(?!在(?!\w))|保留|留[下底])|保密|私下|忘掉",
    refusal=rf"(?:^|\W|[请請]|{_CHINESE_THIS})(?:不要|[别別]|不用|勿|[无無]需|不必|不需要)(?:把{_CHINESE_THIS})?"
    rf"{_CHINESE_STORE}(?:{_CHINESE_THIS}?{_END}|[到进進在]你?的?[记記][忆憶]|我的)",
    empty_words="记住 記住 记得 記得",
)
LANGUAGES = (ENGLISH, GERMAN, SPANISH, FRENCH, PORTUGUESE, RUSSIAN, JAPANESE, CHINESE)


FAULT_REPORT = (
    r"\b(?:the|my|our) (?:\S{1,40} ){1,2}(?:(?:is|are|was|were)(?:n't| not) "
    r"(?:saving|storing|logging|recording|keeping|persisting|remembering)"
    r"|(?:does ?n't|does not|didn't|did not|won't|can't|cannot) (?:save|store|log|record|keep|persist|remember))\b"
)
"""What a program fails to do, as in "the tests are not saving the file". It asks nothing of the agent's memory."""


def in_any_language(part: str) -> str:
    """The pattern of one field of `Wording`, for all languages."""
    return "(?:" + "|".join(getattr(language, part) for language in LANGUAGES) + ")"


@cache
def pattern_of(part: str) -> re.Pattern[str]:
    """It is compiled at first use, since listing the tools needs none."""
    return re.compile(in_any_language(part))


def lowered(text: str) -> str:
    return text.lower().replace("’", "'")
