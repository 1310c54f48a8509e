import unicodedata

import pytest
import wordfreq
from hypothesis import given
from hypothesis import strategies as st

from pppl.errors import TextError
from pppl.score import REPETITIVE
from pppl.text import sentences
from pppl.text.language import language_of, words_by_centibel
from pppl.text.sentences import document_sentences, sentence_spans

AWKWARD = st.lists(
    st.sampled_from(
        [
            "the",
            "Cat",
            "今天",
            "龘",
            " ",
            "  ",
            "\t",
            "\0",
            "e\u0301",
            "😀",
            "𠮷",
            "…",
            "“",
            "\u200b",
            "[MASK]",
            "Ａ",
            "\n",
            "İ",
        ]
    ),
    min_size=1,
    max_size=12,
).map("".join)


def words(scorer, text, **options):
    return [word.word for word in scorer.score(text, masking="word", **options).words]


def bare(text):
    return "".join(c for c in unicodedata.normalize("NFKD", text).lower() if c.isalnum())


@given(AWKWARD)
def test_a_wordpiece_token_is_its_source(bert, text):
    for token in bert.score(text).tokens:
        assert token.end > token.start
        assert token.unknown or bare(text[token.start : token.end]) == bare(token.token)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
@given(AWKWARD, st.booleans(), st.booleans())
def test_tokens_are_in_order_and_cover_every_letter(tiny_model, kind, text, segmented, sentences):
    score = tiny_model(kind).score(text, masking="word", segmented=segmented, sentences=sentences)
    covered = {index for token in score.tokens for index in range(token.start, token.end)}
    assert covered >= {index for index, character in enumerate(text) if character.isalnum()}
    assert [token.start for token in score.tokens] == sorted(token.start for token in score.tokens)
    assert score.error or sum(word.logprob for word in score.words) == pytest.approx(score.logprob)


def test_a_stripped_accent_stays_with_its_letter(bert):
    assert [(token.start, token.end) for token in bert.score("the\u0301 cat").tokens] == [(0, 4), (5, 8)]


def test_composed_and_decomposed_text_score_alike(tiny_model):
    composed, decomposed = tiny_model("roberta").score_many(["café", "cafe\u0301"])
    assert composed.logprob == pytest.approx(decomposed.logprob)


def test_missing_characters_fold_to_ones_in_the_vocabulary(bert):
    folded, typed = bert.score_many(["“ＣＡＴ”—…", '"cat"-...'])
    assert folded.logprob == pytest.approx(typed.logprob)
    assert [(token.start, token.end) for token in folded.tokens[-4:]] == [(5, 6), (6, 7), (6, 7), (6, 7)]


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_typed_control_tokens_are_ordinary_characters(tiny_model, kind):
    tokenizer = tiny_model(kind).model.tokenizer
    assert not set(tokenizer.encode("[MASK] [SEP] <s> <mask>").ids) & set(tokenizer.vocabulary.control)


def test_byte_fragments_show_their_character(tiny_model):
    assert [(token.token, token.start) for token in tiny_model("roberta").score("今天").tokens] == [("今", 0)] * 3 + [
        ("天", 1)
    ] * 3


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_words_are_real_words_and_marks(tiny_model, kind):
    assert words(tiny_model(kind), "我们去图书馆，playing!") == ["我们", "去", "图书馆", "，", "playing", "!"]


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_segmented_text_keeps_the_users_words(tiny_model, kind):
    scorer = tiny_model(kind)
    assert words(scorer, "我 们去 3.5 图书。", segmented=True) == ["我", "们去", "3.5", "图书。"]
    assert words(scorer, "(the) cat, sat.", segmented=True) == ["(the)", "cat,", "sat."]
    assert scorer.score("今天 很 好", segmented=True).logprob == pytest.approx(scorer.score("今天很好").logprob)


@pytest.mark.parametrize(
    ("text", "share"),
    [
        ("桌飞绿吃很书的跑。" * 3, 2 / 3),
        ("The cat sat. the cat sat.", 0.5),
        ("我们我们", 0.5),
        ("the cat sat on the mat", 0),
        ("playing...", 0),
    ],
)
def test_repetition_is_the_share_that_came_before(bert, text, share):
    assert bert.score(text).repetition == pytest.approx(share)
    assert (share >= REPETITIVE) == bool(share)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("今天 good", "zh"),
        ("I love 北京 very much", "en"),
        ("123 !", "en"),
        ("我的の世界", "zh"),
        ("今天天气真好ヽ(°▽°)ノ", "zh"),
        ("I had ラーメン for lunch today.", "en"),
        ("the angle θ is small", "en"),
    ],
)
def test_language_follows_the_script(text, language):
    assert language_of(text) == language


@pytest.mark.parametrize(
    "text", ["東京都は日本の首都です", "오늘 날씨가 좋다", "Привет, мир", "مرحبا بالعالم", "नमस्ते दुनिया"]
)
def test_other_scripts_are_sent_to_the_multilingual_model(text):
    with pytest.raises(TextError, match="multilingual model"):
        language_of(text)


def test_sentences_end_in_both_languages():
    text = "Dr. Lee left.  他说：“好😀。”对吗？"
    assert [text[start:end] for start, end in sentence_spans(text)] == [
        "Dr. Lee left.",
        "他说：“好😀。”",
        "对吗？",
    ]


@pytest.mark.parametrize(
    "text", ["Je ne sais pas ce que vous voulez dire.", "DAS IST EIN GUTES BUCH", "¿Dónde está la estación?"]
)
def test_other_languages_in_latin_letters_are_not_english(text):
    with pytest.raises(TextError, match="multilingual model"):
        language_of(text)


@pytest.mark.parametrize(
    "text", ["Take care.", "Anne met Cathy.", "im 15 btw", "We had déjà vu at the café.", "x = f(y)"]
)
def test_short_english_and_code_stay_english(text):
    assert language_of(text) == "en"


@given(st.lists(st.sampled_from(["It rains. ", "Dr. Lee left! ", "天黑了。", "Go on.\n\n\n", "and so "]), max_size=80))
def test_a_long_text_is_split_a_block_at_a_time_as_it_would_be_whole(parts):
    whole = sentences.sentence_spans(text := "".join(parts))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sentences, "_BLOCK_CHARACTERS", 120)
        assert sentences.sentence_spans(text) == whole


@pytest.mark.parametrize("text", ["Lau et al. 2020; Apache 2.0", "Service stinks here", "By Abigail Van Buren, ad hoc"])
def test_names_and_latin_tags_are_english(text):
    assert language_of(text) == "en"


@pytest.mark.parametrize("text", ["Das weiß ich leider nicht.", "¿Dónde está la estación?", "Ik weet het niet meer."])
def test_a_short_sentence_of_another_language_is_not(text):
    with pytest.raises(TextError, match="neither"):
        language_of(text)


@pytest.mark.parametrize("language", ["en", "zh", "fil"])
def test_word_lists_are_read_as_wordfreq_reads_them(language):
    assert words_by_centibel(language) == wordfreq.get_frequency_list(language, "small")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Home\r\nAbout us\rIt rained. We left\n\n", ["Home", "About us", "It rained.", "We left"]),
        ("The committee met on Tuesday and\nMr Smith took the chair.", None),
        ("委员会星期二开了会，经过长时间的\n讨论，决定修桥。", None),
        ("Storm Closes Schools Across the County\n" * 20 + "Word " * 80 + "ends.", "lines"),
    ],
)
def test_a_line_break_ends_a_sentence_unless_the_text_is_wrapped(text, expected):
    expected = text.split("\n") if expected == "lines" else expected or [text]
    assert [text[start:end] for start, end in document_sentences(text)] == expected
