"""The card that a trained model carries."""

from pathlib import Path
from textwrap import indent

from dartide_core.spec.files import write_atomically
from dartide_core.spec.manifest import Manifest

CARD_FILE = "README.md"


def write_card(folder: Path, manifest: Manifest) -> None:
    """What the library said is indented, so that Markdown shows it as it is."""
    variants = (f"{species}: {', '.join(own)}" for species, own in manifest.variants.items())
    sections = {
        "Species and variants": "\n".join(variants),
        "Credit, which every animal's file carries": manifest.credit or "None was given.",
        "Licences of all that it learned from": manifest.licence,
    }
    parts = [f"## {title}\n\n{indent(text, '    ')}\n" for title, text in sections.items()]
    write_atomically(folder / CARD_FILE, "\n".join(["# A DART-IDE model\n", *parts]).encode())
