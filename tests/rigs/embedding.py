"""The memory record's embedding model, downloaded once into the tests' cache."""

import os

from tests.rigs.cache import cached, sh
from tests.rigs.sandbox import BIN
from units.memory.meaning.model import NAME, REVISION


def model():
    """Its folder, for MEMORY_RECORD_MODEL."""

    def download(folder):
        sh(BIN / "memory-record", "model", env=os.environ | {"MEMORY_RECORD_MODEL": str(folder)})

    return cached(f"{NAME}-{REVISION[:8]}", download)
