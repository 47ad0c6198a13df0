"""A page of photographs, with artour in `lean` and Ziproxy at Debian's default quality.

Likeness is the mean SSIM, in grey, between each original and what the browser received. Fewer bytes
count only at a likeness no lower than Ziproxy's. The default photographs are scikit-image's samples,
and a corpus adds its first ten.
"""

import io
import shutil
import statistics
from importlib.resources import files
from pathlib import Path

from PIL import Image

from bench import origins
from bench.rig import Options, Rig
from bench.workload import Figure, Workload

SAMPLES = ("astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg")


def prepare(options: Options) -> None:
    samples = options.prepared / "photos/samples"
    samples.mkdir(parents=True)
    for name in SAMPLES:
        with (files("skimage.data") / name).open("rb") as source:
            # As a careful site would publish them.
            Image.open(source).save(samples / f"{Path(name).stem}.jpg", quality=85, optimize=True)
    _write_page(samples)
    found = sorted(options.corpus.glob("photos/*")) if options.corpus else []
    if jpegs := [file for file in found if file.suffix.lower() in (".jpg", ".jpeg")]:
        corpus = samples.with_name("corpus")
        corpus.mkdir()
        for number, file in enumerate(jpegs[:10]):
            shutil.copyfile(file, corpus / f"{number}.jpg")
        _write_page(corpus)


def run(rig: Rig) -> None:
    albums = {f"{album.name}.test": album for album in sorted((rig.options.prepared / "photos").iterdir())}
    browser = rig.browse(*(origins.files(host, album) for host, album in albums.items()), images="lean")
    for host, album in albums.items():
        with rig.measuring(album.name):
            browser.visit(f"{host}/index.html")
        rig.measures[f"{album.name}_ssim"] = statistics.mean(
            _likeness(photo, browser.body(f"{host}/{photo.name}")) for photo in album.glob("*.jpg")
        )


def _write_page(album: Path) -> None:
    images = "".join(f'<img src="{photo.name}">' for photo in sorted(album.glob("*.jpg")))
    (album / "index.html").write_text(f"<!doctype html><title>Photographs</title>{images}")


def _likeness(original: Path, received: bytes) -> float:
    # Imported here because they take a second, and every trial imports every workload.
    import numpy
    from skimage.metrics import structural_similarity

    before = Image.open(original).convert("L")
    after = Image.open(io.BytesIO(received)).convert("L").resize(before.size)
    return float(structural_similarity(numpy.asarray(before), numpy.asarray(after)))  # type: ignore[no-untyped-call]


def _figures(album: str, title: str, bar: float) -> tuple[Figure, Figure]:
    ssim = Figure(f"{album}_ssim", f"{title}, SSIM", "", bar=1, baselines=("ziproxy",), more_is_better=True)
    return Figure(f"{album}_bytes", f"{title}, bytes", "bytes", bar=bar, goal=2, provided=ssim), ssim


WORKLOAD = Workload(
    "photos",
    run,
    (*_figures("samples", "Sample photographs", 1.5), *_figures("corpus", "Corpus photographs", 1.6)),
    prepare=prepare,
)
