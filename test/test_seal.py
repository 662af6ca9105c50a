import io
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from epigrad_ros.seal import is_sealed, sealed


def picture(kind):
    figure = Figure(figsize=(1, 1))
    figure.subplots().plot([0, 1])
    figure.savefig(content := io.BytesIO(), format=kind)
    return content.getvalue()


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_any_edit_breaks_the_seal(kind):
    content = sealed(picture(kind))
    assert is_sealed(content)
    middle = len(content) // 2
    for edited in (picture(kind), content[:middle] + b" " + content[middle:], content + b"\n", content[:5], b""):
        assert not is_sealed(edited)


def test_a_sealed_picture_reads_as_before():
    Image.open(io.BytesIO(sealed(picture("png")))).verify()
    np.testing.assert_array_equal(*(Image.open(io.BytesIO(each)) for each in (picture("png"), sealed(picture("png")))))
    assert ElementTree.fromstring(sealed(picture("svg"))).tag.endswith("svg")
