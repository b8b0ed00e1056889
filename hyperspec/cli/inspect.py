from hyperspec.cli.data_options import (
    Data,
    Id,
    IdPattern,
    Labels,
    Quantity,
    Scale,
    Splice,
    Traits,
    dataset_section,
)


def inspect(
    data: Data,
    traits: Traits = None,
    id: Id = None,
    id_pattern: IdPattern = None,
    labels: Labels = None,
    quantity: Quantity = None,
    scale: Scale = None,
    splice: Splice = False,
) -> None:
    """Say what a file or folder holds, and what looks wrong in it. Nothing is changed."""
    from hyperspec.cli.contents import show_cube, show_spectra
    from hyperspec.dataset.sources import open_source
    from hyperspec.readers.images.cube import is_cube, open_cube

    with dataset_section(
        data,
        traits=traits,
        id=id,
        id_pattern=id_pattern,
        labels=labels,
        quantity=quantity,
        scale=scale,
        splice=splice,
    ) as section:
        if data.exists() and is_cube(data) and labels is None:
            show_cube(str(data), open_cube(data, section.quantity, section.scale))
        else:
            show_spectra(str(data), open_source(section).spectra)
