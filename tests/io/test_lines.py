import bz2
import gzip
import io
import lzma
import random
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pppl import PpplError
from pppl.io.files import writing
from pppl.io.options import InputOptions
from pppl.io.source import Source
from pppl.io.table import Wanted
from tests.io.reading import opened, texts


def cells(path):
    with Source(path).open(InputOptions(), Wanted()) as table:
        return [row.cells for row in table.rows]


@pytest.mark.parametrize(("suffix", "name"), [(".gz", "gzip"), (".zst", "zstd"), (".bz2", "bzip2"), (".xz", "xz")])
def test_a_compressed_file_is_read_and_a_cut_or_misnamed_one_is_named(tmp_path, suffix, name):
    with writing(path := tmp_path / f"a.csv{suffix}") as stream:
        stream.write("id,text\n1,今天\n".encode())
    packed = path.read_bytes()
    assert cells(path) == [{"id": "1", "text": "今天"}]
    with pytest.raises(PpplError, match=f"compressed with {name}"):
        texts(packed, "a.txt")
    path.write_bytes(packed[:-12])
    with pytest.raises(PpplError, match=f"not a whole {name} file"):
        cells(path)


@pytest.mark.parametrize(("module", "suffix"), [(gzip, ".gz"), (bz2, ".bz2"), (lzma, ".xz")])
def test_every_member_of_joined_compressed_files_is_read(tmp_path, module, suffix):
    (path := tmp_path / f"a.txt{suffix}").write_bytes(module.compress(b"One.\n") + module.compress(b"Two.\n"))
    assert cells(path) == [{"text": "One."}, {"text": "Two."}]


def zipped():
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "Hello.")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (zipped(), "zip"),
        (b"%PDF-1.7\n", "PDF"),
        (b"PAR1\x15\x04", "Parquet"),
        (random.Random(0).randbytes(3000), "binary"),
    ],
    ids=range(4),
)
def test_binary_input_is_named_for_what_it_is(content, kind):
    with pytest.raises(PpplError, match=kind) as refusal:
        texts(content, "a.txt")
    assert "gb18030" not in str(refusal.value)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *[(name, "我们去公园") for name in ("gb18030", "cp936", "GBK", "utf-8-sig", "utf_16_le", "utf-16", "utf-32")],
        *[(name, "café") for name in ("latin-1", "cp1252", "mac_roman", "cp437")],
    ],
)
def test_an_encoding_may_have_its_python_name(encoding, text):
    assert texts(f"id,text\n1,{text}\n".encode(encoding), encoding=encoding) == [text]


def test_a_legacy_encoding_is_refused_until_named():
    with pytest.raises(PpplError, match=r"`encoding`.*gb18030"):
        texts("今天很好。\n我们去公园\n".encode("gb18030"), "a.txt")


@pytest.mark.parametrize("encoding", ["x-user-defined", "base64", "rot13", "idna", "punycode", "undefined", "\0"])
def test_a_codec_that_is_no_character_set_is_refused(encoding):
    with pytest.raises(PpplError, match="no encoding named"):
        texts("text\nhi\n", encoding=encoding)


def test_damage_fails_one_row_and_a_replacement_character_fails_none():
    assert texts("一\ufffd\n二\n".encode() + b"\xff\n", "a.txt") == ["一\ufffd", "二", None]
    assert texts("一\n二\n\ud800三\n".encode("utf-16", "surrogatepass"), "a.txt") == ["一", "二", None]


@given(
    st.binary(max_size=60) | st.text('a,;"\t\n\r {}[]:text1', max_size=40),
    st.sampled_from(["txt", "tsv", "csv", "jsonl", "json", "parquet", "xlsx"]),
    st.sampled_from([None, 1, 2, "a.t"]),
)
def test_any_bytes_give_rows_or_a_message(content, kind, column):
    try:
        lines = [each.row.line for each in opened(content, f"a.{kind}", column=column)]
    except PpplError as error:
        assert f"a.{kind}" in str(error)
    else:
        assert lines == sorted(set(lines))
