import argparse
import json
import time

from knn_milter.cli.output import add_json as add_arguments
from knn_milter.cli.output import plain
from knn_milter.config import Config
from knn_milter.store import Store

__all__ = ["add_arguments", "run"]


def run(args: argparse.Namespace, config: Config) -> int:
    with Store(config.state_dir, readonly=True) as store:
        (spam, ham), summaries, head = store.counts(), store.summaries(), store.head()
    summary = next((each for each in summaries if each["generation"] == head.generation), {})
    model = {
        "generation": head.generation,
        "references": summary.get("references", 0),
        "trained": bool(summary.get("examples")),
        "theta": config.model.theta or summary.get("theta"),
        "published": summary.get("published"),
        "changes_since": head.change - summary.get("change", 0),
        "retired_rules": [row["name"] for row in summary.get("rules", ()) if row["retired"]],
    }
    kept = [each["generation"] for each in summaries]
    if args.json:
        examples = {"spam": spam, "ham": ham}
        print(
            json.dumps({"state_dir": str(config.state_dir), "examples": examples, "model": model, "generations": kept})
        )
        return 0
    print(f"store        {plain(config.state_dir)}\nexamples     {spam} spam, {ham} ham")
    if not model["trained"]:
        print(f"model        untrained: it takes {config.model.min_examples} examples of each class")
        return 0
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(model["published"]))
    print(
        "model        generation {generation} of {0}, {references} references, theta {theta:.3f}".format(when, **model)
    )
    print(f"since then   {model['changes_since']} changes to the examples, all in force")
    print(
        f"rules        {len(summary['rules']) - len(model['retired_rules'])} run, {len(model['retired_rules'])} retired"
    )
    print(f"generations  {', '.join(map(str, kept))}")
    return 0
