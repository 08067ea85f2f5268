"""A config section whose `kind` names the plug-in that defines the rest of it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, model_validator

from tfp_core.config.section import Section
from tfp_core.errors import TfpError, suggest
from tfp_core.plugins import PluginGroup

if TYPE_CHECKING:
    from pydantic import ModelWrapValidatorHandler
    from typing_extensions import Self


class PluginSection(Section):
    """The base of a family of sections, such as `MemoryConfig`.

    Making or validating the family's class gives the subclass that is registered for the `kind`.
    """

    plugins: ClassVar[PluginGroup]  # set by the family's class, and by no other
    default_kind: ClassVar[str]

    kind: str = Field(description="The name under which the plug-in is registered.")

    def __new__(cls, **settings: Any) -> Self:
        if cls is cls._family():
            return super().__new__(cls.section_of(settings.get("kind", cls.default_kind)))
        return super().__new__(cls)

    @classmethod
    def _family(cls) -> type[PluginSection]:
        return next(base for base in cls.__mro__ if "plugins" in vars(base))

    @classmethod
    def section_of(cls, kind: object) -> type[Self]:
        """The class that is registered as `kind`. Raises a ValueError, as validators must."""
        names = cls.plugins.names()
        if kind not in names:
            hint = suggest(str(kind), names)
            nearest = f"{hint} " if hint.endswith("?") else ""
            raise ValueError(
                f"there is no kind '{kind}'. {nearest}The installed ones are: "
                f"{', '.join(names) or 'none'}. If it is a plug-in, install its package."
            )
        try:
            section = cls.plugins.load(str(kind))
        except TfpError as error:
            raise ValueError(str(error)) from error
        family = cls._family()
        if not (isinstance(section, type) and issubclass(section, family)) or section is family:
            raise ValueError(
                f"the entry point '{kind}' in {cls.plugins.group} must name a subclass of "
                f"{family.__name__}, but names {section!r}"
            )
        return section  # type: ignore[return-value]

    @classmethod
    def _own_settings(cls, data: dict[str, Any]) -> dict[str, Any]:
        """The part of a written section that this kind reads."""
        return data

    @model_validator(mode="wrap")
    @classmethod
    def _choose_by_kind(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(data, dict):
            if cls is cls._family():
                return cls.section_of(data.get("kind", cls.default_kind)).model_validate(data)
            data = cls._own_settings(data)
        section = validate(data)
        # A checkpoint stores only the kind, so it would come back as another network.
        if type(section) is not cls.section_of(section.kind):
            raise ValueError(f"{type(section).__name__} is not the section of '{section.kind}'")
        return section

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """As pydantic's, except that a copy with another `kind` becomes that kind's section."""
        if update is None or update.get("kind", self.kind) == self.kind:
            return super().model_copy(update=update, deep=deep)
        section = self.section_of(update["kind"])
        shared = {key: value for key, value in self if key in section.model_fields}
        return section.model_validate({**shared, **update})

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.startswith("tfp_core.")
