"""The steps of a run folder that release 0.1.0 wrote, with the meaning that they had then."""

from dataclasses import fields
from functools import cached_property
from typing import Any

from hyperspec.config.digest import digest, seed_from
from hyperspec.config.step import Step, Steps
from hyperspec.methods.method import Method
from hyperspec.runfolder.manifest import Manifest

_VERSION = "0.1.0"
# A seed left out the settings that were at their defaults, and these defaults have changed since.
_DEFAULTS_THEN: dict[str, dict[str, int]] = {"catboost": {"border_count": 254}}


class FirstReleaseStep(Step):
    """Its seed comes from its settings, and its fits have cache keys of their own."""

    @cached_property
    def code(self) -> str:
        return digest(super().code, _VERSION)

    def brief(self) -> Any:
        then = _DEFAULTS_THEN.get(self.name, {})
        given = {name: value for name, value in self.settings.items() if (name, value) not in then.items()}
        given |= self._nested_as(lambda step: _of_first_release(step).brief())
        return {self.name: given} if given else self.name

    def build(self, seed: tuple[int, ...]) -> Method:
        nested = self._nested_as(lambda step: _of_first_release(step).build(seed))
        return self.method(
            **self._arguments, **nested, random_state=seed_from(seed, self.identity), first_release=True
        )


def as_validated(steps: Steps, manifest: Manifest) -> Steps:
    """The steps of a run's `config.yaml`, such that they rebuild the models that the run scored."""
    return tuple(map(_of_first_release, steps)) if manifest.versions.get("hyperspec") == _VERSION else steps


def _of_first_release(step: Step) -> Step:
    return FirstReleaseStep(**{field.name: getattr(step, field.name) for field in fields(step)})
