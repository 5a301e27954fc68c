"""The native sections as they take shape, and the links between them."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence

from mttpy.api import ConfigError, Entry, Origin, Section, did_you_mean, join_entries

from .dialect import STAGES, Title, title
from .values import Options, Value, called, hidden

# They trim what pymtt keeps of the output; mttpy keeps it all.
OUTPUT_KEYS = ("merge_stdout_stderr", "stdout_save_lines", "stderr_save_lines")
MODULE_KEYS = ("modules", "modules_unload", "modules_swap")
_MOST_COMPARED = 100  # titles, for one suggestion: a file may have thousands, each with a mistake


class Draft:
    def __init__(self, name: str, origin: Origin) -> None:
        self.name = name
        self.origin = origin
        self.entries: dict[str, Entry] = {}
        self.errors: Sequence[ConfigError] = ()

    def set(self, key: str, value: Value | str | None) -> None:
        """Plain text is native already. Nothing leaves the key as it is."""
        if isinstance(value, Value):
            self.entries[key] = Entry(value.native, value.origin)
        elif value:
            self.entries[key] = Entry(value, self.origin)

    def enable(self, key: str, wanted: bool) -> None:
        """Turn a switch on if it is wanted, or else leave it as it is."""
        if wanted:
            self.set(key, "yes")

    def add(self, key: str, value: Value | str | None) -> None:
        """One more line for the key."""
        earlier = self.entries.get(key)
        self.set(key, value)
        if earlier and value:
            self.entries[key] = join_entries([earlier, self.entries[key]])

    def lines(self, key: str) -> list[str]:
        if key not in self.entries:
            return []
        return self.entries[key].text.split("\n")

    def copy(self, options: Options, **keys: str) -> None:
        """Set each native key from the pymtt key given for it."""
        for native, key in keys.items():
            self.set(native, options.get(key))

    def load_modules(self, options: Options) -> None:
        self.add("env_module", options.get("modules"))
        self.add("env_module_unload", options.get("modules_unload"))
        if swaps := options.get("modules_swap"):
            if len(swaps.names()) % 2:
                raise ConfigError("modules_swap takes pairs: the old module, then the new", swaps.origin)
            self.add("env_module_unload", swaps.replaced(" ".join(swaps.names()[::2])))
            self.add("env_module", swaps.replaced(" ".join(swaps.names()[1::2])))

    def section(self) -> Section:
        return Section(self.name, self.origin, self.entries, errors=self.errors)


class Translation:
    def __init__(self, sections: Sequence[Options], origin: Origin) -> None:
        self.mtt = Draft("MTT", origin)
        self.drafts = {"mtt": self.mtt}
        self.warnings: list[str] = []
        self.restarts = False  # a section that is not here may be one of an earlier run
        self.platform: Value | None = None
        self.exported: list[Value] = []  # `setenv` lines for the sections from here on
        self.launcher_defaults: dict[str, Options] = {}
        self.harassers: list[str] = []
        self.preparations: list[str] = []  # the steps that all later sections wait for
        self.subdirs: dict[tuple[str, str], Value] = {}
        self.plugins: dict[tuple[str, str], str] = {}  # of the sections translated so far, in lower case
        # pymtt works in a get's own folder. By get: the get that changed that folder last, and the build that did.
        self.changed_by: dict[tuple[str, str], Title] = {}
        self.built_by: dict[tuple[str, str], Title] = {}
        self.gets: dict[tuple[str, str], Title] = {}  # by build, the get in whose folder pymtt would run it
        self.skipped: set[tuple[str, str]] = set()
        self._sections = {options.title.key: options for options in sections if "SKIP" in options.title.marks}
        self._sections |= {options.title.key: options for options in sections if "SKIP" not in options.title.marks}

    def draft(self, name: str, origin: Origin) -> Draft:
        return self.drafts.setdefault(name.lower(), Draft(name, origin))

    def start(self, options: Options, module: str) -> Draft:
        """The native section for a get, build, run or step."""
        draft = self.draft(options.title.native, options.origin)
        draft.set("specify_module" if options.title.stage == "TestRun" else "module", module)
        for line in self.exported:
            draft.add("setenv", line)
        parent = self._named_parent(options)
        steps = [*self.preparations]
        if parent and not STAGES[parent.stage]:
            steps.append(self.native_name(parent))
        for step in dict.fromkeys(steps):
            draft.add("needs", step)
        if options.has("run_if"):
            draft.set("requires", f"run_if to succeed: {self.run_if(options)}")
        return draft

    def run_if(self, options: Options) -> str:
        """The native condition. The command runs in the parent's folder, or else where mttpy was called."""
        command = options.get("run_if")
        if command is None:
            return "0"
        folder = hidden(os.getcwd())
        parent = self.parent(options)
        if parent and self.has_folder(parent):
            folder = self.location(parent, command.origin)
        return f"&succeeds({hidden(command.script().text)}, {folder})"

    def translated(self) -> list[Options]:
        return [self._sections[key] for key in self.plugins]

    def native_name(self, link: Title) -> str:
        """Nothing for a section that only sets defaults."""
        return link.native if link.native.lower() in self.drafts else ""

    def has_folder(self, link: Title) -> bool:
        plugin = self.plugins.get(link.key)
        if link.stage == "TestRun":
            return plugin == "shell"
        return (
            bool(STAGES[link.stage]) and plugin not in ("alreadyinstalled", "environ") and link.key not in self.skipped
        )

    def location(self, link: Title, origin: Origin) -> str:
        """A native call for the folder that pymtt would give the section, as it is by now."""
        if not self.has_folder(link):
            raise ConfigError(f"[{link.stage}:{link.name}] has no folder", origin)
        if link.stage == "TestRun":
            parent = self.parent(self._sections[link.key])
            if parent and self.has_folder(parent):
                return self.location(parent, origin)
            return "&scratch_root()"
        link = self.changed_by.get(link.key, link)
        folder = f'&logged("{link.native}", "location")'
        build = self.built_by.get(link.key)
        if build and "shell_install_in_place" in self.drafts[build.native.lower()].entries:
            return f'&logged("{build.native}", "location")'
        if build:
            folder = f'&logged("{build.native}", "tree")'
        if link.stage.endswith("Get") and link.key in self.subdirs:
            return f"&verbatim({hidden(os.path.join(called(folder), self.subdirs[link.key].text))})"
        return folder

    def has_run_in(self, get: Title) -> bool:
        """Does a run section name the get as its parent?"""
        for options in self._sections.values():
            parent = options.raw.options.get("parent")
            is_run = options.title.stage == "TestRun" and "SKIP" not in options.title.marks
            if is_run and parent and self.changed_by.get(title(parent.text).key, title(parent.text)).key == get.key:
                return True
        return False

    def section(self, link: Title) -> Options | None:
        """Nothing for one that is skipped, or belongs to an earlier run."""
        if link.key in self.skipped:
            return None
        return self._sections.get(link.key)

    def parent(self, options: Options) -> Title | None:
        """A parent that only sets defaults cannot fail, and has no folder."""
        link = self._named_parent(options)
        if link is None or not STAGES[link.stage] or self.plugins.get(link.key) == "environ":
            return None
        return self.changed_by.get(link.key, link)

    def _named_parent(self, options: Options) -> Title | None:
        value = options.get("parent")
        if value is None:
            return None
        return self._link("parent", value.text, value.origin)

    def links(self, options: Options, key: str) -> list[Title]:
        value = options.get(key)
        if value is None:
            return []
        names = [value.text] if title(value.text).key in self._sections else value.names()
        links = [self._link(key, name, value.origin) for name in names]
        for link in links:
            if link.stage not in ("MiddlewareGet", "MiddlewareBuild"):
                raise ConfigError(f"{key}: expected a MiddlewareBuild or MiddlewareGet section", value.origin)
        return links

    def _link(self, key: str, text: str, origin: Origin) -> Title:
        link = title(text)
        if link.stage and link.key in self._sections:
            return self._sections[link.key].title
        if link.stage and self.restarts:
            return link
        titles = (f"{each.title.stage}:{each.title.name}" for each in self._sections.values())
        hint = did_you_mean(text, itertools.islice(titles, _MOST_COMPARED))
        raise ConfigError(f"{key}: there is no section [{text[:80]}]{hint}", origin)
