import numpy as np
import pytest

import pppl
from pppl.tasks.check import SURE, Checking


def checked(scorer, text, **options):
    (result,) = pppl.check(scorer, [text], **options)
    return result


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("少先队员因该为老人让坐", "少先队员应该为老人让座"),
        ("😀 合同自双方签字之日起生校。", "😀 合同自双方签字之日起生效。"),
        ("患者出现发热、咳嗽等证状。", "患者出现发热、咳嗽等症状。"),
        ("申请人应当办理房屋产权等级手续。", "申请人应当办理房屋产权登记手续。"),
        ("我们要认真得完成作业。", "我们要认真地完成作业。"),
        ("我们去去学校", "我们去学校"),
        pytest.param(
            "他在图馆看书",
            "他在图书馆看书",
            marks=pytest.mark.xfail(
                strict=True, reason="Weights that find it give more false alarms than hits in real manuals."
            ),
        ),
        ("我们一去起", "我们一起去"),
        ("我们可以在这里休息，知道冬天过去。", "我们可以在这里休息，直到冬天过去。"),
        ("请把你的电子邮件地址高速我。", "请把你的电子邮件地址告诉我。"),
        ("公司的员工大约有三百人左，其中一半是工程师。", "公司的员工大约有三百人左右，其中一半是工程师。"),
        ("我今天很高心，because I recieved it.", "我今天很高兴，because I received it."),
        ("They left there coats by the door.", "They left their coats by the door."),
        ("We left our coats over their by the door.", "We left our coats over there by the door."),
        ("The soup is to hot to eat.", "The soup is too hot to eat."),
        ("I think your going to like it.", "I think you're going to like it."),
        ("She is taller then her brother.", "She is taller than her brother."),
        ("The dog wagged it's tail.", "The dog wagged its tail."),
        ("I want go home now.", "I want to go home now."),
        ("We went the to station by bus.", "We went to the station by bus."),
        ("She put the of book on the table.", "She put the book on the table."),
        ("I recieved your leter yesterday", "I received your letter yesterday"),
        ("Recieve the parcel in Febuary.", "Receive the parcel in February."),
        ("Instalation Guide", "Installation Guide"),
        ("It is a well-knwon fact.", "It is a well-known fact."),
        ("The results are reproducable.", "The results are reproducible."),
        ("The cat sat on the the mat.", "The cat sat on the mat."),
        ("Yesterday iwas at home.", "Yesterday I was at home."),
        ("We left with out a word.", "We left without a word."),
        ("Please be care full with the glass.", "Please be careful with the glass."),
        ("She go to school.", "She goes to school."),
        ("Can u pls send me the file?", "Can you please send me the file?"),
        ("I could not find it any where.", "I could not find it anywhere."),
        ("I think its going to rain.", "I think it's going to rain."),
        ("She tryed to call, but the childs were asleep.", "She tried to call, but the children were asleep."),
        ("It is a quiet naborhood.", "It is a quiet neighborhood."),
        ("It was a long day...dont forget to rest.", "It was a long day...don't forget to rest."),
        ("It’s late, and I dont know the way.", "It’s late, and I don’t know the way."),
    ],
)
def test_typos_are_found_and_corrected(real, written, meant):
    result = checked(real("auto"), written)
    assert (result.corrected, result.error) == (meant, None)
    assert all(written[f.start : f.end] == f.original and 0 < f.confidence <= 1 for f in result.findings)


def test_both_particles_are_offered_where_either_is_right(real):
    (finding,) = checked(real("auto"), "他高兴的跳起来。").findings
    assert ({each.text for each in finding.suggestions}, finding.is_sure) == ({"得", "地"}, False)


@pytest.mark.parametrize(
    "text",
    [
        "今天天气很好",
        "王小明于1998年在杭州出生。",
        "当事人应当按照约定全面履行自己的义务。",
        "我們明天下午在圖書館門口見面。",
        "让我们再研究研究，慢慢商量。",
        "The weather is lovely today",
        "They’re coming on Friday, and you’re welcome.",
        "She said that she had had enough.",
        "See http://a.example/search?aq=0&oq=crazy+hrose for more.",
        "Call `recieve` with --verbsoe, or edit src/mian.py.",
        "Dr. Okonkwo prescribed 20 mg of atorvastatin.",
        "My favourite colour is at www.exampel.com/teh.",
        "12:30",
        "Lau et al. 2020; Apache 2.0",
        "Write to davidr...@example.net today.",
        "他刻意回避了这个问题。",
        "Let n be the number of rows, and r the radius of the circle.",
        "We admired the paintings of Leonardo da Vinci in Milan.",
        "Take the first u-turn after the drive-thru.",
        "The company changed its name last year.",
        "We may be late, but every one of the boxes is packed.",
        "It frustrates me often, and the cartridges are expensive.",
    ],
)
def test_correct_text_names_and_numbers_are_left_alone(real, text):
    result = checked(real("auto"), text)
    assert (result.findings, result.error) == ([], None)


@pytest.mark.parametrize(
    ("text", "ignored", "left"),
    [
        ("他在衣见钟情服装店上班，很高心。", "衣见钟情", ["心"]),
        ("I recieved your leter.", "RECIEVED", ["leter"]),
        ("I recieved your leter.", "your  leter", ["recieved"]),
        ("I recieved your leter.", "let", ["recieved", "leter"]),
    ],
)
def test_ignored_words_are_left_alone_and_the_rest_is_checked(real, text, ignored, left):
    assert [finding.original for finding in checked(real("auto"), text, ignore=[ignored]).findings] == left


def test_a_name_that_is_spelled_one_way_throughout_is_left_alone(real):
    once, more = "We drove to Londom in May.", " My aunt lives in Londom. She says that Londom is small."
    assert [len(checked(real("auto"), text).findings) for text in (once, once + more)] == [1, 0]


@pytest.mark.parametrize(("word", "found"), [("libary", 3), ("lbrary", 0)])
def test_a_term_that_recurs_is_left_alone_but_not_a_common_misspelling(real, word, found):
    text = f"We went to the {word} today. The town's {word} has many books. She works at a {word} in Leeds."
    assert len(checked(real("auto"), text).findings) == found


def test_a_real_word_that_the_document_keeps_using_is_left_alone(real):
    once = "The mended copy of the law was passed."
    more = " We mended the net. Then a tailor mended my coat. The road is mended now. They mended it well."
    assert [len(checked(real("auto"), text).findings) for text in (once, once + more)] == [1, 0]


@pytest.mark.parametrize(("text", "meant"), [("我今天很高心。", ["兴"]), ("我們今天很高心。", ["興"])])
def test_suggestions_are_in_the_texts_own_script(real, text, meant):
    (finding,) = checked(real("auto"), text).findings
    assert [suggestion.text for suggestion in finding.suggestions] == meant


@pytest.mark.parametrize(
    "text",
    [
        "- `regroup` regroup the files",
        "Jobs are sent with [submitit](https://a.example/b/submitit) to the cluster.",
        "Please update the readme when you are done.\n\n```\nvim README.md\n```",
        "Each subdiagnostic has a span.\n\n    #[derive(Subdiagnostic)]",
        "There is a TODO for this in the source.",
        "- TODO: write the tests",
        "Call the function with the `the` argument.",
    ],
)
def test_a_word_that_is_also_code_is_a_name(real, text):
    result = checked(real("auto"), text, format="markdown")
    assert (result.findings, result.error) == ([], None)


@pytest.mark.parametrize("format", [None, "markdown"])
def test_fenced_code_is_left_alone(real, format):
    text = "We recieved your order.\n\n```\nprint the the leter\n\nend\n```\n"
    assert checked(real("auto"), text, format=format).corrected == text.replace("recieved", "received")


@pytest.mark.parametrize(
    "text",
    [
        "Then enter the\nthe # sign on the keypad.",
        "The cat sat on *the* *the* mat.",
        "## Instalation Guide\n\nRead [the guide](#instalation-guide) first.",
    ],
)
def test_a_finding_that_would_do_harm_is_listed_and_not_taken(real, text):
    result = checked(real("auto"), text, format="markdown")
    (finding,) = result.findings
    assert (result.corrected, finding.fixable, finding.original) == (text, False, text[finding.start : finding.end])
    assert len(finding.original.split()) == 1


def test_the_part_of_a_document_that_was_not_read_is_named(real):
    french = "Nous avons mangé chez notre voisin hier soir."
    result = checked(real("auto"), text := f"We *recieved* your order.\n\n> {french}\n", format="markdown")
    assert [text[start:end] for start, end, _ in result.unread] == [french]
    assert (bool(result.error), len(result.findings)) == (True, 1)


def test_the_least_confidence_can_be_raised(real):
    text = "She go to school. I recieved your letter. It is a pretty small matter for the people of this town."
    usual, high = (checked(real("auto"), text, min_confidence=each).findings for each in (None, 0.95))
    assert len(usual) > len(high) == 1


@pytest.mark.parametrize("wrong", [{"format": "rst"}, {"min_confidence": 90}, {"min_confidence": "high"}])
def test_a_wrong_option_is_refused_by_name(bert, wrong):
    with pytest.raises(pppl.PpplError, match=next(iter(wrong))):
        checked(bert, "a", **wrong)


def test_the_library_mends_a_file_as_the_command_does(real, tmp_path):
    (path := tmp_path / "a.md").write_text(text := "I recieved your `leter`.\n")
    (result,) = pppl.check_file(real("auto"), tmp_path)
    assert (result.file, result.findings[0].fixed, path.read_text()) == (str(path), False, text)
    pppl.check_file(real("auto"), path, copy := tmp_path / "b.md")
    (result,) = pppl.check_file(real("auto"), path, fix=True)
    assert (result.findings[0].fixed, path.read_text(), copy.read_text()) == (True, *["I received your `leter`.\n"] * 2)


def test_a_string_is_not_taken_for_a_list_of_letters_to_ignore(bert):
    with pytest.raises(pppl.PpplError, match="list"):
        pppl.check(bert, ["a"], ignore="name")


@pytest.mark.parametrize(
    ("text", "kind"),
    [("I recieved your letter.", "spelling"), ("Unpack the the box, and then run `setup --verbsoe -xzq`.", "extra")],
)
def test_a_plain_typo_is_sure_even_beside_code(real, text, kind):
    (finding,) = checked(real("auto"), text).findings
    assert (finding.confidence >= SURE, finding.kind) == (True, kind)


@pytest.mark.parametrize(
    ("model", "text"),
    [
        ("en", "我今天很高心。"),
        ("zh", "I recieved your letter."),
        ("auto", "Nous avons mangé chez notre voisin hier soir."),
        ("auto", "It is late. Привет, дорогой мой друг, как ты поживаешь?"),
    ],
)
def test_a_language_that_cannot_be_read_is_an_error(real, model, text):
    result = checked(real(model), text)
    assert result.error and not result.findings


def test_a_text_of_unknown_characters_is_an_error(bert):
    assert "unknown" in checked(bert, "鹦鹉螺旋翅膀").error


@pytest.mark.parametrize("sound_calls", [0, 1, 2])
def test_a_pass_that_fails_is_an_error_at_any_stage(bert, sound_calls):
    calls = []

    def failing(engine, passes):
        calls.append(passes)
        readings = engine.run(passes)
        return (
            [each._replace(logprobs=each.logprobs * np.nan) for each in readings] if calls[sound_calls:] else readings
        )

    assert "not a number" in checked(bert.through(failing), "teh cat sta on the mat").error


@pytest.mark.parametrize("kind", ["bert", "roberta", "gpt2"])
def test_any_family_can_check_and_bad_texts_fail_alone(tiny_model, kind):
    results = pppl.check(tiny_model(kind), ["teh cat sta on it's mat", "", "Привет, мир", "a\ud800"])
    assert [bool(result.error) for result in results] == [False, True, True, True]


@pytest.mark.parametrize(
    "text",
    [
        "The comittee met on Tuesday to discuss the new library, which the town has wanted for many years. " * 2,
        "委员会星期二开会讨论了新图书馆的建设方案，这是全镇居民盼望了很多年的一件大事，大家都很高心。",
    ],
)
def test_the_stated_work_is_near_the_rows_computed(real, text):
    rows = []
    task = Checking((real("auto").watched(rows.append),))
    list(task.run([text]))
    assert 0.5 < task.work(text) / sum(rows) < 2


def test_a_feature_that_only_the_other_language_was_fitted_on_is_no_error(real):
    assert checked(real("auto"), "Thank you thank you for the gift.").error is None
