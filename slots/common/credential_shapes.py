"""The shapes that credentials have in text. `credentials.py` looks for them."""

from typing import NamedTuple

# Only shapes that an issuer has made distinctive: hashes, UUIDs and other random-looking text must survive.
_TOKENS = (
    r"ariel_[0-9a-f]{8}_[A-Za-z0-9_-]{32,}",
    r"sk-(?:ant|proj|svcacct|admin|or)-[A-Za-z0-9_-]{16,}",
    r"sk-(?=[A-Za-z_-]{0,200}[A-Z0-9])[A-Za-z0-9_-]{0,200}?[A-Za-z0-9]{20}[A-Za-z0-9_-]*",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    r"whsec_[A-Za-z0-9]{24,}",
    r"gh[pousr]_[A-Za-z0-9]{20,}",
    r"github_pat_[A-Za-z0-9_]{22,}",
    r"glpat-[A-Za-z0-9_-]{20,}",
    r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}(?![0-9A-Z])",
    r"AIza[A-Za-z0-9_-]{35}",
    r"ya29\.[A-Za-z0-9_-]{20,}",
    r"(?:hf|npm|gsk)_[A-Za-z0-9]{30,}",
    r"pypi-AgE[A-Za-z0-9_-]{30,}",
    r"SG\.[A-Za-z0-9_-]{20,}\.[A-Za-z0-9_-]{20,}",
    r"\d{8,10}:AA[A-Za-z0-9_-]{33}",
)
_TOKEN_STARTS = (
    *("ariel_", "sk-", "sk_", "rk_", "whsec_", "gh", "github_", "glpat-", "xox", "xapp-", "akia", "asia", "aiza"),
    *("ya29.", "hf_", "npm_", "gsk_", "pypi-", "sg.", ":aa"),
)
DIGITS_BEFORE = {":aa": (10, 9, 8)}

_PASSWORD = r"pass(?:word|wd|phrase|code)"
_SECRET_NAME = (
    rf"(?:{_PASSWORD}|secret(?:[ _-]?access)?(?:[ _-]?key)?|api[ _-]?key|(?:access|auth|api|refresh)[ _-]?token)"
)
_NAME_STARTS = ("pass", "pw", "secret", "api", "access", "auth", "refresh")
_NOT_A_REFERENCE = r"(?![<{\[%*]|\$(?!\d\w*[A-Za-z]))"
_SHORT_NAME = r"(?<=[a-zA-Z0-9][_.-])(?i:pass|pwd|pw)|(?<=[a-z])(?:Pass|Pwd)"
"""`db_pass`, `smtpPwd`. Alone, `pass` and `pwd` mean other things."""
_ASSIGNED = rf"""(?:(?i:{_SECRET_NAME})|{_SHORT_NAME})["']?[ \t]{{0,4}}[=:][ \t]{{0,4}}"""
_STEP = r"[a-z0-9_.-]{1,99}"
_PATH = (
    rf"(?:~|\.{{0,2}})(?:/{_STEP}){{2,20}}|(?:~|\.\.?)/{_STEP}|(?:{_STEP}/){{1,20}}{_STEP}\.[a-z]{{2,4}}"
    r"|/(?:Users|home)/[\w./-]{1,200}"
)
_MEASURE = (
    r"\d{1,3}-(?:(?:character|char|digit|letter|word|bit|byte|day)s?|(?:stellig|значн|символьн)[^\W\d]{0,3})"
    r"|\d{4}-\d\d-\d\d"
)
_NO_PATH_OR_MEASURE = rf"""(?!(?:{_PATH}|{_MEASURE})(?:$|[\s"'`,;)]))"""
_UNQUOTED = r"""(?:[^\s"',;&()\[]|&(?![\w.-]{1,40}=|&|\s|$))"""  # `&name=` starts a query's next field
_ASSIGNED_UNQUOTED = (
    rf"""({_ASSIGNED}["']?){_NOT_A_REFERENCE}{_NO_PATH_OR_MEASURE}"""
    rf"(?={_UNQUOTED}{{0,200}}[\d!@#+/^]){_UNQUOTED}{{6,}}+"
)

# A secret in a sentence: "the password for staging is now X", "set the API key to X", "log in with password X".
_SAID = (
    rf"(?i:{_SECRET_NAME}(?: (?:for|of|to|on|at|in)(?: [\w.@'’/-]{{1,40}}){{1,5}}?)?"
    r"(?:(?:['’]s| is| was| will be| should be| remains)(?: (?:now|still|just|currently|actually))?:?"
    r"|(?:(?: is| was| has been)? (?:set|reset|changed))? to)"
    rf"|(?:(?<=--)|(?<=with )|(?<=use )|(?<=using )|(?<=and )){_PASSWORD})\s{{1,4}}"
)
_WORD_END = r"""[.,;:?)`*"']{0,4}(?:\s|$)"""
_DESCRIPTION = (
    r"(?i:(?:sha|aes|rsa|hs|rs|utf|base|argon|pbkdf|md|oauth)-?\d{1,3}(?:id)?(?:-[a-z]{1,20})?|1password"
    r"|(?:2fa|[bs]crypt)(?:-[^\W\d]{1,20})?"
    rf"|https?://[^\s@]{{1,200}}|{_MEASURE}|{_PATH})|[A-Z][A-Z0-9]{{0,30}}(?:_[A-Z0-9]{{1,30}}){{1,9}}"
)
_NO_DESCRIPTION = rf"{_NOT_A_REFERENCE}(?!(?:{_DESCRIPTION})!?{_WORD_END})"
_LOOKS_SECRET = r"(?=\S{0,200}?(?:\d|\w[!@#$%^&*+]\w)|(?:[^\W\d]{3,30}-){2}[^\W\d]{3})"

# The same sentence in other languages. Each may say whose password it is: "das Passwort für die Datenbank ist X".
_NAME = r"[\w.@'’/-]{1,40}"
_WHOSE = rf"(?: {_NAME}){{0,5}}?"
_COLON = rf"(?: {_NAME})?[ \u00a0\u202f]?[:=]"
_IN_LATIN_SCRIPT = (
    (("passwort", "kennwort"), r"(?:ist|lautet|war|heißt|geändert (?:auf|zu|in))(?: (?:jetzt|nun|übrigens))?"),
    (("contraseña", "contrasena", "clave"), r"(?:es|era|será)(?: ahora)?"),
    (("mot de passe", "mdp"), r"(?:(?:c['’])?est|était|sera)(?: (?:maintenant|désormais))?"),
    (("senha", "palavra-passe"), r"(?:é|era|será)(?: agora)?"),
)
_RUSSIAN = rf"(?i:пароль(?:{_WHOSE}(?: [—–-](?: это)?| это| такой:?| теперь)|{_COLON}|(?: (?:от|для|к) {_NAME})?:?))"
_JAPANESE = r"(?:パスワード|暗証番号)(?:[はがを]、?|[:：=])"
_CHINESE = r"(?:密码|密碼|口令)(?:(?:现在|現在|就|已)?(?:是|[改设設]?[为為]|改成|[设設]置[为為成])[:：]?|[:：=])"
_FOREIGN_STARTS = (
    *(name for names, _ in _IN_LATIN_SCRIPT for name in names),
    *("пароль", "パスワード", "暗証番号", "密码", "密碼", "口令"),
)
_SAID_WITH_SPACES = "|".join(
    [*(rf"(?i:(?:{'|'.join(names)})(?:,?{_WHOSE},? {verb}:?|{_COLON}))" for names, verb in _IN_LATIN_SCRIPT), _RUSSIAN]
)
_SAID_WITHOUT_SPACES = rf"(?:{_JAPANESE}|{_CHINESE})\s{{0,4}}"
_SAID_ABROAD = rf"(?:(?:{_SAID_WITH_SPACES})\s{{1,4}}|{_SAID_WITHOUT_SPACES})"
_ASCII_END = r"""[.,;:?)`*"']{0,4}(?![!-~])"""

# "The password is swordfish." One word that ends the sentence is the password, unless it says what a password is like.
_LONE_WORD = r"[^\W\d_]{6,60}+(?=[.!]?[ \t]{0,4}(?:$|\n)|[.!] )"
_QUALITIES = {
    r"pass(?:word|phrase)(?: (?:for|of|to)(?: [\w.@'’/-]{1,40}){1,5}?)? is(?: now)?": (
        r"\w+(?:ed|ing|ble|ive|less|ful|ly|al|ous|[ae]nt|[ao]ry|ic|where|valid|secure|correct|safe|known|text|case|set)"
        r"|secret|strong(?:er)?|(?:long|short|weak)er|secure|correct|hidden|private|random|unique|simple|complex"
        r"|broken|stolen|written|forgotten|chosen|enough|common|default|obsolete|insecure|nothing|password|inside|online"
    ),
    rf"(?:pass|kenn)wort(?:,?{_WHOSE},?)? (?:ist|lautet)(?: jetzt)?": (
        r"\w*(?:ge\w+(?:t|en)|iert|ig|lich|bar|los|isch|al|sicher|bekannt|korrekt)|(?:ver|er|hinter)\w+(?:t|en)"
        r"|falsch|geheim|schwach|pflicht|vorhanden|komplex|einfach|länger|kürzer"
    ),
    rf"(?:contraseña|contrasena|senha|palavra-passe)(?:,?{_WHOSE},?)? (?:es|é)": (
        r"\w*(?:[aií]d[ao]|ble|vel|ria|nte|al|cta|rreta|ica|segura|pleja|plexa)|secreta|fuerte|simples?|antigu?a"
        r"|d[ií]f[ií]cil"
    ),
    rf"mot de passe(?:,?{_WHOSE},?)? est": (
        r"\w*(?:ée?|ble|oire|if|ct|[qm]u?is|ique|el|ant|ent|valide|connu)|secret|simple|complexe|nécessaire|robuste"
    ),
}
_SAID_PLAINLY = "|".join(rf"{said}:? (?!(?:{quality})\b)" for said, quality in _QUALITIES.items())

# What follows a name or flag that leaves no doubt: anything but a setting's usual values, a placeholder, or code.
_VALUE_END = r"""(?:$|[\s"'`,;)])"""
_NO_SECRET = (
    r"(?i:true|false|yes|none|null|nil|required|optional|unset|empty|enabled|disabled|string|x{3,40}|\.{3}|…"
    r"|your[_-][\w-]{1,40}|[\w-]{1,40}[_-]here)|(?:os|process|env|self|settings|config|secrets|vars?)\.[\w.]{1,60}"
    rf"|[A-Z]{{1,30}}(?:_[A-Z0-9]{{1,30}}){{1,9}}|{_PATH}|{_MEASURE}"
)
_ANY_VALUE = (
    rf"(?!(?:{_NO_SECRET})\.?{_VALUE_END})"
    r"""(?:(?<=")[^"\n]{3,200}+(?=")|(?<=')[^'\n]{3,200}+(?=')"""
    r"""|(?![=.,:)]|[A-Za-z_.]{3,80}+[(\[](?:["']|[\w.]{0,60}+[)\],]))"""
    r"""[^\s"'`]{4,}?(?=[.,;)]{0,3}(?:$|[\s"'`])|;\w[\w ]{0,40}=))"""
)
_QUOTE = r"""["']?+"""
_NOT_PROSE = r"(?!(?:flag|option|argument|with|when|will|takes|puts|shows|exposes|leaks|instead|from|that|does)\s)"
_VARIABLE = (
    r"(?:PASS(?:WORD|WD|PHRASE)|(?:(?<=[A-Z0-9]_)|(?<=SSH)|(?<=DB))PASS|(?<=[A-Z0-9]_)PWD?(?!=[\"']?(?:/|[A-Z]:\\))"
    r"|SECRET(?:_KEY(?:_BASE)?)?)"
)
_KEY_VARIABLE = r"(?<=[A-Z0-9]_)(?:TOKEN|(?:ACCESS|APP|ENCRYPTION|LICENSE|MASTER|PRIVATE|SIGNING)_KEY)"
_SET_TO = r"""(?:=|["']?[ \t]{0,4}[=:][ \t]{0,4}(?=["']))"""
_USER = r"""[^\s:"']{0,128}:"""
_IN_USER_FLAG = r"""(?!//)[^\s"'`]++"""

_WEBHOOKS = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/",
    r"discord(?:app)?\.com/api/(?:v\d{1,2}/)?webhooks/",
    r"(?:webhook|outlook)\.office(?:365)?\.com/webhook(?:b2)?/",
    r"chat\.googleapis\.com/v1/spaces/[\w-]{1,40}/messages\?",
    r"hooks\.zapier\.com/hooks/(?:catch|standard)/",
    r"maker\.ifttt\.com/trigger/[\w/-]{1,80}?/with/key/",
    r"hook\.\w{2,4}\.make\.com/",
    r"open\.(?:feishu\.cn|larksuite\.com)/open-apis/bot/v2/hook/",
    r"qyapi\.weixin\.qq\.com/cgi-bin/webhook/send\?key=",
    r"api\.telegram\.org/bot",
    r"/hooks/(?=[a-z0-9]{26}(?![\w/.-])|[A-Za-z0-9]{17,24}/[A-Za-z0-9]{40})",  # Mattermost, Rocket.Chat
)
_WEBHOOK_STARTS = (
    *("hook", "/hooks/", "webhook.", "discord", "outlook.", "chat.googleapis", "maker.", "open.", "qyapi."),
    "api.telegram",
)
_URL_PART = r"[\w/@:%=&-]"
REACH = 600
"""More than the longest name, sentence and look-ahead together."""


class Shape(NamedTuple):
    """One way to write a credential. Its patterns are compiled at first use, since light processes import this."""

    starts: tuple[str, ...]
    """Every match starts with one of these, in some case, or with the digits before one."""
    pattern: str
    """Its first group is the part that stays."""
    needs: str = ""
    """Every match has this within `REACH` of its start."""
    rules_out: str = ""
    """Where the pattern fails and this matches, the pattern fails at every start inside that match too."""


def _command(names: tuple[str, ...], flag: str, secret: str) -> Shape:
    """A flag that gives a secret to one of these programs, and something else to others: `mysql -p`, `mkdir -p`."""
    name = "|".join(names)
    # Stopping at the program's next mention keeps the work linear.
    arguments = rf"(?:(?!{name}|&&|[|;]\s)[^\n`]|(?<=\\)\n){{0,500}}?"
    return Shape(names, rf"((?<![\w.-])(?:{name}){arguments}(?<=\s){flag}){_NOT_A_REFERENCE}{secret}", needs=r"\s-")


SHAPES = [
    Shape(
        ("-----begin ",),
        r"()-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----"
        r"(?:(?:(?!-----)[\s\S])*+-----END [A-Z ]{0,40}-----|(?:\s+[A-Za-z0-9+/=]{16,})*)",
    ),
    Shape(
        ("eyj",),
        r"(?<![A-Za-z0-9])()eyJ[A-Za-z0-9_-]{8,}+\.eyJ[A-Za-z0-9_-]{4,}+\.[A-Za-z0-9_-]{8,}",
        rules_out=r"(?<![A-Za-z0-9])eyJ[A-Za-z0-9_-]*",
    ),
    Shape(_TOKEN_STARTS, rf"(?<![A-Za-z0-9])()(?:{'|'.join(_TOKENS)})"),
    Shape(("://",), rf"(://[^\s:/@]{{0,128}}:){_NOT_A_REFERENCE}[^\s/]{{1,256}}(?=@)", needs="@"),
    Shape(
        ("bearer", "authorization:"),
        r"(\b[Bb]earer\s{1,4}|[Aa]uthorization: ?Basic )(?=[A-Za-z._~+/-]{0,200}[\d=])[A-Za-z0-9._~+/-]{16,}=*",
    ),
    Shape(
        _WEBHOOK_STARTS,
        rf"({'|'.join(_WEBHOOKS)})(?={_URL_PART}{{0,200}}\d){_URL_PART}{{13,}}+",
    ),
    Shape(
        ("accountkey=", "sharedaccesskey=", "sig=", "x-amz-signature=", "x-goog-signature="),
        r"((?i:accountkey|sharedaccesskey|(?<=[?&;])(?:sig|x-amz-signature|x-goog-signature))=)[\w%+/=-]{16,}+",
    ),
    # An environment variable's name, a connection string's field or a flag says enough, whatever the value is like.
    Shape(
        ("pass", "pw", "secret"),
        rf"((?:{_VARIABLE}{_SET_TO}|(?i:(?:(?<=;)|(?<=; ))(?:password|pwd))=(?!/)"
        rf"|(?<=-)(?:password|passphrase)=){_QUOTE}){_NOT_A_REFERENCE}{_ANY_VALUE}",
        needs="[=:]",
    ),
    Shape(
        ("token", "access_", "app_", "encryption_", "license_", "master_", "private_", "signing_"),
        rf"({_KEY_VARIABLE}{_SET_TO}{_QUOTE}){_NOT_A_REFERENCE}"
        rf"(?=[\w+/=:.-]{{12}})(?=[^\s\d]{{0,200}}+\d)(?=\d{{0,200}}+[^\s\d]){_ANY_VALUE}",
        needs="[=:]",
    ),
    _command(("curl",), rf"(?:-[a-zA-Z]{{0,4}}u ?|--user[ =]){_QUOTE}{_USER}", _IN_USER_FLAG),
    _command(("curl",), rf"(?:-U ?|--proxy-user[ =]){_QUOTE}{_USER}", _IN_USER_FLAG),
    _command(("curl",), rf"(?:-u ?|--user[ =]){_QUOTE}", r"""[\w-]{16,200}+(?=:(?:$|[\s"']))"""),  # a key as the user
    # With a space, `-p` makes mysql ask. It is also a port for docker, and the start of some of find's tests.
    _command(("mysql", "mariadb"), rf"-p(?!\d{{1,5}}:\d|(?:rint0?|erm|ath|rune)\b){_QUOTE}", _ANY_VALUE),
    Shape(("sshpass",), rf"(sshpass {{1,4}}(?:-v )?-p ?{_QUOTE}){_NOT_A_REFERENCE}{_NOT_PROSE}{_ANY_VALUE}"),
    _command(
        ("docker login", "podman login", "az login", "mongosh", "mongodump", "mongorestore"),
        rf"(?:-p|--password) {_QUOTE}",
        _NOT_PROSE + _ANY_VALUE,
    ),
    _command(("redis-cli",), rf"(?:-a|--pass) {_QUOTE}", _NOT_PROSE + _ANY_VALUE),
    _command(("sqlcmd", "unzip"), rf"-P {_QUOTE}", _NOT_PROSE + _ANY_VALUE),
    _command(("ldapsearch", "ldapadd", "ldapmodify"), rf"-w {_QUOTE}", _NOT_PROSE + _ANY_VALUE),
    _command(("openssl",), rf"-pass(?:in|out)? {_QUOTE}pass:", _ANY_VALUE),
    # A named secret counts only with a digit or symbol in it, so that prose and code such as
    # `password: required` or `api_key = settings.api_key` stay as written.
    Shape(
        _NAME_STARTS,
        rf"""({_ASSIGNED}(["'])){_NOT_A_REFERENCE}{_NO_PATH_OR_MEASURE}"""
        r"""(?=[^\s"']{0,200}[\d!@#+/^&])[^"'\n]{6,200}+(?=\2)""",
        needs=r"""[=:][ \t]{0,4}["']""",
    ),
    Shape(
        _NAME_STARTS,
        rf"{_ASSIGNED_UNQUOTED}(?![(\[])",
        needs=r"[\d!@#+/^]",
        rules_out=_ASSIGNED_UNQUOTED,  # it ran into a bracket, so it is code
    ),
    # In a sentence, quotes are enough to mark the value. Without them it must look like no ordinary word.
    Shape(
        _NAME_STARTS,
        rf"""({_SAID}["'“‘]){_NO_DESCRIPTION}[^"'”’\n]{{4,200}}+(?=["'”’](?!\w))""",
        needs=r"""["'“‘](?<=\s.)""",
    ),
    Shape(
        _NAME_STARTS,
        rf"({_SAID}(?:`|\*\*)?+){_NO_DESCRIPTION}{_LOOKS_SECRET}(?![\"'“‘])\S{{6,200}}?(?={_WORD_END})",
        needs=r"\d|[!@#$%^&*+]\w|-\w{3,30}-",
    ),
    Shape(
        _FOREIGN_STARTS,
        rf"""({_SAID_ABROAD}["'“‘„«「『][ \u00a0]?+){_NO_DESCRIPTION}"""
        rf"""[^"'“”’»」』\n]{{4,200}}?(?=[ \u00a0]?["'“”’»」』])""",
        needs="[\"'“‘„«「『]",
    ),
    Shape(
        _FOREIGN_STARTS,
        rf"((?:{_SAID_WITH_SPACES})\s{{1,4}}(?:`|\*\*)?+){_NO_DESCRIPTION}{_LOOKS_SECRET}"
        rf"(?![\"'“‘„«])\S{{6,200}}?(?={_WORD_END})",
        needs=r"\d|[!@#$%^&*+]\w|-\w{3,30}-",
    ),
    Shape(("pass", *_FOREIGN_STARTS), rf"((?i:{_SAID_PLAINLY})){_LONE_WORD}"),
    # Amid another script, a word in Latin letters that ends the sentence is mark enough.
    Shape(
        _FOREIGN_STARTS,
        rf"((?:{_SAID_WITHOUT_SPACES}|(?i:пароль)(?:{_COLON}| [—–-]| это) )(?:`|\*\*)?+){_NOT_A_REFERENCE}"
        rf"(?!(?:{_DESCRIPTION}|{_NO_SECRET}){_ASCII_END})(?![\"'])"
        rf"(?:(?=[!-~]{{0,200}}?[\d!@#$%^&+])[!-~]{{4,200}}?(?={_ASCII_END})(?!\s?[文桁位个個年])"
        rf"|[!-~]{{6,200}}?(?=[.`*]{{0,3}}(?:$|[\n。，、！]|です|だ)))",
    ),
]
SECRET_FIELD = rf"(?i:{_SECRET_NAME})$"
"""A name in JSON whose value is a secret, whatever it is like."""
DOUBTFUL_FIELD = r"(?i:pass|pwd?|token|key)$"
"""One whose value is a secret if `name="value"` would be masked."""
