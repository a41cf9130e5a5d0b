"""The image benchmark compares like with like."""

from image_files import distance, encoded, scene
from ingot import image
from ingot_bench import image_pipelines as pipelines
from ingot_bench import images


def test_pillow_and_ingot_prepare_the_same_input(tmp_path):
    path = tmp_path / "photo.jpg"
    path.write_bytes(encoded(scene(300, 411), orientation=3))
    (batch,) = image.Loader([path], crop="center", **pipelines.NORMAL)
    assert distance(pipelines.center_with_pillow(path), batch.images[0]) <= 2.01 * pipelines.SCALE.max()


def test_turns_alternate_and_the_first_round_is_not_counted():
    calls = []
    passes = {"a": lambda: calls.append("a"), "b": lambda: calls.extend("bb")}
    assert images.time_passes(passes, 2, lambda: len(calls)) == {"a": [1, 1], "b": [2, 2]}
    assert "".join(calls).startswith("abb" + "abb" + "bba")  # a disturbed round adds another
