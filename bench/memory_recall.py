"""How well search finds the evidence for a question: `python -m bench.memory_recall LOCOMO [TRANSCRIPTS]`.

LOCOMO is `locomo10.json` from snap-research/locomo: ten long conversations, with questions whose evidence
its authors labelled. Each question goes to `search_messages` as it is written, and scores the share of its
evidence that is among the first ten hits. It is asked of a record of its own conversation, and of a large
one: all ten, and the messages of a folder of Claude Code transcripts, repeated until each conversation has
about 26,000 others. Each is searched by words alone, and then by meaning too, which takes some minutes
to index; `memory-record model` downloads the model.
"""

import argparse
import json
import re
import tempfile
from datetime import UTC, datetime
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from random import Random
from statistics import mean

from units.memory.ingest.files import FileReader, files_in
from units.memory.ingest.importer import Importer
from units.memory.ingest.lines import Origin
from units.memory.meaning.indexing import embed_some
from units.memory.meaning.model import model_folder
from units.memory.meaning.search import Meaning
from units.memory.store.database import opened
from units.memory.tools import TOOLS
from units.memory.tools.registry import Call

OTHERS = 26_000


def turns_of(sample):
    name, conversation = sample["sample_id"], sample["conversation"]
    for session in filter(re.compile(r"session_\d+").fullmatch, conversation):
        start = datetime.strptime(conversation[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
        for index, turn in enumerate(conversation[session]):
            yield {
                "id": f"{name}/{turn['dia_id']}",
                "time": start.replace(tzinfo=UTC).timestamp() + index,
                "sender": turn["speaker"],
                "text": turn["text"],
                "thread": f"{name}/{session}",
            }


def other_lines(transcripts, count, folder):
    """Newer than the conversations, as what has piled up since would be."""
    with opened(folder / "transcripts.db", "create") as db:
        importer = Importer(db)
        reader = FileReader(importer, Origin(""), lambda _: None)
        for path in files_in([transcripts]):
            reader.read(path)
        importer.flush()
        rows = db.execute(
            "SELECT sender, kind, lane, text FROM messages WHERE text != '' ORDER BY lane, time"
        )
        found = rows.fetchall()
    for number, (sender, kind, lane, text) in enumerate(islice(cycle(found), count)):
        line = {"id": f"other-{number}", "time": 1_750_000_000 + number, "sender": sender, "text": text}
        yield line | {"kind": kind, "thread": f"other-{number // len(found)}-{lane}"}


def recalls(path, lines, samples, model):
    """For each question: its conversation, and its score by words alone and with meaning."""
    with opened(path, "create") as db:
        importer = Importer(db)
        for number, line in enumerate(lines):
            importer.add(line, Origin("bench"), number)
        importer.flush()
        assert not importer.report.errors, importer.report.errors
        while embed_some(db, model, newest_first=False):
            pass
        ways = Meaning(None), Meaning(model_folder())
        for sample in samples:
            known = {turn["id"] for turn in turns_of(sample)}
            for question in sample["qa"]:
                if evidence := {f"{sample['sample_id']}/{each}" for each in question["evidence"]} & known:
                    yield (
                        sample["sample_id"],
                        [recall(db, way, question["question"], evidence) for way in ways],
                    )


def recall(db, meaning, question, evidence):
    answer = TOOLS["search_messages"].run(Call(db, "", Random(), meaning), {"query": question, "limit": 10})
    return len(evidence & set(re.findall(r"^\[(.*?)\]", answer, re.MULTILINE))) / len(evidence)


def report(label, results, samples):
    for part, chosen in (("all", samples), ("the first five", samples[:5]), ("the last five", samples[5:])):
        names = {sample["sample_id"] for sample in chosen}
        scores = [each for name, each in results if name in names]
        words, both = map(mean, zip(*scores, strict=True))
        print(
            f"{label}, {part} ({len(scores):,} questions): words {words:.1%}, with meaning {both:.1%}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("transcripts", type=Path, nargs="?")
    options = parser.parse_args()
    samples = json.loads(options.locomo.read_text())
    model = Meaning(model_folder()).model()
    # The large record repeats its texts.
    model.embed = cache(model.embed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        alone = [
            result
            for index, sample in enumerate(samples)
            for result in recalls(folder / f"{index}.db", turns_of(sample), [sample], model)
        ]
        report("each conversation alone", alone, samples)
        lines = [turn for sample in samples for turn in turns_of(sample)]
        if options.transcripts:
            lines += other_lines(options.transcripts, OTHERS - len(lines) * 9 // 10, folder)
        together = list(recalls(folder / "large.db", lines, samples, model))
        report(f"among {len(lines):,} messages", together, samples)


if __name__ == "__main__":
    main()
