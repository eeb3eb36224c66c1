"""A run folder's models: saving them all, and finding one by its name and fold."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from pdbench.config.section import suggest
from pdbench.models.external.model import holds_code, permission_for
from pdbench.models.saved import PathLike, SavedModel
from pdbench.models.storage import location_of, read_json, write_json
from pdbench.record.hashes import check_files
from pdbench.support.errors import InputError

INDEX = "models/index.json"


def load_model(
    run_folder: PathLike, name: str, fold: str | None = None, *, allow_classes: Collection[str] = ()
) -> SavedModel:
    """Return a model of a study, by default that of the last fold.

    One that is held as a pickle or an MLflow model scores only if `allow_classes` has `model:` and its name.
    """
    model = SavedModel.load(model_folder(run_folder, name, fold))
    allowed = [allow_classes] if isinstance(allow_classes, str) else allow_classes
    if holds_code(model.base.files) and permission_for(model.base.files) in allowed:
        return replace(model, base=replace(model.base, trusted=True))
    return model


def model_folder(run_folder: PathLike, name: str, fold: str | None = None) -> Path:
    """Return the self-contained folder of a model of a study, by default that of the last fold."""
    check_files(run_folder, INDEX)
    index = read_json(Path(run_folder, INDEX))
    if name not in index:
        raise InputError(f"no model is called '{name}'. {suggest(name, index)}", place=str(run_folder))
    folds = index[name]
    if not folds:
        raise InputError(f"'{name}' could not be saved; the study's findings say why.", place=str(run_folder))
    if fold is not None and fold not in folds:
        raise InputError(f"no fold is called '{fold}'. Choose from: {', '.join(folds)}.", place=str(run_folder))
    location = location_of(name, fold or folds[-1])
    check_files(run_folder, location)
    return Path(run_folder, location)


def save_models(models: Mapping[str, list[SavedModel]], run_folder: Path) -> None:
    """Write `models/` from each name's models, fold after fold. A model that cannot be saved has none."""
    (run_folder / INDEX).parent.mkdir()
    for folds in models.values():
        for model in folds:
            model.save(run_folder / model.location)
    write_json(run_folder / INDEX, {name: [model.fold for model in folds] for name, folds in models.items()})
