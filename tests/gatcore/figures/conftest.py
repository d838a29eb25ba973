import pytest
from matplotlib.figure import Figure

from gatcore.figures import render


@pytest.fixture
def drawn(monkeypatch):
    """Renders a figure as a user would, and gives the matplotlib figure that was saved."""
    saved = []
    save = Figure.savefig

    def keep(figure, *arguments, **options):
        saved.append(figure)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", keep)

    def draw(name, job, **options):
        render(name, "svg", *job, **options)
        return saved.pop()

    return draw
