"""Words that a request and a tool's description use for the same thing. Model-written, and for English only."""

import re
from functools import cache

from slots.search.text.terms import stem

# Ways of asking, which say little about what is asked for.
_FILLER = """able actually additionally anything appreciate assist assistance available based best certain comprehensive
curious currently detail detailed different ensure extremely find get give good great greatly hello help hey hi highly
include including info information interested kindly know let like look lot make many need new one order particular
please possible possibly provide really regarding related several show something specific specifically sure tell thank
thing tool try use various want way well wonder"""

# Each line is one meaning. After a colon come narrower words, which lead to those before it but not to each other.
_MEANINGS = """
create add generate produce compose draft write
delete remove erase drop discard forget purge wipe
update edit modify change revise correct rewrite
search lookup recall query discover locate explore browse
fetch retrieve read load download
save store remember record keep persist memorize
list enumerate
run execute launch start begin
resume continue
stop end close finish terminate cancel kill quit
undo revert rollback restore recover
copy duplicate clone backup
send share post publish
convert transform conversion
calculate compute calculator math arithmetic: equation formula algebra
analyze analysis analytics insight evaluate assess
check verify validate inspect audit diagnose
summarize summary recap digest overview brief
shorten compress condense shrink
compare comparison diff difference versus
recommend suggest advice tip
monitor track watch
notify notification alert remind reminder
link connect relate relationship
error bug exception failure crash
statistics stats metrics count
latest recent newest current
folder directory
document doc file: pdf docx
note memo notebook
page wiki article
website web site webpage url internet online browser
code program programming developer software: python javascript java typescript rust
repository repo git: commit branch github gitlab
database db sql: postgres mysql sqlite
spreadsheet excel sheet csv
presentation slide powerpoint ppt
chart graph plot diagram visualize visualization: histogram flowchart
image picture photo photograph pic: png jpg jpeg screenshot
video clip: youtube
audio sound voice speech: podcast
music song playlist: album singer band guitar piano
movie film cinema tv television
book novel ebook author
game play gaming: puzzle chess
email mail inbox
message chat conversation: sms
social: twitter tweet instagram facebook tiktok
calendar schedule appointment meeting agenda
task todo
issue ticket
news headline
weather forecast: rain snow temperature wind storm humidity sunny
map location place nearby address
route direction navigation
travel trip vacation holiday tour itinerary: flight hotel destination visit sightseeing
flight airline plane fly airport
hotel accommodation lodging
transit transport transportation: train bus subway metro
car vehicle auto automobile
house home property apartment: rent mortgage
food meal dish recipe cook: ingredient dinner lunch breakfast
restaurant dining eat cuisine
health medical medicine: doctor symptom disease drug
fitness exercise workout gym
diet nutrition calorie
sport: football soccer basketball baseball tennis hockey
shop shopping buy purchase product: laptop headphones furniture
clothes clothing fashion outfit: dress shoes
price cost: cheap budget
discount coupon deal promo
finance financial money: bank loan tax
stock invest investment equity trading: portfolio dividend
currency forex: dollar euro usd eur
crypto cryptocurrency blockchain: bitcoin ethereum
company business firm startup
marketing advertise advertising ad campaign: seo
job career employment hire: resume cv salary
law legal regulation legislation: lawyer court
learn study education course lesson teach tutor
research paper academic scientific scholarly publication
translate translation language: english spanish french german chinese japanese
"""

# The everyday words for what developers' tools call by a term of art. They lead one way, to the words before the colon.
_TERMS_OF_ART = """
file: disk config readme attachment
read: view print display say inside
write: save overwrite
edit: fix replace patch amend
directory: subfolder subdirectory dir
size: big large small
tree: structure hierarchy layout
log history: recent past earlier lately timeline
log: history
status: state changed pending
commit: revision changeset
navigate: open go visit browse
back: previous
click: tap press button
press key: hit keyboard shortcut keystroke
type fill: enter input
select: pick choose
dropdown: menu
dialog: popup modal alert prompt
upload: attach
wait: pause sleep delay until
network request: http api traffic
entity node: person people organization
observation: fact
relation: link connection
knowledge memory: remember
time: date today clock hour
sum: plus total add
"""

# A value in a request says what kind of thing the request is about.
_KINDS_OF_VALUE = {
    "url": re.compile(r"\bhttps?://|\bwww\.|\w\.(?:com|org|net|io|dev|edu|gov)\b", re.IGNORECASE),
    "file": re.compile(r"\w\.(?:txt|md|json|ya?ml|toml|csv|pdf|py|ts|html|log)\b", re.IGNORECASE),
    "time": re.compile(r"\b\d{1,2}(?::\d\d\b| ?[ap]m\b)", re.IGNORECASE),
}


@cache
def filler() -> frozenset[str]:
    return frozenset(map(stem, _FILLER.split()))


@cache
def related_terms() -> dict[str, set[str]]:
    """For a query's term, the other terms that may stand for it."""
    related: dict[str, set[str]] = {}
    for line in _MEANINGS.splitlines():
        same, _, narrower = line.partition(":")
        meaning = set(map(stem, same.split()))
        for term in meaning.union(map(stem, narrower.split())):
            related.setdefault(term, set()).update(meaning - {term})
    for line in _TERMS_OF_ART.splitlines():
        terms_of_art, _, everyday = line.partition(":")
        for term in map(stem, everyday.split()):
            related.setdefault(term, set()).update(set(map(stem, terms_of_art.split())) - {term})
    return related


def kinds_of_values(request: str) -> list[str]:
    """Terms for the values that a request holds: `url` for example.com, `time` for 3pm."""
    return [stem(kind) for kind, pattern in _KINDS_OF_VALUE.items() if pattern.search(request)]
