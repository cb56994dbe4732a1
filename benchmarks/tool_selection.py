"""Measures how often a question's tool is among those offered to a model, and how many tokens the offer takes."""

# ruff: noqa: E402
import statistics
import sys
import tomllib
from pathlib import Path

from django.conf import settings

from benchmarks.reader import start

start()  # what follows needs Django

from agent.llm import tokens
from agent.prompts.builder import definition_of
from agent.tool_registry import TOOLS, Tool
from agent.tools.selection import find_tools, select_tools, tools_to_offer
from benchmarks.retrieval import pooled
from catalog.fields import Level
from catalog.search import embedding
from governance.access import Access
from governance.access.policies import GrantTerms, build_policy

MODEL = "Xenova/all-MiniLM-L6-v2"
HALVES: dict[str, dict[str, list[str]]] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def size(tools: list[Tool]) -> int:
    return tokens.of_tools(map(definition_of, tools))


def measure(half: str) -> str:
    """As for an admin's first question, with no page context and one small source: every tool is a candidate."""
    source = next(each for each in pooled() if each.name == "car_dealership")
    grant = GrantTerms(source.id, None, frozenset(), (), frozenset(), "")
    access = Access({source.name: build_policy(source, [grant], {}, Level.INTERNAL)})
    everything = list(TOOLS.values())
    asked = [(name, question) for name, questions in HALVES[half].items() for question in questions]
    offers = [tools_to_offer(everything, access, question, []) for _, question in asked]
    missed = [case for case, offer in zip(asked, offers, strict=True) if TOOLS.get(case[0]) not in offer]
    kept, mean = len(asked) - len(missed), statistics.mean(map(size, offers))
    found = sum(TOOLS.get(name) in find_tools(everything, question) for name, question in missed)
    # What the held-out half misses is not shown, so that nobody tunes on it.
    shown = "".join(f"\n    missed {name}: {question}" for name, question in missed if half == "tuning")
    return (
        f"{half}: kept for {kept} of {len(asked)}, {kept / len(asked):.1%}, and one search finds {found} more; "
        f"{mean:.0f} of {size(everything)} tokens, {mean / size(everything):.0%} (aim 50){shown}"
    )


def main() -> None:
    if unasked := TOOLS.keys() - HALVES["tuning"].keys():
        print(f"No question is about {', '.join(sorted(unasked))}.")
    for model in ("none", MODEL):
        settings.STEWARD_EMBEDDING_MODEL = model
        if embedder := embedding.embedder():
            select_tools(list(TOOLS.values()), "Ask for the tools' vectors", [])
            embedder.jobs.join()
            if embedder.failed:
                sys.exit(f"{MODEL} could not be loaded.")
        print(f"{len(TOOLS)} tools, " + ("keywords only" if model == "none" else f"with {model}"))
        for half in HALVES:
            print(f"  {measure(half)}", flush=True)


if __name__ == "__main__":
    main()
