"""The plot of search times on WSC-08."""

from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure


def plot_search_times(times: list[tuple[float, float, float, float]], file: Path) -> None:
    """Each row has our time and the peer's for one plan, then for ten."""
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "flowkb"})
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    sets = range(1, len(times) + 1)
    panels = (("A proven optimum", "Fast Downward", 0), ("Ten plans", "K*", 2))
    for axes, (title, peer, column) in zip(figure.subplots(1, 2), panels, strict=True):
        for label, offset, colour in (("flowkb", 0, "#1f6fb2"), (peer, 1, "#b0b0b0")):
            heights = [1000 * row[column + offset] for row in times]
            axes.bar([n + 0.4 * offset - 0.2 for n in sets], heights, 0.4, label=label, color=colour)
        axes.set(title=title, xlabel="WSC-08 set", ylabel="search time, ms", yscale="log", xticks=list(sets))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    figure.savefig(file, metadata={"Date": None, "Creator": None})
