"""Labels from folders, and samplers: the loader in the place of ImageFolder and DataLoader."""

import os
import pickle

import numpy as np
import pytest

import ingot
from image_files import encoded, scene
from ingot import image

# In ImageFolder's order: a folder's files come before its folders, which go by their whole paths.
SAMPLES = [
    ("Zebra/1.jpg", 0),
    ("cat/.hidden.png", 1),
    ("cat/10.JPG", 1),
    ("cat/9.jpeg", 1),
    ("cat/z.jpg", 1),
    ("cat/a/2.jpg", 1),
    ("cat/a-b/1.jpg", 1),
    ("cat/a/b/1.jpg", 1),
    ("cat-like/1.jpg", 2),
    ("linked/1.jpg", 3),
]


@pytest.fixture
def tree(tmp_path):
    for i, name in enumerate([name for name, _ in SAMPLES[:-1]] + ["cat/notes.txt", "cat/other.jfif"]):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_bytes(encoded(scene(30, 40, i)))
    (tmp_path / "linked").symlink_to("Zebra")
    return tmp_path


def test_a_folder_lists_what_image_folder_does(tree):
    (tree / ".ipynb_checkpoints").mkdir()
    (tree / "README.jpg").touch()
    folder = image.Folder(tree)
    assert folder.samples == [(os.path.join(tree, name), label) for name, label in SAMPLES]
    assert folder.classes == list(folder.class_to_idx) == ["Zebra", "cat", "cat-like", "linked"]
    assert len(folder) == len(folder.targets) == len(SAMPLES)


def test_folders_that_are_not_of_classes(tree):
    with pytest.raises(ingot.FileError, match="a folder of images for each class"):
        image.Folder(tree / "Zebra")
    with pytest.raises(ingot.FileError, match="absent"):
        image.Folder(tree / "absent")
    (tree / "bird").mkdir()
    with pytest.raises(ingot.FileError, match="bird"):
        image.Folder(tree)
    assert image.Folder(tree, allow_empty=True).targets[:2] == [0, 2]


def test_labels_stay_with_their_images(tree):
    (tree / "cat/z.jpg").write_bytes(b"junk")
    loader = image.Loader(image.Folder(tree), 4, 8, shuffle=True, on_error="skip")
    seen = {}
    for batch in pickle.loads(pickle.dumps(loader)):
        images, labels = batch
        assert labels.dtype == np.int64 and len(images) == len(labels)
        seen.update(zip(batch.indices.tolist(), labels.tolist(), strict=True))
    assert seen == {i: label for i, (name, label) in enumerate(SAMPLES) if name != "cat/z.jpg"}


def test_a_plain_folder_and_a_list(tree):
    loader = image.Loader(tree, size=8)
    assert loader.files == image.find(tree) and loader.classes == image.Folder(tree).classes
    ((_, labels),) = loader
    assert [loader.classes[label] for label in labels] == [
        file.relative_to(tree).parts[0] for file in loader.files
    ]
    (batch,) = image.Loader(tree / "cat", size=8)
    with pytest.raises(TypeError, match="no labels"):
        _, _ = batch
    ((_, labels),) = image.Loader([scene()] * 2, size=8, labels=[[0.5, 1], [2, 3]], convert=np.negative)
    assert labels.tolist() == [[-0.5, -1], [-2, -3]]
    with pytest.raises(ingot.ArgumentError, match="each of 2 images"):
        image.Loader([scene()] * 2, labels=[1])


def test_links_to_folders_are_followed_but_not_in_circles(tree):
    for name in "again", "once more":
        (tree / "Zebra" / name).symlink_to(".")
    loader = image.Loader(tree, size=8)
    assert loader.files[-1] == tree / "linked/1.jpg" and loader.labels[-1] == 3
    assert len(loader.files) == len(image.Folder(tree)) == len(SAMPLES)


def test_a_sampler_gives_each_pass_and_a_repeat_gets_a_crop_of_its_own(tree):
    folder, order = image.Folder(tree), [9, 0, 9, 9, 4]
    loader = image.Loader(folder, 2, 8, sampler=order)
    batches = list(loader)
    assert [batch.indices.tolist() for batch in batches] == [[9, 0], [9, 9], [4]] and len(loader) == 3
    nines = [batches[0].images[0], *batches[1].images]
    assert len({each.tobytes() for each in nines}) == 3
    for repeat, pixels in enumerate(nines):
        options = {"dtype": "float32", "layout": "NCHW", "index": 9 + repeat * len(folder)}
        assert np.array_equal(pixels, image.decode(folder.samples[9][0], 8, "random", **options))
    order[:] = []
    assert list(loader) == [] and len(loader) == 0
    dropping = image.Loader(folder, 2, 8, sampler=[1, 2, 3], drop_last=True)
    assert len(list(dropping)) == len(dropping) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sampler": [0, 2]}, "index 2, but the loader has 2"),
        ({"sampler": [-1]}, "index -1"),
        ({"sampler": [0], "shuffle": True}, "shuffle"),
        ({"sampler": [0], "shard": (0, 2)}, "shard"),
    ],
)
def test_a_sampler_that_does_not_fit(options, cause):
    with pytest.raises(ingot.ArgumentError, match=cause):
        list(image.Loader([scene()] * 2, **options))


def test_against_torchvision(tree):
    torchvision = pytest.importorskip("torchvision")
    import torch
    from torch.utils import data

    theirs = torchvision.datasets.ImageFolder(tree, torchvision.transforms.ToTensor())
    ours = image.Folder(tree)
    assert (ours.samples, ours.class_to_idx, ours.targets) == (
        theirs.samples,
        theirs.class_to_idx,
        theirs.targets,
    )
    weights = 1 / np.bincount(ours.targets)[ours.targets]
    for make in (
        lambda dataset: data.DistributedSampler(dataset, num_replicas=3, rank=1),
        lambda _: data.WeightedRandomSampler(weights, 25, generator=torch.Generator().manual_seed(1)),
    ):
        loader = image.Loader(ours, 3, (30, 40), None, sampler=make(ours), convert=torch.from_dlpack)
        reference = data.DataLoader(theirs, 3, sampler=make(theirs))
        assert len(loader) == len(reference)
        for epoch in range(2):
            for each in loader, reference:
                getattr(each.sampler, "set_epoch", id)(epoch)
            for (images, labels), (wanted, targets) in zip(loader, reference, strict=True):
                assert torch.equal(labels, targets) and torch.allclose(images, wanted, atol=1e-6)
