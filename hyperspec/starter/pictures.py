"""The check pictures of cubes, as `inspect --checks` writes them."""

from pathlib import Path

from hyperspec.config.given_data import files_of
from hyperspec.dataset.imaging.checks import checked_cubes, picture_name, write_checks
from hyperspec.dataset.section import DatasetSection
from hyperspec.errors import InputError, counted
from hyperspec.storage.output import Output
from hyperspec.storage.paths import user_path


def draw_checks(section: DatasetSection, folder: Path) -> str:
    """Gives a sentence on what was written."""
    pictures = [user_path(folder) / picture_name(cube) for cube in checked_cubes(section)]
    if not pictures:
        raise InputError(f"--checks: {section.path} has no cube with plots, objects or a mask to draw.")
    inputs = list(filter(Path.is_file, files_of(section)))
    output = Output(
        pictures[0], "inspect", required=pictures, inputs=inputs, receipt_name=".checks.hyperspec"
    )
    with output.draft() as draft:
        write_checks(section, draft.folder)
    return f"Wrote {counted(len(pictures), 'check picture')} to {folder}."
