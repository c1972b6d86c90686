"""`nearbayes show`"""

from nearbayes import storage
from nearbayes.cli import model_card, terminal
from nearbayes.cli.model_summary import in_full
from nearbayes.cli.options import General, ModelFile


def show(model: ModelFile, general: General) -> None:
    """Print what a model chose and learned."""
    with general.applied():
        summary = in_full(storage.load(model))
        if general.json:
            terminal.show_json(summary)
        else:
            terminal.show(model_card.as_text(summary, terminal.width()))
