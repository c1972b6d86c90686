"""Format 2 tokenised a text as it stood, with no placeholders."""

from nearbayes.core.state import State


def upgrade(state: State) -> None:
    """Change the state in place."""
    for column in state["schema"]["columns"]:
        if column["kind"] == "text":
            column["placeholders"] = False
