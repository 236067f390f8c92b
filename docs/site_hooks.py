"""What the site needs so that the pages and docstrings can stay plain: the README as its first page, and
docstring entries that name several arguments at once."""

import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File


def on_files(files, config):
    readme = Path(config.config_file_path).with_name("README.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "index.md", content=readme.replace("](docs/", "](")))
    return files


def on_page_markdown(markdown, **_):
    return markdown.replace("](../README.md", "](index.md")


class JoinedNames(griffe.Extension):
    """Griffe takes what follows a space for the type, so the names are joined by spaces that don't break."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            joined = re.compile(r"(?m)^    \w+(, \w+)+:")
            obj.docstring.value = joined.sub(lambda names: names[0].replace(", ", ",\u00a0"), obj.docstring.value)
