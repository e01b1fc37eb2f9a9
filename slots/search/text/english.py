"""What search knows of English beyond its stemmer."""


def _words(text: str) -> list[str]:
    return text.split()


STOP_WORDS = frozenset(
    _words(
        """a about after again all also am an and another any are aren as at be because been before being between both
        but by can could couldn d did didn do does doesn doing don during each either ever for from had has hasn have
        haven having he her here hers herself him himself his how i if in into is isn it its itself just ll m me might
        more most much must my myself no nor not of on onto or other our ours re s shall she should so some such t than
        that the their theirs them themselves then there these they this those through to too upon us ve very was wasn
        we were weren what when where whether which while who whom whose why will with within would wouldn you your
        yours yourself"""
    )
)

# Forms that are as often another word (left, saw, rose, bit) are not listed. The stored index depends on this table.
BASE_FORMS = {
    form: base
    for base, *forms in (
        entry.split("/")
        for entry in _words(
            """become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
            choose/chose/chosen come/came deal/dealt dig/dug draw/drew/drawn drink/drank/drunk drive/drove/driven
            eat/ate/eaten fall/fell/fallen feed/fed feel/felt fight/fought find/found fly/flew/flown
            forget/forgot/forgotten freeze/froze/frozen get/got/gotten give/gave/given go/went/gone/goes grow/grew/grown
            hang/hung hear/heard hide/hid/hidden hold/held keep/kept know/knew/known learn/learnt lend/lent lose/lost
            make/made mean/meant meet/met pay/paid ride/rode/ridden run/ran say/said see/seen seek/sought sell/sold
            send/sent shake/shook/shaken shoot/shot show/shown sing/sang/sung sleep/slept speak/spoke/spoken spend/spent
            stand/stood steal/stole/stolen swim/swam/swum take/took/taken teach/taught tell/told think/thought
            throw/threw/thrown understand/understood wake/woke/woken wear/wore/worn win/won write/wrote/written
            analysis/analyses child/children criterion/criteria foot/feet index/indices knife/knives man/men
            matrix/matrices mouse/mice person/people shelf/shelves tooth/teeth wife/wives woman/women
            behavior/behaviour/behaviours cancel/cancelled center/centre/centres color/colour/colours
            favorite/favourite/favourites/fave/fav gray/grey license/licence/licences neighbor/neighbour/neighbours
            theater/theatre/theatres decide/decision/decisions"""
        )
    )
    for form in forms
}
