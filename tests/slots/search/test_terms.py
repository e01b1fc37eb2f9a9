import pytest
from hypothesis import given
from hypothesis import strategies as st

from slots.search.text.terms import fold, marks, mentions, query_terms, terms


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("we deploy on Fridays", "deploying"),
        ("she bought two mice", "buy mouse"),
        ("my favourite colour", "favorite color"),
        ("call getUserName first", "user name"),
        ("hosted on GitHub", "github"),
        ("Café in Łódź", "CAFE lodz"),
        ("Hauptstraße", "HAUPTSTRASSE"),
        ("ｆｕｌｌ width", "full"),
        ("Новые серверы", "новый сервер"),
        ("ёлка", "ЕЛКА"),
        ("Καλημέρα", "ΚΑΛΗΜΕΡΑ"),
        ("मुझे किताबें पसंद हैं", "किताब"),
        ("كِتَاب جديد", "كتاب"),
        ("我的猫很可爱", "猫"),
        ("明天去北京开会", "北京"),
        ("用Python写脚本", "python 脚本"),
        ("コーヒーが好きです", "コーヒー"),
        ("서울에서 일해요", "서울"),
        ("ฉันชอบกินข้าวผัด", "ข้าวผัด"),
        ("shipped 👍🏽", "👍"),
        ("I ❤️ it", "❤"),
        ("The Who", "the who"),
        ("up 5%.", "%"),
        ("a -> b", "->"),
    ],
)
def test_a_text_holds_all_that_the_query_seeks(text, query):
    assert query_terms(query)
    assert set(query_terms(query)) <= {*terms(text), *marks(text)}


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("plan C", "C++"),
        ("C++", "C#"),
        ("what is the plan", "what is the weather"),
        ("今天我的猫很可爱", "我的天气预报"),
        ("猫が好きです", "車が高いです"),
        ("ฉันชอบกินข้าวผัด", "รถยนต์"),
        ("किताब", "कुत्ता"),
        ("done 🎉", "🔥"),
        ("🇫🇷", "🇫🇮"),
        ("50% off", "20% tip"),
    ],
)
def test_unrelated_texts_share_no_term(text, query):
    assert not set(query_terms(query)) & {*terms(text), *marks(text)}


@given(st.text(st.characters(), max_size=40))
def test_any_text_is_found_by_itself(text):
    assert set(query_terms(text)) <= {*terms(text), *marks(text)}


def test_mentions_start_at_a_word():
    assert fold("ÉCOLE") == "ecole"
    assert mentions("Deploying now", "deploy")
    assert mentions("请用python", "Python")
    assert not mentions("redeploy", "deploy")
