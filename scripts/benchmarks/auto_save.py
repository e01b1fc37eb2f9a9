"""What automatic saving keeps of model-labelled lines, through `memory_hook`."""

import argparse
import tempfile
import tomllib
from pathlib import Path

from tests.support.harness import InProcess

LABELLED = Path(__file__).with_name("labelled")


def outcomes(ariel, part):
    """Each line with its label, and whether it was saved."""
    lines = tomllib.loads((LABELLED / f"saving-{part}.toml").read_text(encoding="utf-8"))
    for sender, labels in lines.items():
        for label, texts in labels.items():
            for text in texts:
                result = ariel("memory_hook", event="new_message", payload={"text": text, "sender": sender})
                yield text, label == "keep", result["results"][0]["saved"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning-only", action="store_true", help="leave the held-out lines alone, and list mistakes")
    tuning_only = parser.parse_args().tuning_only
    for part in ["tuning"] if tuning_only else ["tuning", "held-out"]:
        with tempfile.TemporaryDirectory() as folder, InProcess(data_dir=folder) as ariel:
            rows = list(outcomes(ariel, part))
        wanted = [saved for _, keep, saved in rows if keep]
        unwanted = [saved for _, keep, saved in rows if not keep]
        print(f"{part:<9} kept {sum(wanted)} of {len(wanted)} worth keeping, {sum(unwanted)} of {len(unwanted)} others")
        for text, keep, saved in rows:
            if tuning_only and keep != saved:
                print(f"  {'missed' if keep else 'kept':<7}{text!r}")


if __name__ == "__main__":
    main()
