import re
import tomllib
from pathlib import Path

from wireshift.schemas.settings.root import Settings

PAGE = (Path(__file__).parents[2] / "docs" / "requests.md").read_text(encoding="utf-8")


def test_the_examples_run():
    examples = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


def test_the_settings_load():
    (example,) = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
    assert Settings(**tomllib.loads(example)).requests.options.model_traits["house-model"].efforts == ("low", "deep")
