"""Column and token/tag files as people save them."""

import pytest
from corpus_files import list_content, read_lines

from zhner.util.errors import ZhnerError

EXPECTED = [("去鹭汀了", [(1, 3, "LOC")])]


@pytest.mark.parametrize(
    "text",
    [
        "去 O\r鹭 B-LOC\r汀 I-LOC\r了 O\r",
        "去 O\r\r\n鹭 B-LOC\r\r\n汀 I-LOC\r\r\n了 O\r\r\n",
        "去    O\n鹭  B-LOC\n汀\tI-LOC\n了\u3000O\n",
        "  去 O\n  鹭 B-LOC\n  汀 I-LOC\n  了 O\n",
        "\t去\tO\n\t鹭\tB-LOC\n\t汀\tI-LOC\n\t了\tO\n",
        "去\t\tO\t\n鹭\tB-LOC\n汀 \t I-LOC\n了\t\t\tO\n",
        "去 v\tO\n鹭 n\tB-LOC\n汀 n\tI-LOC\n了 u\tO\n",
        "去 o\n鹭 b-LOC\n汀 i-LOC\n了 o\n",
        "去 O\n鹭 LOC_B\n汀 LOC_L\n了 O\n",
        "去 O\n鹭汀 U-LOC\n了 O\n",
        "char,tag\n去,O\n鹭,B-LOC\n汀,I-LOC\n了,O\n,\n",
        '"去";"O"\n"鹭";"B-LOC"\n"汀";"I-LOC"\n"了";"O"\n',
        "字\t标签\n去\tO\n鹭\tB-LOC\n汀\tI-LOC\n了\tO\n",
        "去 O v\n鹭 B-LOC n\n汀 I-LOC n\n了 O u\n",
        "去 O S\n鹭 B-LOC B\n汀 I-LOC E\n了 O S\n",
        "去 S O\n鹭 B B-LOC\n汀 E I-LOC\n了 S O\n",
        "O\t去\nB-LOC\t鹭\nI-LOC\t汀\nO\t了\n",
        "0 去 O\n1 鹭 B-LOC\n2 汀 I-LOC\n3 了 O\n",
        "# sent_id = 1\n1\t去\tO\tO\t-\n2\t鹭汀\tB-LOC\tB-ORG\tann\n3\t了\tO\tO\t-\n",
        "# made by a script\n# grade = B\n去 O\n鹭 B-LOC\n汀 I-LOC\n了 O\n",
        "-DOCSTART-\n去 O\n鹭 B-LOC\n汀 I-LOC\n了 O\n",
        "去0 O\n鹭0 B-LOC\n汀1 I-LOC\n了0 O\n",
        "去/O 鹭汀/S-LOC 了/O \r\n",
        "名单\n\n序号,汉字,标签\n1,去,O\n2,鹭,B-LOC\n3,汀,I-LOC\n4,了,O\n",
        "O,去\nB-LOC,鹭\nI-LOC,汀\nO,了\n,\n",
        "字,标签,备注\n去,O,\n鹭,B-LOC,待核\n汀,I-LOC,\n了,O,\n",
        "去|O\n鹭|B-LOC\n汀|I-LOC\n了|O\n",
        "去, O\n鹭, B-LOC\n汀, I-LOC\n了, O\n",
        "去 0 1 O\n鹭汀 1 3 B-LOC\n了 3 4 O\n",
        "pos,word,chunk,ner\nv,去,B-VP,O\nn,鹭汀,B-NP,B-LOC\nu,了,O,O\n",
        "去/O\n鹭/B-LOC\n汀/I-LOC\n了/O\n",
    ],
)
def test_layouts_give_the_same_sentence(tmp_path, text, caplog):
    assert list_content(read_lines(tmp_path, text)) == EXPECTED
    assert not caplog.messages


@pytest.mark.parametrize("token", [*" \t\u3000\xa0\r#,;/\"'[{O0", "#话题#", "//"])
@pytest.mark.parametrize("separator", [" ", "\t", " [POS]n ", "\tn\t"])
def test_any_token_anywhere(tmp_path, token, separator):
    rows = [(token, "O"), ("鹭", "B-LOC"), (token, "I-LOC"), ("汀", "I-LOC"), (token, "O")]
    corpus = read_lines(tmp_path, "".join(f"{cell}{separator}{tag}\n" for cell, tag in rows))
    assert list_content(corpus) == [(f"{token}鹭{token}汀{token}", [(len(token), 2 * len(token) + 2, "LOC")])]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{sentence},{token},{tag}"),
        ("", "doc-{sentence}\t{token}\t{tag}"),
        ("", "第{sentence}句\t{token}\t{tag}"),
        ("", "{token} {tag} {sentence}"),
        ("", "{letter},{token},{tag}"),
        ("", "{position} {token} {tag}"),
        ("", "7,{sentence},{position},{token},n,{tag}"),
        (",sentence_id,words,labels", "{index},{sentence},{token},{tag}"),
        ("Sentence #,Word,POS,Tag", "{first},{token},n,{tag}"),
        ("标签;字;句子编号", "{tag};{token};{sentence}"),
    ],
)
def test_id_columns_divide_sentences(tmp_path, header, row, caplog):
    rows = [
        row.format(
            index=4 * sentence + position,
            sentence=sentence,
            position=position + 1,
            first="" if position else f"Sentence: {sentence}",
            letter="甲乙丙"[sentence],
            token=token,
            tag=tag,
        )
        for sentence in range(3)
        for position, (token, tag) in enumerate(zip("去鹭汀了", ["O", "B-LOC", "I-LOC", "O"], strict=True))
    ]
    assert (list_content(read_lines(tmp_path, header, *rows)), caplog.messages) == (EXPECTED * 3, [])


def test_a_blank_line_divides_a_document_but_not_a_sentence(tmp_path):
    rows = ["1,去,O", "1,鹭汀,S-LOC", "", "1,了,O"]
    assert list_content(read_lines(tmp_path, "sentence_id,token,tag", *rows)) == EXPECTED
    assert [sentence.text for sentence in read_lines(tmp_path, "doc_id,token,tag", *rows).sentences] == ["去鹭汀", "了"]


def test_flags_select_columns_by_name_or_number(tmp_path):
    rows = ["去\t去\tO\tO", "鷺汀\t鹭汀\tS-LOC\tS-ORG", "了\t了\tO\tO"]
    assert list_content(read_lines(tmp_path, *rows, text_column="2", label_column="3")) == EXPECTED
    assert list_content(read_lines(tmp_path, "繁\t简\t甲\t乙", *rows, text_column="简", label_column="甲")) == EXPECTED
    with pytest.raises(ZhnerError, match="no column or field for --label_column=gold"):
        read_lines(tmp_path, *rows, label_column="gold")


def test_spreadsheet_quoting(tmp_path):
    assert list_content(read_lines(tmp_path, '""""\tO\n","\tO\n岑\tS-PER\n')) == [('",岑', [(2, 3, "PER")])]
    assert list_content(read_lines(tmp_path, '"""",O\n",",O\n,,O\n ,O\n岑,S-PER\n')) == [('",, 岑', [(4, 5, "PER")])]


def test_spaces_in_token_tag_lines(tmp_path):
    assert list_content(read_lines(tmp_path, "A/B-ORG  /I-ORG B/I-ORG\n好/O\n")) == [
        ("A B", [(0, 3, "ORG")]),
        ("好", []),
    ]


def test_joined_files(tmp_path):
    plain, weibo = "去 O\n鹭 B-LOC\n汀 I-LOC\n了 O\n\n", "去0\tO\n鹭0\tLOC-B\n汀1\tLOC-I\n了0\tO\n\n"
    assert list_content(read_lines(tmp_path, f"\ufeff{plain}\ufeff{plain}{weibo}")) == EXPECTED * 3


def test_a_text_comment_restores_spaces(tmp_path, caplog):
    rows = "1\t见\tO\t-\t-\n2\tLumo\tB-PER\t-\tx\n3\tQi\tI-PER\t-\tx\n4\t#\tO\t-\t-\n\n"
    corpus = read_lines(tmp_path, f"# text = 见 Lumo Qi #\n{rows}# text = 别的话\n{rows}{rows}")
    assert list_content(corpus) == [("见 Lumo Qi #", [(2, 9, "PER")])] + [("见LumoQi#", [(1, 7, "PER")])] * 2
    assert "1 stated text unlike the tokens" in caplog.text


@pytest.mark.parametrize(
    ("tags", "scheme"),
    [("B I O B", "iob"), ("I I B O", "iob1"), ("B I E S", "iobes"), ("B M E S", "bmes"), ("B I L U", "bilou")],
)
def test_scheme_is_named(tmp_path, tags, scheme):
    corpus = read_lines(tmp_path, "".join(f"字 {tag}-X\n".replace("O-X", "O") for tag in tags.split()))
    assert (corpus.format, corpus.scheme, len(corpus.sentences[0].spans), len(corpus.problems)) == (
        "conll",
        scheme,
        2,
        0,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("去 O\nNew York B-LOC\n了 O\n", "f:2: .* has 3 columns"),
        ("去\tO\n了\tO\n汀\tB-LOC去\tO\n", "f:3: .* has 3 columns"),
        ("去\tn\tO\n\tn\tO\n了\tn\tO\n", "f:2: .* only one column"),
        ("去,O\n鹭,B-LOC\n汀,\n", "f:3: .* the tag cell is empty"),
        ("去\tO\n" * 9 + "鹭汀\tB-LOC I-LOC\n", "f:10: .* but a list of tags"),
        ("去 O\n O\n", "f:2: .* only one column"),
        ("去 O\n#\n了 O\n", "f:2: '#' has no tag"),
        ("# 0\n鹭 B-LOC\n", "f:1: '0' is not a tag; did you mean O"),
        ("鹭 B-LOC\n汀 I\n", "f:2: 'I' is not a tag: it has no type"),
        ("鹭 LOC\n汀 LOC\n", "f:1: 'LOC' is not a tag"),
        ("鹭 B-LOC\0\n", "f:1: .* is not a tag"),
        ("去0 O\n鹭0 O\n\n去0 O\n1 O\n鹭0 O\n", "f:5: '1' lacks the position"),
        ("去/O 鹭/B-LOC\n去/O 鹭 汀/O\n", "f:2: '鹭' has no tag"),
        ("今天不值班。 -X- _ O\n", "f:1: .* whole sentences as tokens"),
        ("\n \n-DOCSTART- O\n", "f: no sentences"),
    ],
)
def test_errors_give_the_location_and_cause(tmp_path, text, message):
    with pytest.raises(ZhnerError, match=message):
        read_lines(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n鹭,B-LOC\n", "1 first line with no tag read as a header"),
        ("鹭 B-LOC B-ORG\n", "several columns of tags"),
        ("鹭 B-LOC\n汀 B-loc\n", "spelled almost like another"),
        ("鹭 B-LOC\n汀 I-ORG\n", "f:2 (starts on I-ORG)"),
        ("去 O\n" * 20 + "鹭汀镇，雾桥县 B-LOC\n", "1 token as long as a clause"),
    ],
)
def test_ambiguities_are_reported(tmp_path, text, message, caplog):
    read_lines(tmp_path, text)
    assert message in caplog.text


def test_warnings_of_a_category_are_aggregated(tmp_path, caplog):
    read_lines(tmp_path, "岑 B-PER\n\n" + "汀 I-LOC\n\n" * 50)
    (message,) = caplog.messages
    assert message.startswith("50 mentions with no B tag") and message.endswith("f:7 (starts on I-LOC); and 47 more")


def test_a_named_format_wins(tmp_path):
    with pytest.raises(ZhnerError, match="f:1: invalid JSON"):
        read_lines(tmp_path, "鹭 B-LOC\n", input_format="jsonl")
    with pytest.raises(ZhnerError, match="--input_format=yaml .* Choose from .*jsonl"):
        read_lines(tmp_path, "鹭 B-LOC\n", input_format="yaml")
