"""Taking over from an older agent of this design, without answering anything twice."""

import json
import logging
from pathlib import Path

from units.magenta.core.store import Store
from units.magenta.errors import StoreError
from units.magenta.inbox.inbox import Inbox

log = logging.getLogger(__name__)


def import_once(path: Path, store: Store, inbox: Inbox) -> None:
    if not path.exists() or store.get("legacy_imported"):
        return
    try:
        document = json.loads(path.read_bytes())
        processed = _ids(document.get("processed_notifications"))
        responded = _ids(document.get("responded_uris"))
    except (OSError, ValueError, AttributeError, RecursionError) as error:
        raise StoreError(
            f"cannot read {path} ({error}), which says what an earlier agent already answered.\n"
            "Repair it, or move it aside and accept that recent mentions may be answered again."
        ) from None
    with store.transaction():
        inbox.add_processed([*processed, *responded])
        for uri in responded:
            inbox.mark_answered(uri)
        store.put("legacy_imported", True)
    log.warning("imported %d processed and %d answered from %s", len(processed), len(responded), path)


def _ids(value: object) -> list[str]:
    if value is None:
        return []
    if not isinstance(value, list | dict) or not all(isinstance(item, str) for item in value):
        raise ValueError("expected a list of URIs")
    return list(value)
