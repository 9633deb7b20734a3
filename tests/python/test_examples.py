"""The examples, and the code in the README and the manual."""

import os
import re

import pytest
from scenes import PRESET, ROOT, gap_deg, output_of, python

EXAMPLES = ROOT / "examples"


def test_the_head_turns_to_each_talker(conversation):
    output = output_of(python(EXAMPLES / "turn_toward.py", PRESET, conversation))
    looks = re.findall(r"at (\d+)° for talker (\d)", output)
    last_deg = {talker: int(degrees) for degrees, talker in looks}
    assert gap_deg(last_deg["1"], 40) < 4 and gap_deg(last_deg["2"], 250) < 4


def test_the_transcript_has_each_talkers_turns(conversation, tmp_path):
    (tmp_path / "mine.py").write_text("def recognise(audio): return f'{len(audio)} samples'")
    arguments = [EXAMPLES / "transcript.py", "mine:recognise", PRESET, conversation]
    output = output_of(python(*arguments, env={**os.environ, "PYTHONPATH": str(tmp_path)}))
    turns = re.findall(r"([\d.]+) s, talker (\d): (\d+) samples", output)
    assert all((float(start_s) < 4.5) == (talker == "1") for start_s, talker, _ in turns)
    for talker in "12":
        assert 3 < sum(int(turn[2]) for turn in turns if turn[1] == talker) / 16_000 < 5


def test_a_pytorch_network_learns_from_the_features():
    pytest.importorskip("torch")
    assert int(output_of(python(EXAMPLES / "torch_features.py")).split("%")[0]) >= 95


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_first_code_on_a_page_runs(page):
    code = re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
    assert "Source(id=3, azimuth_deg=" in output_of(python("-c", code, cwd=ROOT))
