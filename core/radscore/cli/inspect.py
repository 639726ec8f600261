"""radscore inspect: what a folder of DICOM holds, and what a model would make of it."""

from pathlib import Path


def inspect(
    folder: Path,
    /,
    *,
    model: Path | None = None,
    rules: Path | None = None,
    picture: Path | None = None,
) -> None:
    """Show the images and contours in a folder of DICOM, what each is taken for, and why.

    Parameters
    ----------
    folder
        Searched with its subfolders.
    model
        Also show what this model would use, or what it lacks.
    rules
        A site's sequence rules (YAML), which are tried before the built-in ones.
    picture
        Write the contours, drawn on their images, to this PNG file.
    """
    from radscore.cli.inspection import run

    run(folder, model, rules, picture)
